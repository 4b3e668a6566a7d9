//! Looking after the stream, so that its guard pages are seldom met.

use super::Emitter;
use crate::borrowed::Role;
use crate::{CursorPlace, Slot};
use iced_x86::Register::{R11, RCX};
use iced_x86::{Code, Instruction, Mnemonic, OpKind};
use isa::Decoded;

impl Emitter<'_> {
    /// Does so before `step`, if that leaves no trace of it.
    pub(super) fn compare_with_mark(&mut self, step: &Decoded) {
        if !hides_flags(&step.raw) || self.progress.borrowed.place(Role::Cursor) != CursorPlace::Register(R11) {
            return;
        }
        let (code, side) = (&mut self.linker.code, &mut self.linker.side);
        code.emit(Instruction::with2(Code::Cmp_r64_rm64, R11, code.slot(Slot::Mark)));
        code.branch(Code::Jae_rel32_64, side.here());
        side.save(Slot::Spill(RCX), RCX);
        side.constant(RCX, code.here().0);
        side.jump(self.linker.routines.past_mark);
        self.progress.owes_comparison = false;
    }
}

/// Whether an instruction cannot fault, reads no flag and defines all six arithmetic ones.
fn hides_flags(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Add | Mnemonic::Sub | Mnemonic::Cmp)
        && instruction.op_kinds().all(|kind| kind != OpKind::Memory)
}

//! Instructions that need more than a copy, and the check of code that can change.

use super::{Emitter, NONE};
use crate::assembler::{at, sum};
use crate::borrowed::Role;
use crate::linker::HeadId;
use crate::routines::{leave_for, restore_flags, save_flags};
use crate::{Reason, Slot, Word, operands};
use events::{Lanes, Rounds, StringOp};
use iced_x86::Register::{AH, AL, EAX, EDX, R10, RAX, RCX, RDI, RDX, RSI};
use iced_x86::{Code, Instruction, MemoryOperand};
use isa::{Decoded, RegisterSet, Vector};

impl Emitter<'_> {
    /// Spends the budget if another thread waits for its turn. The wait itself would only waste real time.
    pub(super) fn pause(&mut self, step: &Decoded) {
        self.point(step, false);
        let (code, borrowed) = (&mut self.linker.code, &mut self.progress.borrowed);
        let budget = borrowed.role(code, Role::Budget, NONE);
        let cost = borrowed.temporary(code, RegisterSet::of(budget));
        code.restore(cost, Slot::PauseCost);
        code.lea(budget, sum(budget, cost, 0));
        code.save(Slot::Paused, cost);
    }

    /// Leaves the trace's one instruction to the tracer, unless the budget tells the time.
    pub(super) fn require_time_stamp_origin(&mut self, head: HeadId) {
        let (stop, code) = (self.linker.routines.stop(&self.linker.mode), &mut self.linker.code);
        code.mov(R10, RCX);
        code.load(RCX, code.word(Word::TimeStampOrigin));
        let has_none = code.forward(Code::Jrcxz_rel8_64);
        code.restore(RCX, Slot::Paused);
        let is_exact = code.forward(Code::Jrcxz_rel8_64);
        code.bind(has_none);
        code.mov(RCX, R10);
        leave_for(code, Reason::Interpret(head.0), stop);
        code.bind(is_exact);
        code.mov(RCX, R10);
    }

    pub(super) fn repeat(&mut self, step: &Decoded, op: StringOp) {
        let pointers = [RCX, RSI, RDI];
        pointers.into_iter().enumerate().for_each(|(index, register)| self.record(index, register));
        self.copy(step);
        self.record(3, RCX);
        self.record(4, pointers[Rounds::moving_pointer(op)]);
        let (count, ending) = (self.word(0, NONE), self.word(5, NONE));
        let code = &mut self.linker.code;
        code.emit(Instruction::with1(Code::Sete_rm8, ending));
        if !self.linker.mode.budget {
            return;
        }
        // The segment has paid for the round that finds the count at zero, which a comparison can forestall.
        let budget = self.progress.borrowed.role(code, Role::Budget, NONE);
        code.mov(R10, RCX);
        code.emit(Instruction::with1(Code::Not_rm64, R10));
        code.lea(budget, sum(budget, R10, 1));
        code.mov(R10, RCX);
        code.load(RCX, count);
        code.lea(budget, sum(budget, RCX, 0));
        if let Some(while_zero) = op.while_zero {
            let no_rounds = code.forward(Code::Jrcxz_rel8_64);
            let ran_out = code.forward(if while_zero { Code::Je_rel8_64 } else { Code::Jne_rel8_64 });
            code.add(budget, -1);
            code.bind(no_rounds);
            code.bind(ran_out);
        }
        code.mov(RCX, R10);
    }

    pub(super) fn record_lanes(&mut self, vector: &Vector) {
        let base = operands::address(&mut self.linker.code, &mut self.progress.borrowed, &vector.base);
        self.record(0, base);
        for (index, register) in [(Lanes::INDICES, vector.indices), (Lanes::MASK, Some(vector.mask))] {
            let Some(register) = register else { continue };
            let store = match (register.size(), vector.op.bit_mask) {
                _ if register.is_k() => Code::VEX_Kmovw_m16_kr,
                (16, false) => Code::VEX_Vmovdqu_xmmm128_xmm,
                (_, false) => Code::VEX_Vmovdqu_ymmm256_ymm,
                // The whole register, since shorter EVEX forms are an extension of their own.
                (_, true) => Code::EVEX_Vmovdqu64_zmmm512_k1z_zmm,
            };
            let register = if vector.op.bit_mask && !register.is_k() { register.full_register() } else { register };
            let word = self.word(index, NONE);
            self.code().emit(Instruction::with2(store, word, register));
        }
    }

    /// Keeps `xsave` within the area that the fixed processor reports, by masking `edx:eax` without the flags.
    pub(super) fn save_fixed_state(&mut self, step: &Decoded) {
        let (code, borrowed) = (&mut self.linker.code, &mut self.progress.borrowed);
        let mut area = operands::address(code, borrowed, &step.operands[0].expect("xsave has a memory operand"));
        if area == RAX || area == RDX {
            let copy = borrowed.temporary(code, NONE);
            code.mov(copy, area);
            area = copy;
        }
        [RAX, RDX].into_iter().for_each(|register| code.save(Slot::Spill(register), register));
        const _: () = assert!(crate::Mode::FIXED_STATE == 7);
        let times = |scale| MemoryOperand::with_index_scale_displ_size(RAX, scale, 0, 8);
        code.lea(RAX, times(8));
        code.lea(RAX, times(4));
        code.emit(Instruction::with2(Code::Movzx_r32_rm8, EAX, AL));
        code.lea(RAX, times(8));
        code.emit(Instruction::with2(Code::Movzx_r32_rm8, EAX, AH));
        code.emit(Instruction::with2(Code::Mov_r32_imm32, EDX, 0));
        self.point(step, true);
        let code = &mut self.linker.code;
        code.emit(Ok(operands::with_memory(step.raw, at(area, 0))));
        [RAX, RDX].into_iter().for_each(|register| code.restore(register, Slot::Spill(register)));
    }

    /// Leaves for the tracer unless the program's code is still what was translated.
    pub(super) fn verify(&mut self, head: HeadId) {
        let stale = self.linker.side.here();
        restore_flags(&mut self.linker.side);
        leave_for(&mut self.linker.side, Reason::Stale(head.0), self.linker.routines.leave);

        let (code, bytes) = (&mut self.linker.code, self.plan.code());
        save_flags(code);
        code.constant(R10, self.plan.start.0);
        let width = if bytes.len() >= 4 { 4 } else { 1 };
        for offset in (0..bytes.len()).step_by(width).map(|offset| offset.min(bytes.len() - width)) {
            let place = at(R10, offset as i64);
            code.emit(match bytes[offset..].first_chunk() {
                Some(&four) => Instruction::with2(Code::Cmp_rm32_imm32, place, u32::from_le_bytes(four)),
                None => Instruction::with2(Code::Cmp_rm8_imm8, place, u32::from(bytes[offset])),
            });
            code.branch(Code::Jne_rel32_64, stale);
        }
        restore_flags(code);
    }
}

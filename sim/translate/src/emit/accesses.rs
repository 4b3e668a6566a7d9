//! Listing accesses for the sieve, and running them through it.

use super::{Emitter, NONE};
use crate::assembler::at;
use crate::borrowed::Role;
use crate::linker::{EntryPoint, HeadId};
use crate::routines::{restore_flags, save_flags};
use crate::{Arena, Reason, SieveWord, Slot, operands};
use events::{Lanes, Rounds, Sieve, StringOp, Touch, VectorOp};
use iced_x86::Register::{AL, CX, EAX, ECX, R10, RAX, RCX};
use iced_x86::{Code, Instruction, MemoryOperand};
use isa::{Decoded, Kind, RegisterSet};

/// The sieve runs over the buffer once its length times this no longer fits 16 bits.
const FULLNESS_SCALE: u32 = 1;

impl Emitter<'_> {
    /// How many words an instruction adds to the buffer.
    pub(super) fn accesses(&self, step: &Decoded) -> usize {
        match step.kind {
            _ if self.linker.mode.layout.sieve.is_none() => 0,
            Kind::Vector(vector) => vector.op.lanes.into(),
            _ => step.operands.iter().flatten().count(),
        }
    }

    /// A byte of one of the next instruction's words in the buffer. Loading its cursor spares the registers in `keep`.
    fn listed(&mut self, index: usize, byte: i64, keep: RegisterSet) -> MemoryOperand {
        let list = self.progress.borrowed.role(&mut self.linker.code, Role::List, keep);
        at(list, 8 * (index as i64 - self.progress.unlisted as i64) + byte)
    }

    pub(super) fn list_accesses(&mut self, step: &Decoded, sieve: Sieve) {
        for (index, (operand, access)) in
            step.operands.iter().flatten().zip(step.event.accesses.iter().flatten()).enumerate()
        {
            let address = operands::address(&mut self.linker.code, &mut self.progress.borrowed, operand);
            let word = self.listed(index, 0, RegisterSet::of(address));
            self.code().store(word, address);
            if let top @ 1.. = Touch::top_byte(sieve.cut(access.size)) {
                let place = self.listed(index, 7, NONE);
                self.code().store_u8(place, top);
            }
        }
    }

    /// Lists each lane, from the record's payload.
    pub(super) fn list_lanes(&mut self, op: VectorOp, sieve: Sieve) {
        self.progress.borrowed.go_home(&mut self.linker.code, NONE);
        save_flags(self.code());
        self.code().save(Slot::Flags, RAX);
        self.code().save(Slot::Spill(RCX), RCX);
        let (size, index_size) = (usize::from(op.access.size), usize::from(op.index_size));
        for lane in 0..usize::from(op.lanes) {
            let (mask_byte, bit) = if op.bit_mask { (lane / 8, lane % 8) } else { ((lane + 1) * size - 1, 7) };
            let [base, index, mask] =
                [0, 8 * Lanes::INDICES + lane * index_size, 8 * Lanes::MASK + mask_byte].map(|byte| {
                    let payload = self.word(0, NONE);
                    at(payload.base, payload.displacement + byte as i64)
                });
            let [word, top] = [0, 7].map(|byte| self.listed(lane, byte, NONE));
            let code = self.code();
            code.load(RCX, base);
            if index_size == 0 {
                code.add(RCX, (lane * size) as i64);
            } else {
                let load = if index_size == 4 { Code::Movsxd_r64_rm32 } else { Code::Mov_r64_rm64 };
                code.emit(Instruction::with2(load, RAX, index));
                code.lea(RCX, MemoryOperand::with_base_index_scale(RCX, RAX, op.scale.into()));
            }
            code.store(word, RCX);
            code.constant(RAX, Touch::top_byte(sieve.cut(op.access.size)).into());
            code.constant(RCX, Touch::NOTHING.into());
            code.emit(Instruction::with2(Code::Test_rm8_imm8, mask, 1u32 << bit));
            code.emit(Instruction::with2(Code::Cmove_r32_rm32, EAX, ECX));
            code.emit(Instruction::with2(Code::Mov_rm8_r8, top, AL));
        }
        self.code().restore(RCX, Slot::Spill(RCX));
        self.code().restore(RAX, Slot::Flags);
        restore_flags(self.code());
    }

    /// Runs the sieve over the buffer if that is well filled. `head` is the trace that is about to begin.
    pub(super) fn run_sieve_if_full(&mut self, head: HeadId) {
        let Some(list) = self.linker.mode.list_register() else { return };
        let (code, side) = (&mut self.linker.code, &mut self.linker.side);
        let origin = (code.arena.address(Arena::TOUCHES.start).0 as i32).wrapping_mul(-(FULLNESS_SCALE as i32));
        let scaled = MemoryOperand::with_index_scale_displ_size(list, FULLNESS_SCALE, origin.into(), 8);
        code.mov(R10, RCX);
        code.emit(Instruction::with2(Code::Lea_r32_m, ECX, scaled));
        code.emit(Instruction::with1(Code::Bswap_r32, ECX));
        code.emit(Instruction::with2(Code::Movzx_r32_rm16, ECX, CX));
        let has_room = code.forward(Code::Jrcxz_rel8_64);
        code.jump(side.here());
        code.bind(has_room);
        self.linker.routines.run_sieve(side, Reason::link(head, EntryPoint::Body), code.here());
        code.mov(RCX, R10);
    }

    /// Runs the sieve over the buffer and the string instruction that has just run. `next` is the trace that follows.
    pub(super) fn run_sieve_on_string(&mut self, op: StringOp, next: HeadId) {
        let moving = Rounds::moving_pointer(op);
        let first = if op.reads_source { 1 } else { moving };
        for (index, word) in [(first, SieveWord::First), (moving, SieveWord::Second), (4, SieveWord::Length)] {
            let recorded = self.word(index, NONE);
            self.code().load(R10, recorded);
            self.code().save(Slot::Sieve(word), R10);
        }
        let (code, side) = (&mut self.linker.code, &mut self.linker.side);
        code.store_u32(code.slot(Slot::Sieve(SieveWord::Element)), op.size.into());
        code.mov(R10, RCX);
        code.jump(side.here());
        self.linker.routines.run_sieve(side, Reason::link(next, EntryPoint::Body), code.here());
    }
}

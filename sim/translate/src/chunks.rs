//! The chunks of the stream, and the routine with which translated code moves from one to the next.
//!
//! A guard page follows each chunk, so any code is stopped in time. But a stop is dear, so busy traces compare the
//! cursor with a [mark](Slot::Mark), where the flags are about to be overwritten anyway. Past the mark they call the
//! routine, which tells the tracer how far the records are complete, and in a chunk's tail goes on to the next.

use crate::assembler::{Assembler, at, sum};
use crate::{Arena, CacheAddr, Slot};
use events::MAX_PAYLOAD_WORDS;
use iced_x86::Code::*;
use iced_x86::Register::{R11, RAX, RCX, RDX};
use iced_x86::{Code, Instruction, MemoryOperand, Register};

/// A chunk of the stream, counted from the start. The same memory serves again after [`Self::COUNT`].
///
/// A chunk is a body and a tail. When the cursor moves on, the tail is copied to the start of the next chunk, so the
/// bodies, end to end, are the stream. A *position* counts their bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Chunk(pub usize);

impl Chunk {
    /// How many there are. All should fit in the host's last cache.
    pub const COUNT: usize = 3;
    /// The bytes up to the guard page.
    pub const SIZE: usize = 2 << 20;
    /// The bytes of the tail.
    pub const TAIL: usize = 8 << 10;
    /// The bytes of the body.
    pub const BODY: usize = Self::SIZE - Self::TAIL;
    /// No record has more bytes.
    pub const LONGEST_RECORD: usize = 8 + 8 * MAX_PAYLOAD_WORDS;
    /// The bytes from one mark to the next.
    pub const STRETCH: usize = 64 << 10;
    const STRIDE: usize = 4 << 20;
    /// The record that is being written begins less than this before the cursor.
    const MARGIN: usize = Self::LONGEST_RECORD + 8;

    /// The offset in the arena of its start.
    pub fn offset(self) -> usize {
        Arena::STREAM.start + self.0 % Self::COUNT * Self::STRIDE
    }

    /// The position of its start.
    pub fn position(self) -> usize {
        self.0 * Self::BODY
    }

    /// The one that follows.
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    /// The offset in the arena from which the routine moves the cursor on. All records of the body are complete then.
    pub fn threshold(self) -> usize {
        self.offset() + Self::BODY + Self::MARGIN
    }
}

const _: () = assert!(Arena::STREAM.start + (Chunk::COUNT - 1) * Chunk::STRIDE + Chunk::SIZE < Arena::STREAM.end);

fn operate(code: &mut Assembler, operation: Code, register: Register, memory: MemoryOperand) {
    code.emit(Instruction::with2(operation, register, memory));
}

/// Appends the routine. It takes where to go on in `rcx`, whose own value is spilled. It changes the cursor in `r11`
/// and the flags.
pub(crate) fn assemble(code: &mut Assembler) -> CacheAddr {
    let (entry, threshold) = (code.here(), code.slot(Slot::Threshold));
    code.save(Slot::ResumeAt, RCX);
    operate(code, Cmp_r64_rm64, R11, threshold);
    let in_body = code.forward(Jb_rel32_64);

    // The copy must stop short of the guard page, and the tracer must have read the next chunk.
    code.lea(RCX, at(R11, (Chunk::MARGIN + 16) as i64 - Chunk::TAIL as i64));
    operate(code, Cmp_r64_rm64, RCX, threshold);
    let too_late = code.forward(Jae_rel32_64);
    code.restore(RCX, Slot::Origin);
    operate(code, Add_r64_rm64, RCX, threshold);
    operate(code, Cmp_r64_rm64, RCX, code.slot(Slot::Room));
    let no_room = code.forward(Jae_rel32_64);
    move_on(code);

    code.bind(in_body);
    code.lea(RCX, at(R11, Chunk::STRETCH as i64));
    operate(code, Cmp_r64_rm64, RCX, threshold);
    operate(code, Cmova_r64_rm64, RCX, threshold);
    let marked = code.here();
    code.save(Slot::Mark, RCX);
    code.lea(RCX, at(R11, -(Chunk::MARGIN as i64)));
    code.save(Slot::Published, RCX);
    code.restore(RCX, Slot::Spill(RCX));
    code.on_memory(Jmp_rm64, code.slot(Slot::ResumeAt));

    code.bind(too_late);
    code.bind(no_room);
    code.lea(RCX, at(R11, Chunk::TAIL as i64 / 8));
    code.jump(marked);
    entry
}

/// Copies the tail as far as it has been written, and moves the cursor with it.
fn move_on(code: &mut Assembler) {
    [RAX, RDX].into_iter().for_each(|register| code.save(Slot::Spill(register), register));
    let shift = |from: Chunk| from.next().offset() as i64 - (from.offset() + Chunk::BODY) as i64;
    let last = Chunk(Chunk::COUNT - 1);
    code.constant(RDX, shift(Chunk(0)) as u64);
    code.constant(RAX, shift(last) as u64);
    code.constant(RCX, code.arena.address(last.threshold()).0);
    operate(code, Cmp_r64_rm64, RCX, code.slot(Slot::Threshold));
    code.emit(Instruction::with2(Cmove_r64_rm64, RDX, RAX));

    code.restore(RCX, Slot::Threshold);
    code.lea(RAX, sum(RCX, RDX, Chunk::BODY as i64));
    code.save(Slot::Threshold, RAX);
    code.add(RCX, -(Chunk::MARGIN as i64 + 8));
    let copy = code.here();
    code.add(RCX, 8);
    code.load(RAX, at(RCX, 0));
    code.store(sum(RCX, RDX, 0), RAX);
    code.emit(Instruction::with2(Cmp_r64_rm64, RCX, R11));
    code.branch(Jb_rel8_64, copy);

    code.lea(R11, sum(R11, RDX, 0));
    code.emit(Instruction::with2(Sub_rm64_r64, code.slot(Slot::Origin), RDX));
    [RAX, RDX].into_iter().for_each(|register| code.restore(register, Slot::Spill(register)));
}

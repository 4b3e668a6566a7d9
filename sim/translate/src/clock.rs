//! Reading the virtual clock without the tracer.
//!
//! The budget advances exactly as the clock does. So a reading is the budget plus an *origin*, which the tracer sets
//! whenever it sets the budget. An origin of zero leaves the reading to the tracer. So does a `pause`, after which the
//! budget is too high.

use crate::assembler::{Assembler, at, relative};
use crate::routines::{after_system_call, restore_flags, save_flags};
use crate::{Arena, CacheAddr, Slot, Word};
use iced_x86::Code::*;
use iced_x86::Register::{EAX, ECX, EDI, EDX, R9, R10, R11, RAX, RCX, RDI, RDX, RSI, RSP};
use iced_x86::{Instruction, MemoryOperand};
use std::ops::Range;

const TRAP_FLAG: i32 = 1 << 8;

/// The system calls that are answered, by their numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Call {
    GetTimeOfDay = 96,
    ClockGetTime = 228,
}

/// Appends the routine. It takes any system call that would otherwise go to `leave`, with `rcx` and `r10` free.
///
/// Returns the instructions that write to the program's memory. At those, `leave` can still take the call.
pub(crate) fn assemble(code: &mut Assembler, leave: CacheAddr) -> [Range<CacheAddr>; 2] {
    let entries = [Call::GetTimeOfDay, Call::ClockGetTime].map(|call| {
        code.lea(RCX, at(RAX, -(call as i64)));
        let is_it = code.forward(Jrcxz_rel8_64);
        let is_another = code.forward(Jmp_rel8_64);
        code.bind(is_it);
        let entry = code.forward(Jmp_rel32_64);
        code.bind(is_another);
        (call, entry)
    });
    code.jump(leave);
    let decline = code.here();
    put_back_flags(code);
    code.jump(leave);
    entries.map(|(call, entry)| {
        code.bind(entry);
        answer(code, call, decline)
    })
}

fn answer(code: &mut Assembler, call: Call, decline: CacheAddr) -> Range<CacheAddr> {
    set_flags_aside(code);
    code.emit(Instruction::with2(Cmp_rm64_imm8, code.slot(Slot::Paused), 0));
    code.branch(Jne_rel32_64, decline);
    load_origin(code, call, decline);
    code.emit(Instruction::with2(Add_r64_rm64, RAX, R9));
    code.store(code.word(Word::Reading), RAX);

    code.save(Slot::Spill(RDX), RDX);
    divide(code, 1_000_000_000);
    code.mov(R10, RAX);
    code.mov(RAX, RDX);
    if call == Call::GetTimeOfDay {
        divide(code, 1000);
    }
    code.mov(RCX, RAX);
    code.restore(RDX, Slot::Spill(RDX));
    put_back_flags(code);

    let (start, pointer) = (code.here(), if call == Call::GetTimeOfDay { RDI } else { RSI });
    code.store(at(pointer, 0), R10);
    code.store(at(pointer, 8), RCX);
    let stores = start..code.here();
    code.constant(RAX, 0);
    after_system_call(code);
    stores
}

/// Also gives the program's `r11` the flags, as `syscall` does.
fn set_flags_aside(code: &mut Assembler) {
    code.mov(R10, RSP);
    code.constant(RSP, code.arena.address(Arena::STACK).0);
    code.bare(Pushfq);
    code.on_memory(Pop_rm64, code.slot(Slot::Program(R11)));
    code.mov(RSP, R10);
    save_flags(code);
    code.save(Slot::Flags, RAX);
    // The tracer may be stepping.
    code.emit(Instruction::with2(And_rm64_imm32, code.slot(Slot::Program(R11)), !TRAP_FLAG));
}

fn put_back_flags(code: &mut Assembler) {
    code.restore(RAX, Slot::Flags);
    restore_flags(code);
}

fn load_origin(code: &mut Assembler, call: Call, decline: CacheAddr) {
    if call == Call::GetTimeOfDay {
        // The second argument asks for the time zone.
        code.emit(Instruction::with2(Test_rm64_r64, RSI, RSI));
        code.branch(Jne_rel32_64, decline);
        code.load(RAX, code.word(Word::ClockOrigin(0)));
    } else {
        code.emit(Instruction::with2(Mov_r32_rm32, ECX, EDI));
        code.emit(Instruction::with2(Cmp_rm32_imm8, ECX, i32::from(Word::CLOCKS)));
        code.branch(Jae_rel32_64, decline);
        code.lea(R10, relative(code.arena.address(Word::ClockOrigin(0).offset()).0));
        code.load(RAX, MemoryOperand::with_base_index_scale(R10, RCX, 8));
    }
    code.emit(Instruction::with2(Test_rm64_r64, RAX, RAX));
    code.branch(Je_rel32_64, decline);
}

/// Divides `rax`, and leaves the remainder in `rdx`.
fn divide(code: &mut Assembler, divisor: u64) {
    code.constant(RDX, 0);
    code.constant(RCX, divisor);
    code.on_register(Div_rm64, RCX);
}

/// Appends `rdtsc`, or with `processor` `rdtscp`. The budget is at home, and has yet to pay for the reading.
pub(crate) fn time_stamp(code: &mut Assembler, processor: bool) {
    code.add(R9, crate::SYSTEM_CALL_COST.into());
    code.restore(RAX, Slot::SystemCalls);
    code.add(RAX, 1);
    code.save(Slot::SystemCalls, RAX);
    code.load(RAX, code.word(Word::TimeStampOrigin));
    code.lea(RAX, crate::assembler::sum(RAX, R9, 0));
    let reading = code.word(Word::Reading);
    code.store(reading, RAX);
    code.emit(Instruction::with2(Mov_r32_rm32, EAX, EAX));
    code.emit(Instruction::with2(
        Mov_r32_rm32,
        EDX,
        MemoryOperand { displacement: reading.displacement + 4, ..reading },
    ));
    if processor {
        code.load(RCX, code.word(Word::Processor));
    }
}

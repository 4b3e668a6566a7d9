//! The code that all traces share: leaving for the tracer, coming back, and system calls.
//!
//! A thread that needs the tracer saves its registers in the frame and posts in the mailbox. If the tracer is awake
//! on another core, it answers there within a microsecond. Otherwise the thread traps, which takes some twenty.

use crate::assembler::{Assembler, at, relative, sum};
use crate::{Arena, CacheAddr, Reason, Reply, Slot, Table};
use iced_x86::Register::{self, AX, EAX, ECX, R9, R10, R11, RAX, RCX, RSP};
use iced_x86::{Code, Instruction};
use std::ops::Range;

/// Polls of the mailbox after the tracer has taken a request: about a millisecond.
const PATIENCE_ONCE_TAKEN: u32 = 50_000;

/// The addresses of the shared routines.
#[derive(Clone, Debug)]
pub struct Routines {
    /// A lone `syscall`, for the tracer's use.
    pub gadget: CacheAddr,
    /// Saves the frame and posts. [`Slot::Reason`] is already set.
    pub leave: CacheAddr,
    /// While a thread is here, the frame holds its registers.
    pub waiting: Range<CacheAddr>,
    /// The instruction in `waiting` that raises `SIGSEGV` to stop the thread.
    pub trap: CacheAddr,
    system_calls: [SystemCallRoutine; 2],
    pub(crate) misses: [CacheAddr; 2],
}

#[derive(Clone, Copy, Debug)]
struct SystemCallRoutine {
    entry: CacheAddr,
    pass: CacheAddr,
    instruction: CacheAddr,
}

impl Routines {
    /// The routines of an arena, and their code, which belongs at the start of [`Arena::CODE`].
    pub fn assemble(arena: Arena) -> (Self, Vec<u8>) {
        let mut code = Assembler::new(arena, Arena::CODE.start);
        let gadget = code.here();
        code.bare(Code::Syscall);
        code.bare(Code::Hlt);

        let leave = code.here();
        save_frame(&mut code);
        let posted = code.here();
        let trap = await_reply(&mut code);
        load_frame(&mut code);
        let waiting = posted..code.here();

        let misses = [Table::Jumps, Table::Returns].map(|table| miss(&mut code, table, leave));
        let system_calls = [false, true].map(|budget| system_call(&mut code, budget, leave));
        (Self { gadget, leave, waiting, trap, system_calls, misses }, code.take())
    }

    /// The code of [`Self::gadget`], for a process that has no arena yet.
    pub fn gadget_code() -> Vec<u8> {
        encode(Code::Syscall)
    }

    /// The code of a breakpoint.
    pub fn breakpoint_code() -> Vec<u8> {
        encode(Code::Int3)
    }

    /// Takes the address after the program's `syscall` in `r10`.
    pub(crate) fn system_call(&self, budget: bool) -> CacheAddr {
        self.system_calls[usize::from(budget)].entry
    }

    /// Makes the system call that left with [`Reason::SystemCall`] after all, and goes on without the tracer.
    pub fn pass(&self, budget: bool) -> CacheAddr {
        self.system_calls[usize::from(budget)].pass
    }

    /// The `syscall` that runs without the tracer. Around it, all registers but `rcx` and `r11` are the program's.
    pub fn passing_instruction(&self, budget: bool) -> CacheAddr {
        self.system_calls[usize::from(budget)].instruction
    }
}

pub(crate) fn leave_for(code: &mut Assembler, reason: Reason, leave: CacheAddr) {
    code.store_u32(code.slot(Slot::Reason), reason.encode());
    code.jump(leave);
}

fn encode(instruction: Code) -> Vec<u8> {
    let mut code = Assembler::new(Arena::at(events::GuestAddr(0)), 0);
    code.bare(instruction);
    code.take()
}

fn general_registers() -> impl Iterator<Item = Register> {
    (0..16u32).map(|number| RAX + number)
}

fn save_frame(code: &mut Assembler) {
    general_registers().for_each(|register| code.save(Slot::Frame(register), register));
    code.constant(RSP, code.arena.address(Arena::STACK).0);
    code.bare(Code::Pushfq);
    code.emit(Instruction::with1(Code::Pop_rm64, code.slot(Slot::Flags)));
    code.store_u32(code.slot(Slot::Mailbox), Reply::Posted as u32);
}

fn load_frame(code: &mut Assembler) {
    code.emit(Instruction::with1(Code::Push_rm64, code.slot(Slot::Flags)));
    code.bare(Code::Popfq);
    general_registers().for_each(|register| code.restore(register, Slot::Frame(register)));
    code.emit(Instruction::with1(Code::Jmp_rm64, code.slot(Slot::ResumeAt)));
}

/// Falls through when told to resume. Returns the address of the trap.
fn await_reply(code: &mut Assembler) -> CacheAddr {
    code.emit(Instruction::with2(Code::Xor_r32_rm32, ECX, ECX));
    let poll = code.here();
    code.bare(Code::Pause);
    code.emit(Instruction::with1(Code::Inc_rm32, ECX));
    code.emit(Instruction::with2(Code::Mov_r32_rm32, EAX, code.slot(Slot::Mailbox)));
    code.emit(Instruction::with2(Code::Cmp_rm32_imm8, EAX, Reply::Resume as i32));
    let resume = code.forward(Code::Je_rel8_64);
    let told_to_trap = code.forward(Code::Ja_rel8_64);
    code.emit(Instruction::with2(Code::Cmp_r32_rm32, ECX, code.slot(Slot::Patience)));
    code.branch(Code::Jb_rel8_64, poll);
    code.emit(Instruction::with2(Code::Cmp_rm32_imm8, EAX, Reply::Taken as i32));
    let unheard = code.forward(Code::Jne_rel8_64);
    code.emit(Instruction::with2(Code::Cmp_rm32_imm32, ECX, PATIENCE_ONCE_TAKEN));
    code.branch(Code::Jb_rel8_64, poll);
    code.bind(told_to_trap);
    code.bind(unheard);
    let trap = code.here();
    code.bare(Code::Hlt);
    code.bind(resume);
    trap
}

/// Where a table leads for a target that has no landing yet.
fn miss(code: &mut Assembler, table: Table, leave: CacheAddr) -> CacheAddr {
    let entry = code.here();
    if table == Table::Returns {
        code.store(at(RSP, -8), R10);
    }
    code.restore(RCX, Slot::Spill(RCX));
    leave_for(code, Reason::Lookup(table), leave);
    entry
}

/// `syscall` overwrites `rcx` and `r11`, so both are free here.
fn system_call(code: &mut Assembler, budget: bool, leave: CacheAddr) -> SystemCallRoutine {
    let entry = code.here();
    code.save(Slot::AfterSystemCall, R10);
    code.save(Slot::Published, R11);
    code.restore(RCX, Slot::SystemCalls);
    code.add(RCX, 1);
    code.save(Slot::SystemCalls, RCX);
    code.emit(Instruction::with2(Code::Movzx_r32_rm16, ECX, AX));
    code.lea(R10, relative(code.arena.address(Arena::PASSES.start).0));
    code.emit(Instruction::with2(Code::Movzx_r32_rm8, ECX, sum(R10, RCX, 0)));
    let needs_tracer = code.forward(Code::Jrcxz_rel8_64);

    let pass = code.here();
    code.save(Slot::Cursor, R11);
    code.restore(R10, Slot::Program(R10));
    if budget {
        code.save(Slot::Budget, R9);
        code.restore(R9, Slot::Program(R9));
    }
    let instruction = code.here();
    code.bare(Code::Syscall);
    code.save(Slot::Program(R11), R11);
    code.restore(R11, Slot::Cursor);
    if budget {
        code.restore(R9, Slot::Budget);
    }
    code.restore(R10, Slot::AfterSystemCall);
    code.save(Slot::Spill(RCX), R10);
    code.dispatch();

    code.bind(needs_tracer);
    leave_for(code, Reason::SystemCall, leave);
    SystemCallRoutine { entry, pass, instruction }
}

//! The code that all traces share: leaving for the tracer, coming back, and system calls.
//!
//! A thread that needs the tracer saves its registers in the frame and posts in the mailbox. If the tracer is awake
//! on another core, it answers there within a microsecond. Otherwise the thread traps, which takes some twenty.

use crate::assembler::{Assembler, at, relative, sum};
use crate::borrowed::Role;
use crate::{Arena, CacheAddr, Mode, Orders, Passage, Reason, Reply, Slot, Table};
use iced_x86::Register::{self, AL, AX, ECX, R10, R11, RAX, RCX, RSP};
use iced_x86::{Code, Instruction};
use std::ops::Range;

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
    /// What a thread does for the tracer while it is in `waiting`.
    #[doc(hidden)]
    pub orders: Orders,
    clock_stores: [Range<CacheAddr>; 2],
    system_calls: [SystemCallRoutine; 4],
    /// Like `leave`, after the sieve has run. It overwrites `r10`.
    run_sieve_and_leave: CacheAddr,
    pub(crate) misses: [CacheAddr; 2],
    /// For a cursor that has passed [`Slot::Mark`].
    pub(crate) past_mark: CacheAddr,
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
        let (orders, trap) = crate::orders::assemble(&mut code);
        load_frame(&mut code);
        let waiting = posted..code.here();

        let misses = [Table::Jumps, Table::Returns].map(|table| miss(&mut code, table, leave));
        let read_clock = code.here();
        let clock_stores = crate::clock::assemble(&mut code, leave);
        let system_calls = [(false, false), (true, false), (false, true), (true, true)]
            .map(|(budget, sieve)| system_call(&mut code, budget, sieve, if budget { read_clock } else { leave }));
        let run_sieve_and_leave = code.here();
        code.mov(R10, RCX);
        run_sieve(&mut code, leave);
        let past_mark = crate::chunks::assemble(&mut code);
        assert!(code.here() <= arena.address(Arena::SIEVE), "the routines fit before the sieve's");
        let routines = Self {
            gadget,
            leave,
            waiting,
            trap,
            orders,
            clock_stores,
            system_calls,
            run_sieve_and_leave,
            misses,
            past_mark,
        };
        (routines, code.take())
    }

    /// The code of [`Self::gadget`], for a process that has no arena yet.
    pub fn gadget_code() -> Vec<u8> {
        encode(Code::Syscall)
    }

    /// The code of a breakpoint.
    pub fn breakpoint_code() -> Vec<u8> {
        encode(Code::Int3)
    }

    /// Whether the instruction at `code` writes a clock's reading to the program's memory. It may fault, and the thread
    /// can then leave as if it were at [`Self::leave`].
    #[doc(hidden)]
    pub fn stores_clock(&self, code: CacheAddr) -> bool {
        self.clock_stores.iter().any(|stores| stores.contains(&code))
    }

    fn system_call_in(&self, mode: &Mode) -> SystemCallRoutine {
        self.system_calls[usize::from(mode.budget) + 2 * usize::from(mode.layout.sieve.is_some())]
    }

    /// Where a thread leaves that is going to stop. It runs a sieve first, as it can faster than the tracer.
    pub(crate) fn stop(&self, mode: &Mode) -> CacheAddr {
        if mode.layout.sieve.is_some() { self.run_sieve_and_leave } else { self.leave }
    }

    /// Appends a jump to the sieve, which goes on at `then`, or leaves for `reason`. `r10` holds the program's `rcx`.
    pub(crate) fn run_sieve(&self, code: &mut Assembler, reason: Reason, then: CacheAddr) {
        code.store_u32(code.slot(Slot::Reason), reason.encode());
        run_sieve(code, then);
    }

    /// Takes the address after the program's `syscall` in `r10`.
    pub(crate) fn system_call(&self, mode: &Mode) -> CacheAddr {
        self.system_call_in(mode).entry
    }

    /// Makes the system call that left with [`Reason::SystemCall`] after all, and goes on without the tracer.
    pub fn pass(&self, mode: &Mode) -> CacheAddr {
        self.system_call_in(mode).pass
    }

    /// The `syscall` that runs without the tracer. Around it, all registers but `rcx` and `r11` are the program's.
    pub fn passing_instruction(&self, mode: &Mode) -> CacheAddr {
        self.system_call_in(mode).instruction
    }
}

pub(crate) fn leave_for(code: &mut Assembler, reason: Reason, leave: CacheAddr) {
    code.store_u32(code.slot(Slot::Reason), reason.encode());
    code.jump(leave);
}

fn run_sieve(code: &mut Assembler, then: CacheAddr) {
    code.constant(RCX, then.0);
    code.jump(code.arena.address(Arena::SIEVE));
}

/// Spills `rax`, and puts the arithmetic flags in it.
pub(crate) fn save_flags(code: &mut Assembler) {
    code.save(Slot::Spill(RAX), RAX);
    code.bare(Code::Lahf);
    code.emit(Instruction::with1(Code::Seto_rm8, AL));
}

/// Undoes [`save_flags`].
pub(crate) fn restore_flags(code: &mut Assembler) {
    code.emit(Instruction::with2(Code::Add_AL_imm8, AL, 0x7f));
    code.bare(Code::Sahf);
    code.restore(RAX, Slot::Spill(RAX));
}

fn encode(instruction: Code) -> Vec<u8> {
    let mut code = Assembler::new(Arena::at(events::GuestAddr(0)), 0);
    code.bare(instruction);
    code.take()
}

pub(crate) fn general_registers() -> impl Iterator<Item = Register> {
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
    Slot::OF_REQUEST.into_iter().for_each(|slot| code.on_memory(Code::Prefetchw_m8, code.slot(slot)));
    code.emit(Instruction::with1(Code::Push_rm64, code.slot(Slot::Flags)));
    code.bare(Code::Popfq);
    general_registers().for_each(|register| code.restore(register, Slot::Frame(register)));
    code.emit(Instruction::with1(Code::Jmp_rm64, code.slot(Slot::ResumeAt)));
}

/// Where a table leads for a target that has no landing pad yet.
fn miss(code: &mut Assembler, table: Table, leave: CacheAddr) -> CacheAddr {
    let entry = code.here();
    if table == Table::Returns {
        code.store(at(RSP, -8), R10);
        code.dispatch();
    } else {
        code.restore(RCX, Slot::Spill(RCX));
        leave_for(code, Reason::Lookup, leave);
    }
    entry
}

/// `syscall` overwrites `rcx` and `r11`, so both are free here. A call that does not pass goes to `otherwise`.
fn system_call(code: &mut Assembler, budget: bool, sieve: bool, otherwise: CacheAddr) -> SystemCallRoutine {
    let (entry, roles) = (code.here(), Role::homes(budget, sieve));
    code.save(Slot::AfterSystemCall, R10);
    code.save(Slot::Published, R11);
    code.restore(RCX, Slot::SystemCalls);
    code.add(RCX, 1);
    code.save(Slot::SystemCalls, RCX);
    code.store_u32(code.slot(Slot::Reason), Reason::SystemCall.encode());
    if sieve {
        let to_sieve = code.forward(Code::Jmp_rel8_64);
        let after_sieve = code.here();
        let past = code.forward(Code::Jmp_rel8_64);
        code.bind(to_sieve);
        run_sieve(code, after_sieve);
        code.bind(past);
    }
    code.emit(Instruction::with2(Code::Movzx_r32_rm16, ECX, AX));
    code.lea(R10, relative(code.arena.address(Arena::PASSES.start).0));
    code.emit(Instruction::with2(Code::Movzx_r32_rm8, ECX, sum(R10, RCX, 0)));
    let never = code.forward(Code::Jrcxz_rel8_64);
    code.add(RCX, -(Passage::Always as i64));
    let always = code.forward(Code::Jrcxz_rel8_64);
    code.emit(Instruction::with2(Code::Movzx_r32_rm16, ECX, Register::DI));
    code.lea(R10, relative(code.arena.address(Arena::MARKS.start).0));
    code.emit(Instruction::with2(Code::Movzx_r32_rm8, ECX, sum(R10, RCX, 0)));
    let unmarked = code.forward(Code::Jrcxz_rel8_64);
    code.bind(never);
    code.jump(otherwise);

    code.bind(always);
    code.bind(unmarked);
    let pass = code.here();
    code.restore(R10, Slot::Program(R10));
    for (role, register) in roles.clone() {
        code.save(role.slot(), register);
        code.restore(register, Slot::Program(register));
    }
    let instruction = code.here();
    code.bare(Code::Syscall);
    code.save(Slot::Program(R11), R11);
    roles.for_each(|(role, register)| code.restore(register, role.slot()));
    after_system_call(code);
    SystemCallRoutine { entry, pass, instruction }
}

/// Goes on after the program's `syscall`, which has left that address in `rcx`.
pub(crate) fn after_system_call(code: &mut Assembler) {
    code.restore(R10, Slot::AfterSystemCall);
    code.save(Slot::Spill(RCX), R10);
    code.dispatch();
}

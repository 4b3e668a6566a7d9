//! The loop in which a thread polls the mailbox, and the *orders* that it carries out for the tracer meanwhile.
//!
//! Every register is free here, since the frame holds the thread's own. The stack pointer is [`Arena::STACK`].

use crate::assembler::{Assembler, Label, at, relative};
use crate::{Arena, CacheAddr, Reply, Slot, Word};
use iced_x86::Code::*;
use iced_x86::Instruction;
use iced_x86::Register::{EAX, ECX, R8, R9, R10, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};
use std::ops::Range;

/// Polls of the mailbox after the tracer has taken a request: about a millisecond.
const POLLS_ONCE_TAKEN: u32 = 50_000;

/// How often the thread meanwhile offers its core, on which the kernel may have left the tracer waiting.
const POLLS_BETWEEN_YIELDS: u32 = 2048;

const SCHED_YIELD: u64 = 24;
const RT_SIGPROCMASK: u64 = 14;
const RT_SIGRETURN: u64 = 15;
const FUTEX: u64 = 202;
const SIG_SETMASK: u64 = 2;
const FUTEX_WAIT: u64 = 0;
const FUTEX_WAKE: u64 = 1;

/// Further states of the mailbox. The thread sets it to [`Reply::Taken`] when it is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Order {
    /// Make the system call in [`Word::Call`].
    Call = 5,
    /// Do the same, save the vector registers at [`Word::SaveArea`], and clear them, as for a signal handler.
    EnterHandler,
    /// Return from the handler whose frame is at [`Word::Frame`]. That must lead to [`Orders::done`] of this order.
    LeaveHandler,
    /// Block all signals, answer, wake the futex at the second [`Word::Argument`], and sleep on the [`Sleeper`] at the
    /// first. A thread that is woken goes back to the mailbox, where its next order may be waiting.
    Sleep,
    /// Make the copies in the list at [`Word::Call`]. Each is a length, a source and a destination, and a length of
    /// zero ends the list.
    Copy,
}

/// The words in the arena that belong to one sleeping thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct Sleeper(pub usize);

impl Sleeper {
    /// How many an arena has.
    pub const COUNT: usize = (Arena::SLEEPERS.end - Arena::SLEEPERS.start) / Self::SIZE;
    /// What the futex word holds once the thread is to wake.
    pub const WOKEN: u64 = 1;
    /// What it holds once the thread has its signal mask again.
    pub const AWAKE: u64 = 2;
    const SIZE: usize = 64;
    const WAKING_MASK: usize = 8;
    const SLEEPING_MASK: usize = 16;
    const UNWATCHED: usize = 24;

    /// The offset of the futex word, which is zero while the thread is to sleep.
    pub fn futex(self) -> usize {
        Arena::SLEEPERS.start + self.0 * Self::SIZE
    }

    /// The offset of a futex that no thread sleeps on.
    pub fn unwatched_futex(self) -> usize {
        self.futex() + Self::UNWATCHED
    }

    /// The offset of the signal mask that it wakes with.
    pub fn waking_mask(self) -> usize {
        self.futex() + Self::WAKING_MASK
    }

    /// The offset of the one that it sleeps with.
    pub fn sleeping_mask(self) -> usize {
        self.futex() + Self::SLEEPING_MASK
    }
}

/// Where the orders end.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Orders([Range<CacheAddr>; 5]);

impl Orders {
    const ALL: [Order; 5] = [Order::Call, Order::EnterHandler, Order::LeaveHandler, Order::Sleep, Order::Copy];

    /// While a thread is here, it has carried out the order and has yet to say so. A call's result is in `rax`.
    pub fn done(&self, order: Order) -> &Range<CacheAddr> {
        &self.0[order as usize - Order::Call as usize]
    }
}

/// Appends the loop, which falls through when told to resume. Also returns the address of its trap.
pub(crate) fn assemble(code: &mut Assembler) -> (Orders, CacheAddr) {
    let start = code.here();
    let (resume, other_order, trap) = poll(code);
    code.bind(other_order);
    let entries = Orders::ALL.map(|order| {
        code.emit(Instruction::with2(Cmp_rm32_imm8, EAX, order as i32));
        (order, code.forward(Je_rel32_64))
    });
    code.jump(trap);
    let done = entries.map(|(order, entry)| {
        code.bind(entry);
        match order {
            Order::Call => call(code),
            Order::EnterHandler => enter_handler(code),
            Order::LeaveHandler => leave_handler(code),
            Order::Sleep => sleep(code, start),
            Order::Copy => copy(code),
        }
        let done = code.here();
        code.constant(RSP, code.arena.address(Arena::STACK).0);
        code.store(code.word(Word::Call), RAX);
        code.store_u32(code.slot(Slot::Mailbox), Reply::Taken as u32);
        let done = done..code.here();
        code.jump(start);
        done
    });
    code.bind(resume);
    (Orders(done), trap)
}

/// Returns the branches for [`Reply::Resume`] and for any higher state, which is in `eax`, and the trap.
fn poll(code: &mut Assembler) -> (Label, Label, CacheAddr) {
    code.emit(Instruction::with2(Xor_r32_rm32, ECX, ECX));
    let again = code.here();
    code.bare(Pause);
    code.emit(Instruction::with1(Inc_rm32, ECX));
    code.emit(Instruction::with2(Mov_r32_rm32, EAX, code.slot(Slot::Mailbox)));
    code.emit(Instruction::with2(Cmp_rm32_imm8, EAX, Reply::Resume as i32));
    let resume = code.forward(Je_rel32_64);
    let other_order = code.forward(Ja_rel8_64);
    code.emit(Instruction::with2(Cmp_r32_rm32, ECX, code.slot(Slot::Patience)));
    code.branch(Jb_rel8_64, again);
    code.emit(Instruction::with2(Cmp_rm32_imm8, EAX, Reply::Taken as i32));
    let unheard = code.forward(Jne_rel8_64);
    code.emit(Instruction::with2(Cmp_rm32_imm32, ECX, POLLS_ONCE_TAKEN));
    let forgotten = code.forward(Jae_rel8_64);
    code.emit(Instruction::with2(Test_rm32_imm32, ECX, POLLS_BETWEEN_YIELDS - 1));
    code.branch(Jne_rel8_64, again);
    code.emit(Instruction::with2(Cmp_rm32_imm8, code.word(Word::Filtered), 0));
    code.branch(Jne_rel8_64, again);
    code.mov(RBX, RCX);
    code.constant(RAX, SCHED_YIELD);
    code.bare(Syscall);
    code.mov(RCX, RBX);
    code.branch(Jmp_rel8_64, again);
    code.bind(forgotten);
    code.bind(unheard);
    let trap = code.here();
    code.bare(Hlt);
    (resume, other_order, trap)
}

fn call(code: &mut Assembler) {
    code.load(RAX, code.word(Word::Call));
    for (index, register) in (0..).zip([RDI, RSI, RDX, R10, R8, R9]) {
        code.load(register, code.word(Word::Argument(index)));
    }
    code.bare(Syscall);
}

fn enter_handler(code: &mut Assembler) {
    /// In a save area: which components are in use. The kernel always marks x87 and SSE.
    const IN_USE: i64 = 512;
    const PROTECTION_KEYS: i32 = 1 << 9;
    call(code);
    code.load(RCX, code.word(Word::SaveArea));
    code.load(RAX, code.word(Word::Components));
    code.constant(RDX, 0);
    code.on_memory(Xsave64_mem, at(RCX, 0));
    code.emit(Instruction::with2(Or_rm8_imm8, at(RCX, IN_USE), 3));
    code.emit(Instruction::with2(And_rm32_imm32, EAX, !PROTECTION_KEYS));
    code.on_memory(Xrstor64_mem, relative(code.arena.address(Arena::CLEAN_STATE).0));
}

fn leave_handler(code: &mut Assembler) {
    code.load(RSP, code.word(Word::Frame));
    code.constant(RAX, RT_SIGRETURN);
    code.bare(Syscall);
    code.bare(Hlt);
}

/// Does not fall through, since it answers by itself.
fn sleep(code: &mut Assembler, poll: CacheAddr) {
    let set_mask = |code: &mut Assembler, offset: usize| {
        code.lea(RSI, at(RBX, offset as i64));
        [(RAX, RT_SIGPROCMASK), (RDI, SIG_SETMASK), (RDX, 0), (R10, 8)]
            .into_iter()
            .for_each(|(to, value)| code.constant(to, value));
        code.bare(Syscall);
    };
    let futex = |code: &mut Assembler, word, operation, value| {
        code.mov(RDI, word);
        [(RAX, FUTEX), (RSI, operation), (RDX, value), (R10, 0)]
            .into_iter()
            .for_each(|(to, value)| code.constant(to, value));
        code.bare(Syscall);
    };
    code.load(RBX, code.word(Word::Argument(0)));
    code.load(RBP, code.word(Word::Argument(1)));
    code.store(code.word(Word::Sleeper), RBX);
    code.on_memory(Prefetchw_m8, at(RBP, 0));
    set_mask(code, Sleeper::SLEEPING_MASK);
    code.store_u32(at(RBP, 0), Sleeper::WOKEN as u32);
    code.store_u32(code.slot(Slot::Mailbox), Reply::Taken as u32);
    futex(code, RBP, FUTEX_WAKE, 1);
    let again = code.here();
    futex(code, RBX, FUTEX_WAIT, 0);
    code.emit(Instruction::with2(Cmp_rm32_imm8, at(RBX, 0), 0));
    code.branch(Je_rel8_64, again);
    set_mask(code, Sleeper::WAKING_MASK);
    // It may have seen its futex change before the thread that changed it has answered.
    let unanswered = code.here();
    code.emit(Instruction::with2(Cmp_rm32_imm8, code.slot(Slot::Mailbox), Order::Sleep as i32));
    code.branch(Je_rel8_64, unanswered);
    code.store_u32(at(RBX, 0), Sleeper::AWAKE as u32);
    code.jump(poll);
}

fn copy(code: &mut Assembler) {
    code.load(RBX, code.word(Word::Call));
    code.store(code.word(Word::Copies), RBX);
    code.bare(Cld);
    let again = code.here();
    code.load(RCX, at(RBX, 0));
    let end = code.forward(Jrcxz_rel8_64);
    code.load(RSI, at(RBX, 8));
    code.load(RDI, at(RBX, 16));
    code.emit(Instruction::with_rep_movsb(64));
    code.add(RBX, 24);
    code.branch(Jmp_rel8_64, again);
    code.bind(end);
}

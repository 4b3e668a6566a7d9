//! A thread's general registers.

use events::GuestAddr;
use iced_x86::Register;
use isa::Segment;
use std::ops::{Deref, DerefMut};

pub(crate) const ZERO_FLAG: u64 = 1 << 6;
pub(crate) const TRAP_FLAG: u64 = 1 << 8;
/// Set by the processor in the flags that it saves on a fault. Programs never see it.
pub(crate) const RESUME_FLAG: u64 = 1 << 16;
/// Makes misaligned accesses fault.
pub(crate) const ALIGNMENT_FLAG: u64 = 1 << 18;
/// The `orig_rax` of a thread that is in no system call.
pub(crate) const NO_CALL: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub(crate) struct Registers(pub(crate) libc::user_regs_struct);

impl Deref for Registers {
    type Target = libc::user_regs_struct;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Registers {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl Registers {
    pub(crate) fn general() -> impl Iterator<Item = Register> {
        (0..16u32).map(|number| Register::RAX + number)
    }

    pub(crate) fn get(&self, register: Register) -> u64 {
        *{ *self }.at(register)
    }

    /// The 64-bit general `register`.
    pub(crate) fn at(&mut self, register: Register) -> &mut u64 {
        match register {
            Register::RAX => &mut self.rax,
            Register::RCX => &mut self.rcx,
            Register::RDX => &mut self.rdx,
            Register::RBX => &mut self.rbx,
            Register::RSP => &mut self.rsp,
            Register::RBP => &mut self.rbp,
            Register::RSI => &mut self.rsi,
            Register::RDI => &mut self.rdi,
            Register::R8 => &mut self.r8,
            Register::R9 => &mut self.r9,
            Register::R10 => &mut self.r10,
            Register::R11 => &mut self.r11,
            Register::R12 => &mut self.r12,
            Register::R13 => &mut self.r13,
            Register::R14 => &mut self.r14,
            Register::R15 => &mut self.r15,
            other => unreachable!("{other:?} is no 64-bit general register"),
        }
    }

    pub(crate) fn base(&self, segment: Segment) -> u64 {
        match segment {
            Segment::Fs => self.fs_base,
            Segment::Gs => self.gs_base,
        }
    }

    pub(crate) fn pc(&self) -> GuestAddr {
        GuestAddr(self.rip)
    }

    pub(crate) fn sp(&self) -> GuestAddr {
        GuestAddr(self.rsp)
    }

    /// Does to the registers what `syscall` does, before the kernel runs.
    pub(crate) fn enter_kernel(&mut self, after: GuestAddr) {
        (self.rip, self.rcx, self.r11) = (after.0, after.0, self.eflags);
    }

    pub(crate) fn call(&self) -> Call {
        Call { number: i64::from(self.rax as i32), args: [self.rdi, self.rsi, self.rdx, self.r10, self.r8, self.r9] }
    }

    pub(crate) fn set_call(&mut self, call: Call) {
        self.rax = call.number as u64;
        [self.0.rdi, self.0.rsi, self.0.rdx, self.0.r10, self.0.r8, self.0.r9] = call.args;
    }
}

/// A system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Call {
    pub(crate) number: i64,
    pub(crate) args: [u64; 6],
}

impl Call {
    pub(crate) fn new(number: i64, given: &[u64]) -> Self {
        let mut args = [0; 6];
        args[..given.len()].copy_from_slice(given);
        Self { number, args }
    }

    /// An argument of type `int`, whose upper half the kernel ignores.
    pub(crate) fn int(&self, index: usize) -> i32 {
        self.args[index] as i32
    }

    pub(crate) fn address(&self, index: usize) -> GuestAddr {
        GuestAddr(self.args[index])
    }

    /// A pointer argument, unless it is null.
    pub(crate) fn pointer(&self, index: usize) -> Option<GuestAddr> {
        Some(self.address(index)).filter(|address| address.0 != 0)
    }

    pub(crate) fn with(mut self, index: usize, value: u64) -> Self {
        self.args[index] = value;
        self
    }
}

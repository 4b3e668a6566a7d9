//! The frame that the kernel puts on the stack for a signal handler.

use crate::copies;
use crate::error::Result;
use crate::machine::SIGNAL_FRAME_DEPTH;
use crate::os::memory::Memory;
use crate::os::registers::Registers;
use crate::tracee::Tracee;
use events::GuestAddr;
use iced_x86::Register::{self, *};
use std::ops::Range;

pub(super) const RED_ZONE: u64 = 128;

/// The return address, the `ucontext` and the `siginfo`, as words.
#[derive(Clone)]
pub(super) struct Frame(pub(super) [u64; Self::WORDS]);

impl Frame {
    const WORDS: usize = 55;
    pub(super) const SIZE: u64 = 8 * Self::WORDS as u64;

    pub(super) const RETURN_ADDRESS: usize = 0;
    /// `uc_flags` and `uc_link`.
    pub(super) const HEAD: Range<usize> = 1..3;
    /// The base, flags and size of the alternate stack.
    pub(super) const STACK: Range<usize> = 3..6;
    const GENERAL: usize = 6;
    const REGISTERS: [Register; 16] = [R8, R9, R10, R11, R12, R13, R14, R15, RDI, RSI, RBP, RBX, RDX, RAX, RCX, RSP];
    pub(super) const RIP: usize = 22;
    pub(super) const FLAGS: usize = 23;
    pub(super) const SEGMENTS: usize = 24;
    /// The error code, number and address of the thread's last fault.
    pub(super) const LAST_FAULT: [usize; 3] = [25, 26, 28];
    pub(super) const SAVE_AREA: usize = 29;
    /// The mask to go back to: `uc_sigmask`, and a copy in the `sigcontext`.
    pub(super) const MASKS: [usize; 2] = [38, 27];
    pub(super) const INFO: Range<usize> = 39..Self::WORDS;

    pub(super) fn read(memory: &Memory, address: GuestAddr) -> Option<Self> {
        memory.words(address).map(Self)
    }

    /// The same from the thread whose turn it is, which may be quicker.
    pub(super) fn fetch(tracee: &mut Tracee, address: GuestAddr) -> Result<Option<Self>> {
        Ok(copies::words(tracee, address)?.map(Self))
    }

    pub(super) fn set_registers(&mut self, registers: &Registers) {
        (Self::GENERAL..).zip(Self::REGISTERS).for_each(|(word, register)| self.0[word] = registers.get(register));
        (self.0[Self::RIP], self.0[Self::FLAGS]) = (registers.rip, registers.eflags);
    }

    /// Gives `registers` all but the flags.
    pub(super) fn get_registers(&self, registers: &mut Registers) {
        (Self::GENERAL..).zip(Self::REGISTERS).for_each(|(word, register)| *registers.at(register) = self.0[word]);
        registers.rip = self.0[Self::RIP];
    }

    pub(super) fn alternate_stack(&self) -> Range<GuestAddr> {
        let base = GuestAddr(self.0[Self::STACK.start]);
        base..base + self.0[Self::STACK.end - 1]
    }

    /// Where a frame at `address` is to move, so that its depth does not depend on the size of the host's vector
    /// registers. Their save area stays where it is, since the frame points to it.
    pub(super) fn fixed_place(&self, address: GuestAddr, interrupted: GuestAddr) -> Option<GuestAddr> {
        let alternate = self.alternate_stack();
        let is_alternate = alternate.contains(&address);
        let top =
            if is_alternate && !alternate.contains(&interrupted) { alternate.end } else { interrupted - RED_ZONE };
        let place = GuestAddr((top - SIGNAL_FRAME_DEPTH).0 & !63) - 8;
        // A small alternate stack may be enough natively, and not with the gap.
        let is_tight = is_alternate && place < alternate.start + SIGNAL_FRAME_DEPTH - 256;
        (place < address && !is_tight).then_some(place)
    }
}

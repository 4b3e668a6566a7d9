//! Lets the processor run one of the program's instructions where it lies.

use super::report::Words;
use crate::error::Result;
use crate::os::ptrace::{self, Until};
use crate::os::registers::{RESUME_FLAG, Registers, TRAP_FLAG, ZERO_FLAG};
use crate::os::signal::Signal;
use crate::tracee::{HARMLESS, State, Tracee};
use events::{GuestMemory, Rounds, StringOp};
use iced_x86::Mnemonic;
use isa::{Decoded, Kind, Segment};
use translate::Mode;

pub(super) struct Executor<'a> {
    pub(super) tracee: &'a mut Tracee,
    /// Whether the instruction may wait for a page that another thread serves.
    pub(super) may_await_page: bool,
}

impl Executor<'_> {
    /// Single-steps, and returns whether the instruction ran. If it did not, the thread holds a signal, or is
    /// still running because it waits for a page. The same call then finishes the step later.
    pub(super) fn execute(&mut self, step: Option<&Decoded>) -> Result<bool> {
        let (tracee, kind) = (&mut *self.tracee, step.map(|step| step.kind));
        let (before, memory) = (tracee.registers, tracee.memory());
        let mut trap_flag = before.eflags & TRAP_FLAG;
        tracee.stop()?;
        if tracee.signal().is_some() {
            return Ok(false);
        }
        if !matches!(tracee.state, State::Stepped(_)) {
            tracee.settle()?;
            tracee.resume_with(before, Until::NextInstruction)?;
            tracee.await_step(self.may_await_page)?;
        }
        let State::Stepped(info) = tracee.state else { return Ok(false) };
        tracee.state = State::Signalled(info);
        let ran = info.signal() == Signal::TRAP && info.is_fault();
        let is_breakpoint =
            info.code == libc::SI_KERNEL || step.is_some_and(|step| step.raw.mnemonic() == Mnemonic::Int1);
        if ran && trap_flag == 0 && !is_breakpoint {
            tracee.absorb(Signal::TRAP);
        }
        tracee.registers = ptrace::registers(tracee.tid)?;
        // Stepping sets the trap flag, and `pushf` shows that.
        let mut flags = [0; 2];
        if ran && step.is_some_and(|step| matches!(step.raw.mnemonic(), Mnemonic::Pushf | Mnemonic::Pushfq)) {
            memory.read(tracee.registers.sp(), &mut flags);
            memory.write(
                tracee.registers.sp(),
                &(u16::from_le_bytes(flags) & !((TRAP_FLAG ^ trap_flag) as u16)).to_le_bytes(),
            );
        } else if ran && kind == Some(Kind::PopFlags) {
            memory.read(before.sp(), &mut flags);
            trap_flag = u64::from(u16::from_le_bytes(flags)) & TRAP_FLAG;
            // From here on the kernel would take its own trap flag for the program's, until resumed without it.
            tracee.inject(HARMLESS)?;
            tracee.probe()?;
        }
        tracee.registers.eflags = tracee.registers.eflags & !(TRAP_FLAG | RESUME_FLAG) | trap_flag;
        Ok(ran)
    }

    /// Steps an instruction that can stop part-way until it ends or the thread holds a signal. Returns whether it ended.
    pub(super) fn execute_rounds(&mut self, step: &Decoded) -> Result<bool> {
        let is_done = |this: &Self| this.tracee.registers.pc() != step.event.address;
        while self.execute(Some(step))? && !is_done(self) && self.tracee.signal().is_none() {}
        Ok(is_done(self))
    }

    /// Returns the payload, unless nothing has happened.
    pub(super) fn repeat(&mut self, step: &Decoded, op: StringOp) -> Result<Option<Words>> {
        let before = self.tracee.registers;
        let finished = self.execute_rounds(step)?;
        let after = self.tracee.registers;
        let base = Segment::of(step.raw.segment_prefix()).map_or(0, |segment| before.base(segment));
        let pointers = |registers: &Registers| [registers.rcx, registers.rsi.wrapping_add(base), registers.rdi];
        let ending = if finished { u8::from(after.eflags & ZERO_FLAG != 0) } else { Rounds::INTERRUPTED };
        let rest = [after.rcx, pointers(&after)[Rounds::moving_pointer(op)], ending.into()];
        Ok((finished || after.rcx != before.rcx).then(|| pointers(&before).into_iter().chain(rest).collect()))
    }

    pub(super) fn save_fixed_state(&mut self, step: &Decoded) -> Result<bool> {
        let before = self.tracee.registers;
        let operand = step.operands[0].expect("xsave has a memory operand");
        let mut masked = before;
        (masked.rax, masked.rdx) = (before.rax & Mode::FIXED_STATE, 0);
        // The registers of the mask may be part of the address, so only their low halves can be changed unseen.
        let address =
            |registers: &Registers| operand.address(|name| registers.get(name), |segment| registers.base(segment));
        if address(&masked) == address(&before) {
            self.tracee.registers = masked;
        }
        let ran = self.execute(Some(step))?;
        (self.tracee.registers.rax, self.tracee.registers.rdx) = (before.rax, before.rdx);
        Ok(ran)
    }
}

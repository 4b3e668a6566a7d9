//! The way from a signal into its handler, or to the end of the process.

use super::frame::Frame;
use crate::error::{Error, Halt, Result};
use crate::os::memory::to_bytes;
use crate::os::procfs;
use crate::os::ptrace::{self, Until};
use crate::os::registers::{Call, NO_CALL, RESUME_FLAG};
use crate::os::signal::{Signal, SignalInfo, SignalSet};
use crate::process::{Action, Process, Thread};
use crate::tracee::{Entry, State};
use events::GuestAddr;
use std::time::{Duration, Instant};
use translate::Arrival;

pub(super) struct Delivery<'a> {
    pub(super) thread: &'a mut Thread,
    pub(super) process: &'a mut Process,
    pub(super) is_machine_fixed: bool,
}

impl Delivery<'_> {
    /// Lets a fatal signal through, so that a core file shows the program's state and not the tracer's.
    pub(super) fn dump_core(&mut self, info: SignalInfo) -> Result<()> {
        let arena = self.process.engine.port.arena.range();
        // Each of these calls puts the signal back in its queue.
        self.thread.tracee.inject(Call::new(
            libc::SYS_madvise,
            &[arena.start.0, arena.end - arena.start, libc::MADV_DONTDUMP as u64],
        ))?;
        if !self.process.traits.dumpable {
            self.thread.tracee.inject(Call::new(libc::SYS_prctl, &[libc::PR_SET_DUMPABLE as u64]))?;
        }
        let tracee = &mut self.thread.tracee;
        tracee.set_mask(SignalSet::ALL.without(info.signal()));
        if tracee.probe()? == Entry::Signalled {
            tracee.registers.orig_rax = NO_CALL;
            ptrace::set_registers(tracee.tid, &tracee.registers)?;
            ptrace::set_signal_info(tracee.tid, &info)?;
            tracee.resume(Until::NextInstruction, Some(info.signal()))?;
            tracee.wait()?;
        }
        // It lives, so it has changed its signal state unseen.
        Err(Error::Overwritten("the table of system calls").into())
    }

    /// Ends the first process of a PID namespace by a fault. While it is traced, the kernel keeps it alive through
    /// those. So it is let go, to make the same fault again.
    pub(super) fn fault_untraced(&mut self, info: SignalInfo) -> Result<()> {
        self.process.traits.expects_kill = true;
        let (tracee, start) = (&mut self.thread.tracee, Instant::now());
        let is_breakpoint = info.signal() == Signal::TRAP && info.code == libc::SI_KERNEL;
        if info.is_fault() && (info.signal() != Signal::TRAP || is_breakpoint) {
            tracee.registers.rip -= u64::from(is_breakpoint);
            tracee.resume_with(tracee.registers, Until::Detached)?;
            // If the fault does not come again, the process is killed all the same.
            while !procfs::is_exiting(tracee.tid) && start.elapsed() < Duration::from_secs(1) {
                tracee.waiter.doze(Duration::from_micros(50));
            }
        }
        Err(Halt::Gone)
    }

    /// Has the kernel build the handler's frame from the program's registers, and stop at the handler's entry. If the
    /// signal has interrupted a system call, `result` is that call's, and `mask` the one from before a wait that has a
    /// mask of its own.
    pub(super) fn enter_handler(
        &mut self,
        mut info: SignalInfo,
        result: Option<i64>,
        mask: Option<SignalSet>,
    ) -> Result<()> {
        let signal = info.signal();
        if info.is_from_seccomp() {
            // A filter from outside the tree names the address of the call, which was made from the arena.
            info.fields[0] = self.thread.tracee.registers.rip;
        }
        let mut interrupted = self.thread.tracee.registers;
        interrupted.orig_rax = NO_CALL;
        if let Some(result) = result {
            (interrupted.orig_rax, interrupted.rax) = (interrupted.rax, result as u64);
        }
        let tracee = &mut self.thread.tracee;
        tracee.restore_mask()?;
        ptrace::set_registers(tracee.tid, &interrupted)?;
        ptrace::set_signal_info(tracee.tid, &info)?;
        tracee.resume(Until::NextInstruction, Some(signal))?;
        while tracee.wait().map(|_| tracee.signal().is_none())? {
            tracee.resume(Until::NextInstruction, None)?;
        }
        tracee.registers = ptrace::registers(tracee.tid)?;
        tracee.registers.eflags &= !RESUME_FLAG;
        tracee.adopt_mask()?;
        self.thread.arrival = Arrival::MidBlock;
        let actions = &mut self.process.traits.actions;
        if tracee.signal().is_some_and(|info| info.signal() != Signal::TRAP) {
            // There was no room for the frame, and the kernel has raised SIGSEGV: fatally, if that was the signal.
            return if signal == Signal::SEGV { tracee.pass_signal(signal).and(Err(Halt::Gone)) } else { Ok(()) };
        } else if actions.get(signal).is_one_shot() {
            actions.set(signal, Action::default());
        }
        tracee.state = State::Stopped;
        for (mask, offset) in mask.into_iter().flat_map(|mask| Frame::MASKS.map(|word| (mask, 8 * word as u64))) {
            tracee.memory().write_words(tracee.registers.sp() + offset, &[mask.0]);
        }
        if self.is_machine_fixed {
            self.deepen_frame(interrupted.sp());
        }
        Ok(self.process.observer.signal_entered(interrupted.pc(), self.thread.tracee.registers.sp())?)
    }

    /// See [`Frame::fixed_place`].
    fn deepen_frame(&mut self, interrupted: GuestAddr) {
        let (memory, registers) = (self.thread.tracee.memory(), &mut self.thread.tracee.registers);
        if let Some(frame) = Frame::read(&memory, registers.sp())
            && let Some(place) = frame.fixed_place(registers.sp(), interrupted)
            && self.process.engine.force_write(place, &to_bytes(&frame.0))
        {
            let shift = registers.sp() - place;
            (registers.rsp, registers.rsi, registers.rdx) = (place.0, registers.rsi - shift, registers.rdx - shift);
        }
    }
}

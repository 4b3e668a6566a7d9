//! Runs a process natively, up to a breakpoint on the function to fast-forward to.

use super::Stop;
use crate::error::{Error, Result};
use crate::os::ptrace::{self, Until};
use crate::os::registers::RESUME_FLAG;
use crate::os::signal::Signal;
use crate::os::waiter::Status;
use crate::process::Process;
use crate::syscalls::Restart;
use crate::tracee::State;
use crate::world::Guest;
use events::GuestAddr;
use std::collections::BTreeMap;
use std::ops::Range;
use translate::{Arrival, Routines};

/// The bytes that breakpoints have replaced.
#[derive(Clone, Default)]
pub(crate) struct Breakpoints(BTreeMap<GuestAddr, u8>);

impl Process {
    /// Puts breakpoints in code that has just been mapped, if the process still runs natively.
    pub(crate) fn set_breakpoints(&mut self, pattern: &str, range: Range<GuestAddr>) {
        let (Some(breakpoints), memory) = (&mut self.engine.breakpoints, &self.engine.code.memory) else {
            return;
        };
        let trap = Routines::breakpoint_code();
        for entry in self.observer.entries(pattern, range) {
            let mut original = [0];
            if memory.read(entry, &mut original) == 1 && original[..] != trap && memory.write(entry, &trap).is_ok() {
                breakpoints.0.insert(entry, original[0]);
            }
        }
    }

    pub(crate) fn drop_breakpoints(&mut self, range: Range<GuestAddr>) {
        if let Some(breakpoints) = &mut self.engine.breakpoints {
            breakpoints.0.retain(|address, _| !range.contains(address));
        }
    }
}

impl Guest<'_, '_> {
    pub(super) fn run_natively(&mut self) -> Result<Stop> {
        self.thread.tracee.settle()?;
        self.thread.tracee.resume_with(self.thread.tracee.registers, Until::SystemCall)?;
        let status = loop {
            if let Some(status) = self.thread.tracee.poll()? {
                break status;
            } else if self.world.tick()? && self.world.thread_count > 1 || !self.world.effects.is_empty() {
                self.thread.tracee.interrupt()?;
            }
            self.world.sleep(None);
        };
        let tracee = &mut self.thread.tracee;
        tracee.registers = ptrace::registers(tracee.tid)?;
        tracee.registers.eflags &= !RESUME_FLAG;
        self.thread.arrival = Arrival::Preemptible;
        if status == Status::SystemCall {
            (tracee.state, tracee.registers.rax) = (State::AtEntry, tracee.registers.orig_rax);
            return Ok(Stop::SystemCall(Restart::ALWAYS));
        }
        let (engine, at) = (&mut self.process.engine, tracee.registers.pc() - 1);
        let trapped = tracee.signal().is_some_and(|info| info.signal() == Signal::TRAP && info.is_fault());
        if let Some(breakpoints) = engine.breakpoints.take_if(|breakpoints| trapped && breakpoints.0.contains_key(&at))
        {
            tracee.absorb(Signal::TRAP);
            tracee.registers.rip = at.0;
            for (address, byte) in breakpoints.0 {
                engine
                    .code
                    .memory
                    .write(address, &[byte])
                    .map_err(|error| Error::Host("remove a breakpoint", error))?;
            }
            return Ok(Stop::Pause);
        }
        if status == Status::Interrupted {
            self.world.scheduler.give_way();
        }
        Ok(Stop::Pause)
    }
}

//! Runs a process natively, up to a breakpoint on the function to fast-forward to.

use super::{Runner, Stop};
use crate::error::{Error, Result};
use crate::os::ptrace::{self, Until};
use crate::os::registers::RESUME_FLAG;
use crate::os::signal::Signal;
use crate::os::waiter::Status;
use crate::process::Process;
use crate::syscalls::Restart;
use crate::tracee::State;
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

pub(super) fn run(Runner { thread, process, time, monitor, has_company, .. }: &mut Runner) -> Result<Stop> {
    thread.tracee.settle()?;
    thread.tracee.resume_with(thread.tracee.registers, Until::SystemCall)?;
    let status = loop {
        if let Some(status) = thread.tracee.poll()? {
            break status;
        } else if monitor.tick()? && *has_company || !monitor.effects.is_empty() || thread.tracee.group_stop.is_some() {
            thread.tracee.interrupt()?;
        }
        monitor.sleep(None);
    };
    let tracee = &mut thread.tracee;
    tracee.registers = ptrace::registers(tracee.tid)?;
    tracee.registers.eflags &= !RESUME_FLAG;
    thread.arrival = Arrival::Preemptible;
    if status == Status::SystemCall {
        (tracee.state, tracee.registers.rax) = (State::AtEntry, tracee.registers.orig_rax);
        return Ok(Stop::SystemCall(Restart::ALWAYS));
    }
    let (engine, at) = (&mut process.engine, tracee.registers.pc() - 1);
    let trapped = tracee.signal().is_some_and(|info| info.signal() == Signal::TRAP && info.is_fault());
    if let Some(breakpoints) = engine.breakpoints.take_if(|breakpoints| trapped && breakpoints.0.contains_key(&at)) {
        tracee.absorb(Signal::TRAP);
        tracee.registers.rip = at.0;
        for (address, byte) in breakpoints.0 {
            engine.code.memory.write(address, &[byte]).map_err(|error| Error::Host("remove a breakpoint", error))?;
        }
        return Ok(Stop::Pause);
    }
    if status == Status::Interrupted {
        time.scheduler.give_way();
    }
    Ok(Stop::Pause)
}

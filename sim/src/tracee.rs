//! One traced thread: its stops, and the system calls that the tracer makes with it.
//!
//! Whenever a thread is not running, `registers` and `mask` hold the *program's* state. What the kernel has is
//! whatever the last trip through the arena left, and is set anew on each resumption.

use crate::Ending;
use crate::error::{Error, Halt, Result};
use crate::os::Tid;
use crate::os::memory::Memory;
use crate::os::ptrace::{self, Until};
use crate::os::registers::{Call, NO_CALL, Registers, TRAP_FLAG};
use crate::os::signal::{Signal, SignalInfo, SignalSet};
use crate::os::waiter::{Status, Waiter};
use crate::port::Port;
use std::rc::Rc;
use translate::{CacheAddr, Reply};

/// A call that does nothing, for getting a thread into or out of the kernel.
pub(crate) const HARMLESS: Call = Call { number: libc::SYS_getpid, args: [0; 6] };

pub(crate) enum State {
    /// In a ptrace stop from which it returns to user code.
    Stopped,
    /// In the same, with a signal that it is about to get.
    Signalled(SignalInfo),
    /// Stopped on its way into a system call.
    AtEntry,
    /// Polling the mailbox, or trapped after giving that up.
    Waiting(Rc<Port>),
    Running,
    /// In a group stop.
    Listening,
    Ended(Ending),
}

/// How far a thread got on its way into a system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    Entered,
    Signalled,
    GroupStop,
}

pub(crate) struct Tracee {
    pub(crate) tid: Tid,
    pub(crate) state: State,
    pub(crate) registers: Registers,
    pub(crate) mask: SignalSet,
    /// Whether the kernel's mask may differ from the program's.
    mask_differs: bool,
    /// Signals that the tracer's own traps have raised. If one was blocked or ignored, the kernel reset its action.
    pub(crate) raised: SignalSet,
    /// A `syscall` instruction in the process.
    pub(crate) gadget: CacheAddr,
    pub(crate) waiter: Rc<Waiter>,
}

impl Tracee {
    /// Takes charge of a thread that has reported a stop.
    pub(crate) fn adopt(tid: Tid, gadget: CacheAddr, waiter: Rc<Waiter>) -> Result<Self> {
        let (registers, mask) = (ptrace::registers(tid)?, ptrace::mask(tid)?);
        let raised = SignalSet::default();
        Ok(Self { tid, state: State::Stopped, registers, mask, mask_differs: false, raised, gadget, waiter })
    }

    pub(crate) fn memory(&self) -> Memory {
        Memory(self.tid)
    }

    pub(crate) fn signal(&self) -> Option<SignalInfo> {
        if let State::Signalled(info) = self.state { Some(info) } else { None }
    }

    /// Records a status as the thread's state.
    pub(crate) fn note(&mut self, status: Status) -> Result<Status> {
        self.state = State::Stopped;
        match status {
            Status::Signal(_) => self.state = State::Signalled(ptrace::signal_info(self.tid)?),
            Status::Exiting => return Err(Halt::Gone),
            Status::Ended(ending) => {
                self.state = State::Ended(ending);
                return Err(Halt::Gone);
            }
            _ => {}
        }
        Ok(status)
    }

    pub(crate) fn wait(&mut self) -> Result<Status> {
        let status = self.waiter.wait(self.tid).ok_or(Halt::Gone)?;
        self.note(status)
    }

    pub(crate) fn poll(&mut self) -> Result<Option<Status>> {
        self.waiter.poll(Some(self.tid)).map(|(_, status)| self.note(status)).transpose()
    }

    pub(crate) fn resume(&mut self, until: Until, signal: Option<Signal>) -> Result<()> {
        ptrace::resume(self.tid, until, signal)?;
        self.state = if until == Until::Continued { State::Listening } else { State::Running };
        Ok(())
    }

    /// Resumes with these registers, outside any system call.
    pub(crate) fn resume_with(&mut self, mut registers: Registers, until: Until) -> Result<()> {
        registers.orig_rax = NO_CALL;
        ptrace::set_registers(self.tid, &registers)?;
        self.resume(until, None)
    }

    /// Makes a running thread stop, or the call that it is about to make end rather than block.
    pub(crate) fn interrupt(&self) -> Result<()> {
        Ok(nix::sys::ptrace::interrupt(self.tid)?)
    }

    /// Drops the signal of the current stop, which a trap of the tracer's own has raised.
    pub(crate) fn absorb(&mut self, signal: Signal) {
        self.state = State::Stopped;
        self.raised = self.raised.with(signal);
        self.mask_differs |= self.mask.contains(signal);
    }

    /// Gives the kernel a mask other than the program's, until [`Self::restore_mask`].
    pub(crate) fn override_mask(&mut self, mask: SignalSet) -> Result<()> {
        self.mask_differs = true;
        Ok(ptrace::set_mask(self.tid, mask)?)
    }

    pub(crate) fn restore_mask(&mut self) -> Result<()> {
        if std::mem::take(&mut self.mask_differs) {
            ptrace::set_mask(self.tid, self.mask)?;
        }
        Ok(())
    }

    /// Learns the mask after the kernel has changed it for the program.
    pub(crate) fn reload_mask(&mut self) -> Result<()> {
        if !self.mask_differs {
            self.mask = ptrace::mask(self.tid)?;
        }
        Ok(())
    }

    /// The same after the kernel has replaced the whole mask, so that what it had before does not matter.
    pub(crate) fn adopt_mask(&mut self) -> Result<()> {
        self.mask_differs = false;
        self.reload_mask()
    }

    pub(crate) fn set_mask(&mut self, mask: SignalSet) {
        (self.mask, self.mask_differs) = (mask, true);
    }

    /// Brings a thread that polls the mailbox into a ptrace stop.
    pub(crate) fn stop(&mut self) -> Result<()> {
        let State::Waiting(port) = &self.state else {
            return Ok(());
        };
        let port = port.clone();
        port.reply(Reply::Trap);
        while self.wait().map(|_| self.signal().is_none())? {
            self.resume(Until::Signal, None)?;
        }
        if self.signal().is_some_and(|info| info.is_fault()) && port.is_trap(ptrace::registers(self.tid)?.rip) {
            self.absorb(Signal::SEGV);
        }
        Ok(())
    }

    /// Makes ready to run user code: in a ptrace stop outside any system call, with the program's mask.
    pub(crate) fn settle(&mut self) -> Result<()> {
        self.stop()?;
        if matches!(self.state, State::AtEntry) {
            self.enter(HARMLESS)?;
            self.finish()?;
        }
        self.restore_mask()
    }

    /// Runs up to the start of `call`, unless a signal comes first. A signal that it has already stays with it.
    pub(crate) fn enter(&mut self, call: Call) -> Result<Entry> {
        self.stop()?;
        if self.signal().is_some() {
            return Ok(Entry::Signalled);
        }
        self.restore_mask()?;
        self.enter_passing(call, None)
    }

    /// Finds out whether the thread has a signal coming, and runs none of the program's code.
    pub(crate) fn probe(&mut self) -> Result<Entry> {
        self.settle()?;
        self.enter(HARMLESS)
    }

    /// Lets the kernel act on a signal that has no handler.
    pub(crate) fn pass_signal(&mut self, signal: Signal) -> Result<Entry> {
        self.enter_passing(HARMLESS, Some(signal))
    }

    fn enter_passing(&mut self, call: Call, mut signal: Option<Signal>) -> Result<Entry> {
        if let Some(info) = self.signal().filter(|_| signal.is_some()) {
            ptrace::set_signal_info(self.tid, &info)?;
        }
        let mut registers = self.registers;
        registers.set_call(call);
        if matches!(self.state, State::AtEntry) {
            (registers.rip, registers.orig_rax) = (self.gadget.0 + 2, call.number as u64);
            ptrace::set_registers(self.tid, &registers)?;
            return Ok(Entry::Entered);
        }
        (registers.rip, registers.orig_rax) = (self.gadget.0, NO_CALL);
        registers.eflags &= !TRAP_FLAG;
        ptrace::set_registers(self.tid, &registers)?;
        loop {
            self.resume(Until::SystemCall, signal.take())?;
            match self.wait()? {
                Status::SystemCall => {
                    self.state = State::AtEntry;
                    return Ok(Entry::Entered);
                }
                Status::Signal(_) => return Ok(Entry::Signalled),
                Status::GroupStop => return Ok(Entry::GroupStop),
                _ => {}
            }
        }
    }

    /// Runs the call that has been entered to its end, and returns its result.
    pub(crate) fn finish(&mut self) -> Result<i64> {
        loop {
            self.resume(Until::SystemCall, None)?;
            if self.wait()? == Status::SystemCall {
                return self.result();
            }
        }
    }

    /// The result of the call that has just ended.
    pub(crate) fn result(&self) -> Result<i64> {
        Ok(ptrace::registers(self.tid)?.rax as i64)
    }

    /// Enters a call with all signals blocked. One that the thread was about to get goes back in its queue.
    pub(crate) fn enter_undisturbed(&mut self, call: Call) -> Result<Entry> {
        self.stop()?;
        self.override_mask(SignalSet::ALL)?;
        let mut stopped = false;
        loop {
            let signal = self.signal().map(|info| info.signal());
            stopped |= signal == Some(Signal::STOP);
            match self.enter_passing(call, signal.filter(|&signal| signal != Signal::STOP))? {
                Entry::Signalled if self.signal().is_some_and(|info| info.is_fault()) => {
                    return Err(Error::Overwritten("its code is gone").into());
                }
                Entry::Signalled => {}
                entry => {
                    if stopped {
                        Signal::STOP.send(self.tid);
                    }
                    return Ok(entry);
                }
            }
        }
    }

    /// Makes a call that neither blocks nor looks at the signal mask, and returns its result.
    pub(crate) fn inject(&mut self, call: Call) -> Result<i64> {
        while self.enter_undisturbed(call)? != Entry::Entered {}
        self.finish()
    }

    /// The same, for a call without which the run cannot go on.
    pub(crate) fn require(&mut self, purpose: &'static str, call: Call) -> Result<u64> {
        match self.inject(call)? {
            errno @ -4095..0 => Err(Error::Host(purpose, std::io::Error::from_raw_os_error(-errno as i32)).into()),
            result => Ok(result as u64),
        }
    }
}

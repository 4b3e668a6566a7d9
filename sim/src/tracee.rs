//! One traced thread: its stops, and the system calls that the tracer makes with it.
//!
//! Whenever a thread is not running, `registers` and `mask` hold the *program's* state. What the kernel has is
//! whatever the last trip through the arena left, and is set anew on each resumption.

use crate::Ending;
use crate::error::{Error, Halt, Result};
use crate::os::memory::{ForcedMemory, Memory};
use crate::os::ptrace::{self, Until};
use crate::os::registers::{Call, NO_CALL, Registers, TRAP_FLAG};
use crate::os::signal::{Signal, SignalInfo, SignalSet};
use crate::os::waiter::{Status, Waiter};
use crate::os::{Tid, procfs};
use crate::port::{HeldSleeper, Port};
use crate::seccomp::EXEMPT_ADDRESS;
use events::GuestAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};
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
    /// Asleep in the arena between its turns; see [`crate::sleep`].
    Asleep(HeldSleeper),
    /// On its way from there to the mailbox. It can be given an order, but not be resumed.
    Waking(HeldSleeper),
    Running,
    /// Stopped with this signal after a single step, which has yet to be reported.
    Stepped(SignalInfo),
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
    pub(crate) forced_memory: Option<ForcedMemory>,
    /// Whether the program has put a seccomp filter on it, from which the tracer's calls must be exempt.
    pub(crate) is_filtered: bool,
    /// The signal of a group stop that it has reported, and that the tracer has yet to carry out.
    pub(crate) group_stop: Option<Signal>,
}

impl Tracee {
    /// Takes charge of a thread that has reported a stop.
    pub(crate) fn adopt(tid: Tid, gadget: CacheAddr, waiter: Rc<Waiter>) -> Result<Self> {
        let (registers, mask) = (ptrace::registers(tid)?, ptrace::mask(tid)?);
        Ok(Self {
            tid,
            state: State::Stopped,
            registers,
            mask,
            mask_differs: false,
            raised: SignalSet::default(),
            gadget,
            waiter,
            forced_memory: None,
            is_filtered: false,
            group_stop: None,
        })
    }

    pub(crate) fn memory(&self) -> Memory {
        Memory { thread: self.tid, forced: self.forced_memory.clone() }
    }

    pub(crate) fn is_running(&self) -> bool {
        matches!(self.state, State::Running)
    }

    pub(crate) fn signal(&self) -> Option<SignalInfo> {
        if let State::Signalled(info) = self.state { Some(info) } else { None }
    }

    /// Records a status as the thread's state.
    pub(crate) fn note(&mut self, status: Status) -> Result<Status> {
        self.state = State::Stopped;
        match status {
            Status::Signal(_) => self.state = State::Signalled(ptrace::signal_info(self.tid)?),
            Status::GroupStop(signal) => self.group_stop = Some(signal),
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

    /// Waits until a running thread stops, or with `None`, until it sleeps in the kernel.
    pub(crate) fn wait_unless_asleep(&mut self) -> Result<Option<Status>> {
        let (start, mut nap) = (Instant::now(), Duration::from_micros(20));
        loop {
            if let Some(status) = self.poll()? {
                return Ok(Some(status));
            } else if self.waiter.doze(nap) {
                continue;
            } else if procfs::is_asleep(self.tid) {
                return Ok(None);
            } else if procfs::is_dead(self.tid) || self.waiter.gives_up(start) {
                return self.wait().map(Some);
            }
            nap = (nap * 2).min(Duration::from_millis(10));
        }
    }

    /// Waits for the end of a single step. With `unless_asleep`, a thread that sleeps in it is left running.
    pub(crate) fn await_step(&mut self, unless_asleep: bool) -> Result<()> {
        while self.is_running() {
            let status = if unless_asleep { self.wait_unless_asleep()? } else { Some(self.wait()?) };
            if status.is_none() {
                break;
            }
            self.note_step()?;
        }
        Ok(())
    }

    /// Deals with a stop during a single step, which only a signal ends.
    pub(crate) fn note_step(&mut self) -> Result<()> {
        match self.signal() {
            Some(info) => self.state = State::Stepped(info),
            None => self.resume(Until::NextInstruction, None)?,
        }
        Ok(())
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

    /// The stop of a thread that has been left in a call: the one that it has reached, or else that of an interruption.
    pub(crate) fn recall(&mut self) -> Result<Status> {
        match self.poll()? {
            Some(status) => Ok(status),
            None => self.interrupt().and_then(|()| self.wait()),
        }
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

    /// If the thread was waking, it now polls the mailbox, and has given the kernel the program's mask itself.
    pub(crate) fn note_awake(&mut self) {
        if let State::Waking(held) = &self.state {
            (self.state, self.mask_differs) = (State::Waiting(held.port.clone()), false);
        }
    }

    /// The thread or process that it has just reported making.
    pub(crate) fn spawned(&self) -> Result<Tid> {
        Ok(Tid::from_raw(nix::sys::ptrace::getevent(self.tid)? as i32))
    }

    /// Brings a thread that polls the mailbox, or sleeps in the arena, into a ptrace stop.
    pub(crate) fn stop(&mut self) -> Result<()> {
        crate::sleep::await_waking(self)?;
        let port = match &self.state {
            State::Waiting(port) => port.clone(),
            State::Asleep(_) => return self.recall().map(drop),
            _ => return Ok(()),
        };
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

    /// The same for a call that the thread has waited in. As in the kernel, the call gets its chance before a signal
    /// that is still queued, wherever the thread was left meanwhile.
    pub(crate) fn enter_again(&mut self, call: Call) -> Result<Entry> {
        self.stop()?;
        if !matches!(self.state, State::Stopped) {
            return self.enter(call);
        }
        self.override_mask(SignalSet::ALL)?;
        let entry = self.enter_passing(call, None)?;
        self.restore_mask().map(|()| entry)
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
        // A `SIGCONT` cancels a stop signal that is held. The kernel forgets that if the thread has been stepped since.
        signal.take_if(|signal| signal.stops() && !procfs::stays_stopped(self.tid));
        if let Some(info) = self.signal().filter(|_| signal.is_some()) {
            ptrace::set_signal_info(self.tid, &info)?;
        }
        if matches!(self.state, State::AtEntry) {
            return self.replace_call(call);
        }
        let mut registers = self.registers;
        registers.set_call(call);
        (registers.rip, registers.orig_rax) = (self.gadget.0, NO_CALL);
        registers.eflags &= !TRAP_FLAG;
        ptrace::set_registers(self.tid, &registers)?;
        loop {
            self.resume(Until::SystemCall, signal.take())?;
            match self.wait()? {
                Status::SystemCall => {
                    self.state = State::AtEntry;
                    return if self.is_filtered { self.replace_call(call) } else { Ok(Entry::Entered) };
                }
                Status::Signal(_) => return Ok(Entry::Signalled),
                Status::GroupStop(_) => return Ok(Entry::GroupStop),
                _ => {}
            }
        }
    }

    fn replace_call(&mut self, call: Call) -> Result<Entry> {
        let after = if self.is_filtered { EXEMPT_ADDRESS } else { GuestAddr(self.gadget.0 + 2) };
        self.call_from(call, after).map(|()| Entry::Entered)
    }

    /// Makes `call` the one that the thread has entered, as if by an instruction that ends at `after`. A seccomp filter
    /// sees that address. The thread never goes there, since its registers are set again before it runs on.
    pub(crate) fn call_from(&mut self, call: Call, after: GuestAddr) -> Result<()> {
        let mut registers = self.registers;
        registers.set_call(call);
        (registers.rip, registers.orig_rax) = (after.0, call.number as u64);
        Ok(ptrace::set_registers(self.tid, &registers)?)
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
        loop {
            match self.enter_passing(call, self.signal().map(|info| info.signal()))? {
                Entry::Signalled if self.signal().is_some_and(|info| info.is_fault()) => {
                    return Err(Error::Overwritten("its code is gone").into());
                }
                Entry::Signalled => {}
                entry => return Ok(entry),
            }
        }
    }

    /// Leaves the thread in the group stop of its process, and returns false if a `SIGCONT` has ended that already.
    pub(crate) fn join_group_stop(&mut self) -> Result<bool> {
        self.settle()?;
        // An interrupted thread reports whether the stop is still in force.
        self.interrupt()?;
        let has_joined = self.enter_undisturbed(HARMLESS)? == Entry::GroupStop;
        self.group_stop = None;
        if has_joined {
            self.resume(Until::Continued, None)?;
        }
        Ok(has_joined)
    }

    /// Makes a call that neither blocks nor looks at the signal mask, and returns its result.
    pub(crate) fn inject(&mut self, call: Call) -> Result<i64> {
        while self.enter_undisturbed(call)? != Entry::Entered {}
        self.finish()
    }

    /// Sets the dumpable flag again if a change of credentials has shut the tracer out of `/proc`.
    pub(crate) fn keep_reachable(&mut self) -> Result<()> {
        if procfs::path(self.tid, "cwd").read_link().is_err() {
            self.inject(Call::new(libc::SYS_prctl, &[libc::PR_SET_DUMPABLE as u64, 1]))?;
        }
        Ok(())
    }

    /// Does work that needs the process's entries in `/proc`. If its real, effective and saved ids differ, no user but
    /// one with `CAP_SYS_PTRACE` may open those. One of them is then often root's, which it takes on meanwhile.
    pub(crate) fn while_reachable<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let is_shut = procfs::path(self.tid, "cwd").read_link().is_err();
        let Some((users, groups)) = is_shut.then(|| procfs::credentials(self.tid)).flatten() else { return work(self) };
        let set = |number, ids: [u32; 3]| Call::new(number, &ids.map(u64::from));
        let regain_root = set(libc::SYS_setresuid, [u32::MAX, 0, u32::MAX]);
        for call in [regain_root, set(libc::SYS_setresuid, [0; 3]), set(libc::SYS_setresgid, [groups[1]; 3])] {
            self.inject(call)?;
        }
        self.keep_reachable()?;
        let done = work(self)?;
        self.inject(set(libc::SYS_setresgid, groups))?;
        self.require("give the program its user back", set(libc::SYS_setresuid, users)).map(|_| done)
    }

    /// Injects a call without which the run cannot go on.
    pub(crate) fn require(&mut self, purpose: &'static str, call: Call) -> Result<u64> {
        required(purpose, self.inject(call)?)
    }
}

/// Makes an error of a call's failure.
pub(crate) fn required(purpose: &'static str, result: i64) -> Result<u64> {
    match result {
        errno @ -4095..0 => Err(Error::Host(purpose, std::io::Error::from_raw_os_error(-errno as i32)).into()),
        result => Ok(result as u64),
    }
}

//! Runs a system call that may block, without letting it run beside another thread.
//!
//! A call that cannot complete at once is *parked*, in one of two ways. Where the wait itself is state that others can
//! see, as for a FIFO, a lock or a System V object, the thread stays asleep in the kernel. A wake-up makes it runnable
//! before the waker's call returns, so the tracer lets it finish or sleep again before anything else runs.
//!
//! But a reader that the kernel wakes races with the writer, for how many bytes or ready descriptors it finds. So
//! transfers and polls are backed out instead, and tried again in the thread's turn.

use super::pending::{Outcome, Pending, Restart, Wait};
use super::transfers::{Transfer, socket_timeout};
use super::{clocks, nonblocking};
use crate::Hazard;
use crate::caller::Caller;
use crate::error::Result;
use crate::monitor::Monitor;
use crate::os::ptrace::Until;
use crate::os::registers::Call;
use crate::os::signal::SignalSet;
use crate::os::waiter::Status;
use crate::parked::{Channel, Parked, Place};
use crate::process::Actions;
use crate::remote;
use crate::timeline::{Moment, Purpose, ThreadClock};
use crate::tracee::{Entry, State};
use events::GuestAddr;
use schedule::Nanos;

pub(crate) struct KernelWait {
    /// The call, with any timeout taken out.
    pub(crate) call: Call,
    pub(crate) style: Style,
    pub(super) awaits: Channel,
    pub(super) changes: Changes,
    /// The one descriptor that it waits on.
    pub(crate) descriptor: Option<i32>,
    /// Whether that is known to have lacked `O_NONBLOCK` when the call began.
    pub(super) is_known_to_block: bool,
    pub(super) timeout: Option<Nanos>,
    pub(super) expiry: Expiry,
    /// Where the time that remains is written, and the unit of its fraction.
    pub(super) remainder: Option<(GuestAddr, Nanos)>,
    pub(super) transfer: Option<Transfer>,
    pub(super) mask: WaitMask,
    /// Whether the program's seccomp filters are to see it.
    pub(super) is_filtered: bool,
    /// Whether it seldom waits, and comes to no harm if it is interrupted when it does.
    pub(super) is_brief: bool,
    /// When it was first parked.
    pub(super) parked_at: Option<Moment>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// It is interrupted from the start, so it backs out if it would block.
    Interrupted,
    /// It would give up at once if interrupted. So it is left to run until seen asleep, and backed out then.
    Watched,
    /// It is left asleep in the kernel.
    Resident,
}

/// What a completed call may have changed for other threads.
#[derive(Clone, Copy)]
pub(super) enum Changes {
    Nothing,
    WhatItAwaits,
    Anything,
}

/// What a call does when its time is up.
#[derive(Clone, Copy)]
pub(super) enum Expiry {
    /// It runs once more, with this argument set to a zero timeout.
    ZeroArgument(usize),
    ZeroTime(usize),
    /// The timeout is the descriptor's own, and gives this result.
    Return(i64),
}

/// The signal mask that a call such as `ppoll` waits with.
#[derive(Clone, Copy)]
pub(super) enum WaitMask {
    None,
    Given(SignalSet),
    /// The call has been parked, and its mask is the thread's until it ends. This is the one to go back to.
    Replacing(SignalSet),
}

impl KernelWait {
    /// For a call of which nothing is known.
    pub(super) fn new(call: Call) -> Self {
        Self {
            call,
            style: Style::Resident,
            awaits: Channel::Other,
            changes: Changes::Anything,
            descriptor: None,
            is_known_to_block: false,
            timeout: None,
            expiry: Expiry::Return(-i64::from(libc::EAGAIN)),
            remainder: None,
            transfer: None,
            mask: WaitMask::None,
            is_filtered: false,
            is_brief: false,
            parked_at: None,
        }
    }

    /// For a call that only waits.
    pub(super) fn passive(call: Call) -> Self {
        Self { changes: Changes::Nothing, style: Style::Interrupted, ..Self::new(call) }
    }

    /// For a call that could have passed.
    pub(super) fn passing(call: Call) -> Self {
        Self { changes: Changes::Nothing, ..Self::new(call) }
    }

    /// Whether a [remote call](remote) can try it.
    pub(crate) fn can_be_remote(&self) -> bool {
        let may_wait = self.style == Style::Resident && (!self.is_brief || self.parked_at.is_some());
        !may_wait && matches!(self.mask, WaitMask::None)
    }

    /// The mask that the thread had before the call, if it has another now.
    pub(crate) fn replaced_mask(&self) -> Option<SignalSet> {
        if let WaitMask::Replacing(mask) = self.mask { Some(mask) } else { None }
    }
}

/// What has let a parked call go on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Tree,
    Outside,
}

/// Carries a [`KernelWait`] from its first try to its end.
pub(crate) struct Blocking<'a, 'w> {
    pub(super) caller: Caller<'a>,
    pub(super) clock: ThreadClock<'a>,
    pub(super) parked: &'a mut Parked,
    pub(super) monitor: &'a mut Monitor<'w>,
    pub(super) actions: &'a Actions,
    pub(super) has_company: bool,
    /// Whether every call has to be made under ptrace.
    pub(super) is_traced: bool,
}

fn kernel_wait(pending: &mut Pending) -> &mut KernelWait {
    match &mut pending.wait {
        Wait::Kernel(wait) => wait,
        _ => unreachable!("only calls that wait in the kernel are tried there"),
    }
}

impl Blocking<'_, '_> {
    pub(super) fn start(&mut self, wait: KernelWait) -> Result<Outcome> {
        let alarm =
            wait.timeout.map(|after| self.clock.set_alarm(after, Purpose::Wait(self.caller.tid()))).transpose()?;
        self.attempt(Pending { wait: Wait::Kernel(Box::new(wait)), alarm, restart: Restart::ALWAYS }, Cause::Tree)
    }

    /// Sends the thread into its call, unless it turns out to hold a signal. Returns whether it is in.
    fn release(&mut self, wait: &KernelWait, is_interrupted: bool) -> Result<bool> {
        let tracee = &mut *self.caller.tracee;
        let entry = if wait.parked_at.is_some() { tracee.enter_again(wait.call) } else { tracee.enter(wait.call) };
        if entry? != Entry::Entered {
            return Ok(false);
        } else if wait.is_filtered {
            tracee.call_from(wait.call, tracee.registers.pc())?;
        }
        if is_interrupted {
            tracee.interrupt()?;
        }
        tracee.resume(Until::SystemCall, None).map(|()| true)
    }

    /// Returns the result of one try, if the thread polls the mailbox and that settles it.
    fn try_remotely(&mut self, wait: &KernelWait) -> Result<Option<i64>> {
        if self.is_traced || !wait.can_be_remote() || remote::listener(self.caller.tracee).is_none() {
            return Ok(None);
        }
        Ok(match wait.style {
            Style::Interrupted => {
                // If another thread can run after the call, the time will be needed.
                let needs_time = self.clock.time.scheduler.is_contended() || self.parked.is_awaited(wait.awaits);
                nonblocking::attempt(&mut self.caller, wait, || if needs_time { self.clock.sync() } else { Ok(()) })?
            }
            Style::Watched => remote::attempt(self.caller.tracee, wait.call)?,
            Style::Resident => remote::attempt(self.caller.tracee, wait.call)?.filter(|&it| Restart::of(it).is_none()),
        })
    }

    pub(crate) fn attempt(&mut self, mut pending: Pending, cause: Cause) -> Result<Outcome> {
        let wait = kernel_wait(&mut pending);
        if let Some(result) = self.try_remotely(wait)? {
            return self.conclude(pending, result, cause);
        }
        self.caller.stop(self.actions)?;
        if !self.release(wait, wait.style == Style::Interrupted)? {
            let is_idle = self.caller.tracee.signal().is_none();
            // A group stop has come first. The thread tries again when that is over.
            self.parked.are_residents_unsettled |= is_idle;
            return self.park(pending);
        }
        let status = match wait.style {
            Style::Interrupted => Some(self.caller.tracee.wait()?),
            Style::Watched | Style::Resident => self.caller.tracee.wait_unless_asleep()?,
        };
        match status {
            Some(status) => self.returned(pending, status, cause),
            None if wait.style == Style::Watched => self.recall(pending, cause),
            None => {
                // It may have done part of its work before it fell asleep.
                if wait.parked_at.is_none() && !matches!(wait.changes, Changes::Nothing) {
                    self.parked.disturb(None, &mut self.clock.time.scheduler);
                }
                self.park(pending)
            }
        }
    }

    /// Takes the thread out of the kernel. Its call may turn out to have ended.
    pub(crate) fn recall(&mut self, pending: Pending, cause: Cause) -> Result<Outcome> {
        let status = self.caller.tracee.recall()?;
        self.returned(pending, status, cause)
    }

    /// Deals with the stop that has ended one try.
    pub(crate) fn returned(&mut self, pending: Pending, status: Status, cause: Cause) -> Result<Outcome> {
        let tracee = &mut *self.caller.tracee;
        let result = if status == Status::SystemCall { tracee.result()? } else { tracee.finish()? };
        self.conclude(pending, result, cause)
    }

    fn conclude(&mut self, mut pending: Pending, result: i64, cause: Cause) -> Result<Outcome> {
        let has_alarm = pending.alarm.is_some();
        let wait = kernel_wait(&mut pending);
        // A descriptor's own timeout runs in real time, and only the alarm that stands for it may end the call.
        let is_early = has_alarm
            && (wait.parked_at.is_some() || wait.style != Style::Resident && result != 0)
            && matches!(wait.expiry, Expiry::Return(timed_out) if timed_out == result);
        if let Some(restart) = Restart::of(result).or(is_early.then_some(Restart::NEVER)) {
            return self.back_out(Pending { restart, ..pending }, result);
        }
        if let (Cause::Outside, Some(start)) = (cause, wait.parked_at) {
            self.clock.time.catch_up(start);
            // On the real clock, a lone thread finds the same whenever it looks.
            if self.clock.time.is_virtual || self.has_company {
                self.monitor.hazard(Hazard::OutsideWait);
            }
        }
        self.parked.remove(self.caller.tid());
        let scheduler = &mut self.clock.time.scheduler;
        match wait.changes {
            Changes::WhatItAwaits if result >= 0 => self.parked.disturb(Some(wait.awaits), scheduler),
            Changes::Anything if result != -i64::from(libc::EAGAIN) => self.parked.disturb(None, scheduler),
            _ => {}
        }
        if let Some(rest) = wait.transfer.as_mut().and_then(|transfer| transfer.rest(result)) {
            wait.call = rest;
            return self.attempt(pending, Cause::Tree);
        }
        Ok(self.finish(pending, result))
    }

    fn back_out(&mut self, mut pending: Pending, result: i64) -> Result<Outcome> {
        let wait = kernel_wait(&mut pending);
        if let WaitMask::Given(mask) = wait.mask {
            wait.mask = WaitMask::Replacing(self.caller.tracee.mask);
            self.caller.tracee.set_mask(mask);
        }
        self.parked.are_residents_unsettled |= wait.style == Style::Resident;
        let call = wait.call;
        // A socket that has a timeout asks for no restart. Its timeout would start anew with each try.
        if result == -i64::from(libc::EINTR)
            && pending.alarm.is_none()
            && let Some(timeout) = socket_timeout(&mut self.caller, call)?
        {
            pending.alarm = Some(self.clock.set_alarm(timeout, Purpose::Wait(self.caller.tid()))?);
        }
        // On the way back in, the thread gets any signal that has interrupted the call.
        if !matches!(self.caller.tracee.state, State::Waiting(_)) {
            self.caller.tracee.enter(call)?;
        }
        self.park(pending)
    }

    fn park(&mut self, mut pending: Pending) -> Result<Outcome> {
        let wait = kernel_wait(&mut pending);
        if wait.parked_at.is_none() {
            self.clock.sync()?;
            wait.parked_at = Some(self.clock.time.moment());
        }
        let place = if wait.style == Style::Resident { Place::InKernel } else { Place::Outside(wait.awaits) };
        self.parked.add(self.caller.tid(), place);
        Ok(Outcome::Blocked(pending))
    }

    /// Ends a call whose alarm has rung.
    pub(super) fn expire(&mut self, mut pending: Pending) -> Result<Outcome> {
        let wait = kernel_wait(&mut pending);
        wait.style = Style::Interrupted;
        wait.call = match wait.expiry {
            Expiry::ZeroArgument(index) => wait.call.with(index, 0),
            Expiry::ZeroTime(index) => wait.call.with(index, self.caller.stage(&[0, 0]).0),
            Expiry::Return(result) => return Ok(self.finish(pending, result)),
        };
        match self.attempt(pending, Cause::Tree)? {
            // Some calls note the interruption before they note that there is no time to wait.
            Outcome::Blocked(mut pending) if self.caller.tracee.signal().is_none() => {
                let result = self.caller.inject(kernel_wait(&mut pending).call)?;
                self.conclude(pending, result, Cause::Tree)
            }
            outcome => Ok(outcome),
        }
    }

    fn finish(&mut self, mut pending: Pending, result: i64) -> Outcome {
        if let Some(mask) = kernel_wait(&mut pending).replaced_mask() {
            self.caller.tracee.set_mask(mask);
        }
        Outcome::Done(self.abandon(&pending).unwrap_or(result))
    }

    /// Ends any pending call, and writes back the time that was left. Returns its result if that is settled: by the
    /// bytes that it has moved, or by a fault.
    pub(crate) fn abandon(&mut self, pending: &Pending) -> Option<i64> {
        self.parked.remove(self.caller.tid());
        let (time, memory) = (&mut *self.clock.time, self.caller.memory());
        let left = pending.alarm.map_or(Nanos::ZERO, |alarm| (time.alarms.take(alarm), alarm.at() - time.now()).1);
        let write_left = |address, unit| memory.write_words(address, &clocks::split(left, unit));
        match &pending.wait {
            Wait::Kernel(wait) => {
                wait.remainder.map(|(address, unit)| write_left(address, unit));
                wait.transfer.as_ref().and_then(Transfer::moved)
            }
            Wait::Sleep(Some(address)) => (!write_left(*address, Nanos(1))).then_some(-i64::from(libc::EFAULT)),
            _ => None,
        }
    }
}

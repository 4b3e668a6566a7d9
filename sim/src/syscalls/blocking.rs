//! Runs a system call that may block, without letting it run beside another thread.
//!
//! The call either completes at once or is interrupted and *parked* at its entry. A parked call is tried again when
//! another thread has done something that may concern it, so the outcome depends only on the schedule.

use super::transfers::Transfer;
use super::{Outcome, Pending, Restart, Wait, clocks};
use crate::error::Result;
use crate::os::procfs;
use crate::os::ptrace::Until;
use crate::os::registers::Call;
use crate::os::waiter::Status;
use crate::tracee::Entry;
use crate::world::{Channel, Guest, Purpose};
use events::GuestAddr;
use schedule::Nanos;
use std::time::Duration;

pub(crate) struct KernelWait {
    /// The call, with any timeout taken out.
    pub(super) call: Call,
    pub(super) awaits: Channel,
    pub(super) changes: Changes,
    /// Some calls give up at once if a signal is pending. They are left to run until seen asleep, which is slower.
    pub(super) watched: bool,
    pub(super) expiry: Expiry,
    /// Where the time that remains is written, and the unit of its fraction.
    pub(super) remainder: Option<(GuestAddr, Nanos)>,
    pub(super) transfer: Option<Transfer>,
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
    Fail(i32),
}

impl KernelWait {
    /// For a call of which nothing is known.
    pub(crate) fn new(call: Call) -> Self {
        let (awaits, changes, expiry) = (Channel::Other, Changes::Anything, Expiry::Fail(libc::EAGAIN));
        Self { call, awaits, changes, watched: true, expiry, remainder: None, transfer: None }
    }

    pub(crate) fn call(&self) -> Call {
        self.call
    }

    /// For a call that only waits.
    pub(super) fn passive(call: Call) -> Self {
        Self { changes: Changes::Nothing, watched: false, ..Self::new(call) }
    }
}

impl Pending {
    fn kernel_wait(&mut self) -> &mut KernelWait {
        match &mut self.wait {
            Wait::Kernel(wait) => wait,
            _ => unreachable!("only calls that wait in the kernel are tried there"),
        }
    }
}

impl Guest<'_, '_> {
    /// Makes a passing call under ptrace, where translated code cannot.
    pub(crate) fn pass_traced(&mut self, call: Call) -> Result<Outcome> {
        self.start_wait(KernelWait { changes: Changes::Nothing, ..KernelWait::new(call) }, None)
    }

    pub(super) fn start_wait(&mut self, wait: KernelWait, timeout: Option<Nanos>) -> Result<Outcome> {
        if timeout.is_some() {
            self.sync()?;
        }
        let alarm = timeout.map(|timeout| self.world.set_alarm(timeout, Purpose::Wait(self.tid())));
        self.attempt(Pending { wait: Wait::Kernel(Box::new(wait)), alarm, restart: Restart::ALWAYS })
    }

    pub(crate) fn attempt(&mut self, mut pending: Pending) -> Result<Outcome> {
        self.stop()?;
        let (tracee, wait) = (&mut self.thread.tracee, pending.kernel_wait());
        if tracee.enter(wait.call)? != Entry::Entered {
            return Ok(Outcome::Blocked(pending));
        } else if !wait.watched {
            tracee.interrupt()?;
        }
        tracee.resume(Until::SystemCall, None)?;
        let mut status = None;
        let mut nap = Duration::from_micros(20);
        while wait.watched && status.is_none() {
            status = tracee.poll()?;
            if status.is_none()
                && !tracee.waiter.doze(nap)
                && (procfs::is_asleep(tracee.tid) || procfs::is_dead(tracee.tid))
            {
                tracee.interrupt()?;
                break;
            }
            nap = (nap * 2).min(Duration::from_millis(10));
        }
        if status.is_none() {
            status = Some(tracee.wait()?);
        }
        let result = if status == Some(Status::SystemCall) { tracee.result()? } else { tracee.finish()? };
        self.conclude(pending, result)
    }

    /// Deals with the result of one try.
    pub(crate) fn conclude(&mut self, mut pending: Pending, result: i64) -> Result<Outcome> {
        let tid = self.tid();
        self.world.parked.retain(|&(thread, _)| thread != tid);
        // A socket's own timeout runs in real time, and only the alarm that stands for it may end the call.
        let is_early = result == -i64::from(libc::EAGAIN)
            && pending.alarm.is_some()
            && matches!(pending.kernel_wait().expiry, Expiry::Fail(_));
        if let Some(restart) = Restart::of(result).or(is_early.then_some(Restart::NEVER)) {
            pending.restart = restart;
            let (call, awaits) = (pending.kernel_wait().call, pending.kernel_wait().awaits);
            if result == -i64::from(libc::EINTR) && pending.alarm.is_none() {
                pending.alarm =
                    self.socket_timeout(call)?.map(|timeout| self.world.set_alarm(timeout, Purpose::Wait(tid)));
            }
            // On the way back in, the thread gets any signal that has interrupted the call.
            self.thread.tracee.enter(call)?;
            self.world.parked.push((tid, awaits));
            return Ok(Outcome::Blocked(pending));
        }
        let wait = pending.kernel_wait();
        match wait.changes {
            Changes::WhatItAwaits if result >= 0 => self.world.disturb(Some(wait.awaits)),
            Changes::Anything if result != -i64::from(libc::EAGAIN) => self.world.disturb(None),
            _ => {}
        }
        if let Some(rest) = wait.transfer.as_mut().and_then(|transfer| transfer.rest(result)) {
            wait.call = rest;
            return self.attempt(pending);
        }
        let left = self.end_wait(&pending);
        let result = self.abandon(pending.kernel_wait(), left).unwrap_or(result);
        self.amend(self.thread.tracee.registers.call(), result)?;
        Ok(Outcome::Done(result))
    }

    pub(super) fn expire(&mut self, mut pending: Pending) -> Result<Outcome> {
        self.end_wait(&pending);
        let wait = pending.kernel_wait();
        wait.call = match wait.expiry {
            Expiry::ZeroArgument(index) => wait.call.with(index, 0),
            Expiry::ZeroTime(index) => wait.call.with(index, self.stage(&[0, 0]).0),
            Expiry::Fail(errno) => {
                return Ok(Outcome::Done(self.abandon(wait, Nanos::ZERO).unwrap_or(-i64::from(errno))));
            }
        };
        match self.attempt(pending)? {
            // Some calls note the interruption before they note that there is no time to wait.
            Outcome::Blocked(mut pending) if self.thread.tracee.signal().is_none() => {
                let result = self.inject(pending.kernel_wait().call)?;
                self.conclude(pending, result)
            }
            outcome => Ok(outcome),
        }
    }

    /// Writes back the time that is `left`. Returns the bytes that the call has moved, if it has moved any.
    pub(super) fn abandon(&mut self, wait: &KernelWait, left: Nanos) -> Option<i64> {
        if let Some((address, unit)) = wait.remainder {
            self.memory().write_words(address, &clocks::split(left, unit));
        }
        wait.transfer.as_ref().and_then(Transfer::moved)
    }
}

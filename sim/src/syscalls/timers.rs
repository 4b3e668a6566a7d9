//! Setting and reading timers on the virtual clock.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::clocks::{clock_id, read_time, split};
use super::pending::{Plan, fail, written};
use crate::caller::Caller;
use crate::descriptors::{Descriptor, Descriptors};
use crate::error::Result;
use crate::ids::Ids;
use crate::os::registers::Call;
use crate::os::signal::Signal;
use crate::timeline::ThreadClock;
use crate::timers::{ClockId, Notice, Timer, TimerId};
use events::GuestAddr;
use libc::*;
use schedule::Nanos;

const NANOSECOND: Nanos = Nanos(1);

pub(super) struct TimerCalls<'a> {
    pub(super) caller: Caller<'a>,
    pub(super) clock: ThreadClock<'a>,
    pub(super) descriptors: &'a mut Descriptors,
    pub(super) ids: &'a Ids,
}

impl TimerCalls<'_> {
    pub(super) fn plan(&mut self, call: Call) -> Result<Plan> {
        match call.number {
            SYS_alarm | SYS_setitimer | SYS_getitimer => self.interval_timer(call),
            SYS_timer_create..=SYS_timer_delete => self.posix_timer(call),
            _ => self.descriptor_timer(call),
        }
    }

    fn interval_timer(&mut self, call: Call) -> Result<Plan> {
        let (process, which) = (self.caller.process, if call.number == SYS_alarm { ITIMER_REAL } else { call.int(0) });
        let (clock, signal) = match which {
            ITIMER_REAL => (ClockId::Uptime, SIGALRM),
            ITIMER_VIRTUAL => (ClockId::Process(process), SIGVTALRM),
            ITIMER_PROF => (ClockId::Process(process), SIGPROF),
            _ => return fail(EINVAL),
        };
        let id = TimerId::Interval(process, which);
        self.clock.time.timers.all.entry(id).or_insert(Timer::new(clock, Notice::Signal(Signal(signal), 0, None)));
        match call.number {
            SYS_getitimer => self.get_timer(id, call.address(1), Nanos::MICROSECOND),
            SYS_setitimer => {
                let new = call.pointer(1).unwrap_or(self.caller.stage(&[0; 4]));
                self.set_timer(id, new, call.pointer(2), false, Nanos::MICROSECOND)
            }
            _ => {
                self.clock.sync()?;
                let left = self
                    .clock
                    .time
                    .time_left(id)
                    .map(|left| (left + Nanos::MILLISECOND.times(500)).whole(Nanos::SECOND).max(1));
                let seconds = u64::from(call.args[0] as u32);
                self.clock.time.arm(id, (seconds > 0).then_some(Nanos::SECOND.times(seconds)), Nanos::ZERO);
                Ok(Plan::Return(left.unwrap_or(0) as i64))
            }
        }
    }

    /// The kernel checks the request and gives out the id.
    fn posix_timer(&mut self, call: Call) -> Result<Plan> {
        let id = TimerId::Posix(self.caller.process, call.int(0));
        match (call.number, self.clock.time.timers.all.get(&id)) {
            (SYS_timer_create, _) => {
                let result = self.caller.inject(call)?;
                let made = self
                    .caller
                    .memory()
                    .u32(call.address(2))
                    .zip(clock_id(call.int(0), &self.caller, self.ids))
                    .filter(|_| result == 0);
                if let Some((number, clock)) = made {
                    let timer = Timer::new(clock, self.notice(call.pointer(1), number));
                    self.clock.time.timers.all.insert(TimerId::Posix(self.caller.process, number as i32), timer);
                }
                Ok(Plan::Return(result))
            }
            (_, None) => fail(EINVAL),
            (SYS_timer_settime, _) => {
                self.set_timer(id, call.address(2), call.pointer(3), call.int(1) & TIMER_ABSTIME != 0, NANOSECOND)
            }
            (SYS_timer_gettime, _) => self.get_timer(id, call.address(1), NANOSECOND),
            (SYS_timer_getoverrun, Some(timer)) => Ok(Plan::Return(timer.untold.min(i32::MAX as u64) as i64)),
            _ => {
                self.clock.time.delete_timers(|other| other == id);
                self.caller.inject(call).map(Plan::Return)
            }
        }
    }

    fn notice(&self, event: Option<GuestAddr>, timer: u32) -> Notice {
        let Some([value, how, thread]) = event.and_then(|address| self.caller.memory().words(address)) else {
            return Notice::Signal(Signal(SIGALRM), timer.into(), None);
        };
        match (how >> 32) as i32 {
            SIGEV_NONE => Notice::None,
            kind => Notice::Signal(
                Signal(how as i32),
                value,
                (kind == SIGEV_THREAD_ID).then(|| self.ids.resolve(self.caller.tid(), thread as i32)),
            ),
        }
    }

    fn descriptor_timer(&mut self, call: Call) -> Result<Plan> {
        if call.number == SYS_timerfd_create {
            let fd = self.caller.inject(call)?;
            if let Some(clock) = clock_id(call.int(0), &self.caller, self.ids).filter(|_| fd >= 0) {
                self.clock.time.timers.descriptors_made += 1;
                let id = TimerId::Descriptor(self.clock.time.timers.descriptors_made);
                self.clock.time.timers.all.insert(id, Timer::new(clock, Notice::Descriptor));
                self.descriptors.set(fd as i32, Some(Descriptor::Timer(id)));
            }
            return Ok(Plan::Return(fd));
        }
        match self.descriptors.get(call.int(0)) {
            Some(Descriptor::Timer(id)) if call.number == SYS_timerfd_gettime => {
                self.get_timer(id, call.address(1), NANOSECOND)
            }
            Some(Descriptor::Timer(id)) => {
                // Setting a timer drops the expiries that have not been read.
                self.caller.inject(Call::new(SYS_timerfd_settime, &[call.args[0], 0, self.caller.stage(&[0; 4]).0]))?;
                self.set_timer(id, call.address(2), call.pointer(3), call.int(1) & TFD_TIMER_ABSTIME != 0, NANOSECOND)
            }
            _ => Ok(Plan::Pass),
        }
    }

    fn get_timer(&mut self, id: TimerId, address: GuestAddr, unit: Nanos) -> Result<Plan> {
        self.clock.sync()?;
        let left = self.clock.time.time_left(id).map_or(Nanos::ZERO, |left| left.max(unit));
        written(self.caller.memory().write_words(
            address,
            [split(self.clock.time.timers.all[&id].interval, unit), split(left, unit)].as_flattened(),
        ))
    }

    fn set_timer(
        &mut self,
        id: TimerId,
        new: GuestAddr,
        old: Option<GuestAddr>,
        absolute: bool,
        unit: Nanos,
    ) -> Result<Plan> {
        let (interval, value) =
            match (read_time(&self.caller.memory(), new, unit), read_time(&self.caller.memory(), new + 16, unit)) {
                (Ok(interval), Ok(value)) => (interval, value),
                (Err(errno), _) | (_, Err(errno)) => return fail(errno),
            };
        let now = self.clock.reading(self.clock.time.timers.all[&id].clock)?;
        let outcome = old.map_or(Ok(Plan::Return(0)), |old| self.get_timer(id, old, unit));
        self.clock.time.arm(id, (value > Nanos::ZERO).then_some(if absolute { value - now } else { value }), interval);
        outcome
    }
}

/// Makes a `timerfd` readable, by a real expiry in the past.
pub(crate) fn make_readable(mut caller: Caller, fd: i32) -> Result<()> {
    let past = caller.stage(&[0, 0, 0, 1]);
    caller.inject(Call::new(SYS_timerfd_settime, &[fd as u64, TFD_TIMER_ABSTIME as u64, past.0]))?;
    let readable = caller.stage(&[fd as u64 | (POLLIN as u64) << 32]);
    caller.inject(Call::new(SYS_poll, &[readable.0, 1, 1000])).map(drop)
}

/// Has the kernel's own timer of this number queue its signal, in the same way. Unlike a signal that is sent, that one
/// is queued even if another of its number is.
pub(crate) fn fire(mut caller: Caller, timer: i32) -> Result<()> {
    let setting = caller.stage(&[0, 0, 0, 1]);
    caller.inject(Call::new(SYS_timer_settime, &[timer as u64, TIMER_ABSTIME as u64, setting.0]))?;
    // It expires in an interrupt, a few microseconds later.
    while caller.inject(Call::new(SYS_timer_gettime, &[timer as u64, setting.0]))? == 0
        && caller.memory().words(setting + 16).is_some_and(|left| left != [0, 0])
    {}
    Ok(())
}

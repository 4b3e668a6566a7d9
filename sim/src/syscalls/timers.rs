//! Setting and reading timers on the virtual clock.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::clocks::{read_time, split};
use super::{Outcome, fail, written};
use crate::error::Result;
use crate::os::Tid;
use crate::os::registers::Call;
use crate::os::signal::Signal;
use crate::process::Descriptor;
use crate::timers::{ClockId, Notice, Timer, TimerId};
use crate::world::Guest;
use events::GuestAddr;
use libc::*;
use schedule::Nanos;

const NANOSECOND: Nanos = Nanos(1);

impl Guest<'_, '_> {
    pub(super) fn interval_timer(&mut self, call: Call) -> Result<Outcome> {
        let (process, which) = (self.process.id, if call.number == SYS_alarm { ITIMER_REAL } else { call.int(0) });
        let (clock, signal) = match which {
            ITIMER_REAL => (ClockId::Uptime, SIGALRM),
            ITIMER_VIRTUAL => (ClockId::Process(process), SIGVTALRM),
            ITIMER_PROF => (ClockId::Process(process), SIGPROF),
            _ => return fail(EINVAL),
        };
        let id = TimerId::Interval(process, which);
        self.world.timers.all.entry(id).or_insert(Timer::new(clock, Notice::Signal(Signal(signal), 0, None)));
        match call.number {
            SYS_getitimer => self.get_timer(id, call.address(1), Nanos::MICROSECOND),
            SYS_setitimer => {
                let new = call.pointer(1).unwrap_or(self.stage(&[0; 4]));
                self.set_timer(id, new, call.pointer(2), false, Nanos::MICROSECOND)
            }
            _ => {
                self.sync()?;
                let left = self
                    .world
                    .time_left(id)
                    .map(|left| (left + Nanos::MILLISECOND.times(500)).whole(Nanos::SECOND).max(1));
                let seconds = u64::from(call.args[0] as u32);
                self.world.arm(id, (seconds > 0).then_some(Nanos::SECOND.times(seconds)), Nanos::ZERO);
                Ok(Outcome::Done(left.unwrap_or(0) as i64))
            }
        }
    }

    /// The kernel checks the request and gives out the id.
    pub(super) fn posix_timer(&mut self, call: Call) -> Result<Outcome> {
        let id = TimerId::Posix(self.process.id, call.int(0));
        match (call.number, self.world.timers.all.get(&id)) {
            (SYS_timer_create, _) => {
                let result = self.inject(call)?;
                let made = self.memory().u32(call.address(2)).zip(self.clock_id(call.int(0))).filter(|_| result == 0);
                if let Some((number, clock)) = made {
                    let timer = Timer::new(clock, self.notice(call.pointer(1), number));
                    self.world.timers.all.insert(TimerId::Posix(self.process.id, number as i32), timer);
                }
                Ok(Outcome::Done(result))
            }
            (_, None) => fail(EINVAL),
            (SYS_timer_settime, _) => {
                self.set_timer(id, call.address(2), call.pointer(3), call.int(1) & TIMER_ABSTIME != 0, NANOSECOND)
            }
            (SYS_timer_gettime, _) => self.get_timer(id, call.address(1), NANOSECOND),
            (SYS_timer_getoverrun, Some(timer)) => Ok(Outcome::Done(timer.untold.min(i32::MAX as u64) as i64)),
            _ => {
                self.world.delete_timers(|other| other == id);
                self.inject(call).map(Outcome::Done)
            }
        }
    }

    fn notice(&self, event: Option<GuestAddr>, timer: u32) -> Notice {
        let Some([value, how, thread]) = event.and_then(|address| self.memory().words(address)) else {
            return Notice::Signal(Signal(SIGALRM), timer.into(), None);
        };
        match (how >> 32) as i32 {
            SIGEV_NONE => Notice::None,
            kind => Notice::Signal(
                Signal(how as i32),
                value,
                (kind == SIGEV_THREAD_ID).then_some(Tid::from_raw(thread as i32)),
            ),
        }
    }

    pub(super) fn descriptor_timer(&mut self, call: Call) -> Result<Outcome> {
        if call.number == SYS_timerfd_create {
            let fd = self.inject(call)?;
            if let Some(clock) = self.clock_id(call.int(0)).filter(|_| fd >= 0) {
                self.world.timers.descriptors_made += 1;
                let id = TimerId::Descriptor(self.world.timers.descriptors_made);
                self.world.timers.all.insert(id, Timer::new(clock, Notice::Descriptor));
                self.process.traits.descriptors.insert(fd as i32, Descriptor::Timer(id));
            }
            return Ok(Outcome::Done(fd));
        }
        match self.process.traits.descriptors.get(&call.int(0)) {
            Some(&Descriptor::Timer(id)) if call.number == SYS_timerfd_gettime => {
                self.get_timer(id, call.address(1), NANOSECOND)
            }
            Some(&Descriptor::Timer(id)) => {
                // Setting a timer drops the expiries that have not been read.
                self.inject(Call::new(SYS_timerfd_settime, &[call.args[0], 0, self.stage(&[0; 4]).0]))?;
                self.set_timer(id, call.address(2), call.pointer(3), call.int(1) & TFD_TIMER_ABSTIME != 0, NANOSECOND)
            }
            _ => self.unchanged(),
        }
    }

    /// Makes a `timerfd` readable, by a real expiry in the past.
    pub(crate) fn make_readable(&mut self, fd: i32) -> Result<()> {
        let past = self.stage(&[0, 0, 0, 1]);
        self.inject(Call::new(SYS_timerfd_settime, &[fd as u64, TFD_TIMER_ABSTIME as u64, past.0]))?;
        let readable = self.stage(&[fd as u64 | (POLLIN as u64) << 32]);
        self.inject(Call::new(SYS_poll, &[readable.0, 1, 1000])).map(drop)
    }

    fn get_timer(&mut self, id: TimerId, address: GuestAddr, unit: Nanos) -> Result<Outcome> {
        self.sync()?;
        let left = self.world.time_left(id).map_or(Nanos::ZERO, |left| left.max(unit));
        written(
            self.memory().write_words(
                address,
                [split(self.world.timers.all[&id].interval, unit), split(left, unit)].as_flattened(),
            ),
        )
    }

    fn set_timer(
        &mut self,
        id: TimerId,
        new: GuestAddr,
        old: Option<GuestAddr>,
        absolute: bool,
        unit: Nanos,
    ) -> Result<Outcome> {
        let (interval, value) = match (read_time(self.memory(), new, unit), read_time(self.memory(), new + 16, unit)) {
            (Ok(interval), Ok(value)) => (interval, value),
            (Err(errno), _) | (_, Err(errno)) => return fail(errno),
        };
        let now = self.clock_reading(self.world.timers.all[&id].clock)?;
        let outcome = old.map_or(Ok(Outcome::Done(0)), |old| self.get_timer(id, old, unit));
        self.world.arm(id, (value > Nanos::ZERO).then_some(if absolute { value - now } else { value }), interval);
        outcome
    }
}

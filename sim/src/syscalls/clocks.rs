//! Reading clocks, and sleeping.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::{Outcome, Pending, Restart, Wait, fail, written};
use crate::Hazard;
use crate::error::Result;
use crate::machine::UPTIME;
use crate::os::Tid;
use crate::os::memory::Memory;
use crate::os::registers::Call;
use crate::timers::ClockId;
use crate::world::{Guest, Purpose};
use events::GuestAddr;
use libc::*;
use schedule::Nanos;

const NANOSECOND: Nanos = Nanos(1);
/// The unit of `times`.
const CLOCK_TICK: Nanos = Nanos::MILLISECOND.times(10);

/// Reads a `timespec` or `timeval`, whose fraction counts `unit`s. Fails with an error number.
pub(super) fn read_time(memory: Memory, address: GuestAddr, unit: Nanos) -> std::result::Result<Nanos, i32> {
    match memory.words(address).ok_or(EFAULT)? {
        [seconds, fraction] if (seconds as i64) < 0 || unit.times(fraction) >= Nanos::SECOND => Err(EINVAL),
        [seconds, fraction] => Ok(Nanos::SECOND.times(seconds) + unit.times(fraction)),
    }
}

/// The words of a `timespec` or `timeval`.
pub(super) fn split(time: Nanos, unit: Nanos) -> [u64; 2] {
    [time.whole(Nanos::SECOND), Nanos(time.0 % Nanos::SECOND.0).whole(unit)]
}

/// The words of a `rusage` in which all time is the user's.
fn usage(time: Nanos) -> [u64; 18] {
    let mut words = [0; 18];
    words[..2].copy_from_slice(&split(time, Nanos::MICROSECOND));
    words
}

impl Guest<'_, '_> {
    pub(super) fn clock_id(&self, number: i32) -> Option<ClockId> {
        const PER_THREAD: i32 = 4;
        const DEVICE: i32 = 3;
        let owner = |own| Some(Tid::from_raw(!(number >> 3))).filter(|id| id.as_raw() != 0).unwrap_or(own);
        Some(match number {
            CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_REALTIME_ALARM | CLOCK_TAI => ClockId::Date,
            CLOCK_MONOTONIC | CLOCK_MONOTONIC_RAW | CLOCK_MONOTONIC_COARSE | CLOCK_BOOTTIME | CLOCK_BOOTTIME_ALARM => {
                ClockId::Uptime
            }
            CLOCK_PROCESS_CPUTIME_ID => ClockId::Process(self.process.id),
            CLOCK_THREAD_CPUTIME_ID => ClockId::Thread(self.tid()),
            ..0 if number & DEVICE == DEVICE => return None,
            ..0 if number & PER_THREAD != 0 => ClockId::Thread(owner(self.tid())),
            ..0 => ClockId::Process(owner(self.process.id)),
            _ => return None,
        })
    }

    /// What a clock reads at the start.
    pub(super) fn clock_origin(&self, clock: ClockId) -> Nanos {
        match clock {
            ClockId::Date => self.world.machine.date,
            ClockId::Uptime => UPTIME,
            _ => Nanos::ZERO,
        }
    }

    pub(super) fn clock_reading(&mut self, clock: ClockId) -> Result<Nanos> {
        if self.world.machine.virtual_clock {
            self.sync()?;
            return Ok(self.clock_origin(clock) + self.world.elapsed(clock));
        }
        let real = if clock == ClockId::Date { CLOCK_REALTIME } else { CLOCK_MONOTONIC };
        Ok(std::time::Duration::from(nix::time::ClockId::from_raw(real).now()?).into())
    }

    fn observe(&mut self, clock: ClockId) -> Result<Nanos> {
        if clock == ClockId::Date && !self.world.machine.fixed_date {
            self.world.hazard(Hazard::Date);
        }
        self.clock_reading(clock)
    }

    pub(super) fn read_clock(&mut self, call: Call) -> Result<Outcome> {
        if !self.world.machine.virtual_clock {
            self.world.hazard(Hazard::RealClock);
            return self.unchanged();
        }
        let mut skew = events::Skew::default();
        if call.number != SYS_clock_getres {
            self.sync()?;
            skew = self.process.observer.clock_read()?;
        }
        let (memory, own) = (self.memory(), ClockId::Process(self.process.id));
        let put = |index, words: &[u64]| call.pointer(index).is_none_or(|address| memory.write_words(address, words));
        let returning = |succeeded, value| if succeeded { Ok(Outcome::Done(value as i64)) } else { fail(EFAULT) };
        match (call.number, self.clock_id(call.int(0)).filter(|&clock| self.world.knows(clock))) {
            (SYS_clock_gettime, Some(clock)) => {
                let time = Nanos(skew.apply(self.observe(clock)?.0));
                written(memory.write_words(call.address(1), &split(time, NANOSECOND)))
            }
            (SYS_clock_getres, Some(_)) => written(put(1, &[0, 1])),
            (SYS_gettimeofday, _) => {
                let time = Nanos(skew.apply(self.observe(ClockId::Date)?.0));
                written(put(0, &split(time, Nanos::MICROSECOND)) && put(1, &[0]))
            }
            (SYS_time, _) => {
                let seconds = Nanos(skew.apply(self.observe(ClockId::Date)?.0)).whole(Nanos::SECOND);
                returning(put(0, &[seconds]), seconds)
            }
            (SYS_times, _) => {
                let ticks = [self.observe(own)?, self.process.traits.children_time].map(|time| time.whole(CLOCK_TICK));
                returning(put(0, &[ticks[0], 0, ticks[1], 0]), self.observe(ClockId::Uptime)?.whole(CLOCK_TICK))
            }
            (SYS_getrusage, _) => {
                let time = match call.int(0) {
                    RUSAGE_SELF => self.observe(own)?,
                    RUSAGE_THREAD => self.observe(ClockId::Thread(self.tid()))?,
                    RUSAGE_CHILDREN => self.process.traits.children_time,
                    _ => return fail(EINVAL),
                };
                written(memory.write_words(call.address(1), &usage(time)))
            }
            _ => self.unchanged(),
        }
    }

    /// Gives the virtual CPU time of a child that `wait4` has returned.
    pub(super) fn reaped(&mut self, call: Call, child: Tid) {
        let time = self.world.ended.remove(&child).unwrap_or_default();
        self.process.traits.children_time = self.process.traits.children_time + time;
        if let Some(address) = call.pointer(3).filter(|_| self.world.machine.virtual_clock) {
            self.memory().write_words(address, &usage(time));
        }
    }

    pub(super) fn sleep(&mut self, call: Call) -> Result<Outcome> {
        let (clock, absolute, index) = match call.number {
            SYS_nanosleep => (Some(ClockId::Uptime), false, 0),
            _ => (self.clock_id(call.int(0)), call.int(1) & TIMER_ABSTIME != 0, 2),
        };
        let Some(clock) = clock.filter(|clock| !matches!(clock, ClockId::Thread(_))) else {
            return fail(EINVAL);
        };
        let time = match read_time(self.memory(), call.address(index), NANOSECOND) {
            Ok(time) => time,
            Err(errno) => return fail(errno),
        };
        let now = self.clock_reading(clock)?;
        let alarm = self.world.set_alarm(if absolute { time - now } else { time }, Purpose::Wait(self.tid()));
        let remainder = call.pointer(index + 1).filter(|_| !absolute);
        Ok(Outcome::Blocked(Pending { wait: Wait::Sleep(remainder), alarm: Some(alarm), restart: Restart::NEVER }))
    }
}

//! Reading clocks, and sleeping.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::pending::{Pending, Plan, Restart, Wait, fail, written};
use crate::Hazard;
use crate::caller::Caller;
use crate::error::Result;
use crate::ids::Ids;
use crate::machine::{CLOCK_TICK, Machine};
use crate::monitor::Monitor;
use crate::os::memory::Memory;
use crate::os::registers::Call;
use crate::timeline::{Purpose, ThreadClock};
use crate::timers::ClockId;
use events::GuestAddr;
use libc::*;
use schedule::Nanos;

const NANOSECOND: Nanos = Nanos(1);

/// Reads a `timespec` or `timeval`, whose fraction counts `unit`s. Fails with an error number.
pub(super) fn read_time(memory: &Memory, address: GuestAddr, unit: Nanos) -> std::result::Result<Nanos, i32> {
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
pub(super) fn usage(time: Nanos) -> [u64; 18] {
    let mut words = [0; 18];
    words[..2].copy_from_slice(&split(time, Nanos::MICROSECOND));
    words
}

/// The clock that the caller means by a number.
pub(super) fn clock_id(number: i32, caller: &Caller, ids: &Ids) -> Option<ClockId> {
    const PER_THREAD: i32 = 4;
    const DEVICE: i32 = 3;
    let owner = |own| Some(!(number >> 3)).filter(|&id| id != 0).map_or(own, |id| ids.resolve(caller.tid(), id));
    Some(match number {
        CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_REALTIME_ALARM | CLOCK_TAI => ClockId::Date,
        CLOCK_MONOTONIC | CLOCK_MONOTONIC_RAW | CLOCK_MONOTONIC_COARSE | CLOCK_BOOTTIME | CLOCK_BOOTTIME_ALARM => {
            ClockId::Uptime
        }
        CLOCK_PROCESS_CPUTIME_ID => ClockId::Process(caller.process),
        CLOCK_THREAD_CPUTIME_ID => ClockId::Thread(caller.tid()),
        ..0 if number & DEVICE == DEVICE => return None,
        ..0 if number & PER_THREAD != 0 => ClockId::Thread(owner(caller.tid())),
        ..0 => ClockId::Process(owner(caller.process)),
        _ => return None,
    })
}

pub(super) struct Clocks<'a, 'w> {
    pub(super) caller: Caller<'a>,
    pub(super) clock: ThreadClock<'a>,
    /// The CPU time of the children that have been waited for.
    pub(super) children_time: Nanos,
    pub(super) machine: &'a Machine,
    pub(super) ids: &'a Ids,
    pub(super) monitor: &'a mut Monitor<'w>,
}

impl Clocks<'_, '_> {
    pub(super) fn plan(&mut self, call: Call) -> Result<Plan> {
        match call.number {
            SYS_nanosleep | SYS_clock_nanosleep => self.sleep(call),
            _ if self.machine.virtual_clock => self.read(call),
            _ => Ok(Plan::Pass),
        }
    }

    fn observe(&mut self, clock: ClockId) -> Result<Nanos> {
        if clock == ClockId::Date && !self.machine.fixed_date {
            self.monitor.hazard(Hazard::Date);
        }
        self.clock.reading(clock)
    }

    fn read(&mut self, call: Call) -> Result<Plan> {
        let mut skew = events::Skew::default();
        if call.number != SYS_clock_getres {
            self.clock.sync()?;
            self.clock.engine.clock_reads.note(self.clock.observer.instructions());
            skew = self.clock.observer.clock_read()?;
        }
        let (memory, own) = (self.caller.memory(), ClockId::Process(self.caller.process));
        let put = |index, words: &[u64]| call.pointer(index).is_none_or(|address| memory.write_words(address, words));
        let returning = |succeeded, value| if succeeded { Ok(Plan::Return(value as i64)) } else { fail(EFAULT) };
        match (call.number, clock_id(call.int(0), &self.caller, self.ids).filter(|&clock| self.clock.time.knows(clock)))
        {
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
                let ticks = [self.observe(own)?, self.children_time].map(|time| time.whole(CLOCK_TICK));
                returning(put(0, &[ticks[0], 0, ticks[1], 0]), self.observe(ClockId::Uptime)?.whole(CLOCK_TICK))
            }
            (SYS_getrusage, _) => {
                let time = match call.int(0) {
                    RUSAGE_SELF => self.observe(own)?,
                    RUSAGE_THREAD => self.observe(ClockId::Thread(self.caller.tid()))?,
                    RUSAGE_CHILDREN => self.children_time,
                    _ => return fail(EINVAL),
                };
                written(memory.write_words(call.address(1), &usage(time)))
            }
            (SYS_adjtimex, _) => self.discipline(call.address(0)),
            (SYS_clock_adjtime, Some(ClockId::Date)) => self.discipline(call.address(1)),
            _ => Ok(Plan::Pass),
        }
    }

    /// Answers a query of `adjtimex` as a synchronised clock with no error does.
    fn discipline(&mut self, address: GuestAddr) -> Result<Plan> {
        const TOLERANCE: u64 = 500 << 16;
        if self.caller.memory().u32(address) != Some(0) {
            return Ok(Plan::Pass);
        }
        let ([seconds, fraction], mut words) = (split(self.observe(ClockId::Date)?, Nanos::MICROSECOND), [0; 26]);
        // From the time constant to the length of a tick.
        words[6..12].copy_from_slice(&[2, 1, TOLERANCE, seconds, fraction, CLOCK_TICK.whole(Nanos::MICROSECOND)]);
        written(self.caller.memory().write_words(address, &words))
    }

    fn sleep(&mut self, call: Call) -> Result<Plan> {
        let (clock, absolute, index) = match call.number {
            SYS_nanosleep => (Some(ClockId::Uptime), false, 0),
            _ => (clock_id(call.int(0), &self.caller, self.ids), call.int(1) & TIMER_ABSTIME != 0, 2),
        };
        let Some(clock) = clock.filter(|clock| !matches!(clock, ClockId::Thread(_))) else {
            return fail(EINVAL);
        };
        let time = match read_time(&self.caller.memory(), call.address(index), NANOSECOND) {
            Ok(time) => time,
            Err(errno) => return fail(errno),
        };
        let now = self.clock.reading(clock)?;
        let alarm =
            self.clock.time.set_alarm(if absolute { time - now } else { time }, Purpose::Wait(self.caller.tid()));
        let remainder = call.pointer(index + 1).filter(|_| !absolute);
        Ok(Plan::Block(Pending { wait: Wait::Sleep(remainder), alarm: Some(alarm), restart: Restart::NEVER }))
    }
}

//! The program's timers on the virtual clock. The kernel's own stay disarmed.

use crate::os::Tid;
use crate::os::signal::Signal;
use crate::timeline::{Purpose, Timeline};
use schedule::{AlarmId, Nanos};
use std::collections::BTreeMap;

/// Keeps a CPU timer that is almost due from ringing without end while its owner sleeps.
const SHORTEST_CPU_WAIT: Nanos = Nanos::MICROSECOND.times(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TimerId {
    /// One of a process's three `setitimer` timers.
    Interval(Tid, i32),
    /// A process's `timer_create` timer.
    Posix(Tid, i32),
    /// The how-manieth `timerfd`.
    Descriptor(u64),
}

/// A clock that the program can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ClockId {
    Date,
    Uptime,
    /// The CPU time of a process.
    Process(Tid),
    /// The CPU time of a thread.
    Thread(Tid),
}

/// How the program learns that a timer has expired.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Notice {
    None,
    /// A signal with this value, to a thread or else to the process.
    Signal(Signal, u64, Option<Tid>),
    Descriptor,
}

#[derive(Debug)]
pub(crate) struct Timer {
    pub(crate) clock: ClockId,
    pub(crate) notice: Notice,
    /// The next expiry, in time since the start or in CPU time, and the alarm at which it may have come.
    pub(crate) armed: Option<(Nanos, AlarmId)>,
    pub(crate) interval: Nanos,
    /// Expiries that the program has not been told of.
    pub(crate) untold: u64,
}

impl Timer {
    pub(crate) fn new(clock: ClockId, notice: Notice) -> Self {
        Self { clock, notice, armed: None, interval: Nanos::ZERO, untold: 0 }
    }
}

#[derive(Default)]
pub(crate) struct Timers {
    pub(crate) all: BTreeMap<TimerId, Timer>,
    pub(crate) descriptors_made: u64,
}

impl Timeline {
    pub(crate) fn time_left(&self, id: TimerId) -> Option<Nanos> {
        let timer = self.timers.all.get(&id)?;
        timer.armed.map(|(expiry, _)| expiry - self.elapsed(timer.clock))
    }

    /// Sets a timer to expire `after` this long on its clock, or disarms it.
    pub(crate) fn arm(&mut self, id: TimerId, after: Option<Nanos>, interval: Nanos) {
        let Some(mut timer) = self.timers.all.remove(&id) else { return };
        timer.armed.and_then(|(_, alarm)| self.alarms.take(alarm));
        timer.armed = after.map(|after| (self.elapsed(timer.clock) + after, self.set_alarm(after, Purpose::Timer(id))));
        self.timers.all.insert(id, Timer { interval, untold: 0, ..timer });
    }

    /// Rearms a timer whose alarm has rung, and returns how many times it has expired. For CPU time, which passes
    /// more slowly than the alarms' time, that may be none.
    pub(crate) fn expiries(&mut self, id: TimerId) -> u64 {
        let Some(&Timer { clock, armed: Some((expiry, _)), interval, untold, .. }) = self.timers.all.get(&id) else {
            return 0;
        };
        let now = self.elapsed(clock);
        let (count, next) = match interval {
            _ if now < expiry => (0, Some((expiry - now).max(SHORTEST_CPU_WAIT))),
            Nanos::ZERO => (1, None),
            _ => (1 + (now - expiry).whole(interval), Some(interval - Nanos((now - expiry).0 % interval.0))),
        };
        self.arm(id, next, interval);
        self.timers.all.entry(id).and_modify(|timer| timer.untold = untold);
        count
    }

    pub(crate) fn delete_timers(&mut self, doomed: impl Fn(TimerId) -> bool) {
        for (_, timer) in self.timers.all.extract_if(.., |&id, _| doomed(id)) {
            timer.armed.and_then(|(_, alarm)| self.alarms.take(alarm));
        }
    }
}

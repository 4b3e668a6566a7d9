//! The time of a run: its clocks, whose turn it is, and what is due when.

use crate::engine::Engine;
use crate::error::Result;
use crate::machine::{Machine, UPTIME};
use crate::os::Tid;
use crate::timers::{ClockId, TimerId, Timers};
use events::Observer;
use rustc_hash::FxHashMap;
use schedule::{AlarmId, Alarms, Nanos, Scheduler};
use std::time::{Duration, Instant};

pub(crate) struct Timeline {
    pub(crate) scheduler: Scheduler<Tid>,
    pub(crate) alarms: Alarms<Alarm>,
    pub(crate) timers: Timers,
    /// The CPU time of each live process and thread.
    pub(crate) cpu_times: FxHashMap<ClockId, Nanos>,
    /// The CPU time of processes that have ended and not been waited for, with that of their children.
    pub(crate) ended: FxHashMap<Tid, Nanos>,
    /// Whether some socket has a timeout, which the virtual clock has to follow.
    pub(crate) has_socket_timeouts: bool,
    pub(crate) is_virtual: bool,
    /// How many of the instructions of each live process the clocks have been advanced by.
    counted: FxHashMap<Tid, u64>,
    date: Nanos,
    started: Instant,
}

pub(crate) struct Alarm {
    pub(crate) purpose: Purpose,
    /// When the same amount of real time has passed.
    pub(crate) real: Instant,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose {
    /// Ends a sleep or a wait on the outside world, which lasts its real time too.
    Wait(Tid),
    /// Ends a wait that only the tree can satisfy.
    Timeout(Tid),
    Timer(TimerId),
}

/// One moment, on the run's clock and on the host's.
#[derive(Clone, Copy)]
pub(crate) struct Moment(Nanos, Instant);

impl Timeline {
    pub(crate) fn new(machine: &Machine) -> Self {
        Self {
            scheduler: Scheduler::new(machine.seed),
            alarms: Alarms::default(),
            timers: Timers::default(),
            cpu_times: FxHashMap::default(),
            ended: FxHashMap::default(),
            has_socket_timeouts: false,
            is_virtual: machine.virtual_clock,
            counted: FxHashMap::default(),
            date: machine.date,
            started: Instant::now(),
        }
    }

    /// Time since the start, on the clock that alarms follow.
    pub(crate) fn now(&self) -> Nanos {
        if self.is_virtual { self.scheduler.now() } else { self.started.elapsed().into() }
    }

    pub(crate) fn moment(&self) -> Moment {
        Moment(self.now(), Instant::now())
    }

    /// Moves the virtual clock on, so that it has advanced since `start` at least as far as the host's.
    pub(crate) fn catch_up(&mut self, Moment(then, start): Moment) {
        if self.is_virtual {
            self.scheduler.advance(then + start.elapsed().into() - self.now());
        }
    }

    pub(crate) fn set_alarm(&mut self, after: Nanos, purpose: Purpose) -> AlarmId {
        self.alarms.set(self.now() + after, Alarm { purpose, real: Instant::now() + Duration::from(after) })
    }

    /// A process is no longer followed. `children` is the CPU time of those that it has waited for.
    pub(crate) fn end_process(&mut self, id: Tid, children: Nanos) {
        self.delete_timers(
            |timer| matches!(timer, TimerId::Interval(owner, _) | TimerId::Posix(owner, _) if owner == id),
        );
        self.counted.remove(&id);
        let own = self.cpu_times.remove(&ClockId::Process(id)).unwrap_or_default();
        self.ended.insert(id, own + children);
    }

    /// Whether the clock belongs to the tree.
    pub(crate) fn knows(&self, clock: ClockId) -> bool {
        matches!(clock, ClockId::Date | ClockId::Uptime) || self.cpu_times.contains_key(&clock)
    }

    /// How far a clock has advanced since it started.
    pub(crate) fn elapsed(&self, clock: ClockId) -> Nanos {
        match clock {
            ClockId::Date | ClockId::Uptime => self.now(),
            _ => self.cpu_times.get(&clock).copied().unwrap_or_default(),
        }
    }

    /// What a clock shows.
    pub(crate) fn reading(&self, clock: ClockId) -> Nanos {
        if !self.is_virtual {
            let real = if clock == ClockId::Date { libc::CLOCK_REALTIME } else { libc::CLOCK_MONOTONIC };
            return nix::time::ClockId::from_raw(real).now().map(Duration::from).unwrap_or_default().into();
        }
        self.elapsed(clock)
            + match clock {
                ClockId::Date => self.date,
                ClockId::Uptime => UPTIME,
                _ => Nanos::ZERO,
            }
    }
}

/// The timeline as a running thread sees it. Its records lag behind, so it catches up with them before each reading.
pub(crate) struct ThreadClock<'a> {
    pub(crate) time: &'a mut Timeline,
    pub(crate) engine: &'a mut Engine,
    pub(crate) observer: &'a mut dyn Observer,
    process: Tid,
    thread: Tid,
}

impl<'a> ThreadClock<'a> {
    pub(crate) fn new(
        time: &'a mut Timeline,
        engine: &'a mut Engine,
        observer: &'a mut dyn Observer,
        process: Tid,
        thread: Tid,
    ) -> Self {
        Self { time, engine, observer, process, thread }
    }

    /// Brings the observer and the clocks up to date with what the thread has executed.
    pub(crate) fn sync(&mut self) -> Result<()> {
        self.engine.drain(self.observer)?;
        let instructions = self.observer.instructions();
        let earlier = self.time.counted.insert(self.process, instructions).unwrap_or(0);
        let calls = Nanos(translate::SYSTEM_CALL_COST.into()).times(self.engine.take_calls());
        let spent = Nanos(instructions.saturating_sub(earlier)) + calls;
        self.time.scheduler.advance(spent);
        for clock in [ClockId::Process(self.process), ClockId::Thread(self.thread)] {
            self.time.cpu_times.entry(clock).and_modify(|time| *time = *time + spent);
        }
        Ok(())
    }

    /// The current time since the start.
    pub(crate) fn now(&mut self) -> Result<Nanos> {
        self.sync().map(|()| self.time.now())
    }

    pub(crate) fn reading(&mut self, clock: ClockId) -> Result<Nanos> {
        self.sync().map(|()| self.time.reading(clock))
    }

    pub(crate) fn set_alarm(&mut self, after: Nanos, purpose: Purpose) -> Result<AlarmId> {
        self.sync().map(|()| self.time.set_alarm(after, purpose))
    }
}

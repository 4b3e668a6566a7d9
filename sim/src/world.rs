//! What all processes of a run share, and the view of it that a running thread has.

use crate::error::Result;
use crate::futexes::Futexes;
use crate::machine::Machine;
use crate::os::Tid;
use crate::os::memory::{Memory, to_bytes};
use crate::os::registers::Call;
use crate::os::signal::{Signal, SignalInfo};
use crate::os::waiter::Waiter;
use crate::process::{Process, Thread};
use crate::space::FileId;
use crate::timers::{ClockId, TimerId, Timers};
use crate::{Config, Hazard, Session};
use events::GuestAddr;
use rustc_hash::{FxHashMap, FxHashSet};
use schedule::{AlarmId, Alarms, Nanos, Scheduler};
use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(50);

pub(crate) struct World<'a> {
    pub(crate) config: &'a Config,
    pub(crate) session: &'a mut dyn Session,
    pub(crate) machine: Machine,
    pub(crate) waiter: Rc<Waiter>,
    pub(crate) scheduler: Scheduler<Tid>,
    pub(crate) alarms: Alarms<Alarm>,
    pub(crate) futexes: Futexes,
    pub(crate) timers: Timers,
    /// The CPU time of each live process and thread.
    pub(crate) cpu_times: FxHashMap<ClockId, Nanos>,
    /// The CPU time of processes that have ended and not been waited for, with that of their children.
    pub(crate) ended: FxHashMap<Tid, Nanos>,
    /// Threads whose system call would block, oldest first.
    pub(crate) parked: Vec<(Tid, Channel)>,
    pub(crate) thread_count: usize,
    /// How many pieces of shared memory with no file the tree has made.
    pub(crate) shared_mappings: u64,
    /// Files that the tree has opened for writing.
    pub(crate) rewritable: FxHashSet<FileId>,
    /// What the running thread has done to others, for the tracer to carry out.
    pub(crate) effects: Vec<Effect>,
    /// Whether some socket has a timeout, which the virtual clock has to follow.
    pub(crate) has_socket_timeouts: bool,
    /// Whether a tick has passed since blocked threads last looked at the outside world.
    pub(crate) sweep_due: bool,
    hazards: BTreeSet<Hazard>,
    started: Instant,
    next_tick: Instant,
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

/// What a system call may wait for, or change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Channel {
    Pipe(FileId),
    Children,
    /// Any other descriptor, or several.
    Other,
}

pub(crate) enum Effect {
    /// A signal has been sent to these processes or this thread.
    Signalled(Target, Signal),
    /// The tracer itself has got a signal.
    Outside(SignalInfo),
    /// Code has changed in an address space that another process shares.
    SharedCodeChanged(Tid, Range<GuestAddr>),
    /// Code from this file, or with `None` all code, may now be rewritten.
    Rewritable(Option<FileId>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    Thread(Tid),
    /// The process of this thread.
    Process(Tid),
    /// Whichever processes now have it pending.
    Any,
}

impl<'a> World<'a> {
    pub(crate) fn new(config: &'a Config, session: &'a mut dyn Session) -> Self {
        let started = Instant::now();
        Self {
            config,
            session,
            machine: Machine::new(config),
            waiter: Rc::new(Waiter::new()),
            scheduler: Scheduler::new(config.seed),
            alarms: Alarms::default(),
            futexes: Futexes::default(),
            timers: Timers::default(),
            cpu_times: FxHashMap::default(),
            ended: FxHashMap::default(),
            parked: Vec::new(),
            thread_count: 0,
            shared_mappings: 0,
            rewritable: FxHashSet::default(),
            effects: Vec::new(),
            sweep_due: false,
            has_socket_timeouts: false,
            hazards: BTreeSet::new(),
            started,
            next_tick: started + TICK,
        }
    }

    /// Time since the start, on the clock that alarms follow.
    pub(crate) fn now(&self) -> Nanos {
        if self.machine.virtual_clock { self.scheduler.now() } else { self.started.elapsed().into() }
    }

    pub(crate) fn set_alarm(&mut self, after: Nanos, purpose: Purpose) -> AlarmId {
        self.alarms.set(self.now() + after, Alarm { purpose, real: Instant::now() + Duration::from(after) })
    }

    /// Whether the tree is one thread with no timer, which may block in the kernel as it likes.
    pub(crate) fn is_lone(&self) -> bool {
        self.thread_count == 1 && self.alarms.first().is_none() && !self.has_socket_timeouts
    }

    /// Lets the threads try again that a change to `changed` may have unblocked; with `None`, a change to anything.
    pub(crate) fn disturb(&mut self, changed: Option<Channel>) {
        self.parked.retain(|&(thread, awaited)| {
            let affected = match (awaited, changed) {
                (Channel::Children, _) => changed == Some(awaited),
                (Channel::Other, _) | (_, None) => true,
                _ => changed == Some(awaited),
            };
            if affected {
                self.scheduler.wake(thread);
            }
            !affected
        });
    }

    pub(crate) fn has_met(&self, hazard: Hazard) -> bool {
        self.hazards.contains(&hazard)
    }

    pub(crate) fn hazard(&mut self, hazard: Hazard) {
        if self.hazards.insert(hazard) {
            self.session.hazard(hazard);
        }
    }

    /// The program draws on secure randomness.
    pub(crate) fn note_secrets(&mut self) {
        self.hazard(if self.machine.seeded_secrets { Hazard::SeededSecrets } else { Hazard::SecureRandomness });
    }

    /// Does the periodic work if it is due, and returns whether it was.
    pub(crate) fn tick(&mut self) -> Result<bool> {
        let now = Instant::now();
        if now < self.next_tick {
            return Ok(false);
        }
        (self.next_tick, self.sweep_due) = (now + TICK, true);
        self.effects.extend(std::iter::from_fn(|| self.waiter.take_signal()).map(Effect::Outside));
        self.session.tick()?;
        Ok(true)
    }

    /// Sleeps until a thread may have stopped, the tracer gets a signal, the next tick, or `limit`.
    pub(crate) fn sleep(&mut self, limit: Option<Instant>) {
        let until = limit.map_or(self.next_tick, |limit| limit.min(self.next_tick));
        self.effects.extend(self.waiter.sleep(until.saturating_duration_since(Instant::now())).map(Effect::Outside));
    }
}

/// A thread with all that it can reach.
pub(crate) struct Guest<'a, 'w> {
    pub(crate) thread: &'a mut Thread,
    pub(crate) process: &'a mut Process,
    pub(crate) world: &'a mut World<'w>,
}

impl Guest<'_, '_> {
    pub(crate) fn tid(&self) -> Tid {
        self.thread.tracee.tid
    }

    pub(crate) fn memory(&self) -> Memory {
        self.thread.tracee.memory()
    }

    /// Brings the observer and the clock up to date with what this thread has executed.
    pub(crate) fn sync(&mut self) -> Result<()> {
        let process = &mut *self.process;
        process.engine.drain(&mut *process.observer)?;
        let clocked = std::mem::replace(&mut process.clocked_instructions, process.observer.instructions());
        let instructions = Nanos(process.clocked_instructions.saturating_sub(clocked));
        let spent = instructions + Nanos(translate::SYSTEM_CALL_COST.into()).times(process.engine.take_calls());
        self.world.scheduler.advance(spent);
        for clock in [ClockId::Process(process.id), ClockId::Thread(self.thread.tracee.tid)] {
            self.world.cpu_times.entry(clock).and_modify(|time| *time = *time + spent);
        }
        Ok(())
    }

    /// The current time since the start.
    pub(crate) fn now(&mut self) -> Result<Nanos> {
        self.sync().map(|()| self.world.now())
    }

    pub(crate) fn inject(&mut self, call: Call) -> Result<i64> {
        self.thread.tracee.inject(call)
    }

    /// Puts words where an injected call can read them.
    pub(crate) fn stage(&self, words: &[u64]) -> GuestAddr {
        self.process.engine.port.stage(&to_bytes(words))
    }

    /// Brings the thread into a ptrace stop, with the process's signal actions as the program has set them.
    pub(crate) fn stop(&mut self) -> Result<()> {
        self.thread.tracee.stop()?;
        self.repair_actions()
    }

    /// Puts back any signal action that the kernel reset because one of the tracer's traps was blocked or ignored.
    pub(crate) fn repair_actions(&mut self) -> Result<()> {
        let raised = std::mem::take(&mut self.thread.tracee.raised);

        for signal in raised.iter() {
            let action = self.process.traits.actions.get(signal);
            if action.ignores() || action.has_handler() && self.thread.tracee.mask.contains(signal) {
                self.inject(Call::new(libc::SYS_rt_sigaction, &[signal.0 as u64, self.stage(&action.0).0, 0, 8]))?;
            }
        }
        Ok(())
    }
}

//! The way from a running thread to the tracer's loop and the session: hazards, effects and periodic work.

use crate::error::Result;
use crate::machine::Machine;
use crate::os::Tid;
use crate::os::signal::{Signal, SignalInfo};
use crate::os::waiter::Waiter;
use crate::space::FileId;
use crate::{Hazard, HostHazard, Session};
use events::{GuestAddr, Pid};
use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(50);

/// Something that the tracer's loop has to carry out before any thread runs on.
pub(crate) enum Effect {
    /// A signal has been sent to these processes or this thread.
    Signalled(Target, Signal),
    /// The tracer itself has got a signal.
    Outside(SignalInfo),
    /// This process has begun to stop for job control.
    GroupStop(Tid, Signal),
    /// This thread has put its seccomp filters on all threads of its process.
    FiltersShared(Tid),
    /// Code has changed in an address space that another process shares.
    SharedCodeChanged(Tid, Range<GuestAddr>),
    /// Code from this file, or with `None` all code, may now be rewritten.
    Rewritable(Option<FileId>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    Thread(Tid),
    /// The process of this thread, which is the first choice for taking the signal.
    Process(Tid),
    /// Whichever processes now have it pending.
    Any,
}

/// The hazards that a run has met, a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Met(u16, u16);

impl Met {
    pub(crate) fn has(self, hazard: Hazard) -> bool {
        self.0 & 1 << hazard as u16 != 0
    }

    pub(crate) fn has_host(self, hazard: HostHazard) -> bool {
        self.1 & 1 << hazard as u16 != 0
    }
}

pub(crate) struct Monitor<'a> {
    pub(crate) session: &'a mut dyn Session,
    pub(crate) waiter: Rc<Waiter>,
    pub(crate) effects: VecDeque<Effect>,
    pub(crate) met: Met,
    /// Whether a tick has passed since blocked threads last looked at the outside world.
    pub(crate) sweep_due: bool,
    said: BTreeSet<&'static str>,
    next_tick: Instant,
}

impl<'a> Monitor<'a> {
    pub(crate) fn new(session: &'a mut dyn Session) -> Self {
        Self {
            session,
            waiter: Rc::new(Waiter::new()),
            effects: VecDeque::new(),
            met: Met::default(),
            sweep_due: false,
            said: BTreeSet::new(),
            next_tick: Instant::now() + TICK,
        }
    }

    pub(crate) fn hazard(&mut self, hazard: Hazard) {
        if !self.met.has(hazard) {
            self.met.0 |= 1 << hazard as u16;
            self.session.hazard(hazard);
        }
    }

    pub(crate) fn host_hazard(&mut self, hazard: HostHazard) {
        if !self.met.has_host(hazard) {
            self.met.1 |= 1 << hazard as u16;
            self.session.host_hazard(hazard);
        }
    }

    /// The program draws on secure randomness.
    pub(crate) fn note_secrets(&mut self, machine: &Machine) {
        self.hazard(if machine.seeded_secrets { Hazard::SeededSecrets } else { Hazard::SecureRandomness });
    }

    pub(crate) fn note_refusal(&mut self, call: &'static str) {
        if self.said.insert(call) {
            self.session.refused(call);
        }
    }

    pub(crate) fn warn(&mut self, process: Tid, message: &str) {
        self.session.warn(Pid(process.as_raw() as u32), message);
    }

    pub(crate) fn warn_once(&mut self, process: Tid, message: &'static str) {
        if self.said.insert(message) {
            self.warn(process, message);
        }
    }

    /// Turns the signals that have come for the tracer into effects.
    pub(crate) fn take_signals(&mut self) {
        self.effects.extend(std::iter::from_fn(|| self.waiter.take_signal()).map(Effect::Outside));
    }

    /// Does the periodic work if it is due, and returns whether it was.
    pub(crate) fn tick(&mut self) -> Result<bool> {
        let now = Instant::now();
        if now < self.next_tick {
            return Ok(false);
        }
        (self.next_tick, self.sweep_due) = (now + TICK, true);
        self.take_signals();
        self.session.tick()?;
        Ok(true)
    }

    /// Sleeps until a thread may have stopped, the tracer gets a signal, the next tick, or `limit`.
    pub(crate) fn sleep(&mut self, limit: Option<Instant>) {
        let until = limit.map_or(self.next_tick, |limit| limit.min(self.next_tick));
        self.effects.extend(self.waiter.sleep(until.saturating_duration_since(Instant::now())).map(Effect::Outside));
    }
}

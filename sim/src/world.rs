//! What all processes of a run share, and a thread together with all that it can reach.

use crate::caller::Caller;
use crate::engine::{Runner, Spares};
use crate::error::Result;
use crate::files::Files;
use crate::futexes::Futexes;
use crate::ids::Ids;
use crate::machine::Machine;
use crate::monitor::Monitor;
use crate::parked::{Channel, Parked};
use crate::process::{Process, Thread};
use crate::syscalls::{Conditions, Passages};
use crate::timeline::{ThreadClock, Timeline};
use crate::{Config, Options, Session};

pub(crate) struct World<'a> {
    pub(crate) config: &'a Config,
    pub(crate) options: Options,
    pub(crate) machine: Machine,
    pub(crate) monitor: Monitor<'a>,
    pub(crate) time: Timeline,
    pub(crate) futexes: Futexes,
    pub(crate) parked: Parked,
    pub(crate) ids: Ids,
    pub(crate) files: Files,
    pub(crate) spares: Spares,
    pub(crate) passages: Passages,
    pub(crate) thread_count: usize,
}

impl<'a> World<'a> {
    pub(crate) fn new(config: &'a Config, options: Options, session: &'a mut dyn Session) -> Self {
        let machine = Machine::new(config, options);
        Self {
            config,
            options,
            monitor: Monitor::new(session),
            time: Timeline::new(&machine),
            machine,
            futexes: Futexes::default(),
            parked: Parked::default(),
            ids: Ids::new(options.hermetic),
            files: Files::default(),
            spares: Spares::default(),
            passages: Passages::default(),
            thread_count: 0,
        }
    }

    /// Whether the tree is one thread with no timer, which may block in the kernel as it likes.
    pub(crate) fn is_lone(&self) -> bool {
        self.thread_count == 1 && self.time.alarms.first().is_none() && !self.time.has_socket_timeouts
    }

    /// See [`Parked::disturb`].
    pub(crate) fn disturb(&mut self, changed: Option<Channel>) {
        self.parked.disturb(changed, &mut self.time.scheduler);
    }
}

/// A thread with all that it can reach. The engines and the families of system calls each get only their part of it.
pub(crate) struct Guest<'a, 'w> {
    pub(crate) thread: &'a mut Thread,
    pub(crate) process: &'a mut Process,
    pub(crate) world: &'a mut World<'w>,
}

impl<'w> Guest<'_, 'w> {
    pub(crate) fn caller(&mut self) -> Caller<'_> {
        self.process.caller(&mut self.thread.tracee)
    }

    pub(crate) fn clock(&mut self) -> ThreadClock<'_> {
        self.process.clock(self.thread.tracee.tid, &mut self.world.time)
    }

    pub(crate) fn runner(&mut self) -> Runner<'_, 'w> {
        let (conditions, world) = (Conditions::of(self), &mut *self.world);
        Runner {
            thread: self.thread,
            process: self.process,
            machine: &world.machine,
            time: &mut world.time,
            monitor: &mut world.monitor,
            spares: &world.spares,
            parked: &world.parked,
            passages: &mut world.passages,
            engine_kind: world.config.engine,
            has_company: world.thread_count > 1,
            conditions,
        }
    }

    /// See [`ThreadClock::sync`].
    pub(crate) fn sync(&mut self) -> Result<()> {
        self.clock().sync()
    }

    /// See [`Caller::stop`].
    pub(crate) fn stop(&mut self) -> Result<()> {
        self.process.caller(&mut self.thread.tracee).stop(&self.process.traits.actions)
    }
}

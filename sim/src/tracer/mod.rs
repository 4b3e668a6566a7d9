//! The run loop: one thread of the tree runs at a time, and everything else waits for its turn.

mod alarms;
mod calls;
mod delivery;
mod exec;
mod exit;
mod frame;
mod handlers;
mod job_control;
mod outside;
mod residents;
mod signals;
mod spawn;
mod turns;

use crate::engine::Stop;
use crate::error::{Error, Halt, Result};
use crate::monitor::Effect;
use crate::os::Tid;
use crate::os::limits::AllDescriptors;
use crate::process::{Process, Thread};
use crate::space::{Content, FileId};
use crate::syscalls::{self, Cause, Pending, Wait};
use crate::timeline::Moment;
use crate::tracee::State;
use crate::world::{Guest, World};
use crate::{Config, Ending, Hazard, Launch, Options, Session};
use rustc_hash::{FxHashMap, FxHashSet};
use schedule::Nanos;
use std::rc::Rc;
use std::time::{Duration, Instant};
use translate::Arrival;

/// Runs a program, and returns how it ended once every process that it started has ended too.
///
/// Meanwhile the calling thread takes the signals that end or stop a job, and passes them on; other threads of the
/// caller must block them, and `SIGCHLD`. On an error the processes are killed, and their observers finished.
pub fn run(launch: &Launch, config: &Config, session: &mut dyn Session) -> std::result::Result<Ending, Error> {
    run_with(launch, config, Options::default(), session)
}

/// The same as [`run`], with more options.
pub fn run_with(
    launch: &Launch,
    config: &Config,
    options: Options,
    session: &mut dyn Session,
) -> std::result::Result<Ending, Error> {
    let mut world = World::new(config, options, session);
    let root = crate::os::spawn::spawn(launch, &world.monitor.waiter)?;
    // Only now, so that the program has the limit that the tracer was given.
    let _descriptors = AllDescriptors::take();
    if config.fast_forward.is_some() {
        world.monitor.hazard(Hazard::FastForward);
    }
    let mut tracer = Tracer::new(world, root);
    let outcome = tracer.start().and_then(|()| tracer.run_all());
    if outcome.is_err() {
        tracer.abandon();
    }
    outcome.map(|()| tracer.ending.unwrap_or(Ending::Killed(libc::SIGKILL)))
}

struct Tracer<'a> {
    world: World<'a>,
    threads: FxHashMap<Tid, Thread>,
    processes: FxHashMap<Tid, Process>,
    /// The live processes, oldest first: an order that does not depend on their ids.
    order: Vec<Tid>,
    processes_made: u64,
    /// Processes that have executed a program which is not followed. They are outside the tree from then on.
    unfollowed: FxHashSet<Tid>,
    root: Tid,
    ending: Option<Ending>,
    /// The thread that ran last, whose records may still be in the stream.
    last: Option<Tid>,
    /// Whether the tracer has been told to stop for job control, and has yet to.
    stop_requested: bool,
    /// When to tell the user that processes have outlived the program.
    orphan_notice: Option<Instant>,
    next_sweep: Instant,
    /// Since when no thread has run and no alarm has rung.
    idle_since: Option<Moment>,
    /// When the thread's current system call began, and the thread's real CPU time then.
    call_starts: FxHashMap<Tid, (Instant, Duration)>,
    frame_models: FxHashMap<Tid, Box<handlers::FrameModel>>,
}

impl<'a> Tracer<'a> {
    fn new(world: World<'a>, root: Tid) -> Self {
        Self {
            world,
            threads: FxHashMap::default(),
            processes: FxHashMap::default(),
            order: Vec::new(),
            processes_made: 0,
            unfollowed: FxHashSet::default(),
            root,
            ending: None,
            last: None,
            stop_requested: false,
            orphan_notice: None,
            next_sweep: Instant::now(),
            idle_since: None,
            call_starts: FxHashMap::default(),
            frame_models: FxHashMap::default(),
        }
    }

    fn guest(&mut self, tid: Tid) -> Guest<'_, 'a> {
        let thread = self.threads.get_mut(&tid).expect("only live threads are worked on");
        let process = self.processes.get_mut(&thread.process).expect("a live thread has a process");
        thread.tracee.gadget = process.engine.port.routines.gadget;
        Guest { thread, process, world: &mut self.world }
    }

    fn process(&mut self, id: Tid) -> &mut Process {
        self.processes.get_mut(&id).expect("only live processes are worked on")
    }

    /// Works on a thread if it is still alive, and sees its process out if that ends meanwhile.
    fn with_thread(&mut self, tid: Tid, work: impl FnOnce(&mut Self) -> Result<()>) -> std::result::Result<(), Error> {
        let Some(process) = self.threads.get(&tid).map(|thread| thread.process) else {
            return Ok(());
        };
        match work(self) {
            Ok(()) => {
                let stop = self.threads.get_mut(&tid).and_then(|thread| thread.tracee.group_stop.take());
                self.world.monitor.effects.extend(stop.map(|signal| Effect::GroupStop(process, signal)));
                Ok(())
            }
            Err(Halt::Failed(Error::Host(..))) if crate::os::procfs::is_dying(tid) => self.end_process(process),
            Err(Halt::Failed(error)) => Err(error),
            Err(Halt::Gone) => self.end_process(process),
        }
    }

    /// Whether the first process still runs, in a program that is not followed.
    fn awaits_root(&self) -> bool {
        self.ending.is_none() && self.unfollowed.contains(&self.root)
    }

    fn run_all(&mut self) -> std::result::Result<(), Error> {
        while !self.world.monitor.waiter.has_given_up() {
            if self.processes.is_empty() && !self.awaits_root() {
                return Ok(());
            } else if let Some(effect) = self.world.monitor.effects.pop_front() {
                self.apply(effect)?;
                continue;
            } else if self.world.parked.are_residents_unsettled {
                self.settle_residents(Cause::Tree)?;
                continue;
            }
            if self.world.options.report_runnables {
                self.report_runnables()?;
            }
            let next = self.world.time.scheduler.pick();
            if let Some(last) = self.last.take_if(|last| Some(*last) != next) {
                self.with_thread(last, |tracer| tracer.set_aside(last, next))?;
                continue;
            }
            match next {
                Some(_) if self.world.monitor.sweep_due => self.sweep()?,
                Some(tid) => self.with_thread(tid, |tracer| tracer.advance(tid))?,
                None => self.idle()?,
            }
        }
        Err(Error::Stalled)
    }

    fn apply(&mut self, effect: Effect) -> std::result::Result<(), Error> {
        match effect {
            Effect::Signalled(target, signal) => return self.route(target, signal),
            Effect::GroupStop(process, signal) => return self.stop_process(process, signal),
            Effect::Outside(info) => self.forward(info),
            Effect::FiltersShared(owner) => self.share_filters(owner),
            Effect::SharedCodeChanged(changer, range) => {
                let space = self.processes.get(&changer).map(|process| process.space.clone());
                let shares =
                    |process: &&mut Process| space.as_ref().is_some_and(|space| Rc::ptr_eq(space, &process.space));
                self.processes.values_mut().filter(shares).for_each(|process| process.forget_code(range.clone()));
            }
            Effect::Rewritable(file) => self.processes.values_mut().for_each(|process| make_rewritable(process, file)),
        }
        Ok(())
    }

    /// Does the next thing for the thread whose turn it is.
    fn advance(&mut self, tid: Tid) -> Result<()> {
        self.take_up(tid)?;
        let mut guest = self.guest(tid);
        if matches!(guest.thread.tracee.state, State::Listening | State::Running) {
            guest.world.time.scheduler.block(tid);
            return Ok(());
        } else if guest.thread.tracee.signal().is_some() {
            return self.take_signal(tid);
        }
        let stop = match guest.thread.call.take() {
            Some(Pending { wait: Wait::Unstarted, restart, .. }) => Stop::SystemCall(restart),
            Some(Pending { wait: Wait::Child, .. }) => return self.resume_vfork(tid),
            Some(Pending { wait: Wait::Page, .. }) => guest.runner().step()?,
            Some(pending) => {
                let outcome = syscalls::resume(&mut guest, pending)?;
                return self.record_outcome(tid, outcome);
            }
            None if self.preempt(tid)? => return Ok(()),
            None => {
                let allowance = self.allowance(tid)?;
                self.idle_since = None;
                self.guest(tid).runner().run(allowance)?
            }
        };
        self.handle(tid, stop)
    }

    fn is_timed(&self) -> bool {
        self.world.time.scheduler.is_contended() || self.world.time.alarms.first().is_some()
    }

    /// Rings an alarm or ends the thread's turn if that is due, and returns whether it was.
    fn preempt(&mut self, tid: Tid) -> Result<bool> {
        if !self.is_timed() || self.threads[&tid].arrival != Arrival::Preemptible {
            return Ok(false);
        }
        let now = self.guest(tid).clock().now()?;
        if self.world.time.alarms.first().is_some_and(|(alarm, _)| alarm.at() <= now) {
            // While it polls the mailbox, it could snatch a signal that is meant for another thread.
            self.guest(tid).stop()?;
            self.ring()?;
        } else if self.allowance(tid)? == Some(Nanos::ZERO) {
            self.world.time.scheduler.end_turn();
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// How long the thread may run before something else is due.
    fn allowance(&mut self, tid: Tid) -> Result<Option<Nanos>> {
        if !self.is_timed() {
            return Ok(None);
        }
        let now = self.guest(tid).clock().now()?;
        let time = &mut self.world.time;
        // On the real clock, alarms are looked at once a turn.
        let alarm = time.alarms.first().filter(|_| time.is_virtual).map(|(alarm, _)| alarm.at() - now);
        let turn = (time.scheduler.is_contended() || alarm.is_none()).then(|| time.scheduler.turn_left());
        Ok(turn.into_iter().chain(alarm).min())
    }
}

/// Code from this file, or with `None` all code, may now be rewritten.
fn make_rewritable(process: &mut Process, file: Option<FileId>) {
    let is_affected =
        |content: &Content| file.is_none() || matches!(content, Content::File(it, _) if Some(it.id) == file);
    let space = process.space.clone();
    let ranges: Vec<_> =
        space.borrow().regions().filter(|(_, it)| is_affected(&it.content)).map(|(at, _)| at).collect();
    for range in ranges {
        space.borrow_mut().change(range.clone(), |region| region.rewritable = true);
        process.forget_code(range);
    }
}

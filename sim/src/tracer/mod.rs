//! The run loop: one thread of the tree runs at a time, and everything else waits for its turn.

mod alarms;
mod exec;
mod exit;
mod outside;
mod signals;
mod spawn;

use crate::engine::Stop;
use crate::error::{Error, Halt, Result};
use crate::os::Tid;
use crate::process::{Process, Thread};
use crate::space::Content;
use crate::syscalls::{Outcome, Pending, Wait};
use crate::tracee::State;
use crate::world::{Effect, Guest, World};
use crate::{Config, Ending, Hazard, Launch, Session};
use rustc_hash::FxHashMap;
use schedule::Nanos;
use std::rc::Rc;
use std::time::{Duration, Instant};
use translate::Arrival;

/// Runs a program, and returns how it ended once every process that it started has ended too.
///
/// Meanwhile the calling thread takes the signals that end or stop a job, and passes them on; other threads of the
/// caller must block them, and `SIGCHLD`. On an error the processes are killed, and their observers finished.
pub fn run(launch: &Launch, config: &Config, session: &mut dyn Session) -> std::result::Result<Ending, Error> {
    let mut world = World::new(config, session);
    let root = crate::os::spawn::spawn(launch, &world.waiter)?;
    if config.fast_forward.is_some() {
        world.hazard(Hazard::FastForward);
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
    root: Tid,
    ending: Option<Ending>,
    /// The thread that ran last, whose records may still be in the stream.
    last: Option<Tid>,
    /// Whether the tracer has been told to stop for job control, and has yet to.
    stop_requested: bool,
    /// When to tell the user that processes have outlived the program.
    orphan_notice: Option<Instant>,
    next_sweep: Instant,
    /// When the thread's current system call began, and the thread's real CPU time then.
    call_starts: FxHashMap<Tid, (Instant, Duration)>,
}

impl<'a> Tracer<'a> {
    fn new(world: World<'a>, root: Tid) -> Self {
        Self {
            world,
            threads: FxHashMap::default(),
            processes: FxHashMap::default(),
            order: Vec::new(),
            processes_made: 0,
            root,
            ending: None,
            last: None,
            stop_requested: false,
            orphan_notice: None,
            next_sweep: Instant::now(),
            call_starts: FxHashMap::default(),
        }
    }

    fn guest(&mut self, tid: Tid) -> Guest<'_, 'a> {
        let thread = self.threads.get_mut(&tid).expect("only live threads are worked on");
        let process = self.processes.get_mut(&thread.process).expect("a live thread has a process");
        thread.tracee.gadget = process.engine.port.routines.gadget;
        Guest { thread, process, world: &mut self.world }
    }

    /// Works on a thread if it is still alive, and buries its process if that ends meanwhile.
    fn with_thread(&mut self, tid: Tid, work: impl FnOnce(&mut Self) -> Result<()>) -> std::result::Result<(), Error> {
        let Some(process) = self.threads.get(&tid).map(|thread| thread.process) else {
            return Ok(());
        };
        match work(self) {
            Ok(()) => Ok(()),
            Err(Halt::Failed(Error::Host(..))) if crate::os::procfs::is_dying(tid) => self.bury(process),
            Err(Halt::Failed(error)) => Err(error),
            Err(Halt::Gone) => self.bury(process),
        }
    }

    fn run_all(&mut self) -> std::result::Result<(), Error> {
        while !self.processes.is_empty() {
            if let Some(effect) = (!self.world.effects.is_empty()).then(|| self.world.effects.remove(0)) {
                self.apply(effect)?;
                continue;
            }
            let next = self.world.scheduler.pick();
            if let Some(last) = self.last.take_if(|last| Some(*last) != next) {
                self.with_thread(last, |tracer| tracer.set_aside(last))?;
                continue;
            }
            match next {
                Some(_) if self.world.sweep_due => self.sweep()?,
                Some(tid) => self.with_thread(tid, |tracer| tracer.advance(tid))?,
                None => self.idle()?,
            }
        }
        Ok(())
    }

    fn apply(&mut self, effect: Effect) -> std::result::Result<(), Error> {
        match effect {
            Effect::Signalled(target, signal) => return self.route(target, signal),
            Effect::Outside(info) => self.forward(info),
            Effect::SharedCodeChanged(changer, range) => {
                let space = self.processes.get(&changer).map(|process| process.space.clone());
                let shares =
                    |process: &&mut Process| space.as_ref().is_some_and(|space| Rc::ptr_eq(space, &process.space));
                self.processes.values_mut().filter(shares).for_each(|process| process.forget_code(range.clone()));
            }
            Effect::Rewritable(id) => {
                for process in self.processes.values_mut() {
                    let is_affected = |content: &Content| {
                        id.is_none() || matches!(content, Content::File(file, _) if Some(file.id) == id)
                    };
                    let space = process.space.borrow();
                    let ranges: Vec<_> = space
                        .regions()
                        .filter(|(_, region)| is_affected(&region.content))
                        .map(|(start, region)| start..region.end)
                        .collect();
                    drop(space);
                    for range in ranges {
                        process.space.borrow_mut().change(range.clone(), |region| region.rewritable = true);
                        process.forget_code(range);
                    }
                }
            }
        }
        Ok(())
    }

    /// Ends a thread's turn: its records are consumed, and it stops polling the mailbox.
    fn set_aside(&mut self, tid: Tid) -> Result<()> {
        let mut guest = self.guest(tid);
        guest.sync()?;
        guest.stop()?;
        if guest.thread.tracee.signal().is_some() {
            guest.world.scheduler.wake(tid);
        }
        Ok(())
    }

    /// Does the next thing for the thread whose turn it is.
    fn advance(&mut self, tid: Tid) -> Result<()> {
        self.last = Some(tid);
        let mut guest = self.guest(tid);
        if std::mem::replace(&mut guest.process.observed, guest.thread.number) != guest.thread.number {
            guest.process.observer.thread_switched(guest.thread.number);
        }
        if matches!(guest.thread.tracee.state, State::Listening) {
            guest.world.scheduler.block(tid);
            return Ok(());
        } else if guest.thread.tracee.signal().is_some() {
            return self.take_signal(tid);
        }
        let stop = match guest.thread.call.take() {
            Some(Pending { wait: Wait::Unstarted, restart, .. }) => Stop::SystemCall(restart),
            Some(Pending { wait: Wait::Child, .. }) => return self.resume_vfork(tid),
            Some(pending) => {
                let outcome = guest.resume_call(pending)?;
                return self.record_outcome(tid, outcome);
            }
            None if self.preempt(tid)? => return Ok(()),
            None => {
                let allowance = self.allowance(tid)?;
                self.guest(tid).run(allowance)?
            }
        };
        self.handle(tid, stop)
    }

    fn handle(&mut self, tid: Tid, mut stop: Stop) -> Result<()> {
        while let Stop::SystemCall(restart) = stop {
            let guest = self.guest(tid);
            let call = guest.thread.tracee.registers.call();
            if guest.thread.tracee.signal().is_some() && call.number != libc::SYS_rt_sigreturn
                || !guest.world.effects.is_empty()
            {
                guest.thread.call = Some(Pending { wait: Wait::Unstarted, alarm: None, restart });
                return Ok(());
            }
            let can_pass = guest.can_pass() && !guest.world.config.time_system_calls;
            if guest.world.config.time_system_calls {
                self.call_starts.entry(tid).or_insert_with(|| (Instant::now(), crate::os::procfs::cpu_time(tid)));
            }
            let outcome = match call.number {
                libc::SYS_clone | libc::SYS_fork | libc::SYS_vfork => self.spawn(tid, call)?,
                libc::SYS_execve | libc::SYS_execveat => return self.execve(tid, call),
                libc::SYS_exit | libc::SYS_exit_group => return self.exit(tid, call),
                libc::SYS_rt_sigreturn => return self.sigreturn(tid, call),
                _ => self.guest(tid).system_call(call)?,
            };
            stop = match outcome {
                Outcome::Pass(mask) if can_pass => {
                    let allowance = self.allowance(tid)?;
                    self.guest(tid).pass(allowance, mask)?
                }
                Outcome::Pass(_) => {
                    return self.guest(tid).pass_traced(call).and_then(|outcome| self.record_outcome(tid, outcome));
                }
                _ => return self.record_outcome(tid, outcome),
            };
        }

        Ok(())
    }

    /// Completes a thread's call, or takes the thread off the schedule.
    fn record_outcome(&mut self, tid: Tid, outcome: Outcome) -> Result<()> {
        let started = matches!(outcome, Outcome::Done(_)).then(|| self.call_starts.remove(&tid)).flatten();
        let mut guest = self.guest(tid);
        match outcome {
            Outcome::Done(result) => guest.thread.tracee.registers.rax = result as u64,
            Outcome::Pass(_) => guest.thread.call = Some(Pending::of(Wait::Unstarted)),
            Outcome::Blocked(pending) => guest.thread.call = Some(pending),
        }
        let is_blocked = guest.thread.call.as_ref().is_some_and(|pending| !matches!(pending.wait, Wait::Unstarted));
        if is_blocked && guest.thread.tracee.signal().is_none() {
            guest.world.scheduler.block(tid);
        } else {
            guest.world.scheduler.wake(tid);
        }
        if let Some((wall, cpu)) = started.filter(|_| guest.process.observed == guest.thread.number) {
            guest.sync()?;
            guest.process.observer.system_call(wall.elapsed(), crate::os::procfs::cpu_time(tid).saturating_sub(cpu));
        }
        Ok(())
    }

    fn is_timed(&self) -> bool {
        self.world.scheduler.is_contended() || self.world.alarms.first().is_some()
    }

    /// Rings an alarm or ends the thread's turn if that is due, and returns whether it was.
    fn preempt(&mut self, tid: Tid) -> Result<bool> {
        if !self.is_timed() || self.threads[&tid].arrival != Arrival::Preemptible {
            return Ok(false);
        }
        let now = self.guest(tid).now()?;
        if self.world.alarms.first().is_some_and(|(alarm, _)| alarm.at() <= now) {
            // While it polls the mailbox, it could snatch a signal that is meant for another thread.
            self.guest(tid).stop()?;
            self.ring()?;
        } else if self.allowance(tid)? == Some(Nanos::ZERO) {
            self.world.scheduler.end_turn();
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
        let now = self.guest(tid).now()?;
        let world = &mut self.world;
        // On the real clock, alarms are looked at once a turn.
        let alarm = world.alarms.first().filter(|_| world.machine.virtual_clock).map(|(alarm, _)| alarm.at() - now);
        let turn = (world.scheduler.is_contended() || alarm.is_none()).then(|| world.scheduler.turn_left());
        Ok(turn.into_iter().chain(alarm).min())
    }
}

//! The world outside the tree: waiting for it, and looking at it now and then.

use super::Tracer;
use crate::error::{Error, Halt, Result};
use crate::monitor::{Effect, Target};
use crate::os::ptrace::Until;
use crate::os::registers::Call;
use crate::os::signal::SignalSet;
use crate::os::waiter::Status;
use crate::os::{Tid, procfs};
use crate::syscalls::{self, Cause, Style};
use crate::tracee::{Entry, State};
use crate::{Hazard, HostHazard};
use std::time::Instant;

impl Tracer<'_> {
    /// No thread can run: waits for the outside world, or out the first alarm in real time and then jumps to it.
    pub(super) fn idle(&mut self) -> std::result::Result<(), Error> {
        let alarm = self.world.time.alarms.first().map(|(id, alarm)| (id.at(), alarm.real));
        self.idle_since = self.idle_since.or(Some(self.world.time.moment()));
        if alarm.is_none_or(|(_, real)| Instant::now() < real) {
            // Of the threads that wait for nothing in the kernel, the first of each process listens for signals. But
            // the kernel finishes a request to an io_uring in the thread that made it.
            let has_ring = self.world.monitor.met.has_host(HostHazard::IoUring);
            let listens =
                |tid: &&Tid| has_ring || self.threads[*tid].call.as_ref().is_some_and(|it| it.kernel_wait().is_some());
            let threads = self.order.iter().map(|id| &self.processes[id].threads);
            let listeners: Vec<_> = threads
                .flat_map(|threads| threads[..1].iter().chain(threads[1..].iter().filter(listens)))
                .copied()
                .collect();
            if self.wait_outside(&listeners, alarm.map(|(_, real)| real))? {
                return Ok(());
            }
        }
        if let Some((at, _)) = alarm {
            let time = &mut self.world.time;
            time.scheduler.advance(at - time.now());
            self.idle_since = None;
            self.ring()?;
        }
        Ok(())
    }

    /// Something from outside has woken a thread. If the tree was idle, the clock moves by the time that it was.
    pub(super) fn note_outside_event(&mut self, hazard: Hazard) {
        self.idle_since.take().into_iter().for_each(|start| self.world.time.catch_up(start));
        self.world.monitor.hazard(hazard);
    }

    /// Lets these blocked threads block in the kernel, up to `limit`. Returns whether something happened first.
    pub(super) fn wait_outside(&mut self, threads: &[Tid], limit: Option<Instant>) -> std::result::Result<bool, Error> {
        let is_out = |tid: &Tid| self.threads.get(tid).is_some_and(|thread| !thread.tracee.is_running());
        let released: Vec<_> = threads.iter().copied().filter(is_out).collect();
        for &tid in &released {
            self.with_thread(tid, |tracer| tracer.release(tid))?;
        }
        let has_woken = |tracer: &Self| {
            threads
                .iter()
                .any(|&tid| !tracer.threads.contains_key(&tid) || tracer.world.time.scheduler.is_runnable(tid))
        };
        let mut happened = has_woken(self) || !self.world.monitor.effects.is_empty();
        while !happened && limit.is_none_or(|limit| Instant::now() < limit) {
            if let Some(status) = self.world.monitor.waiter.poll(None) {
                self.world.monitor.waiter.put_back(status);
                happened = true;
            } else if self.tick()? {
                happened = self.look_for_signals() | self.look_at_shared_futexes();
            } else {
                self.world.monitor.sleep(limit);
            }
            happened |= !self.world.monitor.effects.is_empty();
        }
        for &tid in &released {
            self.with_thread(tid, |tracer| tracer.recall(tid))?;
        }
        self.collect_statuses()?;
        if self.world.parked.are_residents_unsettled {
            self.settle_residents(Cause::Outside)?;
        }
        Ok(happened || has_woken(self))
    }

    fn tick(&mut self) -> std::result::Result<bool, Error> {
        if self.orphan_notice.take_if(|due| Instant::now() >= *due).is_some() {
            let pids: Vec<_> = self.order.iter().map(Tid::to_string).collect();
            let message = format!(
                "the program has ended; waiting for the processes that it left running ({}). Ctrl-C or SIGTERM ends them",
                pids.join(", ")
            );
            self.world.monitor.warn(self.root, &message);
        }
        match self.world.monitor.tick() {
            Err(Halt::Failed(error)) => Err(error),
            ticked => Ok(matches!(ticked, Ok(true))),
        }
    }

    fn release(&mut self, tid: Tid) -> Result<()> {
        if !self.is_at_hand(tid) {
            return Ok(());
        }
        let thread = self.guest(tid).thread;
        let wait = thread.call.as_ref().and_then(|pending| pending.kernel_wait());
        // One that is resident but out of the kernel is about to be put back, or holds a signal.
        let call =
            wait.filter(|wait| wait.style != Style::Resident).map_or(Call::new(libc::SYS_pause, &[]), |wait| wait.call);
        if thread.tracee.enter(call)? == Entry::Entered {
            return thread.tracee.resume(Until::SystemCall, None);
        }
        self.world.time.scheduler.wake(tid);
        Ok(())
    }

    fn recall(&mut self, tid: Tid) -> Result<()> {
        let mut guest = self.guest(tid);
        if !guest.thread.tracee.is_running() {
            return Ok(());
        }
        let retried =
            guest.thread.call.take_if(|it| it.kernel_wait().is_some_and(|wait| wait.style != Style::Resident));
        if let Some(pending) = retried {
            let outcome = syscalls::blocking(&mut guest).recall(pending, Cause::Outside)?;
            return self.record_outcome(tid, outcome);
        }
        let tracee = &mut guest.thread.tracee;
        if tracee.recall()? != Status::SystemCall {
            tracee.finish()?;
        }
        if tracee.probe()? == Entry::Signalled {
            guest.world.time.scheduler.wake(tid);
        }
        Ok(())
    }

    /// While some threads run, lets the blocked ones see what the outside world has done. Changes nothing if it has
    /// done nothing.
    pub(super) fn sweep(&mut self) -> std::result::Result<(), Error> {
        self.tick()?;
        self.world.monitor.sweep_due = false;
        let start = Instant::now();
        if start < self.next_sweep || self.world.thread_count == 1 && !self.awaits_root() {
            return Ok(());
        }
        self.collect_statuses()?;
        for tid in self.world.parked.all() {
            self.with_thread(tid, |tracer| tracer.retry(tid))?;
        }
        self.look_for_signals();
        self.look_at_shared_futexes();
        // With thousands of blocked threads, this must not become all that the tracer does.
        self.next_sweep = Instant::now() + start.elapsed() * 20;
        Ok(())
    }

    fn retry(&mut self, tid: Tid) -> Result<()> {
        if self.world.time.scheduler.is_runnable(tid) || !self.is_at_hand(tid) || self.threads[&tid].tracee.is_running()
        {
            return Ok(());
        }
        let mut guest = self.guest(tid);
        let Some(pending) = guest.thread.call.take_if(|pending| pending.kernel_wait().is_some()) else { return Ok(()) };
        let outcome = syscalls::blocking(&mut guest).attempt(pending, Cause::Outside)?;
        self.record_outcome(tid, outcome)
    }

    /// Finds signals that have come for processes whose threads are all off the schedule.
    fn look_for_signals(&mut self) -> bool {
        let before = self.world.monitor.effects.len();
        for process in self.order.iter().map(|id| &self.processes[id]) {
            if process.threads.iter().any(|&tid| self.world.time.scheduler.is_runnable(tid)) {
                continue;
            }
            let takers = process.threads.iter().filter(|&&tid| self.is_at_hand(tid));
            let blocked = takers.fold(SignalSet::ALL, |all, tid| SignalSet(all.0 & self.threads[tid].tracee.mask.0));
            let pending = SignalSet(procfs::signals(process.threads[0], &["ShdPnd"]).0 & !blocked.0);
            let effective = pending.iter().filter(|&signal| !process.traits.actions.discard(signal));
            self.world
                .monitor
                .effects
                .extend(effective.map(|signal| Effect::Signalled(Target::Process(process.id), signal)));
        }
        self.world.monitor.effects.len() > before
    }

    /// An outsider's wake goes to the kernel, where no thread of the tree sleeps. Memory with no name is the tree's own.
    fn look_at_shared_futexes(&mut self) -> bool {
        let scheduler = &mut self.world.time.scheduler;
        let woke =
            !self.threads.keys().any(|&tid| scheduler.is_runnable(tid)) && self.world.futexes.wake_changed(scheduler);
        if woke {
            self.note_outside_event(Hazard::OutsideWait);
        }
        woke
    }

    /// Deals with threads that were killed, continued or woken while it was not their turn.
    fn collect_statuses(&mut self) -> std::result::Result<(), Error> {
        if let Some(last) = self.last {
            self.with_thread(last, |tracer| tracer.guest(last).thread.tracee.stop())?;
        }
        while let Some((tid, status)) = self.world.monitor.waiter.poll(None) {
            match status {
                Status::Ended(ending) if tid == self.root && !self.threads.contains_key(&tid) => {
                    self.end_root(Some(ending))
                }
                _ => self.with_thread(tid, |tracer| {
                    let tracee = &mut tracer.guest(tid).thread.tracee;
                    let was_stopped = matches!(tracee.state, State::Listening);
                    let was_asleep = matches!(tracee.state, State::Asleep(_));
                    tracee.note(status)?;
                    match () {
                        () if was_stopped => tracer.continued(tid, status),
                        () if was_asleep => tracer.sleeper_stopped(tid),
                        () => tracer.resident_stopped(tid, status, Cause::Outside),
                    }
                })?,
            }
        }
        Ok(())
    }
}

//! The world outside the tree: waiting for it, looking at it now and then, and the tracer's own signals.

use super::Tracer;
use crate::Hazard;
use crate::error::{Error, Halt, Result};
use crate::futexes::Key;
use crate::os::ptrace::Until;
use crate::os::registers::Call;
use crate::os::signal::{Signal, SignalInfo, SignalSet};
use crate::os::waiter::Status;
use crate::os::{Tid, procfs};
use crate::syscalls::{Outcome, Wait};
use crate::tracee::{Entry, State};
use crate::world::{Effect, Target};
use std::time::Instant;

impl Tracer<'_> {
    /// No thread can run: waits for the outside world, or out the first alarm in real time and then jumps to it.
    pub(super) fn idle(&mut self) -> std::result::Result<(), Error> {
        let alarm = self.world.alarms.first().map(|(id, alarm)| (id.at(), alarm.real));
        if alarm.is_none_or(|(_, real)| Instant::now() < real) {
            // Of the threads that wait for nothing in the kernel, the first of each process listens for signals.
            let is_parked =
                |tid: &&Tid| matches!(self.threads[*tid].call.as_ref().map(|call| &call.wait), Some(Wait::Kernel(_)));
            let threads = self.order.iter().map(|id| &self.processes[id].threads);
            let listeners: Vec<_> = threads
                .flat_map(|threads| threads[..1].iter().chain(threads[1..].iter().filter(is_parked)))
                .copied()
                .collect();
            if self.wait_outside(&listeners, alarm.map(|(_, real)| real))? {
                return Ok(());
            }
        }
        if let Some((at, _)) = alarm {
            self.world.scheduler.advance(at - self.world.now());
            self.ring()?;
        }
        Ok(())
    }

    /// Lets these blocked threads block in the kernel, up to `limit`. Returns whether something happened first.
    pub(super) fn wait_outside(&mut self, threads: &[Tid], limit: Option<Instant>) -> std::result::Result<bool, Error> {
        for &tid in threads {
            self.with_thread(tid, |tracer| tracer.release(tid))?;
        }
        let mut happened =
            threads.iter().any(|&tid| !self.threads.contains_key(&tid) || self.world.scheduler.is_runnable(tid));
        while !happened && limit.is_none_or(|limit| Instant::now() < limit) {
            if let Some(status) = self.world.waiter.poll(None) {
                self.world.waiter.put_back(status);
                happened = true;
            } else if self.tick()? {
                happened = self.look_for_signals() | self.look_at_shared_futexes();
            } else {
                self.world.sleep(limit);
            }
            happened |= !self.world.effects.is_empty();
        }
        for &tid in threads {
            self.with_thread(tid, |tracer| tracer.recall(tid))?;
        }
        self.collect_statuses()?;
        Ok(happened || threads.iter().any(|&tid| self.world.scheduler.is_runnable(tid)))
    }

    fn tick(&mut self) -> std::result::Result<bool, Error> {
        if self.orphan_notice.take_if(|due| Instant::now() >= *due).is_some() {
            let pids: Vec<_> = self.order.iter().map(Tid::to_string).collect();
            let message = format!(
                "the program has ended; waiting for the processes that it left running ({}). Ctrl-C or SIGTERM ends them",
                pids.join(", ")
            );
            self.world.session.warn(events::Pid(self.root.as_raw() as u32), &message);
        }
        match self.world.tick() {
            Err(Halt::Failed(error)) => Err(error),
            ticked => Ok(matches!(ticked, Ok(true))),
        }
    }

    fn release(&mut self, tid: Tid) -> Result<()> {
        if !self.is_at_hand(tid) {
            return Ok(());
        }
        let guest = self.guest(tid);
        let call = match guest.thread.call.as_ref().map(|pending| &pending.wait) {
            Some(Wait::Kernel(wait)) => wait.call(),
            _ => Call::new(libc::SYS_pause, &[]),
        };
        if guest.thread.tracee.enter(call)? == Entry::Entered {
            return guest.thread.tracee.resume(Until::SystemCall, None);
        }
        guest.world.scheduler.wake(tid);
        Ok(())
    }

    fn recall(&mut self, tid: Tid) -> Result<()> {
        let mut guest = self.guest(tid);
        let tracee = &mut guest.thread.tracee;
        if !matches!(tracee.state, State::Running) {
            return Ok(());
        }
        let status = match tracee.poll()? {
            Some(status) => status,
            None => tracee.interrupt().and_then(|()| tracee.wait())?,
        };
        let result = if status == Status::SystemCall { tracee.result()? } else { tracee.finish()? };
        let Some(pending) = guest.thread.call.take_if(|pending| matches!(pending.wait, Wait::Kernel(_))) else {
            if guest.thread.tracee.probe()? == Entry::Signalled {
                guest.world.scheduler.wake(tid);
            }
            return Ok(());
        };
        let outcome = guest.conclude(pending, result)?;
        self.record_outside(tid, outcome)
    }

    fn record_outside(&mut self, tid: Tid, outcome: Outcome) -> Result<()> {
        // A lone thread finds the same whenever it looks; with company, the moment decides the order of turns.
        if matches!(outcome, Outcome::Done(_)) && !self.world.is_lone() {
            self.world.hazard(Hazard::OutsideWait);
        }
        self.record_outcome(tid, outcome)
    }

    /// While some threads run, lets the blocked ones see what the outside world has done. Changes nothing if it has
    /// done nothing.
    pub(super) fn sweep(&mut self) -> std::result::Result<(), Error> {
        self.tick()?;
        self.world.sweep_due = false;
        let start = Instant::now();
        if start < self.next_sweep || self.world.thread_count == 1 {
            return Ok(());
        }
        self.collect_statuses()?;
        for (tid, _) in self.world.parked.clone() {
            self.with_thread(tid, |tracer| tracer.retry(tid))?;
        }
        self.look_for_signals();
        self.look_at_shared_futexes();
        // With thousands of blocked threads, this must not become all that the tracer does.
        self.next_sweep = Instant::now() + start.elapsed() * 20;
        Ok(())
    }

    fn retry(&mut self, tid: Tid) -> Result<()> {
        if self.world.scheduler.is_runnable(tid) || !self.is_at_hand(tid) {
            return Ok(());
        }
        let mut guest = self.guest(tid);
        match guest.thread.call.take_if(|pending| matches!(pending.wait, Wait::Kernel(_))) {
            Some(pending) => guest.attempt(pending).and_then(|outcome| self.record_outside(tid, outcome)),
            None => Ok(()),
        }
    }

    /// Finds signals that have come for processes whose threads are all off the schedule.
    fn look_for_signals(&mut self) -> bool {
        let before = self.world.effects.len();
        for process in self.order.iter().map(|id| &self.processes[id]) {
            if process.threads.iter().any(|&tid| self.world.scheduler.is_runnable(tid)) {
                continue;
            }
            let takers = process.threads.iter().filter(|&&tid| self.is_at_hand(tid));
            let blocked = takers.fold(SignalSet::ALL, |all, tid| SignalSet(all.0 & self.threads[tid].tracee.mask.0));
            let pending = SignalSet(procfs::signals(process.threads[0], &["ShdPnd"]).0 & !blocked.0);
            let effective = pending.iter().filter(|&signal| !process.traits.actions.discard(signal));
            self.world.effects.extend(effective.map(|signal| Effect::Signalled(Target::Process(process.id), signal)));
        }
        self.world.effects.len() > before
    }

    /// An outsider's wake goes to the kernel, where no thread of the tree sleeps. Memory with no name is the tree's own.
    fn look_at_shared_futexes(&mut self) -> bool {
        let is_idle = !self.threads.keys().any(|&tid| self.world.scheduler.is_runnable(tid));
        let woke = is_idle
            && self.world.wake_changed_futexes(|key, _| matches!(key, Key::Shared(file, _) if file.device != 0));
        if woke {
            self.world.hazard(Hazard::OutsideWait);
        }
        woke
    }

    /// Deals with threads that were killed or continued while they were not running.
    fn collect_statuses(&mut self) -> std::result::Result<(), Error> {
        if let Some(last) = self.last {
            self.with_thread(last, |tracer| tracer.guest(last).thread.tracee.stop())?;
        }
        while let Some((tid, status)) = self.world.waiter.poll(None) {
            match status {
                Status::Ended(ending) if tid == self.root && !self.threads.contains_key(&tid) => {
                    self.ending = Some(ending)
                }
                _ => self.with_thread(tid, |tracer| {
                    tracer.guest(tid).thread.tracee.note(status)?;
                    tracer.continued(tid, status)
                })?,
            }
        }
        Ok(())
    }

    /// Passes on a signal that was sent to the tracer.
    pub(super) fn forward(&mut self, info: SignalInfo) {
        let signal = info.signal();
        self.stop_requested |= is_stop_request(signal);
        // The terminal, and a program that signals its own group, have reached the program already.
        let is_aimed_at_us = info.sender().is_some_and(|sender| !self.processes.contains_key(&sender));
        let targets = match self.processes.contains_key(&self.root) {
            true if is_aimed_at_us => vec![self.root],
            true => Vec::new(),
            false => self.order.clone(),
        };
        for id in targets {
            let is_stopped = self.processes[&id]
                .threads
                .iter()
                .any(|tid| matches!(self.threads[tid].tracee.state, State::Listening));
            if signal != Signal::CONT || is_stopped {
                self.world.hazard(Hazard::OutsideSignal);
                signal.send(id);
                self.world.effects.push(Effect::Signalled(Target::Process(id), signal));
            }
        }
    }

    pub(super) fn has_stop_request(&mut self) -> bool {
        self.world.effects.extend(std::iter::from_fn(|| self.world.waiter.take_signal()).map(Effect::Outside));
        self.world
            .effects
            .iter()
            .any(|effect| matches!(effect, Effect::Outside(info) if is_stop_request(info.signal())))
    }

    /// Stops as the program has, so that the shell gets the terminal back.
    pub(super) fn stop_self(&mut self, signal: Signal) {
        self.has_stop_request();
        self.world.effects.retain(|effect| !matches!(effect, Effect::Outside(info) if is_stop_request(info.signal())));
        self.stop_requested = false;
        self.world.session.stopping();
        let set = SignalSet::default().with(signal);
        signal.send(Tid::this());
        set.apply(libc::SIG_UNBLOCK);
        set.apply(libc::SIG_BLOCK);
    }
}

fn is_stop_request(signal: Signal) -> bool {
    [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU].contains(&signal.0)
}

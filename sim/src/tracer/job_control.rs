//! Stopping and continuing, and the signals that the tracer itself gets.

use super::Tracer;
use crate::Hazard;
use crate::error::{Error, Result};
use crate::monitor::{Effect, Target};
use crate::os::ptrace::Until;
use crate::os::signal::{Signal, SignalInfo, SignalSet};
use crate::os::waiter::Status;
use crate::os::{Tid, procfs};
use crate::parked::Channel;
use crate::tracee::State;

impl Tracer<'_> {
    /// Brings all threads into the group stop that one of them has begun, which tells the parent.
    pub(super) fn stop_process(&mut self, id: Tid, signal: Signal) -> std::result::Result<(), Error> {
        let mut has_stopped = false;
        for tid in self.processes.get(&id).map(|process| process.threads.clone()).unwrap_or_default() {
            self.with_thread(tid, |tracer| {
                if tracer.is_at_hand(tid) {
                    tracer.recall_resident(tid)?;
                    has_stopped |= tracer.guest(tid).thread.tracee.join_group_stop()?;
                }
                Ok(())
            })?;
        }
        if has_stopped {
            self.tell_parent(procfs::parent(id));
            // A stop by SIGSTOP is not the shell's business, unless it is the program's answer to Ctrl-Z.
            if id == self.root && (signal != Signal::STOP || self.stop_requested || self.has_stop_request()) {
                self.stop_self(signal);
            }
        }
        Ok(())
    }

    pub(super) fn await_continuation(&mut self, threads: &[Tid]) -> Result<()> {
        let is_stopped = |tid: &&Tid| matches!(self.threads[*tid].tracee.state, State::Listening);
        // The first thread to go on takes the signal, which is all that shows that it has been sent.
        let continued: Vec<_> = threads.iter().filter(is_stopped).filter(|&&tid| !procfs::stays_stopped(tid)).collect();
        for &tid in continued {
            let status = self.guest(tid).thread.tracee.wait()?;
            self.continued(tid, status)?;
        }
        Ok(())
    }

    /// Deals with the status of a thread that was in a group stop.
    pub(super) fn continued(&mut self, tid: Tid, status: Status) -> Result<()> {
        let guest = self.guest(tid);
        if matches!(status, Status::GroupStop(_)) {
            return guest.thread.tracee.resume(Until::Continued, None);
        }
        // The parent is told as the thread goes on.
        guest.thread.tracee.probe()?;
        guest.world.time.scheduler.wake(tid);
        let process = guest.process.id;
        self.tell_parent(procfs::parent(process));
        Ok(())
    }

    /// A child of `parent` has stopped, continued or ended.
    pub(super) fn tell_parent(&mut self, parent: Option<Tid>) {
        self.world.disturb(Some(Channel::Children));
        self.world
            .monitor
            .effects
            .extend(parent.map(|parent| Effect::Signalled(Target::Process(parent), Signal::CHLD)));
    }

    /// Passes on a signal that was sent to the tracer.
    pub(super) fn forward(&mut self, info: SignalInfo) {
        let signal = info.signal();
        self.stop_requested |= is_stop_request(signal);
        // The terminal, and a program that signals its own group, have reached the program already.
        let is_member = |sender| self.processes.contains_key(&sender) || self.unfollowed.contains(&sender);
        let is_aimed_at_us = info.sender().is_some_and(|sender| !is_member(Tid::from_raw(sender)));
        if self.awaits_root() {
            if is_aimed_at_us {
                signal.send(self.root);
            }
            if is_stop_request(signal) {
                self.stop_self(signal);
            }
            return;
        }
        let targets = match self.processes.contains_key(&self.root) {
            true if is_aimed_at_us => vec![self.root],
            true => Vec::new(),
            false => self.order.clone(),
        };
        for id in targets {
            let threads = &self.processes[&id].threads;
            let is_stopped = threads.iter().any(|tid| matches!(self.threads[tid].tracee.state, State::Listening));
            // A stopped process would answer SIGTERM only once it is continued.
            let continues = is_stopped && [Signal::CONT, Signal::TERM].contains(&signal);
            for signal in
                Some(signal).filter(|&it| it != Signal::CONT).into_iter().chain(continues.then_some(Signal::CONT))
            {
                self.note_outside_event(Hazard::OutsideSignal);
                signal.send(id);
                self.world.monitor.effects.push_back(Effect::Signalled(Target::Process(id), signal));
            }
        }
    }

    fn has_stop_request(&mut self) -> bool {
        self.world.monitor.take_signals();
        self.world.monitor.effects.iter().any(is_outside_stop_request)
    }

    /// Stops as the program has, so that the shell gets the terminal back.
    fn stop_self(&mut self, signal: Signal) {
        self.world.monitor.take_signals();
        self.world.monitor.effects.retain(|effect| !is_outside_stop_request(effect));
        self.stop_requested = false;
        self.world.monitor.session.stopping();
        let set = SignalSet::default().with(signal);
        signal.send(Tid::this());
        set.apply(libc::SIG_UNBLOCK);
        set.apply(libc::SIG_BLOCK);
    }
}

fn is_outside_stop_request(effect: &Effect) -> bool {
    matches!(effect, Effect::Outside(info) if is_stop_request(info.signal()))
}

fn is_stop_request(signal: Signal) -> bool {
    [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU].contains(&signal.0)
}

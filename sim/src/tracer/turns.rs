//! The end of one thread's turn and the start of another's.

use super::Tracer;
use crate::error::{Error, Result};
use crate::os::Tid;
use crate::os::registers::Call;
use crate::sleep;
use crate::space::{overlap, pages};
use crate::syscalls::{Entry, Pending, Treatment};
use crate::tracee::State;
use crate::world::Guest;

impl Tracer<'_> {
    /// Ends a thread's turn: its records are consumed, and it stops polling the mailbox.
    pub(super) fn set_aside(&mut self, tid: Tid, next: Option<Tid>) -> Result<()> {
        let is_at_hand = self.is_at_hand(tid);
        let mut guest = self.guest(tid);
        guest.sync()?;
        let may_sleep = guest.process.engine.is_polling();
        if let Some(next) = next.filter(|_| is_at_hand && may_sleep)
            && let [Some(thread), Some(successor)] = self.threads.get_disjoint_mut([&tid, &next])
        {
            sleep::hand_over(&mut thread.tracee, &mut successor.tracee)?;
            let is_waking = matches!(successor.tracee.state, State::Waking(_));
            if is_waking || matches!(successor.tracee.state, State::Waiting(_)) {
                self.last = Some(next);
            }
            if is_waking {
                // The first thread is asleep, and needs nothing more.
                return Ok(self.with_thread(next, |tracer| tracer.begin_turn_early(next))?);
            }
        }
        let mut guest = self.guest(tid);
        if is_at_hand && !matches!(guest.thread.tracee.state, State::Running | State::Asleep(_)) {
            guest.stop()?;
        }
        if guest.thread.tracee.signal().is_some() {
            guest.world.time.scheduler.wake(tid);
        }
        Ok(())
    }

    /// Sees a waking thread to the mailbox. If its turn begins with another try of a call, it finds the order there.
    fn begin_turn_early(&mut self, tid: Tid) -> Result<()> {
        let Guest { thread, world, .. } = self.guest(tid);
        let retries = thread.call.as_ref().and_then(Pending::kernel_wait).is_some_and(|wait| wait.can_be_remote());
        // All that the run loop would do first.
        let is_next = world.monitor.effects.is_empty()
            && !(world.parked.are_residents_unsettled || world.monitor.sweep_due || world.options.report_runnables);
        if retries && is_next {
            self.advance(tid)?;
        }
        sleep::await_waking(&mut self.guest(tid).thread.tracee)
    }

    /// Begins a thread's turn, or goes on with it.
    pub(super) fn take_up(&mut self, tid: Tid) -> Result<()> {
        self.last = Some(tid);
        let guest = self.guest(tid);
        if std::mem::replace(&mut guest.process.observed, guest.thread.number) != guest.thread.number {
            guest.process.observer.thread_switched(guest.thread.number);
        }
        sleep::wake(&mut guest.thread.tracee, &guest.process.engine.port)?;
        self.recall_resident(tid)
    }

    /// Tells the observers of the threads that have been woken or blocked.
    pub(super) fn report_runnables(&mut self) -> std::result::Result<(), Error> {
        let changed = self.world.time.scheduler.take_changes();
        if let Some(last) = self.last.filter(|_| !changed.is_empty()) {
            self.with_thread(last, |tracer| tracer.guest(last).sync())?;
        }
        changed.into_iter().try_for_each(|tid| {
            self.with_thread(tid, |tracer| {
                let guest = tracer.guest(tid);
                let is_runnable = guest.world.time.scheduler.is_runnable(tid);
                guest.process.observer.thread_runnable(guest.thread.number, is_runnable);
                Ok(())
            })
        })
    }

    /// Stops the sleeping threads of the caller's process, if its call could move their code or filter their calls.
    pub(super) fn prepare_sleepers(&mut self, caller: Tid, call: Call) -> std::result::Result<(), Error> {
        let process = self.guest(caller).process;
        let is_in_the_way = match (Entry::of(call.number).treatment, call.number) {
            (_, libc::SYS_seccomp | libc::SYS_mremap) => true,
            (Treatment::Memory, _) => {
                overlap(&pages(call.address(0), call.args[1]), &process.engine.port.arena.range())
            }
            _ => false,
        };
        let id = process.id;
        if is_in_the_way { self.stop_sleepers(id) } else { Ok(()) }
    }

    pub(super) fn stop_sleepers(&mut self, id: Tid) -> std::result::Result<(), Error> {
        let threads = self.processes.get(&id).map_or(&[][..], |process| &process.threads).iter().copied();
        let sleepers: Vec<_> =
            threads.filter(|tid| matches!(self.threads[tid].tracee.state, State::Asleep(_))).collect();
        sleepers.into_iter().try_for_each(|tid| self.with_thread(tid, |tracer| tracer.sleeper_stopped(tid)))
    }

    /// Takes over a thread that was asleep. It may hold a `SIGSTOP`, which cannot be blocked.
    pub(super) fn sleeper_stopped(&mut self, tid: Tid) -> Result<()> {
        self.guest(tid).stop()?;
        self.wake_for_handler(tid)
    }
}

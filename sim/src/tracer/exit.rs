//! The ends of threads and processes.

use super::Tracer;
use crate::Ending;
use crate::error::{Error, Halt, Result};
use crate::os::ptrace::{self, Until};
use crate::os::registers::Call;
use crate::os::signal::Signal;
use crate::os::waiter::Status;
use crate::os::{Tid, procfs};
use crate::process::Thread;
use crate::timers::{ClockId, TimerId};
use crate::tracee::State;
use crate::world::World;
use std::time::{Duration, Instant};

impl Tracer<'_> {
    pub(super) fn exit(&mut self, tid: Tid, call: Call) -> Result<()> {
        let mut guest = self.guest(tid);
        guest.sync()?;
        let (id, is_last) = (guest.process.id, call.number == libc::SYS_exit_group || guest.process.threads.len() == 1);
        let cleared = guest.thread.clear_tid.map(|address| guest.futex_key(address, false));
        guest.stop()?;
        match guest.inject(call) {
            Err(Halt::Gone) if !is_last => {}
            // Only a seccomp filter makes the call return.
            result => return result.and(Err(Halt::Gone)),
        }
        // The kernel releases the thread's futexes on its way out. A first thread is reaped only with its process.
        guest.thread.tracee.resume(Until::Signal, None)?;
        if tid != id {
            guest.world.waiter.wait(tid);
        }
        while !procfs::is_dead(tid) {
            guest.world.waiter.doze(Duration::from_micros(50));
        }
        let number = self.remove_thread(tid).number;
        self.process(id).observer.thread_ended(number)?;
        if let Some(key) = cleared {
            self.world.wake_futex(key, 1, u32::MAX);
        }
        self.world.wake_heirs(tid);
        Ok(())
    }

    pub(super) fn remove_thread(&mut self, tid: Tid) -> Thread {
        let mut guest = self.guest(tid);
        if let Some(pending) = guest.thread.call.take() {
            guest.end_wait(&pending);
        }
        guest.process.threads.retain(|&other| other != tid);
        self.world.scheduler.block(tid);
        self.world.thread_count -= 1;
        self.world.cpu_times.remove(&ClockId::Thread(tid));
        self.call_starts.remove(&tid);
        self.last.take_if(|last| *last == tid);
        self.threads.remove(&tid).expect("the thread was alive")
    }

    /// Sees a dying process out, and finishes its observer.
    pub(super) fn bury(&mut self, id: Tid) -> std::result::Result<(), Error> {
        let threads = self.processes.get(&id).map(|process| process.threads.clone()).unwrap_or_default();
        let running = self.last.filter(|last| threads.contains(last));
        let synced = running.map_or(Ok(()), |tid| self.guest(tid).sync());
        let parent = procfs::parent(id);
        let reported = self
            .threads
            .get(&id)
            .and_then(|leader| if let State::Ended(ending) = leader.tracee.state { Some(ending) } else { None });
        let ending = reported.or_else(|| self.reap(id));
        if id == self.root {
            self.ending = ending;
            self.orphan_notice = Some(Instant::now() + Duration::from_secs(2));
        }
        threads.iter().for_each(|&tid| drop(self.remove_thread(tid)));
        threads.iter().for_each(|&tid| self.world.wake_heirs(tid));
        self.world.disturb(None);
        self.tell_parent(parent);
        self.retire(id)?;
        if let Err(Halt::Failed(error)) = synced { Err(error) } else { Ok(()) }
    }

    /// Kills a process if it is not dying already, and waits for all of its threads.
    pub(super) fn reap(&mut self, id: Tid) -> Option<Ending> {
        let threads = procfs::threads(id);
        if !threads.iter().any(|&tid| procfs::is_traced_by_us(tid)) {
            return None;
        }
        Signal::KILL.send(id);
        for &tid in &threads {
            let _ = ptrace::resume(tid, Until::Signal, None);
        }
        loop {
            match self.world.waiter.wait_among(|tid| threads.binary_search(&tid).is_ok()) {
                (tid, Status::Ended(ending)) if tid == id => return Some(ending),
                (tid, _) => drop(ptrace::resume(tid, Until::Signal, None)),
            }
        }
    }

    /// Forgets a process that has no threads any more.
    pub(super) fn retire(&mut self, id: Tid) -> std::result::Result<(), Error> {
        let Some(mut process) = self.processes.remove(&id) else { return Ok(()) };
        self.order.retain(|&other| other != id);
        self.world.delete_timers(
            |timer| matches!(timer, TimerId::Interval(owner, _) | TimerId::Posix(owner, _) if owner == id),
        );
        let time = self.world.cpu_times.remove(&ClockId::Process(id)).unwrap_or_default();
        self.world.ended.insert(id, time + process.traits.children_time);
        if let Some(parent) = process.leave_space().filter(|parent| self.threads.contains_key(parent)) {
            self.world.scheduler.wake(parent);
        }
        drop(process.engine);
        process.observer.finish().map_err(Error::Observer)
    }

    /// After an error: kills what is left, and keeps what has been measured as far as that still works.
    pub(super) fn abandon(&mut self) {
        for id in self.order.clone() {
            let _ = self.bury(id);
        }
        if self.ending.is_none() {
            Signal::KILL.send(self.root);
            self.reap(self.root);
        }
    }
}

impl World<'_> {
    /// Wakes the threads that wait for a robust lock which the kernel has released for a dead owner.
    pub(super) fn wake_heirs(&mut self, owner: Tid) {
        self.wake_changed_futexes(|_, sleeper| sleeper.value & libc::FUTEX_TID_MASK == owner.as_raw() as u32);
    }
}

//! The ends of threads and processes.

use super::Tracer;
use crate::error::{Error, Halt, Result};
use crate::futexes::Key;
use crate::monitor::Effect;
use crate::os::ptrace::{self, Until};
use crate::os::registers::Call;
use crate::os::signal::Signal;
use crate::os::waiter::Status;
use crate::os::{Tid, procfs};
use crate::process::Thread;
use crate::syscalls;
use crate::timers::ClockId;
use crate::tracee::State;
use crate::{Ending, Hazard};
use std::time::{Duration, Instant};

const KILLED_FROM_OUTSIDE: &str = "was killed by a SIGKILL from outside, as when memory runs out, so its profile holds \
                                   only what it had done until then";

impl Tracer<'_> {
    pub(super) fn exit(&mut self, tid: Tid, call: Call) -> Result<()> {
        let mut guest = self.guest(tid);
        guest.sync()?;
        let (id, is_last) = (guest.process.id, call.number == libc::SYS_exit_group || guest.process.threads.len() == 1);
        let cleared = guest.thread.traits.clear_tid.map(|address| Key::of(&guest.process.space, address, false));
        self.relabel_locks(&[tid], true);
        let mut guest = self.guest(tid);
        let is_alone = guest.process.threads.len() == 1 && tid == id && !guest.world.ids.is_init(id);
        let attempt = crate::remote::attempt(&mut guest.thread.tracee, call);
        match attempt.and_then(|_| guest.stop()).and_then(|()| guest.thread.tracee.inject(call)) {
            Err(Halt::Gone) if !is_last => {}
            Err(Halt::Gone) if is_alone => {
                // The kernel can free the process while the tracer looks it up.
                let _ = ptrace::resume(tid, Until::Signal, None);
                return Err(Halt::Gone);
            }
            // Only a seccomp filter makes the call return.
            result => return result.and(Err(Halt::Gone)),
        }
        // The kernel releases the thread's futexes on its way out. A first thread is reaped only with its process.
        guest.thread.tracee.resume(Until::Signal, None)?;
        if tid == id || !matches!(guest.world.monitor.waiter.wait(tid), Some(Status::Ended(_))) {
            self.await_death(tid);
        }
        let number = self.remove_thread(tid).number;
        self.process(id).observer.thread_ended(number)?;
        if let Some(key) = cleared {
            self.world.futexes.wake(key, 1, u32::MAX, &mut self.world.time.scheduler);
        }
        self.release_locks(&[tid]);
        Ok(())
    }

    fn await_death(&self, tid: Tid) {
        let (waiter, start) = (&self.world.monitor.waiter, Instant::now());
        while !procfs::is_dead(tid) && !self.is_held_by_namespace(tid) && !waiter.gives_up(start) {
            waiter.doze(Duration::from_micros(50));
        }
    }

    /// The first process of a PID namespace cannot end before the others have been waited for, by parents that may be
    /// outside the namespace and have yet to run.
    fn is_held_by_namespace(&self, id: Tid) -> bool {
        self.world.ids.is_init(id) && procfs::threads(id).into_iter().any(procfs::is_asleep)
    }

    /// Gives the robust locks of threads their real ids, which the kernel releases them by, or their virtual ones again.
    pub(super) fn relabel_locks(&self, threads: &[Tid], to_real: bool) {
        for thread in threads.iter().map(|tid| &self.threads[tid]) {
            let (shown, own) = (self.world.ids.shown(thread.id), self.world.ids.own(thread.id));
            if let Some(list) = thread.traits.robust_list.filter(|_| shown != own) {
                let (from, to) = if to_real { (shown, own) } else { (own, shown) };
                syscalls::relabel_robust_locks(&thread.tracee.memory(), list, from, to);
            }
        }
    }

    /// Passes on the locks of threads that have ended.
    pub(super) fn release_locks(&mut self, threads: &[Tid]) {
        for &tid in threads {
            self.world.futexes.release_locks_of(self.world.ids.shown(tid) as u32, &mut self.world.time.scheduler);
        }
    }

    pub(super) fn remove_thread(&mut self, tid: Tid) -> Thread {
        let mut guest = self.guest(tid);
        if let Some(pending) = guest.thread.call.take() {
            syscalls::interrupt(&mut guest, &pending);
        }
        guest.world.parked.remove(tid);
        guest.world.futexes.remove(tid);
        guest.process.threads.retain(|&other| other != tid);
        self.world.time.scheduler.block(tid);
        self.world.thread_count -= 1;
        self.world.time.cpu_times.remove(&ClockId::Thread(tid));
        self.call_starts.remove(&tid);
        self.frame_models.remove(&tid);
        self.last.take_if(|last| *last == tid);
        self.threads.remove(&tid).expect("the thread was alive")
    }

    /// Sees a dying process out, and finishes its observer.
    pub(super) fn end_process(&mut self, id: Tid) -> std::result::Result<(), Error> {
        let threads = self.processes.get(&id).map(|process| process.threads.clone()).unwrap_or_default();
        let running = self.last.filter(|last| threads.contains(last));
        let synced = running.map_or(Ok(()), |tid| self.guest(tid).sync());
        let members: Vec<_> = self.order.iter().rev().copied().filter(|&it| self.world.ids.ends_with(it, id)).collect();
        for member in members {
            self.processes.entry(member).and_modify(|process| process.traits.expects_kill = true);
            self.end_process(member)?;
        }
        self.relabel_locks(&threads, true);
        let parent = procfs::parent(id);
        let reported = self
            .threads
            .get(&id)
            .and_then(|leader| if let State::Ended(ending) = leader.tracee.state { Some(ending) } else { None });
        let ending = reported.or_else(|| self.reap(id));
        if id == self.root && !self.unfollowed.contains(&id) {
            self.end_root(ending);
        }
        if ending == Some(Ending::Killed(libc::SIGKILL)) && !self.expects_kill(id) {
            self.note_outside_event(Hazard::OutsideSignal);
            self.world.monitor.warn(id, &format!("process {id} {KILLED_FROM_OUTSIDE}"));
        }
        threads.iter().for_each(|&tid| drop(self.remove_thread(tid)));
        self.release_locks(&threads);
        self.world.disturb(None);
        self.tell_parent(parent);
        self.forget_process(id, matches!(ending, Some(Ending::Exited(_))))?;
        if let Err(Halt::Failed(error)) = synced { Err(error) } else { Ok(()) }
    }

    fn expects_kill(&self, id: Tid) -> bool {
        let is_kill = |effect: &Effect| matches!(effect, Effect::Signalled(_, Signal::KILL));
        self.processes.get(&id).is_none_or(|it| it.traits.expects_kill)
            || self.world.monitor.effects.iter().any(is_kill)
    }

    pub(super) fn end_root(&mut self, ending: Option<Ending>) {
        self.ending = ending;
        self.orphan_notice = Some(Instant::now() + Duration::from_secs(2));
    }

    /// Kills a process if it is not dying already, and waits for all of its threads.
    pub(super) fn reap(&mut self, id: Tid) -> Option<Ending> {
        let is_init = self.world.ids.is_init(id);
        let threads: Vec<_> = procfs::threads(id).into_iter().filter(|&tid| procfs::is_traced_by_us(tid)).collect();
        if threads.is_empty() && !(is_init && self.processes.contains_key(&id)) {
            return None;
        }
        Signal::KILL.send(id);
        for &tid in &threads {
            let _ = ptrace::resume(tid, Until::Signal, None);
        }
        // The first thread is reported last. It is missing only if it has been let go to fault.
        let mut left = threads.len();
        while left > 0 {
            let is_own = |tid| threads.binary_search(&tid).is_ok();
            match self.world.monitor.waiter.wait_among(is_own, || self.is_held_by_namespace(id))? {
                (tid, Status::Ended(ending)) if tid == id => return Some(ending),
                (_, Status::Ended(_)) => left -= 1,
                (tid, _) => drop(ptrace::resume(tid, Until::Signal, None)),
            }
        }
        self.await_death(id);
        None
    }

    /// Forgets a process that has no threads any more. One that has crashed may have damaged its arena.
    pub(super) fn forget_process(&mut self, id: Tid, is_sound: bool) -> std::result::Result<(), Error> {
        let Some(mut process) = self.processes.remove(&id) else { return Ok(()) };
        self.order.retain(|&other| other != id);
        self.world.time.end_process(id, process.traits.children_time);
        if let Some(parent) = process.leave_space().filter(|parent| self.threads.contains_key(parent)) {
            self.world.time.scheduler.wake(parent);
        }
        let engine = Some(process.engine).filter(|_| is_sound && !self.processes.is_empty());
        process.observer.finish().map_err(Error::Observer)?;
        engine
            .and_then(|it| it.retire(&mut *process.observer))
            .into_iter()
            .for_each(|spare| self.world.spares.add(spare));
        Ok(())
    }

    /// After an error: kills what is left, and keeps what has been measured as far as that still works.
    pub(super) fn abandon(&mut self) {
        for id in self.order.clone() {
            self.processes.entry(id).and_modify(|process| process.traits.expects_kill = true);
            let _ = self.end_process(id);
        }
        if self.ending.is_none() {
            Signal::KILL.send(self.root);
            self.reap(self.root);
        }
    }
}

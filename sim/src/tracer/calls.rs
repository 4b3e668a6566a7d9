//! Takes the running thread through a system call.

use super::Tracer;
use crate::descriptors::changes_flags;
use crate::engine::Stop;
use crate::error::{Halt, Result};
use crate::os::registers::Call;
use crate::os::{Tid, procfs};
use crate::seccomp::Verdict;
use crate::syscalls::{self, Entry, Outcome, Pending, Treatment, Wait};
use std::time::Instant;

impl Tracer<'_> {
    /// Deals with what a thread has come back for, and with each system call that follows at once.
    pub(super) fn handle(&mut self, tid: Tid, mut stop: Stop) -> Result<()> {
        while let Stop::SystemCall(restart) = stop {
            let call = self.threads[&tid].tracee.registers.call();
            self.prepare_sleepers(tid, call)?;
            self.prepare_residents(tid, call)?;
            let thread = self.threads.get_mut(&tid).ok_or(Halt::Gone)?;
            if thread.tracee.signal().is_some() && call.number != libc::SYS_rt_sigreturn
                || !self.world.monitor.effects.is_empty()
                || self.world.parked.are_residents_unsettled
            {
                thread.call = Some(Pending { wait: Wait::Unstarted, alarm: None, restart });
                return Ok(());
            }
            if self.world.config.time_system_calls {
                self.call_starts.entry(tid).or_insert_with(|| (Instant::now(), procfs::cpu_time(tid)));
            }
            stop = match self.begin_call(tid, call)? {
                Some(Outcome::Pass(mask)) => {
                    let allowance = self.allowance(tid)?;
                    self.guest(tid).runner().pass(allowance, mask)?
                }
                Some(outcome) => return self.record_outcome(tid, outcome),
                None => return Ok(()),
            };
        }
        if self.threads[&tid].tracee.is_running() {
            self.await_page(tid);
        }
        Ok(())
    }

    /// Returns `None` for a call that has no result.
    fn begin_call(&mut self, tid: Tid, call: Call) -> Result<Option<Outcome>> {
        if Entry::of(call.number).treatment == Treatment::Setting {
            self.frame_models.remove(&tid);
        }
        if changes_flags(call) {
            self.processes.values_mut().for_each(|process| process.traits.descriptors.end_period());
        }
        let mut guest = self.guest(tid);
        // A supervisor could let these go on behind the tracer's back.
        let is_tracers = matches!(Entry::of(call.number).treatment, Treatment::Lifetime | Treatment::Memory);
        match guest.thread.traits.filters.judge(call, guest.thread.tracee.registers.pc()) {
            Verdict::Allow => {}
            Verdict::Ask if is_tracers => {}
            Verdict::KillThread | Verdict::Forbid if guest.process.threads.len() > 1 => {
                return self.exit(tid, Call::new(libc::SYS_exit, &[])).map(|()| None);
            }
            Verdict::Forbid => {
                guest.process.traits.expects_kill = true;
                return Err(Halt::Gone);
            }
            Verdict::Ask | Verdict::Refuse | Verdict::KillThread => {
                return syscalls::filtered(&mut guest, call).map(Some);
            }
        }
        let call = syscalls::admit(&mut guest, call)?;
        match call.number {
            libc::SYS_clone | libc::SYS_fork | libc::SYS_vfork => self.spawn(tid, call).map(Some),
            libc::SYS_execve | libc::SYS_execveat => self.execve(tid, call),
            libc::SYS_exit | libc::SYS_exit_group => self.exit(tid, call).map(|()| None),
            libc::SYS_rt_sigreturn => self.sigreturn(tid, call).map(|()| None),
            libc::SYS_kill | libc::SYS_tkill | libc::SYS_tgkill if self.raise(tid, call)? => Ok(None),
            _ => syscalls::begin(&mut self.guest(tid), call).map(Some),
        }
    }

    /// Completes a thread's call, or takes the thread off the schedule.
    pub(super) fn record_outcome(&mut self, tid: Tid, outcome: Outcome) -> Result<()> {
        let started = matches!(outcome, Outcome::Done(_)).then(|| self.call_starts.remove(&tid)).flatten();
        let mut guest = self.guest(tid);
        match outcome {
            Outcome::Done(result) => syscalls::complete(&mut guest, result)?,
            Outcome::Pass(_) => guest.thread.call = Some(Pending::of(Wait::Unstarted)),
            Outcome::Blocked(pending) => guest.thread.call = Some(pending),
        }
        let time = &mut guest.world.time;
        let waits = |pending: &Pending| !matches!(pending.wait, Wait::Unstarted) && !pending.has_expired(time);
        if guest.thread.call.as_ref().is_some_and(waits) && guest.thread.tracee.signal().is_none() {
            time.scheduler.block(tid);
        } else {
            time.scheduler.wake(tid);
        }
        if let Some((wall, cpu)) = started.filter(|_| guest.process.observed == guest.thread.number) {
            guest.sync()?;
            guest.process.observer.system_call(wall.elapsed(), procfs::cpu_time(tid).saturating_sub(cpu));
        }
        Ok(())
    }

    pub(super) fn share_filters(&mut self, owner: Tid) {
        let Some((process, filters)) = self.threads.get(&owner).map(|it| (it.process, it.traits.filters.clone()))
        else {
            return;
        };
        for thread in self.threads.values_mut().filter(|thread| thread.process == process) {
            (thread.traits.filters, thread.tracee.is_filtered) = (filters.clone(), true);
        }
    }
}

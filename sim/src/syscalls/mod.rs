//! System calls, by family. Those that make or end threads and programs are the tracer's own business.

mod blocking;
mod clocks;
mod descriptors;
mod futex;
mod machine;
mod memory;
mod open;
mod policy;
mod signals;
mod timers;
mod transfers;
mod waits;

pub(crate) use blocking::KernelWait;
pub(crate) use policy::{Conditions, NUMBERS};

use crate::error::Result;
use crate::os::registers::Call;
use crate::os::signal::SignalSet;
use crate::world::Guest;
use events::GuestAddr;
use libc::*;
use schedule::{AlarmId, Nanos};

/// What becomes of a system call if a signal handler interrupts it, as the kernel's own error number for that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Restart(pub(crate) i64);

impl Restart {
    /// It is restarted if the handler has `SA_RESTART`.
    pub(crate) const IF_ASKED: Self = Self(-512);
    pub(crate) const ALWAYS: Self = Self(-513);
    /// It fails with `EINTR`.
    pub(crate) const NEVER: Self = Self(-514);

    /// `None` unless `result` is that of an interrupted call.
    pub(crate) fn of(result: i64) -> Option<Self> {
        match result {
            -513 | -512 => Some(Self(result)),
            -4 | -514 | -516 => Some(Self::NEVER),
            _ => None,
        }
    }
}

/// A system call that has begun and not returned.
pub(crate) struct Pending {
    pub(crate) wait: Wait,
    /// Its timeout.
    pub(crate) alarm: Option<AlarmId>,
    pub(crate) restart: Restart,
}

impl Pending {
    /// A call that has no timeout and has done nothing yet.
    pub(crate) fn of(wait: Wait) -> Self {
        Self { wait, alarm: None, restart: Restart::ALWAYS }
    }
}

pub(crate) enum Wait {
    /// A signal came first.
    Unstarted,
    /// The kernel would block.
    Kernel(Box<KernelWait>),
    Futex,
    /// With the place for the time that remains.
    Sleep(Option<GuestAddr>),
    /// For a child of `vfork`.
    Child,
}

pub(crate) enum Outcome {
    Done(i64),
    /// The call needs no more from the tracer, and leaves this signal mask. It blocks only if the thread is alone.
    Pass(SignalSet),
    Blocked(Pending),
}

impl Outcome {
    /// For a call that the kernel backs out of, untouched, when a signal comes.
    pub(crate) fn done_or_again(result: i64) -> Self {
        if Restart::of(result).is_some() { Self::Blocked(Pending::of(Wait::Unstarted)) } else { Self::Done(result) }
    }
}

fn fail(errno: i32) -> Result<Outcome> {
    Ok(Outcome::Done(-i64::from(errno)))
}

/// The result of a call that only had to write to the program's memory.
fn written(succeeded: bool) -> Result<Outcome> {
    if succeeded { Ok(Outcome::Done(0)) } else { fail(EFAULT) }
}

impl Guest<'_, '_> {
    /// Begins the thread's system call.
    #[expect(non_upper_case_globals, reason = "the kernel's names")]
    pub(crate) fn system_call(&mut self, call: Call) -> Result<Outcome> {
        let (fixed, virtual_clock) = (self.world.machine.is_fixed(), self.world.machine.virtual_clock);
        if self.conditions().passes(call.number) {
            return self.unchanged();
        }
        match call.number {
            SYS_mmap => self.mmap(call),
            SYS_munmap | SYS_mprotect | SYS_pkey_mprotect => self.change_mappings(call),
            SYS_mremap => self.mremap(call),
            SYS_madvise => self.madvise(call),
            SYS_brk => self.brk(call.address(0)),
            SYS_shmat => self.shmat(call),
            SYS_shmdt => self.shmdt(call),

            SYS_futex => self.futex(call),
            SYS_set_tid_address => {
                self.thread.clear_tid = call.pointer(0);
                self.unchanged()
            }
            SYS_sched_yield => {
                self.world.scheduler.end_turn();
                Ok(Outcome::Done(0))
            }
            // Programs fall back to older calls, which the tracer can follow.
            SYS_rseq | SYS_clone3 | SYS_futex_waitv | policy::FUTEX_WAKE..=policy::FUTEX_REQUEUE => fail(ENOSYS),
            SYS_io_uring_setup => fail(ENOSYS),

            SYS_rt_sigaction => self.sigaction(call),
            SYS_rt_sigprocmask => self.sigprocmask(call),
            SYS_kill | SYS_tkill | SYS_tgkill | SYS_rt_sigqueueinfo | SYS_rt_tgsigqueueinfo | SYS_pidfd_send_signal => {
                self.kill(call)
            }

            SYS_clock_gettime | SYS_clock_getres | SYS_gettimeofday | SYS_time | SYS_times | SYS_getrusage => {
                self.read_clock(call)
            }
            SYS_nanosleep | SYS_clock_nanosleep => self.sleep(call),
            SYS_alarm | SYS_setitimer | SYS_getitimer if virtual_clock => self.interval_timer(call),
            SYS_timer_create..=SYS_timer_delete if virtual_clock => self.posix_timer(call),
            SYS_timerfd_create | SYS_timerfd_settime | SYS_timerfd_gettime if virtual_clock => {
                self.descriptor_timer(call)
            }

            SYS_sched_getaffinity | SYS_sched_setaffinity | SYS_getcpu if fixed => self.affinity(call),
            SYS_getrlimit | SYS_setrlimit | SYS_prlimit64 if fixed => self.limits(call),
            SYS_sysinfo => self.sysinfo(call),
            SYS_arch_prctl => self.arch_prctl(call),
            SYS_prctl => self.prctl(call),
            SYS_getrandom => self.getrandom(call),
            SYS_getpid | SYS_getppid => {
                self.world.hazard(crate::Hazard::ProcessId);
                self.unchanged()
            }

            SYS_open | SYS_openat | SYS_openat2 | SYS_creat => self.open(call),
            SYS_close | SYS_close_range | SYS_dup | SYS_dup2 | SYS_dup3 | SYS_fcntl => self.change_descriptors(call),
            _ => self.may_block(call),
        }
    }

    fn unchanged(&self) -> Result<Outcome> {
        Ok(Outcome::Pass(self.thread.tracee.mask))
    }

    /// Carries on with a pending call, whose thread has been woken.
    pub(crate) fn resume_call(&mut self, pending: Pending) -> Result<Outcome> {
        let expired = pending.alarm.is_some_and(|alarm| !self.world.alarms.is_pending(alarm));
        let result = match pending.wait {
            Wait::Unstarted => return self.system_call(self.thread.tracee.registers.call()),
            Wait::Kernel(_) if expired => return self.expire(pending),
            Wait::Kernel(_) => return self.attempt(pending),
            Wait::Futex if !self.world.futexes.is_asleep(self.tid()) => 0,
            Wait::Futex if expired => -i64::from(ETIMEDOUT),
            Wait::Sleep(_) if expired => 0,
            _ => return Ok(Outcome::Blocked(pending)),
        };
        self.end_wait(&pending);
        Ok(Outcome::Done(result))
    }

    /// Ends a pending call for a signal handler. Returns its result, which may ask the kernel for a restart.
    pub(crate) fn interrupt_call(&mut self, pending: Pending) -> i64 {
        let was_woken = matches!(pending.wait, Wait::Futex) && !self.world.futexes.is_asleep(self.tid());
        let left = self.end_wait(&pending);
        match pending.wait {
            Wait::Kernel(wait) => self.abandon(&wait, left).unwrap_or(pending.restart.0),
            Wait::Sleep(Some(remainder)) if !self.memory().write_words(remainder, &clocks::split(left, Nanos(1))) => {
                -i64::from(EFAULT)
            }
            _ if was_woken => 0,
            _ => pending.restart.0,
        }
    }

    /// Takes the thread out of every queue, and returns what was left of its timeout.
    pub(crate) fn end_wait(&mut self, pending: &Pending) -> Nanos {
        let tid = self.tid();
        self.world.futexes.remove(tid);
        self.world.parked.retain(|&(thread, _)| thread != tid);
        let Some(alarm) = pending.alarm else { return Nanos::ZERO };
        self.world.alarms.take(alarm);
        alarm.at() - self.world.now()
    }
}

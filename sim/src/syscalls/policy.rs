//! Which system calls translated code makes without the tracer.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use crate::Hazard;
use crate::world::Guest;
use libc::*;

/// Calls with higher numbers are unknown, and go to the tracer.
pub(crate) const NUMBERS: i64 = 470;
pub(super) const FUTEX_WAKE: i64 = 454;
pub(super) const FUTEX_REQUEUE: i64 = 456;

/// All that decides whether a call passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Conditions {
    lone: bool,
    /// Whether some descriptor is not what the kernel takes it for.
    special_descriptors: bool,
    timed: bool,
    virtual_clock: bool,
    clock_noted: bool,
    pid_noted: bool,
    socket_noted: bool,
}

impl Guest<'_, '_> {
    pub(crate) fn conditions(&self) -> Conditions {
        let world = &self.world;
        Conditions {
            lone: world.is_lone(),
            special_descriptors: !self.process.traits.descriptors.is_empty(),
            timed: world.config.time_system_calls,
            virtual_clock: world.machine.virtual_clock,
            clock_noted: world.has_met(Hazard::RealClock),
            pid_noted: world.has_met(Hazard::ProcessId),
            socket_noted: world.has_met(Hazard::Socket),
        }
    }
}

impl Conditions {
    #[rustfmt::skip]
    pub(crate) fn passes(&self, number: i64) -> bool {
        !self.timed && match number {
            // These neither wait for another thread nor wake one.
            SYS_stat | SYS_fstat | SYS_lstat | SYS_newfstatat | SYS_statx | SYS_statfs | SYS_fstatfs | SYS_access
            | SYS_faccessat | SYS_faccessat2 | SYS_readlink | SYS_readlinkat | SYS_getcwd | SYS_chdir | SYS_fchdir
            | SYS_lseek | SYS_getdents | SYS_getdents64 | SYS_pread64 | SYS_fadvise64 | SYS_getxattr | SYS_lgetxattr
            | SYS_getuid | SYS_geteuid | SYS_getgid | SYS_getegid | SYS_getgroups | SYS_getresuid | SYS_getresgid
            | SYS_getpgrp | SYS_getpgid | SYS_getsid | SYS_umask | SYS_uname | SYS_sigaltstack | SYS_rt_sigpending
            | SYS_set_robust_list | SYS_pipe | SYS_pipe2 | SYS_socket | SYS_socketpair | SYS_eventfd2
            | SYS_epoll_create1 | SYS_getsockname | SYS_getpeername | SYS_getsockopt | SYS_mincore
            | SYS_gettid => true,

            SYS_getpid | SYS_getppid => self.pid_noted,
            SYS_connect | SYS_accept | SYS_accept4 | SYS_bind | SYS_sendto => self.lone && self.socket_noted,
            SYS_read | SYS_readv | SYS_close | SYS_close_range | SYS_dup | SYS_dup2 | SYS_dup3 | SYS_fcntl => {
                self.lone && !self.special_descriptors
            }
            SYS_clock_gettime | SYS_clock_getres | SYS_gettimeofday | SYS_time | SYS_times | SYS_getrusage
            | SYS_alarm | SYS_setitimer | SYS_getitimer | SYS_timer_create..=SYS_timer_gettime | SYS_timer_getoverrun
            | SYS_timer_delete | SYS_timerfd_create | SYS_timerfd_settime | SYS_timerfd_gettime => {
                !self.virtual_clock && self.clock_noted
            }

            SYS_mmap | SYS_munmap | SYS_mprotect | SYS_pkey_mprotect | SYS_mremap | SYS_madvise | SYS_brk | SYS_shmat
            | SYS_shmdt | SYS_futex | SYS_futex_waitv | FUTEX_WAKE..=FUTEX_REQUEUE | SYS_set_tid_address | SYS_rseq
            | SYS_io_uring_setup | SYS_clone | SYS_clone3 | SYS_fork | SYS_vfork | SYS_execve | SYS_execveat | SYS_exit
            | SYS_exit_group | SYS_rt_sigaction | SYS_rt_sigprocmask | SYS_rt_sigreturn | SYS_rt_sigsuspend
            | SYS_rt_sigtimedwait | SYS_nanosleep | SYS_clock_nanosleep | SYS_poll | SYS_ppoll | SYS_select
            | SYS_pselect6 | SYS_epoll_wait | SYS_epoll_pwait | SYS_epoll_pwait2 | SYS_semtimedop | SYS_mq_timedsend
            | SYS_mq_timedreceive | SYS_wait4 | SYS_sched_getaffinity | SYS_sched_setaffinity | SYS_getcpu
            | SYS_getrlimit | SYS_setrlimit | SYS_prlimit64 | SYS_sysinfo | SYS_arch_prctl | SYS_getrandom | SYS_open
            | SYS_openat | SYS_openat2 | SYS_creat | SYS_setsockopt | SYS_prctl => false,

            _ => self.lone && (0..NUMBERS).contains(&number),
        }
    }
}

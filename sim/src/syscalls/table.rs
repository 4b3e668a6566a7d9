//! The one table of system calls: who handles each, when translated code may make it unaided, and what it gives away.
//!
//! A call that is not in it reaches the tracer, and is treated as one that may wait.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use libc::*;
use std::sync::LazyLock;

/// Calls with higher numbers are not in the table.
pub(crate) const NUMBERS: i64 = 470;

// The `libc` crate lacks these.
pub(super) const SYS_io_pgetevents: i64 = 333;
const SYS_cachestat: i64 = 451;
pub(super) const SYS_map_shadow_stack: i64 = 453;
const SYS_futex_wake: i64 = 454;
const SYS_futex_wait: i64 = 455;
const SYS_futex_requeue: i64 = 456;
const SYS_statmount: i64 = 457;
const SYS_listmount: i64 = 458;
const SYS_lsm_get_self_attr: i64 = 459;
const SYS_lsm_set_self_attr: i64 = 460;
const SYS_lsm_list_modules: i64 = 461;
const SYS_setxattrat: i64 = 463;
const SYS_getxattrat: i64 = 464;
const SYS_listxattrat: i64 = 465;
const SYS_removexattrat: i64 = 466;
const SYS_open_tree_attr: i64 = 467;
const SYS_file_getattr: i64 = 468;
const SYS_file_setattr: i64 = 469;

/// What the tracer does with a call. From `Transfer` on, each is a module of this folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Treatment {
    /// The kernel's: it neither waits for another thread nor wakes one.
    Local,
    /// The kernel's: it may wake another thread, but does not wait for one.
    Waking,
    /// The kernel's: it may wait, and then stays there.
    Waiting,
    /// It fails with `ENOSYS`, and programs fall back to older calls that the tracer can follow.
    Refused,
    /// It makes or ends a thread or a program, which the tracer's loop does itself.
    Lifetime,
    Transfer,
    Timeout,
    Descriptor,
    Open,
    Path,
    Folder,
    Memory,
    Futex,
    Signal,
    Clock,
    Timer,
    Machine,
    Setting,
}

/// When translated code may make a call without the tracer. It never does before the call's hazard has been met, in a
/// thread with a seccomp filter, or in a hermetic run if the call is [translated](Entry::is_translated).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Passes {
    Always,
    /// While no thread is parked.
    NoneParked,
    /// While the tree is one thread with no timer.
    Lone,
    OnRealClock,
    OnHostMachine,
    Never,
}

/// What a call may give the program that another run need not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reveals {
    Nothing,
    Id,
    Socket,
    RealClock,
    FolderOrder,
    FileNumbers,
    HostState,
    KernelState,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub(crate) name: &'static str,
    pub(crate) treatment: Treatment,
    pub(super) passes: Passes,
    pub(super) reveals: Reveals,
    /// Whether its first argument is a descriptor, which keeps it from passing if it is marked.
    pub(super) heeds_mark: bool,
    /// The arguments that are ids of processes, threads or groups.
    pub(super) ids: &'static [usize],
    /// The argument that is a path. If it is not the first, the one before is the folder that it starts from.
    pub(super) path: Option<usize>,
    /// Whether a hermetic run has to look at it.
    pub(super) is_translated: bool,
}

impl Entry {
    const UNKNOWN: Self = Self::new(Treatment::Waiting, Passes::Never);

    pub(crate) fn of(number: i64) -> &'static Self {
        usize::try_from(number).ok().and_then(|index| TABLE.get(index)).unwrap_or(&Self::UNKNOWN)
    }

    const fn new(treatment: Treatment, passes: Passes) -> Self {
        let (name, reveals) = ("an unknown call", Reveals::Nothing);
        Self { name, treatment, passes, reveals, heeds_mark: false, ids: &[], path: None, is_translated: false }
    }

    const fn reveals(self, reveals: Reveals) -> Self {
        let is_fixed =
            matches!(reveals, Reveals::Id | Reveals::FolderOrder | Reveals::FileNumbers | Reveals::HostState);
        Self { reveals, is_translated: self.is_translated || is_fixed, ..self }
    }

    const fn unless_marked(self) -> Self {
        Self { heeds_mark: true, ..self }
    }

    const fn ids(self, ids: &'static [usize]) -> Self {
        Self { ids, ..self.translated() }
    }

    const fn path(self, index: usize) -> Self {
        Self { path: Some(index), ..self.translated() }
    }

    const fn translated(self) -> Self {
        Self { is_translated: true, ..self }
    }
}

macro_rules! table {
    ($($entry:expr => [$($call:ident)*];)*) => {{
        let mut table = vec![Entry::UNKNOWN; NUMBERS as usize];
        $(for (number, name) in [$(($call, stringify!($call))),*] {
            let earlier = std::mem::replace(&mut table[number as usize], Entry { name: &name["SYS_".len()..], ..$entry });
            debug_assert_eq!(earlier.name, Entry::UNKNOWN.name, "a call has one entry");
        })*
        table
    }};
}

static TABLE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    use {Passes::*, Reveals::*, Treatment::*};
    let (local, waking, waiting) =
        (Entry::new(Local, Always), Entry::new(Waking, NoneParked), Entry::new(Waiting, Lone));
    let (traced, on_path) = (|treatment| Entry::new(treatment, Never), Entry::new(Path, OnHostMachine));
    table! {
        local => [
            SYS_getcwd SYS_fchdir SYS_lseek SYS_fadvise64 SYS_getuid SYS_geteuid SYS_getgid SYS_getegid SYS_getgroups
            SYS_getresuid SYS_getresgid SYS_umask SYS_rt_sigpending SYS_pipe SYS_pipe2 SYS_socket
            SYS_socketpair SYS_eventfd2 SYS_epoll_create1 SYS_getsockname SYS_getpeername
        ];
        local.path(0) => [SYS_chdir];
        local.reveals(Id) => [SYS_getpid SYS_getppid SYS_gettid SYS_getpgrp SYS_getsockopt];
        local.reveals(Id).ids(&[0]) => [SYS_getpgid SYS_getsid];
        local.reveals(HostState) => [SYS_uname SYS_fstatfs];
        local.reveals(KernelState) => [SYS_mincore];

        waking => [
            SYS_shutdown SYS_listen SYS_fsync SYS_fdatasync SYS_sync SYS_syncfs SYS_sync_file_range SYS_msync
            SYS_ftruncate SYS_fallocate SYS_readahead SYS_mkdir SYS_mkdirat SYS_mknod SYS_mknodat SYS_symlink
            SYS_symlinkat SYS_fchmod SYS_fchown SYS_utime SYS_utimes SYS_futimesat SYS_utimensat SYS_setxattr
            SYS_lsetxattr SYS_fsetxattr SYS_fgetxattr SYS_flistxattr SYS_removexattr SYS_lremovexattr SYS_fremovexattr
            SYS_setxattrat SYS_getxattrat SYS_listxattrat SYS_removexattrat SYS_file_getattr SYS_file_setattr
            SYS_epoll_create SYS_epoll_ctl SYS_eventfd SYS_inotify_init SYS_inotify_init1 SYS_inotify_add_watch
            SYS_inotify_rm_watch SYS_fanotify_init SYS_fanotify_mark SYS_memfd_create SYS_memfd_secret SYS_mq_open
            SYS_mq_unlink SYS_mq_notify SYS_mq_getsetattr SYS_io_setup SYS_io_cancel SYS_mlock SYS_mlock2 SYS_munlock
            SYS_munlockall SYS_mbind SYS_set_mempolicy SYS_get_mempolicy SYS_set_mempolicy_home_node
            SYS_membarrier SYS_sched_get_priority_max SYS_sched_get_priority_min SYS_setgroups SYS_modify_ldt
            SYS_set_thread_area SYS_get_thread_area SYS_iopl SYS_ioperm SYS_chroot SYS_sethostname SYS_setdomainname
            SYS_settimeofday SYS_clock_settime SYS_landlock_create_ruleset SYS_landlock_add_rule
            SYS_landlock_restrict_self SYS_lsm_get_self_attr SYS_lsm_set_self_attr SYS_lsm_list_modules SYS_pidfd_getfd
        ];
        waking.path(0) => [SYS_unlink SYS_rmdir SYS_rename SYS_link SYS_chmod SYS_chown SYS_lchown];
        waking.path(1) => [SYS_unlinkat SYS_renameat SYS_renameat2 SYS_linkat SYS_fchmodat SYS_fchmodat2 SYS_fchownat];
        waking.ids(&[0]) => [
            SYS_sched_setparam SYS_sched_getparam SYS_sched_setscheduler SYS_sched_getscheduler SYS_sched_setattr
            SYS_sched_getattr SYS_sched_rr_get_interval SYS_get_robust_list SYS_pidfd_open SYS_migrate_pages
            SYS_move_pages SYS_process_vm_readv SYS_process_vm_writev
        ];
        waking.ids(&[1]) => [SYS_getpriority SYS_setpriority SYS_ioprio_get SYS_ioprio_set SYS_ptrace];
        waking.ids(&[0, 1]) => [SYS_setpgid SYS_kcmp];
        waking.translated() => [SYS_capget];
        waking.reveals(Id) => [SYS_setsid SYS_semctl SYS_shmctl SYS_msgctl];
        waking.reveals(KernelState) => [
            SYS_semget SYS_shmget SYS_msgget SYS_ustat SYS_sysfs SYS_cachestat SYS_statmount SYS_listmount
            SYS_name_to_handle_at SYS_quotactl SYS_quotactl_fd SYS_bpf SYS_add_key
        ];
        waking.reveals(KernelState).ids(&[1]) => [SYS_perf_event_open];

        waiting => [
            SYS_flock SYS_semop SYS_msgsnd SYS_msgrcv SYS_truncate SYS_open_by_handle_at SYS_io_submit SYS_io_destroy
            SYS_io_uring_enter SYS_io_uring_register SYS_umount2 SYS_pivot_root SYS_open_tree SYS_open_tree_attr
            SYS_move_mount SYS_fsopen SYS_fsconfig SYS_fsmount SYS_fspick SYS_mount_setattr SYS_swapon SYS_swapoff
            SYS_acct SYS_vhangup SYS_reboot SYS_kexec_load SYS_kexec_file_load SYS_init_module SYS_finit_module
            SYS_delete_module SYS_process_madvise SYS_process_mrelease SYS_restart_syscall
        ];
        waiting.path(0) => [SYS_mount];
        waiting.reveals(KernelState) => [SYS_syslog SYS_keyctl SYS_request_key];
        waiting.reveals(Socket) => [SYS_bind];

        traced(Refused) => [
            SYS_rseq SYS_clone3 SYS_futex_waitv SYS_futex_wake SYS_futex_wait SYS_futex_requeue SYS_remap_file_pages
        ];
        traced(Lifetime) => [SYS_exit SYS_exit_group SYS_rt_sigreturn];
        traced(Lifetime).reveals(Id) => [SYS_clone SYS_fork SYS_vfork];
        traced(Lifetime).path(0) => [SYS_execve];
        traced(Lifetime).path(1) => [SYS_execveat];

        Entry::new(Transfer, Always).unless_marked() => [SYS_pread64];
        Entry::new(Transfer, Lone) => [SYS_write SYS_writev SYS_pwrite64 SYS_pwritev SYS_pwritev2 SYS_copy_file_range];
        Entry::new(Transfer, Lone).unless_marked() => [
            SYS_read SYS_readv SYS_preadv SYS_preadv2 SYS_recvfrom SYS_splice SYS_tee SYS_vmsplice
        ];
        Entry::new(Transfer, Lone).unless_marked().translated() => [SYS_recvmsg SYS_recvmmsg];
        Entry::new(Transfer, Lone).reveals(Socket) => [SYS_sendto SYS_sendmmsg];
        Entry::new(Transfer, Lone).reveals(Socket).translated() => [SYS_sendmsg];
        traced(Transfer) => [SYS_sendfile];
        traced(Transfer).reveals(Socket) => [SYS_accept SYS_accept4 SYS_connect];
        traced(Transfer).reveals(Id) => [SYS_setsockopt];

        traced(Timeout) => [
            SYS_poll SYS_ppoll SYS_select SYS_pselect6 SYS_epoll_wait SYS_epoll_pwait SYS_epoll_pwait2 SYS_pause
            SYS_rt_sigsuspend SYS_rt_sigtimedwait SYS_semtimedop SYS_mq_timedsend SYS_mq_timedreceive SYS_io_getevents
            SYS_io_pgetevents
        ];
        traced(Timeout).ids(&[0]) => [SYS_wait4];
        traced(Timeout).ids(&[1]) => [SYS_waitid];

        Entry::new(Descriptor, NoneParked).unless_marked() => [SYS_close SYS_dup];
        Entry::new(Descriptor, Lone).unless_marked().reveals(Id) => [SYS_fcntl];
        Entry::new(Descriptor, NoneParked).translated() => [SYS_signalfd SYS_signalfd4];
        traced(Descriptor) => [SYS_dup2 SYS_dup3 SYS_close_range];

        traced(Open).path(0) => [SYS_open SYS_creat];
        traced(Open).path(1) => [SYS_openat SYS_openat2];
        on_path.path(0) => [SYS_access SYS_getxattr SYS_lgetxattr SYS_listxattr SYS_llistxattr];
        on_path.path(1) => [SYS_faccessat SYS_faccessat2];
        on_path.path(0).reveals(FileNumbers) => [SYS_stat SYS_lstat];
        on_path.path(1).reveals(FileNumbers) => [SYS_newfstatat SYS_statx];
        on_path.path(0).reveals(HostState) => [SYS_statfs];
        on_path.path(0).reveals(Id) => [SYS_readlink];
        on_path.path(1).reveals(Id) => [SYS_readlinkat];
        Entry::new(Path, Always).unless_marked().reveals(FileNumbers) => [SYS_fstat];
        Entry::new(Folder, Always).unless_marked().reveals(FolderOrder) => [SYS_getdents SYS_getdents64];

        traced(Memory) => [
            SYS_mmap SYS_munmap SYS_mprotect SYS_pkey_mprotect SYS_mremap SYS_madvise SYS_brk SYS_shmat SYS_shmdt
            SYS_mlockall SYS_mseal
        ];
        traced(Futex) => [SYS_futex SYS_sched_yield];
        traced(Signal) => [SYS_rt_sigaction SYS_rt_sigprocmask SYS_pidfd_send_signal];
        traced(Signal).ids(&[0]) => [SYS_kill SYS_tkill SYS_rt_sigqueueinfo];
        traced(Signal).ids(&[0, 1]) => [SYS_tgkill SYS_rt_tgsigqueueinfo];

        traced(Clock) => [SYS_nanosleep SYS_clock_nanosleep];
        Entry::new(Clock, OnRealClock).reveals(RealClock) => [
            SYS_clock_gettime SYS_clock_getres SYS_gettimeofday SYS_time SYS_times SYS_getrusage SYS_adjtimex
            SYS_clock_adjtime
        ];
        Entry::new(Timer, OnRealClock).reveals(RealClock).translated() => [
            SYS_alarm SYS_setitimer SYS_getitimer SYS_timer_create SYS_timer_settime SYS_timer_gettime
            SYS_timer_getoverrun SYS_timer_delete SYS_timerfd_create SYS_timerfd_settime SYS_timerfd_gettime
        ];

        traced(Machine) => [
            SYS_getcpu SYS_getrlimit SYS_setrlimit SYS_sysinfo SYS_arch_prctl SYS_getrandom SYS_pkey_alloc SYS_pkey_free
            SYS_map_shadow_stack SYS_io_uring_setup
        ];
        traced(Machine).ids(&[0]) => [SYS_sched_getaffinity SYS_sched_setaffinity SYS_prlimit64];

        traced(Setting) => [
            SYS_prctl SYS_seccomp SYS_personality SYS_userfaultfd SYS_setuid SYS_setgid SYS_setreuid SYS_setregid
            SYS_setresuid SYS_setresgid SYS_setfsuid SYS_setfsgid SYS_capset SYS_unshare SYS_setns SYS_sigaltstack
        ];
        traced(Setting).reveals(Id) => [SYS_set_tid_address];
        Entry::new(Setting, Always).translated() => [SYS_set_robust_list];
        Entry::new(Setting, Lone).reveals(Id) => [SYS_ioctl];
    }
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_that_linux_lacks_or_keeps_for_itself_are_missing() {
        #[rustfmt::skip]
        let absent = [
            SYS_uselib, SYS__sysctl, 174, 177, 178, SYS_nfsservctl, SYS_getpmsg, SYS_putpmsg, SYS_afs_syscall,
            SYS_tuxcall, SYS_security, SYS_lookup_dcookie, SYS_epoll_ctl_old, SYS_epoll_wait_old, SYS_vserver,
        ];
        let missing = (0..NUMBERS).filter(|&number| Entry::of(number).name == Entry::UNKNOWN.name);
        assert_eq!(missing.collect::<Vec<_>>(), absent.into_iter().chain(335..424).collect::<Vec<_>>());
        assert_eq!([Entry::of(NUMBERS).passes, Entry::of(-1).passes], [Passes::Never; 2]);
    }
}

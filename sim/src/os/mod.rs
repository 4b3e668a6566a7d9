//! The host's kernel, behind safe types. All `unsafe` of this crate is in here.

mod credentials;
pub(crate) mod limits;
pub(crate) mod memory;
pub(crate) mod procfs;
pub(crate) mod ptrace;
pub(crate) mod registers;
pub(crate) mod shared;
pub(crate) mod signal;
pub(crate) mod spawn;
pub(crate) mod waiter;

use std::sync::LazyLock;

/// The kernel's id of a thread. That of a process's first thread is also the process's.
pub(crate) use nix::unistd::Pid as Tid;

/// The size of a page.
pub(crate) const PAGE: u64 = 4096;

/// The host's time-stamp counter.
pub(crate) fn time_stamp() -> u64 {
    // SAFETY: every x86-64 processor has `rdtsc`, which touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// Whether the tracer and the program can run at the same time.
pub(crate) fn has_spare_core() -> bool {
    static HAS: LazyLock<bool> =
        LazyLock::new(|| std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1));
    *HAS
}

/// For loops that poll: the kernel sometimes wakes the thread that they wait for on the tracer's own core.
pub(crate) fn offer_core() {
    std::thread::yield_now();
}

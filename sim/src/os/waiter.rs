//! Waits for traced threads, and for signals to the tracer itself.

use super::signal::{Signal, SignalInfo, SignalSet};
use super::{Tid, has_spare_core, procfs};
use crate::Ending;
use crate::backoff::Backoff;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// What `waitpid` says of a traced thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    /// It is about to get a signal.
    Signal(Signal),
    /// It enters or leaves a system call.
    SystemCall,
    /// It has made a thread or process.
    Spawned,
    /// It has replaced its program.
    Executed,
    /// It was interrupted or continued, or is new.
    Interrupted,
    /// Its process is stopping for job control, by this signal.
    GroupStop(Signal),
    /// It is about to end; its registers can still be read.
    Exiting,
    Ended(Ending),
}

impl Status {
    fn decode(status: i32) -> Self {
        if libc::WIFEXITED(status) {
            return Self::Ended(Ending::Exited(libc::WEXITSTATUS(status) as u8));
        } else if libc::WIFSIGNALED(status) {
            return Self::Ended(Ending::Killed(libc::WTERMSIG(status)));
        }
        match (status >> 16, libc::WSTOPSIG(status)) {
            (0, signal) if signal == libc::SIGTRAP | 0x80 => Self::SystemCall,
            (0, signal) => Self::Signal(Signal(signal)),
            (libc::PTRACE_EVENT_EXEC, _) => Self::Executed,
            (libc::PTRACE_EVENT_EXIT, _) => Self::Exiting,
            (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Self::Interrupted,
            (libc::PTRACE_EVENT_STOP, signal) => Self::GroupStop(Signal(signal)),
            _ => Self::Spawned,
        }
    }
}

/// Signals that the tracer takes by waiting for them, and never by their default action.
#[rustfmt::skip]
const TAKEN: [i32; 11] = [
    libc::SIGCHLD, libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGQUIT, libc::SIGUSR1, libc::SIGUSR2,
    libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, libc::SIGCONT,
];

/// How long a thread that should stop at once may take, once the tracer has got `SIGTERM`.
const STALL: Duration = Duration::from_secs(3);

/// While one exists, the thread that made it blocks the signals that the tracer takes.
pub(crate) struct Waiter {
    /// Statuses that came while another thread was awaited.
    early: RefCell<VecDeque<(Tid, Status)>>,
    watching: RefCell<Backoff>,
    has_got_term: Cell<bool>,
    has_given_up: Cell<bool>,
    pub(crate) original_mask: SignalSet,
}

impl Waiter {
    pub(crate) fn new() -> Self {
        Self {
            early: RefCell::default(),
            watching: RefCell::default(),
            has_got_term: Cell::new(false),
            has_given_up: Cell::new(false),
            original_mask: SignalSet::of(&TAKEN).apply(libc::SIG_BLOCK),
        }
    }

    /// The status of `thread`, or with `None` of any thread, if there is one.
    pub(crate) fn poll(&self, thread: Option<Tid>) -> Option<(Tid, Status)> {
        let mut early = self.early.borrow_mut();
        match early.iter().position(|&(tid, _)| thread.is_none_or(|thread| thread == tid)) {
            Some(index) => early.remove(index),
            None => poll_kernel(thread),
        }
    }

    /// Makes a status that was polled the next one again.
    pub(crate) fn put_back(&self, status: (Tid, Status)) {
        self.early.borrow_mut().push_front(status);
    }

    /// Whether to give up a wait that began at `start`. No thread may keep the tracer from answering `SIGTERM`.
    pub(crate) fn gives_up(&self, start: Instant) -> bool {
        if start.elapsed() > STALL && !self.has_given_up() {
            self.note(SignalSet::default().with(Signal::TERM).wait(Duration::ZERO));
            self.has_given_up.set(self.has_got_term.get());
        }
        self.has_given_up()
    }

    pub(crate) fn has_given_up(&self) -> bool {
        self.has_given_up.get()
    }

    fn note(&self, taken: Option<SignalInfo>) -> Option<SignalInfo> {
        taken.inspect(|info| self.has_got_term.update(|earlier| earlier || info.signal() == Signal::TERM))
    }

    /// The next status of a thread that is sure to stop soon. `None` if it is a zombie that waits for its siblings,
    /// or the wait is given up.
    pub(crate) fn wait(&self, thread: Tid) -> Option<Status> {
        if let Some(status) = self.watch(thread) {
            return Some(status);
        }
        let start = Instant::now();
        loop {
            if let Some((_, status)) = self.poll(Some(thread)) {
                return Some(status);
            }
            if !self.doze(Duration::from_millis(100)) && (procfs::is_dead(thread) || self.gives_up(start)) {
                return self.poll(Some(thread)).map(|(_, status)| status);
            }
        }
    }

    /// Polls for a moment. Most stops come sooner than a core that has gone idle can be woken.
    fn watch(&self, thread: Tid) -> Option<Status> {
        const MOMENT: Duration = Duration::from_micros(100);
        let mut watching = self.watching.borrow_mut();
        if !has_spare_core() || !watching.tries() {
            return None;
        }
        let until = Instant::now() + MOMENT;
        while Instant::now() < until {
            if let Some((_, status)) = self.poll(Some(thread)) {
                *watching = Backoff::default();
                return Some(status);
            }
            super::offer_core();
        }
        watching.fail(9);
        None
    }

    /// The next status of a thread that `wanted` accepts, unless the wait is given up or seen to be `in_vain`.
    pub(crate) fn wait_among(&self, wanted: impl Fn(Tid) -> bool, in_vain: impl Fn() -> bool) -> Option<(Tid, Status)> {
        /// About as long as the kernel takes to start or to end a small program.
        const SPIN: Duration = Duration::from_micros(500);
        let (mut early, start) = (self.early.borrow_mut(), Instant::now());
        if let Some(index) = early.iter().position(|&(tid, _)| wanted(tid)) {
            return early.remove(index);
        }
        loop {
            match poll_kernel(None) {
                Some((tid, status)) if wanted(tid) => return Some((tid, status)),
                Some(other) => early.push_back(other),
                None if has_spare_core() && start.elapsed() < SPIN => super::offer_core(),
                None if !self.doze(Duration::from_millis(100)) && (in_vain() || self.gives_up(start)) => return None,
                None => {}
            }
        }
    }

    /// Sleeps until some thread may have a status. Returns false if the time ran out.
    pub(crate) fn doze(&self, limit: Duration) -> bool {
        SignalSet::default().with(Signal::CHLD).wait(limit).is_some()
    }

    /// The same, but any other signal for the tracer ends the sleep too, and is returned.
    pub(crate) fn sleep(&self, limit: Duration) -> Option<SignalInfo> {
        self.note(SignalSet::of(&TAKEN).wait(limit)).filter(|info| info.signal() != Signal::CHLD)
    }

    /// A pending signal for the tracer, other than `SIGCHLD`.
    pub(crate) fn take_signal(&self) -> Option<SignalInfo> {
        self.note(SignalSet::of(&TAKEN).without(Signal::CHLD).wait(Duration::ZERO))
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        // What came for the program, such as the Ctrl-C that ended it, must not now end its profiler.
        while self.take_signal().is_some() {}
        self.original_mask.apply(libc::SIG_SETMASK);
    }
}

fn poll_kernel(thread: Option<Tid>) -> Option<(Tid, Status)> {
    let (mut status, options) = (0, libc::WNOHANG | libc::__WALL | libc::__WNOTHREAD);
    // SAFETY: `status` is a live `int`.
    let tid = unsafe { libc::waitpid(thread.map_or(-1, Tid::as_raw), &raw mut status, options) };
    (tid > 0).then(|| (Tid::from_raw(tid), Status::decode(status)))
}

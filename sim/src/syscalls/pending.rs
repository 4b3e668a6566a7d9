//! What becomes of a system call: it returns, passes to the kernel, or waits.

use super::blocking::KernelWait;
use crate::error::Result;
use crate::os::signal::SignalSet;
use crate::timeline::Timeline;
use events::GuestAddr;
use schedule::AlarmId;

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

    pub(crate) fn has_expired(&self, time: &Timeline) -> bool {
        self.alarm.is_some_and(|alarm| !time.alarms.is_pending(alarm))
    }

    pub(crate) fn kernel_wait(&self) -> Option<&KernelWait> {
        if let Wait::Kernel(wait) = &self.wait { Some(wait) } else { None }
    }
}

pub(crate) enum Wait {
    /// A signal came first.
    Unstarted,
    /// For something that only the kernel knows of.
    Kernel(Box<KernelWait>),
    Futex,
    /// With the place for the time that remains.
    Sleep(Option<GuestAddr>),
    /// For a child of `vfork`.
    Child,
    /// Not in a call but in an instruction, for a page that another thread serves through `userfaultfd`.
    Page,
}

/// How far a call has come.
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

/// What a family of calls decides to do with one.
#[expect(clippy::large_enum_variant, reason = "a plan is taken apart as soon as it is returned")]
pub(super) enum Plan {
    Return(i64),
    /// The kernel makes it as it is. It wakes no thread that is parked, and waits only if the thread is alone.
    Pass,
    /// The same, and it leaves this signal mask.
    PassWithMask(SignalSet),
    /// The kernel makes it while the tracer watches.
    Kernel(KernelWait),
    Block(Pending),
}

pub(super) fn fail(errno: i32) -> Result<Plan> {
    Ok(Plan::Return(-i64::from(errno)))
}

/// The result of a call that only had to write to the program's memory.
pub(super) fn written(succeeded: bool) -> Result<Plan> {
    if succeeded { Ok(Plan::Return(0)) } else { fail(libc::EFAULT) }
}

//! Signal numbers, sets and details, as the kernel has them. Unlike `nix`'s, these include real-time signals.

use super::Tid;
use nix::errno::Errno;
use std::time::Duration;

/// The signals that an instruction can raise.
pub(crate) const FAULTS: [i32; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Signal(pub(crate) i32);

impl Signal {
    pub(crate) const TRAP: Self = Self(libc::SIGTRAP);
    pub(crate) const BUS: Self = Self(libc::SIGBUS);
    pub(crate) const KILL: Self = Self(libc::SIGKILL);
    pub(crate) const SEGV: Self = Self(libc::SIGSEGV);
    pub(crate) const TERM: Self = Self(libc::SIGTERM);
    pub(crate) const CHLD: Self = Self(libc::SIGCHLD);
    pub(crate) const CONT: Self = Self(libc::SIGCONT);
    pub(crate) const STOP: Self = Self(libc::SIGSTOP);

    pub(crate) fn new(number: i32) -> Option<Self> {
        (1..=64).contains(&number).then_some(Self(number))
    }

    /// Whether its default action is a group stop.
    pub(crate) fn stops(self) -> bool {
        (libc::SIGSTOP..=libc::SIGTTOU).contains(&self.0)
    }

    /// Sends it to a process, which may be gone already.
    pub(crate) fn send(self, process: Tid) {
        // SAFETY: `kill` takes no pointers.
        unsafe { libc::kill(process.as_raw(), self.0) };
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct SignalSet(pub(crate) u64);

impl SignalSet {
    pub(crate) const ALL: Self = Self(u64::MAX);

    pub(crate) fn of(numbers: &[i32]) -> Self {
        numbers.iter().fold(Self(0), |set, &number| set.with(Signal(number)))
    }

    pub(crate) fn contains(self, signal: Signal) -> bool {
        self.0 >> (signal.0 - 1) & 1 == 1
    }

    pub(crate) fn with(self, signal: Signal) -> Self {
        Self(self.0 | 1 << (signal.0 - 1))
    }

    pub(crate) fn without(self, signal: Signal) -> Self {
        Self(self.0 & !(1 << (signal.0 - 1)))
    }

    /// What the kernel keeps of it as a mask.
    pub(crate) fn blockable(self) -> Self {
        self.without(Signal::KILL).without(Signal::STOP)
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Signal> {
        (1..=64 - self.0.leading_zeros() as i32).map(Signal).filter(move |&signal| self.contains(signal))
    }

    /// Changes the calling thread's mask as `sigprocmask` does, and returns the old one.
    pub(crate) fn apply(self, how: i32) -> Self {
        let mut old = 0u64;
        // SAFETY: both pointers are to live sets of the 8 bytes stated.
        unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, &raw const self.0, &raw mut old, 8) };
        Self(old)
    }

    /// Takes one of these signals, which must be blocked, if it comes in time.
    pub(crate) fn wait(self, limit: Duration) -> Option<SignalInfo> {
        let mut info = SignalInfo::default();
        let limit = libc::timespec { tv_sec: limit.as_secs() as i64, tv_nsec: limit.subsec_nanos().into() };
        // SAFETY: the pointers are to a live set of 8 bytes, a whole `siginfo_t` and a `timespec`.
        let taken =
            unsafe { libc::syscall(libc::SYS_rt_sigtimedwait, &raw const self.0, &raw mut info, &raw const limit, 8) };
        (taken > 0).then_some(info)
    }
}

/// A `siginfo_t`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct SignalInfo {
    number: i32,
    error: i32,
    pub(crate) code: i32,
    /// The union. It begins with the address of a fault, the sender, or a timer's id and overrun.
    pub(crate) fields: [u64; 14],
}

impl SignalInfo {
    pub(crate) fn new(signal: Signal, code: i32) -> Self {
        Self { number: signal.0, code, ..Self::default() }
    }

    pub(crate) fn signal(&self) -> Signal {
        Signal(self.number)
    }

    /// Whether the processor raised it for an instruction.
    pub(crate) fn is_fault(&self) -> bool {
        self.code > 0 && FAULTS.contains(&self.number)
    }

    pub(crate) fn is_from_seccomp(&self) -> bool {
        self.code > 0 && self.number == libc::SIGSYS
    }

    /// The id of the process that sent it, if one did, in the receiver's PID namespace.
    pub(crate) fn sender(&self) -> Option<i32> {
        [libc::SI_USER, libc::SI_QUEUE, libc::SI_TKILL, libc::SI_MESGQ]
            .contains(&self.code)
            .then_some(self.fields[0] as i32)
    }

    /// The id of the child whose change of state it tells of, if it does.
    pub(crate) fn child(&self) -> Option<i32> {
        (self.number == libc::SIGCHLD && (libc::CLD_EXITED..=libc::CLD_CONTINUED).contains(&self.code))
            .then_some(self.fields[0] as i32)
    }

    pub(crate) fn from_words(words: [u64; 16]) -> Self {
        let [first, code, fields @ ..] = words;
        Self { number: first as i32, error: (first >> 32) as i32, code: code as i32, fields }
    }

    pub(crate) fn to_words(self) -> [u64; 16] {
        let head = [u64::from(self.number as u32) | (self.error as u64) << 32, u64::from(self.code as u32)];
        std::array::from_fn(|index| *head.get(index).unwrap_or_else(|| &self.fields[index - head.len()]))
    }

    /// Queues it for a process or one of its threads. The kernel allows that only for negative codes.
    pub(crate) fn send(&self, process: Tid, thread: Option<Tid>) -> nix::Result<()> {
        let (process, info) = (process.as_raw(), std::ptr::from_ref(self));
        // SAFETY: `info` points to a whole `siginfo_t`, which is only read.
        let result = unsafe {
            match thread {
                Some(thread) => libc::syscall(libc::SYS_rt_tgsigqueueinfo, process, thread.as_raw(), self.number, info),
                None => libc::syscall(libc::SYS_rt_sigqueueinfo, process, self.number, info),
            }
        };
        Errno::result(result).map(drop)
    }
}

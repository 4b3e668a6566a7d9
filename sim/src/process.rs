//! What the tracer knows of a process and of a thread.

use crate::engine::Engine;
use crate::os::Tid;
use crate::os::signal::{FAULTS, Signal, SignalSet};
use crate::space::Space;
use crate::syscalls::Pending;
use crate::timers::TimerId;
use crate::tracee::Tracee;
use events::{GuestAddr, Observer, ThreadNumber};
use rustc_hash::FxHashMap;
use schedule::{Nanos, Random};
use std::cell::RefCell;
use std::rc::Rc;
use translate::Arrival;

pub(crate) struct Thread {
    pub(crate) tracee: Tracee,
    pub(crate) process: Tid,
    pub(crate) number: ThreadNumber,
    pub(crate) arrival: Arrival,
    /// The system call that it is in.
    pub(crate) call: Option<Pending>,
    /// The word that the kernel clears when the thread ends.
    pub(crate) clear_tid: Option<GuestAddr>,
    /// The fixed machine's processors that it may run on.
    pub(crate) affinity: u64,
}

impl Thread {
    pub(crate) fn new(tracee: Tracee, process: Tid, number: ThreadNumber, affinity: u64) -> Self {
        Self { tracee, process, number, arrival: Arrival::Branch, call: None, clear_tid: None, affinity }
    }
}

pub(crate) struct Process {
    pub(crate) id: Tid,
    /// Its live threads, oldest first.
    pub(crate) threads: Vec<Tid>,
    pub(crate) newest_thread: ThreadNumber,
    /// The thread that the observer takes events to belong to.
    pub(crate) observed: ThreadNumber,
    pub(crate) observer: Box<dyn Observer>,
    /// Shared with a parent that is in `vfork`.
    pub(crate) space: Rc<RefCell<Space>>,
    pub(crate) engine: Engine,
    pub(crate) traits: Traits,
    pub(crate) random: Random,
    /// How many of the observer's instructions the clock has been advanced by.
    pub(crate) clocked_instructions: u64,
    /// The thread that waits in `vfork` for this process to execute or end.
    pub(crate) vfork_parent: Option<Tid>,
    /// Whether the C library has yet to make its own small call for random bytes.
    pub(crate) starting: bool,
}

/// What a child gets a copy of.
#[derive(Clone)]
pub(crate) struct Traits {
    pub(crate) actions: Actions,
    /// The descriptors that are not what the kernel takes them for.
    pub(crate) descriptors: FxHashMap<i32, Descriptor>,
    /// Whether the program has set a stack limit of its own, which it is then shown.
    pub(crate) own_stack_limit: bool,
    /// What the program takes its dumpable flag to be.
    pub(crate) dumpable: bool,
    /// The CPU time of the children that have ended.
    pub(crate) children_time: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Descriptor {
    /// `/dev/urandom`, when that is seeded.
    Random,
    /// A `timerfd` on the virtual clock.
    Timer(TimerId),
}

/// The kernel's `struct sigaction`: handler, flags, restorer and mask.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Action(pub(crate) [u64; 4]);

impl Action {
    const IGNORE: Self = Self([libc::SIG_IGN as u64, 0, 0, 0]);

    pub(crate) fn is_default(self) -> bool {
        self.0[0] == libc::SIG_DFL as u64
    }

    pub(crate) fn ignores(self) -> bool {
        self.0[0] == libc::SIG_IGN as u64
    }

    pub(crate) fn has_handler(self) -> bool {
        !self.is_default() && !self.ignores()
    }

    pub(crate) fn is_one_shot(self) -> bool {
        self.0[1] as i32 & libc::SA_RESETHAND != 0
    }
}

/// What a process does on each signal.
#[derive(Clone)]
pub(crate) struct Actions([Action; 64]);

impl Actions {
    /// Those of a new program.
    pub(crate) fn ignoring(ignored: SignalSet) -> Self {
        let mut actions = Self([Action::default(); 64]);
        ignored.iter().for_each(|signal| actions.set(signal, Action::IGNORE));
        actions
    }

    pub(crate) fn get(&self, signal: Signal) -> Action {
        self.0[signal.0 as usize - 1]
    }

    pub(crate) fn set(&mut self, signal: Signal, action: Action) {
        self.0[signal.0 as usize - 1] = action;
    }

    /// Whether the signal ends the process with a core dump when it is delivered.
    pub(crate) fn dump_core(&self, signal: Signal) -> bool {
        let others = [libc::SIGABRT, libc::SIGQUIT, libc::SIGSYS, libc::SIGXCPU, libc::SIGXFSZ];
        self.get(signal).is_default() && (FAULTS.contains(&signal.0) || others.contains(&signal.0))
    }

    /// Whether the signal has no effect when it is delivered.
    pub(crate) fn discard(&self, signal: Signal) -> bool {
        let harmless = [libc::SIGCHLD, libc::SIGCONT, libc::SIGURG, libc::SIGWINCH].contains(&signal.0);
        self.get(signal).ignores() || self.get(signal).is_default() && harmless
    }
}

//! What the tracer knows of a process and of a thread.

use crate::caller::Caller;
use crate::descriptors::Descriptors;
use crate::engine::Engine;
use crate::machine::PROCESSORS;
use crate::os::Tid;
use crate::os::signal::{FAULTS, Signal, SignalSet};
use crate::seccomp::Filters;
use crate::space::Space;
use crate::syscalls::Pending;
use crate::timeline::{ThreadClock, Timeline};
use crate::tracee::Tracee;
use events::{GuestAddr, Observer, ThreadNumber};
use schedule::{Nanos, Random};
use std::cell::RefCell;
use std::rc::Rc;
use translate::Arrival;

pub(crate) struct Thread {
    pub(crate) id: Tid,
    pub(crate) tracee: Tracee,
    pub(crate) process: Tid,
    pub(crate) number: ThreadNumber,
    pub(crate) arrival: Arrival,
    /// The system call that it is in.
    pub(crate) call: Option<Pending>,
    /// Whether that has been left to a seccomp filter that does not allow it.
    pub(crate) is_call_filtered: bool,
    /// Whether start-up code has made it, and will not act on the answer.
    pub(crate) is_unused_answer: bool,
    /// Its CPU time when it asked for its own affinity by id, as a runtime does that sets up a thread.
    pub(crate) set_up_at: Option<Nanos>,
    pub(crate) traits: ThreadTraits,
}

impl Thread {
    pub(crate) fn new(tracee: Tracee, process: Tid, number: ThreadNumber, traits: ThreadTraits) -> Self {
        Self {
            id: tracee.tid,
            tracee,
            process,
            number,
            arrival: Arrival::Branch,
            call: None,
            is_call_filtered: false,
            is_unused_answer: false,
            set_up_at: None,
            traits,
        }
    }
}

/// What a thread has told the kernel about itself.
#[derive(Clone)]
pub(crate) struct ThreadTraits {
    /// The word that the kernel clears when the thread ends.
    pub(crate) clear_tid: Option<GuestAddr>,
    /// The head of its list of robust locks. Followed only when ids are virtual.
    pub(crate) robust_list: Option<GuestAddr>,
    /// The fixed machine's processors that it may run on.
    pub(crate) affinity: u64,
    pub(crate) filters: Filters,
    /// Whether `PR_SET_TSC` has made reading the time-stamp counter a fault.
    pub(crate) time_stamp_faults: bool,
}

impl Default for ThreadTraits {
    fn default() -> Self {
        let (affinity, filters) = ((1 << PROCESSORS) - 1, Filters::default());
        Self { clear_tid: None, robust_list: None, affinity, filters, time_stamp_faults: false }
    }
}

impl ThreadTraits {
    /// The number of the processor that the thread is said to run on.
    pub(crate) fn processor(&self, machine: &crate::machine::Machine) -> u64 {
        if machine.is_fixed() { self.affinity.trailing_zeros().into() } else { 0 }
    }

    /// Those of a new thread, or after `exec`.
    pub(crate) fn inherited(&self) -> Self {
        Self { clear_tid: None, robust_list: None, ..self.clone() }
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
    /// The thread that waits in `vfork` for this process to execute or end.
    pub(crate) vfork_parent: Option<Tid>,
}

impl Process {
    pub(crate) fn new(
        id: Tid,
        observer: Box<dyn Observer>,
        space: Rc<RefCell<Space>>,
        engine: Engine,
        traits: Traits,
        random: Random,
    ) -> Self {
        let first = ThreadNumber(1);
        Self {
            id,
            threads: Vec::new(),
            newest_thread: first,
            observed: first,
            observer,
            space,
            engine,
            traits,
            random,
            vfork_parent: None,
        }
    }

    pub(crate) fn caller<'a>(&self, tracee: &'a mut Tracee) -> Caller<'a> {
        Caller { tracee, port: self.engine.port.clone(), process: self.id }
    }

    pub(crate) fn clock<'a>(&'a mut self, thread: Tid, time: &'a mut Timeline) -> ThreadClock<'a> {
        ThreadClock::new(time, &mut self.engine, &mut *self.observer, self.id, thread)
    }

    /// The process is leaving its address space. Returns the thread that was waiting for that.
    pub(crate) fn leave_space(&mut self) -> Option<Tid> {
        self.space.borrow_mut().abandoned.push(self.engine.port.arena);
        self.vfork_parent.take()
    }
}

/// What a child gets a copy of.
#[derive(Clone)]
pub(crate) struct Traits {
    pub(crate) actions: Actions,
    pub(crate) descriptors: Descriptors,
    /// The soft and hard limit on the stack that the program has set, and is shown.
    pub(crate) stack_limit: Option<[u64; 2]>,
    /// What the program takes its dumpable flag to be.
    pub(crate) dumpable: bool,
    /// The CPU time of the children that have ended.
    pub(crate) children_time: Nanos,
    /// Whether the C library has yet to make its own small call for random bytes.
    pub(crate) starting: bool,
    /// Whether its personality makes all readable memory executable.
    pub(crate) read_implies_exec: bool,
    /// Whether it has a `userfaultfd`, so that any instruction may wait for another thread.
    pub(crate) has_user_faults: bool,
    /// Whether a `SIGKILL` has a cause within the tree.
    pub(crate) expects_kill: bool,
}

impl Traits {
    pub(crate) fn new(actions: Actions) -> Self {
        Self {
            actions,
            descriptors: Descriptors::default(),
            stack_limit: None,
            dumpable: true,
            children_time: Nanos::ZERO,
            starting: true,
            read_implies_exec: false,
            has_user_faults: false,
            expects_kill: false,
        }
    }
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
        self.has(libc::SA_RESETHAND)
    }

    pub(crate) fn has(self, flag: i32) -> bool {
        self.0[1] as i32 & flag != 0
    }

    pub(crate) fn handler(self) -> GuestAddr {
        GuestAddr(self.0[0])
    }

    pub(crate) fn restorer(self) -> GuestAddr {
        GuestAddr(self.0[2])
    }

    pub(crate) fn mask(self) -> SignalSet {
        SignalSet(self.0[3])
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

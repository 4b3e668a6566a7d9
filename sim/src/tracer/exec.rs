//! New programs: the first, and those that replace another.

use super::Tracer;
use crate::engine::{Breakpoints, Engine};
use crate::error::{Error, Halt, Result};
use crate::image::{Image, Loaded};
use crate::machine::PROCESSORS;
use crate::os::ptrace::{self, Until};
use crate::os::registers::Call;
use crate::os::waiter::Status;
use crate::os::{Tid, procfs};
use crate::process::{Actions, Process, Thread, Traits};
use crate::syscalls::{Outcome, Pending, Wait};
use crate::timers::TimerId;
use crate::tracee::{Entry, Tracee};
use crate::world::Guest;
use events::{Pid, ThreadNumber};
use schedule::Nanos;
use std::cell::RefCell;
use std::os::unix::fs::MetadataExt;
use std::rc::Rc;
use translate::CacheAddr;

/// The code segment of 64-bit programs.
const LONG_MODE: u64 = 0x33;

impl Tracer<'_> {
    /// Takes charge of the first process.
    pub(super) fn start(&mut self) -> std::result::Result<(), Error> {
        match self.start_root() {
            Ok(()) => Ok(()),
            Err(Halt::Failed(error)) => Err(error),
            Err(Halt::Gone) => self.bury(self.root),
        }
    }

    fn start_root(&mut self) -> Result<()> {
        let (id, mut random) = (self.root, self.next_random());
        let mut tracee = self.finish_exec(id)?;
        if tracee.registers.cs != LONG_MODE {
            return Err(Error::Exec(std::io::Error::other("it is a 32-bit program; build it for x86-64")).into());
        }
        let Image { space, port, memory } =
            Loaded::read(&tracee)?.install(&mut tracee, &self.world.machine, &mut random)?;
        let engine = Engine::new(port, memory, self.world.config.fast_forward.is_some().then(Breakpoints::default));
        let observer = self.world.session.observe(Pid(id.as_raw() as u32))?;
        let traits = Traits {
            actions: inherited_actions(id),
            descriptors: Default::default(),
            own_stack_limit: false,
            dumpable: true,
            children_time: Nanos::ZERO,
        };
        self.add_process(Process::new(id, observer, Rc::new(RefCell::new(space)), engine, traits, random));
        self.add_thread(Thread::new(tracee, id, ThreadNumber(1), (1 << PROCESSORS) - 1));
        let mut guest = self.guest(id);
        guest.begin_program();
        guest.raise_stack_limit()
    }

    /// Brings a process from its exec event to the end of the call.
    fn finish_exec(&mut self, id: Tid) -> Result<Tracee> {
        let mut tracee = Tracee::adopt(id, CacheAddr(0), self.world.waiter.clone())?;
        tracee.finish()?;
        tracee.registers = ptrace::registers(id)?;
        Ok(tracee)
    }

    pub(super) fn execve(&mut self, tid: Tid, call: Call) -> Result<()> {
        let mut guest = self.guest(tid);
        guest.sync()?;
        guest.stop()?;
        if guest.thread.tracee.enter(call)? != Entry::Entered {
            return self.record_outcome(tid, Outcome::Blocked(Pending::of(Wait::Unstarted)));
        }
        guest.thread.tracee.resume(Until::SystemCall, None)?;
        let (id, threads) = (guest.process.id, guest.process.threads.clone());
        // The call kills the other threads, and waits until they are reaped.
        loop {
            match guest.world.waiter.wait_among(|other| other == id || threads.contains(&other)) {
                (_, Status::Executed) => return self.replace_program(id, tid),
                (other, status) if other == tid => {
                    guest.thread.tracee.note(status)?;
                    let result = guest.thread.tracee.result()?;

                    return self.record_outcome(tid, Outcome::done_or_again(result));
                }
                (other, _) => drop(ptrace::resume(other, Until::Signal, None)),
            }
        }
    }

    /// The thread `survivor` has executed a program, and now has the id of its process.
    fn replace_program(&mut self, id: Tid, survivor: Tid) -> Result<()> {
        let (number, affinity) = (self.threads[&survivor].number, self.threads[&survivor].affinity);
        for tid in self.processes[&id].threads.clone() {
            let ended = self.remove_thread(tid).number;
            if tid != survivor {
                self.process(id).observer.thread_ended(ended)?;
            }
            self.world.wake_heirs(tid);
        }
        if let Some(parent) = self.process(id).leave_space() {
            self.world.scheduler.wake(parent);
        }
        self.world.delete_timers(|timer| matches!(timer, TimerId::Posix(owner, _) if owner == id));
        // Descriptors have been closed on exec.
        self.world.disturb(None);

        let mut tracee = self.finish_exec(id)?;
        let Some(loaded) = self.load_if_followed(&tracee)? else {
            tracee.resume(Until::Detached, None)?;
            return Ok(self.retire(id)?);
        };
        let (command, process) = (loaded.command(), self.processes.get_mut(&id).expect("the process is alive"));
        let Image { space, port, memory } = loaded.install(&mut tracee, &self.world.machine, &mut process.random)?;
        process.observer.exec(&command)?;
        process.engine = Engine::new(port, memory, process.engine.breakpoints.is_some().then(Breakpoints::default));
        (process.space, process.traits.actions) = (Rc::new(RefCell::new(space)), inherited_actions(id));
        self.add_thread(Thread::new(tracee, id, number, affinity));
        self.guest(id).begin_program();
        Ok(())
    }

    fn load_if_followed(&mut self, tracee: &Tracee) -> Result<Option<Loaded>> {
        let (link, pid) = (procfs::path(tracee.tid, "exe"), Pid(tracee.tid.as_raw() as u32));
        let name = link.read_link().unwrap_or_else(|_| "a program".into());
        let mut warn = |problem: &str| self.world.session.warn(pid, &format!("{} {problem}", name.display()));
        if link.metadata().is_ok_and(|file| file.mode() & (libc::S_ISUID | libc::S_ISGID) != 0)
            && !nix::unistd::geteuid().is_root()
        {
            warn(
                "is set-uid or set-gid, and runs without that privilege when traced; run rgrind as its owner if it needs it",
            );
        }
        if tracee.registers.cs != LONG_MODE {
            warn("is a 32-bit program, and runs unprofiled");
            return Ok(None);
        }
        let Ok(loaded) = Loaded::read(tracee) else {
            warn("cannot be read, and runs unprofiled");
            return Ok(None);
        };
        Ok(self.world.session.follows(&loaded.program(), &loaded.command()).then_some(loaded))
    }

    pub(super) fn process(&mut self, id: Tid) -> &mut Process {
        self.processes.get_mut(&id).expect("only live processes are worked on")
    }
}

impl Guest<'_, '_> {
    fn begin_program(&mut self) {
        (self.process.starting, self.process.traits.dumpable) = (true, true);
        let regions: Vec<_> =
            self.process.space.borrow().regions().map(|(start, region)| (start, region.clone())).collect();
        let executable = procfs::path(self.tid(), "exe");
        let inode = executable.metadata().map(|file| file.ino()).ok();
        for (start, region) in regions {
            let is_executable =
                matches!(&region.content, crate::space::Content::File(file, _) if Some(file.id.inode) == inode);
            self.announce(start, &region, is_executable.then_some(&executable));
        }
        self.review_descriptors();
    }
}

fn inherited_actions(process: Tid) -> Actions {
    Actions::ignoring(procfs::signals(process, &["SigIgn"]))
}

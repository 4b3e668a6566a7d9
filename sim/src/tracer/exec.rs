//! New programs: the first, and those that replace another.

use super::Tracer;
use crate::engine::{Breakpoints, Engine};
use crate::error::{Error, Halt, Result};
use crate::image::{Image, Loaded};
use crate::os::ptrace::{self, Until};
use crate::os::registers::Call;
use crate::os::waiter::Status;
use crate::os::{Tid, has_spare_core, procfs};
use crate::process::{Actions, Process, Thread, ThreadTraits, Traits};
use crate::space::{Content, FileId};
use crate::syscalls::{self, Outcome, Pending, Wait};
use crate::timers::TimerId;
use crate::tracee::{Entry, Tracee};
use events::{Pid, ThreadNumber};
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
            Err(Halt::Gone) => self.end_process(self.root),
        }
    }

    fn start_root(&mut self) -> Result<()> {
        let (id, mut random) = (self.root, self.next_random());
        let mut tracee = self.finish_exec(id)?;
        self.world.ids.add(id, Tid::this(), true);
        if tracee.registers.cs != LONG_MODE {
            return Err(Error::Exec(std::io::Error::other("it is a 32-bit program; build it for x86-64")).into());
        }
        let Image { space, port, memory } = Loaded::read(&tracee)?.install(
            &mut tracee,
            &self.world.machine,
            &mut random,
            |_| None,
            has_spare_core(),
        )?;
        let engine = Engine::new(port, memory, self.world.config.fast_forward.is_some().then(Breakpoints::default));
        let observer = self.world.monitor.session.observe(Pid(id.as_raw() as u32))?;
        let mut traits = Traits::new(inherited_actions(id));
        syscalls::mark_inherited(id, &mut traits.descriptors, &self.world.machine, &mut self.world.monitor);
        self.add_process(Process::new(id, observer, Rc::new(RefCell::new(space)), engine, traits, random));
        self.add_thread(Thread::new(tracee, id, ThreadNumber(1), ThreadTraits::default()));
        self.begin_program(id, executable_of(id));
        let mut guest = self.guest(id);
        if guest.world.machine.is_fixed() { syscalls::raise_stack_limit(guest.caller()) } else { Ok(()) }
    }

    /// Brings a process from its exec event to the end of the call.
    fn finish_exec(&mut self, id: Tid) -> Result<Tracee> {
        let mut tracee = Tracee::adopt(id, CacheAddr(0), self.world.monitor.waiter.clone())?;
        tracee.finish()?;
        tracee.registers = ptrace::registers(id)?;
        Ok(tracee)
    }

    /// Returns the outcome of a call that has not replaced the program.
    pub(super) fn execve(&mut self, tid: Tid, call: Call) -> Result<Option<Outcome>> {
        let mut guest = self.guest(tid);
        guest.sync()?;
        guest.stop()?;
        if guest.thread.tracee.enter(call)? != Entry::Entered {
            return Ok(Some(Outcome::Blocked(Pending::of(Wait::Unstarted))));
        }
        let (id, threads) = (guest.process.id, guest.process.threads.clone());
        self.relabel_locks(&threads, true);
        let (tracee, mut woken) = (&mut self.guest(tid).thread.tracee, Vec::new());
        tracee.resume(Until::SystemCall, None)?;
        // The call kills the other threads, and waits until they are reaped.
        let result = loop {
            match tracee
                .waiter
                .wait_among(|other| other == id || threads.contains(&other), || false)
                .ok_or(Halt::Gone)?
            {
                (_, Status::Executed) => return self.replace_program(id, tid).map(|()| None),
                (other, status) if other == tid => break tracee.note(status).and_then(|_| tracee.result())?,
                (other, Status::Exiting | Status::Ended(_)) => drop(ptrace::resume(other, Until::Signal, None)),
                status => woken.push(status),
            }
        };
        woken.into_iter().for_each(|status| self.world.monitor.waiter.put_back(status));
        self.relabel_locks(&threads, false);
        Ok(Some(Outcome::done_or_again(result)))
    }

    /// The thread `survivor` has executed a program, and now has the id of its process.
    fn replace_program(&mut self, id: Tid, survivor: Tid) -> Result<()> {
        let Thread { number, ref traits, ref tracee, .. } = self.threads[&survivor];
        let (traits, is_filtered) = (traits.inherited(), tracee.is_filtered);
        for tid in self.processes[&id].threads.clone() {
            let ended = self.remove_thread(tid).number;
            if tid != survivor {
                self.process(id).observer.thread_ended(ended)?;
            }
            self.release_locks(&[tid]);
        }
        if let Some(parent) = self.process(id).leave_space() {
            self.world.time.scheduler.wake(parent);
        }
        self.world.time.delete_timers(|timer| matches!(timer, TimerId::Posix(owner, _) if owner == id));
        // Descriptors have been closed on exec.
        self.world.disturb(None);

        let mut tracee = self.finish_exec(id)?;
        tracee.is_filtered = is_filtered;
        let Some(loaded) = self.load_if_followed(&tracee)? else {
            tracee.resume(Until::Detached, None)?;
            self.unfollowed.insert(id);
            return Ok(self.forget_process(id, true)?);
        };
        let (command, process) = (loaded.command(), self.processes.get_mut(&id).expect("the process is alive"));
        let (program, spares) = (executable_of(id), &self.world.spares);
        let Image { space, port, memory } = loaded.install(
            &mut tracee,
            &self.world.machine,
            &mut process.random,
            |arena| spares.find(program, arena),
            process.engine.is_polling(),
        )?;
        process.observer.exec(&command)?;
        let engine = Engine::new(port, memory, process.engine.breakpoints.is_some().then(Breakpoints::default));
        let retired = std::mem::replace(&mut process.engine, engine).retire(&mut *process.observer);
        (process.space, process.traits.actions) = (Rc::new(RefCell::new(space)), inherited_actions(id));
        self.add_thread(Thread::new(tracee, id, number, traits));
        self.begin_program(id, program);
        retired.into_iter().for_each(|spare| self.world.spares.add(spare));
        Ok(())
    }

    fn begin_program(&mut self, id: Tid, program: Option<FileId>) {
        let mut guest = self.guest(id);
        let traits = &mut guest.process.traits;
        (traits.starting, traits.dumpable, traits.read_implies_exec, traits.has_user_faults) =
            (true, true, false, false);
        traits.descriptors.forget(|fd| procfs::descriptor(id, fd).metadata().is_err());

        let (link, inode) = (procfs::path(id, "exe"), program.map(|file| file.inode));
        let regions: Vec<_> =
            guest.process.space.borrow().regions().map(|(range, region)| (range, region.clone())).collect();
        for (range, region) in regions {
            let is_executable = matches!(&region.content, Content::File(file, _) if Some(file.id.inode) == inode);
            let link = is_executable.then_some(&link);
            if let Some(file) = syscalls::mappings(&mut guest).announce(range.clone(), &region, link) {
                guest.process.note_source(range, &region, &file);
            }
        }
        self.processes.entry(id).and_modify(|process| process.take_over(program, &mut self.world.spares));
    }

    fn load_if_followed(&mut self, tracee: &Tracee) -> Result<Option<Loaded>> {
        let (link, pid) = (procfs::path(tracee.tid, "exe"), Pid(tracee.tid.as_raw() as u32));
        let name = link.read_link().unwrap_or_else(|_| "a program".into());
        let mut warn = |problem: &str| self.world.monitor.session.warn(pid, &format!("{} {problem}", name.display()));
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
        Ok(self.world.monitor.session.follows(&loaded.program(), &loaded.command()).then_some(loaded))
    }
}

fn executable_of(process: Tid) -> Option<FileId> {
    procfs::path(process, "exe").metadata().ok().map(|file| FileId::of(&file))
}

fn inherited_actions(process: Tid) -> Actions {
    Actions::ignoring(procfs::signals(process, &["SigIgn"]))
}

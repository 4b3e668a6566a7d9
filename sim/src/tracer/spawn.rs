//! New threads and processes.

use super::Tracer;
use crate::engine::Engine;
use crate::error::{Error, Halt, Result};
use crate::image::layout;
use crate::os::Tid;
use crate::os::ptrace::Until;
use crate::os::registers::Call;
use crate::os::waiter::Status;
use crate::process::{Process, Thread, ThreadTraits, Traits};
use crate::syscalls::{self, Outcome, Pending, Wait};
use crate::timers::ClockId;
use crate::tracee::{Entry, Tracee};
use events::{Pid, ThreadNumber};
use schedule::{Nanos, Random};
use std::cell::RefCell;
use std::rc::Rc;

impl Tracer<'_> {
    pub(super) fn spawn(&mut self, tid: Tid, call: Call) -> Result<Outcome> {
        let flags = match call.number {
            libc::SYS_fork => 0,
            libc::SYS_vfork => libc::CLONE_VM | libc::CLONE_VFORK,
            _ => call.int(0),
        };
        let mut guest = self.guest(tid);
        guest.sync()?;
        let traced = if call.number == libc::SYS_clone {
            call.with(0, call.args[0] & !(libc::CLONE_UNTRACED as u64))
        } else {
            call
        };
        let waits = flags & libc::CLONE_VFORK != 0 && flags & libc::CLONE_THREAD == 0;
        let is_remote = flags & libc::CLONE_VFORK == 0;
        let spawned = if is_remote { crate::remote::spawn(&mut guest.thread.tracee, traced)? } else { None };
        let (child, result) = if let Some((child, result)) = spawned {
            if flags & libc::CLONE_THREAD == 0 {
                // The child needs this core to map its arena.
                guest.stop()?;
            }
            (child, Some(result))
        } else {
            guest.stop()?;
            let tracee = &mut guest.thread.tracee;
            // With no signal to see, the kernel has no reason to back out. The child gets the program's mask later.
            while tracee.enter_undisturbed(traced)? != Entry::Entered {}
            tracee.resume(Until::SystemCall, None)?;
            if tracee.wait()? != Status::Spawned {
                return tracee.result().map(Outcome::done_or_again);
            }
            (tracee.spawned()?, if waits { None } else { Some(tracee.finish()?) })
        };
        self.world.ids.add(child, tid, flags & libc::CLONE_THREAD == 0);
        match self.adopt_child(tid, child, call, flags) {
            Err(Halt::Gone) if flags & libc::CLONE_THREAD == 0 => drop(self.reap(child)),
            adopted => adopted?,
        }
        let Some(result) = result else {
            let waiting = Pending::of(Wait::Child);
            let is_alive = self.processes.get_mut(&child).map(|process| process.vfork_parent = Some(tid)).is_some();
            return if is_alive {
                Ok(Outcome::Blocked(waiting))
            } else {
                self.guest(tid).thread.tracee.finish().map(Outcome::Done)
            };
        };
        Ok(Outcome::Done(result))
    }

    fn adopt_child(&mut self, parent: Tid, child: Tid, call: Call, flags: i32) -> Result<()> {
        let guest = self.guest(parent);
        let (waiter, original) = (guest.world.monitor.waiter.clone(), &guest.thread.tracee);
        if matches!(waiter.wait(child), None | Some(Status::Exiting | Status::Ended(_))) {
            return Err(Halt::Gone);
        }
        let mut tracee = Tracee::adopt(child, original.gadget, waiter)?;
        let mut registers = original.registers;
        let stack = call.pointer(1).filter(|_| call.number == libc::SYS_clone).unwrap_or(registers.sp());
        (registers.rax, registers.rsp, registers.fs_base) = (0, stack.0, tracee.registers.fs_base);
        tracee.registers = registers;
        tracee.set_mask(original.mask);
        (tracee.is_filtered, tracee.forced_memory) = (original.is_filtered, original.forced_memory.clone());
        let word = |index, flag| call.pointer(index).filter(|_| flags & flag != 0);
        let own_traits =
            ThreadTraits { clear_tid: word(3, libc::CLONE_CHILD_CLEARTID), ..guest.thread.traits.inherited() };
        // The kernel has written the child's real id where it was asked to.
        let ids = &guest.world.ids;
        if let Some((address, view)) = word(2, libc::CLONE_PARENT_SETTID).zip(ids.view(parent)) {
            original.memory().write_u32(address, view.process(child.as_raw()) as u32);
        }
        let own_word =
            word(3, libc::CLONE_CHILD_SETTID).filter(|_| ids.view(child).is_some()).map(|at| (at, ids.shown(child)));
        let write_own_id =
            |tracee: &Tracee| own_word.map(|(address, id)| tracee.memory().write_u32(address, id as u32));

        if flags & libc::CLONE_THREAD != 0 {
            let number = ThreadNumber(guest.process.newest_thread.0 + 1);
            guest.process.newest_thread = number;
            guest.process.observer.thread_created(number, registers.sp());
            let process = guest.process.id;
            write_own_id(&tracee);
            self.add_thread(Thread::new(tracee, process, number, own_traits));
            return Ok(());
        }
        // A child that shares the address space needs an arena elsewhere; any other, one in place of its parent's.
        let (space, arena) = if flags & libc::CLONE_VM != 0 {
            let arena = guest.process.space.borrow_mut().reserve_arena(layout::ARENAS);
            (
                guest.process.space.clone(),
                arena.ok_or(Error::Host("find room for a code cache", std::io::ErrorKind::OutOfMemory.into()))?,
            )
        } else {
            (Rc::new(RefCell::new(guest.process.space.borrow().clone())), guest.process.engine.port.arena)
        };
        let (parent, program) = (guest.process.id, guest.process.engine.program());
        let spare = self.world.spares.find(program, arena);
        let parent = self.processes.get_mut(&parent).ok_or(Halt::Gone)?;
        let engine = Engine::create(&mut tracee, arena, &parent.engine, spare)?;
        let observer = parent.observer.fork(Pid(child.as_raw() as u32))?;
        let traits = Traits { children_time: Nanos::ZERO, expects_kill: false, ..parent.traits.clone() };
        let parent = parent.id;
        let random = self.next_random();
        let mut process = Process::new(child, observer, space, engine, traits, random);
        process.inherit_sources(&self.processes[&parent].engine);
        process.take_over(program, &mut self.world.spares);
        self.add_process(process);
        write_own_id(&tracee);
        self.add_thread(Thread::new(tracee, child, ThreadNumber(1), own_traits));
        Ok(())
    }

    /// Each process has a stream of its own, by the order of their births.
    pub(super) fn next_random(&mut self) -> Random {
        self.processes_made += 1;
        Random::new(self.world.machine.seed, self.processes_made)
    }

    pub(super) fn add_process(&mut self, process: Process) {
        self.world.time.cpu_times.insert(ClockId::Process(process.id), Nanos::ZERO);
        self.unfollowed.remove(&process.id);
        self.order.push(process.id);
        self.processes.insert(process.id, process);
    }

    pub(super) fn add_thread(&mut self, thread: Thread) {
        let tid = thread.tracee.tid;
        self.processes.entry(thread.process).and_modify(|process| process.threads.push(tid));
        self.threads.insert(tid, thread);
        self.world.thread_count += 1;
        self.world.time.cpu_times.insert(ClockId::Thread(tid), Nanos::ZERO);
        self.world.time.scheduler.wake(tid);
    }

    /// Finishes a `vfork` if its child has let go of the address space.
    pub(super) fn resume_vfork(&mut self, tid: Tid) -> Result<()> {
        let outcome = if self.processes.values().any(|process| process.vfork_parent == Some(tid)) {
            Outcome::Blocked(Pending::of(Wait::Child))
        } else {
            let mut guest = self.guest(tid);
            let result = guest.thread.tracee.finish()?;
            syscalls::mappings(&mut guest).unmap_abandoned_arenas()?;
            Outcome::Done(result)
        };
        self.record_outcome(tid, outcome)
    }
}

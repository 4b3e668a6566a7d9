//! Signals: which thread gets one, the way into its handler and back, and job control.

use super::Tracer;
use crate::Hazard;
use crate::error::{Error, Halt, Result};
use crate::machine::SIGNAL_FRAME_DEPTH;
use crate::os::ptrace::{self, Until};
use crate::os::registers::{Call, NO_CALL, RESUME_FLAG};
use crate::os::signal::{Signal, SignalInfo, SignalSet};
use crate::os::{Tid, procfs};
use crate::process::Action;
use crate::syscalls::{Pending, Wait};
use crate::tracee::{Entry, HARMLESS, State};
use crate::world::{Channel, Effect, Guest, Target};
use events::{GuestAddr, GuestMemory};
use translate::Arrival;

impl Tracer<'_> {
    /// Whether the tracer can make system calls with a thread.
    pub(super) fn is_at_hand(&self, tid: Tid) -> bool {
        let thread = &self.threads[&tid];
        !matches!(thread.tracee.state, State::Listening)
            && !matches!(thread.call, Some(Pending { wait: Wait::Child, .. }))
    }

    /// Lets a signal that has just been sent take effect, on the thread that the kernel would have chosen.
    pub(super) fn route(&mut self, target: Target, signal: Signal) -> std::result::Result<(), Error> {
        self.world.disturb(Some(Channel::Other));
        let (processes, only) = match target {
            Target::Thread(tid) => {
                (self.threads.get(&tid).map(|thread| thread.process).into_iter().collect(), Some(tid))
            }
            Target::Process(tid) => (vec![self.threads.get(&tid).map_or(tid, |thread| thread.process)], None),
            Target::Any => (self.order.clone(), None),
        };
        for id in processes {
            let Some(process) = self.processes.get(&id) else { continue };
            let (threads, is_discarded) = (process.threads.clone(), process.traits.actions.discard(signal));
            let is_hit =
                |tid| !matches!(target, Target::Any) || procfs::signals(tid, &["SigPnd", "ShdPnd"]).contains(signal);
            if signal == Signal::KILL {
                if is_hit(threads[0]) {
                    self.bury(id)?;
                }
                continue;
            } else if signal == Signal::CONT {
                self.with_thread(threads[0], |tracer| tracer.await_continuation(&threads))?;
            }
            let takes = |tid: &&Tid| {
                let tracee = self.threads.get(tid).map(|thread| &thread.tracee);
                let is_free = tracee.is_some_and(|tracee| !tracee.mask.contains(signal) && tracee.signal().is_none());
                is_free && only.is_none_or(|only| only == **tid) && self.is_at_hand(**tid)
            };
            if let Some(&tid) = threads.iter().find(takes).filter(|&&tid| !is_discarded && is_hit(tid)) {
                self.with_thread(tid, |tracer| tracer.nudge(tid))?;
            }
        }
        Ok(())
    }

    /// Lets a thread pick up a signal now, out of turn. A handler then waits for the thread's turn.
    pub(super) fn nudge(&mut self, tid: Tid) -> Result<()> {
        let mut guest = self.guest(tid);
        guest.stop()?;
        if let Some(pending) = guest.thread.call.take_if(|pending| matches!(pending.wait, Wait::Kernel(_))) {
            let was_runnable = guest.world.scheduler.is_runnable(tid);
            let outcome = guest.attempt(pending)?;
            self.record_outcome(tid, outcome)?;
            if was_runnable {
                self.world.scheduler.wake(tid);
            }
        } else if guest.thread.tracee.signal().is_none() {
            guest.thread.tracee.probe()?;
        }
        self.pass_unhandled(tid)?;
        if self.threads[&tid].tracee.signal().is_some() {
            self.world.scheduler.wake(tid);
        }
        Ok(())
    }

    /// Deals with the signal that the running thread holds.
    pub(super) fn take_signal(&mut self, tid: Tid) -> Result<()> {
        self.guest(tid).sync()?;
        self.pass_unhandled(tid)?;
        self.call_starts.remove(&tid);
        let mut guest = self.guest(tid);
        guest.thread.tracee.signal().map_or(Ok(()), |info| guest.enter_handler(info))
    }

    /// Leaves signals to the kernel until the thread holds one for a handler, or none.
    fn pass_unhandled(&mut self, tid: Tid) -> Result<()> {
        while let Some(info) = self.threads[&tid].tracee.signal() {
            let is_outsider = |sender| {
                sender != Tid::this()
                    && !self.processes.contains_key(&sender)
                    && !self.world.ended.contains_key(&sender)
            };
            let is_own = info.is_fault() || matches!(info.signal().0, libc::SIGALRM | libc::SIGVTALRM | libc::SIGPROF);
            let is_outside = info.sender().map_or(info.code == libc::SI_KERNEL && !is_own, is_outsider);
            let mut guest = self.guest(tid);
            let (signal, actions) = (info.signal(), &guest.process.traits.actions);
            if is_outside && !actions.discard(signal) {
                guest.world.hazard(Hazard::OutsideSignal);
            }
            // The kernel has already given a blocked fault the default action.
            if actions.get(signal).has_handler() && !(info.is_fault() && guest.thread.tracee.mask.contains(signal)) {
                break;
            } else if info.is_fault() || actions.dump_core(signal) {
                return guest.dump_core(info);
            } else {
                guest.thread.tracee.restore_mask()?;
            }
            if guest.thread.tracee.pass_signal(signal)? == Entry::GroupStop {
                return self.stop_process(tid, signal);
            }
        }
        Ok(())
    }

    /// Brings the other threads into the group stop that `first` has begun, which tells the parent.
    fn stop_process(&mut self, first: Tid, signal: Signal) -> Result<()> {
        let id = self.threads[&first].process;
        for tid in self.processes[&id].threads.clone() {
            if !self.is_at_hand(tid) {
                continue;
            }
            let tracee = &mut self.guest(tid).thread.tracee;
            if tid != first && matches!(tracee.state, State::AtEntry) {
                tracee.settle()?;
            }
            if tid == first || tracee.enter_undisturbed(HARMLESS)? == Entry::GroupStop {
                tracee.resume(Until::Continued, None)?;
            }
        }
        self.tell_parent(procfs::parent(id));
        // A stop by SIGSTOP is not the shell's business, unless it is the program's answer to Ctrl-Z.
        if id == self.root && (signal != Signal::STOP || self.stop_requested || self.has_stop_request()) {
            self.stop_self(signal);
        }
        Ok(())
    }

    fn await_continuation(&mut self, threads: &[Tid]) -> Result<()> {
        for &tid in threads {
            let tracee = &mut self.guest(tid).thread.tracee;
            if matches!(tracee.state, State::Listening) && !procfs::stays_stopped(tid) {
                let status = tracee.wait()?;
                self.continued(tid, status)?;
            }
        }
        Ok(())
    }

    /// Deals with the status of a thread that was in a group stop.
    pub(super) fn continued(&mut self, tid: Tid, status: crate::os::waiter::Status) -> Result<()> {
        let guest = self.guest(tid);
        if status == crate::os::waiter::Status::GroupStop {
            return guest.thread.tracee.resume(Until::Continued, None);
        }
        // The parent is told as the thread goes on.
        guest.thread.tracee.probe()?;
        guest.world.scheduler.wake(tid);
        let process = guest.process.id;
        self.tell_parent(procfs::parent(process));
        Ok(())
    }

    /// A child of `parent` has stopped, continued or ended.
    pub(super) fn tell_parent(&mut self, parent: Option<Tid>) {
        self.world.disturb(Some(Channel::Children));
        self.world.effects.extend(parent.map(|parent| Effect::Signalled(Target::Process(parent), Signal::CHLD)));
    }

    pub(super) fn sigreturn(&mut self, tid: Tid, call: Call) -> Result<()> {
        self.call_starts.remove(&tid);
        let mut guest = self.guest(tid);
        guest.sync()?;
        guest.stop()?;
        guest.inject(call)?;
        let tracee = &mut guest.thread.tracee;
        tracee.registers = ptrace::registers(tid)?;
        tracee.registers.eflags &= !RESUME_FLAG;
        tracee.adopt_mask()?;
        guest.thread.arrival = Arrival::MidBlock;
        Ok(guest.process.observer.signal_returned()?)
    }
}

impl Guest<'_, '_> {
    /// Lets a fatal signal through, so that a core file shows the program's state and not the tracer's.
    fn dump_core(&mut self, info: SignalInfo) -> Result<()> {
        let arena = self.process.engine.port.arena.range();
        // Each of these calls puts the signal back in its queue.
        self.inject(Call::new(
            libc::SYS_madvise,
            &[arena.start.0, arena.end - arena.start, libc::MADV_DONTDUMP as u64],
        ))?;
        if !self.process.traits.dumpable {
            self.inject(Call::new(libc::SYS_prctl, &[libc::PR_SET_DUMPABLE as u64]))?;
        }
        let tracee = &mut self.thread.tracee;
        tracee.set_mask(SignalSet::ALL.without(info.signal()));
        if tracee.probe()? == Entry::Signalled {
            tracee.registers.orig_rax = NO_CALL;
            ptrace::set_registers(tracee.tid, &tracee.registers)?;
            ptrace::set_signal_info(tracee.tid, &info)?;
            tracee.resume(Until::NextInstruction, Some(info.signal()))?;
            tracee.wait()?;
        }
        // It lives, so it has changed its signal state unseen.
        Err(Error::Overwritten("the table of system calls").into())
    }

    /// Has the kernel build the handler's frame from the program's registers, and stop at the handler's entry.
    fn enter_handler(&mut self, mut info: SignalInfo) -> Result<()> {
        let signal = info.signal();
        if signal.0 == libc::SIGSYS && info.code > 0 {
            // A seccomp filter names the address of the call, which was made from the arena.
            info.fields[0] = self.thread.tracee.registers.rip;
        }
        let mut interrupted = self.thread.tracee.registers;
        interrupted.orig_rax = NO_CALL;
        if let Some(pending) = self.thread.call.take() {
            (interrupted.orig_rax, interrupted.rax) = (interrupted.rax, self.interrupt_call(pending) as u64);
        }
        let tracee = &mut self.thread.tracee;
        tracee.restore_mask()?;
        ptrace::set_registers(tracee.tid, &interrupted)?;
        ptrace::set_signal_info(tracee.tid, &info)?;
        tracee.resume(Until::NextInstruction, Some(signal))?;
        while tracee.wait().map(|_| tracee.signal().is_none())? {
            tracee.resume(Until::NextInstruction, None)?;
        }
        tracee.registers = ptrace::registers(tracee.tid)?;
        tracee.registers.eflags &= !RESUME_FLAG;
        tracee.adopt_mask()?;
        self.thread.arrival = Arrival::MidBlock;
        let actions = &mut self.process.traits.actions;
        if tracee.signal().is_some_and(|info| info.signal() != Signal::TRAP) {
            // There was no room for the frame, and the kernel has raised SIGSEGV: fatally, if that was the signal.
            return if signal == Signal::SEGV { tracee.pass_signal(signal).and(Err(Halt::Gone)) } else { Ok(()) };
        } else if actions.get(signal).is_one_shot() {
            actions.set(signal, Action::default());
        }
        tracee.state = State::Stopped;
        if self.world.machine.is_fixed() {
            self.deepen_frame(interrupted.sp());
        }
        Ok(self.process.observer.signal_entered(interrupted.pc(), self.thread.tracee.registers.sp())?)
    }

    /// Moves the frame to a depth that does not depend on the size of the host's vector registers. Their save area
    /// stays where it is, since the frame points to it.
    fn deepen_frame(&mut self, interrupted: GuestAddr) {
        /// The return address, the `ucontext` and the `siginfo`.
        const FRAME: usize = 8 + 304 + 128;
        const RED_ZONE: u64 = 128;
        let (memory, registers) = (self.memory(), &mut self.thread.tracee.registers);
        let Some([base, _, size]) = memory.words(registers.sp() + 24) else { return };
        let alternate = GuestAddr(base)..GuestAddr(base) + size;
        let is_alternate = alternate.contains(&registers.sp());
        let top =
            if is_alternate && !alternate.contains(&interrupted) { alternate.end } else { interrupted - RED_ZONE };
        let place = GuestAddr((top - SIGNAL_FRAME_DEPTH).0 & !63) - 8;
        // A small alternate stack may be enough natively, and not with the gap.
        let is_tight = is_alternate && place < alternate.start + SIGNAL_FRAME_DEPTH - 256;
        let mut frame = [0; FRAME];
        if place < registers.sp()
            && !is_tight
            && memory.read(registers.sp(), &mut frame) == FRAME
            && self.process.engine.force_write(place, &frame)
        {
            let shift = registers.sp() - place;
            (registers.rsp, registers.rsi, registers.rdx) = (place.0, registers.rsi - shift, registers.rdx - shift);
        }
    }
}

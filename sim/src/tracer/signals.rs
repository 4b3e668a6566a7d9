//! Signals: which thread gets one, and when.

use super::Tracer;
use super::delivery::Delivery;
use super::frame::Frame;
use super::handlers::{self, FrameModel};
use crate::Hazard;
use crate::error::{Error, Result};
use crate::monitor::Target;
use crate::os::ptrace;
use crate::os::registers::{Call, RESUME_FLAG};
use crate::os::signal::{Signal, SignalInfo};
use crate::os::{Tid, procfs};
use crate::parked::Channel;
use crate::syscalls::{self, Cause, Conditions, Pending, Wait};
use crate::tracee::State;
use crate::world::Guest;
use translate::Arrival;

impl Tracer<'_> {
    /// Whether the tracer can make system calls with a thread, once it has recalled it from the kernel.
    pub(super) fn is_at_hand(&self, tid: Tid) -> bool {
        let thread = &self.threads[&tid];
        !matches!(thread.tracee.state, State::Listening)
            && !matches!(thread.call, Some(Pending { wait: Wait::Child | Wait::Page, .. }))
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
            if signal == Signal::STOP {
                self.stop_sleepers(id)?;
            }
            let Some(process) = self.processes.get(&id) else { continue };
            let (threads, is_discarded) = (process.threads.clone(), process.traits.actions.discard(signal));
            let is_hit =
                |tid| !matches!(target, Target::Any) || procfs::signals(tid, &["SigPnd", "ShdPnd"]).contains(signal);
            if signal == Signal::KILL {
                // The first process of a PID namespace is immune to those within it.
                if is_hit(threads[0]) && (!self.world.ids.is_init(id) || procfs::is_dying(threads[0])) {
                    self.process(id).traits.expects_kill = true;
                    self.end_process(id)?;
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
            let first = if let Target::Process(first) = target { Some(first) } else { None };
            if let Some(&tid) = first.iter().chain(&threads).find(takes).filter(|&&tid| !is_discarded && is_hit(tid)) {
                self.with_thread(tid, |tracer| tracer.offer_signal(tid))?;
            }
        }
        Ok(())
    }

    /// Lets a thread pick up a signal now, out of turn. A handler then waits for the thread's turn.
    fn offer_signal(&mut self, tid: Tid) -> Result<()> {
        self.recall_resident(tid)?;
        let mut guest = self.guest(tid);
        guest.stop()?;
        if let Some(pending) = guest.thread.call.take_if(|pending| pending.kernel_wait().is_some()) {
            let was_runnable = guest.world.time.scheduler.is_runnable(tid);
            let outcome = syscalls::blocking(&mut guest).attempt(pending, Cause::Tree)?;
            self.record_outcome(tid, outcome)?;
            if was_runnable {
                self.world.time.scheduler.wake(tid);
            }
        } else if guest.thread.tracee.signal().is_none() {
            guest.thread.tracee.probe()?;
        }
        self.wake_for_handler(tid)
    }

    /// Leaves a signal that a thread holds out of turn to the kernel, or else gives the thread a turn to handle it.
    pub(super) fn wake_for_handler(&mut self, tid: Tid) -> Result<()> {
        self.pass_unhandled(tid)?;
        if self.threads[&tid].tracee.signal().is_some() {
            self.world.time.scheduler.wake(tid);
        }
        Ok(())
    }

    /// Deals with the signal that the running thread holds.
    pub(super) fn take_signal(&mut self, tid: Tid) -> Result<()> {
        self.guest(tid).sync()?;
        self.pass_unhandled(tid)?;
        self.call_starts.remove(&tid);
        let mut guest = self.guest(tid);
        let Some(mut info) = guest.thread.tracee.signal() else { return Ok(()) };
        syscalls::amend_signal(&mut info, guest.process.id, &guest.world.time, &guest.world.ids);
        let pending = guest.thread.call.take();
        let result = pending.as_ref().map(|pending| syscalls::interrupt(&mut guest, pending));
        let mask = pending.as_ref().and_then(|pending| pending.kernel_wait()?.replaced_mask());
        let is_own = [libc::SI_USER, libc::SI_TKILL].contains(&info.code)
            && info.sender() == Some(guest.world.ids.shown(guest.process.id))
            && guest.world.machine.is_fixed();
        delivery(guest).enter_handler(info, result, mask)?;
        let tracee = &self.threads[&tid].tracee;
        if is_own && tracee.signal().is_none() && !self.frame_models.contains_key(&tid) {
            self.frame_models.extend(FrameModel::of(&tracee.memory(), tracee.registers.sp(), info).map(|it| (tid, it)));
        }
        Ok(())
    }

    /// Takes a thread that signals itself straight to its handler, if it can. Returns whether it has.
    pub(super) fn raise(&mut self, tid: Tid, call: Call) -> Result<bool> {
        let mut guest = self.guest(tid);
        let info = handlers::sent_to_self(call, [tid, guest.process.id], |id| guest.world.ids.resolve(tid, id));
        let is_watched = Conditions::of(&guest).traced || guest.process.traits.has_user_faults;
        let Some(info) = info.filter(|_| !is_watched) else { return Ok(false) };
        guest.sync()?;
        let (action, resume) = (guest.process.traits.actions.get(info.signal()), guest.thread.tracee.registers.pc());
        let (Some(model), Some(thread)) = (self.frame_models.get(&tid), self.threads.get_mut(&tid)) else {
            return Ok(false);
        };
        if !handlers::enter(&mut thread.tracee, model, info, action)? {
            return Ok(false);
        }
        let guest = self.guest(tid);
        guest.thread.arrival = Arrival::MidBlock;
        guest.world.disturb(Some(Channel::Other));
        guest.process.observer.signal_entered(resume, guest.thread.tracee.registers.sp())?;
        Ok(true)
    }

    /// Leaves signals to the kernel until the thread holds one for a handler, or none.
    pub(super) fn pass_unhandled(&mut self, tid: Tid) -> Result<()> {
        while let Some(info) = self.threads[&tid].tracee.signal() {
            let (signal, id) = (info.signal(), self.threads[&tid].process);
            if let Some(hazard) =
                self.outside_origin(tid, info).filter(|_| !self.processes[&id].traits.actions.discard(signal))
            {
                self.note_outside_event(hazard);
            }
            let guest = self.guest(tid);
            let (actions, is_init) = (&guest.process.traits.actions, guest.world.ids.is_init(id));
            // The kernel has already given a blocked fault the default action.
            if actions.get(signal).has_handler() && !(info.is_fault() && guest.thread.tracee.mask.contains(signal)) {
                break;
            } else if is_init && (info.is_fault() || info.is_from_seccomp()) {
                return delivery(guest).fault_untraced(info);
            } else if info.is_fault() || actions.dump_core(signal) && !is_init {
                return delivery(guest).dump_core(info);
            }
            guest.thread.tracee.restore_mask()?;
            guest.thread.tracee.pass_signal(signal)?;
        }
        Ok(())
    }

    /// The hazard of a signal that has come from outside the tree.
    fn outside_origin(&self, receiver: Tid, info: SignalInfo) -> Option<Hazard> {
        let resolve = |id| self.world.ids.resolve(receiver, id);
        if let Some(child) = info.child() {
            return self.unfollowed.contains(&resolve(child)).then_some(Hazard::OutsideWait);
        }
        let is_outside = match info.sender() {
            // Within a PID namespace, a sender that is not in it has no id.
            Some(0) if self.world.ids.own(receiver) != receiver.as_raw() => false,
            Some(id) => {
                let (sender, has_ended) = (resolve(id), self.world.time.ended.contains_key(&resolve(id)));
                self.unfollowed.contains(&sender)
                    || sender != Tid::this() && !self.processes.contains_key(&sender) && !has_ended
            }
            None => {
                let is_own =
                    info.is_fault() || matches!(info.signal().0, libc::SIGALRM | libc::SIGVTALRM | libc::SIGPROF);
                info.code == libc::SI_KERNEL && !is_own
            }
        };
        is_outside.then_some(Hazard::OutsideSignal)
    }

    pub(super) fn sigreturn(&mut self, tid: Tid, call: Call) -> Result<()> {
        self.call_starts.remove(&tid);
        let tracee = &mut self.guest(tid).thread.tracee;
        let frame = Frame::fetch(tracee, tracee.registers.sp() - 8)?;
        if !self.frame_models.get(&tid).zip(frame.as_ref()).is_some_and(|(model, frame)| model.survives(frame)) {
            self.frame_models.remove(&tid);
        }
        let mut guest = self.guest(tid);
        guest.sync()?;
        if !frame.map_or(Ok(false), |frame| handlers::leave(&mut guest.thread.tracee, &frame))? {
            guest.stop()?;
            let tracee = &mut guest.thread.tracee;
            tracee.inject(call)?;
            tracee.registers = ptrace::registers(tid)?;
            tracee.registers.eflags &= !RESUME_FLAG;
            tracee.adopt_mask()?;
        }
        guest.thread.arrival = Arrival::MidBlock;
        Ok(guest.process.observer.signal_returned()?)
    }
}

fn delivery<'a>(Guest { thread, process, world }: Guest<'a, '_>) -> Delivery<'a> {
    Delivery { thread, process, is_machine_fixed: world.machine.is_fixed() }
}

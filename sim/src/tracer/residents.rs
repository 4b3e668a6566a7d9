//! Keeps track of the threads that are asleep in the kernel, so that none of them runs beside another thread.

use super::Tracer;
use crate::descriptors::altered_by;
use crate::error::{Error, Result};
use crate::os::registers::Call;
use crate::os::waiter::Status;
use crate::os::{Tid, procfs};
use crate::parked::{Channel, Place};
use crate::syscalls::{self, Cause, Pending, Style, Wait};

impl Tracer<'_> {
    /// Lets each resident thread that has been woken end its call or fall asleep again, oldest first.
    pub(super) fn settle_residents(&mut self, cause: Cause) -> std::result::Result<(), Error> {
        self.world.parked.are_residents_unsettled = false;
        for tid in self.world.parked.residents() {
            self.with_thread(tid, |tracer| tracer.settle_resident(tid, cause))?;
        }
        Ok(())
    }

    fn settle_resident(&mut self, tid: Tid, cause: Cause) -> Result<()> {
        let is_at_hand = self.is_at_hand(tid);
        let mut guest = self.guest(tid);
        let tracee = &mut guest.thread.tracee;
        if tracee.is_running() {
            let status = if procfs::is_asleep(tid) { None } else { tracee.wait_unless_asleep()? };
            return status.map_or(Ok(()), |status| self.resident_stopped(tid, status, cause));
        }
        // It has been taken out of the kernel, and goes back unless it has something else to do.
        let goes_back = is_at_hand && tracee.signal().is_none();
        match guest
            .thread
            .call
            .take_if(|it| goes_back && it.kernel_wait().is_some() && !it.has_expired(&guest.world.time))
        {
            Some(pending) => {
                syscalls::blocking(&mut guest).attempt(pending, cause).and_then(|it| self.record_outcome(tid, it))
            }
            None => Ok(()),
        }
    }

    /// Deals with the status of a thread that was in the kernel.
    pub(super) fn resident_stopped(&mut self, tid: Tid, status: Status, cause: Cause) -> Result<()> {
        let mut guest = self.guest(tid);
        if let Some(pending) = guest.thread.call.take_if(|pending| pending.kernel_wait().is_some()) {
            let outcome = syscalls::blocking(&mut guest).returned(pending, status, cause)?;
            return self.record_outcome(tid, outcome).and_then(|()| self.pass_unhandled(tid));
        }
        guest.thread.tracee.note_step()?;
        guest.thread.tracee.await_step(true)?;
        if !guest.thread.tracee.is_running() {
            guest.world.parked.remove(tid);
            guest.world.time.scheduler.wake(tid);
        }
        Ok(())
    }

    /// Takes a thread out of its call if it is asleep there, so that the tracer can work with it.
    pub(super) fn recall_resident(&mut self, tid: Tid) -> Result<()> {
        let mut guest = self.guest(tid);
        let is_running = guest.thread.tracee.is_running();
        let Some(pending) = guest.thread.call.take_if(|pending| is_running && pending.kernel_wait().is_some()) else {
            return Ok(());
        };
        let outcome = syscalls::blocking(&mut guest).recall(pending, Cause::Tree)?;
        self.record_outcome(tid, outcome)
    }

    /// Does what has to come before a system call of `caller`.
    pub(super) fn prepare_residents(&mut self, caller: Tid, call: Call) -> std::result::Result<(), Error> {
        if self.world.parked.is_empty() || self.world.parked.are_residents_unsettled {
            return Ok(());
        }
        // A call that has ended by now was not ended by this one.
        for tid in self.world.parked.residents() {
            self.with_thread(tid, |tracer| match tracer.guest(tid).thread.tracee.poll()? {
                Some(status) => tracer.resident_stopped(tid, status, Cause::Outside),
                None => Ok(()),
            })?;
        }
        // Only a thread that is in the kernel holds on to the file behind a descriptor.
        let (Some(altered), Some(process)) = (altered_by(call), self.threads.get(&caller).map(|it| it.process)) else {
            return Ok(());
        };
        for tid in self.world.parked.all() {
            let call = self.threads.get_mut(&tid).filter(|it| it.process == process).and_then(|it| it.call.as_mut());
            if let Some(Pending { wait: Wait::Kernel(wait), .. }) = call
                && wait.style != Style::Resident
                && wait.descriptor.is_some_and(|fd| altered.contains(&(fd as u32)))
            {
                wait.style = Style::Resident;
                self.world.parked.add(tid, Place::InKernel);
                self.world.parked.are_residents_unsettled = true;
            }
        }
        Ok(())
    }

    /// Parks a thread whose single step waits for a page, and lets the thread that serves it read the request.
    pub(super) fn await_page(&mut self, tid: Tid) {
        self.guest(tid).thread.call = Some(Pending::of(Wait::Page));
        self.world.time.scheduler.block(tid);
        self.world.disturb(Some(Channel::Other));
        self.world.parked.add(tid, Place::InKernel);
    }
}

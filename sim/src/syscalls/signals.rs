//! Signal actions and masks, which the tracer keeps copies of, and the sending of signals.

use super::Outcome;
use crate::error::Result;
use crate::os::Tid;
use crate::os::registers::Call;
use crate::os::signal::{Signal, SignalSet};
use crate::process::Action;
use crate::world::{Effect, Guest, Target};

impl Guest<'_, '_> {
    pub(super) fn sigaction(&mut self, call: Call) -> Result<Outcome> {
        let new = call.pointer(1).and_then(|address| self.memory().words(address));
        let Some((signal, action)) = Signal::new(call.int(0)).zip(new) else {
            return self.unchanged();
        };
        self.stop()?;
        let result = self.inject(call)?;
        // The action is set before the old one is written out, which may fault.
        if result == 0 || result == -i64::from(libc::EFAULT) {
            self.process.traits.actions.set(signal, Action(action));
        }
        Ok(Outcome::Done(result))
    }

    pub(super) fn sigprocmask(&mut self, call: Call) -> Result<Outcome> {
        let (old, given) = (self.thread.tracee.mask.0, call.pointer(1).and_then(|address| self.memory().word(address)));
        let new = match (call.int(0), given.filter(|_| call.args[3] == 8)) {
            (libc::SIG_BLOCK, Some(set)) => old | set,
            (libc::SIG_UNBLOCK, Some(set)) => old & !set,
            (libc::SIG_SETMASK, Some(set)) => set,
            _ => old,
        };
        Ok(Outcome::Pass(SignalSet(new).without(Signal::KILL).without(Signal::STOP)))
    }

    /// Sends the process a signal as the kernel's own timers do. Only a process itself may claim that origin.
    pub(crate) fn raise_from_kernel(&mut self, signal: Signal) -> Result<()> {
        let mut info = [0; size_of::<libc::siginfo_t>() / 8];
        info[..2].copy_from_slice(&[signal.0 as u64, libc::SI_KERNEL as u64]);
        let args = [self.tid().as_raw() as u64, signal.0 as u64, self.stage(&info).0];
        self.inject(Call::new(libc::SYS_rt_sigqueueinfo, &args)).map(drop)
    }

    pub(super) fn kill(&mut self, call: Call) -> Result<Outcome> {
        let id = |index| Tid::from_raw(call.int(index));
        let (target, number) = match call.number {
            libc::SYS_tkill => (Target::Thread(id(0)), call.int(1)),
            libc::SYS_tgkill | libc::SYS_rt_tgsigqueueinfo => (Target::Thread(id(1)), call.int(2)),
            libc::SYS_kill | libc::SYS_rt_sigqueueinfo if call.int(0) > 0 => (Target::Process(id(0)), call.int(1)),
            _ => (Target::Any, call.int(1)),
        };
        self.sync()?;
        let result = self.inject(call)?;
        self.world
            .effects
            .extend(Signal::new(number).filter(|_| result == 0).map(|signal| Effect::Signalled(target, signal)));
        Ok(Outcome::Done(result))
    }
}

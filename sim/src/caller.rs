//! The thread that makes a system call, as every family of calls needs it.

use crate::error::Result;
use crate::os::Tid;
use crate::os::memory::{Memory, to_bytes};
use crate::os::registers::Call;
use crate::port::Port;
use crate::process::Actions;
use crate::tracee::Tracee;
use events::GuestAddr;
use std::rc::Rc;

pub(crate) struct Caller<'a> {
    pub(crate) tracee: &'a mut Tracee,
    pub(crate) port: Rc<Port>,
    pub(crate) process: Tid,
}

impl Caller<'_> {
    pub(crate) fn tid(&self) -> Tid {
        self.tracee.tid
    }

    pub(crate) fn memory(&self) -> Memory {
        self.tracee.memory()
    }

    pub(crate) fn inject(&mut self, call: Call) -> Result<i64> {
        self.tracee.inject(call)
    }

    /// The same as [`Self::inject`], and quicker, for a call that has nothing to do with signals or registers.
    pub(crate) fn call(&mut self, call: Call) -> Result<i64> {
        crate::remote::call(self.tracee, call)
    }

    /// Words of the thread's memory, which it may copy itself.
    pub(crate) fn words<const N: usize>(&mut self, address: Option<GuestAddr>) -> Result<Option<[u64; N]>> {
        address.map_or(Ok(None), |address| crate::copies::words(self.tracee, address))
    }

    /// Puts words where an injected call can read them.
    pub(crate) fn stage(&self, words: &[u64]) -> GuestAddr {
        self.port.stage(&to_bytes(words))
    }

    /// The value of a socket's option, if it has one.
    pub(crate) fn socket_option(&mut self, fd: i32, option: i32) -> Result<Option<[u64; 2]>> {
        let value = self.stage(&[0, 0, 16]);
        let args = [fd as u64, libc::SOL_SOCKET as u64, option as u64, value.0, value.0 + 16];
        let result = self.call(Call::new(libc::SYS_getsockopt, &args))?;
        Ok((result == 0).then(|| self.port.staged()))
    }

    /// Brings the thread into a ptrace stop, and puts back any signal action that the kernel reset because one of the
    /// tracer's traps was blocked or ignored.
    pub(crate) fn stop(&mut self, actions: &Actions) -> Result<()> {
        self.tracee.stop()?;
        for signal in std::mem::take(&mut self.tracee.raised).iter() {
            let action = actions.get(signal);
            if action.ignores() || action.has_handler() && self.tracee.mask.contains(signal) {
                self.inject(Call::new(libc::SYS_rt_sigaction, &[signal.0 as u64, self.stage(&action.0).0, 0, 8]))?;
            }
        }
        Ok(())
    }
}

//! Calls that change how the kernel treats a thread or process, in ways that the tracer has to follow.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::blocking::KernelWait;
use super::pending::{Plan, fail};
use crate::caller::Caller;
use crate::error::Result;
use crate::monitor::{Effect, Monitor};
use crate::os::registers::Call;
use crate::process::{ThreadTraits, Traits};
use crate::seccomp::{self, Instruction};
use events::GuestAddr;
use libc::*;

const PR_SET_SYSCALL_USER_DISPATCH: i32 = 59;
const USERFAULTFD_IOC_NEW: u32 = 0xaa00;
const UFFDIO_API: u32 = 0xc018_aa3f;

pub(super) struct Settings<'a, 'w> {
    pub(super) caller: Caller<'a>,
    pub(super) thread: &'a mut ThreadTraits,
    pub(super) process: &'a mut Traits,
    pub(super) monitor: &'a mut Monitor<'w>,
}

impl Settings<'_, '_> {
    pub(super) fn plan(&mut self, call: Call, is_lone: bool) -> Result<Plan> {
        match call.number {
            SYS_set_tid_address => {
                self.thread.clear_tid = call.pointer(0);
                Ok(Plan::Pass)
            }
            SYS_set_robust_list => {
                self.thread.robust_list = call.pointer(0);
                Ok(Plan::Pass)
            }
            SYS_sigaltstack => Ok(Plan::Pass),
            SYS_prctl => self.prctl(call),
            SYS_seccomp => match call.args[0] as u32 {
                SECCOMP_SET_MODE_STRICT if call.args[1..3] == [0, 0] => self.enter_strict_mode(),
                SECCOMP_SET_MODE_FILTER => self.add_filter(call, call.args[1]),
                _ => Ok(Plan::Pass),
            },
            SYS_personality => {
                if call.int(0) != -1 {
                    self.process.read_implies_exec = call.int(0) & READ_IMPLIES_EXEC != 0;
                }
                Ok(Plan::Pass)
            }
            SYS_userfaultfd => self.userfaultfd(call, 0),
            SYS_ioctl if call.args[1] as u32 == USERFAULTFD_IOC_NEW => self.userfaultfd(call, 2),
            SYS_ioctl if call.args[1] as u32 == UFFDIO_API && self.asks_for_events(call) => {
                self.monitor.note_refusal("the events of userfaultfd");
                fail(EINVAL)
            }
            SYS_ioctl => Ok(if is_lone { Plan::Pass } else { Plan::Kernel(KernelWait::new(call)) }),
            _ => self.change_credentials(call),
        }
    }

    fn prctl(&mut self, call: Call) -> Result<Plan> {
        match (call.int(0), call.args[1]) {
            // A process that is not dumpable shuts out its own tracer, so the flag is only remembered.
            (PR_GET_DUMPABLE, _) => return Ok(Plan::Return(self.process.dumpable.into())),
            (PR_SET_DUMPABLE, value @ (0 | 1)) => {
                self.process.dumpable = value == 1;
                return Ok(Plan::Return(0));
            }
            (PR_SET_SECCOMP, mode) if mode == SECCOMP_MODE_STRICT.into() => return self.enter_strict_mode(),
            (PR_SET_SECCOMP, mode) if mode == SECCOMP_MODE_FILTER.into() => return self.add_filter(call, 0),
            // The kernel would take every call for one from outside the allowed range, the tracer's included.
            (PR_SET_SYSCALL_USER_DISPATCH, 1..) => {
                self.monitor.note_refusal("PR_SET_SYSCALL_USER_DISPATCH");
                return fail(EINVAL);
            }
            (PR_SET_TSC, mode @ (1 | 2)) => self.thread.time_stamp_faults = mode as i32 == PR_TSC_SIGSEGV,
            (PR_SET_PDEATHSIG, signal) => self.process.expects_kill = signal as i32 == SIGKILL,
            _ => {}
        }
        Ok(Plan::Pass)
    }

    /// The kernel's strict mode would leave the tracer no call to make.
    fn enter_strict_mode(&mut self) -> Result<Plan> {
        if !self.thread.filters.is_empty() {
            return fail(EINVAL);
        }
        (self.thread.filters.is_strict, self.thread.time_stamp_faults) = (true, true);
        self.caller.inject(Call::new(SYS_prctl, &[PR_SET_TSC as u64, PR_TSC_SIGSEGV as u64])).map(Plan::Return)
    }

    fn add_filter(&mut self, call: Call, flags: u64) -> Result<Plan> {
        let Some(filter) = self.read_filter(call.address(2)) else { return self.caller.inject(call).map(Plan::Return) };
        let (bytes, port) = (seccomp::with_exemption(&filter), &self.caller.port);
        let header = crate::os::memory::to_bytes(&[bytes.len() as u64 / 8, port.stage(&bytes).0]);
        let result = self.caller.inject(call.with(2, port.stage_argument(0, &header).0))?;
        if result == 0 || result > 0 && flags & SECCOMP_FILTER_FLAG_NEW_LISTENER != 0 {
            self.thread.filters.add(filter);
            self.caller.tracee.is_filtered = true;
            if flags & SECCOMP_FILTER_FLAG_TSYNC != 0 {
                self.monitor.effects.push_back(Effect::FiltersShared(self.caller.tid()));
            }
        }
        Ok(Plan::Return(result))
    }

    /// `None` for one that the kernel will refuse.
    fn read_filter(&self, header: GuestAddr) -> Option<Vec<Instruction>> {
        let memory = self.caller.memory();
        let [length, address] = memory.words(header)?;
        let length = Some(usize::from(length as u16)).filter(|&length| length <= BPF_MAXINSNS as usize)?;
        let bytes = memory.bytes(GuestAddr(address), 8 * length)?;
        Some(bytes.as_chunks().0.iter().map(|&bits| Instruction(u64::from_le_bytes(bits))).collect())
    }

    /// If the kernel's own accesses waited for a page, so would the tracer's, with nobody left to serve it.
    fn userfaultfd(&mut self, call: Call, flags: usize) -> Result<Plan> {
        const USER_MODE_ONLY: u64 = 1;
        let mut result = self.caller.inject(call)?;
        if result >= 0 && call.args[flags] & USER_MODE_ONLY == 0 {
            self.caller.inject(Call::new(SYS_close, &[result as u64]))?;
            result = self.caller.inject(call.with(flags, call.args[flags] | USER_MODE_ONLY))?;
            self.monitor.warn_once(
                self.caller.process,
                "userfaultfd serves only the program's own instructions here; a system call that touches a page which \
                 has not been served yet fails with EFAULT",
            );
        }
        self.process.has_user_faults |= result >= 0;
        Ok(Plan::Return(result))
    }

    /// With these features, `fork` and the calls that change mappings wait for the thread that serves the faults.
    fn asks_for_events(&self, call: Call) -> bool {
        const FORK_REMAP_REMOVE_UNMAP: u64 = 1 << 1 | 1 << 2 | 1 << 3 | 1 << 6;
        self.caller.memory().word(call.address(2) + 8).is_some_and(|features| features & FORK_REMAP_REMOVE_UNMAP != 0)
    }

    /// A change of user or capabilities clears the dumpable flag. A tracer without `CAP_SYS_PTRACE` needs it set.
    fn change_credentials(&mut self, call: Call) -> Result<Plan> {
        let result = self.caller.inject(call)?;
        if self.caller.inject(Call::new(SYS_prctl, &[PR_GET_DUMPABLE as u64]))? != 1 {
            self.process.dumpable = false;
            self.caller.tracee.keep_reachable()?;
        }
        Ok(Plan::Return(result))
    }
}

//! Follows the descriptors that are not what the kernel takes them for, and amends the results of finished calls.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::{KernelWait, Outcome};
use crate::error::Result;
use crate::os::Tid;
use crate::os::registers::Call;
use crate::process::Descriptor;
use crate::world::Guest;
use libc::*;

impl Guest<'_, '_> {
    pub(super) fn change_descriptors(&mut self, call: Call) -> Result<Outcome> {
        let is_query = call.number == SYS_fcntl && [F_GETFD, F_SETFD, F_GETFL, F_SETFL].contains(&call.int(1));
        if is_query || self.world.is_lone() && self.process.traits.descriptors.is_empty() {
            return self.unchanged();
        }
        self.start_wait(KernelWait::new(call), None)
    }

    /// Takes note of a call that the kernel has completed, and puts right what it wrote.
    pub(super) fn amend(&mut self, call: Call, result: i64) -> Result<()> {
        let (descriptors, fd) = (&mut self.process.traits.descriptors, call.int(0));
        let duplicates = call.number == SYS_fcntl && [F_DUPFD, F_DUPFD_CLOEXEC].contains(&call.int(1));
        match call.number {
            SYS_close => drop(descriptors.remove(&fd)),
            _ if result < 0 => {}
            SYS_close_range if call.args[2] as u32 & CLOSE_RANGE_CLOEXEC == 0 => {
                descriptors.retain(|&open, _| !(call.args[0] as u32..=call.args[1] as u32).contains(&(open as u32)));
            }
            number if duplicates || matches!(number, SYS_dup | SYS_dup2 | SYS_dup3) => {
                match descriptors.get(&fd).copied() {
                    Some(special) => drop(descriptors.insert(result as i32, special)),
                    None => drop(descriptors.remove(&(result as i32))),
                }
            }
            SYS_read => {
                if let Some(&Descriptor::Timer(timer)) = descriptors.get(&fd) {
                    let expiries =
                        self.world.timers.all.get_mut(&timer).map_or(1, |timer| std::mem::take(&mut timer.untold));
                    self.memory().write_words(call.address(1), &[expiries]);
                }
            }
            SYS_open | SYS_openat | SYS_openat2 | SYS_creat => self.opened(call, result as i32),
            SYS_wait4 if result > 0 => self.reaped(call, Tid::from_raw(result as i32)),
            SYS_rt_sigprocmask => self.thread.tracee.reload_mask()?,
            _ => {}
        }
        Ok(())
    }
}

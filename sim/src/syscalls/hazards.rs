//! Tells whether a call really gives away what its entry in the table says that it may.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::location::PathArgument;
use super::table::Reveals;
use super::virtual_ids::{F_GETOWN_EX, FIOGETOWN, SIOCGPGRP};
use crate::caller::Caller;
use crate::descriptors::{Descriptor, Descriptors};
use crate::machine::{Machine, sysfs};
use crate::monitor::Monitor;
use crate::os::registers::Call;
use crate::{Hazard, HostHazard};
use libc::*;
use std::os::unix::fs::FileTypeExt;

pub(super) struct Exposure<'a> {
    pub(super) caller: Caller<'a>,
    pub(super) descriptors: &'a Descriptors,
    pub(super) machine: &'a Machine,
    /// Whether the dynamic linker or a runtime that sets up a thread makes the call. Neither acts on what it learns.
    pub(super) is_start_up: bool,
}

impl Exposure<'_> {
    pub(super) fn note(&self, call: Call, reveals: Reveals, monitor: &mut Monitor) {
        match reveals {
            Reveals::Socket if self.is_addressed(call) => monitor.hazard(Hazard::Socket),
            Reveals::RealClock if !self.machine.virtual_clock => monitor.hazard(Hazard::RealClock),
            Reveals::KernelState => monitor.host_hazard(HostHazard::KernelState),
            _ if self.machine.hermetic || self.is_start_up => {}
            Reveals::Id if self.gives_id(call) => monitor.hazard(Hazard::ProcessId),
            Reveals::FolderOrder if !matches!(self.descriptors.get(call.int(0)), Some(Descriptor::Fixed(_))) => {
                monitor.host_hazard(HostHazard::FolderOrder);
            }
            Reveals::FileNumbers if self.gives_file_numbers(call) => monitor.host_hazard(HostHazard::FileNumbers),
            Reveals::HostState => monitor.host_hazard(HostHazard::HostState),
            _ => {}
        }
    }

    /// A socket with an address may lead out of the tree. The C library's look for its name cache seldom does.
    fn is_addressed(&self, call: Call) -> bool {
        let memory = self.caller.memory();
        match call.number {
            SYS_sendto => call.pointer(4).is_some(),
            SYS_sendmsg | SYS_sendmmsg => memory.word(call.address(1)).is_some_and(|name| name != 0),
            SYS_connect => memory.path(call.address(1) + 2).is_none_or(|path| !path.ends_with(b"/nscd/socket")),
            _ => true,
        }
    }

    fn gives_id(&self, call: Call) -> bool {
        let option = (call.int(1) == SOL_SOCKET).then_some(call.int(2));
        match call.number {
            // The C library stores a new thread's id, and only ever compares it.
            SYS_clone => call.int(0) & CLONE_THREAD == 0,
            SYS_getsockopt => option == Some(SO_PEERCRED),
            SYS_setsockopt => option == Some(SO_PASSCRED),
            SYS_fcntl => [F_GETOWN, F_GETOWN_EX, F_GETLK, F_OFD_GETLK].contains(&call.int(1)),
            SYS_ioctl => [TIOCGPGRP as u32, TIOCGSID as u32, FIOGETOWN, SIOCGPGRP].contains(&(call.args[1] as u32)),
            SYS_semctl => call.int(2) == GETPID,
            SYS_shmctl | SYS_msgctl => call.int(1) == IPC_STAT,
            SYS_readlink | SYS_readlinkat => {
                let path = PathArgument::of(&self.caller, call)
                    .and_then(|it| it.absolute(self.caller.tid(), self.descriptors));
                path.is_some_and(|path| {
                    ["/proc/self", "/proc/thread-self"].iter().any(|link| path.as_os_str() == *link)
                })
            }
            _ => true,
        }
    }

    /// Libraries ask about an open file for its size, and about the standard descriptors for their kind. But a pipe
    /// or a socket has little to tell except its number, which is new in every run.
    fn gives_file_numbers(&self, call: Call) -> bool {
        let (tid, Some(argument)) = (self.caller.tid(), PathArgument::of(&self.caller, call)) else { return false };
        if argument.is_empty() {
            let is_transient = |kind: std::fs::FileType| kind.is_fifo() || kind.is_socket();
            return argument.folder > STDERR_FILENO
                && argument.entry(tid).metadata().is_ok_and(|it| is_transient(it.file_type()));
        }
        let path = argument.absolute(tid, self.descriptors);
        let is_fixed =
            self.machine.is_fixed() && path.as_deref().and_then(|it| it.to_str()).is_some_and(sysfs::is_replaced);
        !is_fixed && argument.entry(tid).symlink_metadata().is_ok()
    }
}

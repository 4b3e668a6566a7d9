//! Calls that close, copy and control descriptors, and what each call does to the marked ones.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::blocking::KernelWait;
use super::passing::Conditions;
use super::pending::Plan;
use super::transfers::is_memory_device;
use crate::descriptors::{Descriptor, Descriptors};
use crate::machine::Machine;
use crate::monitor::Monitor;
use crate::os::registers::Call;
use crate::os::{Tid, procfs};
use libc::*;
use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};

pub(super) fn plan(call: Call, descriptors: &mut Descriptors, conditions: Conditions) -> Plan {
    if call.number == SYS_close {
        // The descriptor goes, whatever the result.
        descriptors.set(call.int(0), None);
    }
    let is_marked = |index| descriptors.get(call.int(index)).is_some();
    let passes = match call.number {
        SYS_fcntl if [F_GETFD, F_SETFD, F_GETFL, F_SETFL].contains(&call.int(1)) => true,
        SYS_fcntl => conditions.lone && !is_marked(0) && ![F_SETLKW, F_OFD_SETLKW].contains(&call.int(1)),
        SYS_close_range => conditions.none_parked && descriptors.is_empty(),
        SYS_dup2 | SYS_dup3 => conditions.none_parked && !is_marked(0) && !is_marked(1),
        _ => conditions.none_parked && !is_marked(0),
    };
    if passes { Plan::Pass } else { Plan::Kernel(KernelWait::new(call)) }
}

/// Follows a call that has succeeded with this result.
pub(super) fn follow(call: Call, result: i32, descriptors: &mut Descriptors, machine: &Machine) {
    let fd = call.int(0);
    match call.number {
        SYS_close_range if call.args[2] as u32 & CLOSE_RANGE_CLOEXEC == 0 => {
            descriptors.forget(|open| (call.args[0] as u32..=call.args[1] as u32).contains(&(open as u32)));
        }
        SYS_dup | SYS_dup2 | SYS_dup3 => descriptors.set(result, descriptors.get(fd)),
        SYS_fcntl if [F_DUPFD, F_DUPFD_CLOEXEC].contains(&call.int(1)) => descriptors.set(result, descriptors.get(fd)),
        SYS_accept | SYS_accept4 if machine.virtual_clock => descriptors.set(result, Some(Descriptor::Outside)),
        SYS_connect if machine.virtual_clock => descriptors.set(fd, Some(Descriptor::Outside)),
        SYS_signalfd | SYS_signalfd4 if machine.hermetic => descriptors.set(result, Some(Descriptor::Signals)),
        _ => {}
    }
}

/// The mark for a file that the program has opened by name, or has got from outside.
pub(super) fn mark_for(file: &Metadata, machine: &Machine, monitor: &mut Monitor) -> Option<Descriptor> {
    let kind = file.file_type();
    if kind.is_char_device() && [makedev(1, 8), makedev(1, 9)].contains(&file.rdev()) {
        monitor.note_secrets(machine);
        return machine.seeded_secrets.then_some(Descriptor::Random);
    }
    let may_wait = kind.is_fifo() || kind.is_socket() || kind.is_char_device() && !is_memory_device(file);
    (may_wait && machine.virtual_clock).then_some(Descriptor::Outside)
}

/// Marks the descriptors that the first process has inherited for reading.
pub(crate) fn mark_inherited(process: Tid, descriptors: &mut Descriptors, machine: &Machine, monitor: &mut Monitor) {
    for fd in procfs::path(process, "fd").numbers() {
        let link = procfs::descriptor(process, fd);
        let is_readable = link.symlink_metadata().is_ok_and(|link| link.permissions().mode() & S_IRUSR != 0);
        let file = link.metadata().ok().filter(|_| is_readable);
        descriptors.set(fd, file.and_then(|file| mark_for(&file, machine, monitor)));
    }
}

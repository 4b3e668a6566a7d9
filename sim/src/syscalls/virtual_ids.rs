//! Turns virtual ids into real ones on their way into the kernel, and back on their way out.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::table::Entry;
use crate::caller::Caller;
use crate::ids::View;
use crate::os::memory::Memory;
use crate::os::registers::Call;
use crate::os::signal::SignalInfo;
use events::GuestAddr;
use libc::*;
use std::mem::offset_of;

pub(super) const F_SETOWN_EX: i32 = 15;
pub(super) const F_GETOWN_EX: i32 = 16;
const F_OWNER_PGRP: u32 = 2;
const FIOSETOWN: u32 = 0x8901;
const SIOCSPGRP: u32 = 0x8902;
pub(super) const FIOGETOWN: u32 = 0x8903;
pub(super) const SIOCGPGRP: u32 = 0x8904;
/// The most control data of a message that is looked at.
const MOST_CONTROL: u64 = 8 << 10;

/// The call with real ids. Where one is in memory, the call gets a changed copy.
pub(super) fn into_kernel(mut call: Call, caller: &Caller, view: View) -> Call {
    let real = |call: Call, index| match view.to_real(call.int(index)) {
        same if same == call.int(index) => call,
        id => call.with(index, i64::from(id) as u64),
    };
    call = Entry::of(call.number).ids.iter().copied().fold(call, real);
    let copy = |index, size, offset: usize| {
        let mut bytes = caller.memory().bytes(call.address(index), size)?;
        has_changed(&mut bytes[offset..], view).then(|| call.with(index, caller.port.stage_argument(0, &bytes).0))
    };
    let changed = match (call.number, call.args[1] as u32) {
        (SYS_prctl, _) if call.int(0) == PR_SET_PTRACER => Some(real(call, 1)),
        (SYS_fcntl, _) if call.int(1) == F_SETOWN => Some(real(call, 2)),
        (SYS_fcntl, _) if call.int(1) == F_SETOWN_EX => copy(2, 8, 4),
        (SYS_ioctl, request) if [TIOCSPGRP as u32, FIOSETOWN, SIOCSPGRP].contains(&request) => copy(2, 4, 0),
        (SYS_capget | SYS_capset, _) => copy(0, 8, 4),
        (SYS_timer_create, _) => {
            let call = copy(1, size_of::<sigevent>(), offset_of!(sigevent, sigev_notify_thread_id)).unwrap_or(call);
            let clock = call.int(0);
            Some(if clock < 0 { call.with(0, (!view.to_real(!(clock >> 3)) << 3 | clock & 7) as u64) } else { call })
        }
        (SYS_sendmsg, _) => with_real_credentials(call, caller, view),
        _ => None,
    };
    changed.unwrap_or(call)
}

/// Makes the id at the start of `bytes` real.
fn has_changed(bytes: &mut [u8], view: View) -> bool {
    bytes
        .first_chunk_mut()
        .is_some_and(|id| std::mem::replace(id, view.to_real(i32::from_le_bytes(*id)).to_le_bytes()) != *id)
}

fn with_real_credentials(call: Call, caller: &Caller, view: View) -> Option<Call> {
    let (memory, mut message) = (caller.memory(), caller.memory().words::<7>(call.address(1))?);
    let (start, place) = (GuestAddr(message[4]), credentials(&memory, call.address(1))?);
    let mut control = memory.bytes(start, message[5].min(MOST_CONTROL) as usize)?;
    has_changed(control.get_mut((place - start) as usize..)?, view);
    message[4] = caller.port.stage_argument(1, &control).0;
    Some(call.with(1, caller.port.stage_argument(0, &crate::os::memory::to_bytes(&message)).0))
}

/// Where the `SCM_CREDENTIALS` of a `msghdr` are.
fn credentials(memory: &Memory, message: GuestAddr) -> Option<GuestAddr> {
    let ([start, size], mut offset) = (memory.words(message + offset_of!(msghdr, msg_control) as u64)?, 0);
    while offset + 16 < size && size <= MOST_CONTROL {
        let [length, kind] = memory.words(GuestAddr(start) + offset)?;
        if kind == SOL_SOCKET as u64 | (SCM_CREDENTIALS as u64) << 32 {
            return Some(GuestAddr(start) + offset + 16);
        }
        offset += length.clamp(16, size).next_multiple_of(8);
    }
    None
}

/// Makes the ids virtual in what a call that has succeeded has written, and returns its result.
pub(super) fn out_of_kernel(call: Call, result: i64, memory: &Memory, view: View) -> i64 {
    let process_at =
        |index, offset: usize| memory.change_int(call.address(index) + offset as u64, |id| view.process(id));
    let sender_of = |message| credentials(memory, message).map(|at| memory.change_int(at, |id| view.process(id)));
    let (id, request) = (result as i32, call.args[1] as u32);
    match call.number {
        SYS_getpid | SYS_gettid | SYS_set_tid_address | SYS_clone | SYS_fork | SYS_vfork | SYS_wait4 => {
            return view.process(id).into();
        }
        SYS_semctl if call.int(2) == GETPID => return view.process(id).into(),
        SYS_getppid => return view.parent(id).into(),
        SYS_getpgrp | SYS_getpgid => return view.group(id).into(),
        SYS_getsid | SYS_setsid => return view.session(id).into(),
        SYS_fcntl => match call.int(1) {
            F_GETOWN => return view.owner(id).into(),
            F_GETOWN_EX if memory.u32(call.address(2)) == Some(F_OWNER_PGRP) => {
                memory.change_int(call.address(2) + 4, |id| view.group(id));
            }
            F_GETOWN_EX => process_at(2, 4),
            F_GETLK | F_OFD_GETLK => process_at(2, offset_of!(flock, l_pid)),
            _ => {}
        },
        SYS_ioctl if request == TIOCGPGRP as u32 => memory.change_int(call.address(2), |id| view.group(id)),
        SYS_ioctl if request == TIOCGSID as u32 => memory.change_int(call.address(2), |id| view.session(id)),
        SYS_ioctl if [FIOGETOWN, SIOCGPGRP].contains(&request) => {
            memory.change_int(call.address(2), |id| view.owner(id))
        }
        SYS_getsockopt if (call.int(1), call.int(2)) == (SOL_SOCKET, SO_PEERCRED) => process_at(3, 0),
        SYS_recvmsg => drop(sender_of(call.address(1))),
        SYS_recvmmsg => {
            (0..result as u64).for_each(|n| _ = sender_of(call.address(1) + n * size_of::<mmsghdr>() as u64))
        }
        SYS_shmctl if call.int(1) == IPC_STAT => {
            [offset_of!(shmid_ds, shm_cpid), offset_of!(shmid_ds, shm_lpid)]
                .into_iter()
                .for_each(|at| process_at(2, at));
        }
        SYS_msgctl if call.int(1) == IPC_STAT => {
            [offset_of!(msqid_ds, msg_lspid), offset_of!(msqid_ds, msg_lrpid)]
                .into_iter()
                .for_each(|at| process_at(2, at));
        }
        _ => {}
    }
    result
}

/// Makes the sender of a signal virtual.
pub(crate) fn in_signal(info: &mut SignalInfo, view: View) {
    if let Some(id) = info.sender().or(info.child()) {
        info.fields[0] = info.fields[0] & !u64::from(u32::MAX) | u64::from(view.process(id) as u32);
    }
}

/// The same for the records that a `signalfd` has given, which also lose a child's real CPU time.
pub(super) fn in_signal_records(memory: &Memory, start: GuestAddr, length: u64, view: View) {
    for record in (0..length).step_by(size_of::<signalfd_siginfo>()).map(|offset| start + offset) {
        memory.change_int(record + offset_of!(signalfd_siginfo, ssi_pid) as u64, |id| view.process(id));
        memory.write_words(record + offset_of!(signalfd_siginfo, ssi_utime) as u64, &[0, 0]);
    }
}

/// Gives the robust locks that a thread holds another owner's id. When the thread ends, the kernel releases those that
/// have its real id.
pub(crate) fn relabel_robust_locks(memory: &Memory, head: GuestAddr, from: i32, to: i32) {
    /// As far as the kernel follows the list.
    const MOST_LOCKS: usize = 2048;
    let Some([first, offset, pending]) = memory.words(head) else { return };
    // The lowest bit of a link marks a priority-inheritance lock.
    let links = std::iter::successors(Some(first), |&link| memory.word(GuestAddr(link & !1)));
    for link in
        links.take_while(|&link| link & !1 != head.0).take(MOST_LOCKS).chain([pending]).filter(|&link| link != 0)
    {
        let address = GuestAddr(link & !1) + offset;
        if let Some(word) = memory.u32(address).filter(|word| word & FUTEX_TID_MASK == from as u32) {
            memory.write_u32(address, word & !FUTEX_TID_MASK | to as u32);
        }
    }
}

//! Tries a transfer or a poll as a [remote call](crate::remote), in a form that cannot wait.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::blocking::KernelWait;
use super::pending::Restart;
use super::transfers::socket_timeout;
use crate::caller::Caller;
use crate::error::Result;
use crate::os::registers::Call;
use crate::parked::Channel;
use crate::remote;
use libc::*;

const INTERRUPTED: i64 = -(EINTR as i64);

/// Returns what the call itself would if it were interrupted from the start, or `None` if that is still unknown.
/// The tracer may do something `meanwhile`.
pub(super) fn attempt(
    caller: &mut Caller,
    wait: &KernelWait,
    meanwhile: impl FnOnce() -> Result<()>,
) -> Result<Option<i64>> {
    let (call, is_pipe) = (wait.call, wait.awaits != Channel::Other);
    let is_known_to_block = wait.is_known_to_block && wait.parked_at.is_none();
    let (fd, at_current_position) = (call.args[0], u64::MAX);
    let vectored =
        |number, array, count| Call::new(number, &[fd, array, count, at_current_position, 0, RWF_NOWAIT as u64]);
    let single = |number| vectored(number, caller.port.stage_buffer(call.int(0), call.address(1), call.args[2]).0, 1);
    let with_flag = |index: usize| call.with(index, call.args[index] | MSG_DONTWAIT as u64);
    let (form, flags) = match call.number {
        SYS_poll => return poll(caller, call, 2),
        SYS_epoll_wait | SYS_epoll_pwait => return poll(caller, call, 3),
        // A vector of no bytes would not send an empty datagram.
        SYS_read | SYS_write if call.args[2] == 0 => return Ok(None),
        SYS_read => (single(SYS_preadv2), 0),
        SYS_write => (single(SYS_pwritev2), 0),
        SYS_readv => (vectored(SYS_preadv2, call.args[1], call.args[2]), 0),
        SYS_writev => (vectored(SYS_pwritev2, call.args[1], call.args[2]), 0),
        SYS_sendto | SYS_recvfrom => (with_flag(3), call.int(3)),
        SYS_sendmsg | SYS_recvmsg => (with_flag(2), call.int(2)),
        _ => return Ok(None),
    };
    if flags & (MSG_OOB | MSG_ERRQUEUE | MSG_FASTOPEN) != 0 {
        return Ok(None);
    }
    let (result, done) = remote::attempt_while(caller.tracee, form, meanwhile)?;
    let Some(result) = done.map(|()| result)? else { return Ok(None) };
    Ok(match i32::try_from(-result) {
        // The file or the kernel lacks this form, or a container forbids it. Nothing has happened.
        Ok(EOPNOTSUPP | ENOSYS | EPERM | EINVAL) => None,
        Ok(EAGAIN) if flags & MSG_DONTWAIT == 0 && (is_known_to_block || !is_nonblocking(caller, fd)?) => {
            let has_timeout = !is_pipe && socket_timeout(caller, call)?.is_some();
            Some(if has_timeout { INTERRUPTED } else { Restart::IF_ASKED.0 })
        }
        _ => Some(result),
    })
}

/// `timeout` is the index of the argument that holds the milliseconds.
fn poll(caller: &mut Caller, call: Call, timeout: usize) -> Result<Option<i64>> {
    let result = remote::attempt(caller.tracee, call.with(timeout, 0))?;
    Ok(result.map(|ready| if ready == 0 && call.int(timeout) != 0 { INTERRUPTED } else { ready }))
}

fn is_nonblocking(caller: &mut Caller, fd: u64) -> Result<bool> {
    Ok(caller.call(Call::new(SYS_fcntl, &[fd, F_GETFL as u64]))? & i64::from(O_NONBLOCK) != 0)
}

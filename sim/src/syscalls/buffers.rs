//! Tells the observer which of the program's bytes a system call has moved.

use crate::error::Result;
use crate::os::registers::Call;
use crate::world::Guest;
use events::{AccessKind, GuestAddr};
use libc::*;

/// `call` has just transferred so many bytes, if it is one that transfers any.
#[expect(non_upper_case_globals, reason = "the names are the C library's")]
pub(super) fn report(guest: &mut Guest, call: Call, mut bytes: u64) -> Result<()> {
    let kind = match call.number {
        SYS_read | SYS_pread64 | SYS_recvfrom | SYS_readv | SYS_preadv | SYS_preadv2 | SYS_recvmsg | SYS_getdents64
        | SYS_getrandom | SYS_getcwd | SYS_readlink => AccessKind::Write,
        SYS_write | SYS_pwrite64 | SYS_sendto | SYS_writev | SYS_pwritev | SYS_pwritev2 | SYS_sendmsg => {
            AccessKind::Read
        }
        _ => return Ok(()),
    };
    let memory = guest.thread.tracee.memory();
    let buffers = match call.number {
        SYS_getrandom | SYS_getcwd => vec![(call.address(0), bytes)],
        SYS_readv | SYS_preadv | SYS_preadv2 | SYS_writev | SYS_pwritev | SYS_pwritev2 => {
            memory.vector(call.address(1), call.args[2])
        }
        SYS_recvmsg | SYS_sendmsg => {
            let header = memory.words(call.address(1));
            header.map_or_else(Vec::new, |[_, _, array, count]| memory.vector(GuestAddr(array), count))
        }
        _ => vec![(call.address(1), bytes)],
    };
    guest.sync()?;
    for (start, length) in buffers {
        let moved = length.min(bytes);
        guest.process.observer.kernel_accessed(start..start + moved, kind);
        bytes -= moved;
    }
    Ok(())
}

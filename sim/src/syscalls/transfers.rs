//! Reads and writes.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::Outcome;
use super::blocking::{Changes, KernelWait};
use crate::error::Result;
use crate::os::procfs;
use crate::os::registers::Call;
use crate::process::Descriptor;
use crate::space::FileId;
use crate::world::{Channel, Guest};
use events::GuestAddr;
use libc::*;
use std::collections::VecDeque;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

/// A call that natively blocks until it has moved everything. An interruption makes it return short, so it is
/// carried on, a buffer at a time.
pub(super) struct Transfer {
    /// The call for one buffer.
    template: Call,
    buffers: VecDeque<(GuestAddr, u64)>,
    moved: u64,
}

impl Transfer {
    /// The call that carries on after one with this result, if there is more to do.
    pub(super) fn rest(&mut self, result: i64) -> Option<Call> {
        let mut count = u64::try_from(result).ok().filter(|&count| count > 0)?;
        self.moved += count;
        loop {
            let (address, length) = self.buffers.pop_front()?;
            if count < length {
                self.buffers.push_front((address + count, length - count));
                return Some(self.template.with(1, (address + count).0).with(2, length - count));
            }
            count -= length;
        }
    }

    pub(super) fn moved(&self) -> Option<i64> {
        (self.moved > 0).then_some(self.moved as i64)
    }
}

impl Guest<'_, '_> {
    pub(super) fn transfer(&mut self, call: Call) -> Result<Outcome> {
        let special = self.process.traits.descriptors.get(&call.int(0)).copied();
        if special == Some(Descriptor::Random) && matches!(call.number, SYS_read | SYS_readv) {
            let buffers = self.buffers(call);
            return self.draw_seeded(buffers);
        } else if special.is_none() && self.world.is_lone() {
            return self.unchanged();
        }
        let Ok(file) = std::fs::metadata(procfs::descriptor(self.tid(), call.int(0))) else {
            return self.start_wait(KernelWait::new(call), None);
        };
        let (kind, id) = (file.file_type(), FileId { device: file.dev(), inode: file.ino() });
        let is_memory_device = kind.is_char_device() && major(file.rdev()) == 1;
        // Descriptors such as `eventfd` have no file type, or on some kernels that of a regular file.
        if kind.is_file() && !is_anonymous(&file) || kind.is_block_device() || is_memory_device {
            return self.unchanged();
        }
        let wait = KernelWait {
            awaits: if kind.is_fifo() { Channel::Pipe(id) } else { Channel::Other },
            changes: Changes::WhatItAwaits,
            watched: !kind.is_fifo() && !kind.is_socket(),
            transfer: (kind.is_fifo() || kind.is_socket() || kind.is_char_device())
                .then(|| self.whole_transfer(call))
                .flatten(),
            ..KernelWait::new(call)
        };
        self.start_wait(wait, None)
    }

    fn whole_transfer(&mut self, call: Call) -> Option<Transfer> {
        let socket_call = |number, flags| Call::new(number, &[call.args[0], 0, 0, flags]);
        let template = match call.number {
            SYS_write | SYS_writev => Call::new(SYS_write, &call.args[..1]),
            SYS_sendto => socket_call(SYS_sendto, call.args[3]),
            SYS_sendmsg => socket_call(SYS_sendto, call.args[2]),
            SYS_recvfrom if call.int(3) & (MSG_WAITALL | MSG_PEEK) == MSG_WAITALL && call.pointer(4).is_none() => call,
            _ => return None,
        };
        Some(Transfer { template, buffers: self.buffers(call), moved: 0 })
    }

    fn buffers(&self, call: Call) -> VecDeque<(GuestAddr, u64)> {
        let [vector, count] = match call.number {
            SYS_readv | SYS_writev => [call.args[1], call.args[2]],
            SYS_sendmsg => self.memory().words(call.address(1) + 16).unwrap_or_default(),
            _ => return [(call.address(1), call.args[2])].into(),
        };
        let entries =
            (0..count.min(UIO_MAXIOV as u64)).map_while(|index| self.memory().words(GuestAddr(vector) + 16 * index));
        entries.map(|[address, length]| (GuestAddr(address), length)).collect()
    }
}

/// Whether this is the one inode behind `eventfd`, `timerfd`, `signalfd`, `epoll` and the like.
fn is_anonymous(file: &std::fs::Metadata) -> bool {
    static SHARED_INODE: std::sync::LazyLock<Option<u64>> = std::sync::LazyLock::new(|| {
        let descriptor = nix::sys::eventfd::EventFd::from_flags(nix::sys::eventfd::EfdFlags::EFD_CLOEXEC).ok()?;
        nix::sys::stat::fstat(descriptor).ok().map(|status| status.st_dev)
    });
    *SHARED_INODE == Some(file.dev())
}

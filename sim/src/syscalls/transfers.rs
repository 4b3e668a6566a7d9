//! Reads, writes and connections.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::blocking::{Changes, Expiry, KernelWait, Style};
use super::clocks::read_time;
use super::machine::draw_seeded;
use super::pending::Plan;
use crate::caller::Caller;
use crate::descriptors::{Descriptor, Descriptors, OpenFile};
use crate::error::Result;
use crate::os::memory::Memory;
use crate::os::registers::Call;
use crate::os::{PAGE, procfs};
use crate::parked::Channel;
use crate::remote;
use crate::space::FileId;
use crate::timeline::Timeline;
use events::GuestAddr;
use libc::*;
use schedule::{Nanos, Random};
use std::collections::VecDeque;
use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

/// The major number of `/dev/null` and its relatives.
const MEMORY_DEVICES: u32 = 1;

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

pub(super) struct Transfers<'a> {
    pub(super) caller: Caller<'a>,
    pub(super) descriptors: &'a mut Descriptors,
    pub(super) random: &'a mut Random,
    pub(super) time: &'a mut Timeline,
    pub(super) is_lone: bool,
    pub(super) none_parked: bool,
    /// Whether there is an io_uring, which can close descriptors unseen.
    pub(super) has_ring: bool,
}

impl Transfers<'_> {
    pub(super) fn plan(&mut self, call: Call) -> Result<Plan> {
        let fd = call.int(usize::from(call.number == SYS_sendfile));
        let special = self.descriptors.get(fd);
        let watched = KernelWait { style: Style::Watched, descriptor: Some(fd), ..KernelWait::new(call) };
        match (call.number, special) {
            (SYS_read | SYS_readv | SYS_pread64 | SYS_preadv | SYS_preadv2, Some(Descriptor::Random)) => {
                let memory = self.caller.memory();
                draw_seeded(self.random, &memory, buffers(&memory, call))
            }
            (SYS_splice, Some(Descriptor::Random)) => self.send_seeded(call.args[2], call.args[4]),
            (SYS_sendfile, Some(Descriptor::Random)) => self.send_seeded(call.args[0], call.args[3]),
            (SYS_pread64, _) => Ok(Plan::Pass),
            (SYS_setsockopt, _) => {
                let is_timeout = call.int(1) == SOL_SOCKET && [SO_RCVTIMEO, SO_SNDTIMEO].contains(&call.int(2));
                self.time.has_socket_timeouts |= is_timeout && self.time.is_virtual;
                Ok(Plan::Pass)
            }
            (SYS_accept | SYS_accept4 | SYS_connect, _) if self.time.is_virtual => Ok(Plan::Kernel(watched)),
            (_, None) if self.is_lone => Ok(Plan::Pass),
            (SYS_read | SYS_readv | SYS_write | SYS_writev | SYS_pwrite64 | SYS_sendto..=SYS_recvmsg, _) => {
                match self.open_file(fd)? {
                    Some(file) => self.plan_for(file, watched),
                    None => Ok(Plan::Kernel(watched)),
                }
            }
            // It keeps what it has received while it waits for the rest.
            (SYS_recvmmsg, _) if call.int(2) > 1 && call.int(3) & (MSG_WAITFORONE | MSG_DONTWAIT) == 0 => {
                let timeout = socket_timeout(&mut self.caller, call)?;
                Ok(Plan::Kernel(KernelWait { style: Style::Resident, timeout, ..watched }))
            }
            _ => Ok(Plan::Kernel(watched)),
        }
    }

    fn open_file(&mut self, fd: i32) -> Result<Option<OpenFile>> {
        if let Some(file) = self.descriptors.file(fd).filter(|_| !self.has_ring) {
            return Ok(Some(file));
        }
        let is_worth_keeping = !self.none_parked || self.descriptors.get(fd).is_some();
        let file = self.examine(fd)?;
        if let Some(file) = file.filter(|_| is_worth_keeping) {
            self.descriptors.remember_file(fd, file);
        }
        Ok(file)
    }

    fn examine(&mut self, fd: i32) -> Result<Option<OpenFile>> {
        let status = Call::new(SYS_fstat, &[fd as u64, self.caller.stage(&[]).0]);
        if remote::attempt(self.caller.tracee, status)? == Some(0) {
            let [device, inode, _, mode, _, stands_for] = self.caller.port.staged();
            let kind = mode as u32 & S_IFMT;
            let is_known_to_block = matches!(kind, S_IFIFO | S_IFSOCK) && self.is_known_to_block(fd)?;
            return Ok(Some(OpenFile { id: FileId { device, inode }, kind, stands_for, is_known_to_block }));
        }
        let file = procfs::descriptor(self.caller.tid(), fd).metadata().ok();
        Ok(file.map(|file| OpenFile {
            id: FileId::of(&file),
            kind: file.mode() & S_IFMT,
            stands_for: file.rdev(),
            is_known_to_block: false,
        }))
    }

    /// Asks only if the answer can be kept for later calls.
    fn is_known_to_block(&mut self, fd: i32) -> Result<bool> {
        if self.none_parked || self.has_ring || self.descriptors.get(fd).is_some() {
            return Ok(false);
        }
        let flags = remote::attempt(self.caller.tracee, Call::new(SYS_fcntl, &[fd as u64, F_GETFL as u64]))?;
        Ok(flags.is_some_and(|flags| flags >= 0 && flags & i64::from(O_NONBLOCK) == 0))
    }

    fn plan_for(
        &mut self,
        OpenFile { id, kind, stands_for, is_known_to_block }: OpenFile,
        mut wait: KernelWait,
    ) -> Result<Plan> {
        let call = wait.call;
        // Descriptors such as `eventfd` have no file type, or on some kernels that of a regular file.
        let is_memory = kind == S_IFCHR && major(stands_for) == MEMORY_DEVICES;
        if kind == S_IFREG && !is_anonymous(id) || kind == S_IFBLK || is_memory {
            return Ok(Plan::Pass);
        }
        (wait.changes, wait.is_known_to_block) = (Changes::WhatItAwaits, is_known_to_block);
        if kind == S_IFIFO {
            wait.awaits = Channel::Pipe(id);
        }
        if matches!(kind, S_IFIFO | S_IFSOCK) {
            wait.style = Style::Interrupted;
        }
        if matches!(kind, S_IFIFO | S_IFSOCK | S_IFCHR) {
            wait.transfer = self.whole_transfer(call)?;
        }
        // The master of a pseudo-terminal answers with the settings of its other end.
        if kind == S_IFCHR && stands_for != makedev(5, 2) && matches!(call.number, SYS_read | SYS_readv) {
            match self.raw_terminal(call.args[0])? {
                Some((0, tenths @ 1..)) => {
                    (wait.timeout, wait.expiry) = (Some(Nanos::MILLISECOND.times(100 * tenths)), Expiry::Return(0));
                }
                Some((2.., _)) => wait.style = Style::Resident,
                _ => {}
            }
        }
        Ok(Plan::Kernel(wait))
    }

    /// `VMIN` and `VTIME`, if this is a terminal that does not wait for whole lines.
    fn raw_terminal(&mut self, fd: u64) -> Result<Option<(u64, u64)>> {
        const CONTROL_CHARACTERS: usize = std::mem::offset_of!(termios, c_cc);
        let (place, memory) = (self.caller.stage(&[0; 8]), self.caller.memory());
        let is_terminal = self.caller.call(Call::new(SYS_ioctl, &[fd, TCGETS, place.0]))? == 0;
        let modes = memory.u32(place + std::mem::offset_of!(termios, c_lflag) as u64);
        let settings =
            memory.bytes(place, 64).filter(|_| is_terminal && modes.is_some_and(|modes| modes & ICANON == 0));
        Ok(settings.map(|bytes| (bytes[CONTROL_CHARACTERS + VMIN].into(), bytes[CONTROL_CHARACTERS + VTIME].into())))
    }

    fn whole_transfer(&mut self, call: Call) -> Result<Option<Transfer>> {
        let socket_call = |number, flags| Call::new(number, &[call.args[0], 0, 0, flags]);
        let flags = call.args[if matches!(call.number, SYS_sendmsg | SYS_recvmsg) { 2 } else { 3 }];
        let template = match call.number {
            SYS_write | SYS_writev => Call::new(SYS_write, &call.args[..1]),
            SYS_sendto | SYS_sendmsg => socket_call(SYS_sendto, flags),
            SYS_recvfrom | SYS_recvmsg if flags as i32 & (MSG_WAITALL | MSG_PEEK) == MSG_WAITALL => {
                // Any other kind of socket gives one message, whatever the flag.
                if self.caller.socket_option(call.int(0), SO_TYPE)?.is_none_or(|[kind, _]| kind as i32 != SOCK_STREAM) {
                    return Ok(None);
                }
                socket_call(SYS_recvfrom, flags)
            }
            _ => return Ok(None),
        };
        Ok(Some(Transfer { template, buffers: buffers(&self.caller.memory(), call).into(), moved: 0 }))
    }

    /// Stands in for a copy from `/dev/urandom` within the kernel. Such a call may always move less than it is asked.
    fn send_seeded(&mut self, target: u64, length: u64) -> Result<Plan> {
        let bytes = self.random.bytes(length.min(PAGE) as usize);
        let write = Call::new(SYS_write, &[target, self.caller.port.stage_argument(0, &bytes).0, bytes.len() as u64]);
        Ok(Plan::Kernel(KernelWait::new(write)))
    }
}

/// The buffers of a read or a write.
pub(super) fn buffers(memory: &Memory, call: Call) -> Vec<(GuestAddr, u64)> {
    let [array, count] = match call.number {
        SYS_readv | SYS_writev | SYS_preadv | SYS_preadv2 => [call.args[1], call.args[2]],
        SYS_sendmsg | SYS_recvmsg => memory.words(call.address(1) + 16).unwrap_or_default(),
        _ => return vec![(call.address(1), call.args[2])],
    };
    memory.vector(GuestAddr(array), count)
}

/// The timeout that the socket itself puts on a call.
pub(super) fn socket_timeout(caller: &mut Caller, call: Call) -> Result<Option<Nanos>> {
    let option = match call.number {
        SYS_read | SYS_readv | SYS_preadv2 | SYS_recvfrom | SYS_recvmsg | SYS_recvmmsg | SYS_accept | SYS_accept4
        | SYS_splice => SO_RCVTIMEO,
        SYS_write | SYS_writev | SYS_pwritev2 | SYS_sendto | SYS_sendmsg | SYS_sendmmsg | SYS_connect
        | SYS_sendfile => SO_SNDTIMEO,
        _ => return Ok(None),
    };
    let Some(value) = caller.socket_option(call.int(0), option)? else { return Ok(None) };
    let time = read_time(&caller.memory(), caller.stage(&value), Nanos::MICROSECOND);
    Ok(time.ok().filter(|&timeout| timeout > Nanos::ZERO))
}

/// Whether this is `/dev/null`, `/dev/zero` or a relative of theirs.
pub(super) fn is_memory_device(file: &Metadata) -> bool {
    file.file_type().is_char_device() && major(file.rdev()) == MEMORY_DEVICES
}

/// Whether this is the one inode behind `eventfd`, `timerfd`, `signalfd`, `epoll` and the like.
fn is_anonymous(file: FileId) -> bool {
    static SHARED_INODE: std::sync::LazyLock<Option<u64>> = std::sync::LazyLock::new(|| {
        let descriptor = nix::sys::eventfd::EventFd::from_flags(nix::sys::eventfd::EfdFlags::EFD_CLOEXEC).ok()?;
        nix::sys::stat::fstat(descriptor).ok().map(|status| status.st_dev)
    });
    *SHARED_INODE == Some(file.device)
}

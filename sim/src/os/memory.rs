//! The memory of a traced process.

use super::{PAGE, Tid, procfs};
use events::{GuestAddr, GuestMemory};
use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::unix::fs::FileExt;
use std::rc::Rc;

/// Memory as a thread may use it: what would fault for the program fails here.
#[derive(Clone)]
pub(crate) struct Memory {
    pub(crate) thread: Tid,
    /// Opened when the process began. It goes on working after a change of user has shut the tracer out.
    pub(crate) forced: Option<ForcedMemory>,
}

impl GuestMemory for Memory {
    fn read(&self, address: GuestAddr, buffer: &mut [u8]) -> usize {
        let remote = [RemoteIoVec { base: address.0 as usize, len: buffer.len() }];
        match (process_vm_readv(self.thread, &mut [IoSliceMut::new(buffer)], &remote), &self.forced) {
            (Err(Errno::EPERM), Some(forced)) => forced.read(address, buffer),
            (length, _) => length.unwrap_or(0),
        }
    }

    fn write(&self, address: GuestAddr, bytes: &[u8]) -> bool {
        let remote = [RemoteIoVec { base: address.0 as usize, len: bytes.len() }];
        match (process_vm_writev(self.thread, &[IoSlice::new(bytes)], &remote), &self.forced) {
            (Err(Errno::EPERM), Some(forced)) => forced.write(address, bytes).is_ok(),
            (length, _) => length == Ok(bytes.len()),
        }
    }
}

impl Memory {
    pub(crate) fn bytes(&self, address: GuestAddr, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        (self.read(address, &mut bytes) == length).then_some(bytes)
    }

    pub(crate) fn words<const N: usize>(&self, address: GuestAddr) -> Option<[u64; N]> {
        let mut words = [[0; 8]; N];
        (self.read(address, words.as_flattened_mut()) == N * 8).then(|| words.map(u64::from_le_bytes))
    }

    pub(crate) fn word(&self, address: GuestAddr) -> Option<u64> {
        self.words(address).map(|[word]| word)
    }

    pub(crate) fn u32(&self, address: GuestAddr) -> Option<u32> {
        let mut bytes = [0; 4];
        (self.read(address, &mut bytes) == 4).then(|| u32::from_le_bytes(bytes))
    }

    pub(crate) fn write_words(&self, address: GuestAddr, words: &[u64]) -> bool {
        self.write(address, &to_bytes(words))
    }

    pub(crate) fn write_u32(&self, address: GuestAddr, value: u32) -> bool {
        self.write(address, &value.to_le_bytes())
    }

    /// Replaces an `int`, if it can be read.
    pub(crate) fn change_int(&self, address: GuestAddr, change: impl FnOnce(i32) -> i32) {
        if let Some(old) = self.u32(address) {
            self.write_u32(address, change(old as i32) as u32);
        }
    }

    /// The buffers that an array of `iovec` names.
    pub(crate) fn vector(&self, array: GuestAddr, count: u64) -> Vec<(GuestAddr, u64)> {
        let entries = (0..count.min(libc::UIO_MAXIOV as u64)).map_while(|index| self.words(array + 16 * index));
        entries.map(|[address, length]| (GuestAddr(address), length)).collect()
    }

    /// A NUL-terminated path.
    pub(crate) fn path(&self, address: GuestAddr) -> Option<Vec<u8>> {
        let mut path = Vec::new();
        while path.len() < libc::PATH_MAX as usize {
            let (from, mut piece) = (address + path.len() as u64, [0; 256]);
            let wanted = piece.len().min((PAGE - from.0 % PAGE) as usize);
            let length = self.read(from, &mut piece[..wanted]);
            let end = piece[..length].iter().position(|&byte| byte == 0);
            path.extend_from_slice(&piece[..end.unwrap_or(length)]);
            if end.is_some() || length == 0 {
                return end.map(|_| path);
            }
        }
        None
    }
}

pub(crate) fn to_bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Memory as a debugger sees it, whatever its protection.
#[derive(Clone)]
pub(crate) struct ForcedMemory(Rc<File>);

impl ForcedMemory {
    pub(crate) fn open(process: Tid) -> io::Result<Self> {
        procfs::path(process, "mem").open_for_writing().map(|file| Self(Rc::new(file)))
    }

    pub(crate) fn read(&self, address: GuestAddr, buffer: &mut [u8]) -> usize {
        self.0.read_at(buffer, address.0).unwrap_or(0)
    }

    pub(crate) fn write(&self, address: GuestAddr, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, address.0)
    }
}

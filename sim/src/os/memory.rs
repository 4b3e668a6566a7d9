//! The memory of a traced process.

use super::{PAGE, Tid, procfs};
use events::{GuestAddr, GuestMemory};
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::unix::fs::FileExt;

/// Memory as a thread may use it: what would fault for the program fails here.
#[derive(Clone, Copy)]
pub(crate) struct Memory(pub(crate) Tid);

impl GuestMemory for Memory {
    fn read(&self, address: GuestAddr, buffer: &mut [u8]) -> usize {
        let remote = [RemoteIoVec { base: address.0 as usize, len: buffer.len() }];
        process_vm_readv(self.0, &mut [IoSliceMut::new(buffer)], &remote).unwrap_or(0)
    }

    fn write(&self, address: GuestAddr, bytes: &[u8]) -> bool {
        let remote = [RemoteIoVec { base: address.0 as usize, len: bytes.len() }];
        process_vm_writev(self.0, &[IoSlice::new(bytes)], &remote) == Ok(bytes.len())
    }
}

impl Memory {
    pub(crate) fn words<const N: usize>(self, address: GuestAddr) -> Option<[u64; N]> {
        let mut words = [[0; 8]; N];
        (self.read(address, words.as_flattened_mut()) == N * 8).then(|| words.map(u64::from_le_bytes))
    }

    pub(crate) fn word(self, address: GuestAddr) -> Option<u64> {
        self.words(address).map(|[word]| word)
    }

    pub(crate) fn u32(self, address: GuestAddr) -> Option<u32> {
        let mut bytes = [0; 4];
        (self.read(address, &mut bytes) == 4).then(|| u32::from_le_bytes(bytes))
    }

    pub(crate) fn write_words(self, address: GuestAddr, words: &[u64]) -> bool {
        self.write(address, &to_bytes(words))
    }

    pub(crate) fn write_u32(self, address: GuestAddr, value: u32) -> bool {
        self.write(address, &value.to_le_bytes())
    }

    /// A NUL-terminated path.
    pub(crate) fn path(self, address: GuestAddr) -> Option<Vec<u8>> {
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
pub(crate) struct ForcedMemory(File);

impl ForcedMemory {
    pub(crate) fn open(process: Tid) -> io::Result<Self> {
        File::options().read(true).write(true).open(procfs::path(process, "mem")).map(Self)
    }

    pub(crate) fn read(&self, address: GuestAddr, buffer: &mut [u8]) -> usize {
        self.0.read_at(buffer, address.0).unwrap_or(0)
    }

    pub(crate) fn write(&self, address: GuestAddr, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, address.0)
    }
}

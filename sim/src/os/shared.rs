//! Memory shared with a traced process.

use super::has_spare_core;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::mman::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};
use std::arch::asm;
use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) const HUGE_PAGE: usize = 2 << 20;
const MADV_COLLAPSE: i32 = 25;

/// The other process may write anywhere in it at any time. So no reference to its bytes is ever made: they are
/// copied in and out, as plain integers for which any value is valid, or accessed as atomics.
pub(crate) struct SharedMemory {
    /// A huge page more than `size`, so that `base` can be aligned.
    reserved: NonNull<c_void>,
    base: NonNull<c_void>,
    size: usize,
}

impl SharedMemory {
    /// Gives a fresh `memfd` this size for good, and maps it.
    pub(crate) fn map(file: &File, size: usize) -> io::Result<Self> {
        file.set_len(size as u64)?;
        fcntl(file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_SEAL))?;
        let length = NonZeroUsize::new(size).ok_or(io::ErrorKind::InvalidInput)?;
        let room = length.saturating_add(HUGE_PAGE);
        // SAFETY: the kernel chooses an unused place.
        let reserved = unsafe { mmap_anonymous(None, room, ProtFlags::PROT_NONE, MapFlags::MAP_PRIVATE) }?;
        let mut memory = Self { reserved, base: reserved, size };
        let aligned = NonZeroUsize::new(reserved.addr().get().next_multiple_of(HUGE_PAGE));
        let (protection, flags) =
            (ProtFlags::PROT_READ | ProtFlags::PROT_WRITE, MapFlags::MAP_SHARED | MapFlags::MAP_FIXED);
        // SAFETY: this replaces part of the reservation only, and the seal keeps every page of the mapping backed.
        memory.base = unsafe { mmap(aligned, length, protection, flags, file, 0) }?;
        Ok(memory)
    }

    fn at(&self, offset: usize, length: usize) -> *mut u8 {
        assert!(offset <= self.size && length <= self.size - offset, "an access is within the shared memory");
        self.base.as_ptr().cast::<u8>().wrapping_add(offset)
    }

    /// For hints to the host, and never to be read through.
    pub(crate) fn pointer(&self, offset: usize) -> *const u32 {
        self.at(offset, 0).cast()
    }

    fn atomic(&self, offset: usize) -> &AtomicU64 {
        assert!(offset.is_multiple_of(8), "a word is aligned");
        // SAFETY: the word is aligned, and mapped for as long as `self` is borrowed. This process has one thread
        // that uses the mapping, since the type is neither `Send` nor `Sync`.
        unsafe { AtomicU64::from_ptr(self.at(offset, 8).cast()) }
    }

    pub(crate) fn load(&self, offset: usize) -> u64 {
        self.atomic(offset).load(Ordering::Acquire)
    }

    pub(crate) fn store(&self, offset: usize, value: u64) {
        self.atomic(offset).store(value, Ordering::Release);
    }

    /// For a word that seldom changes. A store would take its line from the other process's core.
    pub(crate) fn update(&self, offset: usize, value: u64) {
        if self.load(offset) != value {
            self.store(offset, value);
        }
    }

    /// Has the host fetch a line that is about to be read and written.
    pub(crate) fn prefetch(&self, offset: usize) {
        // SAFETY: a prefetch has no effect but on the host's caches.
        unsafe { asm!("prefetchw [{}]", in(reg) self.at(offset, 0), options(nostack, readonly, preserves_flags)) };
    }

    /// Wakes a thread of any process that waits on the futex at `offset`.
    pub(crate) fn wake(&self, offset: usize) {
        // SAFETY: the word is mapped, and the call only takes its place as a key.
        unsafe { libc::syscall(libc::SYS_futex, self.atomic(offset).as_ptr(), libc::FUTEX_WAKE, 1) };
    }

    pub(crate) fn read(&self, offset: usize, units: &mut [u32]) {
        let length = size_of_val(units);
        // SAFETY: the source is mapped and apart from `units`, in which any bits are valid. A write by the other
        // process during the copy changes only which bits arrive.
        unsafe { units.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(self.at(offset, length), length) }
    }

    pub(crate) fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: the destination is mapped and writable, and no reference points into it.
        unsafe { self.at(offset, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
    }

    /// Backs the aligned range at `offset` with one huge page, where the kernel can (since Linux 6.1). That spares
    /// both processes a thousand faults, and most of their TLB misses.
    pub(crate) fn use_huge_page(&self, offset: usize) {
        // The kernel wants one small page to start from.
        std::hint::black_box(self.load(offset));
        // SAFETY: the range is mapped, and keeps its contents.
        unsafe { libc::madvise(self.at(offset, HUGE_PAGE).cast(), HUGE_PAGE, MADV_COLLAPSE) };
    }

    /// Copies a range of `other` to the same place here.
    pub(crate) fn copy_from(&self, other: &Self, range: Range<usize>) {
        let (offset, length) = (range.start, range.len());
        // SAFETY: both ranges are mapped, and no reference points into either.
        unsafe { self.at(offset, length).copy_from(other.at(offset, length), length) }
    }

    pub(crate) fn copy_within(&self, from: usize, to: usize, length: usize) {
        // SAFETY: both ranges are mapped, and no reference points into either.
        unsafe { self.at(to, length).copy_from(self.at(from, length), length) }
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        let (address, length) = (self.reserved.expose_provenance(), self.size + HUGE_PAGE);
        // SAFETY: this is the reservation that `map` made, nothing borrows from it any more, and this runs once.
        let unmap = move || _ = unsafe { munmap(NonNull::with_exposed_provenance(address), length) };
        // Freeing the pages takes milliseconds, in which the process's profile can be written.
        if !has_spare_core() || std::thread::Builder::new().spawn(unmap).is_err() {
            unmap();
        }
    }
}

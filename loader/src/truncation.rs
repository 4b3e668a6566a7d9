//! File mappings that survive the truncation of their file.
//!
//! Reading a mapped page that is no longer in the file raises SIGBUS. The handler here puts a page of zeros in its
//! place, which the parsers then treat as any other damage.

use memmap2::Mmap;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

pub(crate) const PAGE_SIZE: usize = 4096;

/// The range of one mapping. A slot is free while `start` is zero, and covers nothing while `end` is.
struct Slot {
    start: AtomicUsize,
    end: AtomicUsize,
}

static SLOTS: [Slot; 8192] = [const { Slot { start: AtomicUsize::new(0), end: AtomicUsize::new(0) } }; 8192];
static PREVIOUS_ACTION: OnceLock<Option<SigAction>> = OnceLock::new();

/// A read-only mapping of a whole file.
pub(crate) struct GuardedMap {
    map: Mmap,
    slot: &'static Slot,
}

impl GuardedMap {
    /// Maps `file`, or gives `None` if no more mappings can be guarded.
    pub(crate) fn new(file: &File) -> io::Result<Option<Self>> {
        PREVIOUS_ACTION.get_or_init(install_handler);
        // SAFETY: no mapping can stop another process from changing the file, so we limit what that can do. The bytes
        // are parsed as untrusted input by bounds-checked code, text is copied before it is checked (see `to_text`),
        // and the handler catches truncation. The exception is `object`, which checks a section's name in place only
        // to compare its first bytes with `.zdebug_`.
        let map = unsafe { Mmap::map(file) }?;
        let start = map.as_ptr() as usize;
        let free = SLOTS.iter().find(|slot| slot.start.compare_exchange(0, start, SeqCst, SeqCst).is_ok());
        Ok(free.map(|slot| {
            slot.end.store(start + map.len(), SeqCst);
            Self { map, slot }
        }))
    }
}

impl Deref for GuardedMap {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.map
    }
}

impl Drop for GuardedMap {
    fn drop(&mut self) {
        self.slot.end.store(0, SeqCst);
        self.slot.start.store(0, SeqCst);
    }
}

fn install_handler() -> Option<SigAction> {
    let flags = SaFlags::SA_ONSTACK | SaFlags::SA_RESTART;
    let action = SigAction::new(SigHandler::SigAction(on_bus_error), flags, SigSet::empty());
    // SAFETY: the handler uses only atomics and async-signal-safe system calls.
    unsafe { sigaction(Signal::SIGBUS, &action) }.ok()
}

extern "C" fn on_bus_error(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, and the address is only compared.
    let (code, address) = unsafe { ((*info).si_code, (*info).si_addr() as usize) };
    let guarded = SLOTS.iter().any(|slot| (slot.start.load(SeqCst)..slot.end.load(SeqCst)).contains(&address));
    if code == libc::BUS_ADRERR && guarded && replace_with_zeros(address) {
        return;
    }
    // The fault is not ours. It recurs on return, under the earlier disposition.
    let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    // SAFETY: this action was in force before ours.
    let _ = unsafe { sigaction(Signal::SIGBUS, &PREVIOUS_ACTION.get().copied().flatten().unwrap_or(default)) };
}

fn replace_with_zeros(address: usize) -> bool {
    let page = (address & !(PAGE_SIZE - 1)) as *mut c_void;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    // SAFETY: the page belongs to a live `GuardedMap`, which unmaps it with the rest.
    unsafe { libc::mmap(page, PAGE_SIZE, libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED }
}

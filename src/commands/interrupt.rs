//! Lets `check` clean up before a signal ends it.

use nix::libc::c_int;
use nix::sys::signal::{SigHandler, Signal, raise, signal};
use std::sync::atomic::{AtomicI32, Ordering};

const ENDING: [Signal; 3] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP];

static RECEIVED: AtomicI32 = AtomicI32::new(0);

extern "C" fn note(number: c_int) {
    RECEIVED.store(number, Ordering::Relaxed);
}

/// Whether a signal is waiting for the end of [`deferred`].
pub fn is_pending() -> bool {
    RECEIVED.load(Ordering::Relaxed) != 0
}

/// Runs `work`, which should hurry once [`is_pending`], and only then lets such a signal take effect.
pub fn deferred<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: `note` only stores to an atomic, and any other handler given here was installed before.
    let set = |which, handler| unsafe { signal(which, handler) }.unwrap_or(SigHandler::SigDfl);
    let before = ENDING.map(|which| (which, set(which, SigHandler::Handler(note))));
    for (which, _) in before.into_iter().filter(|(_, handler)| matches!(handler, SigHandler::SigIgn)) {
        set(which, SigHandler::SigIgn);
    }
    let result = work();
    for (which, handler) in before {
        set(which, handler);
    }
    if let Ok(received) = Signal::try_from(RECEIVED.load(Ordering::Relaxed)) {
        let _ = raise(received);
    }
    result
}

//! Decides how long the tracer polls the mailbox before it sleeps.
//!
//! Requests come in bursts, and one that finds the tracer awake costs a twentieth of a trap. But polling is wasted
//! when requests are rare, and harmful when the two have to share a core, so each miss halves how often it is tried.

use std::time::Duration;

const LINGER: Duration = Duration::from_micros(150);
const MOST_MISSES: u32 = 6;

#[derive(Default)]
pub(crate) struct Patience {
    misses: u32,
    skip: u32,
}

impl Patience {
    /// How many times a thread polls for an awake tracer to notice it: some 100 µs, the time of a slow slice.
    pub(crate) const POLLS: u64 = 4000;

    /// How long to poll after resuming a thread.
    pub(crate) fn linger(&mut self) -> Duration {
        let skipping = self.skip > 0;
        self.skip -= u32::from(skipping);
        if skipping { Duration::ZERO } else { LINGER }
    }

    /// A request came through the mailbox.
    pub(crate) fn hit(&mut self) {
        *self = Self::default();
    }

    /// Polling ended with nothing.
    pub(crate) fn miss(&mut self) {
        self.skip = (1 << self.misses) - 1;
        self.misses = MOST_MISSES.min(self.misses + 1);
    }

    /// Whether the next request is likely to cost a trap.
    pub(crate) fn is_exhausted(&self) -> bool {
        self.misses > 2
    }
}

//! Decides whether tracer and thread poll for each other, or sleep and trap.
//!
//! Requests come in bursts, and one that finds the tracer awake costs a twentieth of a trap. But polling is wasted
//! when requests are rare, and harmful when the two are not running at the same time, as on a loaded host.

use crate::backoff::Backoff;
use std::time::Duration;

const SPIN: Duration = Duration::from_micros(150);
/// Requests in a row through the mailbox that show both sides to have a core.
const CONVINCING: u32 = 8;

#[derive(Default)]
pub(crate) struct Polling {
    listening: Backoff,
    spinning: Backoff,
    streak: u32,
}

impl Polling {
    /// How many times a thread polls for an awake tracer to notice it: some 50 µs, the time of a slow slice.
    pub(crate) const POLLS: u64 = 2500;

    /// How much longer a tracer that has spun stays awake, though it reads whole slices again.
    pub(crate) const STANDBY: Duration = Duration::from_micros(1500);

    /// After resuming a thread: `None` if it is to trap at once, or else how long to poll with nothing else to do.
    pub(crate) fn listen(&mut self) -> Option<Duration> {
        self.listening.tries().then(|| if self.spinning.tries() { SPIN } else { Duration::ZERO })
    }

    /// A request came through the mailbox.
    pub(crate) fn heard(&mut self) {
        (self.spinning, self.streak) = (Backoff::default(), self.streak.saturating_add(1));
        if self.is_convinced() {
            self.listening = Backoff::default();
        }
    }

    /// Whether both sides seem to have a core.
    pub(crate) fn is_convinced(&self) -> bool {
        self.streak >= CONVINCING
    }

    /// The tracer polled, and nothing came.
    pub(crate) fn spun_in_vain(&mut self) {
        self.spinning.fail(5);
    }

    /// The thread polled, and the tracer did not answer.
    pub(crate) fn kept_waiting(&mut self) {
        self.streak = 0;
        self.listening.fail(9);
    }

    /// Whether the next request is likely to cost a trap.
    pub(crate) fn is_exhausted(&self) -> bool {
        self.listening.failures() > 2 || self.spinning.failures() > 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowded_host_is_rarely_polled_on_and_a_quiet_one_always() {
        let mut polling = Polling::default();
        let crowded = (0..5000).filter(|_| polling.listen().inspect(|_| polling.kept_waiting()).is_some()).count();
        let quiet = (0..5000).filter(|_| polling.listen().inspect(|_| polling.heard()).is_some()).count();
        assert!(crowded < 25 && quiet > 4400, "{crowded} and {quiet}");
    }
}

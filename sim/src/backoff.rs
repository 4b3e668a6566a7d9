//! Giving up, little by little, on a way of saving time that does not work on this host.

/// Something that is tried half as often after each failure.
#[derive(Default)]
pub(crate) struct Backoff {
    failures: u32,
    skip: u32,
}

impl Backoff {
    pub(crate) fn tries(&mut self) -> bool {
        let skipping = self.skip > 0;
        self.skip -= u32::from(skipping);
        !skipping
    }

    pub(crate) fn fail(&mut self, most_failures: u32) {
        self.skip = (1 << self.failures) - 1;
        self.failures = most_failures.min(self.failures + 1);
    }

    pub(crate) fn failures(&self) -> u32 {
        self.failures
    }
}

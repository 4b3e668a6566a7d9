//! How far a process has come, and when `--timeline` and `--dump-every-bb` are next due.

use crate::options::Options;
use std::num::NonZeroU64;

/// What falls due happens before the next instruction, however the traces are cut.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Instructions in all records consumed, whether collected or not.
    pub executed: u64,
    /// The number of executed instructions at which the timeline's interval ends.
    next_sample: u64,
    blocks_to_dump: u64,
    sample_every: Option<NonZeroU64>,
    dump_every: Option<NonZeroU64>,
}

impl Progress {
    pub fn new(options: &Options) -> Self {
        let (sample_every, dump_every) = (options.timeline, options.dump_every_bb);
        let [next_sample, blocks_to_dump] = [sample_every, dump_every].map(|it| it.map_or(u64::MAX, u64::from));
        Self { executed: 0, next_sample, blocks_to_dump, sample_every, dump_every }
    }

    #[inline(always)]
    pub fn pass_blocks(&mut self, blocks: u64) {
        self.blocks_to_dump = self.blocks_to_dump.saturating_sub(blocks);
    }

    /// How many instructions can run before something is due.
    pub fn room(&self) -> u64 {
        self.instructions_to_sample().min(self.blocks_to_dump)
    }

    pub fn instructions_to_sample(&self) -> u64 {
        self.next_sample.saturating_sub(self.executed)
    }

    /// If an interval of the timeline is over, begins the next and returns where the last ended.
    pub fn take_sample(&mut self) -> Option<u64> {
        let interval = self.sample_every.filter(|_| self.executed >= self.next_sample)?;
        Some(std::mem::replace(&mut self.next_sample, (self.executed / interval + 1).saturating_mul(interval.get())))
    }

    /// If a dump is due, begins the next period and returns its length.
    pub fn take_dump(&mut self) -> Option<NonZeroU64> {
        let period = self.dump_every.filter(|_| self.blocks_to_dump == 0)?;
        self.blocks_to_dump = period.get();
        Some(period)
    }
}

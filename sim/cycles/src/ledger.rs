//! Turns the slots that instructions take into whole cycles, for each cause by itself.

use crate::parameters::WIDTH;
use crate::time::Slots;

/// Why an instruction took time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It took its share of the issue width, or waited for a busy unit.
    Issue,
    /// It waited for the results of others, and then took its own latency.
    Chain,
    /// It waited for data from beyond the first cache, or was atomic.
    Memory,
    /// It was mispredicted.
    Branch,
    /// Its own bytes came late.
    Fetch,
}

/// Takes what instructions are charged. They are known by their place in what [`crate::Core::run`] was given.
pub trait Ledger {
    /// `cycles` is often 0.
    fn charge(&mut self, instruction: usize, cause: Cause, cycles: u64);
}

/// The slots of one cause so far. A cycle is charged whole to the instruction that completes it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    slots: Slots,
    cycles: u64,
}

impl Tally {
    /// Returns the cycles that have been completed.
    #[inline(always)]
    pub fn add(&mut self, slots: Slots) -> u64 {
        // The start of a cycle drifts to and fro, or a loop would charge the same few of its instructions for ever.
        const DRIFT: [u8; 8] = [0, 1, 2, 3, 3, 2, 1, 0];
        self.slots += slots;
        let cycles = (self.slots + u64::from(DRIFT[(self.slots >> 7) as usize % DRIFT.len()])) / WIDTH;
        cycles - std::mem::replace(&mut self.cycles, cycles)
    }
}

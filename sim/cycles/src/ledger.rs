//! Turns the slots that instructions take into whole cycles, for each cause by itself.

use crate::parameters::WIDTH;
use crate::time::Slots;

/// Why an instruction took time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

/// Names an instruction: a path by its place in the batch, and an index in that path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub path: u16,
    pub instruction: u16,
}

/// Takes what instructions are charged for incidents.
pub trait Ledger {
    fn charge(&mut self, origin: Origin, cause: Cause, cycles: u64);
}

/// The cycles for [`Cause::Issue`] in the low half, and for [`Cause::Chain`] in the high one. Neither may overflow.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cycles(u64);

impl Cycles {
    #[inline(always)]
    pub fn by_cause(self) -> [(Cause, u64); 2] {
        [(Cause::Issue, self.0 & u64::from(u32::MAX)), (Cause::Chain, self.0 >> 32)]
    }
}

impl std::ops::AddAssign for Cycles {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

/// What an operation costs apart from incidents: as [`Cycles`], but in slots, and with those that the operation before
/// has left over. So a cycle is charged whole to the operation that completes it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost(u64);

impl Cost {
    /// How many costs [`Self::add_to`] takes at a time.
    pub const CHUNK: usize = 8;
    const BOTH: u64 = 1 << 32 | 1;
    const LEFT_OVER: u64 = (WIDTH - 1) * Self::BOTH;
    const WHOLE: u64 = u32::MAX as u64 / WIDTH * Self::BOTH;

    /// That of the next operation.
    #[inline(always)]
    pub(crate) fn then(self, issue: Slots, chain: Slots) -> Self {
        Self((self.0 & Self::LEFT_OVER) + issue + (chain << 32))
    }

    /// Moves the start of a cycle, or a loop would charge the same few of its instructions for ever.
    pub(crate) fn drifted(self) -> Self {
        Self((self.0 & Self::LEFT_OVER) + Self::BOTH)
    }

    pub fn cycles(self) -> Cycles {
        Cycles((self.0 / WIDTH) & Self::WHOLE)
    }

    /// Adds each of the first `count` costs to its own sum, and to one of `totals`.
    #[inline(always)]
    pub fn add_to(
        costs: &[Self; Self::CHUNK],
        count: usize,
        sums: &mut [Cycles; Self::CHUNK],
        totals: &mut [Cycles; Self::CHUNK],
    ) {
        const WHOLE: u64 = Cost::WHOLE;
        static MASKS: [u64; 2 * Cost::CHUNK] =
            [WHOLE, WHOLE, WHOLE, WHOLE, WHOLE, WHOLE, WHOLE, WHOLE, 0, 0, 0, 0, 0, 0, 0, 0];
        let masks = &MASKS[Self::CHUNK.saturating_sub(count)..][..Self::CHUNK];
        let cycles: [_; Self::CHUNK] = std::array::from_fn(|index| Cycles((costs[index].0 / WIDTH) & masks[index]));
        for index in 0..Self::CHUNK {
            sums[index] += cycles[index];
            totals[index] += cycles[index];
        }
    }
}

/// The slots that incidents have cost for one cause.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally(Slots);

impl Tally {
    /// Returns the cycles that have been completed.
    #[inline(always)]
    pub fn add(&mut self, slots: Slots) -> u64 {
        self.0 = self.0 % WIDTH + slots;
        self.0 / WIDTH
    }
}

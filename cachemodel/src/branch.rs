//! The branch predictors.

use crate::Address;

const HISTORY_BITS: u32 = 7;
const ADDRESS_BITS: u32 = 7;
const COUNTERS: usize = 1 << (HISTORY_BITS + ADDRESS_BITS);
const TARGETS: usize = 512;

/// All that the predictor needs to know of one execution of a conditional branch.
#[derive(Clone, Copy, Debug, Default)]
#[doc(hidden)]
pub struct BranchOutcome(u8);

impl BranchOutcome {
    /// That of the branch at `address`.
    pub fn new(address: Address, taken: bool) -> Self {
        Self((address.0 as u8 % (1 << ADDRESS_BITS)) | (u8::from(taken) << ADDRESS_BITS))
    }
}

/// Predicts conditional branches with 16384 two-bit counters, chosen by the last seven outcomes and the low seven
/// bits of the branch's address.
#[derive(Clone, Debug)]
pub struct ConditionalPredictor {
    counters: Box<[u8; COUNTERS]>,
    history: usize,
}

impl Default for ConditionalPredictor {
    fn default() -> Self {
        Self { counters: Box::new([0; COUNTERS]), history: 0 }
    }
}

impl ConditionalPredictor {
    /// Predicts the branch at `address`, then learns its outcome. Returns whether the prediction was wrong.
    #[inline]
    pub fn mispredicts(&mut self, address: Address, taken: bool) -> bool {
        const NEXT: [[u8; 4]; 2] = [[0, 0, 1, 2], [1, 2, 3, 3]];
        let index = (self.history << ADDRESS_BITS) | (address.0 as usize % (1 << ADDRESS_BITS));
        let counter = &mut self.counters[index % COUNTERS];
        let predicted = *counter >= 2;
        *counter = NEXT[usize::from(taken)][usize::from(*counter % 4)];
        self.history = (self.history << 1) | usize::from(taken);
        predicted != taken
    }

    /// Does the same for each outcome, lists the index of each that was mispredicted, and returns their number.
    /// `missed` needs room for all.
    #[doc(hidden)]
    #[inline(always)]
    pub fn run(&mut self, outcomes: &[BranchOutcome], missed: &mut [u16]) -> usize {
        let (counters, mut history, mut misses) = (&mut *self.counters, self.history << ADDRESS_BITS, 0);
        for (index, &BranchOutcome(bits)) in outcomes.iter().enumerate() {
            let (address, taken) = (usize::from(bits) % (1 << ADDRESS_BITS), bits >> ADDRESS_BITS);
            let counter = &mut counters[(history | address) % COUNTERS];
            history = history << 1 | usize::from(bits) & 1 << ADDRESS_BITS;
            // Most counters are at their limit. Storing those again would make each round of a loop wait for the last.
            if *counter != 3 * taken {
                missed[misses] = index as u16;
                misses += usize::from(*counter >> 1 ^ taken);
                *counter = *counter + 2 * taken - 1;
            }
        }
        self.history = history >> ADDRESS_BITS;
        misses
    }
}

/// Predicts that an indirect jump or call goes where the last one with the same low nine address bits went.
#[derive(Clone, Debug)]
pub struct IndirectPredictor {
    targets: Box<[Option<Address>; TARGETS]>,
}

impl Default for IndirectPredictor {
    fn default() -> Self {
        Self { targets: Box::new([None; TARGETS]) }
    }
}

impl IndirectPredictor {
    /// Predicts the branch at `address`, then learns its target. Returns whether the prediction was wrong.
    #[inline]
    pub fn mispredicts(&mut self, address: Address, target: Address) -> bool {
        self.targets[address.0 as usize % TARGETS].replace(target) != Some(target)
    }
}

//! Predicts branches by the path that has led to them.

use crate::parameters::{BASE_COUNTERS, HISTORIES, SETTLING_RUN, TAGGED_ENTRIES, TARGETS};
use cachemodel::Address;
use std::hint::select_unpredictable;

/// Spreads the bits of a number over the top of its product.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

// The parts of a tagged entry.
const COUNTER: u16 = 7;
const USEFUL: u16 = 8;
const TAG: u16 = 0xfff0;

/// A base counter predicts "taken" from 0 on. It also counts a run of equal outcomes, up to one of the last two.
const UNSEEN: i8 = i8::MIN;
const ALWAYS: i8 = SETTLING_RUN;
const NEVER: i8 = -SETTLING_RUN;

/// Tells from a base counter that there is nothing to do for a block.
#[derive(Clone, Copy, Debug)]
pub struct Outlook {
    mask: i8,
    state: i8,
}

impl Outlook {
    pub const SETTLED: Self = Self { mask: 0, state: 0 };
    pub const NEVER_SETTLED: Self = Self { mask: 0, state: 1 };

    pub fn of_branch(taken: bool) -> Self {
        Self { mask: !0, state: if taken { ALWAYS } else { NEVER } }
    }
}

/// The taken branches, as a polynomial in their addresses. Two of its values give a hash of the branches in between.
#[derive(Clone, Debug)]
struct History {
    hash: u64,
    /// Its latest values, as a ring, and the place of the next.
    past: [u64; 256],
    next: u8,
}

impl History {
    #[inline(always)]
    fn push(&mut self, branch: Address, taken: bool) {
        self.past[usize::from(self.next)] = self.hash;
        let longer = self.hash.wrapping_add(branch.0).wrapping_mul(SPREAD);
        self.hash = select_unpredictable(taken, longer, self.hash);
        self.next = self.next.wrapping_add(taken.into());
    }

    /// A hash of `branch` with each of the lengths of history.
    #[inline(always)]
    fn hashes(&self, branch: Address) -> [u64; 3] {
        const POWERS: [u64; 3] =
            [SPREAD.wrapping_pow(HISTORIES[0]), SPREAD.wrapping_pow(HISTORIES[1]), SPREAD.wrapping_pow(HISTORIES[2])];
        let before = |table: usize| self.past[usize::from(self.next.wrapping_sub(HISTORIES[table] as u8))];
        let all = self.hash.wrapping_add(branch.0).wrapping_mul(SPREAD);
        let hash = |table: usize| all.wrapping_sub(before(table).wrapping_mul(POWERS[table].wrapping_mul(SPREAD)));
        [hash(0), hash(1), hash(2)]
    }
}

const SPARE: usize = HISTORIES.len() * TAGGED_ENTRIES;

#[derive(Clone, Debug)]
pub struct Predictor {
    history: History,
    base: [i8; BASE_COUNTERS],
    /// The three tables, one after another, and a spare entry.
    tagged: [u16; SPARE + 1],
    /// A tag and the low bits of a target: by the branch alone, and with each of the two shorter histories.
    targets: [[(u32, u32); TARGETS]; 3],
}

impl Default for Predictor {
    fn default() -> Self {
        Self {
            history: History { hash: 0, past: [0; 256], next: 0 },
            base: [UNSEEN; BASE_COUNTERS],
            tagged: [0; SPARE + 1],
            targets: [[(0, 0); TARGETS]; 3],
        }
    }
}

/// The place of a hash in a tagged table, and its tag. That is never 0, as a vacant entry's is.
#[inline(always)]
fn entry_of(table: usize, hash: u64) -> (usize, u16) {
    (table * TAGGED_ENTRIES + (hash >> (64 - TAGGED_ENTRIES.ilog2())) as usize, (hash >> 36) as u16 & TAG | 0x8000)
}

impl Predictor {
    /// A block has ended, perhaps with a branch that was taken.
    #[inline(always)]
    pub fn passed(&mut self, address: Address, taken: bool) {
        self.history.push(address, taken);
    }

    #[inline(always)]
    pub fn is_settled(&self, address: Address, outlook: Outlook) -> bool {
        self.base[address.0 as usize % BASE_COUNTERS] & outlook.mask == outlook.state
    }

    /// Learns the outcome of a conditional branch that is not settled, and returns whether it was mispredicted. The table
    /// with the longest history that knows the branch decides, and a mistake gives the branch an entry in a longer one.
    #[inline(always)]
    pub fn mispredicts_direction(&mut self, branch: Address, taken: bool) -> bool {
        let (hashes, base) = (self.history.hashes(branch), &mut self.base[branch.0 as usize % BASE_COUNTERS]);
        let state = *base;
        if state == UNSEEN {
            std::hint::cold_path();
            *base = if taken { ALWAYS } else { NEVER };
            return taken;
        }
        *base = select_unpredictable(taken, (state + 1).clamp(-1, ALWAYS), (state - 1).clamp(NEVER, 0));
        // Which table knows the branch is as good as random, so nothing here branches on it.
        let mut place = SPARE;
        self.tagged[SPARE] = select_unpredictable(state >= 0, COUNTER, 0);
        for (table, hash) in [(0, hashes[0]), (1, hashes[1]), (2, hashes[2])] {
            let (own, tag) = entry_of(table, hash);
            place = select_unpredictable(self.tagged[own] & TAG == tag, own, place);
        }
        let entry = &mut self.tagged[place];
        let (tag, counter) = (*entry & TAG, *entry & COUNTER);
        let next = select_unpredictable(taken, COUNTER.min(counter + 1), counter.saturating_sub(1));
        if (counter > COUNTER / 2) == taken {
            *entry = tag | USEFUL | next;
            return false;
        }
        *entry = tag | next;
        self.learn(branch, (place / TAGGED_ENTRIES + 1) % (HISTORIES.len() + 1), taken);
        true
    }

    /// Adds an entry to the first table from `shortest` on that has one to spare. Those before it will next time.
    #[inline(never)]
    fn learn(&mut self, branch: Address, shortest: usize, taken: bool) {
        for (table, hash) in self.history.hashes(branch).into_iter().enumerate().skip(shortest) {
            let (place, tag) = entry_of(table, hash);
            if self.tagged[place] & USEFUL == 0 {
                self.tagged[place] = tag | (COUNTER / 2 + u16::from(taken));
                break;
            }
            self.tagged[place] &= !USEFUL;
        }
    }

    /// Learns the target of an indirect jump or call in the same way, and returns whether it was mispredicted.
    #[inline(never)]
    pub fn mispredicts_target(&mut self, branch: Address, target: Address) -> bool {
        let [short, long, _] = self.history.hashes(branch);
        self.history.push(target, true);
        let key = |hash: u64| ((hash >> (64 - TARGETS.ilog2())) as usize, (hash >> 24) as u32);
        let (keys, mut guess) = ([key(branch.0.wrapping_mul(SPREAD)), key(short), key(long)], (0, 0));
        for (table, &(index, tag)) in keys.iter().enumerate() {
            let entry = self.targets[table][index];
            guess = select_unpredictable(entry.0 == tag, (table + 1, entry.1), guess);
        }
        if guess.1 == target.0 as u32 {
            return false;
        }
        for (table, &(index, tag)) in self.targets.iter_mut().zip(&keys).take(guess.0 + 1) {
            table[index] = (tag, target.0 as u32);
        }
        true
    }
}

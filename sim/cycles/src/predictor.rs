//! Predicts branches by the path that has led to them.

use crate::parameters::{BASE_COUNTERS, HISTORIES, TAGGED_SETS, TARGETS};
use cachemodel::Address;

/// Spreads the bits of a number over the top of its product.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
/// A 1 in each of four entries of 16 bits: a tag, a bit for having been useful, and a counter.
const EACH: u64 = 0x0001_0001_0001_0001;
const COUNTER: u64 = 7;
const USEFUL: u64 = 8;
const TAG: u64 = 0xfff0;
const RETURNS: usize = 1024;

/// The taken branches, newest in the lowest bits. Each moves the others up by two.
#[derive(Clone, Copy, Debug, Default)]
struct History([u64; 3]);

impl History {
    #[inline(always)]
    fn push(&mut self, branch: u64) {
        let [low, middle, high] = self.0;
        self.0 = [low << 2 ^ branch.wrapping_mul(SPREAD) >> 56, middle << 2 | low >> 62, high << 2 | middle >> 62];
    }

    /// A hash of `branch` with each of the lengths of history.
    #[inline(always)]
    fn hashes(self, branch: Address) -> [u64; 3] {
        let [low, middle, _] = self.0;
        let [short, long, longest] =
            [0, 1, 2].map(|word| self.0[word] << (64 * (word as u32 + 1) - 2 * HISTORIES[word]));
        let start = branch.0.wrapping_mul(SPREAD);
        let after_low = (start ^ low).wrapping_mul(SPREAD).rotate_left(32);
        let after_middle = (after_low ^ middle).wrapping_mul(SPREAD).rotate_left(32);
        [start ^ short >> 32, after_low ^ long >> 8, after_middle ^ longest >> 4].map(|it| it.wrapping_mul(SPREAD))
    }
}

#[derive(Clone, Debug)]
pub struct Predictor {
    history: History,
    base: [u8; BASE_COUNTERS],
    tagged: [[u64; TAGGED_SETS]; 3],
    /// A tag and the low bits of a target: by the branch alone, and with each of the two shorter histories.
    targets: [[(u32, u32); TARGETS]; 3],
    /// Where on the stack the newest calls have left their return addresses.
    returns: [Address; RETURNS],
    depth: usize,
    /// Decides between ways that are equally good to replace.
    replaced: u32,
}

impl Default for Predictor {
    fn default() -> Self {
        Self {
            history: History::default(),
            base: [1; BASE_COUNTERS],
            tagged: [[0; TAGGED_SETS]; 3],
            targets: [[(0, 0); TARGETS]; 3],
            returns: [Address(0); RETURNS],
            depth: 0,
            replaced: 0,
        }
    }
}

fn set_of(hash: u64) -> usize {
    (hash >> (64 - TAGGED_SETS.ilog2())) as usize
}

/// Never 0, which is that of a vacant entry.
fn tag_of(hash: u64) -> u64 {
    hash >> 32 & TAG | 0x8000
}

impl Predictor {
    /// A branch was taken.
    #[inline(always)]
    pub fn taken(&mut self, branch: Address) {
        self.history.push(branch.0);
    }

    /// Learns the outcome of a conditional branch, and returns whether it was mispredicted. The table with the longest
    /// history that knows the branch decides, and a mistake gives the branch an entry in a longer one.
    #[inline(always)]
    pub fn mispredicts_direction(&mut self, branch: Address, taken: bool) -> bool {
        let hashes = self.history.hashes(branch);
        for table in (0..hashes.len()).rev() {
            let set = &mut self.tagged[table][set_of(hashes[table])];
            let differences = (*set ^ (tag_of(hashes[table]) * EACH)) & (TAG * EACH);
            let matches = differences.wrapping_sub(EACH) & !differences & (0x8000 * EACH);
            if matches != 0 {
                let shift = matches.trailing_zeros() & !15;
                let counter = *set >> shift & COUNTER;
                let is_wrong = (counter > COUNTER / 2) != taken;
                let counter = if taken { COUNTER.min(counter + 1) } else { counter.saturating_sub(1) };
                *set = *set & !((COUNTER | USEFUL) << shift) | (counter | if is_wrong { 0 } else { USEFUL }) << shift;
                return is_wrong && self.learn(&hashes, table + 1, taken);
            }
        }
        let counter = &mut self.base[branch.0 as usize % BASE_COUNTERS];
        let is_wrong = (*counter >= 2) != taken;
        *counter = if taken { 3.min(*counter + 1) } else { counter.saturating_sub(1) };
        is_wrong && self.learn(&hashes, 0, taken)
    }

    /// Adds an entry to the first table from `shortest` on that has one to spare. Returns true.
    #[inline(never)]
    fn learn(&mut self, hashes: &[u64; 3], shortest: usize, taken: bool) -> bool {
        self.replaced = self.replaced.wrapping_add(1);
        for (table, &hash) in self.tagged.iter_mut().zip(hashes).skip(shortest) {
            let set = &mut table[set_of(hash)];
            let mut shifts = (0..4).map(|way| self.replaced.wrapping_add(way) % 4 * 16);
            let Some(shift) = shifts.find(|shift| *set >> shift & USEFUL == 0) else {
                *set &= !(USEFUL << (self.replaced % 4 * 16));
                continue;
            };
            *set = *set & !(0xffff << shift) | (tag_of(hash) | (COUNTER / 2 + u64::from(taken))) << shift;
            break;
        }
        true
    }

    /// Learns the target of an indirect jump or call in the same way, and returns whether it was mispredicted.
    #[inline]
    pub fn mispredicts_target(&mut self, branch: Address, target: Address) -> bool {
        let [short, long, _] = self.history.hashes(branch);
        self.history.push(target.0);
        let keys = [branch.0.wrapping_mul(SPREAD), short, long];
        let keys = keys.map(|hash| ((hash >> (64 - TARGETS.ilog2())) as usize, (hash >> 24) as u32));
        let known = (0..keys.len()).rev().find(|&table| self.targets[table][keys[table].0].0 == keys[table].1);
        if known.is_some_and(|table| self.targets[table][keys[table].0].1 == target.0 as u32) {
            return false;
        }
        for (table, &(index, tag)) in self.targets.iter_mut().zip(&keys).take(known.map_or(1, |table| table + 2)) {
            table[index] = (tag, target.0 as u32);
        }
        true
    }

    /// A call has left its return address at `slot`.
    #[inline(always)]
    pub fn called(&mut self, slot: Address) {
        self.depth = (self.depth + 1) % RETURNS;
        self.returns[self.depth] = slot;
    }

    /// Whether a return that takes its address from `slot` is another than that of the newest call.
    #[inline(always)]
    pub fn mispredicts_return(&mut self, slot: Address) -> bool {
        let expected = self.returns[self.depth % RETURNS];
        self.depth = self.depth.wrapping_sub(1) % RETURNS;
        expected != slot
    }
}

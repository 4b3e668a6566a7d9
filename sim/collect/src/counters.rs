//! How often each payer has been charged for each event at each instruction of a path.
//!
//! Charges come by the million, so they are counted by what a record says, and given a place only when they are booked.

use crate::ledger::Books;
use crate::traces::Traces;
use callgraph::Payer;
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

/// The table doubles, up to the second size, whenever it has missed as often as it has entries.
const ENTRIES: RangeInclusive<usize> = 1 << 10..=1 << 19;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub payer: Payer,
    pub exit: u32,
    pub instruction: u16,
    pub column: u16,
}

impl Key {
    #[inline(always)]
    fn index(self, entries: usize) -> usize {
        let path = (self.exit as usize * Payer::WAYS + self.payer.way()).wrapping_mul(0x9e37_79b9) >> 14;
        (path + usize::from(self.instruction) + usize::from(self.column) * 67) & entries.wrapping_sub(1)
    }
}

#[derive(Debug, Default)]
pub struct Counters {
    /// Empty until needed.
    recent: Vec<(Key, u32)>,
    misses: usize,
    displaced: FxHashMap<Key, u64>,
}

impl Counters {
    #[inline(always)]
    pub fn count(&mut self, key: Key) {
        let index = key.index(self.recent.len());
        match self.recent.get_mut(index) {
            Some((known, count)) if *known == key && *count < u32::MAX => *count += 1,
            _ => self.displace(key),
        }
    }

    #[cold]
    #[inline(never)]
    fn displace(&mut self, key: Key) {
        self.misses += 1;
        if self.misses > self.recent.len() && self.recent.len() < *ENTRIES.end() {
            let larger = vec![(Key { payer: Payer::VACANT, ..key }, 0); (2 * self.recent.len()).max(*ENTRIES.start())];
            self.misses = 0;
            std::mem::replace(&mut self.recent, larger)
                .into_iter()
                .filter(|&(_, count)| count > 0)
                .for_each(|it| self.put(it));
        }
        self.put((key, 1));
    }

    fn put(&mut self, entry: (Key, u32)) {
        let index = entry.0.index(self.recent.len());
        if let (old, count @ 1..) = std::mem::replace(&mut self.recent[index], entry) {
            *self.displaced.entry(old).or_default() += u64::from(count);
        }
    }

    /// Moves all counts to `books`.
    pub fn book(&mut self, traces: &Traces, books: &mut impl Books) {
        let Self { recent, displaced, .. } = std::mem::take(self);
        let recent = recent.into_iter().filter(|&(_, count)| count > 0).map(|(key, count)| (key, count.into()));
        for (key, count) in recent.chain(displaced) {
            let place = traces.path(key.exit as usize).place(key.instruction.into());
            books.cost_at(key.payer, place)[usize::from(key.column)] += count;
        }
    }
}

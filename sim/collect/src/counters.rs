//! How often each payer has been charged for each event at each instruction of a path.
//!
//! Charges come by the million, so they are counted by what a record says, and given a place only when they are booked.

use crate::ledger::Books;
use crate::traces::Traces;
use callgraph::Payer;
use rustc_hash::FxHashMap;

const ENTRIES: usize = 1 << 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub payer: Payer,
    pub exit: u32,
    pub instruction: u16,
    pub column: u16,
}

impl Key {
    #[inline(always)]
    fn index(self) -> usize {
        let path = (self.exit as usize * Payer::WAYS + self.payer.way()).wrapping_mul(0x9e37_79b9) >> 14;
        (path + usize::from(self.instruction) + usize::from(self.column) * 67) % ENTRIES
    }
}

#[derive(Debug, Default)]
pub struct Counters {
    /// Empty until needed.
    recent: Vec<(Key, u32)>,
    occupied: Vec<u16>,
    displaced: FxHashMap<Key, u64>,
}

impl Counters {
    #[inline(always)]
    pub fn count(&mut self, key: Key) {
        match self.recent.get_mut(key.index()) {
            Some((known, count)) if *known == key && *count < u32::MAX => *count += 1,
            _ => self.displace(key),
        }
    }

    #[cold]
    #[inline(never)]
    fn displace(&mut self, key: Key) {
        self.recent.resize(ENTRIES, (Key { payer: Payer::VACANT, ..key }, 0));
        match std::mem::replace(&mut self.recent[key.index()], (key, 1)) {
            (_, 0) => self.occupied.push(key.index() as u16),
            (old, count) => *self.displaced.entry(old).or_default() += u64::from(count),
        }
    }

    /// Moves all counts to `books`.
    pub fn book(&mut self, traces: &Traces, books: &mut impl Books) {
        let recent = self.occupied.drain(..).map(|index| {
            let (key, count) = &mut self.recent[usize::from(index)];
            (std::mem::replace(key, Key { payer: Payer::VACANT, ..*key }), std::mem::take(count).into())
        });
        for (key, count) in recent.chain(std::mem::take(&mut self.displaced)) {
            let place = traces.path(key.exit as usize).place(key.instruction.into());
            books.cost_at(key.payer, place)[usize::from(key.column)] += count;
        }
    }
}

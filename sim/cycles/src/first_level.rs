//! A first-level cache or TLB, which knows when each of its entries arrives.

use crate::time::Slots;

const HINTS: usize = 4096;
const MOST_ENTRIES: usize = 512;

#[derive(Clone, Copy, Debug)]
struct Entry {
    /// The number of a line or a page.
    key: u64,
    arrival: Slots,
    last_use: u64,
}

/// It replaces the least recently used entry of a set.
#[derive(Clone, Debug)]
pub struct FirstLevel {
    entries: [Entry; MOST_ENTRIES],
    /// Where a key with these low bits was last found, which spares most hits a search.
    hints: [u16; HINTS],
    sets: usize,
    ways: usize,
    uses: u64,
}

impl FirstLevel {
    /// The number of sets must be a power of two.
    pub fn new(entries: u64, ways: usize) -> Self {
        let vacant = Entry { key: u64::MAX, arrival: 0, last_use: 0 };
        Self { entries: [vacant; MOST_ENTRIES], hints: [0; HINTS], sets: entries as usize / ways, ways, uses: 0 }
    }

    /// Uses an entry, and returns when it arrives, unless it is absent.
    #[inline(always)]
    pub fn find(&mut self, key: u64) -> Option<Slots> {
        let mut place = usize::from(self.hints[key as usize % HINTS]) % MOST_ENTRIES;
        if self.entries[place].key != key {
            place = self.search(key)?;
        }
        self.uses += 1;
        self.entries[place].last_use = self.uses;
        Some(self.entries[place].arrival)
    }

    fn set(&self, key: u64) -> std::ops::Range<usize> {
        let start = (key as usize & (self.sets - 1)) * self.ways;
        start..start + self.ways
    }

    #[inline(never)]
    fn search(&mut self, key: u64) -> Option<usize> {
        let place = self.set(key).find(|&place| self.entries[place].key == key)?;
        self.hints[key as usize % HINTS] = place as u16;
        Some(place)
    }

    /// Adds an entry that is absent.
    pub fn insert(&mut self, key: u64, arrival: Slots) {
        let ages = self.set(key).map(|place| self.entries[place].last_use * MOST_ENTRIES as u64 + place as u64);
        let place = ages.fold(u64::MAX, u64::min) as usize % MOST_ENTRIES;
        self.uses += 1;
        self.entries[place] = Entry { key, arrival, last_use: self.uses };
        self.hints[key as usize % HINTS] = place as u16;
    }
}

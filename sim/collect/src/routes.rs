//! What indirect calls and jumps have turned out to be, by the tag that followed them.

use crate::traces::exit_of;
use callgraph::{ArcId, Payer};
use std::ops::RangeInclusive;

/// The table doubles, up to the second size, whenever it has missed as often as it has entries.
const ENTRIES: RangeInclusive<usize> = 1 << 10..=1 << 17;

/// A payer's indirect transfer, and the record after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Passage {
    pub payer: Payer,
    pub tag: u32,
    pub next: u32,
}

impl Passage {
    #[inline(always)]
    fn index(self, entries: usize) -> usize {
        let origin = self.tag.wrapping_mul(613).wrapping_add(self.payer.number().wrapping_mul(389 << 9));
        exit_of(origin.wrapping_add(self.next)) & entries.wrapping_sub(1)
    }
}

/// A cache, which must be cleared whenever the graph is harvested.
#[derive(Debug, Default)]
pub struct Routes {
    /// Empty until needed.
    entries: Vec<(Passage, ArcId)>,
    misses: usize,
}

/// The entries of [`Routes`], borrowed so that the host keeps their whereabouts in registers.
#[derive(Clone, Copy, Debug)]
pub struct Table<'a>(&'a [(Passage, ArcId)]);

impl Table<'_> {
    /// The arc that a passage opens, or [`ArcId::NONE`] for a jump within its home.
    #[inline(always)]
    pub fn find(self, passage: Passage) -> Option<ArcId> {
        let &(known, arc) = self.0.get(passage.index(self.0.len()))?;
        (known == passage).then_some(arc)
    }
}

impl Routes {
    #[inline(always)]
    pub fn table(&self) -> Table<'_> {
        Table(&self.entries)
    }

    pub fn add(&mut self, passage: Passage, arc: ArcId) {
        self.misses += 1;
        if self.misses > self.entries.len() && self.entries.len() < *ENTRIES.end() {
            let vacant = (Passage { payer: Payer::VACANT, ..passage }, ArcId::NONE);
            *self = Self { entries: vec![vacant; (2 * self.entries.len()).max(*ENTRIES.start())], misses: 0 };
        }
        let index = passage.index(self.entries.len());
        self.entries[index] = (passage, arc);
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }
}

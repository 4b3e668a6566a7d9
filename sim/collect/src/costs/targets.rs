//! What indirect calls and jumps have turned out to be, by the tag that followed them.

use crate::code::exit_of;
use callgraph::{ArcId, Payer};
use std::ops::RangeInclusive;

/// The table doubles, up to the second size, whenever it has missed as often as it has entries.
const ENTRIES: RangeInclusive<usize> = 1 << 10..=1 << 17;

/// A payer's indirect transfer, and the record after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndirectTransfer {
    pub payer: Payer,
    pub tag: u32,
    pub next: u32,
}

impl IndirectTransfer {
    #[inline(always)]
    fn index(self, entries: usize) -> usize {
        let origin = self.tag.wrapping_mul(613).wrapping_add(self.payer.number().wrapping_mul(389 << 9));
        exit_of(origin.wrapping_add(self.next)) & entries.wrapping_sub(1)
    }
}

/// A cache, which must be cleared whenever the graph is harvested.
#[derive(Debug, Default)]
pub struct TargetCache {
    /// Empty until needed.
    entries: Vec<(IndirectTransfer, ArcId)>,
    misses: usize,
}

/// The entries of [`TargetCache`], borrowed so that the host keeps their whereabouts in registers.
#[derive(Clone, Copy, Debug)]
pub struct Targets<'a>(&'a [(IndirectTransfer, ArcId)]);

impl Targets<'_> {
    /// The arc that a transfer opens, or [`ArcId::NONE`] for a jump within its home.
    #[inline(always)]
    pub fn find(self, transfer: IndirectTransfer) -> Option<ArcId> {
        let &(known, arc) = self.0.get(transfer.index(self.0.len()))?;
        (known == transfer).then_some(arc)
    }
}

impl TargetCache {
    #[inline(always)]
    pub fn table(&self) -> Targets<'_> {
        Targets(&self.entries)
    }

    pub fn add(&mut self, transfer: IndirectTransfer, arc: ArcId) {
        self.misses += 1;
        if self.misses > self.entries.len() && self.entries.len() < *ENTRIES.end() {
            let vacant = (IndirectTransfer { payer: Payer::VACANT, ..transfer }, ArcId::NONE);
            *self = Self { entries: vec![vacant; (2 * self.entries.len()).max(*ENTRIES.start())], misses: 0 };
        }
        let index = transfer.index(self.entries.len());
        self.entries[index] = (transfer, arc);
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }
}

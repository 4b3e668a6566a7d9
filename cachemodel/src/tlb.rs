//! Translation lookaside buffers.

use crate::{Cache, Span, StampedCache, TlbGeometry};

/// The geometry of every TLB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tlbs {
    /// The first-level TLB for instructions.
    pub itlb: TlbGeometry,
    /// The first-level TLB for data.
    pub dtlb: TlbGeometry,
    /// The second-level TLB, which serves both.
    pub stlb: TlbGeometry,
}

impl Default for Tlbs {
    /// `64,4,4096` at the first level and `1536,12,4096` at the second.
    fn default() -> Self {
        Self { itlb: TlbGeometry::known(64, 4), dtlb: TlbGeometry::known(64, 4), stlb: TlbGeometry::known(1536, 12) }
    }
}

/// What translated an address. Every nearer level missed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Translation {
    /// The ITLB or DTLB.
    First,
    /// The STLB.
    Second,
    /// A walk of the page tables.
    Walk,
}

/// Two levels of TLB, which behave as caches whose lines are pages.
#[derive(Clone, Debug)]
pub struct TlbHierarchy {
    /// The first level for instructions.
    pub itlb: StampedCache,
    /// The first level for data.
    pub dtlb: StampedCache,
    stlb: Cache,
}

impl TlbHierarchy {
    /// Empty TLBs.
    pub fn new(tlbs: &Tlbs) -> Self {
        let [itlb, dtlb] = [tlbs.itlb, tlbs.dtlb].map(|geometry| StampedCache::with_shape(geometry.0));
        Self { itlb, dtlb, stlb: Cache::with_shape(tlbs.stlb.0) }
    }

    /// Translates an instruction's addresses.
    #[inline]
    pub fn fetch(&mut self, span: Span) -> Translation {
        if self.itlb.access(span) { Translation::First } else { self.serve_miss(span) }
    }

    /// Translates the addresses of a data access.
    #[inline]
    pub fn data(&mut self, span: Span) -> Translation {
        if self.dtlb.access(span) { Translation::First } else { self.serve_miss(span) }
    }

    /// Empties every level.
    pub fn clear(&mut self) {
        self.itlb.clear();
        self.dtlb.clear();
        self.stlb.clear();
    }

    /// Translates for an access that has missed the first level.
    #[inline]
    pub fn serve_miss(&mut self, span: Span) -> Translation {
        if self.stlb.access(span) { Translation::Second } else { Translation::Walk }
    }
}

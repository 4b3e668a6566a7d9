//! The plain hierarchy: I1 and D1, an optional middle level, and LL.

use crate::last::LastLevel;
use crate::prefetch::Prefetcher;
use crate::{Cache, Geometry, Span, StampedCache};

/// The geometry of every level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caches {
    /// The first-level instruction cache.
    pub i1: Geometry,
    /// The first-level data cache.
    pub d1: Geometry,
    /// A cache between the first level and the last.
    pub ml: Option<Geometry>,
    /// The last-level cache.
    pub ll: Geometry,
}

impl Caches {
    /// I1 and D1 of `32768,8,64` and an LL of `8388608,16,64`.
    pub const DEFAULT: Self =
        Self { i1: Geometry::known(32, 8), d1: Geometry::known(32, 8), ml: None, ll: Geometry::known(8 << 10, 16) };

    /// What stands for a host whose caches cannot be detected.
    pub const UNDETECTED: Self =
        Self { i1: Geometry::known(64, 2), d1: Geometry::known(64, 2), ml: None, ll: Geometry::known(256, 8) };

    /// The smallest line size, to which wider accesses are [cut](Span::cut_to).
    pub fn widest_access(&self) -> u8 {
        let levels = [self.i1, self.d1, self.ll].into_iter().chain(self.ml);
        levels.filter_map(|level| u8::try_from(level.line_size()).ok()).min().unwrap_or(u8::MAX)
    }
}

impl Default for Caches {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// What served an access. Every nearer level missed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// I1 or D1.
    First,
    /// The middle cache.
    Middle,
    /// The last-level cache.
    Last,
    /// No cache.
    Memory,
}

/// The levels that instructions and data share, which see first-level misses in program order.
#[derive(Clone, Debug)]
pub struct OuterLevels {
    ml: Option<Cache>,
    ll: LastLevel,
    prefetcher: Option<Prefetcher>,
}

impl OuterLevels {
    /// Empty caches with no prefetcher.
    pub fn new(caches: &Caches) -> Self {
        Self { ml: caches.ml.map(Cache::new), ll: LastLevel::new(caches.ll), prefetcher: None }
    }

    /// Empty caches, with a prefetcher that loads LL ahead of sequential misses.
    pub fn prefetching(caches: &Caches) -> Self {
        Self { prefetcher: Some(Prefetcher::new(caches.ll)), ..Self::new(caches) }
    }

    /// Serves an access that missed the first level.
    #[inline(always)]
    pub fn access(&mut self, span: Span) -> Level {
        if let Some(line) = self.prefetcher.as_mut().and_then(|prefetcher| prefetcher.observe(span)) {
            self.ll.load(line);
        }
        if self.ml.as_mut().is_some_and(|ml| ml.access(span)) {
            Level::Middle
        } else if self.ll.access(span) {
            Level::Last
        } else {
            Level::Memory
        }
    }

    /// Serves the access of each item in turn, and gives `served` its level.
    #[inline]
    pub fn access_all<T>(&mut self, items: &mut [T], span: impl Fn(&T) -> Span, served: impl Fn(&mut T, Level)) {
        if self.ml.is_none() && self.prefetcher.is_none() {
            self.ll.access_all(items, span, |item, hit| served(item, if hit { Level::Last } else { Level::Memory }));
        } else {
            items.iter_mut().for_each(|item| served(item, self.access(span(item))));
        }
    }

    /// Empties the caches and the prefetcher.
    pub fn clear(&mut self) {
        self.ml.iter_mut().for_each(Cache::clear);
        self.ll.clear();
        self.prefetcher.iter_mut().for_each(Prefetcher::clear);
    }
}

/// All levels. None includes another: a hit refreshes, and an eviction affects, only its own level.
///
/// The levels are public so that each can be run in a pass of its own, on spans already cut to
/// [`Caches::widest_access`].
#[derive(Clone, Debug)]
pub struct Hierarchy {
    /// The first-level instruction cache.
    pub i1: StampedCache,
    /// The first-level data cache.
    pub d1: StampedCache,
    /// What serves their misses.
    pub outer: OuterLevels,
    widest: u8,
}

impl Hierarchy {
    /// Empty caches with no prefetcher.
    pub fn new(caches: &Caches) -> Self {
        Self::around(OuterLevels::new(caches), caches)
    }

    /// Empty caches, with a prefetcher that loads LL ahead of sequential misses.
    pub fn prefetching(caches: &Caches) -> Self {
        Self::around(OuterLevels::prefetching(caches), caches)
    }

    fn around(outer: OuterLevels, caches: &Caches) -> Self {
        let [i1, d1] = [caches.i1, caches.d1].map(StampedCache::new);
        Self { i1, d1, outer, widest: caches.widest_access() }
    }

    /// Fetches an instruction.
    #[inline]
    pub fn fetch(&mut self, span: Span) -> Level {
        let span = span.cut_to(self.widest);
        if self.i1.access(span) { Level::First } else { self.outer.access(span) }
    }

    /// Reads or writes data.
    #[inline]
    pub fn data(&mut self, span: Span) -> Level {
        let span = span.cut_to(self.widest);
        if self.d1.access(span) { Level::First } else { self.outer.access(span) }
    }

    /// Empties every level.
    pub fn clear(&mut self) {
        self.i1.clear();
        self.d1.clear();
        self.outer.clear();
    }
}

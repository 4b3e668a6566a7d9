//! One level of cache.

use crate::geometry::Shape;
use crate::ways::{Search, tag};
use crate::{Geometry, Line, Span};

/// Tags in one line of the host's own cache.
const TAGS_PER_HOST_LINE: usize = 8;

/// A set-associative cache with true LRU replacement. Reads and writes are alike to it.
#[derive(Debug)]
pub struct Cache {
    shape: Shape,
    search: Search,
    /// Comes zeroed from the system, which provides only the pages that are used.
    tags: Box<[u64]>,
    /// Where the first set begins, so that no set spans more of the host's lines than it must.
    origin: usize,
}

impl Cache {
    /// An empty cache.
    pub fn new(geometry: Geometry) -> Self {
        Self::with_shape(geometry.0)
    }

    pub(crate) fn with_shape(shape: Shape) -> Self {
        let tags = vec![0u64; shape.lines() + TAGS_PER_HOST_LINE].into_boxed_slice();
        let origin = (tags.as_ptr().addr() / size_of::<u64>()).wrapping_neg() % TAGS_PER_HOST_LINE;
        Self { shape, search: Search::for_ways(shape.ways()), tags, origin }
    }

    /// Its size, ways and line size.
    #[inline]
    pub fn geometry(&self) -> Geometry {
        Geometry(self.shape)
    }

    /// Accesses the one or two lines of `span`, lower first. Returns whether all were present.
    #[inline]
    pub fn access(&mut self, span: Span) -> bool {
        self.is_newest(span) || self.search(span)
    }

    /// Whether `span` lies within the most recently used line of a set: a hit that changes nothing.
    #[inline]
    fn is_newest(&self, span: Span) -> bool {
        let (first, last) = self.shape.ends(span);
        self.is_newest_line(first) & (first == last)
    }

    /// Whether `line` is the most recently used of its set.
    #[inline]
    fn is_newest_line(&self, line: Line) -> bool {
        self.tags[self.origin + self.shape.set_start(line)] == tag(line)
    }

    #[inline(always)]
    fn search(&mut self, span: Span) -> bool {
        let (first, last) = self.shape.ends(span);
        let hit = self.access_line(first);
        if first == last { hit } else { self.access_line(last) & hit }
    }

    /// Accesses one line, with no branch on the outcome. Returns whether it was present.
    #[inline(always)]
    pub(crate) fn access_line(&mut self, line: Line) -> bool {
        let start = self.origin + self.shape.set_start(line);
        self.search.promote(&mut self.tags[start..start + self.shape.ways()], tag(line))
    }

    /// Empties the cache.
    pub fn clear(&mut self) {
        *self = Self::with_shape(self.shape);
    }
}

impl Clone for Cache {
    /// Copies only the sets in use, so that the rest of the copy needs no memory either.
    fn clone(&self) -> Self {
        let mut copy = Self::with_shape(self.shape);
        let ways = self.shape.ways();
        let sets = self.tags[self.origin..][..self.shape.lines()].chunks_exact(ways);
        for (set, target) in sets.zip(copy.tags[copy.origin..].chunks_exact_mut(ways)) {
            if set[0] != 0 {
                target.copy_from_slice(set);
            }
        }
        copy
    }
}

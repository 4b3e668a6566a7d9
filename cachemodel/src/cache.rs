//! One level of cache.

use crate::geometry::Shape;
use crate::tags::Tags;
use crate::ways::{Search, tag};
use crate::{Geometry, Line, Span};

/// A set-associative cache with true LRU replacement. Reads and writes are alike to it.
#[derive(Clone, Debug)]
pub struct Cache {
    shape: Shape,
    search: Search,
    tags: Tags<u64>,
}

impl Cache {
    /// An empty cache.
    pub fn new(geometry: Geometry) -> Self {
        Self::with_shape(geometry.0)
    }

    pub(crate) fn with_shape(shape: Shape) -> Self {
        Self { shape, search: Search::for_ways(shape.ways()), tags: Tags::new(shape) }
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
        self.tags[self.shape.set_start(line)] == tag(line)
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
        let start = self.shape.set_start(line);
        self.search.promote(&mut self.tags[start..start + self.shape.ways()], tag(line))
    }

    /// Empties the cache.
    pub fn clear(&mut self) {
        *self = Self::with_shape(self.shape);
    }
}

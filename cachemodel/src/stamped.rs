//! A cache for the levels at which nearly every access hits.
//!
//! Lines stay in their ways, each with the time of its last use, and a table of hints says where a line was last
//! seen. A hit then takes one comparison and one store, whichever way it is in, and only a miss looks at its set.

use crate::geometry::Shape;
use crate::{Address, Geometry, Line, Span};
use std::hint::select_unpredictable;

const HINTS: usize = 1 << 13;

/// What a batch looks up for one access: its line, or one of two values that no line has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe(u64);

impl Probe {
    /// Stands for no access, and always hits. Its hint is not that of the first or last line of any page.
    pub const NOTHING: Self = Self(1 << 63 | 0x1555);
    /// Stands for an access to two lines, and is never found by a hint.
    const SPLIT: Self = Self(u64::MAX - 1);
    const EMPTY_WAY: Self = Self(u64::MAX);

    #[inline(always)]
    fn hint(self) -> usize {
        self.0 as usize % HINTS
    }
}

/// Makes probes for one cache, without a branch.
#[derive(Clone, Copy, Debug)]
pub struct Prober(Shape);

impl Prober {
    /// For an access, or for none if its size is 0.
    #[inline(always)]
    pub fn span(self, span: Span) -> Probe {
        let (first, last) = self.0.ends(span);
        let access = if first == last { Probe(first.0) } else { Probe::SPLIT };
        if span.size == 0 { Probe::NOTHING } else { access }
    }

    /// For an access to one byte.
    #[inline(always)]
    pub fn byte(self, address: Address) -> Probe {
        Probe(self.0.ends(Span::new(address, 1)).0.0)
    }
}

/// A set-associative cache with true LRU replacement, whose results are those of a [`crate::Cache`].
#[derive(Clone, Debug)]
pub struct StampedCache {
    shape: Shape,
    /// Set by set, after a way for [`Probe::NOTHING`].
    lines: Box<[Probe]>,
    used: Box<[u64]>,
    /// An index of `lines`, which may be wrong.
    hints: Box<[u16; HINTS]>,
    clock: u64,
}

/// The index of the first set. It keeps sets of eight in step with the host's own lines.
const FIRST_WAY: usize = 8;

impl StampedCache {
    /// An empty cache.
    pub fn new(geometry: Geometry) -> Self {
        Self::with_shape(geometry.0)
    }

    pub(crate) fn with_shape(shape: Shape) -> Self {
        let mut lines = vec![Probe::EMPTY_WAY; FIRST_WAY + shape.lines()].into_boxed_slice();
        lines[0] = Probe::NOTHING;
        Self { shape, used: vec![0; lines.len()].into(), lines, hints: Box::new([0; HINTS]), clock: 1 }
    }

    /// What makes its probes.
    #[inline]
    pub fn prober(&self) -> Prober {
        Prober(self.shape)
    }

    /// Accesses the one or two lines of `span`, lower first. Returns whether all were present.
    #[inline]
    pub fn access(&mut self, span: Span) -> bool {
        let (first, last) = self.shape.ends(span);
        let hit = self.access_line(first);
        if first == last { hit } else { self.access_line(last) & hit }
    }

    /// Makes a batch of accesses, and calls `missed` with the index of each miss. `probe` turns an item into its
    /// probe, and `span` gives the access at an index whose probe was of two lines.
    #[inline(always)]
    pub fn access_all<T: Copy>(
        &mut self,
        items: &[T],
        probe: impl Fn(T) -> Probe,
        span: impl Fn(usize) -> Span,
        mut missed: impl FnMut(usize),
    ) {
        let mut next = 0;
        loop {
            next += self.hit_by_hints(&items[next..], &probe);
            let Some(&item) = items.get(next) else { return };
            let hit = match probe(item) {
                Probe::SPLIT => self.access(span(next)),
                Probe::NOTHING => {
                    self.hints[Probe::NOTHING.hint()] = 0;
                    true
                }
                line => self.search(line),
            };
            if !hit {
                missed(next);
            }
            next += 1;
        }
    }

    /// Returns the number of items before the first that its hint does not find.
    #[inline(always)]
    fn hit_by_hints<T: Copy>(&mut self, items: &[T], probe: impl Fn(T) -> Probe) -> usize {
        let (lines, hints, start) = (&*self.lines, &*self.hints, self.clock);
        let (used, mut now) = (&mut self.used[..lines.len()], start);
        let (groups, rest) = items.as_chunks::<4>();
        'hits: {
            macro_rules! hit_or_stop {
                ($items:expr) => {
                    for &item in $items {
                        let probe = probe(item);
                        let way = usize::from(hints[probe.hint()]);
                        if lines.get(way) != Some(&probe) {
                            break 'hits;
                        }
                        used[way] = now;
                        now += 1;
                    }
                };
            }
            for group in groups {
                hit_or_stop!(group);
            }
            hit_or_stop!(rest);
        }
        self.clock = now;
        (now - start) as usize
    }

    #[inline(always)]
    fn access_line(&mut self, line: Line) -> bool {
        self.hit_by_hints(&[line], |line| Probe(line.0)) == 1 || self.search(Probe(line.0))
    }

    #[inline(always)]
    fn search(&mut self, line: Probe) -> bool {
        let start = FIRST_WAY + self.shape.set_start(Line(line.0));
        let (lines, used) = (&mut self.lines[start..], &mut self.used[start..]);
        let (way, hit) = match self.shape.ways() {
            8 => find_or_oldest(&lines[..8], &used[..8], line),
            ways => find_or_oldest(&lines[..ways], &used[..ways], line),
        };
        (lines[way], used[way]) = (line, self.clock);
        self.hints[line.hint()] = (start + way) as u16;
        self.clock += 1;
        hit
    }

    /// Empties the cache.
    pub fn clear(&mut self) {
        *self = Self::with_shape(self.shape);
    }
}

/// The way that holds `line` and true, or the least recently used way and false.
#[inline(always)]
fn find_or_oldest(lines: &[Probe], used: &[u64], line: Probe) -> (usize, bool) {
    let mut oldest = (0, u64::MAX);
    for way in 0..lines.len() {
        if lines[way] == line {
            return (way, true);
        }
        oldest = select_unpredictable(used[way] < oldest.1, (way, used[way]), oldest);
    }
    (oldest.0, false)
}

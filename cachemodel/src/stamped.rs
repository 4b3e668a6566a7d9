//! A cache for the levels at which nearly every access hits.
//!
//! Lines stay in their ways, each with the time of its last use, and a table of hints says where a line was last
//! seen. A hit then takes one comparison and one store, whichever way it is in, and only a miss looks at its set.

use crate::geometry::Shape;
use crate::{Address, Geometry, Line, Span};
use std::hint::select_unpredictable;
use std::ops::Range;

const HINTS: usize = 1 << 13;
/// How far an access that may be to two lines moves the clock.
const TICKS: u64 = 2;

/// What a batch looks up for one access: its line, or one of two values that no line has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe(pub(crate) u64);

impl Probe {
    /// Stands for no access, and always hits. Its hint is not that of the first or last line of any page.
    pub const NOTHING: Self = Self(1 << 63 | 0x1555);
    /// Stands for an access to two lines, and is never found by a hint.
    pub(crate) const SPLIT: Self = Self(u64::MAX - 1);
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
        Self { shape, used: vec![0; lines.len()].into(), lines, hints: Box::new([0; HINTS]), clock: 0 }
    }

    /// What makes its probes.
    #[inline]
    pub fn prober(&self) -> Prober {
        Prober(self.shape)
    }

    /// Accesses the one or two lines of `span`, lower first. Returns whether all were present.
    #[inline]
    pub fn access(&mut self, span: Span) -> bool {
        self.clock += TICKS;
        let now = self.clock;
        self.ways().access(span, now)
    }

    /// Makes a batch of accesses, lists the index of each miss in `missed`, and returns their number. `probe` turns
    /// an item into its probe, and `span` gives the access at an index whose probe was of two lines.
    #[inline(always)]
    pub fn access_all<T: Copy>(
        &mut self,
        items: &[T],
        probe: impl Fn(T) -> Probe + Copy,
        span: impl Fn(usize) -> Span,
        missed: &mut [u16],
    ) -> usize {
        let (mut next, mut now, mut misses) = (0, self.clock + TICKS, 0);
        let mut ways = self.ways();
        loop {
            let hits = hit_by_hints(ways.lines, ways.used, ways.hints, &items[next..], probe, now);
            (next, now) = (next + hits, now + hits as u64);
            let Some(&item) = items.get(next) else { break };
            let hit = match probe(item) {
                Probe::SPLIT => ways.access(span(next), now),
                Probe::NOTHING => {
                    ways.hints[Probe::NOTHING.hint()] = 0;
                    true
                }
                line => ways.search(line, now),
            };
            missed[misses] = next as u16;
            (next, now, misses) = (next + 1, now + TICKS, misses + usize::from(!hit));
        }
        self.clock = now;
        misses
    }

    #[inline(always)]
    fn ways(&mut self) -> Ways<'_> {
        let used = &mut self.used[..self.lines.len()];
        Ways { shape: self.shape, lines: &mut self.lines, used, hints: &mut self.hints }
    }

    /// Empties the cache.
    pub fn clear(&mut self) {
        *self = Self::with_shape(self.shape);
    }
}

/// A cache's tables, borrowed so that the host keeps their whereabouts in registers.
struct Ways<'a> {
    shape: Shape,
    lines: &'a mut [Probe],
    used: &'a mut [u64],
    hints: &'a mut [u16; HINTS],
}

impl Ways<'_> {
    #[inline(always)]
    fn access(&mut self, span: Span, now: u64) -> bool {
        let (Line(first), Line(last)) = self.shape.ends(span);
        let hit = self.hit_by_hint(Probe(first), now) || self.search(Probe(first), now);
        if first == last {
            hit
        } else {
            (self.hit_by_hint(Probe(last), now + 1) || self.search(Probe(last), now + 1)) & hit
        }
    }

    #[inline(always)]
    fn hit_by_hint(&mut self, probe: Probe, now: u64) -> bool {
        hit_by_hint(self.lines, self.used, self.hints, probe, now)
    }

    #[inline(always)]
    fn search(&mut self, line: Probe, now: u64) -> bool {
        let start = FIRST_WAY + self.shape.set_start(Line(line.0));
        let (way, hit) = match self.shape.ways() {
            8 => self.replace(start..start + 8, line, now),
            ways => self.replace(start..start + ways, line, now),
        };
        self.hints[line.hint()] = (start + way) as u16;
        hit
    }

    /// Puts `line` in a set, unless it is there. Returns its way, and whether it was.
    #[inline(always)]
    fn replace(&mut self, set: Range<usize>, line: Probe, now: u64) -> (usize, bool) {
        let (lines, used) = (&mut self.lines[set.clone()], &mut self.used[set]);
        let found = lines.iter().position(|&held| held == line);
        let way = match (found, used.as_array()) {
            (Some(way), _) => way,
            (None, Some(eight)) => oldest_of_eight(eight),
            (None, None) => oldest(used),
        };
        (lines[way], used[way]) = (line, now);
        (way, found.is_some())
    }
}

#[inline(always)]
fn hit_by_hint(lines: &[Probe], used: &mut [u64], hints: &[u16; HINTS], probe: Probe, now: u64) -> bool {
    let way = usize::from(hints[probe.hint()]);
    let hit = lines.get(way) == Some(&probe);
    if hit {
        used[way] = now;
    }
    hit
}

/// Returns the number of items before the first that its hint does not find. Inlined, it runs out of registers.
#[inline(never)]
fn hit_by_hints<T: Copy>(
    lines: &[Probe],
    used: &mut [u64],
    hints: &[u16; HINTS],
    items: &[T],
    probe: impl Fn(T) -> Probe,
    start: u64,
) -> usize {
    let (used, mut now) = (&mut used[..lines.len()], start);
    let mut all_hit = |items: &[T]| {
        for &item in items {
            if !hit_by_hint(lines, used, hints, probe(item), now) {
                return false;
            }
            now += 1;
        }
        true
    };
    let (groups, rest) = items.as_chunks::<4>();
    _ = groups.iter().all(|group| all_hit(group)) && all_hit(rest);
    (now - start) as usize
}

#[inline(always)]
fn oldest(used: &[u64]) -> usize {
    let mut oldest = (0, u64::MAX);
    for (way, &time) in used.iter().enumerate() {
        oldest = select_unpredictable(time < oldest.1, (way, time), oldest);
    }
    oldest.0
}

/// By pairs, which takes three steps and not seven.
#[inline(always)]
fn oldest_of_eight(used: &[u64; 8]) -> usize {
    let older = |a: u64, b: u64| select_unpredictable(a < b, a, b);
    let pair = |way: usize| older(used[way] * 8 + way as u64, used[way + 1] * 8 + way as u64 + 1);
    older(older(pair(0), pair(2)), older(pair(4), pair(6))) as usize % 8
}

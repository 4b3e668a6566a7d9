//! The hierarchy that tells how well each loaded line was used.

use crate::annotated::{AnnotatedCache, Lookup};
use crate::{Cache, Caches, Geometry, Level, Line, Span};

/// Use of a line is tracked in this many slices.
const SLICES: u64 = u32::BITS as u64;

/// The levels whose use is tracked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UseLevel {
    /// I1 and D1: the events `AcCost1` and `SpLoss1`.
    First,
    /// LL: the events `AcCost2` and `SpLoss2`.
    Last,
}

/// What a line that leaves a cache costs the access that loaded it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Charge<Owner> {
    /// What was passed with the access that loaded the line.
    pub owner: Owner,
    /// The cache that the line left.
    pub level: UseLevel,
    /// 1000 divided by the accesses to the line, rounded down.
    pub access_cost: u64,
    /// The bytes of the line that were never touched.
    pub spatial_loss: u64,
}

/// Caches that miss as a [`crate::Hierarchy`] does and report a [`Charge`] for each line that they give up.
///
/// The use of an LL line is every access to it while it is there, including those that a nearer level serves.
#[derive(Clone, Debug)]
pub struct UseHierarchy<Owner> {
    first: [UseCache<Owner>; 2],
    ml: Option<Cache>,
    ll: UseCache<Owner>,
    widest: u8,
}

impl<Owner: Copy> UseHierarchy<Owner> {
    const INSTRUCTIONS: usize = 0;
    const DATA: usize = 1;

    /// Empty caches.
    pub fn new(caches: &Caches) -> Self {
        Self {
            first: [caches.i1, caches.d1].map(|geometry| UseCache::new(geometry, UseLevel::First)),
            ml: caches.ml.map(Cache::new),
            ll: UseCache::new(caches.ll, UseLevel::Last),
            widest: caches.widest_access(),
        }
    }

    /// Fetches an instruction. Lines that this loads are later charged to `owner`.
    #[inline]
    pub fn fetch(&mut self, span: Span, owner: Owner, charge: impl FnMut(Charge<Owner>)) -> Level {
        self.access(Self::INSTRUCTIONS, span, owner, charge)
    }

    /// Reads or writes data. Lines that this loads are later charged to `owner`.
    #[inline]
    pub fn data(&mut self, span: Span, owner: Owner, charge: impl FnMut(Charge<Owner>)) -> Level {
        self.access(Self::DATA, span, owner, charge)
    }

    /// Empties every level, charging the lines that it held.
    pub fn flush(&mut self, mut charge: impl FnMut(Charge<Owner>)) {
        for cache in self.first.iter_mut().chain([&mut self.ll]) {
            cache.lines.take().into_iter().for_each(|usage| charge(cache.charge_for(usage)));
        }
        self.ml.iter_mut().for_each(Cache::clear);
    }

    #[inline]
    fn access(&mut self, side: usize, span: Span, owner: Owner, mut charge: impl FnMut(Charge<Owner>)) -> Level {
        let span = span.cut_to(self.widest);
        let level = if self.first[side].access(span, owner, &mut charge) {
            Level::First
        } else if self.ml.as_mut().is_some_and(|ml| ml.access(span)) {
            Level::Middle
        } else {
            return if self.ll.access(span, owner, &mut charge) { Level::Last } else { Level::Memory };
        };
        self.ll.note_use(span);
        level
    }
}

#[derive(Clone, Copy, Debug)]
struct Usage<Owner> {
    owner: Owner,
    accesses: u32,
    /// A bit for each slice that was touched.
    touched: u32,
}

impl<Owner> Usage<Owner> {
    #[inline]
    fn add(&mut self, slices: u32) {
        self.accesses = self.accesses.saturating_add(1);
        self.touched |= slices;
    }
}

#[derive(Clone, Debug)]
struct UseCache<Owner> {
    lines: AnnotatedCache<Usage<Owner>>,
    level: UseLevel,
}

impl<Owner: Copy> UseCache<Owner> {
    fn new(geometry: Geometry, level: UseLevel) -> Self {
        Self { lines: AnnotatedCache::new(geometry), level }
    }

    #[inline]
    fn access(&mut self, span: Span, owner: Owner, charge: &mut impl FnMut(Charge<Owner>)) -> bool {
        let mut hit = true;
        for line in self.lines.shape.lines_of(span) {
            let slices = self.slices(span, line);
            let (lookup, usage) = self.lines.access(line, Usage { owner, accesses: 0, touched: 0 });
            usage.add(slices);
            if let Lookup::Miss { evicted } = lookup {
                hit = false;
                evicted.into_iter().for_each(|usage| charge(self.charge_for(usage)));
            }
        }
        hit
    }

    #[inline]
    fn note_use(&mut self, span: Span) {
        for line in self.lines.shape.lines_of(span) {
            let slices = self.slices(span, line);
            if let Some(usage) = self.lines.peek(line) {
                usage.add(slices);
            }
        }
    }

    /// The slices of `line` that `span` touches.
    #[inline]
    fn slices(&self, span: Span, line: Line) -> u32 {
        let (first, last) = self.lines.shape.ends(span);
        let slice_bits = (self.lines.shape.line_size() / SLICES).trailing_zeros();
        let slice = |byte: u64| (byte >> slice_bits) % SLICES;
        let from = if line == first { slice(span.address.0) } else { 0 };
        let to = if line == last { slice(span.last_byte()) } else { SLICES - 1 };
        (u32::MAX << from) & (u32::MAX >> (SLICES - 1 - to))
    }

    fn charge_for(&self, usage: Usage<Owner>) -> Charge<Owner> {
        Charge {
            owner: usage.owner,
            level: self.level,
            access_cost: (1000 / usage.accesses).into(),
            spatial_loss: u64::from(usage.touched.count_zeros()) * (self.lines.shape.line_size() / SLICES),
        }
    }
}

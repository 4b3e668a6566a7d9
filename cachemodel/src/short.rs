//! A cache of sixteen ways with 32-bit tags, so that a set is one line of the host's cache and two of its vectors.
//!
//! With the usual size of LL, that holds the tag of any address that Linux gives a program unasked.

use crate::geometry::Shape;
use crate::tags::Tags;
use crate::{Cache, Geometry, Line, Span};
use fearless_simd::{Avx2, Level, Simd, SimdFrom, u32x8};
use std::arch::x86_64::*;

const WAYS: usize = 16;
const HALF: usize = WAYS / 2;
/// How many accesses ahead the host is told of a set.
const FORESIGHT: usize = 12;

/// For each way of a half, the order of the ways once that one has moved to the front.
const TO_FRONT: [[u32; HALF]; HALF] = {
    let (mut orders, mut index) = ([[0; HALF]; HALF], 0);
    while index < HALF * HALF {
        let (moved, way) = (index / HALF, index % HALF);
        orders[moved][way] = if way == 0 { moved } else { way - (way <= moved) as usize } as u32;
        index += 1;
    }
    orders
};

/// Its results are those of a [`Cache`], for as long as tags fit.
#[derive(Clone, Debug)]
pub(crate) struct ShortCache {
    shape: Shape,
    avx2: Avx2,
    tags: Tags<u32>,
}

impl ShortCache {
    /// An empty cache, if this geometry and the host allow one.
    pub fn new(geometry: Geometry) -> Option<Self> {
        let avx2 = Level::new().as_avx2().filter(|_| geometry.0.ways() == WAYS)?;
        Some(Self { shape: geometry.0, avx2, tags: Tags::new(geometry.0) })
    }

    #[inline]
    fn set_bits(&self) -> u32 {
        self.shape.set(Line(u64::MAX)).trailing_ones()
    }

    #[inline(always)]
    fn sets(&mut self) -> Sets<'_> {
        let (shape, avx2, set_bits) = (self.shape, self.avx2, self.set_bits());
        Sets { shape, avx2, set_bits, sets: self.tags.as_chunks_mut().0 }
    }

    /// Returns whether all lines of `span` were present. If a tag is too long, it changes nothing.
    #[inline(always)]
    pub fn access(&mut self, span: Span) -> Option<bool> {
        self.sets().access(span)
    }

    /// Makes the access of each item in turn, and tells `served` whether it hit. Stops before one whose tag is too long,
    /// and returns how many it has made.
    #[inline]
    pub fn access_all<T>(
        &mut self,
        items: &mut [T],
        span: impl Fn(&T) -> Span,
        served: impl Fn(&mut T, bool),
    ) -> usize {
        self.avx2.vectorize(
            #[inline(always)]
            move || {
                let mut sets = self.sets();
                items.iter().take(FORESIGHT).for_each(|item| sets.foresee(span(item)));
                for index in 0..items.len() {
                    items.get(index + FORESIGHT).into_iter().for_each(|item| sets.foresee(span(item)));
                    let Some(hit) = sets.access(span(&items[index])) else { return index };
                    served(&mut items[index], hit);
                }
                items.len()
            },
        )
    }

    /// The same contents, with room for any tag.
    pub fn widened(&self) -> Cache {
        let mut cache = Cache::with_shape(self.shape);
        for (number, set) in self.tags.sets_in_use() {
            for &tag in set.iter().rev().filter(|&&tag| tag != 0) {
                cache.access_line(Line(u64::from(tag - 1) << self.set_bits() | number as u64));
            }
        }
        cache
    }

    pub fn clear(&mut self) {
        self.tags = Tags::new(self.shape);
    }
}

/// What an access needs, borrowed so that the host keeps it in registers.
struct Sets<'a> {
    shape: Shape,
    avx2: Avx2,
    set_bits: u32,
    sets: &'a mut [[u32; WAYS]],
}

impl Sets<'_> {
    #[inline(always)]
    fn foresee(&self, span: Span) {
        prefetch(self.avx2, self.sets.as_ptr().wrapping_add(self.shape.set(self.shape.ends(span).0)));
    }

    #[inline(always)]
    fn access(&mut self, span: Span) -> Option<bool> {
        let (first, last) = self.shape.ends(span);
        let first_tag = self.tag(first)?;
        if first == last {
            return Some(self.access_line(first, first_tag));
        }
        let last_tag = self.tag(last)?;
        Some(self.access_line(first, first_tag) & self.access_line(last, last_tag))
    }

    /// Never zero, which marks an empty way.
    #[inline(always)]
    fn tag(&self, line: Line) -> Option<u32> {
        u32::try_from((line.0 >> self.set_bits) + 1).ok()
    }

    #[inline(always)]
    fn access_line(&mut self, line: Line, tag: u32) -> bool {
        let set = &mut self.sets[self.shape.set(line)];
        set[0] == tag || promote(self.avx2, set, tag)
    }
}

fearless_simd::kernel!(
    #[inline]
    fn prefetch(avx2: Avx2, set: *const [u32; WAYS]) {
        _mm_prefetch::<_MM_HINT_T0>(set.cast());
    }
);

fearless_simd::kernel!(
    /// Makes `tag` the newest of `set`, dropping the oldest if it was absent. Returns whether it was present.
    #[inline]
    fn promote(avx2: Avx2, set: &mut [u32; WAYS], tag: u32) -> bool {
        let load = |half: [u32; HALF]| __m256i::from(u32x8::simd_from(avx2, half));
        let store = |half: __m256i| <[u32; HALF]>::from(u32x8::simd_from(avx2, half));
        let wanted = _mm256_set1_epi32(tag as i32);
        let matches = |half| _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(half, wanted))) as u8;
        let to_front =
            |half, ways: u8| _mm256_permutevar8x32_epi32(half, load(TO_FRONT[ways.trailing_zeros() as usize % HALF]));
        let halves = set.as_chunks_mut::<HALF>().0;
        let newer = load(halves[0]);
        if let ways @ 1.. = matches(newer) {
            halves[0] = store(to_front(newer, ways));
            return true;
        }
        let (older, oldest) = (load(halves[1]), 1 << (HALF - 1));
        let (rotated, ways) = (to_front(newer, oldest), matches(older));
        halves[0] = store(_mm256_blend_epi32::<1>(rotated, wanted));
        halves[1] = store(_mm256_blend_epi32::<1>(to_front(older, ways | oldest), rotated));
        ways != 0
    }
);

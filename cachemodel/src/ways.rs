//! The search and LRU update of one set, whose tags are kept in order of use, newest first.
//!
//! Which way hits is as good as random, so for the common numbers of ways every way is visited and nothing branches.

use crate::Line;
use fearless_simd::{Avx2, Level, SimdFrom, u64x4};
use std::arch::x86_64::*;
use std::hint::select_unpredictable;

/// What a way holds for `line`. No line has the tag zero, so zeroed memory is an empty cache.
#[inline]
pub(crate) fn tag(line: Line) -> u64 {
    !line.0
}

/// The fastest search that the host has for one number of ways.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Search {
    Vector8(Avx2),
    Vector12(Avx2),
    Vector16(Avx2),
    Scalar,
}

impl Search {
    pub fn for_ways(ways: usize) -> Self {
        match (ways, Level::new().as_avx2()) {
            (8, Some(avx2)) => Self::Vector8(avx2),
            (12, Some(avx2)) => Self::Vector12(avx2),
            (16, Some(avx2)) => Self::Vector16(avx2),
            _ => Self::Scalar,
        }
    }

    /// Makes `tag` the newest of `set`, dropping the oldest if it was absent. Returns whether it was present.
    #[inline(always)]
    pub fn promote(self, set: &mut [u64], tag: u64) -> bool {
        match self {
            Self::Vector8(avx2) => promote_vector::<8>(avx2, sized(set), tag),
            Self::Vector12(avx2) => promote_vector::<12>(avx2, sized(set), tag),
            Self::Vector16(avx2) => promote_vector::<16>(avx2, sized(set), tag),
            Self::Scalar => promote_scalar(set, tag),
        }
    }
}

#[inline]
fn sized<const WAYS: usize>(set: &mut [u64]) -> &mut [u64; WAYS] {
    set.try_into().expect("the search was chosen for this number of ways")
}

fearless_simd::kernel!(
    #[inline]
    fn promote_vector<const WAYS: usize>(avx2: Avx2, set: &mut [u64; WAYS], tag: u64) -> bool {
        let (quads, _) = set.as_chunks_mut::<4>();
        let load = |quad: &[u64; 4]| __m256i::from(u64x4::simd_from(avx2, *quad));
        let (wanted, mut matches) = (_mm256_set1_epi64x(tag as i64), 0);
        for (index, quad) in quads.iter().enumerate() {
            let equal = _mm256_cmpeq_epi64(load(quad), wanted);
            matches |= _mm256_movemask_pd(_mm256_castsi256_pd(equal)) << (4 * index);
        }
        // Ways up to the match, or all of them, take the tag of the way before.
        let last_moved = _mm256_set1_epi32(matches.trailing_zeros() as i32);
        let (mut carried, mut ways) = (wanted, _mm256_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3));
        for quad in quads {
            let rotated = _mm256_permute4x64_epi64::<0b10_01_00_11>(load(quad));
            let moved = _mm256_blend_epi32::<0b11>(rotated, carried);
            let merged = _mm256_blendv_epi8(moved, load(quad), _mm256_cmpgt_epi32(ways, last_moved));
            *quad = u64x4::simd_from(avx2, merged).into();
            (carried, ways) = (rotated, _mm256_add_epi32(ways, _mm256_set1_epi32(4)));
        }
        matches != 0
    }
);

fn promote_scalar(set: &mut [u64], tag: u64) -> bool {
    match set.len() {
        4 => promote_unrolled::<4>(sized(set), tag),
        8 => promote_unrolled::<8>(sized(set), tag),
        16 => promote_unrolled::<16>(sized(set), tag),
        _ => promote_any(set, tag),
    }
}

#[inline]
fn promote_unrolled<const WAYS: usize>(set: &mut [u64; WAYS], tag: u64) -> bool {
    // `carried` moves down the set until it is the tag again; from there on, every way keeps its own.
    let mut carried = std::mem::replace(&mut set[0], tag);
    for way in &mut set[1..] {
        let found = carried == tag;
        (*way, carried) = (select_unpredictable(found, *way, carried), select_unpredictable(found, carried, *way));
    }
    carried == tag
}

fn promote_any(set: &mut [u64], tag: u64) -> bool {
    let mut carried = tag;
    set.iter_mut().any(|way| {
        std::mem::swap(way, &mut carried);
        carried == tag
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_search_agrees_with_the_plain_loop() {
        let mut rng = fastrand::Rng::with_seed(1);
        for ways in [4, 8, 12, 16] {
            for search in [Search::for_ways(ways), Search::Scalar] {
                let (mut set, mut plain) = (vec![0; ways], vec![0; ways]);
                for _ in 0..2000 {
                    let tag = tag(Line(rng.u64(..ways as u64) | rng.u64(..2) << 40));
                    assert_eq!(search.promote(&mut set, tag), promote_any(&mut plain, tag));
                    assert_eq!(set, plain);
                }
            }
        }
    }
}

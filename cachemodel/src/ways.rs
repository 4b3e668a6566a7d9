//! The search and LRU update of one set, whose tags are kept in order of use, newest first.

use crate::Line;
use std::hint::select_unpredictable;

/// What a way holds for `line`. No line has the tag zero, so zeroed memory is an empty cache.
#[inline]
pub(crate) fn tag(line: Line) -> u64 {
    !line.0
}

/// Makes `tag` the newest of `set`, dropping the oldest if it was absent. Returns whether it was present.
#[inline]
pub(crate) fn promote(set: &mut [u64], tag: u64) -> bool {
    if let Ok(set) = <&mut [u64; 8]>::try_from(&mut *set) {
        promote_unrolled(set, tag)
    } else if let Ok(set) = <&mut [u64; 16]>::try_from(&mut *set) {
        promote_unrolled(set, tag)
    } else if let Ok(set) = <&mut [u64; 4]>::try_from(&mut *set) {
        promote_unrolled(set, tag)
    } else if let Ok(set) = <&mut [u64; 12]>::try_from(&mut *set) {
        promote_unrolled(set, tag)
    } else {
        promote_any(set, tag)
    }
}

/// Which way hits is as good as random, so this visits them all rather than branch.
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

//! The strands of coroutines that are not running, found again by their stack pointers.

use crate::strand::{Frame, Strand};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Nothing tells when a coroutine has ended, so beyond this many frames those that have waited longest are dropped.
const MOST_FRAMES: usize = 1 << 19;
/// What a strand's own memory is worth in frames.
const FRAMES_PER_STRAND: usize = 8;
/// How many strands above a stack pointer may contain it.
const NEIGHBOURS: usize = 3;

#[derive(Debug)]
struct Sleeper {
    strand: Strand,
    /// When it was suspended.
    turn: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Suspended {
    /// By the stack pointer of the outermost call, which identifies a stack.
    sleepers: BTreeMap<u64, Sleeper>,
    /// From the stack pointer of the newest call to that of the outermost.
    tops: FxHashMap<u64, u64>,
    frames: usize,
    turns: u64,
}

impl Suspended {
    /// Keeps a strand, and returns those that are given up.
    pub fn insert(&mut self, strand: Strand) -> Vec<Strand> {
        let Some((bottom, top)) = ends(&strand) else { return vec![strand] };
        let mut dropped = Vec::from_iter(self.remove(bottom));
        if self.frames > MOST_FRAMES {
            let mut ages: Vec<_> = self.sleepers.iter().map(|(&bottom, sleeper)| (sleeper.turn, bottom)).collect();
            ages.sort_unstable();
            dropped.extend(ages[..ages.len() / 2].iter().filter_map(|&(_, bottom)| self.remove(bottom)));
        }
        self.turns += 1;
        self.frames += strand.frames.len() + FRAMES_PER_STRAND;
        self.tops.insert(top, bottom);
        self.sleepers.insert(bottom, Sleeper { strand, turn: self.turns });
        dropped
    }

    /// Removes the strand with a call that returns to `sp` and passes the test, and tells which frame that is.
    pub fn take(&mut self, sp: u64, mut test: impl FnMut(&Frame) -> bool) -> Option<(Strand, usize)> {
        let by_top = self.tops.get(&sp).and_then(|bottom| self.sleepers.get_key_value(bottom));
        let mut candidates = by_top.into_iter().chain(self.sleepers.range(sp..).take(NEIGHBOURS));
        let (bottom, index) = candidates.find_map(|(&bottom, Sleeper { strand, .. })| {
            let index = strand.frame_at(sp, strand.frames.len())?;
            test(&strand.frames[index]).then_some((bottom, index))
        })?;
        Some((self.remove(bottom)?, index))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Strand> {
        self.sleepers.values_mut().map(|sleeper| &mut sleeper.strand)
    }

    pub fn into_strands(self) -> impl Iterator<Item = Strand> {
        self.sleepers.into_values().map(|sleeper| sleeper.strand)
    }

    fn remove(&mut self, bottom: u64) -> Option<Strand> {
        let strand = self.sleepers.remove(&bottom)?.strand;
        self.frames -= strand.frames.len() + FRAMES_PER_STRAND;
        if let Some((_, top)) = ends(&strand)
            && self.tops.get(&top) == Some(&bottom)
        {
            self.tops.remove(&top);
        }
        Some(strand)
    }
}

/// The stack pointers of the outermost and the newest call.
fn ends(strand: &Strand) -> Option<(u64, u64)> {
    let pointers = strand.frames.iter().map(|frame| frame.sp).filter(|&sp| sp != Frame::UNBOUNDED);
    Some((pointers.clone().next()?, pointers.clone().next_back()?))
}

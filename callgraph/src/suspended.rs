//! The shadow stacks of coroutines that are not running, found again by their stack pointers.

use crate::shadow::{Frame, ShadowStack};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Nothing tells when a coroutine has ended, so beyond this many frames those that have waited longest are dropped.
const MOST_FRAMES: usize = 1 << 19;
/// What a shadow stack's own memory is worth in frames.
const FRAMES_PER_SHADOW: usize = 8;
/// How many shadow stacks above a stack pointer may contain it.
const NEIGHBOURS: usize = 3;

#[derive(Debug)]
struct Entry {
    shadow: ShadowStack,
    /// When it was suspended.
    turn: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Suspended {
    /// By the stack pointer of the outermost call, which identifies a stack.
    entries: BTreeMap<u64, Entry>,
    /// From the stack pointer of the newest call to that of the outermost.
    tops: FxHashMap<u64, u64>,
    frames: usize,
    turns: u64,
}

impl Suspended {
    /// Keeps a shadow stack, and returns those that are given up.
    pub fn insert(&mut self, shadow: ShadowStack) -> Vec<ShadowStack> {
        let Some((bottom, top)) = ends(&shadow) else { return vec![shadow] };
        let mut dropped = Vec::from_iter(self.remove(bottom));
        if self.frames > MOST_FRAMES {
            let mut ages: Vec<_> = self.entries.iter().map(|(&bottom, entry)| (entry.turn, bottom)).collect();
            ages.sort_unstable();
            dropped.extend(ages[..ages.len() / 2].iter().filter_map(|&(_, bottom)| self.remove(bottom)));
        }
        self.turns += 1;
        self.frames += shadow.frames.len() + FRAMES_PER_SHADOW;
        self.tops.insert(top, bottom);
        self.entries.insert(bottom, Entry { shadow, turn: self.turns });
        dropped
    }

    /// Removes the shadow stack with a call that returns to `sp` and passes the test, and tells which frame that is.
    pub fn take(&mut self, sp: u64, mut test: impl FnMut(&Frame) -> bool) -> Option<(ShadowStack, usize)> {
        let by_top = self.tops.get(&sp).and_then(|bottom| self.entries.get_key_value(bottom));
        let mut candidates = by_top.into_iter().chain(self.entries.range(sp..).take(NEIGHBOURS));
        let (bottom, index) = candidates.find_map(|(&bottom, Entry { shadow, .. })| {
            let index = shadow.frame_at(sp, shadow.frames.len())?;
            test(&shadow.frames[index]).then_some((bottom, index))
        })?;
        Some((self.remove(bottom)?, index))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut ShadowStack> {
        self.entries.values_mut().map(|entry| &mut entry.shadow)
    }

    pub fn into_shadows(self) -> impl Iterator<Item = ShadowStack> {
        self.entries.into_values().map(|entry| entry.shadow)
    }

    fn remove(&mut self, bottom: u64) -> Option<ShadowStack> {
        let shadow = self.entries.remove(&bottom)?.shadow;
        self.frames -= shadow.frames.len() + FRAMES_PER_SHADOW;
        if let Some((_, top)) = ends(&shadow)
            && self.tops.get(&top) == Some(&bottom)
        {
            self.tops.remove(&top);
        }
        Some(shadow)
    }
}

/// The stack pointers of the outermost and the newest call.
fn ends(shadow: &ShadowStack) -> Option<(u64, u64)> {
    let pointers = shadow.frames.iter().map(|frame| frame.sp).filter(|&sp| sp != Frame::UNBOUNDED);
    Some((pointers.clone().next()?, pointers.clone().next_back()?))
}

//! The shadow of one machine stack: a thread's own, or a coroutine's.

use crate::paths::PathId;
use crate::profile::Costs;
use crate::{ArcId, FunctionId, Payer, Place, Trigger};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A frame this close to the top is found wherever its stack is.
pub(crate) const SEARCHED_FRAMES: usize = 64;

/// An open call, or one of two markers that no stack pointer closes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Frame {
    /// The stack pointer before the call pushed, which is where its return leaves it.
    pub sp: u64,
    pub arc: ArcId,
    pub payer: Payer,
    pub function: FunctionId,
    /// The whole stack, if those are recorded.
    pub node: u32,
    /// 0 if closing takes only one addition; otherwise how many calls the frame stands for.
    pub weight: u32,
    /// The calls that lead to it, once they have been asked for.
    pub path: PathId,
}

impl Frame {
    /// The `sp` of the markers, and of tail calls from a root.
    pub const UNBOUNDED: u64 = u64::MAX;
    /// Marks the function in which a [`Level`] began.
    pub const ROOT: ArcId = ArcId::NONE;
    /// Marks that the function below has moved to a higher stack, and hides the frames of the old one.
    pub const MOVED: ArcId = ArcId(u32::MAX - 1);

    #[inline]
    pub fn is_call(&self) -> bool {
        self.arc < Self::MOVED
    }

    /// The function that it is an activation of.
    pub fn activation(&self) -> Option<FunctionId> {
        (self.arc != Self::MOVED).then_some(self.function)
    }

    #[inline]
    pub fn calls(&self) -> u64 {
        self.weight.max(1).into()
    }
}

/// A root and the calls above it. A signal handler is a level on top of the one that it interrupts.
#[derive(Clone, Debug)]
pub(crate) struct Level {
    /// The index of its root frame.
    pub base: usize,
    /// Where the root was entered.
    pub root: Place,
    /// The stack pointer with which the root will return, if it was entered at its start.
    pub return_sp: Option<u64>,
    /// Its running totals, while it is not the level that runs.
    pub totals: Costs,
    /// Its totals when it began, or at the last dump.
    pub since: Costs,
    /// For a signal handler: whether the interrupted code was toggled on.
    pub interrupted_toggle: Option<bool>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ShadowStack {
    pub frames: Vec<Frame>,
    pub levels: SmallVec<[Level; 1]>,
    /// The open activations of each trigger's group.
    pub open: FxHashMap<Trigger, u64>,
    /// How many reasons there are to count as inside a [`crate::Action::CollectIn`] function.
    pub inside: u64,
}

impl ShadowStack {
    /// The index of the newest level's root.
    pub fn base(&self) -> usize {
        self.levels.last().map_or(0, |level| level.base)
    }

    /// The lowest of the newest frames below `end` that a return to `sp` closes.
    pub fn frame_at(&self, sp: u64, end: usize) -> Option<usize> {
        let is_match = |frame: &Frame| frame.sp == sp && frame.is_call();
        let candidates = self.frames[..end].iter().enumerate().rev();
        let mut candidates = candidates.take_while(|&(index, frame)| end - index <= SEARCHED_FRAMES || frame.sp <= sp);
        let (newest, _) = candidates.find(|(_, frame)| is_match(frame))?;
        Some(self.frames[..newest].iter().rposition(|frame| !is_match(frame)).map_or(0, |below| below + 1))
    }

    /// The oldest frame of the newest level that has a stack pointer.
    pub fn outermost(&self) -> Option<&Frame> {
        self.frames[self.base()..].iter().find(|frame| frame.sp != Frame::UNBOUNDED)
    }

    /// Every frame of every level, with that level.
    pub fn frames_by_level(&self) -> impl Iterator<Item = (&Level, &[Frame])> {
        self.levels.iter().enumerate().map(|(index, level)| {
            let end = self.levels.get(index + 1).map_or(self.frames.len(), |next| next.base);
            (level, &self.frames[level.base..end])
        })
    }

    /// Makes room for a frame.
    ///
    /// Tail calls can go on for ever without using the machine's stack. All calls of such a chain close together, so
    /// their order does not matter and those along one arc can share a frame.
    pub fn make_room(&mut self) {
        if self.frames.len() < self.frames.capacity() {
            return;
        }
        let level = self.frames.split_off(self.base());
        for chain in level.chunk_by(|a, b| a.sp == b.sp && a.is_call() && b.is_call()) {
            // The first frame tells where the chain returns to; a resolver's exit uncovers the last but one.
            match chain {
                [first, middle @ .., before_last, last] if middle.len() > SEARCHED_FRAMES => {
                    self.frames.push(*first);
                    self.frames.extend(merged(middle));
                    self.frames.extend([*before_last, *last]);
                }
                _ => self.frames.extend_from_slice(chain),
            }
        }
        self.frames.reserve(self.frames.len().max(8));
    }
}

fn merged(frames: &[Frame]) -> Vec<Frame> {
    let mut frames = frames.to_vec();
    frames.sort_by_key(|frame| frame.arc);
    frames.dedup_by(|next, kept| match u32::try_from(kept.calls() + next.calls()) {
        Ok(weight) if kept.arc == next.arc => {
            kept.weight = weight;
            true
        }
        _ => false,
    });
    frames
}

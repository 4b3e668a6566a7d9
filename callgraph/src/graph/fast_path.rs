//! The common transfers, for the owner's inner loop.
//!
//! A [`FastPath`] borrows the parts of a graph that these need, so that the host can keep their addresses in registers.
//! Each transfer either does what [`Graph::transfer`] would do and returns the next payer, or leaves the rest to that.
//! An arc must come from a [`super::Outcome`] of the same payer and site, with no harvest since.

use super::Graph;
use crate::arcs::{Arc, Details, Origin};
use crate::meter::{Meter, NO_NODE};
use crate::paths::PathId;
use crate::rows::{MINUS_ONE, add_times};
use crate::shadow::Frame;
use crate::{ArcId, MAX_EVENTS, Payer, Place};
use std::hint::cold_path;

/// How many calls deeper a fast path can go than it began.
const ROOM: usize = 16;

/// The first running totals, which change with every record and so stay in the owner's registers.
pub type Leading = [u64; 3];

/// Which frame of a fast path is the newest.
#[derive(Clone, Copy, Debug)]
pub struct Top(u32);

/// `EVENTS` is [`super::Settings::events`], or 0 for any number of events and for graphs with stacks or a timeline.
/// Unless it is 0, the first totals are taken from a [`Leading`] and not from [`Self::totals`].
#[derive(Debug)]
pub struct FastPath<'a, const EVENTS: usize> {
    /// See [`Graph::totals_mut`].
    pub totals: &'a mut [u64; MAX_EVENTS],
    /// Those after `top` are spare.
    frames: &'a mut [Frame],
    /// The owner keeps a copy while it runs, and puts that back.
    pub top: Top,
    arcs: &'a mut [Arc],
    costs: &'a mut [u64],
    activations: &'a mut [u64],
    details: &'a [Details],
    meter: Option<&'a mut Meter>,
    events: usize,
}

impl Graph {
    /// Lends a fast path to `run`.
    #[inline(always)]
    pub fn with_fast_path<const EVENTS: usize, T>(&mut self, run: impl FnOnce(&mut FastPath<'_, EVENTS>) -> T) -> T {
        let frames = &mut self.thread.shadow.frames;
        let open = frames.len();
        if let Some(&top) = frames.last() {
            frames.resize(frames.capacity().min(open + ROOM), top);
        }
        // With no frame, or more than it can count, the fast path has none.
        let top = u32::try_from(open.wrapping_sub(1)).ok().filter(|&top| top < u32::MAX / 2);
        let (usable, top) = (top.map_or(0, |_| frames.len()), top.unwrap_or(0));
        let mut fast_path = FastPath {
            totals: &mut self.totals,
            frames: &mut frames[..usable],
            top: Top(top),
            arcs: &mut self.arcs.hot,
            costs: self.arcs.costs.cells_mut(),
            activations: &mut self.thread.activations,
            details: &self.arcs.details,
            meter: self.meter.as_deref_mut(),
            events: self.settings.events,
        };
        let result = run(&mut fast_path);
        let open = open.wrapping_add_signed(fast_path.top.0.wrapping_sub(top) as i32 as isize);
        frames.truncate(open);
        result
    }

    /// The earlier name of [`Self::with_fast_path`].
    #[inline(always)]
    pub fn in_lane<const EVENTS: usize, T>(&mut self, run: impl FnOnce(&mut FastPath<'_, EVENTS>) -> T) -> T {
        self.with_fast_path(run)
    }

    /// Whether a return to this stack pointer closes the newest call, wherever it leads.
    #[inline]
    pub fn is_newest_call_at(&self, sp: u64) -> bool {
        self.thread.shadow.frames.last().is_some_and(|top| top.sp == sp && top.is_call())
    }

    /// The arc for a call or tail call that the current payer has made before.
    #[inline]
    pub fn known_arc(&mut self, site: Place, target: Place) -> Option<ArcId> {
        self.arc_for(site, target).filter(|&arc| arc != ArcId::NONE)
    }

    /// The same, but [`ArcId::NONE`] for a known call that the fast paths must decline.
    #[doc(hidden)]
    #[inline]
    pub fn arc_for(&mut self, site: Place, target: Place) -> Option<ArcId> {
        let arc = self.arcs.first(&Origin { caller: self.payer(), site, target })?;
        self.arcs.enliven(arc);
        Some(if self.arcs.details[arc.index()].has_triggers { ArcId::NONE } else { arc })
    }
}

impl<const EVENTS: usize> FastPath<'_, EVENTS> {
    /// Whether every open call survives this stack pointer.
    #[inline(always)]
    pub fn survives(&self, top: Top, sp: u64) -> bool {
        self.frames.get(top.0 as usize).is_some_and(|top| sp < top.sp)
    }

    /// Opens a call, or a tail call, that is made at this stack pointer, and returns its payer.
    #[inline(always)]
    pub fn open(&mut self, top: &mut Top, first: ArcId, sp: u64, is_tail: bool, leading: Leading) -> Option<Payer> {
        self.read_meter(*top);
        let [caller, frame] = pair(self.frames, top.0)?;
        if if is_tail { sp.wrapping_add(8) != caller.sp } else { sp >= caller.sp } {
            return None;
        }
        frame.sp = if is_tail { caller.sp } else { sp };
        (frame.arc, frame.weight, frame.path) = (first, 0, PathId::UNKNOWN);
        let mut arc = self.arcs.get_mut(first.index())?;
        frame.function = arc.function;
        let activations = self.activations.get_mut(arc.function.index())?;
        if !arc.suits(*activations) {
            cold_path();
            frame.arc = arc.sibling;
            arc = self.arcs.get_mut(frame.arc.index())?;
            // A loop would take registers from the common case, so only the fast path for any settings has one.
            while !arc.suits(*activations) {
                frame.arc = (EVENTS == 0).then_some(arc.sibling)?;
                arc = self.arcs.get_mut(frame.arc.index())?;
            }
        }
        *activations += 1;
        arc.calls += 1;
        arc.instructions = arc.instructions.wrapping_sub(leading[0]);
        let (id, payer) = (frame.arc, arc.callee);
        frame.payer = payer;
        if EVENTS == 0 {
            frame.node = match self.meter.as_mut().and_then(|it| it.stacks.as_mut()) {
                Some(_) if self.details[id.index()].hidden => caller.node,
                Some(stacks) => stacks.child(caller.node, payer),
                None => NO_NODE,
            };
        }
        self.add_other_totals(id, leading, MINUS_ONE);
        top.0 += 1;
        Some(payer)
    }

    /// Closes the calls that end with a return, and returns the next payer.
    #[inline(always)]
    pub fn close(&mut self, top: &mut Top, sp: u64, leading: Leading) -> Option<Payer> {
        self.read_meter(*top);
        self.frames.get(top.0 as usize).filter(|frame| frame.sp == sp)?;
        // Two rounds before the loop, which would take registers from the common case.
        let mut below = self.close_one(top, leading)?;
        if below.0 == sp {
            below = self.close_one(top, leading)?;
            while below.0 == sp {
                cold_path();
                below = self.close_one(top, leading)?;
            }
        }
        Some(below.1)
    }

    /// Returns the stack pointer and payer of the frame below.
    #[inline(always)]
    fn close_one(&mut self, top: &mut Top, leading: Leading) -> Option<(u64, Payer)> {
        let &Frame { arc: id, function, .. } = self.frames.get(top.0 as usize).filter(|frame| frame.weight == 0)?;
        self.activations[function.index()] -= 1;
        let arc = &mut self.arcs[id.index()];
        arc.instructions = arc.instructions.wrapping_add(leading[0]);
        self.add_other_totals(id, leading, 1);
        top.0 = top.0.wrapping_sub(1);
        self.frames.get(top.0 as usize).map(|below| (below.sp, below.payer))
    }

    #[inline(always)]
    fn add_other_totals(&mut self, arc: ArcId, leading: Leading, times: u64) {
        if EVENTS == 0 {
            let others = self.events - 1;
            add_times(&mut self.costs[arc.index() * others..][..others], &self.totals[1..], times);
        } else if EVENTS > 1 {
            // A copy, which the compiler knows to be apart from the row and so adds by vectors.
            let totals: [u64; EVENTS] = std::array::from_fn(|event| *leading.get(event).unwrap_or(&self.totals[event]));
            add_times(&mut self.costs[arc.index() * (EVENTS - 1)..][..EVENTS - 1], &totals[1..], times);
        }
    }

    #[inline(always)]
    fn read_meter(&mut self, top: Top) {
        if EVENTS == 0
            && let Some(meter) = &mut self.meter
            && let Some(top) = self.frames.get(top.0 as usize)
        {
            meter.read(&self.totals[..self.events], top);
        }
    }
}

/// Two frames for one test of their index.
#[inline(always)]
fn pair(frames: &mut [Frame], first: u32) -> Option<&mut [Frame; 2]> {
    frames.get_mut(..first as usize + 2)?.last_chunk_mut()
}

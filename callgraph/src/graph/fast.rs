//! The common transfers, for the owner's inner loop.
//!
//! Each method either does what [`Graph::transfer`] would do and returns true, or leaves the rest to it. `EVENTS` is
//! [`super::Settings::events`], or 0 for any number of events and for graphs with stacks or a timeline. An arc must
//! come from a [`super::Landing`] of the same payer and site, with no harvest since.

use super::Graph;
use crate::arcs::Origin;
use crate::meter::NO_NODE;
use crate::rows::{MINUS_ONE, add_times};
use crate::strand::Frame;
use crate::{ArcId, Payer, Place};

impl Graph {
    /// Whether every open call survives this stack pointer.
    #[inline(always)]
    pub fn survives(&self, sp: u64) -> bool {
        self.thread.strand.frames.last().is_some_and(|top| sp < top.sp)
    }

    /// Whether a return to this stack pointer closes the newest call, wherever it leads.
    #[inline]
    pub fn is_newest_call_at(&self, sp: u64) -> bool {
        self.thread.strand.frames.last().is_some_and(|top| top.sp == sp && top.is_call())
    }

    /// Whether an arc leads to `target`.
    #[inline(always)]
    pub fn leads_to(&self, arc: ArcId, target: Place) -> bool {
        self.arcs.hot.get(arc.index()).is_some_and(|arc| arc.target == target)
    }

    /// The arc for a call or tail call that the current payer has made before.
    #[inline]
    pub fn known_arc(&mut self, site: Place, target: Place) -> Option<ArcId> {
        let arc = self.arcs.first(&Origin { caller: self.payer(), site, target })?;
        self.arcs.enliven(arc);
        (!self.arcs.details[arc.index()].has_triggers).then_some(arc)
    }

    /// Opens a call and returns its payer.
    #[inline(always)]
    pub fn try_call<const EVENTS: usize>(&mut self, arc: ArcId, sp: u64) -> Option<Payer> {
        if self.survives(sp) { self.try_open::<EVENTS>(arc, sp) } else { None }
    }

    /// Opens a tail call and returns its payer.
    #[inline(always)]
    pub fn try_tail_call<const EVENTS: usize>(&mut self, arc: ArcId, sp: u64) -> Option<Payer> {
        let inherited = self.thread.strand.frames.last()?.sp;
        if inherited.checked_sub(8) == Some(sp) { self.try_open::<EVENTS>(arc, inherited) } else { None }
    }

    /// Closes the calls that end with a return, and returns the next payer.
    #[inline(always)]
    pub fn try_return<const EVENTS: usize>(&mut self, sp: u64) -> Option<Payer> {
        if EVENTS == 0 {
            self.read_meter();
        }
        let frames = &mut self.thread.strand.frames;
        let mut top = *frames.last().filter(|top| top.sp == sp)?;
        while top.weight == 0 {
            frames.pop();
            add_times(self.arcs.costs.known_row::<EVENTS>(top.arc.index()), &self.totals, 1);
            self.thread.activations[self.arcs.hot[top.arc.index()].function.index()] -= 1;
            top = *frames.last()?;
            if top.sp != sp {
                return Some(top.payer);
            }
        }
        None
    }

    #[inline(always)]
    fn try_open<const EVENTS: usize>(&mut self, first: ArcId, sp: u64) -> Option<Payer> {
        if EVENTS == 0 {
            self.read_meter();
        }
        let frames = &self.thread.strand.frames;
        if frames.len() == frames.capacity() {
            return None;
        }
        let activations = self.thread.activations.get_mut(self.arcs.hot.get(first.index())?.function.index())?;
        let id = self.arcs.suiting(first, *activations)?;
        *activations += 1;
        let arc = &mut self.arcs.hot[id.index()];
        arc.calls += 1;
        let payer = arc.callee;
        add_times(self.arcs.costs.known_row::<EVENTS>(id.index()), &self.totals, MINUS_ONE);
        let node = if EVENTS == 0 { self.node_above_top(id) } else { NO_NODE };
        self.thread.strand.frames.push(Frame { sp, arc: id, payer, node, weight: 0 });
        Some(payer)
    }
}

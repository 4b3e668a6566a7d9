//! The common transfers, for the owner's inner loop.
//!
//! Each method either does what [`Graph::transfer`] would do and returns the next payer, or leaves the rest to it. `EVENTS` is
//! [`super::Settings::events`], or 0 for any number of events and for graphs with stacks or a timeline. An arc must
//! come from a [`super::Landing`] of the same payer and site, with no harvest since.

use super::Graph;
use crate::arcs::Origin;
use crate::meter::NO_NODE;
use crate::rows::{MINUS_ONE, add_times};
use crate::strand::Frame;
use crate::{ArcId, Payer, Place};

/// The first running totals, which change with every record and so stay in the owner's registers. Unless `EVENTS` is
/// 0, the fast paths take them from here and not from [`Graph::totals_mut`].
pub type Leading = [u64; 3];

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

    /// The arc for a call or tail call that the current payer has made before.
    #[inline]
    pub fn known_arc(&mut self, site: Place, target: Place) -> Option<ArcId> {
        let arc = self.arcs.first(&Origin { caller: self.payer(), site, target })?;
        self.arcs.enliven(arc);
        (!self.arcs.details[arc.index()].has_triggers).then_some(arc)
    }

    /// Opens a call and returns its payer.
    #[inline(always)]
    pub fn try_call<const EVENTS: usize>(&mut self, arc: ArcId, sp: u64, leading: Leading) -> Option<Payer> {
        if self.survives(sp) { self.try_open::<EVENTS>(arc, sp, leading) } else { None }
    }

    /// Opens a tail call and returns its payer.
    #[inline(always)]
    pub fn try_tail_call<const EVENTS: usize>(&mut self, arc: ArcId, sp: u64, leading: Leading) -> Option<Payer> {
        let inherited = self.thread.strand.frames.last()?.sp;
        if sp.checked_add(8) == Some(inherited) { self.try_open::<EVENTS>(arc, inherited, leading) } else { None }
    }

    /// Closes the calls that end with a return, and returns the next payer.
    #[inline(always)]
    pub fn try_return<const EVENTS: usize>(&mut self, sp: u64, leading: Leading) -> Option<Payer> {
        if EVENTS == 0 {
            self.read_meter();
        }
        let mut top = *self.thread.strand.frames.last().filter(|top| top.sp == sp)?;
        while top.weight == 0 {
            self.thread.strand.frames.pop();
            self.add_totals::<EVENTS>(top.arc, leading, 1);
            self.thread.activations[self.arcs.hot[top.arc.index()].function.index()] -= 1;
            top = *self.thread.strand.frames.last()?;
            if top.sp != sp {
                return Some(top.payer);
            }
        }
        None
    }

    #[inline(always)]
    fn try_open<const EVENTS: usize>(&mut self, first: ArcId, sp: u64, leading: Leading) -> Option<Payer> {
        if EVENTS == 0 {
            self.read_meter();
        }
        let frames = &self.thread.strand.frames;
        if frames.len() == frames.capacity() {
            return None;
        }
        let (mut id, mut arc) = (first, self.arcs.hot.get_mut(first.index())?);
        let activations = self.thread.activations.get_mut(arc.function.index())?;
        while !arc.suits(*activations) {
            std::hint::cold_path();
            id = arc.sibling;
            arc = self.arcs.hot.get_mut(id.index())?;
        }
        *activations += 1;
        arc.calls += 1;
        let payer = arc.callee;
        self.add_totals::<EVENTS>(id, leading, MINUS_ONE);
        let node = if EVENTS == 0 { self.node_above_top(id) } else { NO_NODE };
        self.thread.strand.frames.push(Frame { sp, arc: id, payer, node, weight: 0 });
        Some(payer)
    }

    #[inline(always)]
    fn add_totals<const EVENTS: usize>(&mut self, arc: ArcId, leading: Leading, times: u64) {
        if EVENTS == 0 {
            return self.arcs.add_cost(arc, &self.totals, times);
        }
        add_times(std::slice::from_mut(&mut self.arcs.hot[arc.index()].instructions), &leading, times);
        if EVENTS > 1 {
            let (held, rest) = self.arcs.costs.known_row(arc.index(), EVENTS - 1).split_at_mut(leading.len() - 1);
            add_times(held, &leading[1..], times);
            add_times(rest, &self.totals[leading.len()..], times);
        }
    }
}

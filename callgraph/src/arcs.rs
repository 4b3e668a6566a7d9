//! The calls from one site to one function, and what they have cost.
//!
//! An arc's inclusive cost has the running totals subtracted when a call opens and added when it closes, so a frame
//! need not remember them.

use crate::profile::Costs;
use crate::rows::{add_times, trimmed};
use crate::{FunctionId, MAX_EVENTS, Payer, Place, Rows};
use rustc_hash::FxHashMap;

/// Names an arc of a [`crate::Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ArcId(pub(crate) u32);

impl ArcId {
    /// Names no arc. Every fast path declines it.
    pub const NONE: Self = Self(u32::MAX);

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a call reads and writes: half a line of the host's cache.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(crate) struct Arc {
    pub calls: u64,
    /// The cost in the first event.
    pub instructions: u64,
    pub function: FunctionId,
    pub callee: Payer,
    /// The arc with the same [`Origin`] for another depth of recursion.
    pub sibling: ArcId,
    /// The arc is for calls made while the function has this many activations, counting no further than `deepest`.
    pub level: u16,
    pub deepest: u16,
}

impl Arc {
    pub fn new(function: FunctionId, callee: Payer, level: u16, deepest: u16) -> Self {
        Self { calls: 0, instructions: 0, function, callee, sibling: ArcId::NONE, level, deepest }
    }

    #[inline(always)]
    pub fn suits(&self, activations: u64) -> bool {
        activations.min(self.deepest.into()) == self.level.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub caller: Payer,
    pub site: Place,
    pub target: Place,
}

/// The rest of an arc.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Details {
    pub caller: Payer,
    pub site: Place,
    pub target: Place,
    /// Whether the callee is skipped, so that no profile shows the arc.
    pub hidden: bool,
    pub has_triggers: bool,
    pub live: bool,
    /// Whether a profile has shown it.
    pub reported: bool,
}

impl Details {
    pub fn new(origin: Origin, hidden: bool, has_triggers: bool) -> Self {
        let Origin { caller, site, target } = origin;
        Self { caller, site, target, hidden, has_triggers, live: false, reported: false }
    }
}

#[derive(Debug)]
pub(crate) struct Arcs {
    pub hot: Vec<Arc>,
    pub details: Vec<Details>,
    /// The costs in all events but the first.
    pub costs: Rows,
    /// The arcs that may have calls or cost, so that a dump need not visit all.
    pub live: Vec<ArcId>,
    firsts: FxHashMap<Origin, ArcId>,
}

impl Arcs {
    pub fn new(events: usize) -> Self {
        let (hot, details, live, firsts) = Default::default();
        Self { hot, details, costs: Rows::new(events - 1), live, firsts }
    }

    /// The first of the arcs with this origin.
    #[inline]
    pub fn first(&self, origin: &Origin) -> Option<ArcId> {
        self.firsts.get(origin).copied()
    }

    /// The sibling of `first` that suits a function with so many activations.
    #[inline(always)]
    pub fn suiting(&self, first: ArcId, activations: u64) -> Option<ArcId> {
        let mut id = first;
        loop {
            let arc = self.hot.get(id.index())?;
            if arc.suits(activations) {
                return Some(id);
            }
            id = arc.sibling;
        }
    }

    pub fn add(&mut self, arc: Arc, details: Details) -> ArcId {
        let id = ArcId(self.hot.len() as u32);
        self.hot.push(arc);
        self.details.push(details);
        self.costs.push();
        let origin = Origin { caller: details.caller, site: details.site, target: details.target };
        let first = *self.firsts.entry(origin).or_insert(id);
        if first != id {
            self.hot[id.index()].sibling = std::mem::replace(&mut self.hot[first.index()].sibling, id);
        }
        self.enliven(id);
        id
    }

    /// Adds `times` the `totals` to an arc's cost.
    #[inline]
    pub fn add_cost(&mut self, id: ArcId, totals: &[u64], times: u64) {
        let instructions = &mut self.hot[id.index()].instructions;
        *instructions = instructions.wrapping_add(totals[0].wrapping_mul(times));
        add_times(self.costs.row_mut(id.index()), &totals[1..], times);
    }

    /// Takes an arc's cost, and leaves none.
    pub fn take_cost(&mut self, id: ArcId) -> Costs {
        let (mut all, others) = ([0; MAX_EVENTS], self.costs.row_mut(id.index()));
        all[0] = std::mem::take(&mut self.hot[id.index()].instructions);
        all[1..=others.len()].swap_with_slice(others);
        trimmed(&all[..=others.len()])
    }

    /// Puts an arc and its later siblings on the live list.
    #[inline]
    pub fn enliven(&mut self, mut id: ArcId) {
        while let Some(details) = self.details.get_mut(id.index()) {
            if !std::mem::replace(&mut details.live, true) {
                self.live.push(id);
            }
            id = self.hot[id.index()].sibling;
        }
    }
}

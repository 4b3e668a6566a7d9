//! Opening and closing frames, with their triggers.

use super::{Fired, Graph};
use crate::arcs::{Arc, Details, Origin};
use crate::meter::NO_NODE;
use crate::paths::PathId;
use crate::profile::Costs;
use crate::rows::{MINUS_ONE, add_times};
use crate::shadow::{Frame, Level};
use crate::{Action, ArcId, Code, FunctionId, Payer, Place};

impl Graph {
    /// Opens a call that ends when the stack pointer reaches `sp`. Returns the arc for the fast paths, if any.
    pub(super) fn open_call(&mut self, code: &mut impl Code, site: Place, target: Place, sp: u64) -> ArcId {
        let (first, id) = self.push_call(code, site, target, sp, 1);
        let arc = &mut self.arcs.hot[id.index()];
        arc.calls += 1;
        if !self.arcs.details[id.index()].has_triggers {
            return first;
        }
        let function = arc.function;
        self.enter_triggers(code, function);
        ArcId::NONE
    }

    /// Pushes a frame for so many calls, which are not counted and fire nothing. Returns the origin's first arc and
    /// the frame's.
    pub(super) fn push_call(
        &mut self,
        code: &mut impl Code,
        site: Place,
        target: Place,
        sp: u64,
        calls: u32,
    ) -> (ArcId, ArcId) {
        let origin = Origin { caller: self.payer(), site, target };
        let first = self.arcs.first(&origin);
        let function = first.map_or_else(|| code.function(target), |first| self.arcs.hot[first.index()].function);
        let activations = *self.activations(function);
        *self.activations(function) += u64::from(calls);
        let known = first.and_then(|first| self.arcs.suiting(first, activations));
        let id = known.unwrap_or_else(|| self.add_arc(code, origin, function, activations));
        let first = first.unwrap_or(id);
        self.arcs.enliven(first);
        self.arcs.add_cost(id, &self.totals, MINUS_ONE.wrapping_mul(calls.into()));
        let weight = if calls > 1 || self.arcs.details[id.index()].has_triggers { calls } else { 0 };
        let node = self.node_above_top(id);
        let payer = self.arcs.hot[id.index()].callee;
        self.push(Frame { sp, arc: id, payer, function, node, weight, path: PathId::UNKNOWN });
        (first, id)
    }

    fn add_arc(&mut self, code: &impl Code, origin: Origin, function: FunctionId, activations: u64) -> ArcId {
        let Origin { caller, site, .. } = origin;
        let rules = code.rules(function);
        let direct = self.settings.skip_direct_recursion && self.contexts.get(caller).function == function;
        let hidden = rules.skipped || direct;
        let deepest = if hidden { 0 } else { rules.recursions.saturating_sub(1) };
        let level = activations.min(deepest.into()) as u16;
        let callee = match (rules.skipped, direct) {
            (true, _) => self.contexts.skipping(caller, site),
            (_, true) => self.contexts.shown(caller),
            _ => self.contexts.callee(caller, function, level, self.settings.callers),
        };
        let arc = Arc::new(function, callee, level, deepest);
        self.arcs.add(arc, Details::new(origin, hidden, !rules.triggers.is_empty()))
    }

    /// Begins a level whose root is the function at `root`. The level below, if any, must have saved its totals.
    pub(super) fn push_level(&mut self, code: &mut impl Code, root: Place, return_sp: Option<u64>) -> &mut Level {
        self.push_root(code, root);
        let since = Costs::from_slice(&self.totals[..self.settings.events]);
        let shadow = &mut self.thread.shadow;
        let base = shadow.frames.len() - 1;
        let index = shadow.levels.len();
        shadow.levels.push(Level { base, root, return_sp, totals: since.clone(), since, interrupted_toggle: None });
        &mut shadow.levels[index]
    }

    pub(super) fn push_root(&mut self, code: &mut impl Code, root: Place) {
        let function = code.function(root);
        let level = (*self.activations(function)).min(code.rules(function).recursions.saturating_sub(1).into());
        *self.activations(function) += 1;
        let payer = self.contexts.root(function, level as u16, self.partition());
        self.thread.shadow.inside += u64::from(confines(code, function));
        let stacks = self.meter.as_mut().and_then(|meter| meter.stacks.as_mut());
        let node = stacks.map_or(NO_NODE, |stacks| stacks.child(NO_NODE, payer));
        self.push(Frame {
            sp: Frame::UNBOUNDED,
            arc: Frame::ROOT,
            payer,
            function,
            node,
            weight: 1,
            path: PathId::EMPTY,
        });
    }

    pub(super) fn push_moved(&mut self) {
        if let Some(&top) = self.thread.shadow.frames.last() {
            self.push(Frame { sp: Frame::UNBOUNDED, arc: Frame::MOVED, weight: 1, ..top });
        }
    }

    fn push(&mut self, frame: Frame) {
        self.thread.shadow.make_room();
        self.thread.shadow.frames.push(frame);
    }

    /// The whole stack after a call along `arc`.
    fn node_above_top(&mut self, arc: ArcId) -> u32 {
        let Some(stacks) = self.meter.as_mut().and_then(|meter| meter.stacks.as_mut()) else { return NO_NODE };
        let below = self.thread.shadow.frames.last().map_or(NO_NODE, |top| top.node);
        if self.arcs.details[arc.index()].hidden {
            below
        } else {
            stacks.child(below, self.arcs.hot[arc.index()].callee)
        }
    }

    /// Closes frames, and levels with them, until `remaining` are left.
    pub(super) fn close_down_to(&mut self, code: &impl Code, remaining: usize) {
        while self.thread.shadow.frames.len() > remaining {
            if self.close_top(code).is_some_and(|frame| frame.arc == Frame::ROOT) {
                self.end_level();
            }
        }
    }

    pub(super) fn close_top(&mut self, code: &impl Code) -> Option<Frame> {
        let frame = self.thread.shadow.frames.pop()?;
        let Some(function) = frame.activation() else { return Some(frame) };
        *self.activations(function) -= frame.calls();
        if frame.is_call() {
            self.arcs.add_cost(frame.arc, &self.totals, frame.calls());
            if frame.weight != 0 {
                self.leave_triggers(code, function, frame.calls());
            }
        } else {
            self.thread.shadow.inside -= u64::from(confines(code, function));
        }
        Some(frame)
    }

    fn end_level(&mut self) {
        let ended = self.thread.shadow.levels.pop();
        self.thread.toggled = ended.and_then(|level| level.interrupted_toggle).unwrap_or(self.thread.toggled);
        self.load_totals();
    }

    pub(super) fn activations(&mut self, function: FunctionId) -> &mut u64 {
        let activations = &mut self.thread.activations;
        if activations.len() <= function.index() {
            activations.resize(function.index() + 1, 0);
        }
        &mut activations[function.index()]
    }

    /// Leaves the running totals with the newest level, before another runs.
    pub(super) fn save_totals(&mut self) {
        self.read_meter();
        if let Some(level) = self.thread.shadow.levels.last_mut() {
            level.totals.copy_from_slice(&self.totals[..self.settings.events]);
        }
    }

    /// Goes on with the totals of the newest level.
    pub(super) fn load_totals(&mut self) {
        let Some(level) = self.thread.shadow.levels.last() else { return };
        add_times(&mut self.elsewhere[..level.totals.len()], &self.totals, 1);
        add_times(&mut self.elsewhere, &level.totals, MINUS_ONE);
        self.totals[..level.totals.len()].copy_from_slice(&level.totals);
        if let Some(meter) = &mut self.meter {
            meter.last = self.totals;
        }
    }

    /// Gives the root that has just returned to `target` the caller that must have been there.
    pub(super) fn invent_caller(&mut self, code: &mut impl Code, target: Place) {
        let base = self.thread.shadow.base();
        self.close_down_to(code, base + 1);
        let Some(returned) = self.close_top(code) else { return };
        self.push_root(code, target);
        let Some(level) = self.thread.shadow.levels.last_mut() else { return };
        let entry = std::mem::replace(&mut level.root, target);
        level.return_sp = None;
        let id = self.arc_to_root(Origin { caller: self.payer(), site: target, target: entry }, returned.payer);
        self.arcs.hot[id.index()].calls += 1;
        self.arcs.add_cost(id, &self.totals, 1);
        if let Some(level) = self.thread.shadow.levels.last() {
            self.arcs.add_cost(id, &level.since, MINUS_ONE);
        }
    }

    /// An arc that no call can take, since no count of activations suits it.
    fn arc_to_root(&mut self, origin: Origin, callee: Payer) -> ArcId {
        let arcs = &self.arcs.hot;
        let mut siblings = std::iter::successors(self.arcs.first(&origin), |id| {
            Some(arcs[id.index()].sibling).filter(|&sibling| sibling != ArcId::NONE)
        });
        let known = siblings.find(|id| arcs[id.index()].callee == callee);
        known.inspect(|&id| self.arcs.enliven(id)).unwrap_or_else(|| {
            let arc = Arc::new(self.contexts.get(callee).function, callee, 1, 0);
            self.arcs.add(arc, Details::new(origin, false, true))
        })
    }

    fn enter_triggers(&mut self, code: &impl Code, function: FunctionId) {
        for &trigger in &code.rules(function).triggers {
            let open = self.thread.shadow.open.entry(trigger).or_default();
            *open += 1;
            if *open == 1 {
                self.act(trigger.action, function, true);
            }
        }
    }

    fn leave_triggers(&mut self, code: &impl Code, function: FunctionId, calls: u64) {
        for &trigger in &code.rules(function).triggers {
            let open = self.thread.shadow.open.entry(trigger).or_default();
            *open -= calls;
            if *open == 0 {
                self.act(trigger.action, function, false);
            }
        }
    }

    fn act(&mut self, action: Action, function: FunctionId, entered: bool) {
        match (action, entered) {
            (Action::Toggle, _) => self.toggle(),
            (Action::CollectIn, true) => self.thread.shadow.inside += 1,
            (Action::CollectIn, false) => self.thread.shadow.inside -= 1,
            (Action::ZeroBefore | Action::DumpBefore, false) | (Action::DumpAfter, true) => {}
            _ => self.fired.push_back(Fired { action, function, entered, partition: self.partition() }),
        }
    }
}

fn confines(code: &impl Code, function: FunctionId) -> bool {
    code.rules(function).triggers.iter().any(|trigger| trigger.action == Action::CollectIn)
}

//! Tells the run's [gate](crate::scope::Gate) and [coverage](super::coverage) what one process does.

use super::shared::Shared;
use super::simulation::Simulation;
use crate::columns::INSTRUCTIONS;
use crate::scope::{EventKind, OpenCall, Reaction, ThreadEvent};
use callgraph::FunctionId;
use callgraph::caveat::SUFFIX_MATCH;
use events::{Failure, Skew};

/// One process's share of the state of the gate and the coverage.
#[derive(Debug, Default)]
pub struct Measured {
    /// The activations that began in this process. A forked child also ends those that it inherited.
    during: u32,
    open: u32,
    /// Uncollected instructions that the coverage has been told of.
    uncollected: u64,
}

/// Counts an entry or an exit in `open`. Returns false for the exit of an activation that was never counted.
fn count(open: &mut u32, entered: bool) -> bool {
    let next = if entered { open.checked_add(1) } else { open.checked_sub(1) };
    next.map(|next| *open = next).is_some()
}

impl Measured {
    /// A function with a [`callgraph::Action::Watch`] trigger was entered or left.
    pub fn watched_call(&mut self, sim: &mut Simulation, function: FunctionId, entered: bool) -> Result<(), Failure> {
        let roles = sim.catalog.get(function).roles;
        if !(roles.collect_in || roles.collect_during || roles.selected) {
            return Ok(());
        }
        self.note_uncollected(sim);
        if (roles.collect_in || roles.collect_during) && count(&mut self.open, entered) {
            let mut coverage = sim.shared.coverage.borrow_mut();
            if entered { coverage.enter() } else { coverage.leave() }
        }
        if roles.collect_during && count(&mut self.during, entered) {
            sim.shared.gate.activations.update(|open| if entered { open + 1 } else { open - 1 });
        }
        if roles.selected {
            let name = sim.catalog.name(function);
            tell_selector(sim, if entered { EventKind::Entered(name) } else { EventKind::Left(name) })?;
        }
        follow_gate(sim);
        Ok(())
    }

    /// Follows the consuming of records, and precedes each change of the open measured functions.
    pub fn note_uncollected(&mut self, sim: &Simulation) {
        if sim.shared.options().collect_in.is_empty() {
            return;
        }
        let uncollected = sim.progress.executed.saturating_sub(sim.costs.graph.collected(INSTRUCTIONS));
        let new = uncollected.saturating_sub(std::mem::replace(&mut self.uncollected, uncollected));
        // What a toggle or a client request leaves out was meant to be left out.
        if sim.instrumenting && sim.costs.graph.is_toggled_on() && sim.shared.options().toggle_collect.is_empty() {
            sim.shared.coverage.borrow_mut().missed(new);
        }
    }
}

pub fn clock_read(sim: &mut Simulation) -> Result<Skew, Failure> {
    sim.shared.coverage.borrow_mut().clock_read();
    let Some(thread) = sim.costs.graph.running_thread().filter(|_| sim.shared.gate.has_selector()) else {
        return Ok(Skew::default());
    };
    let call = |activation: callgraph::Activation| OpenCall {
        function: sim.catalog.name(sim.costs.graph.function_of(activation.payer)),
        site: activation.site,
    };
    let stack = sim.costs.graph.backtrace(thread).map(call).collect();
    Ok(tell_selector(sim, EventKind::ClockRead(stack))?.skew)
}

fn tell_selector(sim: &mut Simulation, kind: EventKind) -> Result<Reaction, Failure> {
    let thread = (sim.parts.pid, sim.costs.graph.running_thread().unwrap_or_default());
    let reaction = sim.shared.gate.select(&ThreadEvent { thread, executed: sim.progress.executed, kind })?;
    sim.costs.graph.except_thread(reaction.except_thread);
    follow_gate(sim);
    if reaction.zero {
        sim.zero(None);
    }
    if reaction.dump {
        sim.dump("Iteration", None)?;
    }
    Ok(reaction)
}

/// Precedes the consuming of records, since another process may have moved the gate.
pub fn follow_gate(sim: &mut Simulation) {
    sim.costs.graph.collect_everywhere(sim.shared.gate.is_open());
}

/// The `desc:` lines about the whole run.
pub fn descriptions(shared: &Shared) -> Vec<(String, String)> {
    let suffixes = shared.setup.patterns.suffix_matches().map(|sentence| (SUFFIX_MATCH.into(), sentence));
    shared.coverage.borrow().caveats.descriptions().chain(shared.gate.descriptions()).chain(suffixes).collect()
}

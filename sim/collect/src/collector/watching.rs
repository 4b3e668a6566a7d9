//! Tells the run's [gate](crate::scope::Gate) and [coverage](crate::coverage) what one process does.

use super::Collector;
use crate::columns::INSTRUCTIONS;
use crate::scope::{EventKind, OpenCall, Reaction, ThreadEvent};
use callgraph::FunctionId;
use events::{Failure, Skew};

/// One process's share of the state of the gate and the coverage.
#[derive(Debug, Default)]
pub struct Watching {
    /// The activations that began in this process. A forked child also ends those that it inherited.
    during: u32,
    measured: u32,
    /// Uncollected instructions that the coverage has been told of.
    uncollected: u64,
}

/// Counts an entry or an exit in `open`. Returns false for the exit of an activation that was never counted.
fn count(open: &mut u32, entered: bool) -> bool {
    let next = if entered { open.checked_add(1) } else { open.checked_sub(1) };
    next.map(|next| *open = next).is_some()
}

impl Collector {
    /// A function with a [`callgraph::Action::Watch`] trigger was entered or left.
    pub(super) fn watch_function(&mut self, function: FunctionId, entered: bool) -> Result<(), Failure> {
        let roles = self.catalog.roles(function);
        self.note_uncollected();
        if (roles.collect_in || roles.collect_during) && count(&mut self.watching.measured, entered) {
            let mut coverage = self.shared.coverage.borrow_mut();
            if entered { coverage.enter() } else { coverage.leave() }
        }
        if roles.collect_during && count(&mut self.watching.during, entered) {
            self.shared.gate.activations.update(|open| if entered { open + 1 } else { open - 1 });
        }
        if roles.selected {
            let name = self.catalog.name(function);
            self.tell_selector(if entered { EventKind::Entered(name) } else { EventKind::Left(name) })?;
        }
        self.follow_gate();
        Ok(())
    }

    pub fn clock_read(&mut self) -> Result<Skew, Failure> {
        self.shared.coverage.borrow_mut().clock_read();
        let Some(thread) = self.graph.running_thread().filter(|_| self.shared.gate.has_selector()) else {
            return Ok(Skew::default());
        };
        let call = |activation: callgraph::Activation| OpenCall {
            function: self.catalog.name(self.graph.function_of(activation.payer)),
            site: activation.site,
        };
        let stack = self.graph.backtrace(thread).map(call).collect();
        Ok(self.tell_selector(EventKind::ClockRead(stack))?.skew)
    }

    fn tell_selector(&mut self, kind: EventKind) -> Result<Reaction, Failure> {
        let thread = (self.pid, self.graph.running_thread().unwrap_or_default());
        let reaction = self.shared.gate.select(&ThreadEvent { thread, executed: self.executed, kind })?;
        self.graph.except_thread(reaction.except_thread);
        self.follow_gate();
        if reaction.zero {
            self.zero(None);
        }
        if reaction.dump {
            self.dump("Iteration", None)?;
        }
        Ok(reaction)
    }

    /// Precedes the consuming of records, since another process may have moved the gate.
    pub(super) fn follow_gate(&mut self) {
        self.graph.collect_everywhere(self.shared.gate.is_open());
    }

    /// Follows the consuming of records, and precedes each change of the open measured functions.
    pub(super) fn note_uncollected(&mut self) {
        if self.options().collect_in.is_empty() {
            return;
        }
        let uncollected = self.executed.saturating_sub(self.graph.collected(INSTRUCTIONS));
        let new = uncollected.saturating_sub(std::mem::replace(&mut self.watching.uncollected, uncollected));
        // What a toggle or a client request leaves out was meant to be left out.
        if self.instrumenting && self.graph.is_toggled_on() && self.options().toggle_collect.is_empty() {
            self.shared.coverage.borrow_mut().missed(new);
        }
    }

    /// The `desc:` lines about the whole run, which go into the last part of the process that ends last.
    pub(super) fn closing_descriptions(&self) -> Vec<(String, String)> {
        if !self.shared.live.borrow().is_empty() {
            return Vec::new();
        }
        self.shared.coverage.borrow().caveats.descriptions().chain(self.shared.gate.descriptions()).collect()
    }
}

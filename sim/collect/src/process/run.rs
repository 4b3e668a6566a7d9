//! The collectors of a process tree.

use super::collector::Collector;
use super::observer::{LiveProcesses, Process};
use super::shared::Shared;
use crate::columns::INSTRUCTIONS;
use crate::options::{MoreOptions, Options};
use crate::output::Output;
use crate::scope::Scope;
use callgraph::profile::Event;
use events::{Observer, Pid};
use loader::Library;
use std::ffi::OsString;
use std::rc::Rc;

/// The collectors of one process tree. Clones share them.
#[derive(Clone)]
pub struct Run {
    shared: Rc<Shared>,
    live: Rc<LiveProcesses>,
}

impl Run {
    /// A run with no process yet.
    pub fn new(options: Options, library: Library, output: Box<dyn Output>) -> Self {
        Self::with_scope(options, Scope::default(), library, output)
    }

    /// The same, for a run that collects all threads at some times only.
    pub fn with_scope(options: Options, scope: Scope, library: Library, output: Box<dyn Output>) -> Self {
        Self::with_more(options, MoreOptions::default(), scope, library, output)
    }

    /// The same, with further options.
    pub fn with_more(
        options: Options,
        more: MoreOptions,
        scope: Scope,
        library: Library,
        output: Box<dyn Output>,
    ) -> Self {
        Self { shared: Rc::new(Shared::new(options, more, scope, library, output)), live: Rc::default() }
    }

    /// The observer of the first process.
    pub fn observe(&self, pid: Pid, command: &[OsString]) -> Box<dyn Observer> {
        Box::new(self.live.add(Collector::new(self.shared.clone(), pid, command)))
    }

    /// What is counted, in the order of every list of costs.
    pub fn events(&self) -> Vec<Event> {
        self.shared.columns.events().to_vec()
    }

    /// The sum of all parts so far, of all processes.
    pub fn totals(&self) -> Vec<u64> {
        self.shared.totals.borrow().clone()
    }

    /// Instructions executed so far by all processes, whether collected or not.
    pub fn instructions(&self) -> u64 {
        self.shared.instructions.get()
    }

    /// The processes that have not finished, oldest first.
    pub fn processes(&self) -> Vec<Process> {
        self.live.list()
    }

    /// Sentences for the end of the run: patterns that never matched, what a measured function leaves out, and why
    /// nothing was collected.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.shared.setup.patterns.warnings(&self.shared.setup.library);
        warnings.extend(self.shared.warnings.borrow().iter().take(1).cloned());
        let collected = self.shared.totals.borrow()[INSTRUCTIONS];
        warnings.extend(self.shared.coverage.borrow().caveats.warnings(collected));
        if collected == 0 {
            let (executed, reason) = (self.instructions(), reason_for_nothing(&self.shared));
            warnings.push(format!("NOTHING WAS COLLECTED, though {executed} instructions ran: {reason}."));
        }
        warnings
    }
}

fn reason_for_nothing(shared: &Shared) -> &'static str {
    let (options, gate) = (shared.options(), &shared.gate);
    if !options.instr_atstart {
        "instrumentation starts off, and the program must turn it on with a client request"
    } else if gate.has_selector() {
        "the harness never timed an iteration"
    } else if gate.exists {
        "no function that --collect-during names was running while collection was on"
    } else if !options.collect_in.is_empty() {
        "no function that --collect-in names was running while collection was on"
    } else if !options.toggle_collect.is_empty() {
        "no function that --toggle-collect names was entered"
    } else if !options.collect_atstart {
        "collection starts off; turn it on with --toggle-collect or a client request"
    } else {
        "the program was not observed, or its costs were zeroed"
    }
}

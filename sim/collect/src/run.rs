//! The collectors of a process tree, and what they share.

use crate::collector::Collector;
use crate::columns::{Columns, INSTRUCTIONS};
use crate::coverage::Coverage;
use crate::patterns::Patterns;
use crate::scope::Gate;
use crate::{Options, Output, Process, Scope};
use callgraph::profile::Event;
use events::{Observer, Pid};
use loader::Library;
use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::rc::{Rc, Weak};

pub struct Shared {
    pub options: Options,
    pub columns: Columns,
    pub patterns: Patterns,
    pub gate: Gate,
    pub coverage: RefCell<Coverage>,
    pub library: Library,
    pub output: RefCell<Box<dyn Output>>,
    /// The sum of all parts.
    pub totals: RefCell<Vec<u64>>,
    /// Executed by all processes.
    pub instructions: Cell<u64>,
    /// The processes that have not finished.
    pub live: RefCell<Vec<(Pid, Weak<RefCell<Collector>>)>>,
}

/// The collectors of one process tree. Clones share them.
#[derive(Clone)]
pub struct Run(Rc<Shared>);

impl Run {
    /// A run with no process yet.
    pub fn new(options: Options, library: Library, output: Box<dyn Output>) -> Self {
        Self::with_scope(options, Scope::default(), library, output)
    }

    /// The same, for a run that collects all threads at some times only.
    pub fn with_scope(options: Options, scope: Scope, library: Library, output: Box<dyn Output>) -> Self {
        let (columns, patterns) = (Columns::new(&options), Patterns::new(&options, &scope));
        let (totals, output) = (RefCell::new(vec![0; columns.count()]), RefCell::new(output));
        let (gate, (coverage, instructions, live)) = (Gate::new(scope), Default::default());
        Self(Rc::new(Shared {
            options,
            columns,
            patterns,
            gate,
            coverage,
            library,
            output,
            totals,
            instructions,
            live,
        }))
    }

    /// The observer of the first process.
    pub fn observe(&self, pid: Pid, command: &[OsString]) -> Box<dyn Observer> {
        Box::new(Process::enrol(Collector::new(self.0.clone(), pid, command)))
    }

    /// What is counted, in the order of every list of costs.
    pub fn events(&self) -> Vec<Event> {
        self.0.columns.events.clone()
    }

    /// The sum of all parts so far, of all processes.
    pub fn totals(&self) -> Vec<u64> {
        self.0.totals.borrow().clone()
    }

    /// Instructions executed so far by all processes, whether collected or not.
    pub fn instructions(&self) -> u64 {
        self.0.instructions.get()
    }

    /// The processes that have not finished, oldest first.
    pub fn processes(&self) -> Vec<Process> {
        self.0
            .live
            .borrow()
            .iter()
            .filter_map(|(pid, collector)| Some(Process::new(*pid, collector.upgrade()?)))
            .collect()
    }

    /// Sentences for the end of the run: patterns that never matched, what a measured function leaves out, and why
    /// nothing was collected.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.0.patterns.warnings(&self.0.library);
        let collected = self.0.totals.borrow()[INSTRUCTIONS];
        warnings.extend(self.0.coverage.borrow().caveats.warnings(collected));
        if collected == 0 {
            let (executed, reason) = (self.instructions(), reason_for_nothing(&self.0));
            warnings.push(format!("NOTHING WAS COLLECTED, though {executed} instructions ran: {reason}."));
        }
        warnings
    }
}

fn reason_for_nothing(Shared { options, gate, .. }: &Shared) -> &'static str {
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

//! What the processes of a run share.

use super::coverage::Coverage;
use crate::code::{Patterns, Setup};
use crate::columns::{Columns, plain};
use crate::models;
use crate::options::{Attribution, MoreOptions, Options};
use crate::output::Output;
use crate::scope::{Gate, Scope};
use callgraph::Settings;
use loader::Library;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub struct Shared {
    pub setup: Rc<Setup>,
    pub columns: Columns,
    pub gate: Gate,
    /// Whether nothing depends on calls, until a program turns collection on or off.
    pub can_ignore_calls: bool,
    pub coverage: RefCell<Coverage>,
    /// For the end of the run.
    pub warnings: RefCell<Vec<String>>,
    pub output: RefCell<Box<dyn Output>>,
    /// The sum of all parts.
    pub totals: RefCell<Vec<u64>>,
    /// Executed by all processes.
    pub instructions: Cell<u64>,
}

impl Shared {
    pub fn new(options: Options, more: MoreOptions, scope: Scope, library: Library, output: Box<dyn Output>) -> Self {
        // These two need no model, since they follow from the instructions alone.
        let [instructions, atomics] = plain(["Ir", "Ge"]);
        let own = [instructions].into_iter().chain(options.collect_bus.then_some(atomics));
        let patterns = Patterns::new(&options, &more, &scope);
        let setup = Setup { patterns, options, more, library, lines: RefCell::default() };
        let (options, columns) = (&setup.options, Columns::new(own.chain(models::events(&setup)).collect()));
        let is_plain =
            options.collect_atstart && !options.separate_threads && !options.stacks && options.timeline.is_none();
        let needs_calls = setup.patterns.has_function_patterns() || !is_plain || setup.watches_allocators();
        Self {
            can_ignore_calls: scope.totals_only && scope.selector.is_none() && !needs_calls,
            setup: Rc::new(setup),
            warnings: RefCell::default(),
            totals: RefCell::new(vec![0; columns.count()]),
            columns,
            gate: Gate::new(scope),
            coverage: RefCell::default(),
            output: RefCell::new(output),
            instructions: Cell::new(0),
        }
    }

    pub fn options(&self) -> &Options {
        &self.setup.options
    }

    pub fn tracks_calls(&self) -> bool {
        self.options().attribution == Attribution::Calls
    }

    pub fn graph_settings(&self) -> Settings {
        let options = self.options();
        let callers = options.separate_callers_of.iter().map(|&(_, callers)| callers);
        Settings {
            events: self.columns.count(),
            callers: callers.fold(options.separate_callers, u16::max),
            separate_threads: options.separate_threads && self.tracks_calls(),
            skip_direct_recursion: options.skip_direct_rec,
            collect_at_start: options.collect_atstart,
            confined: !options.collect_in.is_empty() || self.gate.exists,
            stacks: options.stacks,
            timeline: options.timeline.is_some(),
        }
    }
}

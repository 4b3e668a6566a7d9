//! The three lower layers of one process, and the operations that take more than one of them.

use super::busy::BusyThreads;
use super::shared::Shared;
use crate::code::{Catalog, Traces};
use crate::columns::add_row;
use crate::costs::{Costs, Ending, Parts, Progress};
use crate::models::{Allocations, Charges, Context, Model, Models};
use callgraph::caveat::{BUSY_THREADS, UNSEEN_HEAP};
use callgraph::profile::Profile;
use callgraph::{Graph, Partition};
use events::{Failure, Layout, Pid};
use std::rc::Rc;

pub struct Simulation {
    pub shared: Rc<Shared>,
    pub catalog: Catalog,
    pub traces: Traces,
    pub models: Models,
    /// What the models have found in the current batch.
    pub charges: Charges,
    /// If a model needs to know of heap blocks.
    pub allocations: Option<Allocations>,
    pub busy_threads: BusyThreads,
    pub costs: Costs,
    pub parts: Parts,
    pub progress: Progress,
    pub instrumenting: bool,
    pub ignores_calls: bool,
}

impl Simulation {
    pub fn new(shared: Rc<Shared>, pid: Pid, command: String) -> Self {
        let models = Models::new(&shared.setup, &shared.columns);
        let (catalog, graph) = (Catalog::new(shared.setup.clone(), pid), Graph::new(shared.graph_settings()));
        Self::without_costs(shared, pid, command, catalog, models, graph)
    }

    pub fn fork(&self, child: Pid) -> Self {
        let mut catalog = self.catalog.fork(child);
        let (graph, command) = (self.costs.graph.fork(&mut catalog), self.parts.command.clone());
        let mut child = Self::without_costs(self.shared.clone(), child, command, catalog, self.models.fork(), graph);
        child.parts.kinship.parent = Some(self.parts.pid.0);
        Self {
            traces: Traces::new(self.traces.layout()),
            instrumenting: self.instrumenting,
            ignores_calls: self.ignores_calls,
            allocations: self.allocations.as_ref().map(Allocations::fork),
            ..child
        }
    }

    fn without_costs(
        shared: Rc<Shared>,
        pid: Pid,
        command: String,
        catalog: Catalog,
        models: Models,
        graph: Graph,
    ) -> Self {
        Self {
            catalog,
            traces: Traces::new(Layout::default()),
            models,
            charges: Charges::default(),
            allocations: shared.setup.watches_allocators().then(Allocations::default),
            busy_threads: BusyThreads::default(),
            costs: Costs::new(graph, shared.options(), &shared.columns),
            parts: Parts::new(pid, command, shared.columns.count()),
            progress: Progress::new(shared.options()),
            instrumenting: shared.options().instr_atstart,
            ignores_calls: shared.can_ignore_calls,
            shared,
        }
    }

    pub fn restart(&mut self, traces: Traces) -> Traces {
        self.costs.restart(&self.traces, &self.charges.sites);
        self.models.iter().for_each(|model| model.restart());
        self.charges = Charges::default();
        std::mem::replace(&mut self.traces, traces)
    }

    pub fn wanted_layout(&self) -> Layout {
        if !self.instrumenting {
            return Layout::default();
        }
        let (needs, stack) = (self.models.needs(), self.shared.tracks_calls() && !self.ignores_calls);
        Layout { addresses: needs.addresses, stack, arguments: stack && self.allocations.is_some(), sieve: needs.sieve }
    }

    /// Whether records are simulated: instrumentation is on, and the engine has caught up with that.
    pub fn is_active(&self) -> bool {
        self.instrumenting && self.traces.layout() == self.wanted_layout()
    }

    /// Visits each model with the context in which it can charge the running thread.
    pub fn each_model(&mut self, visit: impl FnMut(&mut dyn Model, &mut Context<'_>)) {
        self.models.with_context(&mut self.costs, &self.catalog, visit);
    }

    /// All that the process has collected of one event, whether or not it was since dumped or zeroed.
    pub fn running_total(&self, column: usize) -> u64 {
        self.costs.running_total(column) + self.models.outstanding(column)
    }

    /// Has the running function pay the charges of the records before unit `end`.
    #[inline]
    pub fn pay_before(&mut self, end: usize) {
        self.costs.pay_before(end, &mut self.charges, self.models.listeners(&self.catalog));
    }

    /// Ends the timeline's interval, or the part, if that is due.
    pub fn meet_deadlines(&mut self) -> Result<(), Failure> {
        if let Some(end) = self.progress.take_sample() {
            self.costs.graph.end_interval(end);
        }
        self.progress.take_dump().map_or(Ok(()), |period| self.dump(&format!("--dump-every-bb={period}"), None))
    }

    /// Clears the costs of one partition, or of all.
    pub fn zero(&mut self, only: Option<Partition>) {
        let (parts, ending) = self.ending(only);
        parts.zero(ending);
    }

    /// Ends the part in one partition, or in all.
    pub fn dump(&mut self, trigger: &str, only: Option<Partition>) -> Result<(), Failure> {
        self.write_part(trigger, only, None)
    }

    /// Ends the last part. Its first profile gets these further descriptions.
    pub fn dump_last(&mut self, descriptions: Vec<(String, String)>) -> Result<(), Failure> {
        self.write_part("Program termination", None, Some(descriptions))?;
        self.shared.output.borrow_mut().finished(self.parts.pid, &self.parts.dumped)
    }

    fn write_part(
        &mut self,
        trigger: &str,
        only: Option<Partition>,
        mut closing: Option<Vec<(String, String)>>,
    ) -> Result<(), Failure> {
        self.prefetch_lines();
        let (shared, last) = (self.shared.clone(), closing.is_some());
        let caveats = self.caveats();
        let (parts, ending) = self.ending(only);
        parts.dump(ending, trigger, last, |mut profile: Profile, totals| {
            closing.iter_mut().for_each(|closing| profile.header.descriptions.append(closing));
            profile.header.descriptions.extend_from_slice(&caveats);
            add_row(&mut shared.totals.borrow_mut(), totals);
            shared.output.borrow_mut().part(profile, last)
        })
    }

    /// The `desc:` lines about what the models have missed.
    fn caveats(&mut self) -> Vec<(String, String)> {
        let (setup, mut caveats) = (&self.shared.setup, Vec::new());
        if let Some(allocations) = self.allocations.as_mut().filter(|_| setup.more.heap) {
            let unseen = allocations.unseen(&self.catalog);
            self.shared
                .warnings
                .borrow_mut()
                .extend(allocations.blind_spots.take_warning().filter(|_| unseen.is_none()));
            caveats.extend(unseen.map(|why| (UNSEEN_HEAP.into(), why)));
        }
        if setup.options.caches.is_some() && !setup.more.sharing {
            let busy = self.busy_threads.count(self.progress.executed);
            caveats.extend((busy > 1).then(|| (BUSY_THREADS.into(), busy.to_string())));
        }
        caveats
    }

    fn ending(&mut self, only: Option<Partition>) -> (&mut Parts, Ending<'_>) {
        let executed = self.progress.executed;
        self.each_model(|model, context| model.end_part(only, executed, context));
        let Self { shared, catalog, traces, models, charges, costs, parts, .. } = self;
        let (sites, columns) = (&charges.sites, &shared.columns);
        (parts, Ending { only, costs, models, catalog, traces, sites, columns, executed })
    }

    /// Has another thread find the source lines of the traces defined since the last time.
    pub fn prefetch_lines(&mut self) {
        if self.shared.options().dump_line {
            let wanted = self.catalog.objects.with_large_line_tables(self.traces.take_new_starts());
            self.shared.setup.library.prefetch_lines(wanted);
        }
    }
}

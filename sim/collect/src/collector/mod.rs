//! The state of one process, and the events that change it from outside the stream.

mod account;
mod hot;
mod parts;
mod pipeline;
mod records;
mod requests;
mod transfers;
mod variable;
mod watching;

pub use requests::READ_EVENT_REQUEST;

use crate::branches::Branches;
use crate::catalog::Catalog;
use crate::charges::Charges;
use crate::columns::ColumnSet;
use crate::counters::Counters;
use crate::data::DataMisses;
use crate::ledger::{Books, Jumps, Ledger};
use crate::memory::Memory;
use crate::routes::Routes;
use crate::run::Shared;
use crate::sifted::Sifted;
use crate::tallies::Tallies;
use crate::traces::Traces;
use crate::{Attribution, Options, TimeUnit};
use callgraph::{Graph, Pattern, Place, Settings};
use events::{Failure, GuestAddr, Layout, Mapping, Pid, Survey, Tag, Trace};
use hot::{FixedCosts, Mode};
use parts::Parts;
use records::Deadlines;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use transfers::ThreadState;
use watching::Watching;

pub struct Collector {
    pub shared: Rc<Shared>,
    pub pid: Pid,
    /// Shared only while records are consumed.
    traces: Arc<Traces>,
    /// Instructions in all records consumed.
    pub executed: u64,
    /// See [`events::Observer::foresee`].
    pub upcoming: Option<*const u32>,
    command: String,
    instrumenting: bool,
    mode: Mode,
    host: fearless_simd::Level,
    catalog: Catalog,
    graph: Graph,
    tallies: Tallies,
    /// By exit: how often it was taken with instrumentation off, which only surveys want to know.
    uncollected: Vec<u32>,
    /// By trace: whether a survey has called it busy.
    surveyed: Vec<bool>,
    /// How many traces have had their lines prefetched.
    traces_with_lines: usize,
    routes: Routes,
    /// By exit, where the inner loop needs more than a slot holds.
    fixed_costs: Option<Vec<FixedCosts>>,
    counters: Counters,
    ledger: Ledger,
    jumps: Option<Jumps>,
    charges: Charges,
    /// If caches are simulated, there is one of these two.
    memory: Option<Memory>,
    sifted: Option<Sifted>,
    /// How often they have been emptied.
    cache_generation: u32,
    branches: Option<Branches>,
    data: Option<DataMisses>,
    deadlines: Deadlines,
    parts: Parts,
    /// Of the running thread, and of the others by number.
    thread: ThreadState,
    other_threads: BTreeMap<u32, ThreadState>,
    time_in_system_calls: Duration,
    registered_stacks: u64,
    watching: Watching,
}

impl Collector {
    pub fn new(shared: Rc<Shared>, pid: Pid, command: &[OsString]) -> Self {
        let options = &shared.options;
        let (catalog, graph) = (Catalog::new(shared.clone(), pid), Graph::new(settings(&shared)));
        let instrumenting = options.instr_atstart;
        let mut collector = Self { instrumenting, ..Self::around(pid, command_line(command), catalog, graph, shared) };
        collector.empty_caches();
        collector
    }

    /// A collector with no caches, instrumentation or costs.
    fn around(pid: Pid, command: String, catalog: Catalog, graph: Graph, shared: Rc<Shared>) -> Self {
        let options = &shared.options;
        let counts_more = options.branch_sim || options.collect_bus || options.dump_every_bb.is_some();
        Self {
            pid,
            traces: Traces::new(Layout::default()).into(),
            executed: 0,
            upcoming: None,
            command,
            instrumenting: false,
            mode: Mode::new(&shared),
            host: fearless_simd::Level::new(),
            catalog,
            graph,
            tallies: Tallies::default(),
            uncollected: Vec::new(),
            surveyed: Vec::new(),
            traces_with_lines: 0,
            routes: Routes::default(),
            fixed_costs: counts_more.then(Vec::new),
            counters: Counters::default(),
            ledger: Ledger::new(shared.columns.count()),
            jumps: options.collect_jumps.then(Jumps::default),
            charges: Charges::default(),
            memory: None,
            sifted: None,
            cache_generation: 0,
            branches: options.branch_sim.then(Branches::default),
            data: options.caches.is_some_and(|caches| caches.data).then(DataMisses::default),
            deadlines: Deadlines::new(options),
            parts: Parts::new(shared.columns.count()),
            thread: ThreadState::default(),
            other_threads: BTreeMap::new(),
            time_in_system_calls: Duration::ZERO,
            registered_stacks: 0,
            watching: Watching::default(),
            shared,
        }
    }

    pub fn fork(&mut self, child: Pid) -> Self {
        let mut catalog = self.catalog.fork(child);
        let graph = self.graph.fork(&mut catalog);
        Self {
            instrumenting: self.instrumenting,
            traces: Traces::new(self.traces.layout()).into(),
            memory: self.memory.as_ref().map(Memory::fork),
            sifted: self.sifted.as_ref().map(Sifted::without_plans),
            cache_generation: self.cache_generation,
            branches: self.branches.as_ref().map(Branches::without_plans),
            data: self.data.as_ref().map(DataMisses::fork),
            ..Self::around(child, self.command.clone(), catalog, graph, self.shared.clone())
        }
    }

    fn options(&self) -> &Options {
        &self.shared.options
    }

    pub fn wanted_layout(&self) -> Layout {
        let stack = self.instrumenting && self.options().attribution == Attribution::Calls;
        let caches = self.options().caches.filter(|_| self.instrumenting);
        let sieve = caches.and(self.sifted.as_ref()).map(|sifted| sifted.sieve);
        let arguments = stack && caches.is_some_and(|caches| caches.data);
        Layout { addresses: caches.is_some() && sieve.is_none(), stack, arguments, sieve }
    }

    /// Whether records are simulated: instrumentation is on, and the engine has caught up with that.
    fn is_active(&self) -> bool {
        self.instrumenting && self.traces.layout() == self.wanted_layout()
    }

    pub fn set_instrumenting(&mut self, on: bool) -> Result<(), Failure> {
        if std::mem::replace(&mut self.instrumenting, on) && !on {
            self.close_all()?;
            self.empty_caches();
        }
        Ok(())
    }

    fn close_all(&mut self) -> Result<(), Failure> {
        self.other_threads.values_mut().chain([&mut self.thread]).for_each(|thread| *thread = ThreadState::default());
        self.graph.close_all(&self.catalog);
        self.act_on_triggers()
    }

    fn empty_caches(&mut self) {
        self.flush_line_use();
        self.sifted.iter_mut().for_each(|sifted| sifted.book(&self.traces, &mut self.ledger));
        self.cache_generation = self.cache_generation.wrapping_add(1);
        self.sifted = Sifted::new(self.options(), self.cache_generation);
        self.memory = if self.sifted.is_none() { Memory::new(self.options()) } else { None };
    }

    fn flush_line_use(&mut self) {
        self.memory.iter_mut().for_each(Memory::flush);
        self.book_evictions();
    }

    pub fn is_local_jump(&mut self, from: GuestAddr, to: GuestAddr) -> bool {
        self.catalog.is_local_jump(from, to, self.traces.layout().stack)
    }

    pub fn is_stub(&self, address: GuestAddr) -> bool {
        self.traces.layout().stack && self.catalog.is_stub(self.catalog.place(address))
    }

    pub fn define(&mut self, trace: Trace<'_>, tags: &mut Vec<Tag>) {
        unshared(&mut self.traces).define(trace, &mut self.catalog, &self.shared.columns, tags);
    }

    pub fn define_prefix(&mut self, exit: Tag, retired: u16) -> Tag {
        unshared(&mut self.traces).define_prefix(exit, retired)
    }

    pub fn survey(&mut self) -> Survey {
        let counts = self.tallies.recent().chain(self.uncollected.iter().copied().enumerate().filter(|it| it.1 > 0));
        crate::survey::take(counts, &self.traces, &mut self.surveyed)
    }

    pub fn restart(&mut self, layout: Layout) {
        self.book_tallies();
        (self.traces, self.tallies) = (Traces::new(layout).into(), Tallies::default());
        (self.uncollected, self.surveyed, self.traces_with_lines) = Default::default();
        self.fixed_costs.iter_mut().for_each(Vec::clear);
        self.memory.iter_mut().for_each(Memory::restart);
        self.sifted = self.sifted.as_ref().map(Sifted::without_plans);
        self.branches = self.branches.as_ref().map(Branches::without_plans);
        self.other_threads.values_mut().chain([&mut self.thread]).for_each(ThreadState::forget_traces);
    }

    pub fn mapped(&mut self, mapping: Mapping) {
        self.data.iter_mut().for_each(|data| data.remapped(mapping.range.clone()));
        self.catalog.map(mapping);
    }

    pub fn unmapped(&mut self, range: Range<GuestAddr>) {
        self.data.iter_mut().for_each(|data| data.remapped(range.clone()));
        self.catalog.space.unmap(range);
    }

    pub fn locate(&self, address: GuestAddr) -> (String, String) {
        self.catalog.locate(address)
    }

    pub fn entries(&self, pattern: &str, range: Range<GuestAddr>) -> Vec<GuestAddr> {
        let pattern = Pattern::new(pattern);
        let is_named = |name: &[u8]| {
            pattern.fits(&String::from_utf8_lossy(name)) || pattern.matches(&loader::demangle(name)).is_some()
        };
        let modules = self.catalog.space.modules().filter(|(code, _)| code.start < range.end && range.start < code.end);
        let entries = modules.flat_map(|(code, module)| {
            let functions = module.image().functions().filter(|it| !it.is_cold() && it.aliases().any(is_named));
            functions.map(|function| module.guest_address(function.start())).filter(move |entry| code.contains(entry))
        });
        entries.filter(|entry| range.contains(entry)).collect()
    }

    pub fn create_thread(&mut self, number: u32, stack: GuestAddr) {
        self.graph.create_thread(number);
        self.other_threads.insert(number, ThreadState::default());
        self.data.iter_mut().for_each(|data| data.add_stack(number, stack, &self.catalog.space));
    }

    pub fn switch_thread(&mut self, number: u32) {
        let running = self.graph.running_thread();
        if running != Some(number) {
            let last = std::mem::replace(&mut self.thread, self.other_threads.remove(&number).unwrap_or_default());
            self.other_threads.extend(running.map(|running| (running, last)));
            self.graph.switch_thread(number);
        }
    }

    pub fn end_thread(&mut self, number: u32) -> Result<(), Failure> {
        self.other_threads.remove(&number);
        self.graph.end_thread(&self.catalog, number);
        self.act_on_triggers()
    }

    pub fn system_call(&mut self, wall: Duration, cpu: Duration) {
        let (Some(unit), Some(site)) = (self.options().collect_systime, self.thread.reached) else { return };
        let in_units = |time: Duration| match unit {
            TimeUnit::Milli => time.as_millis(),
            TimeUnit::Micro => time.as_micros(),
            TimeUnit::Nano => time.as_nanos(),
        } as u64;
        if self.is_active() && self.graph.is_collecting() {
            // Rounding the running sum lets many short calls add up to a unit.
            let before = in_units(self.time_in_system_calls);
            self.time_in_system_calls += wall;
            let amounts = [1, in_units(self.time_in_system_calls) - before, in_units(cpu)];
            for (column, amount) in self.shared.columns.system_calls.into_iter().zip(amounts) {
                self.charge(site, column, amount);
            }
        }
    }

    /// Charges the running instruction, if collection is on.
    #[inline]
    fn charge(&mut self, place: Place, columns: ColumnSet, amount: u64) {
        if !columns.is_empty() && amount > 0 && self.graph.is_collecting() {
            columns.add(self.ledger.cost_at(self.graph.payer(), place), amount);
            columns.add(self.graph.totals_mut(), amount);
        }
    }

    pub fn exec(&mut self, command: &[OsString]) -> Result<(), Failure> {
        self.close_all()?;
        self.empty_caches();
        if self.options().attribution == Attribution::Calls {
            self.dump("exec", None)?;
        }
        let survivor = self.graph.running_thread().unwrap_or(1);
        for number in std::mem::take(&mut self.other_threads).into_keys().chain([survivor]) {
            self.graph.end_thread(&self.catalog, number);
        }
        self.graph.switch_thread(survivor);
        self.catalog.exec(self.pid);
        self.data.iter_mut().for_each(DataMisses::exec);
        self.branches = self.branches.as_ref().map(|_| Branches::default());
        (self.command, self.instrumenting) = (command_line(command), self.options().instr_atstart);
        Ok(())
    }

    pub fn finish(&mut self) -> Result<(), Failure> {
        self.close_all()?;
        self.flush_line_use();
        self.dump_last()
    }
}

fn unshared(traces: &mut Arc<Traces>) -> &mut Traces {
    Arc::get_mut(traces).expect("no trace is defined while records are consumed")
}

fn settings(shared: &Shared) -> Settings {
    let options = &shared.options;
    let tracks_calls = options.attribution == Attribution::Calls;
    Settings {
        events: shared.columns.count(),
        callers: options
            .separate_callers_of
            .iter()
            .map(|&(_, callers)| callers)
            .fold(options.separate_callers, u16::max),
        separate_threads: options.separate_threads && tracks_calls,
        skip_direct_recursion: options.skip_direct_rec,
        collect_at_start: options.collect_atstart,
        confined: !options.collect_in.is_empty() || shared.gate.exists,
        stacks: options.stacks,
        timeline: options.timeline.is_some(),
    }
}

fn command_line(arguments: &[OsString]) -> String {
    arguments.iter().map(|argument| argument.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

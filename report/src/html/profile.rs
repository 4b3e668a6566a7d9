//! The page for one run.

use super::code::Listings;
use super::data::{Columns, Counts, PageData, RunData};
use super::document::Document;
use super::{Options, Page, memory};
use crate::annotate::{Lookup, Sources, Unavailable};
use crate::paths::inline_site;
use crate::processes::{self, Process};
use crate::view::DATA_METRICS;
use crate::{CallGraph, Error, Grouping, Metrics, Run};
use callgraph::profile::{Function, FunctionIndex, Name, Position, Profile};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
#[serde(tag = "kind", rename = "profile", rename_all = "camelCase")]
struct ProfileData {
    #[serde(flatten)]
    page: PageData,
    whole: GraphData,
    parts: Vec<PartData>,
    cycles: Vec<Vec<usize>>,
    processes: Vec<ProcessData>,
    /// The metrics that the table of data shows first, as far as the profile has them.
    data_metrics: [&'static str; 7],
    allocations: Vec<memory::StackData>,
    shared_lines: Vec<memory::LineData>,
}

#[derive(Serialize)]
struct ProcessData {
    pid: Option<u32>,
    command: String,
    depth: usize,
    parts: Vec<usize>,
    own: Counts,
    inclusive: Counts,
}

impl From<Process<'_>> for ProcessData {
    fn from(Process { pid, command, depth, parts, own, inclusive, .. }: Process) -> Self {
        Self { pid, command: command.into(), depth, parts, own: Counts(own), inclusive: Counts(inclusive) }
    }
}

#[derive(Default, Serialize)]
struct GraphData {
    /// Function, calls, self cost, inclusive cost, and whether that is only a bound.
    functions: Vec<(usize, u64, Counts, Counts, bool)>,
    /// Caller, callee, count, cost, whether that is only a bound, and the cost with nested calls counted again.
    calls: Vec<(usize, usize, u64, Counts, bool, Option<Counts>)>,
}

#[derive(Serialize)]
struct PartData {
    #[serde(flatten)]
    run: RunData,
    #[serde(flatten)]
    graph: GraphData,
    /// Parent, function and self cost.
    stacks: Vec<(Option<u32>, usize, Counts)>,
    /// Start, end, dominant function and cost.
    timeline: Vec<(u64, u64, usize, Counts)>,
    data: Vec<DataItem>,
    /// Time, live bytes, and the most that were live since the one before.
    live: Vec<[u64; 3]>,
}

#[derive(Serialize)]
struct DataItem {
    kind: &'static str,
    name: String,
    bytes: u64,
    blocks: u64,
    costs: Counts,
}

/// A part, with what its handles and columns become in the page, which numbers them as the whole run does.
pub struct PartView<'a> {
    pub profile: &'a Profile,
    pub columns: Columns,
    names: Vec<Name>,
    functions: Vec<usize>,
}

/// The page for `run`, which is the sum of `parts`.
pub fn profile_page(run: &Run, parts: &[Profile], lookup: &Lookup, options: Options) -> Result<Page, Error> {
    let whole = &run.profile;
    let mut page = PageData::new(title(run), &Metrics::new(&whole.events, &whole.formulas), options)?;
    page.names = whole.names.clone();
    page.warnings = run.warnings.clone();
    let names = whole.functions.iter().map(|it| [it.name, it.file, it.object].map(|name| whole.names.text(name)));
    page.set_functions(&names.collect::<Vec<_>>());
    let places = whole.functions.iter().map(identity).zip(0..).collect();
    let mut view = |profile| PartView::new(profile, whole, &mut page, &places);
    let all = view(whole);
    let parts: Vec<_> = parts.iter().map(view).collect();

    let mut document = Document::default();
    Listings::new(whole, &parts, lookup).for_each(|code| document.add_detail(&code));
    page.shards = document.finish_details();
    if options.with_source {
        add_sources(&mut document, &mut page, whole, lookup);
    }

    let graph = CallGraph::new(whole, Grouping::Function);
    let parts = parts.iter().map(|part| part.data(parts.len() > 1)).collect();
    let processes = processes::tree(run).into_iter().map(ProcessData::from).collect();
    let (allocations, shared_lines) = (memory::stacks(whole), memory::shared_lines(whole));
    let (whole, cycles) = (all.graph_data(&graph), cycles(whole));
    let data =
        ProfileData { page, whole, parts, cycles, processes, data_metrics: DATA_METRICS, allocations, shared_lines };
    Ok(Page { html: document.finish(&data.page.title, &data), source_files: data.page.embedded.len() })
}

pub(super) fn title(run: &Run) -> String {
    let file = || run.parts.first().map(|part| part.path.display().to_string());
    run.profile.header.command.clone().filter(|command| !command.is_empty()).or_else(file).unwrap_or_default()
}

fn identity(function: &Function) -> [Name; 3] {
    [function.object, function.file, function.name]
}

/// Adds each file in which there is cost on some line, and notes why others are left out.
fn add_sources(document: &mut Document, page: &mut PageData, profile: &Profile, lookup: &Lookup) {
    let mut files = BTreeSet::new();
    for function in &profile.functions {
        let positions = function.lines.iter().map(|line| line.position).filter(|position| position.line > 0);
        files.extend(positions.map(|at| inline_site(profile, function, at).map_or(at.file, |site| site.file)));
    }
    let sources = Sources::new(profile, lookup);
    for file in files {
        match sources.text(file) {
            Ok(lines) => {
                document.add_source(file.index(), &lines);
                page.embedded.push(file.index());
            }
            Err(Unavailable::Unnamed) => {}
            Err(problem) => drop(page.source_problems.insert(file.index(), problem.to_string())),
        }
    }
}

/// `f` and `f'2` count as one function here, or a recursion would show as one cycle for each depth.
fn cycles(profile: &Profile) -> Vec<Vec<usize>> {
    let (graph, mut cycles) = (CallGraph::new(profile, Grouping::Name), BTreeMap::<u32, Vec<usize>>::new());
    for place in 0..profile.functions.len() {
        let cycle = graph.nodes[graph.node_of(FunctionIndex(place as u32))].cycle;
        cycle.into_iter().for_each(|number| cycles.entry(number).or_default().push(place));
    }
    cycles.into_values().collect()
}

impl<'a> PartView<'a> {
    fn new(profile: &'a Profile, whole: &Profile, page: &mut PageData, places: &FxHashMap<[Name; 3], usize>) -> Self {
        let names: Vec<_> = profile.names.iter().map(|(_, text)| page.names.intern(text)).collect();
        let place = |function| places[&identity(function).map(|name| names[name.index()])];
        let functions = profile.functions.iter().map(place).collect();
        Self { profile, columns: Columns::new(&whole.events, &profile.events), names, functions }
    }

    pub fn function(&self, function: FunctionIndex) -> usize {
        self.functions[function.0 as usize]
    }

    pub fn position(&self, position: Position) -> Position {
        Position { file: self.names[position.file.index()], ..position }
    }

    fn graph_data(&self, graph: &CallGraph) -> GraphData {
        let counts = |costs: &[u64]| self.columns.counts(costs);
        let nodes = graph.nodes.iter().zip(&self.functions).filter(|(node, _)| node.has_run());
        let functions =
            nodes.map(|(node, &id)| (id, node.calls, counts(&node.own), counts(&node.inclusive), node.is_bound));
        let calls = (0..graph.nodes.len()).flat_map(|node| graph.callees(node)).map(|edge| {
            let (costs, [caller, callee]) =
                (graph.edge_costs(edge), [edge.caller, edge.callee].map(|it| self.functions[it]));
            let nested = (costs != edge.costs).then(|| counts(&edge.costs));
            (caller, callee, edge.count, counts(&costs), graph.is_edge_bound(edge), nested)
        });
        GraphData { functions: functions.collect(), calls: calls.collect() }
    }

    fn data(&self, with_graph: bool) -> PartData {
        let (profile, counts) = (self.profile, |costs: &[u64]| self.columns.counts(costs));
        let graph = with_graph.then(|| self.graph_data(&CallGraph::new(profile, Grouping::Function)));
        let stacks = profile.stacks.iter();
        let stacks = stacks.map(|node| (node.parent.map(|up| up.0), self.function(node.function), counts(&node.costs)));
        let data = profile.data.iter().map(|item| DataItem {
            kind: outfmt::data_kind_name(item.kind),
            name: item.name.clone(),
            bytes: item.bytes,
            blocks: item.blocks,
            costs: counts(&item.costs),
        });
        PartData {
            run: RunData::new(&profile.header, counts(&outfmt::totals(profile))),
            graph: graph.unwrap_or_default(),
            stacks: stacks.collect(),
            timeline: self.timeline(),
            data: data.collect(),
            live: profile.extras().heap.snapshots.iter().map(|it| [it.time, it.bytes, it.highest]).collect(),
        }
    }

    /// A sample begins where its interval does, or where the one before it ends.
    fn timeline(&self) -> Vec<(u64, u64, usize, Counts)> {
        let Some(timeline) = &self.profile.timeline else { return Vec::new() };
        let mut previous = 0;
        let rows = timeline.samples.iter().map(|sample| {
            let last = sample.end.saturating_sub(1);
            let boundary = last - last % timeline.interval.max(1);
            let start = boundary.max(std::mem::replace(&mut previous, sample.end)).min(sample.end);
            (start, sample.end, self.function(sample.function), self.columns.counts(&sample.costs))
        });
        rows.collect()
    }
}

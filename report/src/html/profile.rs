//! The page for one run.

use super::code::Listings;
use super::data::{Columns, Counts, PageData, RunData};
use super::document::Document;
use super::{Options, Page};
use crate::annotate::{Lookup, Sources, Unavailable};
use crate::{CallGraph, Error, Grouping, Metrics, Run};
use callgraph::profile::{Function, FunctionIndex, Name, Position, Profile};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
#[serde(tag = "kind", rename = "profile")]
struct ProfileData {
    #[serde(flatten)]
    page: PageData,
    whole: GraphData,
    parts: Vec<PartData>,
    cycles: Vec<Vec<usize>>,
}

#[derive(Default, Serialize)]
struct GraphData {
    /// Function, calls, self cost, inclusive cost, and whether that is only a bound.
    functions: Vec<(usize, u64, Counts, Counts, bool)>,
    /// Caller, callee, count and cost.
    calls: Vec<(usize, usize, u64, Counts)>,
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
    for function in &whole.functions {
        let [object, file, name] = identity(function).map(|name| whole.names.text(name));
        page.add_function(name, file, object);
    }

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
    let data = ProfileData { page, whole: all.graph_data(&graph), parts, cycles: cycles(&graph) };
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
    let positions = profile.functions.iter().flat_map(|function| &function.lines).map(|line| line.position);
    let files: BTreeSet<_> = positions.filter(|position| position.line > 0).map(|position| position.file).collect();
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

fn cycles(graph: &CallGraph) -> Vec<Vec<usize>> {
    let mut cycles: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
    for (place, node) in graph.nodes.iter().enumerate() {
        if let Some(number) = node.cycle {
            cycles.entry(number).or_default().push(place);
        }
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
        let nodes = graph.nodes.iter().zip(&self.functions);
        let functions =
            nodes.map(|(node, &id)| (id, node.calls, counts(&node.own), counts(&node.inclusive), node.is_bound));
        let calls = (0..graph.nodes.len()).flat_map(|node| graph.callees(node)).map(|edge| {
            (self.functions[edge.caller], self.functions[edge.callee], edge.count, counts(&graph.edge_costs(edge)))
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

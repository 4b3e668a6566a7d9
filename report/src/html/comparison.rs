//! The page for two runs.

use super::data::{Columns, Counts, PageData, RunData};
use super::document::Document;
use super::profile::title;
use super::{Options, Page};
use crate::annotate::{Lookup, Sources};
use crate::diff::{FunctionCost, FunctionPair, LineCost};
use crate::names::{base_name, stable_name, stable_object};
use crate::{CallGraph, Comparison, Error, Grouping, Run};
use callgraph::profile::{Function, FunctionIndex, Name};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

const OLD: usize = 0;
const NEW: usize = 1;

/// Lines without cost are shown between two that have it, if there are at most this many.
const SHOWN_GAP: u32 = 8;

/// One of the runs of a comparison.
#[derive(Clone, Copy, Debug)]
pub struct Side<'a> {
    /// The run.
    pub run: &'a Run,
    /// Where its source files are.
    pub lookup: &'a Lookup,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename = "comparison")]
struct ComparisonData {
    #[serde(flatten)]
    page: PageData,
    labels: [String; 2],
    runs: [RunData; 2],
    /// Calls, self cost and inclusive cost.
    figures: Vec<[Option<(u64, Counts, Counts)>; 2]>,
    calls: Vec<CallChange>,
}

/// Caller, callee, counts and costs.
type CallChange = (usize, usize, [u64; 2], [Counts; 2]);

/// File, line numbers, text, and costs unless the line is there only to be read.
type LineChange = (usize, [Option<u32>; 2], Option<String>, Option<[Counts; 2]>);

/// The page for `comparison`, which was made from the old and the new of `sides`.
pub fn comparison_page(comparison: &Comparison, sides: [Side; 2], options: Options) -> Result<Page, Error> {
    let labels =
        sides.map(|side| side.run.parts.first().map(|part| part.path.display().to_string()).unwrap_or_default());
    let title = format!("{} → {} ({})", base_name(&labels[OLD]), base_name(&labels[NEW]), title(sides[NEW].run));
    let mut page = PageData::new(title, &comparison.metrics, options)?;
    page.warnings = comparison.old.unlike(&comparison.new);
    page.warnings.extend(sides.iter().flat_map(|side| side.run.warnings.clone()));

    let pairs: Vec<_> = comparison.functions().collect();
    let (mut document, mut lines) = (Document::default(), Lines::new(sides, options));
    for pair in &pairs {
        page.add_function(&pair.latest.name, &pair.latest.file, &pair.latest.object);
        document.add_detail(&lines.of(pair, &mut page));
    }
    page.shards = document.finish_details();
    page.embedded = lines.quoted.into_iter().collect();

    let figures =
        |function: &FunctionCost| (function.calls, Counts(function.own.clone()), Counts(function.inclusive.clone()));
    let data = ComparisonData {
        page,
        labels,
        runs: [OLD, NEW].map(|at| RunData::new(&sides[at].run.profile.header, Counts(comparison.totals()[at].into()))),
        figures: pairs.iter().map(|pair| [pair.old, pair.new].map(|side| side.map(figures))).collect(),
        calls: calls(comparison, &pairs, sides),
    };
    Ok(Page { html: document.finish(&data.page.title, &data), source_files: data.page.embedded.len() })
}

fn calls(comparison: &Comparison, pairs: &[FunctionPair], sides: [Side; 2]) -> Vec<CallChange> {
    let mut calls: BTreeMap<(usize, usize), CallChange> = BTreeMap::new();
    for (side, Side { run, .. }) in sides.into_iter().enumerate() {
        let present = pairs.iter().enumerate().filter_map(|(place, pair)| Some(([pair.old, pair.new][side]?, place)));
        let places: FxHashMap<_, _> =
            present.map(|(f, place)| ((f.name.clone(), f.file.as_str(), f.object.clone()), place)).collect();
        let text = |name| run.profile.names.text(name);
        let place_of = |f: &Function| {
            places.get(&(stable_name(text(f.name)), base_name(text(f.file)), stable_object(text(f.object)))).copied()
        };
        let graph = CallGraph::new(&run.profile, Grouping::Function).group(|function| ("", place_of(function)));
        let mut place_of_node = vec![None; graph.nodes.len()];
        for (function, index) in run.profile.functions.iter().zip(0..) {
            place_of_node[graph.node_of(FunctionIndex(index))] = place_of(function);
        }
        let columns = Columns::new(&comparison.new.events, &run.profile.events);
        for edge in (0..graph.nodes.len()).flat_map(|node| graph.callees(node)) {
            let Some((caller, callee)) = place_of_node[edge.caller].zip(place_of_node[edge.callee]) else { continue };
            let (.., counts, costs) =
                calls.entry((caller, callee)).or_insert((caller, callee, [0; 2], Default::default()));
            (counts[side], costs[side]) = (edge.count, columns.counts(&graph.edge_costs(edge)));
        }
    }
    calls.into_values().collect()
}

/// Puts source text beside matched lines.
struct Lines<'a> {
    sides: [Side<'a>; 2],
    sources: Option<[Sources<'a>; 2]>,
    texts: FxHashMap<(usize, Name), Vec<String>>,
    /// The page's names of the files that text was taken from.
    quoted: BTreeSet<usize>,
}

impl<'a> Lines<'a> {
    fn new(sides: [Side<'a>; 2], options: Options) -> Self {
        let sources = options.with_source.then(|| sides.map(|side| Sources::new(&side.run.profile, side.lookup)));
        Self { sides, sources, texts: FxHashMap::default(), quoted: BTreeSet::new() }
    }

    fn of(&mut self, function: &FunctionPair, page: &mut PageData) -> Vec<LineChange> {
        let (mut rows, mut previous) = (Vec::new(), None::<&LineCost>);
        for pair in function.lines() {
            let file = page.name(&pair.latest.file_name);
            if let Some((before, line)) = previous.zip(pair.new)
                && before.file == line.file
                && line.line.saturating_sub(before.line) <= SHOWN_GAP
            {
                let idle = (before.line.saturating_add(1)..line.line).filter(|_| before.line > 0);
                let texts = idle.filter_map(|number| Some((number, self.text(NEW, line.file, number, page)?)));
                rows.extend(texts.map(|(number, text)| (file, [None, Some(number)], Some(text), None)));
            }
            previous = pair.new.or(previous);
            let side = if pair.new.is_some() { NEW } else { OLD };
            let text = self.text(side, pair.latest.file, pair.latest.line, page);
            let numbers = [pair.old, pair.new].map(|line| line.map(|line| line.line));
            rows.push((file, numbers, text, Some(pair.costs().map(|costs| Counts(costs.into())))));
        }
        rows
    }

    /// A file that is gone or has changed since its run gives no text.
    fn text(&mut self, side: usize, file: Name, line: u32, page: &mut PageData) -> Option<String> {
        let (sources, index) = (&self.sources.as_ref()?[side], line.checked_sub(1)?);
        let path = self.sides[side].run.profile.names.text(file);
        let lines = self.texts.entry((side, file)).or_insert_with(|| {
            sources.text(file).unwrap_or_else(|problem| {
                // The old source is expected to have changed.
                if side == NEW {
                    let name = page.name(base_name(path));
                    page.source_problems.insert(name, problem.to_string());
                }
                Vec::new()
            })
        });
        let text = lines.get(index as usize)?.clone();
        self.quoted.insert(page.name(path));
        Some(text)
    }
}

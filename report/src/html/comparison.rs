//! The page for two runs.

use super::code::INLINED_WIDTH;
use super::data::{Columns, Counts, PageData, RunData};
use super::document::Document;
use super::profile::title;
use super::{Options, Page};
use crate::annotate::{Lookup, Sources};
use crate::diff::{FunctionCost, FunctionPair, Judgement, LineCost};
use crate::labels::label;
use crate::names::base_name;
use crate::paths::{ShortPaths, inline_site};
use crate::{CallGraph, Comparison, Error, Grouping, Run, Summary};
use callgraph::profile::{Costs, FunctionIndex, Name};
use outfmt::add_costs;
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
    /// What functions were called before, where that was something else.
    renamed: BTreeMap<usize, String>,
    /// A sentence for each limit that was exceeded.
    failures: Vec<String>,
}

/// Caller, callee, counts and costs.
type CallChange = (usize, usize, [u64; 2], [Counts; 2]);

#[derive(Serialize)]
struct LineChange {
    file: usize,
    lines: [Option<u32>; 2],
    text: Option<String>,
    /// Self and inclusive cost, unless the line is there only to be read.
    costs: Option<[[Counts; 2]; 2]>,
    /// The library code that was inlined into it.
    inlined: Option<String>,
}

/// The page for `comparison`, which was made from the old and the new of `sides`.
pub fn comparison_page(comparison: &Comparison, sides: [Side; 2], options: Options) -> Result<Page, Error> {
    let warnings: Vec<_> = sides.iter().flat_map(|side| side.run.warnings.clone()).collect();
    judged_page(&Judgement::new(comparison, &[], &[], false)?, &warnings, sides, options)
}

/// The same with the limits that were exceeded, and with these `warnings` in place of those of the runs.
pub fn judged_page(
    judgement: &Judgement,
    warnings: &[String],
    sides: [Side; 2],
    options: Options,
) -> Result<Page, Error> {
    let comparison = judgement.comparison;
    let labels =
        sides.map(|side| side.run.parts.first().map(|part| part.path.display().to_string()).unwrap_or_default());
    let title = format!("{} → {} ({})", base_name(&labels[OLD]), base_name(&labels[NEW]), title(sides[NEW].run));
    let mut page = PageData::new(title, &comparison.metrics, options)?;
    page.warnings = comparison.old.unlike(&comparison.new);
    page.warnings.extend_from_slice(warnings);

    let pairs: Vec<_> = comparison.functions().collect();
    page.set_functions(
        &pairs.iter().map(|it| [&*it.latest.name, &it.latest.file, &it.latest.object]).collect::<Vec<_>>(),
    );
    let calls = [OLD, NEW].map(|side| Calls::new(comparison, &pairs, side, sides[side].run));
    let (mut document, mut lines) = (Document::default(), Lines::new(sides, options));
    for (place, pair) in pairs.iter().enumerate() {
        let inclusive = |side: usize, line: &LineCost| calls[side].inclusive(place, line, pair.inclusive()[side]);
        document.add_detail(&lines.of(comparison, pair, inclusive, &mut page));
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
        calls: changes(calls),
        renamed: pairs.iter().enumerate().filter_map(|(place, pair)| Some((place, pair.old_name()?.into()))).collect(),
        failures: judgement.verdicts().iter().filter(|verdict| !verdict.passed).map(|it| it.sentence()).collect(),
    };
    Ok(Page { html: document.finish(&data.page.title, &data), source_files: data.page.embedded.len() })
}

/// The calls of one run, between the places of functions in the comparison.
struct Calls {
    /// Count and cost, by caller and callee.
    edges: BTreeMap<(usize, usize), (u64, Counts)>,
    /// The cost of the calls to other functions, by caller, file and line.
    from_lines: FxHashMap<(usize, Name, u32), Costs>,
}

impl Calls {
    fn new(comparison: &Comparison, pairs: &[FunctionPair], side: usize, Run { profile, .. }: &Run) -> Self {
        let present =
            pairs.iter().zip(0..).filter_map(|(pair, place)| Some(([pair.old, pair.new][side]?.identity(), place)));
        let (places, paths): (FxHashMap<_, usize>, _) = (present.collect(), ShortPaths::new(profile));
        let place_of =
            |function| places.get(&comparison.known_as(side, Summary::identity(profile, &paths, function))).copied();
        let place_of: Vec<_> = profile.functions.iter().map(place_of).collect();
        let mut in_order = place_of.iter();
        let graph = CallGraph::new(profile, Grouping::Function).group(|_| ("", in_order.next()));
        let columns = Columns::new(&comparison.new.events, &profile.events);
        let (mut place_of_node, mut from_lines) = (vec![None; graph.nodes.len()], FxHashMap::default());
        for ((function, index), &place) in profile.functions.iter().zip(0..).zip(&place_of) {
            place_of_node[graph.node_of(FunctionIndex(index))] = place;
            for call in function.calls.iter().filter(|call| place_of[call.callee.0 as usize] != place) {
                let site = inline_site(profile, function, call.site).map(|site| (site.file, site.line));
                let (file, line) = site.unwrap_or((call.site.file, call.site.line));
                let sum = place.map(|place| from_lines.entry((place, file, line)).or_default());
                sum.into_iter().for_each(|sum| add_costs(sum, &columns.counts(&call.costs).0));
            }
        }
        let edges = (0..graph.nodes.len()).flat_map(|node| graph.callees(node)).filter_map(|edge| {
            let ends = place_of_node[edge.caller].zip(place_of_node[edge.callee])?;
            Some((ends, (edge.count, columns.counts(&graph.edge_costs(edge)))))
        });
        Self { edges: edges.collect(), from_lines }
    }

    /// A line's cost with its calls, which is at most that of its `whole` function.
    fn inclusive(&self, function: usize, line: &LineCost, whole: &[u64]) -> Costs {
        let mut costs = self.from_lines.get(&(function, line.file, line.line)).cloned().unwrap_or_default();
        add_costs(&mut costs, &line.costs);
        crate::graph::cap(&mut costs, whole);
        costs
    }
}

fn changes(sides: [Calls; 2]) -> Vec<CallChange> {
    let mut changes: BTreeMap<(usize, usize), CallChange> = BTreeMap::new();
    for (side, calls) in sides.into_iter().enumerate() {
        for ((caller, callee), figures) in calls.edges {
            let (.., counts, costs) =
                changes.entry((caller, callee)).or_insert((caller, callee, [0; 2], Default::default()));
            (counts[side], costs[side]) = figures;
        }
    }
    changes.into_values().collect()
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

    fn of(
        &mut self,
        comparison: &Comparison,
        function: &FunctionPair,
        inclusive: impl Fn(usize, &LineCost) -> Costs,
        page: &mut PageData,
    ) -> Vec<LineChange> {
        let (mut rows, mut previous) = (Vec::new(), None::<&LineCost>);
        for pair in comparison.lines(function) {
            let file = page.name(&pair.latest.file_name);
            if let Some((before, line)) = previous.zip(pair.new)
                && before.file == line.file
                && line.line.saturating_sub(before.line) <= SHOWN_GAP
            {
                let idle = (before.line.saturating_add(1)..line.line).filter(|_| before.line > 0);
                let texts = idle.filter_map(|number| Some((number, self.text(NEW, line, number, page)?)));
                rows.extend(texts.map(|(number, text)| LineChange {
                    file,
                    lines: [None, Some(number)],
                    text: Some(text),
                    costs: None,
                    inlined: None,
                }));
            }
            previous = pair.new.or(previous);
            let side = if pair.new.is_some() { NEW } else { OLD };
            let text = self.text(side, pair.latest, pair.latest.line, page);
            let sides = [pair.old, pair.new];
            let with_calls =
                [OLD, NEW].map(|side| Counts(sides[side].map(|line| inclusive(side, line)).unwrap_or_default()));
            let costs = Some([pair.costs().map(|costs| Counts(costs.into())), with_calls]);
            let inlined = comparison.inlined(&pair).map(|(name, count)| match count {
                1 => label(name, INLINED_WIDTH),
                _ => format!("{} and {} more", label(name, INLINED_WIDTH), count - 1),
            });
            rows.push(LineChange { file, lines: sides.map(|line| line.map(|line| line.line)), text, costs, inlined });
        }
        rows
    }

    /// A file that is gone or has changed since its run gives no text.
    fn text(
        &mut self,
        side: usize,
        &LineCost { file, ref file_name, .. }: &LineCost,
        line: u32,
        page: &mut PageData,
    ) -> Option<String> {
        let (sources, index) = (&self.sources.as_ref()?[side], line.checked_sub(1)?);
        let path = self.sides[side].run.profile.names.text(file);
        let lines = self.texts.entry((side, file)).or_insert_with(|| {
            sources.text(file).unwrap_or_else(|problem| {
                // The old source is expected to have changed.
                if side == NEW {
                    let name = page.name(file_name);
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

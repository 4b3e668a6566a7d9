//! The questions that can be asked of one run, each answered as a [`Document`].

mod calls;
mod disassembly;
mod flat;
mod memory;
mod records;
mod source;
mod tree;

pub use flat::Order;
pub(crate) use records::DATA_METRICS;
pub use tree::TreeLimits;

use crate::document::{Cell, Document, TableOf, Tone, grouped};
use crate::graph::Node;
use crate::names::{base_name, split_context};
use crate::paths::ShortPaths;
use crate::select::{Selector, no_match, suffix_note};
use crate::{CallGraph, Error, Grouping, Metric, Metrics, Run, reasons};
use callgraph::profile::{Function, FunctionIndex};

/// What all views have in common.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What a row stands for.
    pub grouping: Grouping,
    /// The metrics to show, of which the first orders the rows. If empty, each view chooses.
    pub events: Vec<String>,
    /// Whether a program will read the answer, and so wants every metric unless `events` names some.
    pub is_data: bool,
    /// The most rows to show.
    pub top: Option<usize>,
}

/// A function of the profile, with the node that it belongs to.
type Member<'a> = (usize, &'a Function);

/// A run, ready for questions.
pub struct Viewer<'a> {
    run: &'a Run,
    graph: CallGraph<'a>,
    all_metrics: Metrics,
    /// Never empty.
    metrics: Vec<Metric>,
    options: Options,
    paths: ShortPaths<'a>,
}

impl<'a> Viewer<'a> {
    /// Fails if `options` names an event that the run lacks.
    pub fn new(run: &'a Run, options: Options) -> Result<Self, Error> {
        let all_metrics = Metrics::new(&run.profile.events, &run.profile.formulas);
        let metrics = all_metrics.choose(&options.events, options.is_data)?;
        Ok(Self {
            run,
            graph: CallGraph::new(&run.profile, options.grouping),
            all_metrics,
            metrics,
            options,
            paths: ShortPaths::new(&run.profile),
        })
    }

    /// A document that opens with the run's name and totals.
    fn document(&'a self) -> Document<'a> {
        let (mut document, header) = (Document::default(), &self.run.profile.header);
        let mut files: Vec<_> = self.run.parts.iter().map(|part| part.path.display().to_string()).collect();
        files.dedup();
        let processes = crate::processes::tree(self.run);
        let (count, noun) =
            if processes.len() > 1 { (processes.len(), "processes") } else { (self.run.parts.len(), "parts") };
        let main =
            processes.first().and_then(|first| first.parts.last()).map(|&part| self.run.parts[part].path.display());
        let source = main.map(|path| path.to_string()).unwrap_or_default();
        let source = if count > 1 { format!("{source}, {count} {noun}") } else { source };
        document.heading(header.command.as_ref().map_or(source.clone(), |command| format!("{command}  ({source})")));
        for metric in &self.metrics {
            let meaning = metric.long_name.as_ref().map(|long| format!("  ({long})")).unwrap_or_default();
            let total = Cell::from(metric.value(&self.graph.totals));
            document.sentence(format!("Total {}: {}{meaning}", metric.name, total.show()), Tone::Plain);
            for part in reasons::parts(metric, &self.all_metrics).into_iter().flatten() {
                let (count, meaning) = (part.count(&self.graph.totals), part.long_name.as_deref().unwrap_or_default());
                let share = Cell::share(count, metric.count(&self.graph.totals));
                document.sentence(format!("{:>8} {}  ({meaning})", share.show(), part.name), Tone::Faint);
            }
        }
        document.fact("command", header.command.clone());
        document.fact("files", files);
        let totals = self.metrics.iter().map(|metric| (metric.name.clone(), metric.value(&self.graph.totals).into()));
        document.fact("totals", totals.collect::<serde_json::Map<_, _>>());
        self.run.warnings.iter().for_each(|warning| document.warn(warning.clone()));
        if self.graph.totals.iter().all(|&total| total == 0) {
            document.warn("the profile holds no cost; did the function to collect in ever run?".into());
        }
        document
    }

    /// What orders rows: the first metric's count.
    fn weight(&self, costs: &[u64]) -> u64 {
        self.metrics[0].count(costs)
    }

    /// Adds a column of costs for each metric, and for the first its share of the whole run.
    fn cost_columns<R: 'a>(
        &'a self,
        table: &mut TableOf<'a, R>,
        (heading, key): (&str, &str),
        cell: impl Fn(&R, &Metric) -> Cell<'a> + Clone + 'a,
    ) {
        for (place, metric) in self.metrics.iter().enumerate() {
            let (of_metric, total) = (cell.clone(), metric.count(&self.graph.totals));
            table.both(format!("{heading}{}", metric.name), format!("{key}.{}", metric.name), move |row| {
                of_metric(row, metric)
            });
            if place == 0 {
                let of_metric = cell.clone();
                table.shown("%", move |row| match of_metric(row, metric) {
                    Cell::Count(count) | Cell::AtMost(count) => Cell::share(count, total),
                    _ => Cell::Empty,
                });
            }
            if let Some(parts) = reasons::parts(metric, &self.all_metrics).filter(|_| !heading.starts_with("Incl")) {
                let of_metric = cell.clone();
                table.shown("Mostly", move |row| {
                    reasons::of_cost(parts.map(|part| match of_metric(row, part) {
                        Cell::Count(count) | Cell::AtMost(count) => count.into(),
                        _ => 0,
                    }))
                });
            }
        }
    }

    /// Adds the columns that say which node a row is about, after its name.
    fn place_columns<R: 'a>(&'a self, table: &mut TableOf<'a, R>, node: impl Fn(&R) -> usize + Copy + 'a) {
        let node = move |row: &R| &self.graph.nodes[node(row)];
        table.data("name", move |row| Cell::name(node(row).name));
        table.data("file", move |row| node(row).file.map(Cell::name));
        table.data("object", move |row| node(row).object.map(Cell::name));
        if matches!(self.options.grouping, Grouping::Function | Grouping::Name) {
            table.shown("Where", move |row| self.whereabouts(node(row)).map(Cell::name));
        }
    }

    /// The file of a function, or failing that its object.
    fn whereabouts(&self, node: &Node<'a>) -> Option<&'a str> {
        [node.file, node.object].into_iter().flatten().find(|&name| name != "???").map(|path| self.paths.get(path))
    }

    /// The heading of the column of names.
    fn noun(&self) -> &'static str {
        match self.options.grouping {
            Grouping::Function | Grouping::Name => "Function",
            Grouping::Class => "Class",
            Grouping::File => "File",
            Grouping::Object => "Object",
        }
    }

    /// The nodes that `pattern` matches, the costliest first.
    fn select(&self, pattern: &str, document: &mut Document) -> Result<Vec<usize>, Error> {
        let nodes = &self.graph.nodes;
        let selector = Selector::among(pattern, nodes.iter().filter(|node| node.has_run()).map(|node| node.name));
        let is_path = matches!(self.options.grouping, Grouping::File | Grouping::Object);
        let matches = |name| if is_path { selector.matches_path(name) } else { selector.matches(name) };
        let mut found: Vec<usize> =
            (0..nodes.len()).filter(|&node| nodes[node].has_run() && matches(nodes[node].name)).collect();
        if found.is_empty() {
            let names =
                nodes.iter().map(|node| if is_path { base_name(node.name) } else { split_context(node.name).0 });
            return Err(Error::Refused(no_match(&self.noun().to_lowercase(), pattern, names)));
        }
        if selector.is_suffix && !is_path {
            document.warn(suffix_note(pattern));
        }
        found.sort_by_key(|&node| (std::cmp::Reverse(self.weight(&nodes[node].inclusive)), nodes[node].name));
        Ok(found)
    }

    /// The functions of each of `nodes`.
    fn members(&self, nodes: &[usize]) -> Vec<Vec<Member<'a>>> {
        let places: rustc_hash::FxHashMap<usize, usize> = nodes.iter().copied().zip(0..).collect();
        let mut members = vec![Vec::new(); nodes.len()];
        for (function, index) in self.run.profile.functions.iter().zip((0..).map(FunctionIndex)) {
            if let Some(&place) = places.get(&self.graph.node_of(index)) {
                members[place].push((self.graph.node_of(index), function));
            }
        }
        members
    }

    /// Cuts `rows` down to the wanted number, and returns a sentence about the rest.
    fn cut<R>(&self, rows: &mut Vec<R>) -> Option<String> {
        cut(rows, self.options.top)
    }
}

/// Cuts `rows` down to `top`, and returns a sentence about the rest.
pub(crate) fn cut<R>(rows: &mut Vec<R>, top: Option<usize>) -> Option<String> {
    let rest = rows.len().checked_sub(top?).filter(|&rest| rest > 0)?;
    rows.truncate(rows.len() - rest);
    Some(format!("{} more; --top=all shows them.", grouped(rest as u128)))
}

/// `metric` of `costs`, marked if that is only an upper bound.
fn bounded<'a>(metric: &Metric, costs: &[u64], is_bound: bool) -> Cell<'a> {
    match metric.value(costs).into() {
        Cell::Count(count) if is_bound => Cell::AtMost(count),
        cell => cell,
    }
}

const BOUND_NOTE: &str =
    "≤ marks an upper bound in a cycle of calls; a profile made with --stacks=yes has exact costs for functions.";

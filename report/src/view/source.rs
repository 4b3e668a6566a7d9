//! Source text with the cost of each line.

use super::{Member, Viewer, bounded};
use crate::Error;
use crate::annotate::{Lookup, Sources};
use crate::document::{Cell, Document, TableOf, Tone, grouped};
use crate::graph::Edge;
use crate::paths::inline_site;
use crate::select::Selector;
use callgraph::profile::{Call, Costs, FunctionIndex, Name, Position};
use outfmt::add_costs;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// How many functions are annotated when none is named.
const COSTLIEST: usize = 5;
const TAB: usize = 8;

/// What happened at one place: a source line, or an instruction.
#[derive(Default)]
pub(super) struct Spot {
    pub own: Costs,
    /// By callee and caller.
    pub calls: BTreeMap<(usize, usize), Edge>,
    /// How much of `own` is the code of each library function that was inlined here.
    pub inlined: BTreeMap<Name, Costs>,
}

/// A row of a listing: a line or instruction, or something that it does.
#[derive(Default)]
pub(super) struct Row<'a> {
    pub line: Option<u32>,
    pub text: Option<String>,
    pub own: Option<Costs>,
    pub detail: Option<Detail<'a>>,
}

/// The calls from one place to a function, or that function's code if it was inlined there.
pub(super) struct Detail<'a> {
    function: &'a str,
    calls: Option<u64>,
    costs: Costs,
    is_bound: bool,
}

/// The spots of each file, by line.
type Files = FxHashMap<Name, BTreeMap<u32, Spot>>;

impl<'a> Viewer<'a> {
    /// Annotates the functions or else the files that `pattern` matches, or the costliest functions.
    pub fn source(&'a self, pattern: Option<&str>, context: u32, lookup: &Lookup) -> Result<Document<'a>, Error> {
        if !self.run.profile.has_lines {
            return Err(Error::Refused("the profile has no line numbers; profile with --dump-line=yes".into()));
        }
        let (mut document, sources) = (self.document(), Sources::new(&self.run.profile, lookup));
        let mut texts = FxHashMap::default();
        for (title, files) in self.subjects(pattern, &mut document)? {
            let mut files: Vec<_> = files.into_iter().collect();
            let weight = |spots: &BTreeMap<u32, Spot>| {
                spots.values().map(|spot| u128::from(self.weight(&spot.own))).sum::<u128>()
            };
            files.sort_by_cached_key(|(file, spots)| (Reverse(weight(spots)), *file));
            for (file, spots) in files {
                let path = self.run.profile.names.text(file);
                let text = texts.entry(file).or_insert_with(|| sources.text(file).map(Rc::new)).clone();
                document.heading(title.map_or(path.into(), |title| format!("{title} in {path}")));
                if let Err(reason) = &text {
                    document.warn(format!("no source text: {reason}"));
                }
                let rows = self.source_rows(spots, text.as_deref().map_or(&[], Vec::as_slice), context);
                let mut table = TableOf::new("lines", rows);
                table.data("function", move |_| title.map(Cell::name)).data("file", move |_| Cell::name(path));
                self.listing_columns(&mut table, |row| row);
                table.both("Line", "line", |row| row.line.map(|line| Cell::Number(line.into())));
                self.text_columns(&mut table, "Source", |row| row);
                document.table(table);
            }
        }
        Ok(document)
    }

    /// What to annotate, each with the name of its function unless it is a whole file.
    fn subjects(&self, pattern: Option<&str>, document: &mut Document) -> Result<Vec<(Option<&'a str>, Files)>, Error> {
        let mut nodes = match pattern.map(|pattern| (pattern, self.select(pattern, document))) {
            Some((_, Ok(nodes))) => nodes,
            Some((pattern, Err(no_function))) => {
                return Ok(vec![(None, self.whole_files(pattern).ok_or(no_function)?)]);
            }
            None => self.costliest_with_source()?,
        };
        if let Some(rest) = self.cut(&mut nodes) {
            document.warn(format!("functions that match: {rest}"));
        }
        let subjects = nodes.iter().zip(self.members(&nodes));
        Ok(subjects
            .map(|(&node, members)| (Some(self.graph.nodes[node].name), self.gather(members, |_| true)))
            .collect())
    }

    fn whole_files(&self, pattern: &str) -> Option<Files> {
        let (selector, profile) = (Selector::new(pattern), &self.run.profile);
        let wanted: FxHashSet<Name> =
            profile.names.iter().filter(|(_, text)| selector.matches_path(text)).map(|(name, _)| name).collect();
        let members = (0..).map(|index| self.graph.node_of(FunctionIndex(index))).take(profile.functions.len());
        Some(self.gather(members.zip(&profile.functions).collect(), |file| wanted.contains(&file)))
            .filter(|files| !files.is_empty())
    }

    fn costliest_with_source(&self) -> Result<Vec<usize>, Error> {
        let nodes = &self.graph.nodes;
        let mut found: Vec<usize> = (0..nodes.len()).filter(|&node| nodes[node].file != Some("???")).collect();
        found.retain(|&node| self.weight(&nodes[node].own) > 0);
        found.sort_by_key(|&node| (Reverse(self.weight(&nodes[node].own)), nodes[node].name));
        found.truncate(COSTLIEST);
        if found.is_empty() {
            Err(Error::Refused("no function has a source file; build with -g".into()))
        } else {
            Ok(found)
        }
    }

    /// Library code that was inlined counts for the user's line, unless it is the library's file that is wanted.
    fn gather(&self, functions: Vec<Member>, wanted: impl Fn(Name) -> bool) -> Files {
        fn spot(files: &mut Files, (file, line): (Name, u32)) -> &mut Spot {
            files.entry(file).or_default().entry(line).or_default()
        }
        let mut files = Files::default();
        for (caller, function) in functions {
            let place = |at: Position| match inline_site(&self.run.profile, function, at).filter(|it| wanted(it.file)) {
                Some(site) => Some(((site.file, site.line), Some(site.function))),
                None => wanted(at.file).then_some(((at.file, at.line), None)),
            };
            for line in &function.lines {
                let Some((at, inlined)) = place(line.position) else { continue };
                let spot = spot(&mut files, at);
                add_costs(&mut spot.own, &line.costs);
                inlined.into_iter().for_each(|name| add_costs(spot.inlined.entry(name).or_default(), &line.costs));
            }
            for (call, (at, _)) in function.calls.iter().filter_map(|call| Some((call, place(call.site)?))) {
                self.add_call(spot(&mut files, at), caller, call);
            }
        }
        files
    }

    pub(super) fn add_call(&self, spot: &mut Spot, caller: usize, call: &Call) {
        let callee = self.graph.node_of(call.callee);
        let edge = spot.calls.entry((callee, caller)).or_insert(Edge { caller, callee, count: 0, costs: Costs::new() });
        edge.count = edge.count.saturating_add(call.count);
        add_costs(&mut edge.costs, &call.costs);
    }

    /// The row of a spot itself, then one for each function that was inlined there, and each that it calls.
    pub(super) fn spot_rows(&self, row: Row<'a>, spot: Spot) -> impl Iterator<Item = Row<'a>> {
        let inlined = spot.inlined.into_iter().map(|(name, costs)| Detail {
            function: self.run.profile.names.text(name),
            calls: None,
            costs,
            is_bound: false,
        });
        let mut details: Vec<_> = inlined.collect();
        details.sort_by_key(|detail| Reverse(self.weight(&detail.costs)));
        for edges in spot.calls.into_values().collect::<Vec<_>>().chunk_by(|a, b| a.callee == b.callee) {
            let (callee, mut costs) = (&self.graph.nodes[edges[0].callee], Costs::new());
            edges.iter().for_each(|edge| add_costs(&mut costs, &self.graph.edge_costs(edge)));
            crate::graph::cap(&mut costs, &callee.inclusive);
            let calls = Some(edges.iter().fold(0, |sum: u64, edge| sum.saturating_add(edge.count)));
            let is_bound = edges.iter().any(|edge| self.graph.is_edge_bound(edge));
            details.push(Detail { function: callee.name, calls, costs, is_bound });
        }
        let line = row.line;
        let details = details.into_iter().map(move |detail| Row { line, detail: Some(detail), ..Row::default() });
        std::iter::once(Row { own: Some(spot.own).filter(|own| !own.is_empty()), ..row }).chain(details)
    }

    fn source_rows(&self, mut spots: BTreeMap<u32, Spot>, text: &[String], context: u32) -> Vec<Row<'a>> {
        let mut lines: BTreeSet<u32> = spots.keys().copied().collect();
        let mut next = 1;
        for &line in spots.keys().filter(|&&line| line > 0) {
            let end = line.saturating_add(context).min(text.len() as u32);
            lines.extend(line.saturating_sub(context).max(next)..=end);
            next = end + 1;
        }
        let (mut rows, mut previous) = (Vec::new(), None);
        for line in lines {
            if previous.replace(line).is_some_and(|previous| line > previous + 1)
                && !text.is_empty()
                && !self.options.is_data
            {
                rows.push(Row { text: Some("…".into()), ..Row::default() });
            }
            let row =
                Row { line: Some(line), text: text.get((line as usize).wrapping_sub(1)).cloned(), ..Row::default() };
            rows.extend(self.spot_rows(row, spots.remove(&line).unwrap_or_default()));
        }
        rows
    }

    /// Adds the columns of self cost, and for programs those of calls.
    pub(super) fn listing_columns<R: 'a>(&'a self, table: &mut TableOf<'a, R>, row: for<'r> fn(&'r R) -> &'r Row<'a>) {
        self.cost_columns(table, ("", "self"), move |r, metric| {
            row(r).own.as_ref().map(|own| metric.value(own).into()).into()
        });
        for metric in &self.metrics {
            let inclusive = move |r: &R| row(r).detail.as_ref().map(|it| Cell::from(metric.value(&it.costs)));
            table.data(format!("inclusive.{}", metric.name), inclusive);
        }
        let function = move |r: &R, is_call| {
            row(r).detail.as_ref().filter(|it| it.calls.is_some() == is_call).map(|it| it.function)
        };
        table.data("callee", move |r| function(r, true).map(Cell::name));
        table.data("calls", move |r| row(r).detail.as_ref().and_then(|it| it.calls).map(Cell::Count));
        table.data("inlined", move |r| function(r, false).map(Cell::name));
    }

    /// Adds the column of text, in which people also read of calls.
    pub(super) fn text_columns<R: 'a>(
        &'a self,
        table: &mut TableOf<'a, R>,
        heading: &str,
        row: for<'r> fn(&'r R) -> &'r Row<'a>,
    ) {
        table.data("text", move |r| row(r).text.clone().map(|text| Cell::Code(text.into(), Tone::Plain)));
        table.shown(heading, move |r| match row(r) {
            Row { detail: Some(Detail { function, calls, costs, is_bound }), .. } => {
                let cost = format!("{} {}", bounded(&self.metrics[0], costs, *is_bound).show(), self.metrics[0].name);
                let words = match *calls {
                    Some(count) => format!("  → {cost} in {}× ", grouped(count.into())),
                    None => format!("  ↳ {cost} of it inlined from "),
                };
                Some(Cell::Phrase(words, function, String::new(), Tone::Notable))
            }
            Row { text, own, .. } => {
                let tone = if own.is_some() { Tone::Plain } else { Tone::Faint };
                text.as_deref().map(|text| Cell::Code(without_tabs(text).into(), tone))
            }
        });
    }
}

fn without_tabs(text: &str) -> String {
    let (mut expanded, mut column) = (String::new(), 0);
    for character in text.trim_end().chars() {
        let (character, count) = if character == '\t' { (' ', TAB - column % TAB) } else { (character, 1) };
        expanded.extend(std::iter::repeat_n(character, count));
        column += count;
    }
    expanded
}

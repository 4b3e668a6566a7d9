//! A comparison as a document: totals, limits, and the functions and lines that account for the change.

use super::limit::change_columns;
use super::{Comparison, FunctionPair, Limit, LinePair, Verdict, growth};
use crate::document::{Cell, Document, TableOf, Tone};
use crate::select::suffix_note;
use crate::view::cut;
use crate::{Error, Metric, reasons};
use std::collections::BTreeSet;

/// A comparison, held against limits.
pub struct Judgement<'a> {
    pub(crate) comparison: &'a Comparison,
    verdicts: Vec<Verdict>,
    warnings: Vec<String>,
    /// Never empty. The first one orders the rows.
    metrics: Vec<Metric>,
}

impl<'a> Judgement<'a> {
    /// Explains `events`; if there are none, the first event that is over its limit.
    pub fn new(comparison: &'a Comparison, limits: &[Limit], events: &[String], is_data: bool) -> Result<Self, Error> {
        if !limits.is_empty() && comparison.totals().iter().any(|totals| totals.iter().all(|&total| total == 0)) {
            return Err(Error::Refused("a profile holds no cost; did the function to collect in ever run?".into()));
        }
        let verdicts = limits.iter().map(|limit| limit.judge(comparison)).collect::<Result<Vec<_>, _>>()?.concat();
        let mut metrics = comparison.metrics.choose(events, is_data)?;
        let decisive =
            verdicts.iter().find(|verdict| !verdict.passed).or(verdicts.first()).filter(|_| events.is_empty());
        if let Some(metric) = decisive.and_then(|verdict| comparison.metrics.get(&verdict.event)) {
            metrics.retain(|other| is_data && other != metric);
            metrics.insert(0, metric.clone());
        }
        let patterns = limits.iter().filter_map(|limit| limit.function.as_deref());
        let suffixes = patterns.filter(|pattern| comparison.selector(pattern).is_suffix).map(suffix_note);
        let model = comparison.cycle_model_change().map(|change| change + ", so a change of Cy may be the model's");
        let warnings = suffixes.chain(model).collect();
        Ok(Self { comparison, verdicts, warnings, metrics })
    }

    /// Whether every cost is within its limit.
    pub fn passed(&self) -> bool {
        self.verdicts.iter().all(|verdict| verdict.passed)
    }

    /// Each cost that was held against a limit.
    pub fn verdicts(&self) -> &[Verdict] {
        &self.verdicts
    }

    /// What the change is explained in.
    pub fn metric(&self) -> &Metric {
        &self.metrics[0]
    }

    /// The document, with at most `top` functions and as many lines.
    pub fn document(&'a self, top: Option<usize>) -> Document<'a> {
        let mut document = Document::default();
        document.fact("passed", self.passed());
        document.table(self.totals_table());
        let reason =
            self.comparison.growth_of_parts(self.metric(), self.comparison.totals()).and_then(reasons::sentence);
        reason.into_iter().for_each(|reason| document.sentence(reason, Tone::Plain));

        let changes = |costs: [&[u64]; 2]| self.metrics.iter().any(|metric| growth(metric, costs) != 0);
        let size = |costs: [&[u64]; 2]| -growth(self.metric(), costs).abs();
        let mut functions: Vec<_> = self.comparison.functions().filter(|pair| changes(pair.own())).collect();
        functions.sort_by_cached_key(|pair| size(pair.own()));
        let (mut lines, mut guessed) = (Vec::new(), BTreeSet::new());
        for function in &functions {
            let alignment = self.comparison.align(function);
            let changed = alignment.pairs.into_iter().filter(|line| line.latest.line > 0 && changes(line.costs()));
            lines.extend(changed.map(|line| (*function, line)));
            guessed.extend(alignment.guessed);
        }
        self.warnings.iter().cloned().chain(guess_warning(&guessed)).for_each(|warning| document.warn(warning));
        lines.sort_by_cached_key(|(_, line)| size(line.costs()));

        let name = &self.metric().name;
        if functions.is_empty() {
            document.sentence(format!("No function's {name} has changed."), Tone::Plain);
        } else {
            document.heading(format!("Self {name} by function"));
        }
        let rest = cut(&mut functions, top);
        document.table(self.functions_table(functions));
        rest.into_iter().for_each(|rest| document.sentence(rest, Tone::Faint));
        if !lines.is_empty() {
            document.heading(format!("Self {name} by line"));
        }
        let rest = cut(&mut lines, top);
        document.table(self.lines_table(lines));
        rest.into_iter().for_each(|rest| document.sentence(rest, Tone::Faint));

        if !self.verdicts.is_empty() {
            document.heading("Limits");
        }
        document.table(self.limits_table());
        document
    }

    fn totals_table(&'a self) -> TableOf<'a, &'a Metric> {
        let (all, totals) = (&self.comparison.metrics, self.comparison.totals());
        let derived = self.metrics.iter().filter(|metric| !all.counted().contains(metric) && metric.per.is_none());
        let mut table = TableOf::new("totals", all.counted().iter().chain(derived).collect());
        table.both("Total", "event", |&metric| Cell::word(&metric.name));
        change_columns(&mut table, move |metric| totals.map(|costs| Some(metric.count(costs))));
        table.data("old", move |metric| Cell::Count(metric.count(totals[0])));
        table.data("new", move |metric| Cell::Count(metric.count(totals[1])));
        table
    }

    /// Adds the first metric before and after for people, and all metrics for programs.
    fn cost_columns<R: 'a>(
        &'a self,
        table: &mut TableOf<'a, R>,
        costs: impl Fn(&R) -> [Option<&'a [u64]>; 2] + Copy + 'a,
    ) {
        change_columns(table, move |row| costs(row).map(|side| side.map(|costs| self.metric().count(costs))));
        table.shown("Mostly", move |row| {
            let growths = self.comparison.growth_of_parts(self.metric(), costs(row).map(Option::unwrap_or_default));
            growths.and_then(reasons::of_change).map(Cell::word)
        });
        for metric in &self.metrics[1..] {
            let sides = move |row: &R| costs(row).map(Option::unwrap_or_default);
            table.shown(&metric.name, move |row| Cell::Growth(growth(metric, sides(row))));
        }
        for (side, key) in ["old", "new"].into_iter().enumerate() {
            for metric in &self.metrics {
                table.data(format!("{key}.{}", metric.name), move |row| {
                    costs(row)[side].map(|costs| metric.value(costs).into())
                });
            }
        }
    }

    fn functions_table(&'a self, rows: Vec<FunctionPair<'a>>) -> TableOf<'a, FunctionPair<'a>> {
        let mut table = TableOf::new("functions", rows);
        self.cost_columns(&mut table, |pair| [pair.old, pair.new].map(|side| side.map(|function| &*function.own)));
        table.shown("Incl.", |pair| {
            let [own, inclusive] = [pair.own(), pair.inclusive()].map(|costs| growth(self.metric(), costs));
            (inclusive != own && inclusive != 0).then_some(Cell::Growth(inclusive))
        });
        table.shown("Calls", |pair| {
            let [old, new] = [pair.old, pair.new].map(|side| i128::from(side.map_or(0, |function| function.calls)));
            (old != new).then_some(Cell::Growth(new - old))
        });
        table.both("Function", "name", |pair| Cell::name(&pair.latest.name));
        table.both("Was", "old_name", |pair| pair.old_name().map(Cell::name));
        table.shown("Where", |pair| pair.latest.whereabouts().map(Cell::name));
        table.data("file", |pair| Cell::name(&pair.latest.file)).data("object", |pair| Cell::name(&pair.latest.object));
        table.data("old_calls", |pair| pair.old.map(|function| Cell::Count(function.calls)));
        table.data("new_calls", |pair| pair.new.map(|function| Cell::Count(function.calls)));
        table
    }

    fn lines_table(
        &'a self,
        rows: Vec<(FunctionPair<'a>, LinePair<'a>)>,
    ) -> TableOf<'a, (FunctionPair<'a>, LinePair<'a>)> {
        let mut table = TableOf::new("lines", rows);
        self.cost_columns(&mut table, |(_, pair)| [pair.old, pair.new].map(|side| side.map(|line| &*line.costs)));
        table.both("Function", "name", |(function, _)| Cell::name(&function.latest.name));
        table.shown("Line", |(_, pair)| {
            let moved = pair.old.filter(|old| old.line != pair.latest.line).map(|old| format!(" (was {})", old.line));
            Cell::name(format!("{}:{}{}", pair.latest.file_name, pair.latest.line, moved.unwrap_or_default()))
        });
        table.shown("With inlined", |(_, pair)| {
            let (name, count) = self.comparison.inlined(pair).unwrap_or_default();
            let more = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
            (count > 0).then_some(Cell::Phrase(String::new(), name, more, Tone::Faint))
        });
        table.data("inlined", |(_, pair)| self.comparison.inlined(pair).map(|(name, _)| Cell::name(name)));
        table.data("file", |(_, pair)| Cell::name(&*pair.latest.file_name));
        table.data("old_line", |(_, pair)| pair.old.map(|line| Cell::Number(line.line.into())));
        table.data("new_line", |(_, pair)| pair.new.map(|line| Cell::Number(line.line.into())));
        table
    }

    fn limits_table(&'a self) -> TableOf<'a, &'a Verdict> {
        let mut table = TableOf::new("limits", self.verdicts.iter().collect());
        table.both("Function", "name", |&verdict| verdict.function.as_ref().map(Cell::name));
        table.both("Event", "event", |&verdict| Cell::word(&verdict.event));
        change_columns(&mut table, |verdict| [Some(verdict.old), Some(verdict.new)]);
        table.data("old", |verdict| Cell::Count(verdict.old)).data("new", |verdict| Cell::Count(verdict.new));
        table.both("Limit", "limit", |&verdict| Cell::word(&verdict.limit));
        table.shown("Result", |verdict| verdict.cell()).data("passed", |verdict| Cell::Flag(verdict.passed));
        table
    }
}

fn guess_warning(files: &BTreeSet<&str>) -> Option<String> {
    const NAMED: usize = 3;
    let more = if files.len() > NAMED { format!(" and {} more files", files.len() - NAMED) } else { String::new() };
    let names = files.iter().take(NAMED).copied().collect::<Vec<_>>().join(", ");
    (!files.is_empty()).then(|| {
        format!(
            "which lines of {names}{more} are the same is a guess from their costs, for want of the text of both \
             versions; --search FOLDER finds sources that have moved"
        )
    })
}

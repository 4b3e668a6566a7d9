//! What a run holds beside its functions: parts, data and the timeline.

use super::Viewer;
use crate::document::{Cell, Document, TableOf, Tone};
use crate::{Error, Metric};
use std::cmp::Reverse;

/// What the table of data shows unless told otherwise, as far as the profile has it.
pub const DATA_METRICS: [&str; 7] = ["D1m", "DLm", "D1cold", "D1capacity", "D1conflict", "DTLBm", "Dsplit"];

impl<'a> Viewer<'a> {
    /// The parts, threads and processes of the run.
    pub fn parts(&'a self) -> Document<'a> {
        let number = |number: Option<u32>| number.map(|number| Cell::Number(number.into()));
        let mut table = TableOf::new("parts", self.run.parts.iter().collect());
        self.cost_columns(&mut table, ("", "self"), |part, metric| metric.value(&part.totals).into());
        table.both("Process", "pid", move |part| number(part.header.pid));
        table.both("Part", "part", move |part| number(part.header.part));
        table.both("Thread", "thread", move |part| number(part.header.thread));
        table.both("Trigger", "trigger", |&part| {
            part.header.descriptions.iter().find(|(key, _)| key == "Trigger").map(|(_, trigger)| Cell::name(trigger))
        });
        table.data("command", |&part| part.header.command.as_ref().map(Cell::name));
        table.both("File", "file", |part| Cell::name(part.path.display().to_string()));
        let mut document = self.document();
        document.table(table);
        document
    }

    /// The processes of the run, each below the one that started it.
    pub fn processes(&'a self) -> Document<'a> {
        let number = |number: Option<u32>| number.map(|number| Cell::Number(number.into()));
        let mut table = TableOf::new("processes", crate::processes::tree(self.run));
        self.cost_columns(&mut table, ("Self ", "self"), |process, metric| metric.value(&process.own).into());
        self.cost_columns(&mut table, ("Incl. ", "inclusive"), |process, metric| {
            metric.value(&process.inclusive).into()
        });
        table.both("Process", "pid", move |process| number(process.pid));
        table.shown("Command", |it| Cell::Code(format!("{}{}", "  ".repeat(it.depth), it.command).into(), Tone::Plain));
        table.data("parent", move |process| number(process.parent));
        table.data("depth", |process| Cell::Number(process.depth as u64));
        table.data("command", |process| Cell::name(process.command));
        let mut document = self.document();
        document.table(table);
        document
    }

    /// Misses by the data that they touched.
    pub fn data(&'a mut self) -> Result<Document<'a>, Error> {
        let data = &self.run.profile.data;
        if data.is_empty() {
            return Err(Error::Refused("the profile has no costs by data; profile with --data-sim=yes".into()));
        }
        if self.options.events.is_empty() {
            self.metrics = self.data_metrics();
        }
        let mut rows: Vec<_> = data.iter().collect();
        rows.sort_by_key(|piece| (Reverse(self.weight(&piece.costs)), &piece.name));
        let rest = self.cut(&mut rows);

        let mut table = TableOf::new("data", rows);
        self.cost_columns(&mut table, ("", "self"), |piece, metric| metric.value(&piece.costs).into());
        table.both("Bytes", "bytes", |piece| (piece.bytes > 0).then_some(Cell::Count(piece.bytes)));
        table.both("Blocks", "blocks", |piece| Cell::Count(piece.blocks));
        table.both("Kind", "kind", |piece| Cell::word(outfmt::data_kind_name(piece.kind)));
        table.both("Data", "name", |&piece| Cell::name(&piece.name));
        let mut document = self.document();
        document.table(table);
        rest.into_iter().for_each(|rest| document.sentence(rest, Tone::Faint));
        Ok(document)
    }

    /// The usual metrics for data. A program also gets each event that some piece has.
    fn data_metrics(&self) -> Vec<Metric> {
        let mut metrics: Vec<Metric> =
            DATA_METRICS.iter().filter_map(|name| self.all_metrics.get(name)).cloned().collect();
        let wants_all = self.options.is_data || metrics.is_empty();
        for metric in self.all_metrics.counted().iter().filter(|_| wants_all) {
            if !metrics.contains(metric) && self.run.profile.data.iter().any(|piece| metric.count(&piece.costs) > 0) {
                metrics.push(metric.clone());
            }
        }
        if metrics.is_empty() { self.metrics.clone() } else { metrics }
    }

    /// The events of each interval, with the function that ran most in it.
    pub fn timeline(&'a self) -> Result<Document<'a>, Error> {
        let profile = &self.run.profile;
        let refusal = || Error::Refused("the profile has no timeline; profile with --timeline=INSTRUCTIONS".into());
        let timeline = profile.timeline.as_ref().ok_or_else(refusal)?;
        let mut rows: Vec<_> = timeline.samples.iter().collect();
        let rest = self.cut(&mut rows);

        let mut table = TableOf::new("samples", rows);
        table.both("Until", "end", |sample| Cell::Count(sample.end));
        self.cost_columns(&mut table, ("", "self"), |sample, metric| metric.value(&sample.costs).into());
        table.both("Mostly in", "function", |sample| {
            Cell::name(self.graph.nodes[self.graph.node_of(sample.function)].name)
        });
        let mut document = self.document();
        if self.run.parts.iter().any(|part| part.header.pid != self.run.parts[0].header.pid) {
            document.warn(
                "each process counts its own instructions, so their samples interleave; choose one with --pid".into(),
            );
        }
        document.fact("interval", timeline.interval);
        document.table(table);
        rest.into_iter().for_each(|rest| document.sentence(rest, Tone::Faint));
        Ok(document)
    }
}

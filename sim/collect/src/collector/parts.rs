//! Ending a part: dumping its costs as profiles, or throwing them away.

use super::Collector;
use crate::Attribution;
use crate::catalog::Naming;
use crate::ledger::{self, Entry, Jump};
use crate::tallies::{Tally, expand};
use callgraph::profile::{Header, Profile, Timeline};
use callgraph::{Builder, Harvest, Partition, Payer, Rows};
use events::Failure;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// The running sums of a process.
#[derive(Debug)]
pub struct Parts {
    /// The number of the current part.
    pub number: u32,
    /// From the basic blocks at the last dump to all that are in no tally.
    blocks: FxHashMap<Partition, Range<u64>>,
    dumped: Vec<u64>,
    zeroed: Vec<u64>,
    /// What was collected without being added to the graph's totals.
    pub outside_calls: Vec<u64>,
}

impl Parts {
    pub fn new(events: usize) -> Self {
        let zeros = || vec![0; events];
        Self { number: 1, blocks: FxHashMap::default(), dumped: zeros(), zeroed: zeros(), outside_calls: zeros() }
    }

    pub fn add_blocks(&mut self, partition: Partition, blocks: u64) {
        self.blocks.entry(partition).or_default().end += blocks;
    }

    fn take_blocks(&mut self, partition: Partition) -> Range<u64> {
        let blocks = self.blocks.entry(partition).or_default();
        std::mem::replace(blocks, blocks.end..blocks.end)
    }
}

/// One partition's share of a part.
#[derive(Default)]
struct Share {
    harvest: Harvest,
    tallies: Vec<Tally>,
    entries: Vec<Entry>,
}

impl Collector {
    /// All that the process has collected of one event, whether or not it was since dumped or zeroed.
    pub(super) fn running_total(&self, event: usize) -> u64 {
        self.graph.collected(event) + self.parts.outside_calls[event]
    }

    /// The costs of the current part.
    pub(super) fn costs_so_far(&self) -> Vec<u64> {
        let gone = |event| self.parts.dumped[event] + self.parts.zeroed[event];
        (0..self.shared.columns.count()).map(|event| self.running_total(event).saturating_sub(gone(event))).collect()
    }

    /// Takes the collected tallies of one partition, or of all.
    fn take_tallies(&mut self, only: Option<Partition>) -> Vec<Tally> {
        self.routes.clear();
        self.counters.book(&self.traces, &mut self.ledger);
        self.sifted.iter_mut().for_each(|sifted| sifted.book(&self.traces, &mut self.ledger));
        let mut tallies = self.tallies.drain(|payer| is_in(&self.graph, payer, only));
        for Tally { key, count } in &tallies {
            let blocks = count * self.traces.path(key.exit as usize).blocks();
            self.parts.add_blocks(self.graph.partition_of(key.payer), blocks);
        }
        tallies.retain(|tally| tally.key.collected);
        tallies
    }

    /// Moves all tallies to the ledger, which does not depend on traces.
    pub(super) fn book_tallies(&mut self) {
        let mut tallies = self.take_tallies(None);
        expand(&mut tallies, &self.traces, &self.shared.columns, &mut self.ledger, self.jumps.as_mut());
    }

    /// Clears the costs of one partition, or of all.
    pub fn zero(&mut self, only: Option<Partition>) {
        self.book_evictions();
        self.graph.zero(only);
        let mut tallies = self.take_tallies(only);
        expand(&mut tallies, &self.traces, &self.shared.columns, &mut self.parts.zeroed, None);
        let (entries, rows) = self.ledger.drain(|payer| is_in(&self.graph, payer, only));
        entries.iter().for_each(|entry| entry.book(&rows, &mut self.parts.zeroed));
        self.jumps.as_mut().map(|jumps| jumps.drain(|payer| is_in(&self.graph, payer, only)));
        self.data.as_mut().map(|data| data.drain(only, &mut self.catalog));
    }

    /// Ends the part in one partition, or in all.
    pub fn dump(&mut self, trigger: &str, only: Option<Partition>) -> Result<(), Failure> {
        self.write_part(trigger, only, false)
    }

    pub(super) fn dump_last(&mut self) -> Result<(), Failure> {
        self.write_part("Program termination", None, true)?;
        self.shared.output.borrow_mut().finished(self.pid, &self.parts.dumped)
    }

    /// Has another thread find the lines of the traces defined since the last time.
    pub(super) fn prefetch_lines(&mut self) {
        if self.options().dump_line {
            let new = std::mem::replace(&mut self.traces_with_lines, self.traces.trace_count())..;
            let places = self.traces.starts()[new].iter().map(|start| start.place);
            self.shared.library.prefetch_lines(self.catalog.with_large_line_tables(places));
        }
    }

    fn write_part(&mut self, trigger: &str, only: Option<Partition>, last: bool) -> Result<(), Failure> {
        self.prefetch_lines();
        let (shares, rows) = self.take_shares(only, last);
        let mut closing = if last { self.closing_descriptions() } else { Vec::new() };
        for (partition, share) in shares {
            let mut header = self.header(trigger, partition);
            header.descriptions.append(&mut closing);
            let profile = self.build(header, partition, share, &rows);
            let mut totals = vec![0; profile.events.len()];
            profile.functions.iter().flat_map(|it| &it.lines).for_each(|line| ledger::add(&mut totals, &line.costs));
            ledger::add(&mut self.parts.dumped, &totals);
            ledger::add(&mut self.shared.totals.borrow_mut(), &totals);
            self.shared.output.borrow_mut().part(profile, last)?;
        }
        self.parts.number += 1;
        Ok(())
    }

    /// Takes all costs of a part. There is at least one share.
    fn take_shares(&mut self, only: Option<Partition>, last: bool) -> (BTreeMap<Partition, Share>, Rows) {
        self.book_evictions();
        let harvests =
            if last { self.graph.harvest_last(self.executed) } else { self.graph.harvest(only, self.executed) };
        let mut shares: BTreeMap<_, _> =
            harvests.into_iter().map(|(key, harvest)| (key, Share { harvest, ..Share::default() })).collect();
        for tally in self.take_tallies(only) {
            shares.entry(self.graph.partition_of(tally.key.payer)).or_default().tallies.push(tally);
        }
        let (mut entries, rows) = self.ledger.drain(|payer| is_in(&self.graph, payer, only));
        entries.sort_unstable();
        for entry in entries {
            shares.entry(self.graph.partition_of(entry.payer)).or_default().entries.push(entry);
        }
        if shares.is_empty() {
            shares.insert(only.unwrap_or(self.graph.first_partition()), Share::default());
        }
        (shares, rows)
    }

    fn build(&mut self, header: Header, partition: Partition, mut share: Share, rows: &Rows) -> Profile {
        let (options, columns) = (&self.shared.options, &self.shared.columns);
        let profile = Profile {
            header,
            events: columns.events.clone(),
            has_addresses: options.dump_instr,
            has_lines: options.dump_line,
            timeline: options.timeline.map(|interval| Timeline { interval: interval.get(), samples: Vec::new() }),
            data: self.data.as_mut().map_or_else(Vec::new, |data| data.drain(Some(partition), &mut self.catalog)),
            ..Profile::default()
        };
        let mut naming = Naming::new(&mut self.catalog);
        let mut builder = Builder::new(&self.graph, &mut naming, profile);
        expand(&mut share.tallies, &self.traces, columns, &mut builder, self.jumps.as_mut());
        share.entries.iter().for_each(|entry| entry.book(rows, &mut builder));
        let jumps =
            self.jumps.iter_mut().flat_map(|jumps| jumps.drain(|payer| is_in(&self.graph, payer, Some(partition))));
        for Jump { payer, site, target, taken, executed } in jumps {
            builder.add_jump(payer, site, target, taken, executed);
        }
        let profile = builder.finish(share.harvest);
        Profile { builds: naming.builds(), ..profile }
    }

    fn header(&mut self, trigger: &str, partition: Partition) -> Header {
        let blocks = self.parts.take_blocks(partition);
        let options = self.options();
        let tracks_calls = options.attribution == Attribution::Calls;
        let mut descriptions = Vec::new();
        let mut describe = |key: &str, value: String| descriptions.push((key.to_owned(), value));
        let caches = options.caches.map(|caches| caches.geometry);
        let levels = [caches.map(|it| it.i1), caches.map(|it| it.d1), caches.map(|it| it.ll)];
        for (key, level) in ["I1 cache", "D1 cache", "LL cache"].into_iter().zip(levels) {
            if tracks_calls || level.is_some() {
                describe(key, level.map(|level| level.description()).unwrap_or_default());
            }
        }
        if let Some(middle) = caches.and_then(|caches| caches.ml) {
            describe("ML cache", middle.description());
        }
        for (key, tlb) in options.tlbs.iter().flat_map(|it| [("ITLB", it.itlb), ("DTLB", it.dtlb), ("STLB", it.stlb)]) {
            describe(key, tlb.description());
        }
        if tracks_calls {
            describe("Timerange", format!("Basic block {} - {}", blocks.start, blocks.end));
            describe("Trigger", trigger.to_owned());
        }
        let (pid, command, part) = (Some(self.pid.0), Some(self.command.clone()), Some(self.parts.number));
        let thread = (partition != Partition::ALL).then_some(partition.0);
        Header { pid, command, part, thread, descriptions, ..Header::default() }
    }
}

fn is_in(graph: &callgraph::Graph, payer: Payer, only: Option<Partition>) -> bool {
    only.is_none_or(|only| graph.partition_of(payer) == only)
}

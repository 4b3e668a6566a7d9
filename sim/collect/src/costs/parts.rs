//! Ending a *part*, the costs between two dumps: making profiles of them, or throwing them away.

use super::attribution::{Costs, is_in};
use super::exits::ExitCount;
use super::expansion::Expansion;
use super::jumps::Jump;
use super::table::Entry;
use crate::code::{Catalog, Naming, Traces};
use crate::columns::{Columns, add_row};
use crate::models::{Models, Sites};
use crate::options::Attribution;
use callgraph::extras::Kinship;
use callgraph::profile::{Header, Profile, Timeline};
use callgraph::{Builder, Harvest, Partition, Rows};
use events::{Failure, Pid};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// What a process's earlier parts have held, and what the headers of its profiles say.
#[derive(Debug)]
pub struct Parts {
    pub pid: Pid,
    pub command: String,
    pub kinship: Kinship,
    /// The number of the current part.
    pub number: u32,
    /// The sum of all parts that were written.
    pub dumped: Vec<u64>,
    zeroed: Vec<u64>,
    /// The basic blocks of each partition at its last dump.
    blocks: FxHashMap<Partition, u64>,
}

/// What the end of a part reads and empties.
pub struct Ending<'a> {
    /// The partition whose part ends, or `None` for all.
    pub only: Option<Partition>,
    pub costs: &'a mut Costs,
    pub models: &'a mut Models,
    pub catalog: &'a mut Catalog,
    pub traces: &'a Traces,
    pub sites: &'a Sites,
    pub columns: &'a Columns,
    /// Instructions that the process has executed.
    pub executed: u64,
}

/// One partition's share of a part. Both lists are in the order of the payers that are shown.
#[derive(Default)]
struct Share {
    harvest: Harvest,
    exit_counts: Vec<ExitCount>,
    entries: Vec<Entry>,
}

impl Parts {
    pub fn new(pid: Pid, command: String, events: usize) -> Self {
        Self {
            pid,
            command,
            kinship: Kinship::default(),
            number: 1,
            dumped: vec![0; events],
            zeroed: vec![0; events],
            blocks: FxHashMap::default(),
        }
    }

    /// The costs of the current part, given all that has been collected in each column.
    pub fn costs_so_far(&self, running_total: impl Fn(usize) -> u64) -> Vec<u64> {
        let gone = self.dumped.iter().zip(&self.zeroed).map(|(dumped, zeroed)| dumped + zeroed);
        gone.enumerate().map(|(column, gone)| running_total(column).saturating_sub(gone)).collect()
    }

    /// Clears the costs.
    pub fn zero(&mut self, Ending { only, costs, models, traces, sites, .. }: Ending<'_>) {
        costs.graph.zero(only);
        let counts = costs.take_exit_counts(only, traces, sites);
        Expansion::new(traces, &costs.fixed, None).add(&counts, &mut self.zeroed);
        let (entries, rows) = costs.table.drain(is_in(&costs.graph, only));
        entries.iter().for_each(|entry| entry.add_to(&mut self.zeroed, &rows));
        costs.jumps.as_mut().map(|jumps| jumps.drain(is_in(&costs.graph, only)));
        models.iter().for_each(|model| model.zero(only));
    }

    /// Hands `write` a profile and its totals for each partition that has costs, or one empty profile.
    pub fn dump(
        &mut self,
        mut ending: Ending<'_>,
        trigger: &str,
        last: bool,
        mut write: impl FnMut(Profile, &[u64]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (shares, rows) = ending.take_shares(last);
        for (partition, share) in shares {
            let mut profile = ending.empty_profile(self.header(partition));
            ending.models.iter().for_each(|model| model.write(partition, ending.catalog, &mut profile));
            if ending.catalog.setup.options.attribution == Attribution::Calls {
                self.describe_as_callgrind(&mut profile.header, trigger, partition, ending.costs);
            }
            profile.header.descriptions.extend(self.kinship.descriptions());
            let profile = ending.fill(profile, partition, share, &rows);
            let totals = profile.totals();
            add_row(&mut self.dumped, &totals);
            write(profile, &totals)?;
        }
        self.number += 1;
        Ok(())
    }

    fn header(&self, partition: Partition) -> Header {
        let (pid, command, part) = (Some(self.pid.0), Some(self.command.clone()), Some(self.number));
        Header { pid, command, part, thread: (partition != Partition::ALL).then_some(partition.0), ..Header::default() }
    }

    fn describe_as_callgrind(&mut self, header: &mut Header, trigger: &str, partition: Partition, costs: &Costs) {
        // Callgrind's files have these lines even if no cache is simulated.
        if header.descriptions.iter().all(|(key, _)| key != "I1 cache") {
            header
                .descriptions
                .splice(..0, ["I1 cache", "D1 cache", "LL cache"].map(|key| (key.into(), String::new())));
        }
        let end = costs.blocks.get(&partition).copied().unwrap_or(0);
        let start = self.blocks.insert(partition, end).unwrap_or(0);
        header.descriptions.push(("Timerange".into(), format!("Basic block {start} - {end}")));
        header.descriptions.push(("Trigger".into(), trigger.into()));
    }
}

impl Ending<'_> {
    /// Takes all costs of the part. There is at least one share.
    fn take_shares(&mut self, last: bool) -> (BTreeMap<Partition, Share>, Rows) {
        let (costs, only) = (&mut *self.costs, self.only);
        let harvests =
            if last { costs.graph.harvest_last(self.executed) } else { costs.graph.harvest(only, self.executed) };
        let mut shares: BTreeMap<_, _> =
            harvests.into_iter().map(|(key, harvest)| (key, Share { harvest, ..Share::default() })).collect();
        let counts = costs.take_exit_counts(only, self.traces, self.sites);
        let (mut entries, rows) = costs.table.drain(is_in(&costs.graph, only));
        let (shown, partition) = (|payer| costs.graph.shown_payer(payer), |payer| costs.graph.partition_of(payer));
        entries.sort_unstable_by_key(|&entry| (shown(entry.payer), entry));
        for same in counts.chunk_by(|a, b| a.key.payer == b.key.payer) {
            shares.entry(partition(same[0].key.payer)).or_default().exit_counts.extend(same);
        }
        for same in entries.chunk_by(|a, b| a.payer == b.payer) {
            shares.entry(partition(same[0].payer)).or_default().entries.extend(same);
        }
        if shares.is_empty() {
            shares.insert(only.unwrap_or(costs.graph.first_partition()), Share::default());
        }
        (shares, rows)
    }

    fn empty_profile(&self, header: Header) -> Profile {
        let options = &self.catalog.setup.options;
        Profile {
            header,
            events: self.columns.events().to_vec(),
            has_addresses: options.dump_instr,
            has_lines: options.dump_line,
            timeline: options.timeline.map(|interval| Timeline { interval: interval.get(), samples: Vec::new() }),
            ..Profile::default()
        }
    }

    fn fill(&mut self, profile: Profile, partition: Partition, share: Share, rows: &Rows) -> Profile {
        let Costs { graph, jumps, fixed, .. } = &mut *self.costs;
        let mut naming = Naming::new(self.catalog);
        let mut builder = Builder::new(graph, &mut naming, profile);
        let (mut entries, shown) = (share.entries.iter().peekable(), |payer| graph.shown_payer(payer));
        let mut expansion = Expansion::new(self.traces, fixed, jumps.as_mut());
        let by_payer: Vec<_> = share.exit_counts.chunk_by(|a, b| shown(a.key.payer) == shown(b.key.payer)).collect();
        builder.reserve(by_payer.len());
        for counts in by_payer {
            while let Some(entry) = entries.next_if(|entry| shown(entry.payer) <= shown(counts[0].key.payer)) {
                entry.add_to(&mut builder, rows);
            }
            expansion.add(counts, &mut builder);
        }
        entries.for_each(|entry| entry.add_to(&mut builder, rows));
        for Jump { payer, site, target, taken, executed } in
            jumps.iter_mut().flat_map(|it| it.drain(is_in(graph, Some(partition))))
        {
            builder.add_jump(payer, site, target, taken, executed);
        }
        let profile = builder.finish(share.harvest);
        Profile { builds: naming.builds(), ..profile }
    }
}

//! All costs of one process since its last part.

use super::exits::{ExitCount, ExitCounts, ExitKey};
use super::expansion::Expansion;
use super::fixed::{FixedColumns, PathCosts, READS, WRITES};
use super::jumps::Jumps;
use super::progress::Progress;
use super::sites::{Payment, SiteCounts};
use super::table::{CostRows, CostTable};
use super::targets::TargetCache;
use crate::code::{Path, Side, Traces};
use crate::columns::{ColumnSet, Columns, INSTRUCTIONS, add_row};
use crate::models::{Charges, CostSink, Listeners, Prefetchers, Sites};
use crate::options::Options;
use callgraph::{CallSite, Graph, Partition, Payer, Place};
use rustc_hash::FxHashMap;

pub struct Costs {
    pub graph: Graph,
    pub exits: ExitCounts,
    pub targets: TargetCache,
    pub jumps: Option<Jumps>,
    pub(super) sites: SiteCounts,
    pub(super) table: CostTable,
    pub(super) fixed: FixedColumns,
    /// By exit, if an event or `--dump-every-bb` needs them.
    pub(super) path_costs: Option<Vec<PathCosts>>,
    /// The basic blocks that have run in each partition, apart from those still in `exits`.
    pub(super) blocks: FxHashMap<Partition, u64>,
    /// What was charged late, and so is not in the graph's totals.
    outside_calls: Vec<u64>,
}

impl Costs {
    pub fn new(graph: Graph, options: &Options, columns: &Columns) -> Self {
        let fixed = FixedColumns::new(columns);
        Self {
            graph,
            exits: ExitCounts::default(),
            targets: TargetCache::default(),
            jumps: options.collect_jumps.then(Jumps::default),
            sites: SiteCounts::new(columns),
            table: CostTable::new(columns.count()),
            fixed,
            path_costs: (fixed.has_path_costs() || options.dump_every_bb.is_some()).then(Vec::new),
            blocks: FxHashMap::default(),
            outside_calls: vec![0; columns.count()],
        }
    }

    /// Makes the costs independent of these traces and sites, which are about to be forgotten.
    pub fn restart(&mut self, traces: &Traces, sites: &Sites) {
        let counts = self.take_exit_counts(None, traces, sites);
        Expansion::new(traces, &self.fixed, self.jumps.as_mut()).add(&counts, &mut self.table);
        self.exits = ExitCounts::default();
        self.path_costs.iter_mut().for_each(Vec::clear);
    }

    /// All that the process has collected of one event, whether or not it was since dumped or zeroed.
    pub fn running_total(&self, column: usize) -> u64 {
        self.graph.collected(column) + self.outside_calls[column]
    }

    pub fn prefetchers(&self) -> Prefetchers {
        let exits = self.exits.prefetcher(self.graph.payer(), self.graph.is_collecting());
        Prefetchers { exits, sites: self.sites.prefetcher() }
    }

    /// Where an exit would be counted now.
    pub fn key(&self, exit: usize) -> ExitKey {
        ExitKey { payer: self.graph.payer(), exit: exit as u32, collected: self.graph.is_collecting() }
    }

    /// Counts the path to an exit, and readies its slot for the inner loop.
    pub fn count_exit(&mut self, exit: usize, traces: &Traces, progress: &mut Progress) {
        let key = self.key(exit);
        let counts_accesses = !self.fixed.accesses[Side::Read as usize].is_empty();
        let (slot, totals) = (self.exits.claim(key, traces, counts_accesses), self.graph.totals_mut());
        slot.count += 1;
        progress.executed += u64::from(slot.retired);
        totals[INSTRUCTIONS] += u64::from(slot.retired) * u64::from(key.collected);
        totals[READS] += u64::from(slot.reads);
        totals[WRITES] += u64::from(slot.writes);
        if let Some(path_costs) = &mut self.path_costs {
            path_costs.resize(traces.exit_count(), PathCosts::default());
            path_costs[exit] = PathCosts::of(&traces.path(exit));
            progress.pass_blocks(path_costs[exit].blocks.into());
            if key.collected {
                self.fixed.add_path(totals, path_costs[exit]);
            }
        }
    }

    /// Counts one instruction of a path.
    pub fn count_instruction(&mut self, path: &Path, index: usize, progress: &mut Progress) {
        let (payer, instruction, blocks) =
            (self.graph.payer(), path.instructions[index], path.ends_block(index).into());
        if self.graph.is_collecting() {
            self.fixed.add_instruction(self.table.cost_at(payer, path.place(index)), instruction, 1);
            self.fixed.add_instruction(self.graph.totals_mut(), instruction, 1);
            self.jumps.iter_mut().for_each(|jumps| jumps.add_instruction(payer, path, index, 1));
        }
        *self.blocks.entry(self.graph.partition()).or_default() += blocks;
        progress.executed += 1;
        progress.pass_blocks(blocks);
    }

    /// Has the running function pay cycles for the instruction at `place`.
    pub fn pay_cycles(&mut self, place: Place, cause: cycles::Cause, cycles: u64) {
        if self.graph.is_collecting() {
            self.sites.cycles.add(self.table.cost_at(self.graph.payer(), place), cause, cycles);
            self.sites.cycles.add(self.graph.totals_mut(), cause, cycles);
        }
    }

    /// Counts so many rounds of a string instruction, or one vector instruction.
    pub fn count_rounds(&mut self, place: Place, rounds: u64, progress: &mut Progress) {
        progress.executed += rounds;
        self.charge(place, self.fixed.accesses[Side::Fetch as usize], rounds);
    }

    /// Has the running function pay the charges of the records before unit `end`.
    #[inline]
    pub fn pay_before<'a>(&'a mut self, end: usize, charges: &'a mut Charges, listeners: Listeners<'a>) {
        if charges.next_unit() < end {
            let (payer, counts) = (self.graph.payer(), &mut self.sites);
            Payment::new(&self.graph, counts, charges, listeners).pay_before(end, payer, self.graph.totals_mut());
        }
    }

    /// Takes the collected exit counts of one partition, or of all, in the order of the payers that are shown. All
    /// other costs are then in the table.
    pub(super) fn take_exit_counts(
        &mut self,
        only: Option<Partition>,
        traces: &Traces,
        sites: &Sites,
    ) -> Vec<ExitCount> {
        self.targets.clear();
        self.sites.flush(sites, traces, &mut self.table);
        let mut counts = self.exits.drain(is_in(&self.graph, only));
        radsort::sort_by_key(&mut counts, |it| (self.graph.shown_payer(it.key.payer).number(), it.key.exit));
        for same in counts.chunk_by(|a, b| a.key.payer == b.key.payer) {
            let blocks = same.iter().map(|taken| taken.count * traces.blocks(taken.key.exit as usize));
            *self.blocks.entry(self.graph.partition_of(same[0].key.payer)).or_default() += blocks.sum::<u64>();
        }
        counts.retain(|count| count.key.collected);
        counts
    }
}

impl CostSink for Costs {
    fn graph(&self) -> &Graph {
        &self.graph
    }

    #[inline]
    fn charge(&mut self, place: Place, events: ColumnSet, amount: u64) {
        if !events.is_empty() && amount > 0 && self.graph.is_collecting() {
            events.add(self.table.cost_at(self.graph.payer(), place), amount);
            events.add(self.graph.totals_mut(), amount);
        }
    }

    fn charge_late(&mut self, payer: Payer, place: Place, events: ColumnSet, amount: u64) {
        events.add(self.table.cost_at(payer, place), amount);
        events.add(&mut self.outside_calls, amount);
    }

    fn charge_site(&mut self, site: CallSite, costs: &[u64]) {
        add_row(self.table.cost_at(site.payer, site.place), costs);
        add_row(&mut self.outside_calls, costs);
        self.graph.charge_callers(site, costs);
    }
}

/// A test for the payers of one partition, or of all.
pub(super) fn is_in(graph: &Graph, only: Option<Partition>) -> impl Fn(Payer) -> bool {
    move |payer| only.is_none_or(|only| graph.partition_of(payer) == only)
}

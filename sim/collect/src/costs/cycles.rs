//! How many cycles each payer has been charged for each instruction, by cause.
//!
//! A payer has a *row* for each exit that it has taken, with a sum for each operation on the path. As for the counts of
//! exits, a slot for each way of payers finds the latest row with no search.

use super::table::CostRows;
use crate::code::Traces;
use crate::columns::Columns;
use crate::models::{Charges, CostedRecord, SiteId, Sites};
use crate::simd::with_simd;
use callgraph::{MAX_EVENTS, Payer};
use cycles::{Cause, Cost, Cycles};
use rustc_hash::FxHashMap;

/// No sum overflows if all are spilled after so many cycles, since no batch has as many.
const CYCLES_BETWEEN_SPILLS: u64 = 1 << 31;
const CHUNK: usize = Cost::CHUNK;

#[derive(Clone, Copy, Debug)]
struct Slot {
    payer: Payer,
    first_chunk: u32,
}

#[derive(Debug)]
pub struct CycleCounts {
    simd: fearless_simd::Level,
    /// That of `Cy`, which those of its parts follow.
    column: usize,
    ways: [Vec<Slot>; Payer::WAYS],
    /// By exit and payer: a row's first chunk, and a record of the exit.
    rows: FxHashMap<(u32, Payer), (u32, CostedRecord)>,
    chunks: Vec<[Cycles; CHUNK]>,
    cycles_in_rows: u64,
    /// By exit, index in its path, payer and cause: stalls, and what has been spilled.
    others: FxHashMap<(u32, u16, Payer, Cause), u64>,
}

impl CycleCounts {
    pub fn new(columns: &Columns) -> Self {
        let (ways, rows, chunks, cycles_in_rows, others) = Default::default();
        let (simd, column) = (fearless_simd::Level::new(), columns.position("Cy").unwrap_or(0));
        Self { simd, column, ways, rows, chunks, cycles_in_rows, others }
    }

    /// Has `payer` pay the cycles of the records before unit `end`.
    #[inline(always)]
    pub fn pay_before(&mut self, end: usize, charges: &mut Charges, payer: Payer, totals: &mut [u64; MAX_EVENTS]) {
        with_simd!(self.simd, self.pay(end, charges, payer, totals));
    }

    #[inline(always)]
    fn pay(&mut self, end: usize, charges: &mut Charges, payer: Payer, totals: &mut [u64; MAX_EVENTS]) {
        let (mut sums, end) = ([Cycles::default(); CHUNK], charges.offset_of(end));
        let (stalls, records) = charges.cycles.take_before(
            end,
            #[inline(always)]
            |record, costs| {
                let slot = self.ways[payer.way()].get(record.exit as usize).filter(|slot| slot.payer == payer);
                let first_chunk = slot.map(|slot| slot.first_chunk).unwrap_or_else(|| self.claim(record, payer));
                let (count, mut chunk, mut done) = (usize::from(record.operations), first_chunk as usize, 0);
                while let Some(costs) = costs[done..].first_chunk() {
                    Cost::add_to(costs, count - done, &mut self.chunks[chunk], &mut sums);
                    (chunk, done) = (chunk + 1, done + CHUNK);
                    if done >= count {
                        break;
                    }
                }
            },
        );
        for stall in stalls {
            let exit = records[usize::from(stall.origin.path)].exit;
            let key = (exit, stall.origin.instruction, payer, stall.cause);
            match self.others.get_mut(&key) {
                Some(cycles) => *cycles += stall.cycles,
                None => _ = self.others.insert(key, stall.cycles),
            }
            self.add(totals, stall.cause, stall.cycles);
        }
        let mut sum = Cycles::default();
        sums.into_iter().for_each(|part| sum += part);
        for (cause, cycles) in sum.by_cause() {
            self.add(totals, cause, cycles);
            self.cycles_in_rows += cycles;
        }
        if self.cycles_in_rows > CYCLES_BETWEEN_SPILLS {
            self.spill(&charges.sites);
        }
    }

    /// Returns the first chunk of a row.
    #[cold]
    #[inline(never)]
    fn claim(&mut self, record: &CostedRecord, payer: Payer) -> u32 {
        let (first_chunk, _) = *self.rows.entry((record.exit, payer)).or_insert_with(|| {
            let (first, length) = (self.chunks.len(), usize::from(record.operations).div_ceil(CHUNK).max(1));
            self.chunks.resize(first + length, Default::default());
            (first as u32, *record)
        });
        let (slots, exit) = (&mut self.ways[payer.way()], record.exit as usize);
        slots.resize(slots.len().max(exit + 1), Slot { payer: Payer::VACANT, first_chunk: 0 });
        slots[exit] = Slot { payer, first_chunk };
        first_chunk
    }

    #[cold]
    fn spill(&mut self, sites: &Sites) {
        let mut others = std::mem::take(&mut self.others);
        self.drain_rows(|exit, payer, site, cycles| {
            for (cause, cycles) in cycles.by_cause().into_iter().filter(|it| it.1 > 0) {
                *others.entry((exit, sites.instruction(site) as u16, payer, cause)).or_default() += cycles;
            }
        });
        self.others = others;
    }

    fn drain_rows(&mut self, mut take: impl FnMut(u32, Payer, SiteId, Cycles)) {
        let (chunks, rows) = (std::mem::take(&mut self.chunks), std::mem::take(&mut self.rows));
        for ((exit, payer), (first_chunk, record)) in rows {
            self.ways[payer.way()][exit as usize].payer = Payer::VACANT;
            let sums = &chunks[first_chunk as usize..].as_flattened()[..record.operations.into()];
            (record.first_site.0..).zip(sums).for_each(|(site, &cycles)| take(exit, payer, SiteId(site), cycles));
        }
        self.cycles_in_rows = 0;
    }

    /// Moves all counts to `rows`.
    pub fn flush(&mut self, sites: &Sites, traces: &Traces, rows: &mut impl CostRows) {
        let column = self.column;
        self.drain_rows(|_, payer, site, cycles| {
            let row = rows.cost_at(payer, sites.place(site, traces));
            cycles.by_cause().into_iter().for_each(|(cause, cycles)| add(row, column, cause, cycles));
        });
        for ((exit, instruction, payer, cause), cycles) in std::mem::take(&mut self.others) {
            self.add(rows.cost_at(payer, traces.path(exit as usize).place(instruction.into())), cause, cycles);
        }
    }

    /// Adds cycles of one cause to a row of events.
    #[inline(always)]
    pub fn add(&self, row: &mut [u64], cause: Cause, cycles: u64) {
        add(row, self.column, cause, cycles);
    }
}

#[inline(always)]
fn add(row: &mut [u64], column: usize, cause: Cause, cycles: u64) {
    row[column] += cycles;
    row[column + 1 + cause as usize] += cycles;
}

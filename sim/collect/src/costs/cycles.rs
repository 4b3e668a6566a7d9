//! How many cycles each payer has been charged at each site, by cause.
//!
//! As for exits, a site has a slot for each way of payers, and what a slot held for another goes to a hash table.

use super::table::CostRows;
use crate::code::Traces;
use crate::columns::Columns;
use crate::models::{Charges, SiteId, Sites};
use callgraph::{MAX_EVENTS, Payer};
use rustc_hash::FxHashMap;

const CAUSES: usize = 5;

#[derive(Clone, Copy, Debug)]
struct Slot {
    payer: Payer,
    cycles: [u32; CAUSES],
}

const VACANT: Slot = Slot { payer: Payer::VACANT, cycles: [0; CAUSES] };

#[derive(Debug, Default)]
pub struct CycleCounts {
    /// That of `Cy`, which those of its parts follow.
    column: usize,
    ways: [Vec<Slot>; Payer::WAYS],
    occupied: Vec<(SiteId, usize)>,
    spilled: FxHashMap<(SiteId, Payer), [u64; CAUSES]>,
}

impl CycleCounts {
    pub fn new(columns: &Columns) -> Self {
        Self { column: columns.position("Cy").unwrap_or(0), ..Self::default() }
    }

    /// Has `payer` pay the cycles of the records before unit `end`.
    #[inline(never)]
    pub fn pay_before(&mut self, end: usize, charges: &mut Charges, payer: Payer, totals: &mut [u64; MAX_EVENTS]) {
        let (mut sums, mut slots) = ([0; CAUSES.next_power_of_two()], std::mem::take(&mut self.ways[payer.way()]));
        charges.take_cycles_before(
            end,
            #[inline(always)]
            |charge| {
                let (site, cause) = (charge.site.0 as usize, usize::from(charge.cause));
                sums[cause % sums.len()] += u64::from(charge.cycles);
                let count = slots.get_mut(site).filter(|slot| slot.payer == payer).map(|slot| &mut slot.cycles[cause]);
                match count.and_then(|count| Some((count.checked_add(charge.cycles)?, count))) {
                    Some((sum, count)) => *count = sum,
                    None => self.claim(&mut slots, charge.site, payer).cycles[cause] = charge.cycles,
                }
            },
        );
        self.ways[payer.way()] = slots;
        add(totals, self.column, std::array::from_fn(|cause| sums[cause]));
    }

    #[cold]
    #[inline(never)]
    fn claim<'a>(&mut self, slots: &'a mut Vec<Slot>, site: SiteId, payer: Payer) -> &'a mut Slot {
        slots.resize(slots.len().max(site.0 as usize + 1), VACANT);
        let slot = &mut slots[site.0 as usize];
        match std::mem::replace(slot, Slot { payer, ..VACANT }) {
            Slot { payer: Payer::VACANT, .. } => self.occupied.push((site, payer.way())),
            Slot { payer, cycles } => {
                let sums = self.spilled.entry((site, payer)).or_default();
                sums.iter_mut().zip(cycles).for_each(|(sum, cycles)| *sum += u64::from(cycles));
            }
        }
        slot
    }

    /// Moves all counts to `rows`.
    pub fn flush(&mut self, sites: &Sites, traces: &Traces, rows: &mut impl CostRows) {
        let in_slots = self.occupied.drain(..).map(|(site, way)| {
            let Slot { payer, cycles } = std::mem::replace(&mut self.ways[way][site.0 as usize], VACANT);
            ((site, payer), cycles.map(u64::from))
        });
        for ((site, payer), cycles) in in_slots.chain(std::mem::take(&mut self.spilled)) {
            add(rows.cost_at(payer, sites.place(site, traces)), self.column, cycles);
        }
    }

    /// Adds cycles of one cause to a row.
    pub fn add(&self, row: &mut [u64], cause: u8, cycles: u32) {
        [self.column, self.column + 1 + usize::from(cause)]
            .into_iter()
            .for_each(|column| row[column] += u64::from(cycles));
    }
}

#[inline(always)]
fn add(row: &mut [u64], column: usize, cycles: [u64; CAUSES]) {
    let [sum, parts @ ..] = &mut row[column..=column + CAUSES] else { return };
    *sum += cycles.iter().sum::<u64>();
    parts.iter_mut().zip(cycles).for_each(|(part, cycles)| *part += cycles);
}

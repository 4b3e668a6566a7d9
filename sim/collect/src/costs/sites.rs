//! How often each payer has been charged at each site.
//!
//! Charges come by the million, and those of one site are mostly alike. So each site has a slot, found with no search,
//! that counts repeats of its latest charge. What a slot held before goes to a hash table.

use super::cycles::CycleCounts;
use super::table::CostRows;
use crate::code::Traces;
use crate::columns::{ColumnSet, Columns};
use crate::models::{Charge, Charges, Listeners, SiteId, Sites};
use crate::simd::Prefetcher;
use callgraph::{Graph, MAX_EVENTS, Partition, Payer};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug)]
#[repr(align(16))]
struct Slot {
    events: ColumnSet,
    payer: Payer,
    count: u32,
}

const VACANT: Slot = Slot { events: ColumnSet::EMPTY, payer: Payer::VACANT, count: 0 };

#[derive(Debug)]
pub struct SiteCounts {
    pub cycles: CycleCounts,
    slots: Vec<Slot>,
    occupied: Vec<SiteId>,
    spilled: FxHashMap<(SiteId, Payer, ColumnSet), u64>,
}

impl SiteCounts {
    pub fn new(columns: &Columns) -> Self {
        Self {
            cycles: CycleCounts::new(columns),
            slots: Vec::new(),
            occupied: Vec::new(),
            spilled: FxHashMap::default(),
        }
    }

    pub fn prefetcher(&self) -> Prefetcher<16> {
        Prefetcher::of(&self.slots)
    }

    #[inline(always)]
    fn count(&mut self, charge: &Charge, payer: Payer) {
        match self.slots.get_mut(charge.site.0 as usize) {
            Some(slot) if slot.payer == payer && slot.events == charge.events && slot.count < u32::MAX => {
                slot.count += 1
            }
            _ => self.claim(charge.site, Slot { events: charge.events, payer, count: 1 }),
        }
    }

    #[cold]
    #[inline(never)]
    fn claim(&mut self, site: SiteId, new: Slot) {
        if self.slots.len() <= site.0 as usize {
            self.slots.resize(site.0 as usize + 1, VACANT);
        }
        match std::mem::replace(&mut self.slots[site.0 as usize], new) {
            Slot { payer: Payer::VACANT, .. } => self.occupied.push(site),
            Slot { events, payer, count } => {
                *self.spilled.entry((site, payer, events)).or_default() += u64::from(count)
            }
        }
    }

    /// Moves all counts to `rows`.
    pub fn flush(&mut self, sites: &Sites, traces: &Traces, rows: &mut impl CostRows) {
        self.cycles.flush(sites, traces, rows);
        let in_slots = self.occupied.drain(..).map(|site| {
            let Slot { events, payer, count } = std::mem::replace(&mut self.slots[site.0 as usize], VACANT);
            ((site, payer, events), count.into())
        });
        for ((site, payer, events), count) in in_slots.chain(std::mem::take(&mut self.spilled)) {
            events.add(rows.cost_at(payer, sites.place(site, traces)), count);
        }
    }
}

/// The charges of a batch and where they go, for as long as the thread and its collection stay as they are.
pub struct Payment<'a> {
    charges: &'a mut Charges,
    counts: &'a mut SiteCounts,
    listeners: Listeners<'a>,
    partition: Partition,
    collecting: bool,
}

impl<'a> Payment<'a> {
    #[inline]
    pub fn new(graph: &Graph, counts: &'a mut SiteCounts, charges: &'a mut Charges, listeners: Listeners<'a>) -> Self {
        Self { charges, counts, listeners, partition: graph.partition(), collecting: graph.is_collecting() }
    }

    /// The unit of the next charge, or a number beyond any.
    #[inline(always)]
    pub fn next_unit(&self) -> usize {
        self.charges.next_unit()
    }

    /// Has `payer` pay the charges of the records before unit `end`. Returns the unit of the next.
    #[inline(never)]
    pub fn pay_before(&mut self, end: usize, payer: Payer, totals: &mut [u64; MAX_EVENTS]) -> usize {
        let Self { charges, counts, listeners, partition, collecting } = self;
        if charges.cycles.next_offset().is_some() {
            match *collecting {
                true => counts.cycles.pay_before(end, charges, payer, totals),
                false => _ = charges.cycles.take_before(charges.offset_of(end), |_, _| {}),
            }
        }
        if !*collecting {
            charges.take_before(end, |_| {});
        } else if listeners.is_empty() {
            charges.take_before(
                end,
                #[inline(always)]
                |charge| pay(charge, counts, payer, totals),
            );
        } else {
            charges.take_before(end, |charge| {
                pay(charge, counts, payer, totals);
                charge.data().into_iter().for_each(|address| listeners.tell(address, charge.events, *partition));
            });
        }
        charges.next_unit()
    }
}

#[inline(always)]
fn pay(charge: &Charge, counts: &mut SiteCounts, payer: Payer, totals: &mut [u64; MAX_EVENTS]) {
    counts.count(charge, payer);
    charge.events.add(totals, 1);
}

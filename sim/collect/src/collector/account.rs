//! Paying what the models have found.

use super::Collector;
use crate::charges::{Charge, Charges};
use crate::columns::{ColumnSet, Columns};
use crate::counters::{Counters, Key};
use crate::data::DataMisses;
use crate::sifted::Sifted;
use callgraph::{MAX_EVENTS, Partition, Payer, Place};
use events::GuestAddr;
use loader::AddressSpace;

/// The charges of a batch and where they go, for as long as the thread and its collection stay as they are.
pub struct Account<'a> {
    pub charges: &'a mut Charges,
    pub sifted: Option<&'a mut Sifted>,
    pub units: &'a [u32],
    pub columns: &'a Columns,
    pub till: Till<'a>,
}

pub struct Till<'a> {
    pub counters: &'a mut Counters,
    pub data: Option<&'a mut DataMisses>,
    pub space: &'a AddressSpace,
    pub partition: Partition,
    pub collecting: bool,
}

/// The [`Account`] of a collector's batch. Unlike a method, it borrows only the fields that it needs.
macro_rules! account {
    ($collector:ident, $units:expr) => {
        $crate::collector::account::Account {
            charges: &mut $collector.charges,
            sifted: $collector.sifted.as_mut(),
            units: $units,
            columns: &$collector.shared.columns,
            till: $crate::collector::account::Till {
                counters: &mut $collector.counters,
                data: $collector.data.as_mut(),
                space: &$collector.catalog.space,
                partition: $collector.graph.partition(),
                collecting: $collector.graph.is_collecting(),
            },
        }
    };
}
pub(super) use account;

impl Till<'_> {
    #[inline(always)]
    fn take(&mut self, charge: &Charge, payer: Payer, totals: &mut [u64; MAX_EVENTS]) {
        for column in charge.columns.indices() {
            totals[column] += 1;
            let (exit, instruction) = (charge.exit, charge.instruction);
            self.counters.count(Key { payer, exit, instruction, column: column as u16 });
        }
        if let (Some(data), Some(address)) = (&mut self.data, charge.data) {
            data.charge(address, charge.columns, self.partition, self.space);
        }
    }
}

impl Account<'_> {
    /// The unit of the next charge, or a number beyond any.
    #[inline(always)]
    pub fn next_unit(&self) -> usize {
        self.charges.next_unit().min(self.sifted.as_ref().map_or(usize::MAX, |sifted| sifted.next_unit()))
    }

    /// Has `payer` pay the charges of the records before unit `end`. Returns the unit of the next.
    #[inline(never)]
    pub fn settle(&mut self, end: usize, payer: Payer, totals: &mut [u64; MAX_EVENTS]) -> usize {
        let Self { charges, sifted, till, .. } = self;
        match sifted {
            Some(sifted) if till.collecting => {
                let other = |charge, totals: &mut _| till.take(&charge, payer, totals);
                sifted.settle((self.units, end), (payer, self.columns), totals, other);
            }
            Some(sifted) => sifted.skip(end),
            None => {}
        }
        let collecting = till.collecting;
        charges.take_before(end).filter(|_| collecting).for_each(|charge| till.take(charge, payer, totals));
        self.next_unit()
    }
}

impl Collector {
    /// Pays the charges of the records before unit `end`.
    #[inline]
    pub(super) fn settle(&mut self, units: &[u32], end: usize) {
        let mut account = account!(self, units);
        if account.next_unit() < end {
            account.settle(end, self.graph.payer(), self.graph.totals_mut());
        }
    }

    /// Charges the running instruction for one of each of some events, if collection is on.
    #[inline]
    pub(super) fn pay(&mut self, place: Place, columns: ColumnSet, touched: Option<GuestAddr>) {
        self.charge(place, columns, 1);
        if let (Some(data), Some(address), true) = (&mut self.data, touched, self.graph.is_collecting()) {
            data.charge(address, columns, self.graph.partition(), &self.catalog.space);
        }
    }
}

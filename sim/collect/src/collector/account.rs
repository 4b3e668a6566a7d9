//! Paying what the models have found.

use super::Collector;
use crate::charges::Charges;
use crate::columns::ColumnSet;
use crate::counters::{Counters, Key};
use crate::data::DataMisses;
use callgraph::{Graph, MAX_EVENTS, Partition, Payer, Place};
use events::GuestAddr;
use loader::AddressSpace;

/// The charges of a batch and where they go, for as long as the thread and its collection stay as they are.
pub struct Account<'a> {
    charges: &'a mut Charges,
    counters: &'a mut Counters,
    data: Option<&'a mut DataMisses>,
    space: &'a AddressSpace,
    partition: Partition,
    collecting: bool,
}

impl<'a> Account<'a> {
    #[inline(always)]
    pub fn new(
        (charges, counters, data): (&'a mut Charges, &'a mut Counters, &'a mut Option<DataMisses>),
        space: &'a AddressSpace,
        graph: &Graph,
    ) -> Self {
        let (partition, collecting) = (graph.partition(), graph.is_collecting());
        Self { charges, counters, data: data.as_mut(), space, partition, collecting }
    }

    /// Has `payer` pay the charges of the records before unit `end`. Returns the unit of the next.
    #[inline(never)]
    pub fn settle(&mut self, end: usize, payer: Payer, totals: &mut [u64; MAX_EVENTS]) -> usize {
        for charge in self.charges.take_before(end).filter(|_| self.collecting) {
            for column in charge.columns.indices() {
                totals[column] += 1;
                let (exit, instruction) = (charge.exit, charge.instruction);
                self.counters.count(Key { payer, exit, instruction, column: column as u16 });
            }
            if let (Some(data), Some(address)) = (&mut self.data, charge.data) {
                data.charge(address, charge.columns, self.partition, self.space);
            }
        }
        self.charges.next_unit()
    }
}

impl Collector {
    /// Pays the charges of the records before unit `end`.
    #[inline]
    pub(super) fn settle(&mut self, end: usize) {
        if self.charges.next_unit() < end {
            let books = (&mut self.charges, &mut self.counters, &mut self.data);
            let mut account = Account::new(books, &self.catalog.space, &self.graph);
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

//! Paying what the models have found.

use super::Collector;
use crate::charges::{Charge, Charges};
use crate::columns::ColumnSet;
use crate::counters::{Counters, Key};
use crate::data::DataMisses;
use crate::memory::{Need, Sifted};
use crate::traces::Traces;
use callgraph::{Graph, MAX_EVENTS, Partition, Payer, Place};
use events::{GuestAddr, Rounds, StringOp};
use loader::AddressSpace;

/// The charges of a batch and where they go, for as long as the thread and its collection stay as they are.
pub struct Account<'a> {
    charges: &'a mut Charges,
    payee: Payee<'a>,
}

struct Payee<'a> {
    counters: &'a mut Counters,
    data: Option<&'a mut DataMisses>,
    space: &'a AddressSpace,
    partition: Partition,
    collecting: bool,
}

impl Payee<'_> {
    /// What takes the events of the instructions on the path to `exit`.
    #[inline(always)]
    fn till(
        &mut self,
        (payer, exit): (Payer, u32),
        totals: &mut [u64; MAX_EVENTS],
    ) -> impl FnMut(u16, ColumnSet, Option<GuestAddr>) {
        #[inline(always)]
        move |instruction, columns, touched| {
            if !self.collecting {
                return;
            }
            for column in columns.indices() {
                totals[column] += 1;
                self.counters.count(Key { payer, exit, instruction, column: column as u16 });
            }
            if let (Some(data), Some(address)) = (&mut self.data, touched) {
                data.charge(address, columns, self.partition, self.space);
            }
        }
    }
}

impl<'a> Account<'a> {
    #[inline(always)]
    pub fn new(
        (charges, counters, data): (&'a mut Charges, &'a mut Counters, &'a mut Option<DataMisses>),
        space: &'a AddressSpace,
        graph: &Graph,
    ) -> Self {
        let (partition, collecting) = (graph.partition(), graph.is_collecting());
        Self { charges, payee: Payee { counters, data: data.as_mut(), space, partition, collecting } }
    }

    /// Has `payer` pay the charges of the records before unit `end`. Returns the unit of the next.
    #[inline(never)]
    pub fn settle(&mut self, end: usize, payer: Payer, totals: &mut [u64; MAX_EVENTS]) -> usize {
        for &Charge { exit, instruction, columns, data, .. } in self.charges.take_before(end) {
            self.payee.till((payer, exit), totals)(instruction, columns, data);
        }
        self.charges.next_unit()
    }

    /// Has `payer` pay for the misses of a record that [`Sifted::pass`] has declined.
    #[inline(always)]
    pub fn serve(
        &mut self,
        (sifted, traces): (&mut Sifted, &Traces),
        (payer, exit): (Payer, usize),
        need: Need,
        totals: &mut [u64; MAX_EVENTS],
    ) {
        sifted.serve(traces, exit, need, self.payee.till((payer, exit as u32), totals));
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

    /// Takes a record through the caches, if the engine has sifted its accesses.
    pub(super) fn serve_sifted(&mut self, exit: usize) {
        if let Some(sifted) = &mut self.sifted {
            let books = (&mut self.charges, &mut self.counters, &mut self.data);
            let (mut account, payer) = (Account::new(books, &self.catalog.space, &self.graph), self.graph.payer());
            account.serve((sifted, &self.traces), (payer, exit), Need::Everything, self.graph.totals_mut());
        }
    }

    /// Goes on with what the engine has left of a string instruction.
    pub(super) fn serve_sifted_string(&mut self, exit: usize, op: StringOp, rounds: &Rounds) {
        if let Some(sifted) = &mut self.sifted {
            let books = (&mut self.charges, &mut self.counters, &mut self.data);
            let (mut account, payer) = (Account::new(books, &self.catalog.space, &self.graph), self.graph.payer());
            let till = account.payee.till((payer, exit as u32), self.graph.totals_mut());
            sifted.serve_rest(op, rounds, &self.shared.columns, till);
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

//! What the models have found in a batch of records, waiting for the call graph to say who pays.

use crate::columns::ColumnSet;
use events::GuestAddr;

/// One of each of some events, for one instruction of one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    /// The first unit of the record.
    pub unit: u32,
    pub exit: u32,
    /// The instruction's index in its trace.
    pub instruction: u16,
    pub columns: ColumnSet,
    /// For a data access, what it touched.
    pub data: Option<GuestAddr>,
}

/// A queue of charges, in the order of their records.
#[derive(Debug, Default)]
pub struct Charges {
    list: Vec<Charge>,
    taken: usize,
}

impl Charges {
    pub fn clear(&mut self) {
        self.list.clear();
        self.taken = 0;
    }

    #[inline]
    pub fn push(&mut self, charge: Charge) {
        self.list.push(charge);
    }

    /// Restores the order after a second model has added its charges.
    pub fn merge(&mut self) {
        self.list.sort_by_key(|charge| charge.unit);
    }

    /// The unit of the next charge, or a number beyond any.
    #[inline]
    pub fn next_unit(&self) -> usize {
        self.list.get(self.taken).map_or(usize::MAX, |charge| charge.unit as usize)
    }

    /// Takes the charges for units before `end`.
    #[inline]
    pub fn take_before(&mut self, end: usize) -> impl Iterator<Item = &Charge> {
        let Self { list, taken } = self;
        list[*taken..].iter().take_while(move |charge| (charge.unit as usize) < end).inspect(|_| *taken += 1)
    }
}

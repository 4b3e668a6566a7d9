//! Costs by payer and place: those that do not follow from exit counts, and all that outlive their traces.

use crate::columns::add_row;
use callgraph::{Builder, Payer, Place, Rows, Symbols};
use rustc_hash::FxHashMap;

/// Somewhere to put self cost.
pub trait CostRows {
    /// The counts to which an instruction's cost is added.
    fn cost_at(&mut self, payer: Payer, place: Place) -> &mut [u64];

    /// Has `add` add each item of one trace to the counts of its place.
    fn add_all<T>(
        &mut self,
        payer: Payer,
        items: impl ExactSizeIterator<Item = (Place, T)>,
        add: impl Fn(&mut [u64], T),
    ) {
        items.for_each(|(place, item)| add(self.cost_at(payer, place), item));
    }
}

impl<S: Symbols> CostRows for Builder<'_, S> {
    fn cost_at(&mut self, payer: Payer, place: Place) -> &mut [u64] {
        self.sums_at(payer, place)
    }

    #[inline(always)]
    fn add_all<T>(
        &mut self,
        payer: Payer,
        items: impl ExactSizeIterator<Item = (Place, T)>,
        add: impl Fn(&mut [u64], T),
    ) {
        Builder::add_all(self, payer, items, add);
    }
}

/// Keeps only the sum.
impl CostRows for Vec<u64> {
    fn cost_at(&mut self, _: Payer, _: Place) -> &mut [u64] {
        self
    }
}

#[derive(Debug)]
pub struct CostTable {
    indices: FxHashMap<(Payer, Place), u32>,
    rows: Rows,
    events: usize,
}

impl CostRows for CostTable {
    #[inline]
    fn cost_at(&mut self, payer: Payer, place: Place) -> &mut [u64] {
        let row = self.row(payer, place);
        self.rows.row_mut(row as usize)
    }
}

impl CostTable {
    pub fn new(events: usize) -> Self {
        Self { indices: FxHashMap::default(), rows: Rows::new(events), events }
    }

    #[inline]
    fn row(&mut self, payer: Payer, place: Place) -> u32 {
        let next = self.indices.len() as u32;
        *self.indices.entry((payer, place)).or_insert_with(|| {
            self.rows.push();
            next
        })
    }

    /// Takes the entries of the chosen payers.
    pub fn drain(&mut self, chosen: impl Fn(Payer) -> bool) -> (Vec<Entry>, Rows) {
        let Self { indices, rows, .. } = std::mem::replace(self, Self::new(self.events));
        let entries = indices.into_iter().map(|((payer, place), row)| Entry { payer, place, row });
        let (taken, kept): (Vec<_>, Vec<_>) = entries.partition(|entry| chosen(entry.payer));
        kept.iter().for_each(|entry| entry.add_to(self, &rows));
        (taken, rows)
    }
}

/// An entry that was taken out of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub payer: Payer,
    place: Place,
    row: u32,
}

impl Entry {
    /// `rows` came with it.
    pub fn add_to(&self, target: &mut impl CostRows, rows: &Rows) {
        add_row(target.cost_at(self.payer, self.place), rows.row(self.row as usize));
    }
}

//! Costs by payer and place: those that do not follow from exit counts, and all that outlive their traces.

use crate::traces::Path;
use callgraph::{Builder, Payer, Place, Rows, Symbols};
use rustc_hash::FxHashMap;

/// Somewhere to put self cost.
pub trait Books {
    /// The counts to which an instruction's cost is added.
    fn cost_at(&mut self, payer: Payer, place: Place) -> &mut [u64];
}

impl<S: Symbols> Books for Builder<'_, S> {
    #[inline]
    fn cost_at(&mut self, payer: Payer, place: Place) -> &mut [u64] {
        Builder::cost_at(self, payer, place)
    }
}

/// Keeps only the sum.
impl Books for Vec<u64> {
    fn cost_at(&mut self, _: Payer, _: Place) -> &mut [u64] {
        self
    }
}

#[derive(Debug)]
pub struct Ledger {
    indices: FxHashMap<(Payer, Place), u32>,
    rows: Rows,
    events: usize,
}

impl Books for Ledger {
    #[inline]
    fn cost_at(&mut self, payer: Payer, place: Place) -> &mut [u64] {
        let row = self.row(payer, place);
        self.rows.row_mut(row as usize)
    }
}

impl Ledger {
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
        kept.iter().for_each(|entry| entry.book(&rows, self));
        (taken, rows)
    }
}

/// An entry that was taken out of a ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub payer: Payer,
    place: Place,
    row: u32,
}

impl Entry {
    pub fn book(&self, rows: &Rows, books: &mut impl Books) {
        add(books.cost_at(self.payer, self.place), rows.row(self.row as usize));
    }
}

pub fn add(sums: &mut [u64], amounts: &[u64]) {
    sums.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += amount);
}

/// A jump that was taken.
#[derive(Clone, Copy, Debug)]
pub struct Jump {
    pub payer: Payer,
    pub site: Place,
    pub target: Place,
    pub taken: u64,
    pub executed: Option<u64>,
}

/// The counts of `--collect-jumps`.
#[derive(Debug, Default)]
pub struct Jumps {
    taken: FxHashMap<(Payer, Place, Place), u64>,
    /// Of conditional jumps.
    executed: FxHashMap<(Payer, Place), u64>,
}

impl Jumps {
    /// Counts one instruction of a path, if it is a direct jump.
    pub fn add_step(&mut self, payer: Payer, path: &Path, index: usize, times: u64) {
        if path.steps[index].is_conditional() {
            self.add_executed(payer, path.place(index), times);
        }
        if let Some(target) = path.jump_target(index) {
            self.add_taken(payer, path.place(index), target, times);
        }
    }

    pub fn add_executed(&mut self, payer: Payer, site: Place, times: u64) {
        *self.executed.entry((payer, site)).or_default() += times;
    }

    pub fn add_taken(&mut self, payer: Payer, site: Place, target: Place, times: u64) {
        *self.taken.entry((payer, site, target)).or_default() += times;
    }

    /// Takes the jumps of the chosen payers.
    pub fn drain(&mut self, chosen: impl Fn(Payer) -> bool) -> Vec<Jump> {
        let taken = self.taken.extract_if(|&(payer, ..), _| chosen(payer));
        let executed = |payer, site| self.executed.get(&(payer, site)).copied();
        let jump =
            |((payer, site, target), taken)| Jump { payer, site, target, taken, executed: executed(payer, site) };
        let mut jumps: Vec<_> = taken.map(jump).collect();
        jumps.sort_unstable_by_key(|jump| (jump.payer, jump.site, jump.target));
        self.executed.retain(|&(payer, _), _| !chosen(payer));
        jumps
    }
}

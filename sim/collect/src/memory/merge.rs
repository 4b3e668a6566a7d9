//! Puts the first-level misses of a batch back in program order, for the levels that fetches and data share.

use super::plans::{Item, Plans};
use crate::charges::{Charge, Charges};
use crate::columns::{ColumnSet, Side};
use crate::traces::{exit_of, word};
use cachemodel::{Address, Span};
use events::GuestAddr;

pub type Word = [u32; 2];

/// A fetch in the batch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fetched {
    /// In [`Plans::fetches`].
    pub index: u32,
    /// The first word of its record.
    pub record: u32,
}

#[inline(always)]
pub fn data_span(item: Item, words: &[Word]) -> Span {
    Span::new(Address(word(words[item.word()])), item.reach() + 1)
}

/// The records being simulated.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub plans: &'a Plans,
    pub words: &'a [Word],
    pub first_unit: usize,
}

impl Batch<'_> {
    /// Charges each access, in order, the events that `serve` gives. That is also told the word of a data address.
    #[inline(always)]
    pub fn merge(
        self,
        (fetches, mut accesses): (&[Fetched], &[Item]),
        charges: &mut Charges,
        mut serve: impl FnMut(Side, Span, usize) -> ColumnSet,
    ) {
        let mut previous = None;
        let mut fetches = fetches.iter().map(|it| (it.record as usize, self.plans.fetches[it.index as usize]));
        loop {
            // The two lines of one instruction are one fetch.
            let next = fetches.find(|(record, fetch)| previous != Some((*record, fetch.instruction)));
            let last_word = next.map_or(usize::MAX, |(record, fetch)| record + usize::from(fetch.accesses_before));
            while let Some((&item, rest)) = accesses.split_first().filter(|(item, _)| item.word() <= last_word) {
                let (span, record) = (data_span(item, self.words), item.word() - 1 - item.ordinal());
                let plan = &self.plans.by_exit[exit_of(self.words[record][0])];
                let instruction = self.plans.instructions[plan.first_access as usize + item.ordinal()];
                let columns = serve(if item.writes() { Side::Write } else { Side::Read }, span, item.word());
                charges.push(self.charge(record, instruction, columns, Some(GuestAddr(span.address.0))));
                accesses = rest;
            }
            let Some((record, fetch)) = next else { return };
            previous = Some((record, fetch.instruction));
            charges.push(self.charge(record, fetch.instruction, serve(Side::Fetch, fetch.span(), record), None));
        }
    }

    #[inline(always)]
    fn charge(self, record: usize, instruction: u16, columns: ColumnSet, data: Option<GuestAddr>) -> Charge {
        let (unit, exit) = ((self.first_unit + 2 * record) as u32, exit_of(self.words[record][0]) as u32);
        Charge { unit, exit, instruction, columns, data }
    }
}

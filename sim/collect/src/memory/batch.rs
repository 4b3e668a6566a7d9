//! Runs the two first levels over a batch, each on its own, and puts their misses back in program order.

use super::lists::{Lists, Word};
use super::plans::Plans;
use crate::charges::Charge;
use crate::columns::{ColumnSet, Side};
use crate::traces::{exit_of, word};
use cachemodel::{Address, Probe, Prober, Span};
use events::GuestAddr;

/// Some fetches, by their index in the lists, and some data accesses, by their word.
#[derive(Clone, Copy, Debug)]
pub struct Selection<'a> {
    pub fetches: &'a [u16],
    pub accesses: &'a [u16],
}

/// An access that needs more than a first level, and where it comes from. It is kept to 16 bytes, as it may have to
/// travel to another core.
#[derive(Clone, Copy, Debug)]
pub struct Miss {
    /// These two are as in a [`Charge`].
    unit: u32,
    instruction: u16,
    pub side: Side,
    size: u8,
    address: Address,
}

impl Miss {
    #[inline(always)]
    pub fn new(unit: usize, instruction: u16, side: Side, Span { address, size }: Span) -> Self {
        Self { unit: unit as u32, instruction, side, size, address }
    }

    #[inline(always)]
    pub fn span(self) -> Span {
        Span::new(self.address, self.size)
    }

    /// `units` hold its record.
    #[inline(always)]
    pub fn charge(self, units: &[u32], columns: ColumnSet) -> Charge {
        let Self { unit, instruction, side, address, .. } = self;
        let (exit, data) =
            (exit_of(units[unit as usize]) as u32, (side != Side::Fetch).then_some(GuestAddr(address.0)));
        Charge { unit, exit, instruction, columns, data }
    }
}

/// The records being simulated.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub plans: &'a Plans,
    pub lists: &'a Lists,
    pub words: &'a [Word],
    pub fetches: usize,
    pub first_unit: usize,
}

impl Batch<'_> {
    /// The unit after it.
    pub fn end(self) -> usize {
        self.first_unit + 2 * self.words.len()
    }

    /// The access whose address is in a word. Its size is 0 if there is none.
    #[inline(always)]
    pub fn span(self, index: usize) -> Span {
        Span::new(Address(word(self.words[index])), self.lists.sizes[index])
    }

    /// [`Self::span`] of every word.
    #[inline(always)]
    pub fn spans(self) -> impl Iterator<Item = Span> {
        self.words.iter().zip(&self.lists.sizes).map(|(&address, &size)| Span::new(Address(word(address)), size))
    }

    /// Fills in a probe for each word.
    #[inline(always)]
    pub fn probe(self, prober: Prober, probes: &mut [Probe]) {
        for ((probe, &address), &size) in probes.iter_mut().zip(self.words).zip(&self.lists.sizes[..]) {
            *probe = prober.span(Span::new(Address(word(address)), size));
        }
    }

    /// Visits each access in order, with the word of its address if it is to data.
    #[inline(always)]
    pub fn merge(self, chosen: Selection<'_>, mut visit: impl FnMut(Miss, usize)) {
        let (mut accesses, mut previous) = (chosen.accesses, None);
        let mut fetches = chosen.fetches.iter();
        loop {
            let next = fetches.next().map(
                #[inline(always)]
                |&index| {
                    let [record, ordinal] =
                        [&self.lists.records, &self.lists.ordinals].map(|it| usize::from(it[usize::from(index)]));
                    (record, self.plans.fetch(self.plans.of(self.words[record][0]), ordinal))
                },
            );
            let last_word = next.map_or(usize::MAX, |(record, fetch)| record + usize::from(fetch.accesses_before));
            while let Some((&index, rest)) = accesses.split_first().filter(|it| usize::from(*it.0) <= last_word) {
                let (index, depth) = (usize::from(index), usize::from(self.lists.depths[usize::from(index)]));
                let (span, record) = (self.span(index), index - depth);
                let access = self.plans.access(self.plans.of(self.words[record][0]), depth - 1);
                visit(self.miss(record, access.instruction, access.side, span), index);
                accesses = rest;
            }
            let Some((record, fetch)) = next else { return };
            // The two lines of one instruction are one fetch.
            if previous.replace((record, fetch.instruction)) != Some((record, fetch.instruction)) {
                visit(self.miss(record, fetch.instruction, Side::Fetch, fetch.span()), record);
            }
        }
    }

    #[inline(always)]
    fn miss(self, record: usize, instruction: u16, side: Side, span: Span) -> Miss {
        Miss::new(self.first_unit + 2 * record, instruction, side, span)
    }
}

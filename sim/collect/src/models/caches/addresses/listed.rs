//! A batch whose fetches and accesses have been listed, and how to put some of them back in program order.

use super::lists::{Lists, Word};
use super::plans::Plans;
use crate::code::{Side, word};
use crate::columns::ColumnSet;
use crate::models::charges::Charge;
use crate::models::sites::SiteId;
use cachemodel::{Address, Probe, Prober, Span};
use events::GuestAddr;

/// Some fetches, by their index in the lists, and some data accesses, by their word.
#[derive(Clone, Copy, Debug)]
pub struct Selection<'a> {
    pub fetches: &'a [u16],
    pub accesses: &'a [u16],
}

/// The records being simulated.
#[derive(Clone, Copy)]
pub struct Listed<'a> {
    pub plans: &'a Plans,
    pub lists: &'a Lists,
    pub words: &'a [Word],
    pub fetches: usize,
    pub first_unit: usize,
}

impl Listed<'_> {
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

    /// Visits each access in order, as a charge with no events yet, and with the word of its address if it is to data.
    #[inline(always)]
    pub fn merge(self, chosen: Selection<'_>, mut visit: impl FnMut(Charge, usize)) {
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
            let last_word = next.map_or(usize::MAX, |(record, (fetch, _))| record + usize::from(fetch.accesses_before));
            while let Some((&index, rest)) = accesses.split_first().filter(|it| usize::from(*it.0) <= last_word) {
                let (index, depth) = (usize::from(index), usize::from(self.lists.depths[usize::from(index)]));
                let (span, record) = (self.span(index), index - depth);
                let (access, site) = self.plans.access(self.plans.of(self.words[record][0]), depth - 1);
                visit(charge(record, site, access.side, span), index);
                accesses = rest;
            }
            let Some((record, (fetch, site))) = next else { return };
            // The two lines of one instruction are one fetch.
            if previous.replace((record, fetch.instruction)) != Some((record, fetch.instruction)) {
                visit(charge(record, site, Side::Fetch, fetch.span()), record);
            }
        }
    }
}

/// `record` is the first word of the access's record.
#[inline(always)]
fn charge(record: usize, site: SiteId, side: Side, Span { address, size }: Span) -> Charge {
    Charge { address: GuestAddr(address.0), size, side, ..Charge::new(ColumnSet::EMPTY, site, 2 * record) }
}

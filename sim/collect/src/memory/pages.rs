//! TLBs and split accesses over a whole batch.

use super::merge::{Batch, Fetched, data_span};
use super::plans::Item;
use crate::charges::Charges;
use crate::columns::{Columns, Side};
use crate::traces::{exit_of, words_of};
use cachemodel::{Geometry, TlbHierarchy};

/// What has missed a first level, or crossed a line, in the current batch.
#[derive(Debug, Default)]
pub struct Pages {
    fetches: Vec<Fetched>,
    accesses: Vec<Item>,
    splits: Vec<Item>,
}

impl Pages {
    /// `items` are all data accesses of the batch. The charges are left out of order.
    #[inline(always)]
    pub fn simulate(
        &mut self,
        (tlbs, d1): (&mut TlbHierarchy, Geometry),
        columns: &Columns,
        batch: Batch<'_>,
        items: &[Item],
        charges: &mut Charges,
    ) {
        self.fetches.clear();
        self.accesses.clear();
        self.splits.clear();
        for &item in items {
            let span = data_span(item, batch.words);
            if !tlbs.dtlb.access(span) {
                self.accesses.push(item);
            }
            if d1.splits(span) {
                self.splits.push(item);
            }
        }
        let mut record = 0;
        while let Some(&[tag, _]) = batch.words.get(record) {
            let (plan, mut previous) = (&batch.plans.by_exit[exit_of(tag)], None);
            let planned = &batch.plans.fetches[plan.first_fetch as usize..][..plan.fetches.into()];
            for (index, fetch) in (plan.first_fetch..).zip(planned) {
                if previous.replace(fetch.instruction) != Some(fetch.instruction) && !tlbs.itlb.access(fetch.span()) {
                    self.fetches.push(Fetched { index, record: record as u32 });
                }
            }
            record += 1 + words_of(tag);
        }
        batch.merge((&self.fetches, &self.accesses), charges, |side: Side, span, _| {
            super::tlb_misses(columns, side, tlbs.serve_miss(span))
        });
        batch.merge((&[], &self.splits), charges, |_, _, _| columns.splits);
    }
}

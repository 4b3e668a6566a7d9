//! The cycles of a batch, waiting for the call graph to say who pays. They have a queue of their own, since nearly every
//! instruction has some.

use super::sites::{SiteId, Sites};
use cycles::{Cause, Cost, Ledger, Origin};

/// A record whose operations each have a cost.
#[derive(Clone, Copy, Debug)]
pub struct CostedRecord {
    pub exit: u32,
    /// That of its first operation, which those of the others follow.
    pub first_site: SiteId,
    pub operations: u16,
    /// The units from the start of the batch to it.
    pub offset: u16,
}

/// What an instruction is charged beside its operations, as for a miss or a misprediction.
#[derive(Clone, Copy, Debug)]
pub struct Stall {
    /// Its path is an index among the records of the batch.
    pub origin: Origin,
    pub cause: Cause,
    pub cycles: u64,
}

#[derive(Debug, Default)]
pub struct Stalls(Vec<Stall>);

impl Ledger for Stalls {
    #[inline(always)]
    fn charge(&mut self, origin: Origin, cause: Cause, cycles: u64) {
        self.0.push(Stall { origin, cause, cycles });
    }
}

#[derive(Debug, Default)]
pub struct CycleCharges {
    pub records: Vec<CostedRecord>,
    /// Those of all operations, and then some spare ones.
    pub costs: Vec<Cost>,
    pub stalls: Stalls,
    /// How many of each have been taken.
    taken: [usize; 3],
}

impl CycleCharges {
    pub fn clear(&mut self) {
        self.records.clear();
        self.stalls.0.clear();
        self.taken = [0; 3];
    }

    /// The offset of the next record.
    #[inline(always)]
    pub fn next_offset(&self) -> Option<u16> {
        self.records.get(self.taken[0]).map(|record| record.offset)
    }

    /// Takes the records before an offset, and hands each to `take` with the costs from its own on. Returns their
    /// stalls, and all records.
    #[inline(always)]
    pub fn take_before(
        &mut self,
        end: usize,
        mut take: impl FnMut(&CostedRecord, &[Cost]),
    ) -> (&[Stall], &[CostedRecord]) {
        let [mut records, mut costs, first_stall] = self.taken;
        while let Some(record) = self.records.get(records).filter(|it| usize::from(it.offset) < end) {
            take(record, &self.costs[costs..]);
            (records, costs) = (records + 1, costs + usize::from(record.operations));
        }
        let stalls = &self.stalls.0[first_stall..];
        let count = stalls.iter().take_while(|stall| usize::from(stall.origin.path) < records).count();
        self.taken = [records, costs, first_stall + count];
        (&stalls[..count], &self.records)
    }

    /// The same for one record, as a list with the index of each charge's instruction.
    pub fn take_by_instruction(&mut self, end: usize, sites: &Sites) -> Vec<(usize, Cause, u64)> {
        let mut all = Vec::new();
        let (stalls, _) = self.take_before(end, |record, costs| {
            for (site, cost) in (record.first_site.0..).zip(&costs[..record.operations.into()]) {
                all.extend(cost.cycles().by_cause().map(|(cause, it)| (sites.instruction(SiteId(site)), cause, it)));
            }
        });
        all.extend(stalls.iter().map(|it| (it.origin.instruction.into(), it.cause, it.cycles)));
        all
    }
}

//! The branches of some consecutive records, as flat lists.
//!
//! How many a record has is more than the host can predict, so a fixed number is copied for every record, and the next
//! record's overwrite those that were too many.

use super::plans::{NEAR, Plans};
use crate::code::{Kind, LONGEST_TRACE, StreamError, exit_of, kind_of, words_of};
use crate::models::model::Batch;
use crate::models::sites::Sites;
use cachemodel::BranchOutcome;

/// No record is added once there are so many branches of either kind.
const FULL: usize = 1024;
/// Enough for the branches of both kinds.
pub const ROOM: usize = 2 * FULL + LONGEST_TRACE;

#[derive(Debug)]
pub struct Window {
    pub outcomes: [BranchOutcome; ROOM],
    /// For each outcome: the units from the start of the batch to its record, and how many of that record come before.
    pub offsets: [u16; ROOM],
    pub ordinals: [u16; ROOM],
    pub conditionals: usize,
    /// The offsets of the records that end in an indirect branch.
    pub indirect_offsets: [u16; FULL],
    pub indirects: usize,
}

impl Window {
    pub fn new() -> Box<Self> {
        let (outcomes, offsets, ordinals) = ([BranchOutcome::default(); ROOM], [0; ROOM], [0; ROOM]);
        Box::new(Self { outcomes, offsets, ordinals, conditionals: 0, indirect_offsets: [0; FULL], indirects: 0 })
    }

    /// Lists the records from `offset` on, up to the first of [`Kind::Variable`]. Returns the offset after them.
    #[inline(always)]
    pub fn fill(
        &mut self,
        batch: &Batch<'_>,
        mut offset: usize,
        plans: &mut Plans,
        sites: &mut Sites,
    ) -> Result<usize, StreamError> {
        let (units, header) = (&batch.units[batch.range.clone()], batch.traces.layout().header_units());
        let (ordinals, mut conditionals, mut indirects) = (std::array::from_fn::<_, NEAR, _>(|at| at as u16), 0, 0);
        while let Some(&tag) = units.get(offset).filter(|_| conditionals < FULL && indirects < FULL) {
            let Some(plan) = plans.get(tag) else {
                std::hint::cold_path();
                if kind_of(tag) == Kind::Variable {
                    break;
                }
                plans.make(batch.traces, batch.traces.record(batch.units, batch.range.start + offset)?.tag, sites);
                continue;
            };
            let near = conditionals..conditionals + NEAR;
            self.outcomes[near.clone()].copy_from_slice(&plan.outcomes);
            self.offsets[near.clone()].fill(offset as u16);
            self.ordinals[near].copy_from_slice(&ordinals);
            if usize::from(plan.conditionals) > NEAR {
                self.add_long(plans.all_outcomes(tag), conditionals, offset);
            }
            batch.prefetchers.exits.prefetch(exit_of(tag));
            self.indirect_offsets[indirects] = offset as u16;
            indirects += usize::from(plan.ends_indirectly());
            conditionals += usize::from(plan.conditionals);
            offset += header + 2 * words_of(tag);
        }
        (self.conditionals, self.indirects) = (conditionals, indirects);
        Ok(offset)
    }

    #[cold]
    fn add_long(&mut self, outcomes: &[BranchOutcome], first: usize, offset: usize) {
        for (ordinal, &outcome) in outcomes.iter().enumerate() {
            let at = first + ordinal;
            (self.outcomes[at], self.offsets[at], self.ordinals[at]) = (outcome, offset as u16, ordinal as u16);
        }
    }
}

//! The two ways in which cycles are charged.

use super::plans::Plan;
use crate::columns::ColumnSet;
use crate::models::charges::CycleCharge;
use crate::models::model::Context;
use callgraph::Place;
use cycles::{Cause, Ledger};

/// An instruction is charged for its fetch, its issue, its wait, and its direction and target.
const MOST_FOR_AN_INSTRUCTION: usize = 5;

/// Lists the charges of a batch.
pub struct Queued<'a> {
    list: &'a mut Vec<CycleCharge>,
    length: usize,
    plan: Plan,
    offset: u16,
}

impl<'a> Queued<'a> {
    pub fn new(list: &'a mut Vec<CycleCharge>) -> Self {
        Self { list, length: 0, plan: Plan::default(), offset: 0 }
    }

    pub fn length(&self) -> usize {
        self.length
    }

    /// `offset` is the units from the start of the batch to the record.
    #[inline(always)]
    pub fn begin_record(&mut self, plan: Plan, offset: usize) {
        let room = self.length + MOST_FOR_AN_INSTRUCTION * usize::from(plan.length);
        if self.list.len() < room {
            self.list.resize(room, CycleCharge::default());
        }
        (self.plan, self.offset) = (plan, offset as u16);
    }
}

impl Ledger for Queued<'_> {
    /// The host cannot predict which charges are empty, so those are written too, and then overwritten.
    #[inline(always)]
    fn charge(&mut self, instruction: usize, cause: Cause, cycles: u64) {
        let site = self.plan.site(instruction);
        self.list[self.length] = CycleCharge { site, cycles: cycles as u32, offset: self.offset, cause: cause as u8 };
        self.length += usize::from(cycles != 0);
    }
}

/// Charges the running function for one instruction.
pub struct AtOnce<'a, 'c> {
    pub columns: &'a [ColumnSet; 5],
    pub place: Place,
    pub context: &'a mut Context<'c>,
}

impl Ledger for AtOnce<'_, '_> {
    fn charge(&mut self, _: usize, cause: Cause, cycles: u64) {
        self.context.costs.charge(self.place, self.columns[cause as usize], cycles);
    }
}

//! The branches on the path to each exit, listed when it is first taken.

use crate::code::{Traces, exit_of};
use crate::models::charges::{SiteId, Sites};
use cachemodel::Address;
use events::GuestAddr;

/// A conditional branch on the path to an exit.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub address: Address,
    pub site: SiteId,
    pub taken: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Plan {
    /// The tag that it was made for, or 0.
    tag: u32,
    first: u32,
    outcomes: u16,
    /// The site and address of its last instruction, if that is an indirect branch.
    pub indirect: Option<(SiteId, GuestAddr)>,
}

#[derive(Debug, Default)]
pub struct Plans {
    by_exit: Vec<Plan>,
    outcomes: Vec<Outcome>,
}

impl Plans {
    /// The plan for a tag, if it has been made.
    #[inline(always)]
    pub fn get(&self, tag: u32) -> Option<Plan> {
        self.by_exit.get(exit_of(tag)).copied().filter(|plan| plan.tag == tag && tag != 0)
    }

    #[inline(always)]
    pub fn outcomes(&self, plan: Plan) -> &[Outcome] {
        &self.outcomes[plan.first as usize..][..plan.outcomes.into()]
    }

    /// Makes the plan for a valid tag.
    #[cold]
    pub fn make(&mut self, traces: &Traces, tag: u32, sites: &mut Sites) -> Plan {
        let (path, first) = (traces.path(exit_of(tag)), self.outcomes.len());
        let mut site = |index: usize| sites.add(exit_of(tag), index as u16);
        for index in (0..path.instructions.len()).filter(|&index| path.instructions[index].is_conditional()) {
            let address = Address(path.address(index).0);
            self.outcomes.push(Outcome { address, site: site(index), taken: path.is_taken(index) });
        }
        let indirect =
            path.instructions[path.last()].is_indirect().then(|| (site(path.last()), path.address(path.last())));
        let plan = Plan { tag, first: first as u32, outcomes: (self.outcomes.len() - first) as u16, indirect };
        self.by_exit.resize(traces.exit_count(), Plan::default());
        self.by_exit[exit_of(tag)] = plan;
        plan
    }
}

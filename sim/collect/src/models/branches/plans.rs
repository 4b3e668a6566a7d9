//! The branches on the path to each exit, listed when it is first taken.

use crate::code::{Traces, exit_of};
use crate::models::sites::{SiteId, Sites};
use cachemodel::{Address, BranchOutcome};
use events::GuestAddr;
use rustc_hash::FxHashMap;

/// How many outcomes a [`Plan`] holds itself.
pub const NEAR: usize = 16;

/// All that most records need, in half a line of the host's cache.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(32))]
pub struct Plan {
    pub outcomes: [BranchOutcome; NEAR],
    /// The tag that it was made for, or 0.
    tag: u32,
    /// The site of its first conditional branch. Those of the others follow, and then that of an indirect one.
    first_site: u32,
    /// The low half of the address at which its trace starts.
    start: u32,
    pub conditionals: u16,
    /// The low bits of its last instruction's address, beside [`Self::INDIRECT`] if that is an indirect branch.
    last: u16,
}

impl Plan {
    const INDIRECT: u16 = 1 << 15;

    #[inline(always)]
    pub fn site(&self, ordinal: u16) -> SiteId {
        SiteId(self.first_site + u32::from(ordinal))
    }

    #[inline(always)]
    pub fn ends_indirectly(&self) -> bool {
        self.last >= Self::INDIRECT
    }

    /// As much of the indirect branch's address as a predictor looks at.
    #[inline(always)]
    pub fn indirect_address(&self) -> Address {
        Address(self.last.into())
    }
}

#[derive(Debug, Default)]
pub struct Plans {
    by_exit: Vec<Plan>,
    /// By exit: the high half of [`Plan::start`].
    high_starts: Vec<u32>,
    /// All outcomes of the exits that have more than [`NEAR`].
    long: FxHashMap<usize, Box<[BranchOutcome]>>,
}

impl Plans {
    /// The plan for a tag, if it has been made.
    #[inline(always)]
    pub fn get(&self, tag: u32) -> Option<&Plan> {
        self.by_exit.get(exit_of(tag)).filter(|plan| plan.tag == tag && tag != 0)
    }

    /// The plan for a tag that is known to have one.
    #[inline(always)]
    pub fn of(&self, tag: u32) -> &Plan {
        &self.by_exit[exit_of(tag)]
    }

    pub fn all_outcomes(&self, tag: u32) -> &[BranchOutcome] {
        &self.long[&exit_of(tag)]
    }

    /// Where the trace of a tag starts.
    #[inline(always)]
    pub fn start(&self, tag: u32, traces: &Traces) -> Option<GuestAddr> {
        match self.get(tag) {
            Some(plan) => Some(GuestAddr(u64::from(self.high_starts[exit_of(tag)]) << 32 | u64::from(plan.start))),
            None => traces.start_of(tag).map(|start| start.address),
        }
    }

    /// Makes the plan for a valid tag.
    #[cold]
    pub fn make(&mut self, traces: &Traces, tag: u32, sites: &mut Sites) {
        let (exit, first_site) = (exit_of(tag), sites.next().0);
        let (path, mut outcomes) = (traces.path(exit), Vec::new());
        for index in (0..path.instructions.len()).filter(|&index| path.instructions[index].is_conditional()) {
            outcomes.push(BranchOutcome::new(Address(path.address(index).0), path.is_taken(index)));
            sites.add(exit, index as u16);
        }
        let mut last = path.address(path.last()).0 as u16 & !Plan::INDIRECT;
        if path.instructions[path.last()].is_indirect() {
            last |= Plan::INDIRECT;
            sites.add(exit, path.last() as u16);
        }
        let (start, conditionals) = (path.start.address.0, outcomes.len() as u16);
        let near = std::array::from_fn(|index| outcomes.get(index).copied().unwrap_or_default());
        self.by_exit.resize(traces.exit_count(), Plan::default());
        self.high_starts.resize(traces.exit_count(), 0);
        self.by_exit[exit] = Plan { outcomes: near, tag, first_site, start: start as u32, conditionals, last };
        self.high_starts[exit] = (start >> 32) as u32;
        if outcomes.len() > NEAR {
            self.long.insert(exit, outcomes.into());
        }
    }
}

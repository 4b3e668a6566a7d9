//! The fetches and data accesses on the path to each exit, listed when it is first taken.

use crate::code::{Traces, exit_of, words_of};
use crate::models::caches::paths::{Access, Fetch, list_path};
use crate::models::sites::{SiteId, Sites};
use cachemodel::{Address, Caches};

/// How many words of a record, and how many of its fetches, a [`Plan`] holds itself.
pub const NEAR_WORDS: usize = 16;
pub const NEAR_FETCHES: usize = 4;

/// All that most records need, in one line of the host's cache.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct Plan {
    /// The tag that it was made for.
    pub tag: u32,
    first_access: u32,
    first_fetch: u32,
    pub fetches: u16,
    accesses: u8,
    /// Whether the two arrays are too short for it.
    pub is_long: bool,
    /// The size of the access whose address is in each word of the record, or 0.
    pub sizes: [u8; NEAR_WORDS],
    pub fetched: [Address; NEAR_FETCHES],
}

#[derive(Debug, Default)]
pub struct Plans {
    by_exit: Vec<u32>,
    plans: Vec<Plan>,
    accesses: Vec<(Access, SiteId)>,
    fetches: Vec<(Fetch, SiteId)>,
}

impl Plans {
    /// The plan for a tag, if it has been made.
    #[inline(always)]
    pub fn get(&self, tag: u32) -> Option<&Plan> {
        self.plans.get(*self.by_exit.get(exit_of(tag))? as usize).filter(|plan| plan.tag == tag)
    }

    /// The plan for a tag that is known to have one.
    #[inline(always)]
    pub fn of(&self, tag: u32) -> &Plan {
        &self.plans[self.by_exit[exit_of(tag)] as usize]
    }

    #[inline(always)]
    pub fn access(&self, plan: &Plan, ordinal: usize) -> (Access, SiteId) {
        self.accesses[plan.first_access as usize + ordinal]
    }

    #[inline(always)]
    pub fn fetch(&self, plan: &Plan, ordinal: usize) -> (Fetch, SiteId) {
        self.fetches[plan.first_fetch as usize + ordinal]
    }

    #[inline]
    pub fn accesses(&self, plan: &Plan) -> &[(Access, SiteId)] {
        &self.accesses[plan.first_access as usize..][..plan.accesses.into()]
    }

    #[inline]
    pub fn fetches(&self, plan: &Plan) -> &[(Fetch, SiteId)] {
        &self.fetches[plan.first_fetch as usize..][..plan.fetches.into()]
    }

    /// Makes the plan for a valid tag.
    #[cold]
    pub fn make(&mut self, traces: &Traces, tag: u32, caches: &Caches, sites: &mut Sites) {
        let (first_access, first_fetch) = (self.accesses.len(), self.fetches.len());
        let (fetches, accesses) = list_path(&traces.path(exit_of(tag)), caches);
        self.fetches.extend(fetches.iter().map(|&it| (it, sites.add(exit_of(tag), it.instruction))));
        self.accesses.extend(accesses.iter().map(|&it| (it, sites.add(exit_of(tag), it.instruction))));
        let size = |word: usize| accesses.get(word.wrapping_sub(1)).map_or(0, |access| access.size);
        self.by_exit.resize(traces.exit_count(), u32::MAX);
        self.by_exit[exit_of(tag)] = self.plans.len() as u32;
        self.plans.push(Plan {
            tag,
            first_access: first_access as u32,
            first_fetch: first_fetch as u32,
            fetches: fetches.len() as u16,
            accesses: accesses.len() as u8,
            is_long: 1 + words_of(tag) > NEAR_WORDS || fetches.len() > NEAR_FETCHES,
            sizes: std::array::from_fn(size),
            fetched: std::array::from_fn(|index| fetches.get(index).map_or(Address(0), |fetch| fetch.address)),
        });
    }
}

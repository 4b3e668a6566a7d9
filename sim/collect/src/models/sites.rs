//! Numbers for the places at which models find events.

use crate::code::{Side, StreamError, Traces};
use callgraph::Place;
use rustc_hash::FxHashMap;

/// Leaves room, in the numbers of sites, for those of one more batch.
const MOST_SITES: usize = 1 << 31;

/// Names a *site*: a fetch, access or branch of one instruction on the path to one exit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SiteId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Site {
    exit: u32,
    instruction: u16,
}

/// The sites that the models have asked for since the last restart.
#[derive(Debug, Default)]
pub struct Sites {
    sites: Vec<Site>,
    interned: FxHashMap<(Site, u8), SiteId>,
}

impl Sites {
    /// The number that the next site will get.
    pub fn next(&self) -> SiteId {
        SiteId(self.sites.len() as u32)
    }

    /// A new site, for a model that keeps its number. `instruction` is an index in the exit's path.
    pub fn add(&mut self, exit: usize, instruction: u16) -> SiteId {
        self.sites.push(Site { exit: exit as u32, instruction });
        SiteId(self.sites.len() as u32 - 1)
    }

    /// The same site for the same arguments, for a model that can afford a search for each charge.
    pub fn intern(&mut self, exit: usize, instruction: u16, side: Side) -> SiteId {
        let (site, next) = (Site { exit: exit as u32, instruction }, self.next());
        *self.interned.entry((site, side as u8)).or_insert_with(|| {
            self.sites.push(site);
            next
        })
    }

    /// The index of a site's instruction in its path.
    pub fn instruction(&self, id: SiteId) -> usize {
        self.sites[id.0 as usize].instruction.into()
    }

    pub fn place(&self, id: SiteId, traces: &Traces) -> Place {
        traces.path(self.sites[id.0 as usize].exit as usize).place(self.instruction(id))
    }

    pub fn check(&self) -> Result<(), StreamError> {
        if self.sites.len() < MOST_SITES { Ok(()) } else { Err(StreamError::Definition("too many accesses")) }
    }
}

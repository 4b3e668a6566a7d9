//! Numbers the origins of blocks.

use super::change::{AllocationSite, Origin, OriginId};
use crate::code::Catalog;
use callgraph::{CallSite, FunctionId, Graph};
use rustc_hash::FxHashMap;

/// An allocation site is looked for among this many callers.
const DEEPEST_SITE: usize = 12;

#[derive(Debug, Default)]
pub struct Origins {
    known: FxHashMap<(CallSite, Option<FunctionId>), (OriginId, AllocationSite)>,
    is_helper: FxHashMap<FunctionId, bool>,
}

impl Origins {
    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    #[inline]
    pub fn intern(
        &mut self,
        site: CallSite,
        allocator: Option<FunctionId>,
        graph: &Graph,
        catalog: &mut Catalog,
    ) -> Origin {
        let next = OriginId(self.known.len() as u32);
        let (id, user) = *self.known.entry((site, allocator)).or_insert_with(|| {
            let mut is_helper =
                |id| *self.is_helper.entry(id).or_insert_with(|| callgraph::memory::is_helper(&catalog.name(id)));
            let callers = graph.paths().callers(site).take(DEEPEST_SITE);
            let user = callers.map(|(payer, place)| (graph.function_of(payer), place)).find(|it| !is_helper(it.0));
            (next, user.unwrap_or((graph.function_of(site.payer), site.place)))
        });
        Origin { id, site, allocator, user, is_collected: graph.is_collecting() }
    }
}

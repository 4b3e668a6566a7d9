//! Learns of heap blocks from the calls of allocators and from client requests, for the models that need them.

mod blind_spots;
mod calls;
mod change;
mod origins;
mod pools;

pub use calls::AllocatorCall;
pub use change::{AllocationSite, BlockMap, HeapChange, NewBlock, Origin, OriginId, Watcher};

use crate::code::Catalog;
use blind_spots::BlindSpots;
use callgraph::{Graph, Place};
use calls::Calls;
use events::{GuestMemory, Request, ThreadNumber};
use origins::Origins;
use pools::Pools;

/// The allocations of one process.
#[derive(Debug, Default)]
pub struct Allocations {
    calls: Calls,
    pools: Pools,
    origins: Origins,
    pub blind_spots: BlindSpots,
}

impl Allocations {
    /// Those of a child process, whose calls are numbered afresh.
    pub fn fork(&self) -> Self {
        Self { pools: self.pools.clone(), ..Self::default() }
    }

    pub fn exec(&mut self) {
        (self.calls, self.pools, self.blind_spots) = Default::default();
    }

    /// A watched function was entered or left. It may be one that something else watches.
    #[inline]
    pub fn call(&mut self, call: AllocatorCall, graph: &mut Graph, catalog: &mut Catalog, watcher: &mut impl Watcher) {
        let Some(signature) = self.calls.signature(&call, catalog) else { return };
        if !call.entered {
            return self.calls.leave(&call, &mut self.blind_spots, watcher);
        }
        self.blind_spots.called(signature);
        let origin = || graph.site_of_call().map(|site| self.origins.intern(site, Some(call.function), graph, catalog));
        self.calls.enter(&call, signature, origin, watcher);
    }

    /// See [`events::Observer::inspect`].
    pub fn inspect(&mut self, memory: &dyn GuestMemory, watcher: &mut impl Watcher) {
        self.calls.inspect(memory, &mut self.blind_spots, watcher);
    }

    /// Follows one of Valgrind's requests for a program's own allocator, which the instruction at `place` has made.
    /// Returns its answer, if it is one.
    pub fn request(
        &mut self,
        request: Request,
        (place, time): (Option<Place>, u64),
        graph: &mut Graph,
        catalog: &mut Catalog,
        watcher: &mut impl Watcher,
    ) -> Option<u64> {
        // An allocator that `--alloc-fn` names as well counts once.
        let is_counted = graph.running_thread().is_some_and(|thread| self.calls.is_open(ThreadNumber(thread)));
        let site = place.and_then(|place| graph.site_at(place)).filter(|_| !is_counted);
        let origin = || site.map(|site| self.origins.intern(site, None, graph, catalog));
        self.pools.request(request, time, origin, watcher)
    }

    pub fn is_open(&self, thread: ThreadNumber) -> bool {
        self.calls.is_open(thread)
    }

    /// Why the blocks that have been seen are not all, if that is known.
    pub fn unseen(&self, catalog: &Catalog) -> Option<String> {
        self.blind_spots.unseen(!self.origins.is_empty(), catalog)
    }
}

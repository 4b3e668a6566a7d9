//! Takes what allocators do from the call graph and the client requests to the models.

use super::simulation::Simulation;
use crate::models::{AllocatorCall, HeapChange, Models, Watcher};
use crate::options::HeapStyle;
use callgraph::Place;
use events::{Backing, GuestMemory, Mapping, Request, ThreadNumber};

impl Watcher for Models {
    #[inline]
    fn heap_changed(&mut self, change: &HeapChange) {
        self.iter().for_each(|model| model.heap_changed(change));
    }

    #[inline]
    fn in_allocator(&mut self, thread: ThreadNumber, is_inside: bool) {
        if self.needs().stretches {
            self.iter().for_each(|model| model.in_allocator(thread, is_inside));
        }
    }
}

#[inline]
pub fn watched_call(Simulation { allocations, costs, catalog, models, .. }: &mut Simulation, call: AllocatorCall) {
    allocations.iter_mut().for_each(|it| it.call(call, &mut costs.graph, catalog, models));
}

pub fn inspect(sim: &mut Simulation, memory: &dyn GuestMemory) {
    sim.allocations.iter_mut().for_each(|it| it.inspect(memory, &mut sim.models));
}

/// Answers a request for a pool, which the instruction at `place` has made. Valgrind's DHAT knows none of them.
pub fn request(sim: &mut Simulation, request: Request, place: Option<Place>) -> Option<u64> {
    let is_wanted = sim.is_active() && sim.shared.setup.more.heap_style != HeapStyle::Dhat;
    let (allocations, moment) = (sim.allocations.as_mut().filter(|_| is_wanted)?, (place, sim.progress.executed));
    allocations.request(request, moment, &mut sim.costs.graph, &mut sim.catalog, &mut sim.models)
}

pub fn mapped(sim: &mut Simulation, Mapping { range, executable, backing }: &Mapping) {
    let (graph, is_data) = (&sim.costs.graph, !executable && matches!(backing, Backing::Anonymous | Backing::Heap));
    if let Some(allocations) = sim.allocations.as_mut().filter(|_| is_data && sim.shared.setup.more.heap)
        && graph.is_collecting()
        && graph.running_thread().is_some_and(|thread| !allocations.is_open(ThreadNumber(thread)))
    {
        allocations.blind_spots.mapped(range.end - range.start, graph, &mut sim.catalog);
    }
}

//! The accounts of a part, as the allocation stacks of its profiles.

use super::blocks::Ended;
use crate::code::{Catalog, Naming};
use callgraph::memory::{AllocationStack, BlockUse, Caller, CallerIndex, Heap, HeapFigures, Location, Snapshot};
use callgraph::profile::Names;
use callgraph::{FunctionId, Graph, Partition, PathId, Payer, Place};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A call, with the place in [`Description::calls`] of the one that led to it.
type Call = (Option<u32>, FunctionId, Place);

/// A [`Heap`] whose code has no names yet.
#[derive(Default)]
pub struct Description {
    calls: Vec<Call>,
    known_calls: FxHashMap<Call, u32>,
    known_paths: FxHashMap<PathId, Option<u32>>,
    /// The call, the allocator, and what came of them.
    stacks: Vec<(u32, Option<FunctionId>, HeapFigures, BlockUse)>,
    snapshots: Vec<Snapshot>,
    peak_time: u64,
}

/// The snapshots are of the whole process, so only the first partition gets them.
pub fn describe(ended: &Ended, graph: &Graph) -> BTreeMap<Partition, Description> {
    let (mut descriptions, mut places) = (BTreeMap::<_, Description>::new(), FxHashMap::default());
    for account in &ended.accounts {
        let site = account.origin.site;
        let description = descriptions.entry(graph.partition_of(site.payer)).or_default();
        let parent = description.path(site.path, graph);
        let call = description.call(parent, site.payer, site.place, graph);
        places.insert(account.origin.id.0, description.stacks.len() as u32);
        description.stacks.push((call, account.origin.allocator, account.figures, account.usage.clone()));
    }
    let partition = descriptions.keys().next().copied().unwrap_or(graph.first_partition());
    let first = descriptions.entry(partition).or_default();
    (first.snapshots, first.peak_time) = (ended.snapshots.clone(), ended.peak_time);
    for (origin, _) in first.snapshots.iter_mut().flat_map(|snapshot| snapshot.by_stack.iter_mut().flatten()) {
        *origin = places[origin];
    }
    descriptions
}

impl Description {
    fn call(&mut self, parent: Option<u32>, payer: Payer, place: Place, graph: &Graph) -> u32 {
        *self.known_calls.entry((parent, graph.function_of(payer), place)).or_insert_with_key(|&call| {
            self.calls.push(call);
            self.calls.len() as u32 - 1
        })
    }

    /// The last call of a path, unless it is empty.
    fn path(&mut self, mut path: PathId, graph: &Graph) -> Option<u32> {
        let mut missing = Vec::new();
        while let Some((payer, place, before)) =
            graph.paths().last_call(path).filter(|_| !self.known_paths.contains_key(&path))
        {
            missing.push((path, payer, place));
            path = before;
        }
        let mut last = self.known_paths.get(&path).copied().flatten();
        for (path, payer, place) in missing.into_iter().rev() {
            last = Some(self.call(last, payer, place, graph));
            self.known_paths.insert(path, last);
        }
        last
    }

    pub fn name(self, catalog: &mut Catalog, names: &mut Names) -> Heap {
        let mut heap = Heap { snapshots: self.snapshots, peak_time: self.peak_time, ..Heap::default() };
        let (mut naming, mut known) = (Naming::new(catalog), FxHashMap::<_, Vec<Location>>::default());
        let mut callers: Vec<CallerIndex> = Vec::with_capacity(self.calls.len());
        for (parent, function, place) in self.calls {
            let mut parent = parent.map(|parent| callers[parent as usize]);
            for &location in &*known
                .entry((function, place))
                .or_insert_with(|| naming.locations_with_inlining(function, place, names))
            {
                heap.callers.push(Caller { parent, location });
                parent = Some(CallerIndex(heap.callers.len() as u32 - 1));
            }
            callers.extend(parent);
        }
        for (call, allocator, figures, usage) in self.stacks {
            let allocator =
                names.intern(&allocator.map_or("(client request)".into(), |function| catalog.name(function)));
            heap.stacks.push(AllocationStack { caller: callers[call as usize], allocator, figures, usage });
        }
        heap
    }
}

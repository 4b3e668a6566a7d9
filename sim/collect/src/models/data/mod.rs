//! Charges misses to the data that they touched, for `--data-sim`. It adds no events of its own.

mod allocator;
mod owners;

use super::model::{Model, Needs, Registers, WatchedCall};
use crate::code::Catalog;
use crate::columns::{ColumnSet, Columns, add_row};
use crate::options::Options;
use allocator::{Allocation, Allocator, Callers};
use callgraph::profile::{Costs, Profile};
use callgraph::{Graph, Partition};
use events::{GuestAddr, ThreadNumber};
use owners::{OwnerId, Owners};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub fn create(options: &Options, _: &Columns) -> Option<Box<dyn Model>> {
    options.caches?.data.then(|| Box::<Data>::default() as _)
}

#[derive(Debug, Default)]
struct Data {
    owners: Owners,
    callers: Callers,
    /// The call to the allocator that a thread is in.
    allocations: FxHashMap<ThreadNumber, Allocation>,
    misses: FxHashMap<(Partition, OwnerId), Costs>,
}

impl Model for Data {
    fn needs(&self) -> Needs {
        Needs { data_events: true, watched: Some(|name| Allocator::named(name).is_some()), ..Needs::default() }
    }

    fn fork(&self) -> Box<dyn Model> {
        Box::new(Self { owners: self.owners.clone(), callers: self.callers.clone(), ..Self::default() })
    }

    fn exec(&mut self) {
        self.owners.exec();
    }

    fn thread_created(&mut self, thread: ThreadNumber, stack: GuestAddr, catalog: &Catalog) {
        self.owners.add_stack(thread.0, stack, &catalog.objects.space);
    }

    fn forget_thread(&mut self, thread: ThreadNumber) {
        self.allocations.remove(&thread);
    }

    fn remapped(&mut self, range: Range<GuestAddr>) {
        self.owners.remapped(range);
    }

    fn data_events(&mut self, address: GuestAddr, events: ColumnSet, partition: Partition, catalog: &Catalog) {
        let costs = self.misses.entry((partition, self.owners.at(address, &catalog.objects.space))).or_default();
        costs.resize(costs.len().max(events.end()), 0);
        events.add(costs, 1);
    }

    fn watched_call(&mut self, call: WatchedCall, graph: &Graph, catalog: &mut Catalog) {
        let Some(allocator) = self.callers.allocator(call.function, catalog) else { return };
        match (self.allocations.remove(&call.thread), call.entered) {
            (_, true) if allocator == Allocator::Free => self.owners.free(GuestAddr(call.registers[0])),
            (_, true) => {
                let allocation = Allocation::new(allocator, call.registers, self.callers.site(graph, catalog));
                self.allocations.insert(call.thread, allocation);
            }
            (Some(allocation), false) => {
                let (freed, block) = allocation.finish(call.registers);
                freed.into_iter().for_each(|start| self.owners.free(start));
                block.into_iter().for_each(|block| self.owners.allocate(block, allocation.site));
            }
            (None, false) => {}
        }
    }

    fn watches_returns(&self, thread: ThreadNumber) -> bool {
        self.allocations.get(&thread).is_some_and(Allocation::watches_returns)
    }

    fn returned(&mut self, thread: ThreadNumber, registers: Registers) {
        self.allocations.get_mut(&thread).into_iter().for_each(|allocation| allocation.inner_call_returned(registers));
    }

    /// Allocations on one line of one function come together.
    fn write(&mut self, partition: Partition, catalog: &mut Catalog, profile: &mut Profile) {
        let misses = self.misses.extract_if(|&(of, _), _| of == partition);
        let mut costs: Vec<_> = misses.map(|((_, owner), costs)| self.owners.describe(owner, costs, catalog)).collect();
        costs.sort_by(|a, b| (a.kind, &a.name, a.bytes).cmp(&(b.kind, &b.name, b.bytes)));
        costs.dedup_by(|next, kept| {
            let same = (next.kind, &next.name) == (kept.kind, &kept.name);
            if same {
                kept.costs.resize(kept.costs.len().max(next.costs.len()), 0);
                add_row(&mut kept.costs, &next.costs);
                (kept.bytes, kept.blocks) = (kept.bytes + next.bytes, kept.blocks + next.blocks);
            }
            same
        });
        profile.data = costs;
    }

    fn zero(&mut self, only: Option<Partition>) {
        self.misses.retain(|&(partition, _), _| only.is_some_and(|only| only != partition));
    }
}

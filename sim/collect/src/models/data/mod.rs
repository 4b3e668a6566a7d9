//! Charges misses to the data that they touched, for `--data-sim`. It adds no events of its own.

use super::allocations::HeapChange;
use super::model::{Model, Needs};
use super::owners::{OwnerId, Owners};
use crate::code::{Catalog, Setup};
use crate::columns::{ColumnSet, Columns, add_row};
use callgraph::Partition;
use callgraph::profile::{Costs, Profile};
use events::{GuestAddr, ThreadNumber};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub fn create(Setup { options, .. }: &Setup, _: &Columns) -> Option<Box<dyn Model>> {
    options.caches?.data.then(|| Box::<Data>::default() as _)
}

#[derive(Debug, Default)]
struct Data {
    owners: Owners,
    misses: FxHashMap<(Partition, OwnerId), Costs>,
}

impl Model for Data {
    fn needs(&self) -> Needs {
        Needs { data_events: true, ..Needs::default() }
    }

    fn fork(&self) -> Box<dyn Model> {
        Box::new(Self { owners: self.owners.clone(), ..Self::default() })
    }

    fn exec(&mut self) {
        self.owners.exec();
    }

    fn thread_created(&mut self, thread: ThreadNumber, stack: GuestAddr, catalog: &Catalog) {
        self.owners.add_stack(thread.0, stack, &catalog.objects.space);
    }

    fn remapped(&mut self, range: Range<GuestAddr>) {
        self.owners.remapped(range);
    }

    fn data_events(&mut self, address: GuestAddr, events: ColumnSet, partition: Partition, catalog: &Catalog) {
        let costs = self.misses.entry((partition, self.owners.at(address, &catalog.objects.space).0)).or_default();
        costs.resize(costs.len().max(events.end()), 0);
        events.add(costs, 1);
    }

    fn heap_changed(&mut self, change: &HeapChange) {
        self.owners.heap_changed(change);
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

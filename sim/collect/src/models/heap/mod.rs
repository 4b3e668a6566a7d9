//! Counts allocations, for `--heap` and for Valgrind's two heap profilers.
//!
//! All its events are charged when a part ends, to the calls that were open at each allocation. The running totals of
//! the call graph never hold them, so the inner loop need not.

mod blocks;
mod description;
mod gather;
mod history;
mod usage;

use super::accesses::string_ranges;
use super::allocations::HeapChange;
use super::model::{Context, Located, Model, Needs, Stretch};
use crate::code::{Catalog, Setup, StreamError};
use crate::columns::{Columns, described};
use crate::options::HeapStyle;
use crate::simd::with_simd;
use blocks::Blocks;
use callgraph::Partition;
use callgraph::memory::HEAP_EVENTS;
use callgraph::profile::{Event, Profile};
use description::Description;
use events::{AccessKind, GuestAddr, Lanes, Rounds, StringOp, ThreadNumber, VectorOp};
use gather::Gatherer;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::ops::Range;

const MEANINGS: [&str; 4] = ["Blocks Allocated", "Bytes Allocated", "Bytes Live at the Peak", "Bytes Never Freed"];

pub fn events(setup: &Setup) -> Vec<Event> {
    let all = described::<4>(std::array::from_fn(|index| (HEAP_EVENTS[index], MEANINGS[index])));
    if setup.more.heap { all.into() } else { Vec::new() }
}

pub fn create(setup: &Setup, columns: &Columns) -> Option<Box<dyn Model>> {
    Some(Box::new(Heap::new(setup.more.heap_style, columns.position(HEAP_EVENTS[0])?)))
}

struct Heap {
    style: HeapStyle,
    first_column: usize,
    blocks: Blocks,
    /// What the part that has just ended is to say.
    ended: BTreeMap<Partition, Description>,
    /// For DHAT: the accesses of paths, and the threads whose accesses are an allocator's own.
    gatherer: Gatherer,
    in_allocator: FxHashSet<ThreadNumber>,
}

impl Heap {
    fn new(style: HeapStyle, first_column: usize) -> Self {
        let (ended, gatherer, in_allocator) = Default::default();
        Self { style, first_column, blocks: Blocks::new(style), ended, gatherer, in_allocator }
    }

    fn access(&mut self, range: Range<GuestAddr>, kind: AccessKind, context: &Context<'_>) {
        if let Some(usage) = self.blocks.usage.as_mut().filter(|_| !self.in_allocator.contains(&context.thread())) {
            usage.access(range.start, range.end - range.start, kind);
        }
    }
}

impl Model for Heap {
    fn needs(&self) -> Needs {
        let is_dhat = self.style == HeapStyle::Dhat;
        Needs { addresses: is_dhat, stretches: is_dhat, ..Needs::default() }
    }

    /// A child is not charged for its parent's blocks.
    fn fork(&self) -> Box<dyn Model> {
        Box::new(Self::new(self.style, self.first_column))
    }

    fn exec(&mut self) {
        *self = Self::new(self.style, self.first_column);
    }

    fn restart(&mut self) {
        self.gatherer = Gatherer::default();
    }

    fn heap_changed(&mut self, change: &HeapChange) {
        self.blocks.change(change);
    }

    fn in_allocator(&mut self, thread: ThreadNumber, is_inside: bool) {
        match is_inside {
            _ if self.style != HeapStyle::Dhat => {}
            true => _ = self.in_allocator.insert(thread),
            false => _ = self.in_allocator.remove(&thread),
        }
    }

    fn passed(&mut self, stretch: &Stretch<'_>, context: &mut Context<'_>) -> Result<(), StreamError> {
        match self.blocks.usage.as_mut().filter(|_| !self.in_allocator.contains(&context.thread())) {
            Some(usage) => with_simd!(fearless_simd::Level::new(), self.gatherer.count(stretch, usage)),
            None => Ok(()),
        }
    }

    fn repeat(&mut self, _: Located, op: StringOp, rounds: &Rounds, context: &mut Context<'_>) {
        string_ranges(op, rounds).for_each(|(range, kind)| self.access(range, kind, context));
    }

    fn vector(&mut self, _: Located, op: VectorOp, lanes: Lanes, context: &mut Context<'_>) {
        lanes.addresses(op).for_each(|at| self.access(at..at + op.access.size.into(), op.access.kind, context));
    }

    fn kernel_accessed(&mut self, buffer: Range<GuestAddr>, kind: AccessKind) {
        self.blocks.usage.iter_mut().for_each(|usage| usage.access(buffer.start, buffer.end - buffer.start, kind));
    }

    fn end_part(&mut self, only: Option<Partition>, executed: u64, context: &mut Context<'_>) {
        let graph = context.costs.graph();
        let is_chosen = |site: callgraph::CallSite| only.is_none_or(|only| graph.partition_of(site.payer) == only);
        let ended = self.blocks.end_part(executed, is_chosen);
        self.ended = description::describe(&ended, graph);
        let mut costs = vec![0; self.first_column + HEAP_EVENTS.len()];
        for account in &ended.accounts {
            costs[self.first_column..].copy_from_slice(&account.figures.events());
            context.costs.charge_site(account.origin.site, &costs);
        }
    }

    fn outstanding(&self, column: usize) -> u64 {
        let total = self.blocks.total();
        [total.blocks, total.bytes].get(column.wrapping_sub(self.first_column)).copied().unwrap_or(0)
    }

    fn write(&mut self, partition: Partition, catalog: &mut Catalog, profile: &mut Profile) {
        if let Some(description) = self.ended.remove(&partition) {
            profile.extras_mut().heap = description.name(catalog, &mut profile.names);
        }
    }
}

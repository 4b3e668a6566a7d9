//! Self cost by whole stack and by interval, read off the running totals each time the newest frame changes.

use crate::context::Contexts;
use crate::profile::Costs;
use crate::rows::{add_costs, add_times};
use crate::shadow::Frame;
use crate::{MAX_EVENTS, Partition, Payer, Rows};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A deeper stack is recorded as its oldest frames and its newest.
const DEEPEST_STACK: u16 = 1024;
/// Once there are this many stacks, a new one is recorded as its root and its newest frame.
const MOST_STACKS: usize = 1 << 21;

pub(crate) const NO_NODE: u32 = u32::MAX;

#[derive(Debug)]
pub(crate) struct Meter {
    /// The totals at the last reading.
    pub last: [u64; MAX_EVENTS],
    pub stacks: Option<StackTree>,
    pub intervals: Option<Intervals>,
}

impl Meter {
    /// Charges what was counted since the last reading to `frame`.
    pub fn read(&mut self, totals: &[u64], frame: &Frame) {
        let last = &mut self.last[..totals.len()];
        if last == totals {
            return;
        }
        let charge = |row: &mut [u64]| {
            for ((sum, now), before) in row.iter_mut().zip(totals).zip(&*last) {
                *sum = sum.wrapping_add(now.wrapping_sub(*before));
            }
        };
        if let Some(stacks) = &mut self.stacks {
            charge(stacks.costs.touch(frame.node as usize));
        }
        if let Some(intervals) = &mut self.intervals {
            charge(intervals.touch(frame.payer));
        }
        last.copy_from_slice(totals);
    }
}

/// Rows that know which of them are in use.
#[derive(Debug)]
pub(crate) struct SparseRows {
    pub rows: Rows,
    pub used: Vec<usize>,
    is_used: Vec<bool>,
}

impl SparseRows {
    fn new(events: usize) -> Self {
        Self { rows: Rows::new(events), used: Vec::new(), is_used: Vec::new() }
    }

    pub fn touch(&mut self, index: usize) -> &mut [u64] {
        while self.is_used.len() <= index {
            self.is_used.push(false);
            self.rows.push();
        }
        if !std::mem::replace(&mut self.is_used[index], true) {
            self.used.push(index);
        }
        self.rows.row_mut(index)
    }

    /// Clears the rows for which `take` returns true.
    pub fn drain(&mut self, mut take: impl FnMut(usize, &[u64]) -> bool) {
        self.used.retain(|&index| {
            let row = self.rows.row_mut(index);
            self.is_used[index] = !take(index, row);
            if !self.is_used[index] {
                row.fill(0);
            }
            self.is_used[index]
        });
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub parent: u32,
    pub payer: Payer,
    root: u32,
    depth: u16,
}

#[derive(Debug)]
pub(crate) struct StackTree {
    pub nodes: Vec<Node>,
    pub costs: SparseRows,
    children: FxHashMap<(u32, Payer), u32>,
}

impl StackTree {
    pub fn new(events: usize) -> Self {
        Self { nodes: Vec::new(), costs: SparseRows::new(events), children: FxHashMap::default() }
    }

    /// The stack that has `payer` on top of `parent`, which is [`NO_NODE`] for a root.
    pub fn child(&mut self, parent: u32, payer: Payer) -> u32 {
        if let Some(&node) = self.children.get(&(parent, payer)) {
            return node;
        }
        let node = self.nodes.len() as u32;
        let (root, depth) = match self.nodes.get(parent as usize) {
            Some(&Node { parent, depth: DEEPEST_STACK, .. }) => return self.child(parent, payer),
            Some(&Node { root, .. }) if self.nodes.len() >= MOST_STACKS && root != parent => {
                return self.child(root, payer);
            }
            Some(below) => (below.root, below.depth + 1),
            None => (node, 1),
        };
        self.nodes.push(Node { parent, payer, root, depth });
        self.children.insert((parent, payer), node);
        node
    }
}

/// One interval of one partition.
#[derive(Debug)]
pub(crate) struct Interval {
    pub end: u64,
    pub dominant: Payer,
    pub costs: Costs,
}

#[derive(Debug)]
pub(crate) struct Intervals {
    pub finished: BTreeMap<Partition, Vec<Interval>>,
    /// The current interval, by payer.
    costs: SparseRows,
    payers: Vec<Payer>,
}

impl Intervals {
    pub fn new(events: usize) -> Self {
        Self { finished: BTreeMap::new(), costs: SparseRows::new(events), payers: Vec::new() }
    }

    fn touch(&mut self, payer: Payer) -> &mut [u64] {
        if self.payers.len() <= payer.index() {
            self.payers.resize(payer.index() + 1, Payer::NOBODY);
        }
        self.payers[payer.index()] = payer;
        self.costs.touch(payer.index())
    }

    /// Ends the current interval, in the partitions that are `chosen`.
    pub fn end(&mut self, end: u64, contexts: &Contexts, chosen: impl Fn(Partition) -> bool) {
        let mut shares: Vec<(Partition, Payer, Costs)> = Vec::new();
        self.costs.drain(|index, row| {
            let payer = contexts.shown(self.payers[index]);
            let partition = contexts.get(payer).partition;
            chosen(partition).then(|| shares.push((partition, payer, row.into()))).is_some()
        });
        shares.sort_unstable_by_key(|&(partition, payer, _)| (partition, payer));
        shares.dedup_by(|next, kept| (next.1 == kept.1).then(|| add_times(&mut kept.2, &next.2, 1)).is_some());
        for shares in shares.chunk_by(|a, b| a.0 == b.0) {
            let mut costs = Costs::new();
            shares.iter().for_each(|share| add_costs(&mut costs, &share.2));
            if let Some(&(partition, dominant, _)) = shares.iter().max_by_key(|share| share.2[0]) {
                self.finished.entry(partition).or_default().push(Interval { end, dominant, costs });
            }
        }
    }
}

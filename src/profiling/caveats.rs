//! What the parts of a run say that their models have missed.

use super::totals::Totals;
use callgraph::caveat;
use callgraph::memory::HEAP_EVENTS;
use callgraph::profile::Header;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct ModelCaveats {
    unseen_heap: BTreeSet<String>,
    busy_threads: Option<String>,
}

impl ModelCaveats {
    pub fn add(&mut self, header: &Header) {
        self.unseen_heap.extend(caveat::unseen_heap(header));
        self.busy_threads = caveat::busy_threads(header).or(self.busy_threads.take());
    }

    pub fn warnings(&self) -> Vec<String> {
        self.unseen_heap.iter().cloned().collect()
    }

    pub fn notes(&self) -> Option<String> {
        self.busy_threads.clone()
    }

    /// `totals` without the zeros of a heap that could not be seen.
    pub fn shown(&self, totals: Totals) -> Totals {
        if self.unseen_heap.is_empty() || totals.sum(HEAP_EVENTS[0]) > 0 {
            totals
        } else {
            totals.without(&HEAP_EVENTS)
        }
    }
}

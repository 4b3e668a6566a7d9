//! The models of the heap, of pages, of sharing and of cycles, on programs whose figures are known by construction.

#[path = "../support/mod.rs"]
mod support;

mod allocators;
mod cycles;
mod engines;
mod heap;
mod heap_tools;
mod sharing;

use support::Costs;

const HEAP_EVENTS: [&str; 4] = ["Allocs", "AllocBytes", "PeakBytes", "EndBytes"];

fn heap_totals(costs: &Costs) -> [u64; 4] {
    HEAP_EVENTS.map(|event| costs.total(event))
}

/// The blocks and bytes that a function has allocated itself, and the bytes of those that were never freed.
fn allocated(costs: &Costs, function: &str) -> [u64; 3] {
    ["Allocs", "AllocBytes", "EndBytes"].map(|event| costs.own(function, event))
}

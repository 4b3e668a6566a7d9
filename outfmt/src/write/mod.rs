//! Profiles to files. The output depends only on what a profile says, not on the order in which it was built.

mod body;
mod cachegrind;
mod callgrind;
mod order;
mod sink;

pub use cachegrind::write_cachegrind;
pub use callgrind::{Style, append_callgrind, write_callgrind};

use callgraph::profile::Profile;

/// Adds `costs` to `sum`, which has a place for every event.
fn add(sum: &mut [u64], costs: &[u64]) {
    for (sum, cost) in sum.iter_mut().zip(costs) {
        *sum = sum.saturating_add(*cost);
    }
}

/// The sum of all self costs.
fn totals(profile: &Profile) -> Vec<u64> {
    let mut sum = vec![0; profile.events.len()];
    for line in profile.functions.iter().flat_map(|function| &function.lines) {
        add(&mut sum, &line.costs);
    }
    sum
}

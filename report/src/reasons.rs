//! Which part of the estimated cycles explains a cost or a change.

use crate::document::{Cell, Tone};
use crate::{Metric, Metrics};

/// The event of `--cycle-sim`.
pub const CYCLES: &str = "Cy";

/// The events that it is the sum of.
pub const CYCLE_PARTS: [&str; 5] = ["CyIssue", "CyChain", "CyMemory", "CyBranch", "CyFetch"];

/// What the cycles of each part are spent on.
const MEANINGS: [&str; 5] = [
    "more instructions, or a busy unit such as the divider",
    "instructions that wait for each other's results",
    "cache and TLB misses, or atomic instructions",
    "mispredicted branches",
    "code that is not in the cache",
];

pub fn is_of_cycles(event: &str) -> bool {
    event == CYCLES || CYCLE_PARTS.contains(&event)
}

/// The parts of `metric`, if it has any.
pub fn parts<'a>(metric: &Metric, all: &'a Metrics) -> Option<[&'a Metric; 5]> {
    let parts = CYCLE_PARTS.map(|part| all.get(part).filter(|_| metric.name == CYCLES));
    Vec::from_iter(parts.into_iter().flatten()).try_into().ok()
}

/// The place of the part that has gone furthest in the direction of their sum, unless that is zero.
fn main_part(amounts: [i128; 5]) -> Option<usize> {
    let sign = amounts.iter().sum::<i128>().signum();
    (0..amounts.len()).rev().max_by_key(|&part| amounts[part] * sign).filter(|_| sign != 0)
}

/// The largest part of a cost, with its share.
pub fn of_cost<'a>(amounts: [i128; 5]) -> Option<Cell<'a>> {
    let share = |part: usize| 100 * amounts[part] / amounts.iter().sum::<i128>();
    main_part(amounts).map(|part| Cell::Word(format!("{} {}%", CYCLE_PARTS[part], share(part)).into(), Tone::Faint))
}

/// The part that explains most of a change, with its own change.
pub fn of_change(growths: [i128; 5]) -> Option<String> {
    main_part(growths).map(|part| format!("{} {}", CYCLE_PARTS[part], Cell::Growth(growths[part]).show()))
}

/// The same as a sentence.
pub fn sentence(growths: [i128; 5]) -> Option<String> {
    Some(format!("The main change of {CYCLES} is {}: {}.", of_change(growths)?, MEANINGS[main_part(growths)?]))
}

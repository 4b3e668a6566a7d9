//! Tells the engine which traces have become busy, and which way their branches go.

use super::traces::Traces;
use events::{GuestAddr, Leaning, Survey};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// Translating a trace again costs about what that saves in so many runs.
const BUSY: u64 = 1 << 15;
/// Among few traces, being early costs next to nothing.
const BUSY_PER_EXIT: u64 = 4;
/// A branch leans strongly if it goes one way so many times as often as the other.
const STRONG: u64 = 4;

/// What surveys remember from one to the next, until a restart.
#[derive(Debug, Default)]
pub struct Surveyor {
    /// By exit: how often it was taken with instrumentation off, when nothing else counts that.
    pub uninstrumented: Vec<u32>,
    /// By trace: whether a survey has called it busy.
    reported: Vec<bool>,
}

impl Surveyor {
    /// `counts` says how often each exit was taken with instrumentation on.
    pub fn survey(&mut self, counts: impl Iterator<Item = (usize, u32)>, traces: &Traces) -> Survey {
        let Self { uninstrumented, reported } = self;
        let counts = counts.chain(uninstrumented.iter().copied().enumerate().filter(|&(_, count)| count > 0));
        let least = BUSY.min(BUSY_PER_EXIT * traces.exit_count() as u64);
        // Exits taken much less often say little, and there are many.
        let notable: Vec<_> = counts.filter(|&(_, count)| u64::from(count) >= least / 16).collect();
        reported.resize(traces.trace_count(), false);
        let mut runs: FxHashMap<u32, (u64, GuestAddr)> = FxHashMap::default();
        for &(exit, count) in notable.iter().filter(|&&(exit, _)| !reported[traces.exit(exit).trace as usize]) {
            let path = traces.path(exit);
            runs.entry(path.exit.trace).or_insert((0, path.start.address)).0 += u64::from(count);
        }
        let mut busy: Vec<_> = runs.into_iter().filter(|&(_, (runs, _))| runs >= least).collect();
        if busy.is_empty() {
            return Survey::default();
        }
        busy.sort_unstable_by_key(|&(trace, (runs, _))| (Reverse(runs), trace));
        busy.iter().for_each(|&(trace, _)| reported[trace as usize] = true);

        let mut outcomes: FxHashMap<GuestAddr, [u64; 2]> = FxHashMap::default();
        for (path, count) in notable.into_iter().map(|(exit, count)| (traces.path(exit), u64::from(count))) {
            for index in (0..path.instructions.len()).filter(|&index| path.instructions[index].is_conditional()) {
                outcomes.entry(path.address(index)).or_default()[usize::from(path.is_taken(index))] += count;
            }
        }
        let leaning = |[not, taken]: [u64; 2]| Leaning {
            taken: taken > not,
            is_strong: taken.max(not) >= STRONG * taken.min(not),
        };
        Survey {
            busy: busy.into_iter().map(|(_, (_, start))| start).collect(),
            branches: outcomes.into_iter().map(|(branch, outcomes)| (branch, leaning(outcomes))).collect(),
        }
    }
}

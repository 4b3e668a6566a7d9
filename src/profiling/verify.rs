//! Compares the profiles of repeated runs.

use super::totals::with_commas;
use callgraph::profile::{Position, Profile};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

const MOST_LISTED: usize = 10;
/// Events that measure real time, and so never repeat.
const TIMED: [&str; 2] = ["sysTime", "sysCpuTime"];

/// What one run spent in one function, over all processes and parts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Spent {
    instructions: u64,
    /// The sum of the hashes of its cost lines, call counts and jumps, which does not depend on their order.
    hash: u64,
}

/// Enough of a run's profiles to tell where another run's differ.
#[derive(Default, PartialEq, Eq)]
pub struct Digest(BTreeMap<(String, String), Spent>);

impl Digest {
    pub fn add(&mut self, profile: &Profile) {
        let text = |name| profile.names.text(name);
        let place = |at: Position| (profile.header.part, profile.header.thread, at.address, text(at.file), at.line);
        let repeatable = |costs: &[u64]| -> Vec<(usize, u64)> {
            let kept = |&(event, count): &(usize, u64)| count > 0 && !TIMED.contains(&&*profile.events[event].name);
            costs.iter().copied().enumerate().filter(kept).collect()
        };
        for function in &profile.functions {
            let spent = self.0.entry((text(function.name).to_owned(), text(function.object).to_owned())).or_default();
            let callee = |index: callgraph::profile::FunctionIndex| text(profile.functions[index.0 as usize].name);
            let lines = function.lines.iter().map(|line| hash((place(line.position), repeatable(&line.costs))));
            let calls = function.calls.iter().map(|call| hash((place(call.site), callee(call.callee), call.count)));
            let jumps = function.jumps.iter().map(|jump| hash((place(jump.site), jump.taken, jump.executed)));
            spent.hash = lines.chain(calls).chain(jumps).fold(spent.hash, u64::wrapping_add);
            spent.instructions += function.lines.iter().filter_map(|line| line.costs.first()).sum::<u64>();
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A table of the functions that differ between the runs, or `None` if none does.
pub fn differences(runs: &[Digest]) -> Option<String> {
    let functions: BTreeSet<_> = runs.iter().flat_map(|run| run.0.keys()).collect();
    let mut rows = Vec::new();
    for function in functions {
        let spent: Vec<Spent> = runs.iter().map(|run| run.0.get(function).copied().unwrap_or_default()).collect();
        if spent.iter().any(|other| *other != spent[0]) {
            let counts = spent.iter().map(|spent| spent.instructions);
            rows.push((counts.clone().min()?, counts.max()?, function));
        }
    }
    rows.sort_by_key(|&(least, most, _)| std::cmp::Reverse(most - least));
    let width = rows.iter().map(|&(_, most, _)| with_commas(most).len()).max()?.max("Least Ir".len());
    let mut text = format!("  {:>width$}  {:>width$}  Function\n", "Least Ir", "Most Ir");
    for &(least, most, (name, object)) in rows.iter().take(MOST_LISTED) {
        let object = object.rsplit('/').next().unwrap_or(object);
        let note = if least == most { ", in other events or places" } else { "" };
        text += &format!("  {:>width$}  {:>width$}  {name} ({object}){note}\n", with_commas(least), with_commas(most));
    }
    if rows.len() > MOST_LISTED {
        text += &format!("  and {} more\n", rows.len() - MOST_LISTED);
    }
    Some(text)
}

//! Two runs side by side: which functions are the same, and which lines.

mod limit;
mod lines;
mod summary;
mod view;

pub(crate) use limit::change_columns;
pub use limit::{Allowance, Limit, Verdict};
pub use lines::LinePair;
pub use summary::{FunctionCost, LineCost, Summary};
pub use view::Judgement;

use crate::{Error, Metric, Metrics};
use std::collections::BTreeMap;

/// Two runs that count the same events in the same order, with their functions matched.
#[derive(Debug)]
pub struct Comparison {
    /// The run before the change.
    pub old: Summary,
    /// The run after it.
    pub new: Summary,
    /// What can be asked of both.
    pub metrics: Metrics,
    pairs: Vec<(Option<usize>, Option<usize>)>,
}

/// A function in both runs, or in only one.
#[derive(Clone, Copy, Debug)]
pub struct FunctionPair<'a> {
    /// The function before the change, unless it is new.
    pub old: Option<&'a FunctionCost>,
    /// The function after it, unless it is gone.
    pub new: Option<&'a FunctionCost>,
    /// The new one if there is one, else the old.
    pub latest: &'a FunctionCost,
}

impl<'a> FunctionPair<'a> {
    /// Its self cost before and after.
    pub fn own(&self) -> [&'a [u64]; 2] {
        [self.old, self.new].map(|side| side.map_or(&[][..], |function| &function.own))
    }

    /// Its inclusive cost before and after.
    pub fn inclusive(&self) -> [&'a [u64]; 2] {
        [self.old, self.new].map(|side| side.map_or(&[][..], |function| &function.inclusive))
    }

    /// Its lines, matched even where an edit has moved them.
    pub fn lines(&self) -> Vec<LinePair<'a>> {
        let [old, new] = [self.old, self.new].map(|side| side.map_or(&[][..], |function| &function.lines));
        lines::align(old, new)
    }
}

/// By how much `metric`'s count grew from the first costs to the second.
pub fn growth(metric: &Metric, [old, new]: [&[u64]; 2]) -> i128 {
    i128::from(metric.count(new)) - i128::from(metric.count(old))
}

impl Comparison {
    /// Compares the events that both runs have.
    pub fn new(mut old: Summary, mut new: Summary) -> Result<Self, Error> {
        let shared: Vec<_> = new.event_names().filter(|&name| old.event_names().any(|other| other == name)).collect();
        if shared.is_empty() {
            let [old, new] = [&old, &new].map(|side| side.event_names().collect::<Vec<_>>().join(" "));
            return Err(Error::Refused(format!(
                "the profiles have no event in common: one counts {old}, the other {new}"
            )));
        }
        let shared: Vec<String> = shared.into_iter().map(String::from).collect();
        old.keep_events(&shared);
        new.keep_events(&shared);
        let (metrics, pairs) = (Metrics::new(&new.events, &new.formulas), pair(&old.functions, &new.functions));
        Ok(Self { old, new, metrics, pairs })
    }

    /// The totals before and after.
    pub fn totals(&self) -> [&[u64]; 2] {
        [&self.old.totals, &self.new.totals]
    }

    /// Every function of either run, by name.
    pub fn functions(&self) -> impl Iterator<Item = FunctionPair<'_>> {
        self.pairs.iter().filter_map(|&(old, new)| {
            let (old, new) = (old.map(|old| &self.old.functions[old]), new.map(|new| &self.new.functions[new]));
            Some(FunctionPair { old, new, latest: new.or(old)? })
        })
    }

    /// The functions whose self cost changed, the largest change first.
    pub fn changed(&self, metric: &Metric) -> Vec<FunctionPair<'_>> {
        let mut changed: Vec<_> = self.functions().filter(|pair| growth(metric, pair.own()) != 0).collect();
        changed.sort_by_cached_key(|pair| -growth(metric, pair.own()).abs());
        changed
    }
}

/// Matches functions by name. Among namesakes, file and object decide, since either may have been renamed.
fn pair(old: &[FunctionCost], new: &[FunctionCost]) -> Vec<(Option<usize>, Option<usize>)> {
    let keys: [fn(&FunctionCost) -> [&str; 3]; 4] = [
        |function| [&function.name, &function.file, &function.object],
        |function| [&function.name, &function.file, ""],
        |function| [&function.name, "", &function.object],
        |function| [&function.name, "", ""],
    ];
    let mut partners: [Vec<Option<usize>>; 2] = [vec![None; old.len()], vec![None; new.len()]];
    for key in keys {
        let mut unmatched: BTreeMap<_, [Vec<usize>; 2]> = BTreeMap::new();
        for (side, functions) in [old, new].into_iter().enumerate() {
            for (place, function) in functions.iter().enumerate().filter(|&(place, _)| partners[side][place].is_none())
            {
                unmatched.entry(key(function)).or_default()[side].push(place);
            }
        }
        for [olds, news] in unmatched.into_values() {
            if let ([old], [new]) = (&olds[..], &news[..]) {
                (partners[0][*old], partners[1][*new]) = (Some(*new), Some(*old));
            }
        }
    }
    let gone = (0..old.len()).filter(|&place| partners[0][place].is_none()).map(|place| (Some(place), None));
    partners[1].iter().enumerate().map(|(place, &partner)| (partner, Some(place))).chain(gone).collect()
}

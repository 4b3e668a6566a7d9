//! Two runs side by side: which functions are the same, and which lines.

mod functions;
mod limit;
mod lines;
mod mangling;
mod sequence;
mod summary;
mod texts;
mod view;

pub(crate) use limit::change_columns;
pub use limit::{Allowance, Limit, Verdict};
pub use lines::LinePair;
pub use summary::{FunctionCost, LineCost, Summary};
pub use view::Judgement;

use crate::html::Side;
use crate::select::Selector;
use crate::{Error, Metric, Metrics, reasons};
use callgraph::caveat::CYCLE_MODEL;
use lines::Alignment;
use rustc_hash::FxHashMap;
use sequence::Partners;
pub(crate) use summary::Identity;
use texts::Texts;

/// Two runs that count the same events in the same order, with their functions matched.
#[derive(Debug)]
pub struct Comparison {
    /// The run before the change.
    pub old: Summary,
    /// The run after it.
    pub new: Summary,
    /// What can be asked of both.
    pub metrics: Metrics,
    partners: Partners,
    /// For each side, the functions that have been summed with others, and what their sum is called.
    joined: [FxHashMap<Identity, Identity>; 2],
    texts: [Texts; 2],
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

    /// Its lines, matched by their order and costs. [`Comparison::lines`] also knows their text.
    pub fn lines(&self) -> Vec<LinePair<'a>> {
        lines::align(self.sides(), &Default::default(), false).pairs
    }

    fn sides(&self) -> [&'a [LineCost]; 2] {
        [self.old, self.new].map(|side| side.map_or(&[][..], |function| &function.lines))
    }

    /// What it was called, if that was something else.
    pub fn old_name(&self) -> Option<&'a str> {
        self.old.map(|old| old.name.as_str()).filter(|&name| name != self.latest.name)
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
        let joined = functions::join_instances([&mut old, &mut new]);
        let (metrics, partners) =
            (Metrics::new(&new.events, &new.formulas), functions::pair([&old.functions, &new.functions]));
        Ok(Self { old, new, metrics, partners, joined, texts: Default::default() })
    }

    /// Goes by the text of lines from now on, as far as the two runs that were summarised know it.
    pub fn with_texts(mut self, sides: [Side; 2]) -> Self {
        self.texts = sides.map(|side| Texts::new(&side.run.profile, side.lookup));
        functions::pair_by_text(&mut self.partners, [&self.old.functions, &self.new.functions], &self.texts);
        self
    }

    /// The lines of a function, matched even where an edit has moved them.
    pub fn lines<'a>(&self, function: &FunctionPair<'a>) -> Vec<LinePair<'a>> {
        self.align(function).pairs
    }

    fn align<'a>(&self, function: &FunctionPair<'a>) -> Alignment<'a> {
        let is_same = |line| self.texts[1].has_same_build(&self.texts[0], &function.latest.object, line);
        lines::align(function.sides(), &self.texts, function.sides()[1].iter().all(is_same))
    }

    /// The costliest library function that was inlined into a line, and how many there are.
    pub(crate) fn inlined(&self, line: &LinePair) -> Option<(&str, usize)> {
        self.texts[usize::from(line.new.is_some())].inlined(line.latest)
    }

    /// What a function of the old (0) or the new (1) summary is known as here.
    pub(crate) fn known_as(&self, side: usize, function: Identity) -> Identity {
        self.joined[side].get(&function).cloned().unwrap_or(function)
    }

    /// A function that is gone keeps a limit on it from passing to one that only ends like it.
    fn selector(&self, pattern: &str) -> Selector {
        Selector::among(pattern, self.old.functions.iter().chain(&self.new.functions).map(|it| it.name.as_str()))
    }

    /// A phrase, if the runs' cycles come from different versions of the model. No other event depends on that.
    pub(crate) fn cycle_model_change(&self) -> Option<String> {
        let [old, new] = [self.old.machine.get(CYCLE_MODEL)?, self.new.machine.get(CYCLE_MODEL)?];
        (old != new).then(|| format!("the cycle model was `{old}` and is `{new}`"))
    }

    /// How much each part of `metric` has grown, if it has parts.
    pub(crate) fn growth_of_parts(&self, metric: &Metric, costs: [&[u64]; 2]) -> Option<[i128; 5]> {
        Some(reasons::parts(metric, &self.metrics)?.map(|part| growth(part, costs)))
    }

    /// The totals before and after.
    pub fn totals(&self) -> [&[u64]; 2] {
        [&self.old.totals, &self.new.totals]
    }

    /// Every function of either run, by name.
    pub fn functions(&self) -> impl Iterator<Item = FunctionPair<'_>> {
        let kept = self.partners.0[1].iter().enumerate().map(|(new, &old)| (old, Some(new)));
        kept.chain(self.partners.single(0).map(|old| (Some(old), None))).filter_map(|(old, new)| {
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

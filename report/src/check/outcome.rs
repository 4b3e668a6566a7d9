//! What became of one benchmark.

use super::Benchmark;
use super::baseline::{self, UPDATE};
use crate::diff::{Allowance, FunctionPair, Verdict, growth};
use crate::select::Selector;
use crate::{Comparison, Error, Metric, Run, Summary};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;

/// How many functions explain each event that is over its limit.
const EXPLAINING_FUNCTIONS: usize = 10;
const EXPLAINING_CALLERS: usize = 4;

/// How the names begin of code that every call passes through, or that has no name to report.
const SCAFFOLDING: [&str; 6] = ["(below main)", "__libc_start", "_start", "std::rt::", "std::sys::backtrace::", "0x"];

/// How a benchmark fared, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It is within its limits.
    Passed,
    /// Its baseline was recorded.
    Updated,
    /// It is over a limit.
    Regressed,
    /// It could not be measured or compared.
    Error,
}

/// The result of one benchmark.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The benchmark's name.
    pub name: String,
    /// How it fared.
    pub status: Status,
    pub(super) error: Option<String>,
    /// The end of a failed command's standard error.
    pub(super) output: String,
    pub(super) warnings: Vec<String>,
    pub(super) totals: Vec<Total>,
    pub(super) limits: Vec<Verdict>,
    /// The functions whose self cost grew most, in each event that is over a limit.
    pub(super) functions: Vec<Growth>,
    /// The innermost functions that most of that growth passed through, with their inclusive costs.
    pub(super) callers: Vec<Growth>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Total {
    pub event: String,
    pub old: Option<u64>,
    pub new: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Growth {
    pub name: String,
    /// Its file, or failing that its object.
    pub place: Option<String>,
    pub event: String,
    /// Nothing if the function is new, or was too small for the baseline.
    pub old: Option<u64>,
    pub new: u64,
}

impl Growth {
    fn new(pair: &FunctionPair, metric: &Metric, [old, new]: [&[u64]; 2]) -> Self {
        Self {
            name: pair.latest.name.clone(),
            place: pair.latest.whereabouts().map(String::from),
            event: metric.name.clone(),
            old: pair.old.map(|_| metric.count(old)),
            new: metric.count(new),
        }
    }
}

impl Outcome {
    fn new(benchmark: &Benchmark, status: Status) -> Self {
        Self {
            name: benchmark.name.clone(),
            status,
            error: None,
            output: String::new(),
            warnings: Vec::new(),
            totals: Vec::new(),
            limits: Vec::new(),
            functions: Vec::new(),
            callers: Vec::new(),
        }
    }

    pub(super) fn failure(benchmark: &Benchmark, error: &Error, output: String) -> Self {
        Self { error: Some(error.to_string()), output, ..Self::new(benchmark, Status::Error) }
    }

    /// Makes `run` the baseline at `path`, unless a limit could not be checked against it.
    pub(super) fn record(benchmark: &Benchmark, run: &Run, path: &Path) -> Result<Self, Error> {
        let summary = Summary::new(run);
        let old = baseline::load(path, benchmark).ok();
        let mut outcome = Self {
            warnings: hazards(run),
            totals: totals(old.as_ref(), &summary),
            ..Self::new(benchmark, Status::Updated)
        };
        let with_itself = Comparison::new(summary.clone(), summary)?;
        for verdict in verdicts(benchmark, &with_itself)?.iter().filter(|verdict| !verdict.passed) {
            outcome.warnings.push(format!(
                "{} is over its limit of {}, so the next check will fail",
                verdict.subject(),
                verdict.limit
            ));
        }
        baseline::save(path, benchmark, &with_itself.new)?;
        Ok(outcome)
    }

    /// Holds `run` against the baseline at `path`.
    pub(super) fn judge(benchmark: &Benchmark, run: &Run, path: &Path) -> Result<Self, Error> {
        let (old, new) = (baseline::load(path, benchmark)?, Summary::new(run));
        if let Some(reason) = misfit(benchmark, &old, &new) {
            return Err(Error::Refused(format!("the baseline {} {reason}; {UPDATE}", path.display())));
        }
        let totals = totals(Some(&old), &new);
        let comparison = Comparison::new(old, new)?;
        let limits = verdicts(benchmark, &comparison)?;
        let exceeded: BTreeSet<_> =
            limits.iter().filter(|verdict| !verdict.passed).map(|verdict| &verdict.event).collect();
        let status = if exceeded.is_empty() { Status::Passed } else { Status::Regressed };
        let metrics: Vec<_> = exceeded.into_iter().filter_map(|event| comparison.metrics.get(event)).collect();
        let functions = metrics.iter().flat_map(|metric| grown(&comparison, metric)).collect();
        let callers = metrics.iter().flat_map(|metric| grown_callers(&comparison, metric)).collect();
        // Most hazards, such as asking for the process id, never move a count.
        let warnings = if totals.iter().all(|total| total.old == Some(total.new)) { Vec::new() } else { hazards(run) };
        Ok(Self { warnings, totals, limits, functions, callers, ..Self::new(benchmark, status) })
    }
}

fn verdicts(benchmark: &Benchmark, comparison: &Comparison) -> Result<Vec<Verdict>, Error> {
    Ok(benchmark.limits.iter().map(|limit| limit.judge(comparison)).collect::<Result<Vec<_>, _>>()?.concat())
}

fn totals(old: Option<&Summary>, new: &Summary) -> Vec<Total> {
    let before = |event: &str| old.and_then(|old| old.event_names().zip(&old.totals).find(|&(name, _)| name == event));
    let totals = new.event_names().zip(&new.totals);
    totals.map(|(event, &new)| Total { event: event.into(), old: before(event).map(|(_, &old)| old), new }).collect()
}

/// Why the baseline `old` cannot judge `new`, if it cannot.
fn misfit(benchmark: &Benchmark, old: &Summary, new: &Summary) -> Option<String> {
    let unlike = old.unlike(new);
    if !unlike.is_empty() {
        return Some(format!("is from an unlike machine model: {}", unlike.join(", ")));
    }
    if !old.event_names().eq(new.event_names()) {
        let [old, new] = [old, new].map(|side| side.event_names().collect::<Vec<_>>().join(" "));
        return Some(format!("counts {old}, and the benchmark now counts {new}"));
    }
    if !old.machine.keys().eq(new.machine.keys()) {
        return Some("is from an unlike machine model: it describes other parts of it".into());
    }
    let has =
        |side: &Summary, selector: &Selector| side.functions.iter().any(|function| selector.matches(&function.name));
    let relative = benchmark.limits.iter().filter(|limit| !matches!(limit.allowance, Allowance::Ceiling(_)));
    let mut functions = relative.filter_map(|limit| limit.function.as_deref());
    let unrecorded = functions.find(|&name| has(new, &Selector::new(name)) && !has(old, &Selector::new(name)))?;
    Some(format!("has no cost for `{unrecorded}`, which has a limit"))
}

fn grown(comparison: &Comparison, metric: &Metric) -> Vec<Growth> {
    // A small function that the baseline lacks has most likely not changed at all.
    let changed = comparison.changed(metric).into_iter().filter(|pair| growth(metric, pair.own()) > 0);
    let least = metric.count(&comparison.old.totals) / baseline::SMALLEST_SHARE;
    let grown = changed.filter(|pair| pair.old.is_some() || metric.count(&pair.latest.own) > least);
    grown.take(EXPLAINING_FUNCTIONS).map(|pair| Growth::new(&pair, metric, pair.own())).collect()
}

/// A function that now calls `strlen` in a loop has hardly grown itself, yet it is the one to name.
fn grown_callers(comparison: &Comparison, metric: &Metric) -> Vec<Growth> {
    let half = (growth(metric, comparison.totals()) / 2).max(0);
    let least = metric.count(&comparison.old.totals) / baseline::SMALLEST_INCLUSIVE_SHARE;
    let mut callers: Vec<_> = comparison.functions().collect();
    callers.retain(|pair| {
        let is_known = pair.old.is_some() || metric.count(&pair.latest.inclusive) > least;
        is_known && growth(metric, pair.inclusive()) - growth(metric, pair.own()).max(0) > half
    });
    // Callers of the measured function have no cost of their own.
    callers.retain(|pair| pair.latest.own.iter().any(|&cost| cost > 0));
    callers.retain(|pair| !SCAFFOLDING.iter().any(|start| pair.latest.name.starts_with(start)));
    callers.sort_by_key(|pair| metric.count(&pair.latest.inclusive));
    callers.iter().take(EXPLAINING_CALLERS).map(|pair| Growth::new(pair, metric, pair.inclusive())).collect()
}

/// What the profiler saw that may make the next run differ.
fn hazards(run: &Run) -> Vec<String> {
    let descriptions = run.parts.iter().flat_map(|part| &part.header.descriptions);
    let lists = descriptions.filter(|(key, list)| key == "Hazards" && list != "none");
    let hazards: Vec<_> = lists.flat_map(|(_, list)| list.split(", ")).collect::<BTreeSet<_>>().into_iter().collect();
    (!hazards.is_empty())
        .then(|| format!("counts may vary between runs, because of: {}", hazards.join(", ")))
        .into_iter()
        .collect()
}

//! What became of one benchmark.

use super::Benchmark;
use super::baseline::{self, Baseline, UPDATE};
use super::benchmark::{Failure, Method};
use super::measure::Sample;
use crate::diff::{Allowance, FunctionPair, Limit, Verdict, growth};
use crate::{Comparison, Error, Metric, Summary, reasons};
use callgraph::profile::Profile;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;

/// How many functions explain each event that is over its limit.
const EXPLAINING_FUNCTIONS: usize = 10;
const EXPLAINING_CALLERS: usize = 4;

/// How the names begin of code that every call passes through, or that has no name to report.
const SCAFFOLDING: [&str; 6] = ["(below main)", "__libc_start", "_start", "std::rt::", "std::sys::backtrace::", "0x"];

/// The crates and namespaces whose functions, mostly inlined, would crowd a benchmark's own out of its callers.
const LIBRARIES: [&str; 9] =
    ["core", "alloc", "std", "hashbrown", "__gnu_cxx", "criterion", "divan", "test", "benchmark"];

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
    /// Whether a warning says that staying within the limits proves nothing.
    #[serde(default)]
    pub(super) doubtful: bool,
    /// If it has regressed: a sentence for each compiler or library that is not the baseline's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) toolchain: Vec<String>,
    /// Unless both the work tree and its merge base have it under this name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) lineage: Option<Lineage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", tag = "kind")]
pub(super) enum Lineage {
    New,
    /// With what it cost, if it could be measured.
    Removed {
        instructions: Option<u64>,
    },
    Renamed {
        from: String,
    },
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
    /// For cycles: the part of them that has grown most.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mostly: Option<String>,
}

impl Growth {
    fn new(comparison: &Comparison, pair: &FunctionPair, metric: &Metric, [old, new]: [&[u64]; 2]) -> Self {
        Self {
            name: pair.latest.name.clone(),
            place: pair.latest.whereabouts().map(String::from),
            event: metric.name.clone(),
            old: pair.old.map(|_| metric.count(old)),
            new: metric.count(new),
            mostly: comparison.growth_of_parts(metric, [old, new]).and_then(reasons::of_change),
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
            doubtful: false,
            toolchain: Vec::new(),
            lineage: None,
        }
    }

    pub(super) fn failure(benchmark: &Benchmark, Failure { message, output }: Failure) -> Self {
        Self { error: Some(message), output, ..Self::new(benchmark, Status::Error) }
    }

    /// The outcome of a run that nothing is held against. `last` is the one before it.
    pub(super) fn measured(benchmark: &Benchmark, sample: &Sample, last: Option<Summary>) -> Self {
        let summary = Summary::of_profile(&sample.profile);
        let totals = totals(last.filter(|last| last.unlike(&summary).is_empty()).as_ref(), &summary);
        let has_moved = totals.iter().any(|total| total.old.is_some_and(|old| old != total.new));
        Self { warnings: warnings(sample, has_moved), totals, ..Self::new(benchmark, Status::Passed) }
    }

    /// Makes `sample` the baseline at `path`, unless a limit could not be checked against it.
    pub(super) fn record(benchmark: &Benchmark, sample: &Sample, path: &Path) -> Result<Self, Error> {
        let new = Baseline::of(&sample.profile);
        let old = baseline::load(path, benchmark).ok().map(|old| old.summary);
        let mut outcome = Self {
            warnings: warnings(sample, true),
            totals: totals(old.as_ref(), &new.summary),
            ..Self::new(benchmark, Status::Updated)
        };
        let with_itself = Comparison::new(new.summary.clone(), new.summary.clone())?;
        for verdict in verdicts(&benchmark.limits, &with_itself)?.iter().filter(|verdict| !verdict.passed) {
            outcome.warnings.push(format!(
                "{} is over its limit of {}, so the next check will fail",
                verdict.subject(),
                verdict.limit
            ));
        }
        baseline::save(path, benchmark, &new)?;
        Ok(outcome)
    }

    /// Holds `sample` against the baseline at `path`.
    pub(super) fn against_file(benchmark: &Benchmark, sample: &Sample, path: &Path) -> Result<Self, Error> {
        let (old, new) = (baseline::load(path, benchmark)?, Baseline::of(&sample.profile));
        let unrecorded = || benchmark.limits.iter().find_map(|limit| unrecorded(limit, &old.summary, &new.summary));
        let unrecorded = || unrecorded().map(|function| format!("has no cost for `{function}`, which has a limit"));
        if let Some(reason) = misfit(&old.summary, &new.summary).or_else(unrecorded) {
            return Err(Error::Refused(format!("the baseline {} {reason}; {UPDATE}", path.display())));
        }
        Self::judge(benchmark, sample, old, new)
    }

    /// Holds `sample` against the same benchmark at the merge base, if that has it.
    pub(super) fn against_base(benchmark: &Benchmark, sample: &Sample, base: Option<&Profile>) -> Result<Self, Error> {
        let (mut benchmark, new) = (benchmark.clone(), Baseline::of(&sample.profile));
        let Some(old) = base.map(Baseline::of) else {
            // Only a ceiling can be held against a new benchmark.
            benchmark.limits.retain(|limit| matches!(limit.allowance, Allowance::Ceiling(_)));
            let totals = totals(None, &new.summary);
            return Ok(Self {
                totals,
                lineage: Some(Lineage::New),
                ..Self::judge(&benchmark, sample, new.clone(), new)?
            });
        };
        if let Some(reason) = misfit(&old.summary, &new.summary) {
            return Err(Error::Refused(format!("the result of the base {reason}")));
        }
        let on_new_function = |limit: &mut Limit| unrecorded(limit, &old.summary, &new.summary).is_some();
        let unchecked: Vec<_> = benchmark.limits.extract_if(.., on_new_function).filter_map(|it| it.function).collect();
        let mut outcome = Self::judge(&benchmark, sample, old, new)?;
        outcome
            .warnings
            .extend(unchecked.iter().map(|it| format!("`{it}` never ran at the base, so its limit was not checked")));
        Ok(outcome)
    }

    /// The outcome of a benchmark that only the merge base has.
    pub(super) fn removed(benchmark: &Benchmark, base: Option<&Profile>) -> Self {
        let instructions = base.and_then(|profile| outfmt::totals(profile).first().copied());
        Self { lineage: Some(Lineage::Removed { instructions }), ..Self::new(benchmark, Status::Passed) }
    }

    pub(super) fn is_new(&self) -> bool {
        self.lineage == Some(Lineage::New)
    }

    fn judge(benchmark: &Benchmark, sample: &Sample, old: Baseline, new: Baseline) -> Result<Self, Error> {
        let totals = totals(Some(&old.summary), &new.summary);
        let comparison = Comparison::new(old.summary, new.summary)?;
        let limits = verdicts(&benchmark.limits, &comparison)?;
        let exceeded: BTreeSet<_> =
            limits.iter().filter(|verdict| !verdict.passed).map(|verdict| &verdict.event).collect();
        let (status, toolchain) = match exceeded.is_empty() {
            true => (Status::Passed, Vec::new()),
            false => (Status::Regressed, old.provenance.changes(&new.provenance)),
        };
        let metrics: Vec<_> = exceeded.into_iter().filter_map(|event| comparison.metrics.get(event)).collect();
        let functions = metrics.iter().flat_map(|metric| grown(&comparison, metric)).collect();
        let is_iteration = benchmark.method != Method::Command;
        let callers = metrics.iter().flat_map(|metric| grown_callers(&comparison, metric, is_iteration)).collect();
        let warnings = warnings(sample, totals.iter().any(|total| total.old != Some(total.new)));
        let doubtful = sample.is_doubtful;
        Ok(Self { warnings, doubtful, totals, limits, functions, callers, toolchain, ..Self::new(benchmark, status) })
    }
}

fn verdicts(limits: &[Limit], comparison: &Comparison) -> Result<Vec<Verdict>, Error> {
    Ok(limits.iter().map(|limit| limit.judge(comparison)).collect::<Result<Vec<_>, _>>()?.concat())
}

fn totals(old: Option<&Summary>, new: &Summary) -> Vec<Total> {
    let before = |event: &str| old.and_then(|old| old.event_names().zip(&old.totals).find(|&(name, _)| name == event));
    let totals = new.event_names().zip(&new.totals);
    totals.map(|(event, &new)| Total { event: event.into(), old: before(event).map(|(_, &old)| old), new }).collect()
}

/// Why the baseline `old` cannot judge `new`, if it cannot.
fn misfit(old: &Summary, new: &Summary) -> Option<String> {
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
    None
}

/// The function of a limit on growth, if it has a cost in `new` but none in `old`.
fn unrecorded<'a>(limit: &'a Limit, old: &Summary, new: &Summary) -> Option<&'a str> {
    let name = limit.function.as_deref().filter(|_| !matches!(limit.allowance, Allowance::Ceiling(_)))?;
    let selector = new.selector(name);
    let has = |side: &Summary| side.functions.iter().any(|function| selector.matches(&function.name));
    (has(new) && !has(old)).then_some(name)
}

fn grown(comparison: &Comparison, metric: &Metric) -> Vec<Growth> {
    // A small function that the baseline lacks has most likely not changed at all.
    let changed = comparison.changed(metric).into_iter().filter(|pair| growth(metric, pair.own()) > 0);
    let least = metric.count(&comparison.old.totals) / baseline::SMALLEST_SHARE;
    let grown = changed.filter(|pair| pair.old.is_some() || metric.count(&pair.latest.own) > least);
    grown.take(EXPLAINING_FUNCTIONS).map(|pair| Growth::new(comparison, &pair, metric, pair.own())).collect()
}

/// A function that now calls `strlen` in a loop has hardly grown itself, yet it is the one to name.
fn grown_callers(comparison: &Comparison, metric: &Metric, is_iteration: bool) -> Vec<Growth> {
    let half = (growth(metric, comparison.totals()) / 2).max(0);
    let least = metric.count(&comparison.old.totals) / baseline::SMALLEST_INCLUSIVE_SHARE;
    let mut callers: Vec<_> = comparison.functions().collect();
    callers.retain(|pair| {
        let is_known = pair.old.is_some() || metric.count(&pair.latest.inclusive) > least;
        is_known && growth(metric, pair.inclusive()) - growth(metric, pair.own()).max(0) > half
    });
    // Callers of the measured function have no cost of their own. Those of an iteration were called before it began.
    callers.retain(|pair| pair.latest.own.iter().any(|&cost| cost > 0) || (is_iteration && pair.latest.calls > 0));
    callers.retain(|pair| !(is_iteration && is_library(&pair.latest.name)));
    callers.retain(|pair| !SCAFFOLDING.iter().any(|start| pair.latest.name.starts_with(start)));
    callers.sort_by_key(|pair| metric.count(&pair.latest.inclusive));
    callers
        .iter()
        .take(EXPLAINING_CALLERS)
        .map(|pair| Growth::new(comparison, pair, metric, pair.inclusive()))
        .collect()
}

/// Most hazards, such as asking for the process id, never move a count, so they are named only if one `has_moved`.
fn warnings(sample: &Sample, has_moved: bool) -> Vec<String> {
    let hazards: Vec<_> = sample.hazards.iter().map(String::as_str).collect();
    let varying = (has_moved && !hazards.is_empty())
        .then(|| format!("counts may vary between runs, because of: {}", hazards.join(", ")));
    sample.warnings.iter().cloned().chain(varying).collect()
}

/// Whether a function belongs to one of [`LIBRARIES`], or implements a trait of theirs for a type that has no path.
fn is_library(name: &str) -> bool {
    let plain = if name.starts_with('<') { name.into() } else { callgraph::plain_name(name) };
    let first_scope = plain.split("::").next().unwrap_or_default();
    first_scope.rsplit([' ', '<', '&', '[', '(']).next().is_some_and(|scope| LIBRARIES.contains(&scope))
}

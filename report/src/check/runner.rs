//! Holds benchmarks against the baselines in a folder, or records those.

use super::benchmark::Method;
use super::measure::Measurement;
use super::profiler::Machine;
use super::session::Session;
use super::{Benchmark, Outcome, Suite, baseline};
use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::{Path, PathBuf};

/// How benchmarks are run.
#[derive(Clone, Debug)]
pub struct Runner {
    /// The `rgrind` binary.
    pub profiler: PathBuf,
    /// How many run at once.
    pub jobs: NonZero<usize>,
    /// Whether to record baselines instead of checking against them.
    pub updates: bool,
    /// A folder in which to leave each benchmark's profile.
    pub keep: Option<PathBuf>,
    /// Asked now and then. Once it says yes, every benchmark that has not finished ends as an error.
    pub is_cancelled: fn() -> bool,
}

impl Runner {
    /// Runs all of `suite`, and tells `progress` of each benchmark as it ends. The outcomes are in the suite's order.
    pub fn run(&self, suite: &Suite, progress: impl Fn(&Outcome) + Sync) -> Vec<Outcome> {
        let session = Session { runner: self, verify: None, progress: &|_| {} };
        let (folder, root) = (&suite.baselines, suite.baselines.parent().unwrap_or(Path::new("")));
        let machine = |benchmark: &Benchmark| machine_for(folder, benchmark, self.updates);
        session.measure_all(&suite.benchmarks, root, machine, |measurement| {
            Some(self.conclude(folder, measurement)).inspect(&progress)
        })
    }

    /// Records or judges one measurement, and keeps its profile if that is wanted.
    pub(super) fn conclude(&self, folder: &Path, Measurement { benchmark, sample }: Measurement) -> Outcome {
        let path = baseline::file_for(folder, &benchmark.name, ".toml");
        let outcome = sample.and_then(|sample| {
            self.keep.iter().try_for_each(|folder| super::kept::save(folder, &benchmark.name, &sample.profile))?;
            Ok(match self.updates {
                true => Outcome::record(&benchmark, &sample, &path),
                false => Outcome::against_file(&benchmark, &sample, &path),
            }?)
        });
        outcome.unwrap_or_else(|failure| Outcome::failure(&benchmark, failure))
    }
}

/// A baseline is judged on the machine that it names, until it is recorded again.
pub fn machine_for(folder: &Path, benchmark: &Benchmark, updates: bool) -> Machine {
    let path = baseline::file_for(folder, &benchmark.name, ".toml");
    let is_older = |old: baseline::Baseline| !old.summary.machine.contains_key("Hermetic");
    // Such a baseline may also come from `--hermetic=no`, which leaves the temporary folder in place.
    let may_be_older =
        benchmark.method == Method::Command && !benchmark.options.iter().any(|it| it.contains("-hermetic"));
    match !updates && may_be_older && baseline::load(&path, benchmark).is_ok_and(is_older) {
        true => Machine::Deterministic,
        false => Machine::Hermetic,
    }
}

/// A sentence about the baselines in `folder` that are for none of `names`, if there are any.
pub fn orphans<'a>(folder: &Path, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let owned: BTreeSet<_> = names.map(|name| baseline::file_for(folder, name, ".toml")).collect();
    let files = folder.read_dir().ok()?.flatten().map(|entry| entry.path());
    let mut orphans: Vec<_> = files.filter(|path| !owned.contains(path) && baseline::is_baseline(path)).collect();
    orphans.sort();
    let list = orphans.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
    (!orphans.is_empty()).then(|| format!("no benchmark owns these baselines; delete them if that is intended: {list}"))
}

//! A list of benchmarks, and the choice among them.

use super::benchmark::Method;
use super::project::{self, Project};
use super::{Benchmark, Shard, settings};
use crate::Error;
use crate::select::nearest;
use callgraph::Pattern;
use std::path::{Path, PathBuf};

/// The benchmarks of one `rgrind.toml`.
#[derive(Clone, Debug, PartialEq)]
pub struct Suite {
    /// The folder of its baselines.
    pub baselines: PathBuf,
    /// The benchmarks, in the order of the file.
    pub benchmarks: Vec<Benchmark>,
}

impl Suite {
    /// Reads `path`, or else the `rgrind.toml` of the current folder or the nearest above it.
    pub fn load(path: Option<&Path>) -> Result<Self, Error> {
        let path = project::find_file(path)?.ok_or_else(project::missing)?;
        Self::parse(&path, &settings::read(&path)?)
    }

    /// Reads `bytes` as the content of the file at `path`, which must list each benchmark as a `[[bench]]`.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        let Project { baselines, benchmarks, suites, .. } = Project::parse(path, bytes)?;
        if !suites.is_empty() {
            return Err(Error::Refused(format!("{} needs a build to tell which benchmarks it has", path.display())));
        }
        if benchmarks.is_empty() {
            return Err(project::empty(path));
        }
        Ok(Self { baselines, benchmarks })
    }

    /// Keeps the benchmarks that `patterns` name (all if there are none), and of those the ones in `shard`.
    pub fn select(&mut self, patterns: &[String], shard: Option<Shard>) -> Result<(), Error> {
        let filter = Filter::new(patterns);
        filter.check(&self.benchmarks)?;
        self.benchmarks = filter.choose(&self.benchmarks, shard);
        Ok(())
    }
}

/// The names on a command line.
pub struct Filter(Vec<Pattern>);

impl Filter {
    pub fn new(patterns: &[String]) -> Self {
        Self(patterns.iter().map(|text| Pattern::new(text)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `benchmark` is wanted, or may hold one that is.
    pub fn admits(&self, benchmark: &Benchmark) -> bool {
        self.0.is_empty() || is_bundle(benchmark) || self.0.iter().any(|pattern| picks(pattern, benchmark))
    }

    /// Those that it admits, and of those the ones in `shard`.
    pub fn choose(&self, benchmarks: &[Benchmark], shard: Option<Shard>) -> Vec<Benchmark> {
        let admitted = benchmarks.iter().filter(|benchmark| self.admits(benchmark)).enumerate();
        admitted.filter(|&(place, _)| shard.is_none_or(|shard| shard.holds(place))).map(|(_, it)| it.clone()).collect()
    }

    /// Fails if a pattern can pick none of `benchmarks`.
    pub fn check(&self, benchmarks: &[Benchmark]) -> Result<(), Error> {
        let is_used = |pattern: &&Pattern| benchmarks.iter().any(|it| is_bundle(it) || picks(pattern, it));
        let Some(unused) = self.0.iter().find(|pattern| !is_used(pattern)).map(Pattern::text) else { return Ok(()) };
        let nearest = nearest(unused, benchmarks.iter().map(|benchmark| benchmark.name.as_str())).unwrap_or_default();
        let program = if unused.contains('/') { " and no such program" } else { "" };
        Err(Error::Refused(format!("there is no benchmark `{unused}`{program}; did you mean `{nearest}`?")))
    }
}

fn is_bundle(benchmark: &Benchmark) -> bool {
    matches!(benchmark.method, Method::Dumps(_))
}

/// A harness's own filter takes any part of a name, and so does this one for a harness's benchmarks.
fn picks(pattern: &Pattern, benchmark: &Benchmark) -> bool {
    match benchmark.method {
        Method::Command => pattern.fits(&benchmark.name),
        _ => Pattern::new(&format!("*{}*", pattern.text())).fits(&benchmark.name),
    }
}

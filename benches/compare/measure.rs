//! Times one command.

use crate::support::{Job, Outcome, Profiled, valgrind};
use std::fmt;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

pub const RUNS: usize = 5;

/// No further run starts after this long: noise matters less in long runs.
const ENOUGH: Duration = Duration::from_secs(8);

#[derive(Clone, Copy)]
pub enum Profiler {
    None,
    Valgrind(&'static [&'static str]),
    Rgrind(&'static [&'static str]),
}

impl fmt::Display for Profiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => write!(f, "native"),
            Self::Valgrind(_) => write!(f, "{}", Job::new(valgrind()).arg("--version").native().stdout.trim()),
            Self::Rgrind(options) => write!(f, "rgrind {}", options.join(" ")),
        }
    }
}

pub struct Measurement {
    pub seconds: f64,
    pub peak_mib: u64,
    pub instructions: u64,
    /// A hash of what it printed.
    pub output: u64,
}

impl Measurement {
    /// The fastest of several runs.
    pub fn take(job: &Job, profiler: Profiler) -> Self {
        let start = Instant::now();
        let runs = (0..RUNS).take_while(|&run| run == 0 || start.elapsed() < ENOUGH).map(|_| match profiler {
            Profiler::None => Self::of(&job.native(), 0),
            Profiler::Valgrind(options) => Self::of_profiled(&job.valgrind(options)),
            Profiler::Rgrind(options) => Self::of_profiled(&job.rgrind(options)),
        });
        runs.min_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap()
    }

    fn of(outcome: &Outcome, instructions: u64) -> Self {
        outcome.assert_success();
        let mut hasher = DefaultHasher::new();
        outcome.stdout.hash(&mut hasher);
        Self {
            seconds: outcome.wall.as_secs_f64(),
            peak_mib: outcome.peak_kib / 1024,
            instructions,
            output: hasher.finish(),
        }
    }

    /// Reads only the totals: a child's peak memory starts at this process's, which must therefore stay small.
    fn of_profiled(run: &Profiled) -> Self {
        let total = |line: String| {
            let counts = line.strip_prefix("totals:").or(line.strip_prefix("summary:"))?;
            counts.split_whitespace().next()?.parse::<u64>().ok()
        };
        let last_total =
            |path| BufReader::new(File::open(path).unwrap()).lines().map(Result::unwrap).filter_map(total).last();
        Self::of(run, run.files().into_iter().filter_map(last_total).sum())
    }
}

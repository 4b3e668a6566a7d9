//! Google Benchmark's command line, and its own account of a run.

use super::benchmark::Failure;
use super::harness::{ONE_NANOSECOND, escape};
use serde::Deserialize;
use std::path::Path;

/// No benchmark has an empty name.
const NO_BENCHMARK: &str = "--benchmark_filter=^$";

/// The names of a program's benchmarks, from the lines that it prints for some arguments.
pub fn list(lines: impl Fn(&[&str]) -> Result<Vec<String>, Failure>) -> Result<Vec<String>, Failure> {
    let mut names = lines(&["--benchmark_list_tests=true"])?;
    // What `main` prints by itself, it also prints when there is nothing to list.
    let chatter = lines(&["--benchmark_list_tests=true", NO_BENCHMARK]).unwrap_or_default();
    names.retain(|name| !chatter.contains(name));
    Ok(names)
}

/// The arguments for two repetitions of `id`, the second of them warm, with the results in `report`. A benchmark that
/// insists on a single repetition needs `warm_up`, which releases before 1.7 do not have.
pub fn arguments(id: &str, report: &Path, warm_up: bool) -> Vec<String> {
    let options = [
        format!("filter=^{}$", escape(id)),
        format!("min_time={ONE_NANOSECOND}"),
        "repetitions=2".into(),
        "out_format=json".into(),
        format!("out={}", report.display()),
    ];
    let warm_up = warm_up.then(|| format!("min_warmup_time={ONE_NANOSECOND}"));
    options.into_iter().chain(warm_up).map(|option| format!("--benchmark_{option}")).collect()
}

#[derive(Deserialize)]
struct File {
    benchmarks: Vec<Row>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Row {
    run_type: String,
    family_index: u64,
    per_family_instance_index: u64,
    repetitions: u32,
    threads: u64,
    iterations: u64,
    error_message: Option<String>,
    skip_message: Option<String>,
}

/// What the harness says that it did.
pub struct Report {
    pub repetitions: u32,
    /// Of each thread in the last repetition, unless the benchmark reports only statistics.
    pub iterations: Option<u64>,
}

impl Report {
    pub fn read(path: &Path) -> Result<Self, String> {
        let text =
            std::fs::read(path).map_err(|_| "Google Benchmark wrote no results; does `main` pass its arguments on?")?;
        // A counter may be infinite or not a number, which JSON cannot say.
        let text = ["-Infinity", "Infinity", "-NaN", "NaN"]
            .iter()
            .fold(String::from_utf8_lossy(&text).into_owned(), |text, word| {
                text.replace(&format!(": {word}"), ": null")
            });
        if text.trim().is_empty() {
            return Err("Google Benchmark did not run it; does its name change between runs?".into());
        }
        let File { benchmarks: rows } = serde_json::from_str(&text)
            .map_err(|error| format!("Google Benchmark's results are unreadable: {error}"))?;
        if let Some(message) = rows.iter().find_map(|row| row.error_message.as_ref().or(row.skip_message.as_ref())) {
            return Err(format!("it was skipped: {message}"));
        }
        let first = rows.first().ok_or("Google Benchmark did not run it")?;
        if rows.iter().any(|row| {
            (row.family_index, row.per_family_instance_index) != (first.family_index, first.per_family_instance_index)
        }) {
            return Err("several benchmarks have its name; rename all but one".into());
        }
        let last = rows.iter().rfind(|row| row.run_type != "aggregate");
        Ok(Self { repetitions: first.repetitions, iterations: last.map(|row| row.iterations / row.threads.max(1)) })
    }
}

/// The count that `Iterations(N)` puts into a benchmark's name.
pub fn fixed_iterations(id: &str) -> Option<u64> {
    id.rsplit('/').find_map(|part| part.strip_prefix("iterations:")?.parse().ok())
}

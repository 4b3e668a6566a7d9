//! The benchmark harnesses: how to recognise each, list its benchmarks, and have it run one.

use super::Benchmark;
use super::benchmark::Failure;
use super::child::{Capture, Supervisor, scratch_error, tail};
use nix::sys::signal::Signal;
use std::path::Path;
use std::process::{Command, Stdio};
use std::str::FromStr;

/// What follows each name in the listings of Rust's harnesses.
const RUST_SUFFIX: &str = ": benchmark";
/// criterion lists only so many bytes of a name, and then three dots.
const CRITERION_TITLE: usize = 100;
pub const ONE_NANOSECOND: &str = "0.000000001";

/// Text that a program holds if it uses a harness, whether or not it was stripped. CodSpeed's variants of the others
/// come first.
const MARKERS: [(&str, Harness); 8] = [
    ("codspeed is enabled, but no performance measurement", Harness::CodSpeed),
    ("Codspeed mode: simulation", Harness::CodSpeed),
    ("Codspeed mode: instrumentation", Harness::CodSpeed),
    ("RUST_TEST_THREADS", Harness::Libtest),
    ("CRITERION_HOME", Harness::Criterion),
    ("DIVAN_SAMPLE_COUNT", Harness::Divan),
    ("StartKeepRunning", Harness::Google),
    ("benchmark_list_tests", Harness::Google),
];

/// A library that finds and times the benchmarks of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harness {
    Criterion,
    Divan,
    Libtest,
    Google,
    /// Any that marks each benchmark with client requests, and labels its dump.
    CodSpeed,
}

impl FromStr for Harness {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let all = [Self::Criterion, Self::Divan, Self::Libtest, Self::Google, Self::CodSpeed];
        let found = all.into_iter().find(|harness| harness.key().eq_ignore_ascii_case(text));
        found.ok_or_else(|| format!("there is no harness `{text}`; choose {}", all.map(Self::key).join(", ")))
    }
}

impl Harness {
    /// Its name in `rgrind.toml` and for `--iteration`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Criterion => "criterion",
            Self::Divan => "divan",
            Self::Libtest => "libtest",
            Self::Google => "google",
            Self::CodSpeed => "codspeed",
        }
    }

    /// The harness that the program at `path` was linked with.
    pub fn of(path: &Path) -> Option<Self> {
        let bytes = std::fs::read(path).ok().filter(|bytes| bytes.starts_with(b"\x7fELF"))?;
        let holds = |text: &str| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
        // rgrind itself holds every marker.
        let found = MARKERS.iter().filter(|(text, _)| holds(text)).collect::<Vec<_>>();
        found.first().filter(|_| found.len() < MARKERS.len()).map(|&&(_, harness)| harness)
    }

    /// The names of the benchmarks of `program`, which runs natively and in the user's environment.
    pub fn list(self, program: &Benchmark, supervisor: Supervisor) -> Result<Vec<String>, Failure> {
        let list = |arguments: &[&str], suffix: &str| {
            let listing = listing(program, arguments, supervisor)?;
            let names = listing.lines().filter_map(|line| line.strip_suffix(suffix)).filter(|name| !name.is_empty());
            Ok::<Vec<String>, Failure>(names.map(String::from).collect())
        };
        match self {
            Self::Criterion => list(&["--bench", "--list", "--format", "terse"], RUST_SUFFIX),
            Self::Divan => list(&["--list", "--format", "terse"], RUST_SUFFIX),
            Self::Libtest => {
                let mut names = list(&["--list", "--format", "terse"], RUST_SUFFIX)?;
                let ignored = list(&["--list", "--format", "terse", "--ignored"], RUST_SUFFIX)?;
                names.retain(|name| !ignored.contains(name));
                Ok(names)
            }
            Self::Google => super::google::list(|arguments| list(arguments, "")),
            Self::CodSpeed => Ok(Vec::new()),
        }
    }

    /// The arguments that make one of Rust's harnesses time `id`, one iteration at a time.
    pub fn rust_arguments(self, id: &str) -> Vec<String> {
        let options: &[&str] = match self {
            Self::Criterion => &["--warm-up-time", ONE_NANOSECOND, "--noplot", "--discard-baseline"],
            Self::Divan => &[
                "--sample-count=2",
                "--sample-size=1",
                "--threads=1",
                "--timer=os",
                "--min-time=0",
                "--max-time=1000000",
            ],
            _ => &[],
        };
        let shortened =
            id.strip_suffix("...").filter(|start| self == Self::Criterion && start.len() + 4 > CRITERION_TITLE);
        let filter = match shortened {
            Some(start) => vec!["--".into(), format!("^{}", escape(start))],
            None => vec!["--exact".into(), "--".into(), id.into()],
        };
        ["--bench"].iter().chain(options).map(|&word| word.into()).chain(filter).collect()
    }
}

/// A regular expression for exactly `text`, in Rust's syntax and in POSIX's extended one.
pub fn escape(text: &str) -> String {
    text.chars().flat_map(|it| r"\.+*?()|[{^$".contains(it).then_some('\\').into_iter().chain([it])).collect()
}

fn listing(program: &Benchmark, arguments: &[&str], supervisor: Supervisor) -> Result<String, Failure> {
    let (stdout, stderr, home) = (Capture::new()?, Capture::new()?, tempfile::tempdir().map_err(scratch_error)?);
    let mut command = Command::new(&program.command[0]);
    command.args(&program.command[1..]).args(arguments).current_dir(Path::new(".").join(&program.cwd));
    // divan lists in the terse form only for nextest.
    command.envs(&program.env).env("NEXTEST", "1").env("CRITERION_HOME", home.path());
    // Google Benchmark would list only the benchmarks that this names.
    command.env_remove("BENCHMARK_FILTER");
    command.stdin(Stdio::null()).stdout(stdout.stdio()?).stderr(stderr.stdio()?);
    let message = match supervisor.run(&mut command, program.timeout, Signal::SIGKILL)? {
        Some(status) if status.success() => return Ok(stdout.text()?),
        Some(status) => format!("listing its benchmarks with `{}` failed ({status})", arguments.join(" ")),
        None => format!("listing its benchmarks took more than {} s; raise `timeout`", program.timeout.as_secs()),
    };
    Err(Failure { message, output: tail(&stderr.text()?) })
}

/// Whether criterion's `output` shows that it planned samples of one iteration, because the first seemed so slow.
pub fn criterion_took_single_iterations(output: &str) -> bool {
    // Every skew that `--iteration=criterion` gives is longer.
    const LEAST_SECONDS_PER_SAMPLE: f64 = 250.0;
    let is_slow = |plan: &str| {
        let (samples, rest) = plan.split_once(" samples in estimated ")?;
        let seconds: f64 = rest.split_once(" s (")?.0.trim().parse().ok()?;
        Some(seconds / samples.parse::<f64>().ok()? > LEAST_SECONDS_PER_SAMPLE)
    };
    output.split(": Collecting ").skip(1).any(|plan| is_slow(plan) == Some(true))
}

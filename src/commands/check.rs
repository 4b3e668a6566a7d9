//! `rgrind check` and `rgrind bench`: measure a project's benchmarks, and hold them against an earlier state.

use super::answer::{ERROR, REGRESSION, conclude, print, tell, text_format, warn};
use super::interrupt;
use crate::options::PassedOptions;
use clap::{ColorChoice, ValueEnum};
use report::Error;
use report::check::{History, Mode, Progress, Request, Results, Runner, Shard, Status};
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, thread};

const CHECK_EXAMPLES: &str = "\
Exit status: 0 within all limits, 1 over a limit, 2 an error.

Examples:
  rgrind check --against=main    Fail if a benchmark costs 1% more than on main
  rgrind check --update          Record baselines to commit
  rgrind check                   Fail if a benchmark costs 1% more than its baseline

A Cargo project needs no settings. For any other program, a first rgrind.toml:
  [[bench]]
  name = \"loop\"
  command = [\"./prog\"]
  limits = { Ir = \"1%\" }";

const BENCH_EXAMPLES: &str = "\
Examples:
  rgrind bench                         Every criterion, divan or libtest benchmark of a Cargo project
  rgrind bench parse --cache-sim       Those with `parse` in their name, with cache misses
  rgrind bench build/my_bench          Those of a program, such as one of Google Benchmark
  rgrind bench -- pytest benchmarks    Those of a command that is made for CodSpeed
  rgrind report NAME                   Where one of them spent its instructions";

/// The options of `rgrind check`.
#[derive(clap::Args)]
#[command(after_help = CHECK_EXAMPLES)]
pub struct Args {
    /// Compare with the merge base of this revision, instead of with baselines
    #[arg(long, value_name = "REV", conflicts_with_all = ["update", "measure"])]
    against: Option<String>,
    /// Record the baselines instead of checking against them
    #[arg(long, conflicts_with = "measure")]
    update: bool,
    /// Only measure, and show the change since the last time; `rgrind bench` is short for this
    #[arg(long)]
    measure: bool,
    /// Run nothing, but join the JSON results of all shards into one report
    #[arg(long, value_name = "FILE", num_args = 1..)]
    #[arg(conflicts_with_all = ["against", "update", "measure", "Selection", "CargoArgs"])]
    merge: Vec<PathBuf>,
    #[command(flatten)]
    shared: SharedArgs,
}

/// The options of `rgrind bench`.
#[derive(clap::Args)]
#[command(after_help = BENCH_EXAMPLES)]
pub struct BenchArgs {
    #[command(flatten)]
    shared: SharedArgs,
}

#[derive(clap::Args)]
struct SharedArgs {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    cargo: CargoArgs,
    #[command(flatten)]
    profiler: PassedOptions,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args)]
struct Selection {
    /// The benchmarks to run, where `*` stands for any text; or programs that have benchmarks [default: all]
    #[arg(value_name = "NAME|PROGRAM")]
    operands: Vec<String>,
    /// A program that has benchmarks, with its arguments
    #[arg(last = true)]
    command: Vec<String>,
    /// The settings [default: rgrind.toml, here or above]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How many benchmarks run at once [default: one for each processor]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Run only this share of the benchmarks, such as 2/4
    #[arg(long, value_name = "INDEX/COUNT")]
    shard: Option<Shard>,
    /// Run each benchmark N times, and fail with the cause if it does not repeat [default: 2]
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "2")]
    #[arg(value_parser = clap::value_parser!(u32).range(2..))]
    verify: Option<u32>,
    /// Leave each benchmark's profile in this folder, as NAME.callgrind
    #[arg(long, value_name = "FOLDER")]
    keep_profiles: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "For Cargo")]
struct CargoArgs {
    /// Only this package [default: at the root of a workspace, every member]
    #[arg(short, long, value_name = "NAME")]
    package: Vec<String>,
    /// Every member of the workspace
    #[arg(long)]
    workspace: bool,
    /// Only this bench target
    #[arg(long, value_name = "NAME")]
    bench: Vec<String>,
    /// Turn these features on
    #[arg(short = 'F', long, value_name = "FEATURES")]
    features: Vec<String>,
    /// Turn every feature on
    #[arg(long)]
    all_features: bool,
    /// Turn the default features off
    #[arg(long)]
    no_default_features: bool,
    /// Fail if Cargo.lock would change
    #[arg(long)]
    locked: bool,
    /// Do not use the network
    #[arg(long)]
    offline: bool,
}

impl CargoArgs {
    fn words(&self) -> Vec<String> {
        let lists = [("package", &self.package), ("bench", &self.bench), ("features", &self.features)];
        let valued = lists.into_iter().flat_map(|(name, values)| values.iter().map(move |it| format!("--{name}={it}")));
        let flags = [
            ("--workspace", self.workspace),
            ("--all-features", self.all_features),
            ("--no-default-features", self.no_default_features),
            ("--locked", self.locked),
            ("--offline", self.offline),
        ];
        valued.chain(flags.into_iter().filter(|&(_, is_set)| is_set).map(|(flag, _)| flag.into())).collect()
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
struct OutputArgs {
    /// The format of standard output
    #[arg(long, value_enum, default_value_t = Kind::Text, ignore_case = true)]
    format: Kind,
    /// Also write Markdown here; $GITHUB_STEP_SUMMARY gets it anyway
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Also write JUnit XML here
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write JSON here
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// When to use colour; `auto` heeds NO_COLOR
    #[arg(long, value_name = "WHEN", default_value_t = ColorChoice::Auto)]
    color: ColorChoice,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
    Junit,
    Bencher,
    BencherV1,
    GithubBenchmark,
}

pub fn run(args: Args) -> ExitCode {
    let mode = args.against.map_or(if args.measure { Mode::Measure } else { Mode::Baselines }, Mode::Against);
    let results =
        if args.merge.is_empty() { args.shared.measure(mode, args.update) } else { Results::merge(&args.merge) };
    conclude(results.and_then(|results| args.shared.output.show(&results)))
}

pub fn bench(BenchArgs { shared }: BenchArgs) -> ExitCode {
    conclude(shared.measure(Mode::Measure, false).and_then(|results| shared.output.show(&results)))
}

impl SharedArgs {
    fn measure(&self, mode: Mode, updates: bool) -> Result<Results, Error> {
        let Selection { operands, command, config, jobs, shard, verify, keep_profiles } = &self.selection;
        let runner = Runner {
            profiler: env::current_exe().map_err(|error| Error::Read("/proc/self/exe".into(), error))?,
            jobs: jobs.or(thread::available_parallelism().ok()).unwrap_or(NonZero::<usize>::MIN),
            updates,
            keep: keep_profiles.clone(),
            is_cancelled: interrupt::is_pending,
        };
        let counts_aloud = mode != Mode::Baselines || io::stderr().is_terminal();
        let mut request = Request::default();
        (request.mode, request.operands, request.command) = (mode, operands.clone(), command.clone());
        (request.config, request.shard, request.verify) = (config.clone(), *shard, *verify);
        (request.cargo, request.options) = (self.cargo.words(), self.profiler.words().map_err(Error::Refused)?);
        interrupt::deferred(|| request.run(&runner, &|progress| show_progress(progress, counts_aloud)))
    }
}

fn show_progress(progress: Progress, counts_aloud: bool) {
    match progress {
        _ if interrupt::is_pending() => {}
        Progress::Step(text) => tell(text),
        Progress::Measured { name, done, total } if counts_aloud && total > 1 => {
            let width = total.to_string().len();
            let _ = writeln!(io::stderr(), "[{done:width$}/{total}] {}", report::printable(name));
        }
        _ => {}
    }
}

impl OutputArgs {
    /// Writes `results` wherever they are wanted, and returns the exit status.
    fn show(&self, results: &Results) -> Result<u8, Error> {
        let printed = print(|out| self.write(out, results, self.format));
        if matches!(self.format, Kind::Bencher | Kind::BencherV1 | Kind::GithubBenchmark) {
            results.remarks().iter().for_each(|remark| tell(remark));
        }
        let files = [(&self.markdown, Kind::Markdown), (&self.junit, Kind::Junit), (&self.json, Kind::Json)];
        let saved = files.map(|(path, kind)| path.as_deref().map_or(Ok(()), |path| self.save(path, results, kind)));
        self.add_step_summary(results);
        saved.into_iter().chain([printed]).collect::<Result<(), _>>()?;
        Ok(match results.status() {
            Status::Passed | Status::Updated => 0,
            Status::Regressed => REGRESSION,
            Status::Error => ERROR,
        })
    }

    fn write(&self, out: &mut dyn Write, results: &Results, kind: Kind) -> io::Result<()> {
        match kind {
            Kind::Text => results.document().write(out, text_format(self.color)),
            Kind::Markdown => results.write_markdown(out),
            Kind::Json => results.write_json(out),
            Kind::Junit => results.write_junit(out),
            Kind::Bencher => results.write_history(out, History::Bencher),
            Kind::BencherV1 => results.write_history(out, History::BencherV1),
            Kind::GithubBenchmark => results.write_history(out, History::GithubBenchmark),
        }
    }

    fn save(&self, path: &Path, results: &Results, kind: Kind) -> Result<(), Error> {
        let mut bytes = Vec::new();
        let written =
            self.write(&mut bytes, results, kind).and_then(|()| path.parent().map_or(Ok(()), fs::create_dir_all));
        written.and_then(|()| fs::write(path, bytes)).map_err(|error| Error::Write(path.into(), error))
    }

    /// The job's summary is a courtesy, so failing to write it does not fail the check.
    fn add_step_summary(&self, results: &Results) {
        let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return };
        let file = File::options().append(true).create(true).open(&path);
        if let Err(error) = file.and_then(|mut file| self.write(&mut file, results, Kind::Markdown)) {
            warn(&Error::Write(path.into(), error).to_string());
        }
    }
}

//! `rgrind check`: run the benchmarks of `rgrind.toml` against their baselines.

use super::answer::{ERROR, REGRESSION, conclude, print, text_format, warn};
use super::interrupt;
use clap::{ColorChoice, ValueEnum};
use report::check::{Outcome, Results, Runner, Shard, Status, Suite};
use report::{Error, Format};
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, thread};

const EXAMPLE: &str = "\
Exit status: 0 within all limits, 1 over a limit, 2 an error.

A first rgrind.toml:
  [[bench]]
  name = \"loop\"
  command = [\"./prog\"]
  limits = { Ir = \"1%\" }";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// The benchmarks to run; `*` stands for any text [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Record the baselines instead of checking against them
    #[arg(long)]
    update: bool,
    /// The suite [default: rgrind.toml, here or above]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How many benchmarks run at once [default: one for each processor]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Run only this share of the suite, such as 2/4
    #[arg(long, value_name = "INDEX/COUNT")]
    shard: Option<Shard>,
    /// Run nothing, but join the JSON results of all shards into one report
    #[arg(long, value_name = "FILE", num_args = 1..)]
    #[arg(conflicts_with_all = ["names", "update", "config", "jobs", "shard", "keep_profiles"])]
    merge: Vec<PathBuf>,
    /// Leave each benchmark's profile in this folder, as NAME.callgrind
    #[arg(long, value_name = "FOLDER")]
    keep_profiles: Option<PathBuf>,

    /// The format of standard output
    #[arg(long, value_enum, default_value_t = Kind::Text, ignore_case = true, help_heading = "Output")]
    format: Kind,
    /// Also write Markdown here; $GITHUB_STEP_SUMMARY gets it anyway
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    markdown: Option<PathBuf>,
    /// Also write JUnit XML here
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    junit: Option<PathBuf>,
    /// Also write JSON here
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    json: Option<PathBuf>,
    /// When to use colour; `auto` heeds NO_COLOR
    #[arg(long, value_name = "WHEN", default_value_t = ColorChoice::Auto, help_heading = "Output")]
    color: ColorChoice,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
    Junit,
}

pub fn run(args: Args) -> ExitCode {
    conclude(args.answer())
}

impl Args {
    fn answer(&self) -> Result<u8, Error> {
        let results = if self.merge.is_empty() { self.measure()? } else { Results::merge(&self.merge)? };
        let printed = print(|out| self.write(out, &results, self.format));
        let files = [(&self.markdown, Kind::Markdown), (&self.junit, Kind::Junit), (&self.json, Kind::Json)];
        let saved = files.map(|(path, kind)| path.as_deref().map_or(Ok(()), |path| self.save(path, &results, kind)));
        self.add_step_summary(&results);
        saved.into_iter().chain([printed]).collect::<Result<(), _>>()?;
        Ok(match results.status() {
            Status::Passed | Status::Updated => 0,
            Status::Regressed => REGRESSION,
            Status::Error => ERROR,
        })
    }

    fn measure(&self) -> Result<Results, Error> {
        let mut suite = Suite::load(self.config.as_deref())?;
        suite.select(&self.names, self.shard)?;
        let runner = Runner {
            profiler: env::current_exe().map_err(|error| Error::Read("/proc/self/exe".into(), error))?,
            jobs: self.jobs.or(thread::available_parallelism().ok()).unwrap_or(NonZero::<usize>::MIN),
            updates: self.update,
            keep: self.keep_profiles.clone(),
            is_cancelled: interrupt::is_pending,
        };
        let shows_progress = io::stderr().is_terminal() && suite.benchmarks.len() > 1;
        let progress = |outcome: &Outcome| {
            if shows_progress && !interrupt::is_pending() {
                let _ = writeln!(io::stderr(), "{:>9}  {}", outcome.status.word(), outcome.name);
            }
        };
        Ok(Results::new(interrupt::deferred(|| runner.run(&suite, progress)), self.shard))
    }

    fn write(&self, out: &mut dyn Write, results: &Results, kind: Kind) -> io::Result<()> {
        match kind {
            Kind::Text => results.document().write(out, text_format(self.color)),
            Kind::Markdown => results.document().write(out, Format::Markdown),
            Kind::Json => results.write_json(out),
            Kind::Junit => results.write_junit(out),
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

//! `rgrind diff`: compare two profiles, and fail if the second is over a limit.

use super::answer::{REGRESSION, TableArgs, conclude, warn};
use super::page::PageArgs;
use report::annotate::Lookup;
use report::diff::{Judgement, Limit};
use report::html::{self, Side};
use report::{Comparison, Error, Input, Run, Summary};
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLES: &str = "\
Exit status: 0 within all limits, 1 over a limit, 2 an error.

Examples:
  rgrind diff old.out new.out
  rgrind diff old.out new.out --limit Ir=1% --limit parse:D1mr=+500";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The profile before the change; or alone, a benchmark whose last two runs of `rgrind bench` to compare
    old: PathBuf,
    /// The profile after it
    new: Option<PathBuf>,
    /// Fail if an event grows by more than 1% or +500, or ends above 2000000; for a function, its inclusive cost
    #[arg(long = "limit", value_name = "[FUNCTION:]EVENT=LIMIT")]
    limits: Vec<Limit>,
    /// Compare even if the simulated machines differ, as when trying another cache
    #[arg(long)]
    allow_unlike: bool,
    #[command(flatten)]
    table: TableArgs,
    #[command(flatten)]
    page: PageArgs,
}

pub fn run(args: Args) -> ExitCode {
    conclude(args.answer())
}

impl Args {
    fn answer(&self) -> Result<u8, Error> {
        let [old, new] = match &self.new {
            Some(new) => [self.old.clone(), new.clone()],
            None => report::check::last_two_profiles(&self.old)?,
        };
        let (old, new) = (load(&old)?, load(&new)?);
        let comparison = self.compare(&old, &new)?;
        let judgement = Judgement::new(&comparison, &self.limits, &self.table.events, self.table.format().is_data())?;
        self.write_page(&comparison, [&old, &new])?;
        let mut document = judgement.document(self.table.top());
        for run in [&old, &new] {
            run.warnings.iter().cloned().chain(run.missing_parts()).for_each(|warning| document.warn(warning));
        }
        self.table.show(&document)?;
        Ok(if judgement.passed() { 0 } else { REGRESSION })
    }

    fn write_page(&self, comparison: &Comparison, runs: [&Run; 2]) -> Result<(), Error> {
        let lookups = runs.map(|run| Lookup { written: run.written, ..Lookup::default() });
        let sides = [0, 1].map(|side| Side { run: runs[side], lookup: &lookups[side] });
        self.page.write(&runs, &self.table.events, |options| html::comparison_page(comparison, sides, options))
    }

    fn compare(&self, old: &Run, new: &Run) -> Result<Comparison, Error> {
        let (old, new) = (Summary::new(old), Summary::new(new));
        let unlike = old.unlike(&new).join(", ");
        if !unlike.is_empty() && !self.allow_unlike {
            let remedy = "profile both with the same options, or give --allow-unlike";
            return Err(Error::Refused(format!("the runs simulated unlike machines: {unlike}; {remedy}")));
        }
        let most_events = old.events.len().max(new.events.len());
        let comparison = Comparison::new(old, new)?;
        if comparison.new.events.len() < most_events {
            warn("the profiles count different events; only those in both are compared");
        }
        Ok(comparison)
    }
}

fn load(path: &PathBuf) -> Result<Run, Error> {
    Input::find(std::slice::from_ref(path))?.merge()
}

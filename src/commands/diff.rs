//! `rgrind diff`: compare two profiles, and fail if the second is over a limit.

use super::answer::{ChildrenArg, REGRESSION, TableArgs, conclude};
use super::page::PageArgs;
use report::annotate::Lookup;
use report::diff::{Judgement, Limit};
use report::html::{self, Side};
use report::{Comparison, Error, Run, Summary};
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
    children: ChildrenArg,
    /// Also look here for sources that have moved
    #[arg(long, value_name = "FOLDER")]
    search: Vec<PathBuf>,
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
        let runs = [self.load(old)?, self.load(new)?];
        let lookups = runs.each_ref().map(|run| Lookup {
            written: run.written,
            folders: self.search.clone(),
            ..Lookup::default()
        });
        let sides = [0, 1].map(|side| Side { run: &runs[side], lookup: &lookups[side] });
        let comparison = self.compare(&runs[0], &runs[1])?.with_texts(sides);
        let judgement = Judgement::new(&comparison, &self.limits, &self.table.events, self.table.format().is_data())?;
        let mut document = judgement.document(self.table.top());
        if runs.iter().any(|run| run.profile.events.len() > comparison.new.events.len()) {
            document.warn("the profiles count different events; only those in both are compared".into());
        }
        for run in &runs {
            run.warnings.iter().cloned().chain(run.missing_parts()).for_each(|warning| document.warn(warning));
        }
        let page = |options: html::Options| html::judged_page(&judgement, document.warnings(), sides, options);
        self.page.write(&runs.each_ref(), &self.table.events, page)?;
        self.table.show(&document)?;
        Ok(if judgement.passed() { 0 } else { REGRESSION })
    }

    fn load(&self, path: PathBuf) -> Result<Run, Error> {
        let run = self.children.find(&[path])?.merge()?;
        if let Some(why) = run.unseen_heap().filter(|_| self.limits.iter().any(Limit::is_on_heap)) {
            return Err(Error::Refused(format!("{why}. So they cannot be held against a limit")));
        }
        match run.sign_of_truncation().filter(|_| !self.limits.is_empty()) {
            Some(sign) => Err(Error::Refused(format!("{sign}, so it cannot be held against a limit; repeat the run"))),
            None => Ok(run),
        }
    }

    fn compare(&self, old: &Run, new: &Run) -> Result<Comparison, Error> {
        let (old, new) = (Summary::new(old), Summary::new(new));
        let unlike = old.unlike(&new).join(", ");
        if !unlike.is_empty() && !self.allow_unlike {
            let remedy = "profile both with the same options, or give --allow-unlike";
            return Err(Error::Refused(format!("the runs simulated unlike machines: {unlike}; {remedy}")));
        }
        Comparison::new(old, new)
    }
}

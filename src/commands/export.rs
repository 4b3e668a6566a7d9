//! `rgrind export`: write a profile in another tool's format.

use super::answer::{ChildrenArg, conclude, fraction, warn};
use super::save::save;
use clap::ValueEnum;
use report::export::{self, Stacks};
use report::{CallGraph, Error, Grouping, Metric, Metrics};

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

const USUAL_THRESHOLD: f64 = 0.01;

const EXAMPLES: &str = "\
Examples:
  rgrind export --format=folded | flamegraph.pl > flame.svg
  rgrind export --format=pprof -o profile.pb.gz && go tool pprof -top profile.pb.gz
  rgrind export --format=dot -e D1mr | dot -Tsvg > misses.svg";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Callgrind or cachegrind files, which are summed [default: the newest here]
    #[arg(value_name = "PROFILE")]
    profiles: Vec<PathBuf>,
    #[command(flatten)]
    children: ChildrenArg,
    /// The format
    #[arg(long, value_enum, ignore_case = true)]
    format: Format,
    /// The event, or for pprof and speedscope several [default: the first; for pprof, all]
    #[arg(short, long = "event", visible_alias = "events", value_name = "EVENTS", value_delimiter = ',')]
    events: Vec<String>,
    /// Leave functions under this share of the total out of a DOT graph [default: 1]
    #[arg(long, value_name = "PERCENT", value_parser = fraction)]
    threshold: Option<f64>,
    /// The file to write; `-` is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// One line for each stack, for flamegraph.pl and inferno
    Folded,
    /// For `go tool pprof`
    Pprof,
    /// For speedscope
    Speedscope,
    /// The call graph, for Graphviz
    Dot,
}

pub fn run(args: Args) -> ExitCode {
    conclude(args.answer().map(|()| 0))
}

impl Args {
    fn answer(&self) -> Result<(), Error> {
        self.check()?;
        let run = self.children.find(&self.profiles)?.merge()?;
        run.warnings.iter().chain(&run.missing_parts()).for_each(|warning| warn(warning));

        let metrics = self.metrics(&Metrics::new(&run.profile.events, &run.profile.formulas))?;
        let graph = CallGraph::new(&run.profile, Grouping::Function);
        let threshold = self.threshold.unwrap_or(USUAL_THRESHOLD);
        save(&self.output, run.parts.iter().map(|part| &part.path), |out| match self.format {
            Format::Folded => export::write_folded(out, &stacks(&graph, &metrics)),
            Format::Pprof => export::write_pprof(out, &stacks(&graph, &metrics)),
            Format::Speedscope => export::write_speedscope(out, &stacks(&graph, &metrics)),
            Format::Dot => export::write_dot(out, &graph, &metrics[0], threshold),
        })
    }

    fn check(&self) -> Result<(), Error> {
        let refusal = match self.format {
            Format::Folded | Format::Dot if self.events.len() > 1 => "this format holds one event; name only one",
            Format::Pprof if self.output.as_os_str() == "-" && io::stdout().is_terminal() => {
                "pprof's format is binary; name a file with -o"
            }
            format if format != Format::Dot && self.threshold.is_some() => "--threshold applies only to --format=dot",
            _ => return Ok(()),
        };
        Err(Error::Refused(refusal.into()))
    }

    /// At least one.
    fn metrics(&self, known: &Metrics) -> Result<Vec<Metric>, Error> {
        let mut metrics = Vec::new();
        for name in &self.events {
            let metric = known.find(name)?;
            if metric.per.is_some() {
                return Err(Error::Refused(format!("{} is a rate, which does not add up; name an event", metric.name)));
            }
            metrics.push(metric.clone());
        }
        if metrics.is_empty() {
            let most = if self.format == Format::Pprof { usize::MAX } else { 1 };
            metrics.extend(known.counted().iter().take(most).cloned());
        }
        if metrics.is_empty() { Err(Error::Refused("the profile counts no events".into())) } else { Ok(metrics) }
    }
}

fn stacks<'p>(graph: &CallGraph<'p>, metrics: &'p [Metric]) -> Stacks<'p> {
    let stacks = Stacks::new(graph, metrics);
    if stacks.is_estimate() {
        warn("the stacks are an estimate from caller-callee pairs; profile with --stacks=yes for true ones");
    }
    if stacks.is_cut() {
        warn(&format!("stacks deeper than {} frames keep only their outermost frames and their last", Stacks::DEEPEST));
    }
    stacks
}

//! The options of the profiler that `check` and `bench` take, and pass on to each of their runs.

use super::args::RunArgs;
use super::simulation::SimulationArgs;
use super::{Invocation, NoRun};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, CommandFactory, FromArgMatches};

/// Those besides the simulation's own. The rest would change what a benchmark measures, or where its profile goes.
const OTHERS: [&str; 13] = [
    "tool",
    "cpu",
    "seed",
    "engine",
    "env",
    "inline_frames",
    "runtime",
    "stacks",
    "collect_jumps",
    "collect_bus",
    "separate_callers",
    "fn_skip",
    "obj_skip",
];
const TOOLS: [&str; 3] = ["callgraph", "cachesim", "cycles"];

/// The options as they were typed, in their order, since a later one overrides an earlier one.
pub struct PassedOptions(Vec<String>);

/// The profiler's own definitions, taking any text: the profiler judges it.
fn arguments() -> Vec<Arg> {
    let simulation = SimulationArgs::augment_args(Command::new(""));
    let is_passed = |arg: &&Arg| {
        OTHERS.contains(&arg.get_id().as_str()) || simulation.get_arguments().any(|it| it.get_id() == arg.get_id())
    };
    let as_text = |arg: &Arg| {
        let arg = arg.clone().action(ArgAction::Append).default_value(None).help_heading("For the profiler");
        match arg.get_id().as_str() {
            "tool" => arg.value_parser(TOOLS).help("A preset: callgraph (default), cachesim (adds caches), or cycles"),
            _ => arg.value_parser(clap::value_parser!(String)),
        }
    };
    RunArgs::command().get_arguments().filter(is_passed).map(as_text).collect()
}

impl PassedOptions {
    /// The words for the profiler, or why it would refuse them.
    pub fn words(&self) -> Result<Vec<String>, String> {
        let arguments = self.0.iter().map(Into::into).chain(["program".into()]).collect();
        match super::parse(&Invocation { arguments, ..Invocation::default() }) {
            Err(NoRun::Invalid(message)) => Err(message),
            _ => Ok(self.0.iter().filter_map(|word| with_value_of_variable(word)).collect()),
        }
    }
}

/// The profiler is started without the user's environment, so `--env=NAME` gets its value here.
fn with_value_of_variable(word: &str) -> Option<String> {
    match word.strip_prefix("--env=").filter(|name| !name.contains('=')) {
        Some(name) => std::env::var(name).ok().map(|value| format!("{word}={value}")),
        None => Some(word.into()),
    }
}

impl Args for PassedOptions {
    fn augment_args(command: Command) -> Command {
        command.args(arguments())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for PassedOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut words = Vec::new();
        for arg in arguments() {
            let (id, long) = (arg.get_id().as_str(), arg.get_long().unwrap_or_default());
            if matches.value_source(id) == Some(ValueSource::CommandLine) {
                let values =
                    matches.get_many::<String>(id).into_iter().flatten().map(|value| format!("--{long}={value}"));
                words.extend(matches.indices_of(id).into_iter().flatten().zip(values));
            }
        }
        words.sort();
        Ok(Self(words.into_iter().map(|(_, word)| word).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

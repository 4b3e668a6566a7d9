//! From a command line to the settings of a profiling run.

mod args;
mod collection;
mod expand;
mod host_caches;
mod machine;
mod manual;
mod massif;
mod passed;
mod runtime;
mod simulation;
#[cfg(test)]
mod tests;
mod values;

pub use args::{ChildArgs, OutputArgs, Tool};
pub use passed::PassedOptions;
pub use runtime::Runtime;
pub use values::yes_or_no;

use crate::iteration::{FastClock, Protocol};
use args::RunArgs;
use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches};
use collect::{Attribution, HeapStyle};
use std::ffi::{OsStr, OsString};
use std::num::NonZeroU64;

/// The release of Valgrind whose Callgrind and Cachegrind the presets follow.
const VALGRIND_VERSION: &str = "3.27.1";

/// How rgrind was started.
#[derive(Default)]
pub struct Invocation {
    /// The words after rgrind's own name.
    pub arguments: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    /// Whether that name was `valgrind`.
    pub as_valgrind: bool,
    /// Options that apply unless the user says otherwise.
    pub defaults: &'static [&'static str],
}

impl Invocation {
    /// These arguments, in this process's environment.
    pub fn new(arguments: Vec<OsString>) -> Self {
        Self { arguments, environment: std::env::vars_os().collect(), ..Self::default() }
    }

    fn variable(&self, name: &str) -> Option<&OsStr> {
        self.environment.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_os_str())
    }
}

/// Why a command line starts no run.
#[derive(Debug, PartialEq, Eq)]
pub enum NoRun {
    /// It asks for this text, such as the help.
    Print(String),
    /// It is wrong, for this reason.
    Invalid(String),
}

/// Everything about a run that the command line decides.
#[derive(Debug)]
pub struct Settings {
    pub tool: Tool,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The program's environment, as `NAME=VALUE`.
    pub environment: Vec<OsString>,
    pub clean_environment: bool,
    pub machine: sim::Config,
    pub machine_options: sim::Options,
    /// Whether the processor is older than the default because the host is.
    pub cpu_was_lowered: bool,
    pub collect: collect::Options,
    pub more: collect::MoreOptions,
    pub runtime: Option<Runtime>,
    collect_during: Vec<String>,
    iteration: Option<Protocol>,
    fast_clock: bool,
    pub massif: outfmt::MassifStyle,
    pub output: OutputArgs,
    pub children: ChildArgs,
    /// How many times to run, if the profiles are to be compared.
    pub verify: Option<u32>,
    /// A folder that each of those runs finds empty.
    pub scratch_folder: Option<std::path::PathBuf>,
}

impl Settings {
    /// Whether a function decides what is collected, or when it is written.
    pub fn has_triggers(&self) -> bool {
        let collect::Options { collect_in, toggle_collect, dump_before, dump_after, zero_before, .. } = &self.collect;
        [collect_in, toggle_collect, dump_before, dump_after, zero_before, &self.collect_during]
            .iter()
            .any(|it| !it.is_empty())
    }

    /// When every thread is collected. Each run needs its own.
    pub fn scope(&self) -> collect::Scope {
        let mut scope = collect::Scope::default();
        scope.collect_during.clone_from(&self.collect_during);
        scope.selector = self.iteration.map(Protocol::selector);
        if self.fast_clock {
            scope.selector = Some(Box::new(FastClock));
        }
        scope
    }
}

pub fn parse(invocation: &Invocation) -> Result<Settings, NoRun> {
    let mut syntax = RunArgs::command().no_binary_name(true);
    let words = expand::expand(invocation, &syntax).map_err(NoRun::Invalid)?;
    let parsed = syntax.try_get_matches_from_mut(&words).and_then(|matches| RunArgs::from_arg_matches(&matches));
    let args = parsed.map_err(|error| match error.kind() {
        ErrorKind::DisplayHelp => NoRun::Print(manual::help(words.iter().any(|word| word == "--help-all"))),
        _ => NoRun::Invalid(one_message(&error)),
    })?;
    let version = concat!("rgrind ", env!("CARGO_PKG_VERSION"));
    match args.generate {
        _ if args.version && invocation.as_valgrind => {
            Err(NoRun::Print(format!("valgrind-{VALGRIND_VERSION} ({version})\n")))
        }
        _ if args.version => Err(NoRun::Print(format!("{version}\n"))),
        Some(what) => Err(NoRun::Print(manual::generate(what))),
        None => settle(args, invocation).map_err(NoRun::Invalid),
    }
}

/// Clap's cause and any suggestion, without its usage or its advice to put `--` first.
fn one_message(error: &clap::Error) -> String {
    let text = error.to_string();
    let lines =
        text.lines().map(str::trim).take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with("tip: to pass"));
    let mut parts: Vec<_> = lines.map(|line| line.trim_start_matches("error: ").trim_start_matches("tip: ")).collect();
    if error.kind() == ErrorKind::UnknownArgument {
        parts.push("`rgrind --help-all` lists the options");
    }
    parts.join("; ").replace("unexpected argument", "unknown option").replace("' found", "'")
}

fn settle(args: RunArgs, invocation: &Invocation) -> Result<Settings, String> {
    if args.command.is_empty() {
        return Err("no program to run; try `rgrind ./prog` or `rgrind --help`".into());
    }
    let collect = collect_options(&args);
    check_combinations(&collect)?;
    let more = more_options(&args);
    if args.collection.fast_clock && collect.collect_in.is_empty() && args.collection.collect_during.is_empty() {
        return Err("--fast-clock needs --collect-in or --collect-during".into());
    }
    let mut machine = args.machine.config(collect.collect_systime.is_some())?;
    machine.seed_secure_randomness |= args.simulation.deterministic_rng;
    let mut machine_options = args.machine.options();
    (machine_options.report_runnables, machine_options.report_buffers) = (more.sharing, args.tool == Tool::Dhat);
    Ok(Settings {
        tool: args.tool,
        command: args.command,
        environment: args.machine.environment(&invocation.environment)?,
        clean_environment: args.machine.clean_env,
        machine_options,
        cpu_was_lowered: args.machine.cpu.is_none() && machine.cpu == sim::Cpu::V2,
        machine,
        collect,
        more,
        runtime: args.collection.runtime,
        collect_during: args.collection.collect_during,
        iteration: args.collection.iteration,
        fast_clock: args.collection.fast_clock,
        massif: args.massif.style(&args.simulation.alloc_fn),
        output: args.output,
        children: args.children,
        verify: args.machine.verify,
        scratch_folder: args.machine.scratch_folder,
    })
}

fn check_combinations(options: &collect::Options) -> Result<(), String> {
    if options.separate_recs_of.iter().any(|&(_, depth)| depth == 0) {
        return Err("--separate-recsN needs a depth N of at least 1".into());
    }
    Ok(())
}

fn more_options(args: &RunArgs) -> collect::MoreOptions {
    let mut more = collect::MoreOptions::default();
    more.picks_registers = true;
    more.runtime = args.collection.runtime.map(Into::into);
    let simulation = &args.simulation;
    (more.heap, more.page_sim, more.sharing, more.cycle_sim) =
        (simulation.heap, simulation.page_sim, simulation.sharing, simulation.cycle_sim);
    more.heap_style = match args.tool {
        Tool::Dhat => HeapStyle::Dhat,
        Tool::Massif => HeapStyle::Massif(args.massif.options()),
        _ => HeapStyle::Events,
    };
    if args.tool != Tool::Massif && more.heap {
        (more.alloc_fns, more.free_fns) = (simulation.alloc_fn.clone(), simulation.free_fn.clone());
    }
    more
}

fn collect_options(args: &RunArgs) -> collect::Options {
    let RunArgs { output, collection, simulation, .. } = args;
    collect::Options {
        // The step engine is the judge of the sieve, so it leaves D1 to the model.
        sieve: matches!(args.machine.engine, machine::Engine::Translate),
        attribution: if args.tool == Tool::Cachegrind { Attribution::Symbols } else { Attribution::Calls },
        dump_instr: output.dump_instr,
        dump_line: output.dump_line,
        demangle: output.demangle,
        show_below_main: output.show_below_main,
        inline_frames: collection.inline_frames,
        dump_before: collection.dump_before.clone(),
        dump_after: collection.dump_after.clone(),
        zero_before: collection.zero_before.clone(),
        toggle_collect: collection.toggle_collect.clone(),
        collect_in: collection.collect_in.clone(),
        dump_every_bb: collection.dump_every_bb.and_then(NonZeroU64::new),
        instr_atstart: collection.instr_atstart,
        collect_atstart: collection.collect_atstart,
        collect_jumps: collection.collect_jumps,
        collect_bus: collection.collect_bus,
        collect_systime: collection.collect_systime.and_then(|choice| choice.unit()),
        separate_threads: collection.separate_threads,
        separate_callers: collection.separate_callers,
        separate_recs: collection.separate_recs,
        separate_callers_of: collection.separate_callers_of.clone(),
        separate_recs_of: collection.separate_recs_of.clone(),
        skip_plt: collection.skip_plt,
        skip_direct_rec: collection.skip_direct_rec,
        fn_skip: collection.fn_skip.clone(),
        obj_skip: collection.obj_skip.clone(),
        caches: simulation.caches(),
        branch_sim: simulation.branch_sim,
        tlbs: simulation.tlbs(),
        stacks: collection.stacks,
        timeline: collection.timeline.and_then(NonZeroU64::new),
    }
}

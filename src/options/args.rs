//! The options of a profiling run, as clap reads them after [`super::expand`]. Doc comments here are the help.

use super::collection::CollectionArgs;
use super::machine::MachineArgs;
use super::massif::MassifArgs;
use super::simulation::SimulationArgs;
use super::values::Switch;
use clap::{ArgAction, Args, Parser, ValueEnum, ValueHint};
use std::ffi::OsString;
use std::os::fd::RawFd;
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  rgrind ./prog args                    Count instructions and calls; write callgrind.out.PID
  rgrind --tool=cachesim ./prog         Simulate the caches too
  rgrind --heap ./prog                  Count allocations too
  rgrind --collect-in=parse ./prog      Count only what happens inside parse
  rgrind report                         Show the newest profile
  rgrind -- diff a b                    Profile a program that has the name of a command

F is a function's name, such as Foo::bar, or a pattern with * and ?. A later option overrides an earlier one.
`rgrind --help-all` lists every option, and `rgrind COMMAND --help` those of a command.";

/// Runs a program and counts every instruction it executes, the same on every run
#[derive(Debug, Parser)]
#[command(
    name = "rgrind",
    bin_name = "rgrind",
    override_usage = "rgrind [OPTIONS] PROGRAM [ARGS]...\n       rgrind COMMAND [ARGS]...",
    after_help = EXAMPLES,
    args_override_self = true,
    disable_help_flag = true,
    max_term_width = 120
)]
pub struct RunArgs {
    /// A preset: callgraph (default), cachesim (adds caches), cycles, or Valgrind's callgrind, cachegrind, dhat or massif
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    #[arg(hide_default_value = true, hide_possible_values = true)]
    pub tool: Tool,
    /// Print help
    #[arg(short, long, action = ArgAction::HelpShort)]
    help: (),
    /// Print help for every option
    #[arg(long, action = ArgAction::HelpLong)]
    help_all: (),
    /// Print the version
    #[arg(short = 'V', long)]
    pub version: bool,
    /// Print the manual page or a shell's completions
    #[arg(long, value_enum, value_name = "WHAT", hide_short_help = true)]
    pub generate: Option<Generated>,

    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    pub collection: CollectionArgs,
    #[command(flatten)]
    pub simulation: SimulationArgs,
    #[command(flatten)]
    pub machine: MachineArgs,
    #[command(flatten)]
    pub children: ChildArgs,
    #[command(flatten)]
    pub massif: MassifArgs,

    /// The program and its arguments
    #[arg(hide = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Tool {
    #[default]
    Callgraph,
    Cachesim,
    Cycles,
    Callgrind,
    Cachegrind,
    Dhat,
    Massif,
}

impl Tool {
    pub fn is_valgrinds(self) -> bool {
        !matches!(self, Self::Callgraph | Self::Cachesim | Self::Cycles)
    }

    /// Whether it writes the heap's stacks in place of a profile.
    pub fn is_for_heap(self) -> bool {
        matches!(self, Self::Dhat | Self::Massif)
    }

    /// The tool of Valgrind's whose files it writes.
    pub fn format(self) -> &'static str {
        match self {
            Self::Callgraph | Self::Cachesim | Self::Cycles | Self::Callgrind => "callgrind",
            Self::Cachegrind => "cachegrind",
            Self::Dhat => "dhat",
            Self::Massif => "massif",
        }
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Generated {
    Man,
    Bash,
    Zsh,
    Fish,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Where to write: %p is the pid, %q{VAR} a variable, %n the process's number
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    #[arg(aliases = ["callgrind-out-file", "cachegrind-out-file", "dhat-out-file", "massif-out-file"])]
    pub out_file: Option<OsString>,
    /// Print only warnings and errors
    #[arg(short, long, action = ArgAction::Count)]
    pub quiet: u8,
    /// Also print the machine, each file written and each process's totals
    #[arg(short, long, action = ArgAction::Count, hide_short_help = true)]
    pub verbose: u8,
    /// Print messages to this file; with %p, each process has its own
    #[arg(long, value_name = "FILE", overrides_with = "log_fd", hide_short_help = true)]
    pub log_file: Option<OsString>,
    /// Print messages to this descriptor, or nowhere if it is -1
    #[arg(long, value_name = "N", allow_negative_numbers = true, hide_short_help = true)]
    pub log_fd: Option<RawFd>,
    /// Give costs by source line
    #[arg(long, switch = true, hide_short_help = true)]
    pub dump_line: bool,
    /// Give costs by instruction; on under callgraph and cachesim
    #[arg(long, switch = false, hide_short_help = true)]
    pub dump_instr: bool,
    /// Write each name once, and a number after that
    #[arg(long, switch = true, hide_short_help = true)]
    pub compress_strings: bool,
    /// Write positions as differences
    #[arg(long, switch = true, hide_short_help = true)]
    pub compress_pos: bool,
    /// Write all parts of a process to one file
    #[arg(long, switch = false, hide_short_help = true)]
    pub combine_dumps: bool,
    /// Demangle C++ and Rust names
    #[arg(long, switch = true, hide_short_help = true)]
    pub demangle: bool,
    /// Keep the names of the functions that call main
    #[arg(long, switch = false, hide_short_help = true)]
    pub show_below_main: bool,
    /// Also look for separate debug files in this folder
    #[arg(long, value_name = "FOLDER", hide_short_help = true)]
    pub extra_debuginfo_path: Option<PathBuf>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Child processes")]
pub struct ChildArgs {
    /// Go on profiling after exec; off under callgrind and cachegrind
    #[arg(long, switch = true, hide_short_help = true)]
    pub trace_children: bool,
    /// Do not profile programs whose path matches one of these comma-separated patterns
    #[arg(long, value_name = "PATTERNS", hide_short_help = true)]
    pub trace_children_skip: Option<String>,
    /// Do not profile programs with an argument that matches one of these patterns
    #[arg(long, value_name = "PATTERNS", hide_short_help = true)]
    pub trace_children_skip_by_arg: Option<String>,
    /// Print no totals and no VALGRIND_PRINTF text for child processes
    #[arg(long, switch = false, hide_short_help = true)]
    pub child_silent_after_fork: bool,
}

//! Options for what is collected and kept apart. Doc comments here are the help.

use super::runtime::Runtime;
use super::values::{self, Switch};
use crate::iteration;
use clap::{Args, ValueEnum, value_parser};
use collect::TimeUnit;

#[derive(Debug, Args)]
#[command(next_help_heading = "What to collect")]
pub struct CollectionArgs {
    /// Collect only inside F, and in threads that it starts
    #[arg(long, value_name = "F", value_parser = values::pattern)]
    pub collect_in: Vec<String>,
    /// Collect in every thread while F is on any stack
    #[arg(long, value_name = "F", value_parser = values::pattern)]
    pub collect_during: Vec<String>,
    /// Collect one iteration of a benchmark; `rgrind bench` passes this, with the harness's own options
    #[arg(long, value_name = "HARNESS", hide = true)]
    pub iteration: Option<iteration::Protocol>,
    /// Let the clock seem to run faster; `rgrind check` passes this to learn whether a function follows it
    #[arg(long, hide = true, conflicts_with = "iteration")]
    pub fast_clock: bool,
    /// Flip collection on entering and leaving F; implies --collect-atstart=no
    #[arg(long, value_name = "F", value_parser = values::pattern, hide_short_help = true)]
    pub toggle_collect: Vec<String>,
    /// Write a part of the profile on entering F
    #[arg(long, value_name = "F", value_parser = values::pattern)]
    pub dump_before: Vec<String>,
    /// Write a part on leaving F
    #[arg(long, value_name = "F", value_parser = values::pattern)]
    pub dump_after: Vec<String>,
    /// Drop the costs so far on entering F
    #[arg(long, value_name = "F", value_parser = values::pattern, hide_short_help = true)]
    pub zero_before: Vec<String>,
    /// Write a part every N basic blocks
    #[arg(long, value_name = "N", value_parser = values::count, hide_short_help = true)]
    pub dump_every_bb: Option<u64>,
    /// Show inlined functions as functions
    #[arg(long, switch = false)]
    pub inline_frames: bool,
    /// Show the functions of a script, for python or node
    #[arg(long, value_enum, hide_possible_values = true, value_name = "NAME", ignore_case = true)]
    pub runtime: Option<Runtime>,
    /// Record whole call stacks, for exact flame graphs
    #[arg(long, switch = false)]
    pub stacks: bool,
    /// Write a profile for each thread
    #[arg(long, switch = false)]
    pub separate_threads: bool,
    /// Sample all events every N instructions
    #[arg(long, value_name = "N", value_parser = values::count, hide_short_help = true)]
    pub timeline: Option<u64>,

    /// Simulate from the start, rather than from a client request or `rgrind control`
    #[arg(long, alias = "instr-at-start", switch = true, hide_short_help = true)]
    pub instr_atstart: bool,
    /// Collect from the start of each thread
    #[arg(long, switch = true, hide_short_help = true)]
    pub collect_atstart: bool,
    /// Count jumps
    #[arg(long, alias = "trace-jump", switch = false, hide_short_help = true)]
    pub collect_jumps: bool,
    /// Count atomic instructions, as Ge
    #[arg(long, switch = false, hide_short_help = true)]
    pub collect_bus: bool,
    /// Count system calls and measure their real time
    #[arg(long, value_enum, value_name = "UNIT", ignore_case = true, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "yes")]
    pub collect_systime: Option<SystemTime>,

    /// Tell functions apart by their N nearest callers; --separate-callersN=F does so for F alone
    #[arg(long, value_name = "N", default_value_t = 0, hide_short_help = true)]
    pub separate_callers: u16,
    /// Tell N depths of recursion apart; --separate-recsN=F does so for F alone
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u16).range(1..))]
    #[arg(hide_short_help = true)]
    pub separate_recs: u16,
    #[arg(long, value_parser = values::depth_and_pattern, hide = true)]
    pub separate_callers_of: Vec<(String, u16)>,
    #[arg(long, value_parser = values::depth_and_pattern, hide = true)]
    pub separate_recs_of: Vec<(String, u16)>,
    /// Charge linker stubs to their callers
    #[arg(long, switch = true, hide_short_help = true)]
    pub skip_plt: bool,
    /// Leave out a function's calls to itself
    #[arg(long, switch = false, hide_short_help = true)]
    pub skip_direct_rec: bool,
    /// Charge F to its callers
    #[arg(long, value_name = "F", value_parser = values::pattern, hide_short_help = true)]
    pub fn_skip: Vec<String>,
    /// Charge the functions of this executable or library to their callers
    #[arg(long, value_name = "PATH", hide_short_help = true)]
    pub obj_skip: Vec<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum SystemTime {
    No,
    Yes,
    Msec,
    Usec,
    Nsec,
}

impl SystemTime {
    pub fn unit(self) -> Option<TimeUnit> {
        match self {
            Self::No => None,
            Self::Yes | Self::Msec => Some(TimeUnit::Milli),
            Self::Usec => Some(TimeUnit::Micro),
            Self::Nsec => Some(TimeUnit::Nano),
        }
    }
}

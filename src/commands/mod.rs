//! The subcommands. Each has `Args` and `run`.

mod answer;
mod check;
mod control;
mod diff;
mod export;
mod import;
mod interrupt;
mod page;
mod report;
mod save;
mod stat;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

/// A command line that starts with a subcommand.
#[derive(Parser)]
#[command(name = "rgrind", bin_name = "rgrind", disable_help_subcommand = true, max_term_width = 110)]
pub struct Commands {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the costliest functions of a profile, their callers, lines and instructions
    Report(report::Args),
    /// Compare two profiles, and fail if the second is over a limit
    Diff(diff::Args),
    /// Count one iteration of each benchmark of a Cargo project, or of the given programs
    Bench(check::BenchArgs),
    /// Fail if a benchmark costs more than on another branch, or than its baseline
    Check(check::Args),
    /// Write a profile for flamegraph.pl, pprof, speedscope or Graphviz
    Export(export::Args),
    /// Turn a profile that perf sampled into a callgrind file
    Import(import::Args),
    /// Run a program and print all events and their rates, without writing a file
    Stat(stat::Args),
    /// Look into a profile that is still running, or steer it
    Control(control::Args),
}

impl Commands {
    pub fn run(self) -> ExitCode {
        match self.command {
            Command::Report(args) => report::run(args),
            Command::Diff(args) => diff::run(args),
            Command::Bench(args) => check::bench(args),
            Command::Check(args) => check::run(args),
            Command::Export(args) => export::run(args),
            Command::Import(args) => import::run(args),
            Command::Stat(args) => stat::run(args),
            Command::Control(args) => control::run(args),
        }
    }
}

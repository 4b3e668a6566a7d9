//! The subcommands. Each has `Args` and `run`.

mod control;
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
    /// Run a program and print all events and their rates, without writing a file
    Stat(stat::Args),
    /// Look into a profile that is still running, or steer it
    Control(control::Args),
}

impl Commands {
    pub fn run(self) -> ExitCode {
        match self.command {
            Command::Stat(args) => stat::run(args),
            Command::Control(args) => control::run(args),
        }
    }
}

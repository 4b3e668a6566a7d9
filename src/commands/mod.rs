//! The subcommands. Each has `Args` and `run`.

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
enum Command {}

impl Commands {
    pub fn run(self) -> ExitCode {
        match self.command {}
    }
}

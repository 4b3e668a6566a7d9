//! The `rgrind` command: options in, library calls out.

mod commands;

use clap::Parser;
use std::process::ExitCode;

fn main() -> ExitCode {
    commands::Commands::try_parse().map_or_else(|error| error.exit(), commands::Commands::run)
}

//! The `rgrind` command: options in, library calls out.

mod commands;
mod control;
mod iteration;
mod options;
mod profiling;

use clap::{Parser, Subcommand};
use commands::{Command, Commands};
use options::Invocation;
use profiling::Product;
use std::path::Path;
use std::process::ExitCode;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let as_valgrind = arguments.next().is_some_and(|name| Path::new(&name).ends_with("valgrind"));
    let arguments: Vec<_> = arguments.collect();
    if !as_valgrind && arguments.first().and_then(|first| first.to_str()).is_some_and(Command::has_subcommand) {
        return Commands::parse().run();
    }
    profiling::run(&Invocation { as_valgrind, ..Invocation::new(arguments) }, Product::Profiles)
}

//! The `rgrind` command: options in, library calls out.

mod commands;
mod control;
mod iteration;
mod options;
mod profiling;

use clap::{Parser, Subcommand};
use commands::{Command, Commands};
use nix::sys::resource::{Resource, getrlimit};
use options::Invocation;
use profiling::Product;
use std::io::{Write, stderr};
use std::path::Path;
use std::process::ExitCode;

/// The least stack on which rgrind itself is sure to run.
const LEAST_STACK_KIB: u64 = 128;

fn main() -> ExitCode {
    if getrlimit(Resource::RLIMIT_STACK).is_ok_and(|(soft, _)| soft < LEAST_STACK_KIB << 10) {
        let _ = writeln!(stderr(), "rgrind: the stack limit is too low; raise it with `ulimit -s {LEAST_STACK_KIB}`");
        return ExitCode::FAILURE;
    }
    run()
}

// Inlined, its large frame would be set up before the limit is checked.
#[inline(never)]
fn run() -> ExitCode {
    let mut arguments = std::env::args_os();
    let as_valgrind = arguments.next().is_some_and(|name| Path::new(&name).ends_with("valgrind"));
    let arguments: Vec<_> = arguments.collect();
    let first = arguments.first().and_then(|first| first.to_str()).filter(|_| !as_valgrind);
    if first.is_some_and(|word| Command::has_subcommand(word) && !is_installed_bench(word)) {
        return Commands::parse().run();
    }
    profiling::run(&Invocation { as_valgrind, ..Invocation::new(arguments) }, Product::Profiles)
}

/// A program named `bench` comes before the subcommand, so that scripts which profile one keep working.
fn is_installed_bench(word: &str) -> bool {
    let find = || loader::find_program(word.as_ref(), std::env::var_os("PATH").as_deref()).ok();
    let Some(program) = (word == "bench").then(find).flatten() else { return false };
    let path = program.path.display();
    let _ = writeln!(stderr(), "rgrind: profiling {path}; to measure benchmarks instead, run `rgrind check --measure`");
    true
}

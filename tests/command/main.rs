//! The `rgrind` command as people and scripts meet it: statuses, files, logs and subcommands.

#[path = "../support/mod.rs"]
mod support;

mod control;
mod files;
mod harnesses;
mod logs;
mod manual;
mod repeating;
mod starting;
mod terminal;

use std::path::Path;
use support::{Job, Outcome, PATIENCE, Process, RGRIND};

const BAR: &str = "Foo::bar(unsigned int)";

/// The program that most tests here profile, with these arguments.
fn steps(arguments: &str) -> Job {
    Job::guest("command/steps.cpp").args(arguments.split_whitespace())
}

/// Runs a job with only these options, so that files go to its own folder.
fn run(job: &Job, options: &str) -> Outcome {
    let words: Vec<_> = [RGRIND].into_iter().chain(options.split_whitespace()).map(Into::into).collect();
    Process::start(job.command(&words).stdin(std::process::Stdio::null())).finish(PATIENCE)
}

/// A shell script that finds `rgrind` on its PATH and the program of [`steps`] as `./prog`.
fn script(text: &str) -> Job {
    let folder = Path::new(RGRIND).parent().unwrap().to_owned();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([folder].into_iter().chain(std::env::split_paths(&path))).unwrap();
    let job = Job::new("/bin/sh").args(["-ec", text]).env("PATH", path);
    std::os::unix::fs::symlink(support::guest("command/steps.cpp"), job.folder().join("prog")).unwrap();
    job
}

/// All names in a folder, sorted.
fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "no {wanted:?} in:\n{text}");
}

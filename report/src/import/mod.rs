//! Sampled profiles from Linux perf, as callgrind profiles with whole stacks.

mod perf_data;
mod perf_group;
mod perf_layout;
mod perf_script;
mod recording;
mod symbolise;

#[cfg(test)]
mod tests;

use crate::Error;
use callgraph::profile::Profile;
use recording::Recording;
use std::io::{self, BufRead, Seek};
use std::path::Path;

/// A sampled profile, converted.
#[derive(Debug)]
pub struct Imported {
    /// It has an event for each of perf's, which sums the samples' periods, and then `Samples`, which counts them.
    pub profile: Profile,
    /// How many samples there were.
    pub samples: u64,
    /// What the reader should know.
    pub warnings: Vec<String>,
}

/// Converts a `perf.data` file or the output of `perf script`. Messages call it `name`.
pub fn import(mut input: impl BufRead + Seek, name: &Path) -> Result<Imported, Error> {
    let head = input.fill_buf().map_err(|error| Error::Read(name.into(), error))?;
    let mut recording = Recording::default();
    let outcome = if head.starts_with(b"PERFILE") || head.starts_with(b"2ELIFREP") {
        perf_data::read(input, &mut recording)
    } else {
        perf_script::read(input, &mut recording)
    };
    let outcome = outcome.and_then(|()| recording.finish().ok_or(Problem::NoSamples));
    outcome.map_err(|problem| Error::Refused(format!("cannot import {}: {problem}", name.display())))
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it has no samples; record a longer run, or sample more often with `perf record -F`")]
    NoSamples,
    #[error("line {0} is neither a sample nor a frame; give a perf.data file, or what plain `perf script` prints")]
    NotPerfScript(usize),
    #[error("it is cut short or damaged; let `perf record` finish, and record again")]
    Damaged,
    #[error("{0}; if perf can read it, import what `perf script` prints instead")]
    Unreadable(String),
}

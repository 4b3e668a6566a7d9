//! Why a question about profiles has no answer.

use std::io;
use std::path::PathBuf;

/// A failure, with its cause and, where there is one, its remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder cannot be read.
    #[error("cannot read {0}: {1}")]
    Read(PathBuf, io::Error),
    /// A file cannot be written.
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
    /// A file is not a whole profile.
    #[error("{0}: {1}")]
    Damaged(PathBuf, outfmt::ReadError),
    /// Parts count different events.
    #[error("{0} cannot be added to the rest: {1}; report on it alone")]
    Unlike(PathBuf, outfmt::UnlikeEvents),
    /// No profile was named, and a folder has none.
    #[error("there is no callgrind.out.* or cachegrind.out.* in {}; name a profile, or make one with `rgrind PROGRAM`", .0.display())]
    NoProfile(PathBuf),
    /// A line of `rgrind.toml` or of a baseline is wrong.
    #[error("{0}: line {1}: {2}")]
    Settings(PathBuf, usize, String),
    /// The profile does not hold what was asked for, or the question is malformed.
    #[error("{0}")]
    Refused(String),
}

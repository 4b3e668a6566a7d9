//! What can be wrong with a profile.

use std::io;

/// A file that cannot be read as a profile, with the line at which that became clear.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct ReadError {
    pub(super) line: u64,
    pub(super) problem: Problem,
}

impl ReadError {
    /// The number of the line, from 1.
    pub fn line(&self) -> u64 {
        self.line
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("cannot read on: {0}")]
    Io(#[from] io::Error),
    #[error("the file is UTF-16; save it as UTF-8")]
    Utf16,
    #[error("the line is longer than the limit of {} MiB", super::lines::MAX_LINE >> 20)]
    LineTooLong,
    #[error("there are more events than the limit of {}", super::header::MAX_EVENTS)]
    TooManyEvents,
    #[error("the file ends without an `events:` line, so it is empty, cut short or not a profile")]
    NoEvents,
    #[error("`{0}` comes before any `events:` line, so this is not a callgrind or cachegrind file")]
    NotAProfile(String),
    #[error("the file is cut short: {0}; copy it again or repeat the run")]
    Truncated(&'static str),
    #[error("`{0}` is not a line of the callgrind format")]
    UnknownLine(String),
    #[error("version {0} of the format is unknown; rgrind reads version 1")]
    UnknownVersion(String),
    #[error("expected {expected}, found `{found}`")]
    Expected { expected: &'static str, found: String },
    #[error("{0} is too large for a line number")]
    LineNumber(u64),
    #[error("the count is negative; to compare profiles, give `rgrind diff` the two originals")]
    NegativeCount,
    #[error("there are more counts than the {0} that `events:` names")]
    SurplusCounts(usize),
    #[error("the counts add up to more than 64 bits can hold")]
    Overflow,
    #[error("({0}) is used, but no earlier line gives its name")]
    UndefinedId(u64),
    #[error("({0}) already stands for another name")]
    RedefinedId(u64),
    #[error("`calls=` has no `cfn=` before it")]
    CallWithoutCallee,
    #[error("the `calls=` line before this one must be followed by its cost")]
    CallWithoutCost,
    #[error("there are costs after `totals:`")]
    CostAfterTotals,
    #[error("the stated total of {event} is {stated}, but the cost lines add up to {sum}; the file is damaged")]
    WrongTotal { event: String, stated: u64, sum: u64 },
}

impl Problem {
    pub fn expected(expected: &'static str, found: &[u8]) -> Self {
        Self::Expected { expected, found: excerpt(found) }
    }
}

/// The start of `text`, safe to show on a terminal.
pub fn excerpt(text: &[u8]) -> String {
    const SHOWN: usize = 40;
    let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]).replace(char::is_control, "?");
    if text.len() > SHOWN { start + "…" } else { start }
}

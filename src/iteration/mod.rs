//! Finds one warm iteration in the run of a benchmark harness, for `--iteration`.
//!
//! Every harness reads the clock just before and just after the code that it times, and rgrind sees each read. A
//! selector tells those reads from the benchmark's own, lets a first iteration warm the program up, and collects a
//! later one in all threads. So that the harness times iterations one at a time, whatever the benchmark's settings,
//! the selector skews a reading of the clock and makes the first iteration seem very long.

mod criterion;
mod divan;
mod fast_clock;
mod google;
mod libtest;
mod rehearsal;

pub use fast_clock::FastClock;

use collect::{Reaction, Selector};
use events::{Pid, Skew};
use report::check::Finding;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::str::FromStr;

/// A thread, by its process and its number there.
type ThreadId = (Pid, u32);

/// Makes whatever is timed from this reading seem to take 15 minutes. The machine has been up for longer.
const LONG_AGO: Skew = Skew(-900_000_000_000);

/// Two clock reads this few instructions apart have only a harness's bookkeeping between them.
const ADJACENT: u64 = 1000;

/// How a harness times its benchmarks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Criterion,
    Divan,
    Libtest,
    /// Google Benchmark, and which of its timed runs to collect, from 1.
    Google(u32),
}

impl FromStr for Protocol {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text {
            "criterion" => Self::Criterion,
            "divan" => Self::Divan,
            "libtest" => Self::Libtest,
            _ => {
                let run = text.strip_prefix("google:").and_then(|run| run.parse().ok());
                Self::Google(run.ok_or("give criterion, divan, libtest or google:RUN")?)
            }
        })
    }
}

impl Protocol {
    pub fn selector(self) -> Box<dyn Selector> {
        match self {
            Self::Criterion => Box::<criterion::Criterion>::default(),
            Self::Divan => Box::<divan::Divan>::default(),
            Self::Libtest => Box::<libtest::Libtest>::default(),
            Self::Google(run) => Box::new(google::Google::new(run)),
        }
    }
}

/// Ends a run whose iteration has been collected, since the harness would go on to take more samples.
#[derive(Debug)]
pub struct Measured;

impl std::fmt::Display for Measured {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("the iteration has been measured")
    }
}

impl std::error::Error for Measured {}

/// Stands for a stack, or a part of one, where only equality matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Signature(u64);

impl Signature {
    fn of(frames: impl IntoIterator<Item: Hash>) -> Self {
        let mut hasher = DefaultHasher::new();
        frames.into_iter().for_each(|frame| frame.hash(&mut hasher));
        Self(hasher.finish())
    }
}

/// Collects while the iteration is timed, and gives it a part of its own, so that only its calls are counted there.
fn timing(was_timed: bool, is_timed: bool) -> Reaction {
    Reaction { collect: is_timed, zero: is_timed && !was_timed, dump: was_timed && !is_timed, ..Reaction::default() }
}

/// A finding with no iteration, for this reason.
fn not_found(reason: &str) -> Finding {
    Finding { failure: Some(reason.into()), ..Finding::default() }
}

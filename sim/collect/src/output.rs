//! What a run hands to its owner.

use callgraph::profile::Profile;
use events::{Failure, Pid};

/// Receives the results of all processes of a run. Its methods must not call back into the run.
pub trait Output {
    /// Takes a finished part, or one thread's share of it. Its header has the pid, command, part, thread and the
    /// descriptions of the caches, the time range and the trigger. `last` marks the shares of a process's last part.
    fn part(&mut self, profile: Profile, last: bool) -> Result<(), Failure>;

    /// Takes text that a program sent with `VALGRIND_PRINTF`. It need not end in a newline.
    fn print(&mut self, pid: Pid, text: &str);

    /// A process has had its last part. `totals` is the sum of all its parts, for each of [`crate::Run::events`].
    fn finished(&mut self, pid: Pid, totals: &[u64]) -> Result<(), Failure>;
}

/// A live process, as `rgrind control` shows it.
#[derive(Clone, Debug)]
pub struct Status {
    /// Its command line.
    pub command: String,
    /// Instructions executed, whether collected or not.
    pub instructions: u64,
    /// Whether anything is being simulated.
    pub instrumenting: bool,
    /// The number of the part that is being collected.
    pub part: u32,
    /// The costs of that part so far, for each of [`crate::Run::events`].
    pub costs: Vec<u64>,
    /// Its threads, by number.
    pub threads: Vec<ThreadStatus>,
}

/// A live thread.
#[derive(Clone, Debug)]
pub struct ThreadStatus {
    /// Its number, from 1.
    pub number: u32,
    /// Whether it was the last to run.
    pub running: bool,
    /// Whether its costs are being collected.
    pub collecting: bool,
    /// Its open calls, newest first; 1,000 at most.
    pub backtrace: Vec<BacktraceLine>,
}

/// One open call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BacktraceLine {
    /// The function, with any context suffix.
    pub function: String,
    /// Its executable or library.
    pub object: String,
    /// The file and line that it has reached, if known.
    pub source: Option<(String, u32)>,
}

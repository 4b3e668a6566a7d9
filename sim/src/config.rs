//! What to run, and on what machine.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::SystemTime;

/// A program to start. It inherits the caller's descriptors and working folder.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The file to execute.
    pub program: PathBuf,
    /// Its arguments, starting with its own name.
    pub arguments: Vec<OsString>,
    /// Its whole environment, as `NAME=VALUE`.
    pub environment: Vec<OsString>,
}

/// How a program is run.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// How instructions are observed.
    pub engine: Engine,
    /// The processor that the program sees.
    pub cpu: Cpu,
    /// The clock that it sees.
    pub clock: Clock,
    /// The date at the start, if not the real one. Needs the virtual clock.
    pub date: Option<SystemTime>,
    /// Seeds the schedule and the insecure sources of randomness.
    pub seed: u64,
    /// Whether the secure sources of randomness are seeded too.
    pub seed_secure_randomness: bool,
    /// Run natively until a function that matches this pattern is entered.
    pub fast_forward: Option<String>,
    /// Whether observers are told how long each system call took.
    pub time_system_calls: bool,
}

/// More about how a program is run, beside its [`Config`].
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Whether ids, the order of folders, inode numbers and the host's state are fixed too.
    pub hermetic: bool,
    /// Whether the program may use io_uring, which works in real time and beside the schedule.
    pub io_uring: bool,
    /// Whether the session is [told](crate::Session::answered) the answer to every system call. That is slow.
    pub report_answers: bool,
    /// Whether observers are [told](events::Observer::kernel_accessed) of the buffers of system calls. That is slow.
    pub report_buffers: bool,
    /// Whether observers are [told](events::Observer::thread_runnable) which threads could run.
    pub report_runnables: bool,
}

/// How instructions are observed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// Run rewritten code that records itself.
    #[default]
    Translate,
    /// Single-step: thousands of times slower, and the judge of the other.
    Step,
}

/// The processor that the program sees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cpu {
    /// A fixed x86-64-v3 processor, processor count and memory size.
    #[default]
    V3,
    /// The same with the features of x86-64-v2.
    V2,
    /// The host's.
    Host,
}

impl Cpu {
    /// The best fixed processor that this host can stand in for.
    pub fn best_fixed() -> Self {
        use std::is_x86_feature_detected as has;
        let vectors = has!("avx2") && has!("fma") && has!("f16c");
        if vectors && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("movbe") { Self::V3 } else { Self::V2 }
    }
}

/// The clock that the program sees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clock {
    /// Time follows what the program has executed.
    #[default]
    Virtual,
    /// The host's.
    Real,
}

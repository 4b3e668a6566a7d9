//! What the end-to-end tests and the benchmarks share: building guest programs, running them natively or under a
//! profiler, and summing the profiles.
//!
//! ```ignore
//! let job = Job::guest("work/queue.c").arg("100");
//! let run = job.rgrind(&["--tool=cachesim"]);
//! run.assert_like(&job.native());
//! assert!(run.costs().own("main", "Ir") > 0);
//! ```

#![allow(dead_code, unused_imports, reason = "each test binary uses its own part of this module")]

mod cases;
mod costs;
mod desk;
mod guest;
mod job;
mod process;

pub use cases::{each, each_guest, table};
pub use costs::{Costs, Counts};
pub use desk::{Answer, Desk, row};
pub use guest::{build, build_with, guest, guest_with, source};
pub use job::{Job, Profiled, RGRIND, Started, valgrind};
pub use process::{Outcome, PATIENCE, Process, is_alive, wait_until};

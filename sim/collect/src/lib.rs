//! Feeds the event stream to rgrind's models and builds profiles.

mod options;
mod output;
mod run;

pub use options::{Attribution, CacheOptions, Options, TimeUnit};
pub use output::{BacktraceLine, Output, Status, ThreadStatus};
pub use run::{Process, Run};

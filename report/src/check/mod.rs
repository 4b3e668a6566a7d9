//! Benchmarks that fail when they get more expensive.
//!
//! A [`Suite`] comes from `rgrind.toml`. A [`Runner`] profiles each [`Benchmark`] and holds it against its baseline,
//! which gives [`Results`].
//!
//! The commands do more than that. They build the project and ask its harnesses for their benchmarks (`discovery`),
//! profile one iteration of each (`measure`), and may compare with another commit in place of baselines (`against`).

mod against;
mod baseline;
mod benchmark;
mod cargo;
mod child;
mod discovery;
mod finding;
mod google;
mod harness;
mod history;
mod junit;
pub(crate) mod kept;
mod markdown;
mod mean;
mod measure;
mod outcome;
mod profiler;
mod program;
mod project;
mod provenance;
mod reaper;
mod request;
mod results;
mod runner;
mod session;
mod settings;
mod suite;
mod temporary;
mod view;

pub use benchmark::Benchmark;
pub use finding::Finding;
pub use history::History;
#[doc(hidden)]
pub use kept::last_two_profiles;
pub use outcome::{Outcome, Status};
pub use request::{Mode, Request};
pub use results::{Results, Shard};
pub use runner::Runner;
pub use session::Progress;
pub use suite::Suite;
#[doc(hidden)]
pub use temporary::ScratchFolder;

//! Benchmarks that fail when they get more expensive.
//!
//! A [`Suite`] comes from `rgrind.toml`. A [`Runner`] profiles each [`Benchmark`] and holds it against its baseline,
//! which gives [`Results`].

mod baseline;
mod finding;
mod junit;
mod outcome;
mod results;
mod runner;
mod settings;
mod suite;
mod view;

pub use finding::Finding;
pub use outcome::{Outcome, Status};
pub use results::{Results, Shard};
pub use runner::Runner;
pub use suite::{Benchmark, Suite};

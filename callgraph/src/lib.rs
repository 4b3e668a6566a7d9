//! Shadow stacks, triggers and the profile they build, for rgrind.
//!
//! A [`Graph`] follows one process. It is told of each transfer of control and of the events counted in between, and
//! knows at any moment who [pays](Payer) for the running instruction and what every call has cost. Self cost is
//! tallied by its owner, who hands it to a [`Builder`] at the end of each part. The program's code is seen only
//! through the traits [`Code`] and [`Symbols`]. `docs/callgraph.md` gives the rules.

#![forbid(unsafe_code)]

mod arcs;
mod build;
#[doc(hidden)]
pub mod caveat;
mod code;
mod context;
pub mod extras;
mod graph;
#[doc(hidden)]
pub mod memory;
mod meter;
mod paths;
mod pattern;
pub mod profile;
mod rows;
mod shadow;
mod suspended;

pub use arcs::ArcId;
pub use build::{Builder, Harvest, Inlined, Symbols};
pub use code::{Action, Code, FunctionId, Home, Place, Rules, Trigger};
pub use context::{Partition, Payer};
pub use graph::{Activation, FastPath, Fired, Graph, Hop, Leading, Leap, Outcome, Settings, Top};
#[doc(hidden)]
pub use paths::{CallSite, PathId, Paths};
pub use pattern::{Match, Pattern, plain_name, without_clones};
pub use rows::{MAX_EVENTS, Rows};

/// The earlier name of [`FastPath`].
pub use FastPath as Lane;
/// The earlier name of [`Outcome`].
pub use Outcome as Landing;

//! Feeds the event stream to rgrind's models and builds profiles.
//!
//! A [`Run`] makes an [`events::Observer`] for each process. Records are consumed in batches, in two steps:
//!
//! 1. The cache and branch models, which know nothing of functions, go over the batch and list what missed.
//!    Where the engine has run D1 itself, as an [`events::Sieve`], its misses are merged in here.
//! 2. The call graph goes over it, counts how often each exit of each trace was taken by each payer, and charges
//!    the listed misses to their instructions.
//!
//! Everything else follows from the exit counts, and is worked out only when a part is dumped.

#![forbid(unsafe_code)]

mod branches;
mod catalog;
mod charges;
mod collector;
mod columns;
mod counters;
mod coverage;
mod data;
mod ledger;
mod memory;
mod options;
mod output;
mod patterns;
mod printf;
mod process;
mod routes;
mod run;
mod scope;
mod sifted;
mod survey;
mod tallies;
mod traces;
mod wide;

pub use collector::READ_EVENT_REQUEST;
pub use options::{Attribution, CacheOptions, Options, TimeUnit};
pub use output::{BacktraceLine, Output, Status, ThreadStatus};
pub use process::Process;
pub use run::Run;
pub use scope::{EventKind, OpenCall, Reaction, Scope, Selector, ThreadEvent};

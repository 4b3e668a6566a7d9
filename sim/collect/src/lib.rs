//! Feeds the event stream to rgrind's models and builds profiles.
//!
//! A [`Run`] makes an [`events::Observer`] for each process. The crate has four layers, and each uses only those
//! before it in this list:
//!
//! 1. `code` knows what the code is: the mapped objects, their functions, and the traces that the engine defines.
//! 2. `models` simulate caches, branch predictors and the like. They go over a batch of records and list the events
//!    that they find, without knowing which function will pay for them.
//! 3. `costs` follows the calls in the same batch, counts how often each function took each exit, and adds the listed
//!    events. What each instruction cost is worked out from these counts only when a part is written.
//! 4. `process` joins the three for one process, and tells each of them of a fork, an exec or a restart.
//!
//! `tests/layers.rs` checks this order, and that no modules use each other in a circle.

#![forbid(unsafe_code)]

mod code;
mod columns;
mod costs;
mod models;
mod options;
mod output;
mod process;
mod scope;
mod simd;

pub use options::{Attribution, CacheOptions, MoreOptions, Options, Runtime, TimeUnit};
#[doc(hidden)]
pub use options::{HeapStyle, MassifOptions, MassifTime, OwnFunction};
pub use output::{BacktraceLine, Output, Status, ThreadStatus};
pub use process::{Process, READ_EVENT_REQUEST, Run};
pub use scope::{EventKind, OpenCall, Reaction, Scope, Selector, ThreadEvent};

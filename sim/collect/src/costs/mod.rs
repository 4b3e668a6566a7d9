//! The costs, and who pays them.
//!
//! A *payer* is a function in one context; the call graph knows which one is running, and what each call has cost. An
//! instruction's own cost ends up in one table, by payer and place. That table is too slow to be touched for every
//! record, so two arrays count in front of it: one by exit, and one by the site of a model's charge.
//!
//! A forked child starts with no costs. A restart moves both arrays into the table, which does not depend on traces.

mod attribution;
mod cycles;
mod exits;
mod expansion;
mod fixed;
mod inner_loop;
mod jumps;
mod parts;
mod progress;
mod sites;
mod table;
mod targets;

pub use attribution::Costs;
pub use exits::ExitKey;
pub use inner_loop::{InnerLoop, LOOK_AHEAD, Pause, Stream};
pub use parts::{Ending, Parts};
pub use progress::Progress;
pub use targets::IndirectTransfer;

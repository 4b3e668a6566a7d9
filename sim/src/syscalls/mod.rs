//! System calls. The [table](Entry) names a family for each, and each family gets only what it needs of the run.
//!
//! Those that make or end threads and programs are the tracer's own business.

mod answers;
mod begin;
mod blocking;
mod buffers;
mod clocks;
mod descriptors;
mod end;
mod folders;
mod futex;
mod hazards;
mod hermetic;
mod location;
mod locking;
mod machine;
mod memory;
mod nonblocking;
mod open;
mod passing;
mod paths;
mod pending;
mod settings;
mod signals;
mod status;
mod table;
mod timeouts;
mod timers;
mod transfers;
mod virtual_ids;

pub(crate) use begin::{admit, begin, blocking, filtered, mappings};
pub(crate) use blocking::{Cause, Style};
pub(crate) use descriptors::mark_inherited;
pub(crate) use end::{complete, interrupt, resume};
pub(crate) use machine::raise_stack_limit;
pub(crate) use passing::{Conditions, Passages};
pub(crate) use pending::{Outcome, Pending, Restart, Wait};
pub(crate) use signals::{amend_signal, raise_from_kernel};
pub(crate) use table::{Entry, Treatment};
pub(crate) use timers::{fire, make_readable};
pub(crate) use virtual_ids::relabel_robust_locks;

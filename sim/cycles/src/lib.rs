//! The out-of-order core whose cycles rgrind estimates. It is pure, uses integers only, and serves rgrind's other
//! crates alone.
//!
//! Instructions are taken in program order. Each *enters* the core at the issue width, as long as the window has room;
//! *starts* once its inputs and its unit are ready; and *retires* in order. By however much it moves the time of the
//! last retirement, it is charged, for one of five [causes](Cause). `parameters.rs` holds every number.

#![doc(hidden)]
#![forbid(unsafe_code)]

mod first_level;
mod ledger;
mod memory;
mod op;
mod parameters;
mod pipeline;
mod predictor;
mod prefetch;
mod stores;
mod time;
mod timings;

pub use ledger::{Cause, Ledger};
pub use op::{Accesses, Decoder, Op};
pub use parameters::VERSION;
pub use pipeline::{Core, IndirectBranch};

#[cfg(test)]
mod tests;

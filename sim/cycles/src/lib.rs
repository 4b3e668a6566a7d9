//! The out-of-order core whose cycles rgrind estimates. It is pure, uses integers only, and serves rgrind's other
//! crates alone.
//!
//! An instruction is up to three *operations*: a load, a computation and a store. Operations are taken in program order.
//! Each *enters* the core at the issue width, as long as the window has room; *starts* once its inputs are ready; and
//! *retires* in order. By however much it moves the time of the last retirement, it is charged, for one of five
//! [causes](Cause). `parameters.rs` holds every number.
//!
//! A batch takes three passes. One over the data and one over the code need no clock: they find the *incidents*, such as
//! misses and mispredictions, and tell each load what it waits for. The last is one short loop over all operations,
//! which pauses at each incident.

#![doc(hidden)]
#![forbid(unsafe_code)]

mod back_end;
mod batch;
mod core;
mod data_side;
mod decode;
mod first_level;
mod front_end;
mod incident;
mod ledger;
mod memory;
mod op;
mod outer_cache;
mod parameters;
mod path;
mod pipeline;
mod ports;
mod predictor;
mod prefetch;
mod time;
mod timings;

pub use core::{Core, StringRounds};
pub use decode::{Accesses, Decoder, Instruction};
pub use ledger::{Cause, Cost, Cycles, Ledger, Origin};
pub use parameters::VERSION;
pub use path::{Path, Paths};

#[cfg(test)]
mod tests;

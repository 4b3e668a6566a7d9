//! What rgrind's engines tell its models about a running program.
//!
//! An engine first *defines* a [`Trace`], a path through the program's code with one or more exits, and gets a
//! [`Tag`] for each exit. Each time the program leaves the trace, the engine appends a *record* to a stream: the
//! exit's tag, then a payload (see [`Layout`]). Everything rarer is a method of [`Observer`], called in program
//! order. The step engine's traces are one instruction long; the profile must not depend on how traces are cut.

mod observer;
mod record;
mod sieve;
mod trace;

pub use address::GuestAddr;
pub use observer::{
    Backing, Failure, GuestMemory, Leaning, Mapping, Observer, Pid, Request, Skew, Survey, ThreadNumber,
};
pub use record::{Carried, Lanes, Layout, MAX_PAYLOAD_WORDS, Rounds, Tag};
pub use sieve::{Miss, Sieve, Touch};
pub use trace::{Access, AccessKind, Branch, Exit, Instruction, StringOp, Trace, Transfer, VectorOp};

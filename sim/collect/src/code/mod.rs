//! What the code is: the objects that a process has mapped, their functions, and the traces through them.
//!
//! A forked child gets a copy of the [`Catalog`], and `exec` empties its address space. [`Traces`] last only until the
//! engine restarts, which it does after both.

mod allocators;
mod catalog;
mod instruction;
mod lines;
mod naming;
mod objects;
mod path;
mod patterns;
mod record;
mod runtime;
mod survey;
mod traces;

pub use allocators::{Signature, Size, has_allocator};
pub use catalog::{Catalog, Setup};
pub use instruction::{Instruction, Side};
pub use naming::Naming;
pub use path::{Flow, Path};
pub use patterns::Patterns;
pub use record::{Kind, Record, StreamError, exit_of, is_rather, kind_of, word, words_of};
pub use survey::Surveyor;
pub use traces::{LONGEST_TRACE, Traces, Variable};

//! Reads and writes callgrind and cachegrind files, for rgrind.

mod write;

pub use write::{Style, append_callgrind, write_cachegrind, write_callgrind};

//! Profiles to files. The output depends only on what a profile says, not on the order in which it was built.

mod body;
mod cachegrind;
mod callgrind;
mod dhat;
mod extension;
mod frames;
mod massif;
mod memory;
mod order;
mod short;
mod sink;

pub use cachegrind::write_cachegrind;
pub use callgrind::{Style, append_callgrind, write_callgrind};
pub use dhat::write_dhat;
pub use massif::{MassifStyle, write_massif};

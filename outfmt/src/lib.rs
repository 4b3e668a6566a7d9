//! Reads and writes callgrind and cachegrind files, for rgrind.
//!
//! ```
//! let text = "events: Ir\nfn=main\n3 40\n3 2\ntotals: 42\n";
//! let profile = rgrind_outfmt::Parts::new(text.as_bytes()).next().unwrap()?;
//! assert_eq!(profile.functions[0].lines[0].costs[0], 42);
//!
//! let mut file = Vec::new();
//! rgrind_outfmt::write_callgrind(&mut file, &profile, rgrind_outfmt::Style::default())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builder;
mod extension;
mod merge;
mod read;
mod write;

pub use builder::{Builder, add_costs, totals};
pub use extension::data_kind_name;
pub use merge::{Merger, UnlikeEvents};
pub use read::{MAY_BE_CUT_SHORT, Parts, ReadError, peek_header, peek_total};
#[doc(hidden)]
pub use write::{MassifStyle, write_dhat, write_massif};
pub use write::{Style, append_callgrind, write_cachegrind, write_callgrind};

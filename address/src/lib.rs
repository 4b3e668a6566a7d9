//! The address types of rgrind, and a map from ranges of addresses to values.

#![forbid(unsafe_code)]

mod range_map;
mod types;

#[doc(hidden)]
pub use range_map::RangeMap;
pub use types::{GuestAddr, LinkAddr};

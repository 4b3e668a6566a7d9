//! Symbols, lines and inlining of the files that a program maps, for rgrind.

mod address;

pub use address::GuestAddr;

//! Symbols, lines and inlining of the files that a program maps, for rgrind.
//!
//! [`find_program`] checks a program before it is started. A [`Library`] opens each ELF file once, as an [`Image`],
//! and an [`AddressSpace`] tells which image a process has mapped where. Opening is cheap: symbols are sorted at the
//! first question, names are read one by one, and lines one compilation unit at a time.

mod bytes;
mod debug_file;
mod dwarf;
mod elf;
mod image;
mod itanium;
mod launch;
mod library;
mod names;
mod perf_map;
mod space;
mod symbols;
mod truncation;
mod unwind;

pub use address::{GuestAddr, LinkAddr};
#[doc(hidden)]
pub use bytes::to_text;
pub use dwarf::{InlinedCall, SourceLine};
pub use elf::SectionKind;
pub use image::{Image, ImageId};
pub use launch::{LaunchError, Program, find_program};
pub use library::{Library, OpenError, Options};
pub use names::{demangle, is_below_main};
pub use perf_map::{GeneratedFunction, PerfMap};
pub use space::{AddressSpace, Content, Module};
pub use symbols::{Symbol, SymbolId};

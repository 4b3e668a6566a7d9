//! One self-contained page for a profile or a comparison.
//!
//! The page's program is in `page/`. It is given figures that are already worked out, and adds them up for the
//! parts that the reader selects.

mod code;
mod comparison;
mod data;
mod document;
mod memory;
mod profile;
mod script;

pub use comparison::{Side, comparison_page, judged_page};
pub use profile::profile_page;

/// What a page holds and shows first.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// Whether it contains the text of source files.
    pub with_source: bool,
    /// The event that it opens on, if not the first.
    pub event: Option<&'a str>,
}

/// A finished page.
#[derive(Clone, Debug)]
pub struct Page {
    /// The whole file.
    pub html: String,
    /// How many source files it has text from.
    pub source_files: usize,
}

//! An answer as sentences and tables, apart from the format that it is shown in.

mod cell;
mod csv;
mod json;
mod markdown;
mod table;
mod text;

pub(crate) use cell::{Cell, Tone};
pub use cell::{grouped, printable};
pub(crate) use table::{Table, TableOf};

use std::io::{self, Write};

/// How a [`Document`] is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Aligned columns.
    Text {
        /// Whether to use ANSI colours.
        colour: bool,
        /// The width to shorten names to, if any.
        width: Option<usize>,
    },
    /// GitHub's and GitLab's Markdown.
    Markdown,
    /// One table, after RFC 4180.
    Csv,
    /// One object.
    Json,
}

impl Format {
    /// Whether a program will read it, and so wants every row and every event.
    pub fn is_data(self) -> bool {
        matches!(self, Self::Csv | Self::Json)
    }
}

enum Block<'a> {
    Heading(String),
    Sentence(String, Tone),
    /// Output of a program, shown as it is.
    Verbatim(String),
    Table(Table<'a>),
    /// Markdown hides the blocks up to the next `Unfold` behind these words.
    Fold(String),
    Unfold,
}

/// An answer, ready to be written.
#[derive(Default)]
pub struct Document<'a> {
    blocks: Vec<Block<'a>>,
    /// What JSON has beside the tables.
    facts: Vec<(&'static str, serde_json::Value)>,
    warnings: Vec<String>,
}

impl<'a> Document<'a> {
    pub(crate) fn heading(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Heading(text.into()));
    }

    pub(crate) fn sentence(&mut self, text: impl Into<String>, tone: Tone) {
        self.blocks.push(Block::Sentence(text.into(), tone));
    }

    pub(crate) fn verbatim(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Verbatim(text.into()));
    }

    /// Has `fill` add blocks that a reader of Markdown sees only after a click on `summary`.
    pub(crate) fn folded(&mut self, summary: String, fill: impl FnOnce(&mut Self)) {
        self.blocks.push(Block::Fold(summary));
        fill(self);
        self.blocks.push(Block::Unfold);
    }

    /// Tables with the same key must have the same data columns: CSV and JSON join them.
    pub(crate) fn table<R>(&mut self, table: TableOf<'a, R>) {
        self.blocks.push(Block::Table(table.into_table()));
    }

    pub(crate) fn fact(&mut self, key: &'static str, value: impl Into<serde_json::Value>) {
        self.facts.push((key, value.into()));
    }

    #[doc(hidden)]
    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// What the reader must know. Of the formats, only JSON and Markdown include these.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Writes the document to `out`, which should be buffered.
    pub fn write(&self, out: &mut dyn Write, format: Format) -> io::Result<()> {
        match format {
            Format::Text { colour, width } => text::write(out, self, colour, width),
            Format::Markdown => markdown::write(out, self),
            Format::Csv => csv::write(out, self),
            Format::Json => json::write(out, self),
        }
    }

    /// The tables that hold data, gathered by key in order of first appearance.
    fn data(&self) -> Vec<(&'static str, Vec<&Table<'a>>)> {
        let mut sections: Vec<(&str, Vec<_>)> = Vec::new();
        for block in &self.blocks {
            let Block::Table(table @ Table { key: Some(key), .. }) = block else { continue };
            match sections.iter_mut().find(|(known, _)| known == key) {
                Some((_, tables)) => tables.push(table),
                None => sections.push((key, vec![table])),
            }
        }
        sections
    }
}

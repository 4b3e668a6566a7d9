//! Files to profiles, in one pass.

mod body;
mod callees;
mod error;
mod extension;
mod fields;
mod header;
mod ids;
mod lines;
mod memory;
mod part;
mod plain;

pub use error::ReadError;

use callgraph::profile::{Header, Profile};
use error::Problem;
use header::Heading;
use ids::NameSpaces;
use lines::Lines;
use part::{Flow, Part};
use std::io::Read;

/// How a warning ends if the file may lack some of its costs.
pub const MAY_BE_CUT_SHORT: &str = "it may be cut short";

/// The parts of a callgrind or cachegrind file, which may be gzipped.
///
/// There is at least one item, and none after an error. Memory follows the number of distinct cost lines in a
/// part, not the length of the file.
pub struct Parts<'a> {
    lines: Lines<'a>,
    heading: Heading,
    ids: NameSpaces,
    warnings: Vec<String>,
    is_done: bool,
}

impl<'a> Parts<'a> {
    /// Reads from `input`, which needs no buffer of its own.
    pub fn new(input: impl Read + 'a) -> Self {
        let (lines, heading) = (Lines::new(input), Heading::new());
        Self { lines, heading, ids: NameSpaces::default(), warnings: Vec::new(), is_done: false }
    }

    /// What was doubtful, but not wrong, in the parts read so far.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn read_part(&mut self) -> Result<Option<Profile>, Problem> {
        let mut part = Part::new(&mut self.heading, &mut self.ids);
        while let Some(line) = if part.may_stop_anywhere() { self.lines.next_whole()? } else { self.lines.next()? } {
            match part.line(line) {
                Ok(Flow::Taken) => part.plain_lines(&mut self.lines)?,
                Ok(Flow::NextPart) => {
                    let Some(profile) = part.finish(false, &mut self.warnings)? else { return Err(Problem::NoEvents) };
                    self.lines.put_back();
                    for ids in [&mut self.ids.objects, &mut self.ids.files, &mut self.ids.functions] {
                        ids.end_part(&profile.names);
                    }
                    return Ok(Some(profile));
                }
                Err(Problem::Expected { .. } | Problem::UnknownLine(_)) if self.lines.ends_mid_line => {
                    return Err(Problem::Truncated("its last line has no end"));
                }
                Err(problem) => return Err(problem),
            }
        }
        self.is_done = true;
        part.finish(self.lines.ends_mid_line, &mut self.warnings)
    }
}

impl Iterator for Parts<'_> {
    type Item = Result<Profile, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_done {
            return None;
        }
        let result = self.read_part().map_err(|problem| ReadError { line: self.lines.number, problem });
        self.is_done |= result.is_err();
        result.transpose()
    }
}

/// The header of a file's first part, without reading its costs. `None` if it does not begin like a profile.
pub fn peek_header(input: impl Read) -> Option<Header> {
    let (mut lines, mut heading, mut ids) = (Lines::new(input), Heading::new(), NameSpaces::default());
    let mut part = Part::new(&mut heading, &mut ids);
    while !part.has_events() {
        part.line(lines.next().ok()??).ok()?;
    }
    Some(heading.header)
}

/// The total of the first event in a file of rgrind's, by its `summary:` lines.
pub fn peek_total(input: impl Read) -> Option<u64> {
    let (mut lines, mut total, mut is_last_part) = (Lines::new(input), 0u64, false);
    while let Some(line) = lines.next().ok()? {
        is_last_part |= line == b"desc: Trigger: Program termination";
        if let Some(counts) = line.strip_prefix(b"summary:") {
            total = total.saturating_add(fields::Fields::new(counts).number().ok()?);
            if is_last_part {
                break;
            }
        }
    }
    Some(total)
}

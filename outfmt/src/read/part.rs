//! One part of a file: sorts its lines by kind, and checks at its end that it is whole.

use super::MAY_BE_CUT_SHORT;
use super::body::Body;
use super::callees;
use super::error::{Problem, excerpt};
use super::extension::Extensions;
use super::fields::Fields;
use super::header::{Dialect, Heading, MAX_EVENTS};
use super::ids::NameSpaces;
use super::lines::Lines;
use crate::extension::{FAMILY, PREFIX};
use callgraph::profile::Profile;

/// Whether a line was taken, or belongs to the next part.
#[derive(PartialEq, Eq)]
pub enum Flow {
    Taken,
    NextPart,
}

pub struct Part<'a> {
    heading: &'a mut Heading,
    ids: &'a mut NameSpaces,
    body: Option<Body>,
    extensions: Extensions,
    has_header: bool,
    has_newer_extensions: bool,
    summary: Option<Vec<u64>>,
    /// Totals stated before any cost, which are checked at the end.
    early_totals: Option<Vec<u64>>,
    /// Whether totals that follow the costs have been checked.
    is_closed: bool,
    /// Whether the last line read was `summary:`.
    ends_in_summary: bool,
}

impl<'a> Part<'a> {
    pub fn new(heading: &'a mut Heading, ids: &'a mut NameSpaces) -> Self {
        heading.begin_part();
        Self {
            heading,
            ids,
            body: None,
            extensions: Extensions::default(),
            has_header: false,
            has_newer_extensions: false,
            summary: None,
            early_totals: None,
            is_closed: false,
            ends_in_summary: false,
        }
    }

    pub fn has_events(&self) -> bool {
        self.heading.has_events
    }

    /// Whether the writer leaves half a line behind when it is killed, in a file that is still worth reading.
    pub fn may_stop_anywhere(&self) -> bool {
        self.heading.dialect() == Dialect::Xdebug && self.summary.is_none() && self.body.is_some()
    }

    #[inline]
    pub fn line(&mut self, line: &[u8]) -> Result<Flow, Problem> {
        match line.first() {
            None => {}
            Some(b'0'..=b'9' | b'+' | b'-' | b'*') => {
                if self.is_closed {
                    return Err(Problem::CostAfterTotals);
                }
                self.ends_in_summary = false;
                begin(&mut self.body, self.heading, line)?.cost_line(line)?;
            }
            Some(b'#') => self.comment(line)?,
            // Xdebug puts a rule between runs that share a file.
            Some(b'=') if line.starts_with(b"====") => {}
            Some(_) => return self.keyed_line(line),
        }
        Ok(Flow::Taken)
    }

    /// Takes in as many of the next lines as the fast path can.
    pub fn plain_lines(&mut self, lines: &mut Lines) -> Result<(), Problem> {
        match &mut self.body {
            Some(body) if !self.is_closed && !self.ends_in_summary => body.plain_lines(lines),
            _ => Ok(()),
        }
    }

    fn comment(&mut self, line: &[u8]) -> Result<(), Problem> {
        if let Some(rest) = line.strip_prefix(PREFIX.as_bytes()) {
            let body = begin(&mut self.body, self.heading, line)?;
            return self.extensions.line(rest, &mut body.builder, body.sums.len());
        }
        self.has_newer_extensions |= matches!(line.strip_prefix(FAMILY.as_bytes()), Some([b'0'..=b'9', ..]));
        self.heading.beyond_cachegrind |= line == b"# callgrind format";
        Ok(())
    }

    fn keyed_line(&mut self, line: &[u8]) -> Result<Flow, Problem> {
        let is_in_key = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
        let (key, rest) = line.split_at(line.iter().position(|byte| !is_in_key(byte)).unwrap_or(line.len()));
        match rest.split_first() {
            Some((b'=', value)) => {
                begin(&mut self.body, self.heading, line)?.specification(key, value, self.ids)?;
                self.heading.beyond_cachegrind |= key == b"calls";
                Ok(Flow::Taken)
            }
            Some((b':', value)) => self.header_line(key, value.trim_ascii_start(), line),
            _ if self.heading.events().is_empty() => Err(Problem::NotAProfile(excerpt(line))),
            _ => Err(Problem::UnknownLine(excerpt(line))),
        }
    }

    fn header_line(&mut self, key: &[u8], value: &[u8], line: &[u8]) -> Result<Flow, Problem> {
        if self.body.as_ref().is_some_and(Body::awaits_call_cost) {
            return Err(Problem::CallWithoutCost);
        }
        match key {
            b"summary" => {
                self.summary = Some(self.counts(value, line)?);
                self.ends_in_summary = true;
            }
            b"totals" => self.totals(self.counts(value, line)?)?,
            b"version" | b"creator" | b"pid" | b"cmd" | b"part" | b"thread" | b"desc" | b"positions" | b"events"
                if self.body.is_some() =>
            {
                return Ok(Flow::NextPart);
            }
            _ => {
                if key == b"events" && self.heading.has_events {
                    return Ok(Flow::NextPart);
                }
                self.has_header = true;
                self.heading.set(key, value)?;
            }
        }
        Ok(Flow::Taken)
    }

    fn counts(&self, value: &[u8], line: &[u8]) -> Result<Vec<u64>, Problem> {
        let events = self.heading.events().len();
        if events == 0 {
            return Err(Problem::NotAProfile(excerpt(line)));
        }
        Ok(Fields::new(value).counts(&mut [0; MAX_EVENTS][..events], Some(&mut 0))?.to_vec())
    }

    fn totals(&mut self, stated: Vec<u64>) -> Result<(), Problem> {
        if self.body.is_none() && !stated.is_empty() {
            self.early_totals = Some(stated);
            return Ok(());
        }
        self.is_closed = true;
        let body = self.body.get_or_insert_with(|| Body::new(self.heading));
        check_totals(self.heading, &stated, &body.sums)
    }

    /// The profile, unless the file had ended before this part began.
    pub fn finish(mut self, ends_mid_line: bool, warnings: &mut Vec<String>) -> Result<Option<Profile>, Problem> {
        if self.heading.events().is_empty() {
            return Err(Problem::NoEvents);
        }
        if self.body.is_none() && !self.has_header {
            return Ok(None);
        }
        let body = self.body.take().unwrap_or_else(|| Body::new(self.heading));
        if !self.is_closed {
            self.check_end(&body, ends_mid_line, warnings)?;
        }
        if let Some(count @ 1..) = body.negatives {
            warnings.push(format!("{count} negative counts, such as freed memory, are read as 0"));
        }
        if self.has_newer_extensions {
            warnings.push("a newer rgrind wrote it; its stacks, timeline and data are left out".into());
        }
        let mut profile = body.builder.finish();
        warnings.extend(callees::name_late(&mut profile, self.ids));
        if self.heading.dialect() == Dialect::Xdebug {
            callees::find_files(&mut profile);
        }
        self.heading.describe(&mut profile);
        Ok(Some(profile))
    }

    /// Looks for signs of truncation in a part that does not end in `totals:`.
    fn check_end(&self, body: &Body, ends_mid_line: bool, warnings: &mut Vec<String>) -> Result<(), Problem> {
        if self.heading.dialect() == Dialect::Xdebug && (self.summary.is_none() || body.awaits_call_cost()) {
            warnings.push(format!("its closing `summary:` line is missing, as when PHP is killed; {MAY_BE_CUT_SHORT}"));
            return Ok(());
        } else if body.awaits_call_cost() {
            return Err(Problem::Truncated("a call has no cost"));
        }
        if let Some(stated) = &self.early_totals {
            return check_totals(self.heading, stated, &body.sums);
        }
        match (self.heading.dialect(), &self.summary) {
            (Dialect::Callgrind, _) => Err(Problem::Truncated("the closing `totals:` line is missing")),
            (Dialect::Cachegrind, None) => Err(Problem::Truncated("the closing `summary:` line is missing")),
            (Dialect::Cachegrind, Some(stated)) => check_totals(self.heading, stated, &body.sums),
            (_, Some(stated)) if self.ends_in_summary || check_totals(self.heading, stated, &body.sums).is_ok() => {
                Ok(())
            }
            (dialect, _) if ends_mid_line && dialect != Dialect::Yappi => {
                warnings.push(format!("its last line has no end; {MAY_BE_CUT_SHORT}"));
                Ok(())
            }
            // A summary may exceed the sum, so this alone proves nothing. Rounding explains a small excess.
            (Dialect::Other, Some(stated)) if stated.first().is_some_and(|&all| body.sums[0] < all - all / 100) => {
                let (all, sum) = (stated[0], body.sums[0]);
                warnings.push(format!("its `summary:` is {all}, but its costs add up to {sum}; {MAY_BE_CUT_SHORT}"));
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// The body, which `line` begins if it is its first.
#[inline]
fn begin<'b>(body: &'b mut Option<Body>, heading: &Heading, line: &[u8]) -> Result<&'b mut Body, Problem> {
    match body {
        Some(body) => Ok(body),
        None if heading.events().is_empty() => Err(Problem::NotAProfile(excerpt(line))),
        None => Ok(body.insert(Body::new(heading))),
    }
}

fn check_totals(heading: &Heading, stated: &[u64], sums: &[u64]) -> Result<(), Problem> {
    for (index, (event, &sum)) in heading.events().iter().zip(sums).enumerate() {
        let stated = stated.get(index).copied().unwrap_or(0);
        if stated != sum {
            return Err(Problem::WrongTotal { event: excerpt(event.as_bytes()), stated, sum });
        }
    }
    Ok(())
}

//! Splits a file, which may be gzipped, into lines without copying them.

use super::error::Problem;
use flate2::read::MultiGzDecoder;
use std::io::{self, Cursor, Read};

/// The longest line, and so the longest name.
pub const MAX_LINE: usize = 16 << 20;

const FIRST_BUFFER: usize = 64 << 10;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const BOM: &[u8] = b"\xef\xbb\xbf";

pub struct Lines<'a> {
    input: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    /// The unread bytes are `buffer[start..end]`.
    start: usize,
    end: usize,
    previous_start: usize,
    /// The number of the line last returned.
    pub number: u64,
    /// Whether the file ended in the middle of a line.
    pub ends_mid_line: bool,
}

impl<'a> Lines<'a> {
    pub fn new(input: impl Read + 'a) -> Self {
        let input = Box::new(input);
        Self { input, buffer: Vec::new(), start: 0, end: 0, previous_start: 0, number: 0, ends_mid_line: false }
    }

    /// The next line, without the white space around it.
    #[inline]
    pub fn next(&mut self) -> Result<Option<&[u8]>, Problem> {
        self.number += 1;
        let length = match memchr::memchr(b'\n', &self.buffer[self.start..self.end]) {
            Some(newline) => newline + 1,
            None => self.fill()?,
        };
        if length == 0 {
            self.number = (self.number - 1).max(1);
            return Ok(None);
        }
        self.previous_start = self.start;
        self.start += length;
        Ok(Some(self.buffer[self.previous_start..self.start].trim_ascii()))
    }

    /// The same, without a last line that has no end, unless that is a `summary:`.
    pub fn next_whole(&mut self) -> Result<Option<&[u8]>, Problem> {
        let is_summary = self.next()?.map(|line| line.starts_with(b"summary:"));
        let is_whole = is_summary.is_some_and(|is_summary| is_summary || !self.ends_mid_line);
        Ok(is_whole.then(|| self.buffer[self.previous_start..self.start].trim_ascii()))
    }

    /// What has been read from the file but not returned. It may stop in the middle of a line.
    #[inline]
    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Passes over the first line of [`Lines::buffered`], which takes `length` bytes.
    #[inline]
    pub fn skip(&mut self, length: usize) {
        self.start += length;
        self.number += 1;
    }

    /// Makes [`Lines::next`] return its last line again.
    pub fn put_back(&mut self) {
        self.start = self.previous_start;
        self.number -= 1;
    }

    /// Reads until the buffer starts with a whole line, and returns its length: 0 at the end of the file.
    #[cold]
    fn fill(&mut self) -> Result<usize, Problem> {
        if self.buffer.is_empty() {
            self.open()?;
        }
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let mut searched = 0;
        loop {
            if let Some(newline) = memchr::memchr(b'\n', &self.buffer[searched..self.end]) {
                return Ok(searched + newline + 1);
            }
            searched = self.end;
            if self.end == self.buffer.len() {
                if self.end >= MAX_LINE {
                    return Err(Problem::LineTooLong);
                }
                self.buffer.resize(2 * self.end, 0);
            }
            match self.input.read(&mut self.buffer[self.end..]) {
                Ok(0) => {
                    self.ends_mid_line |= !self.buffer[..self.end].trim_ascii().is_empty();
                    return Ok(self.end);
                }
                Ok(count) => self.end += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    return Err(Problem::Truncated("its compressed data stops early"));
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Sees through compression and a byte order mark.
    fn open(&mut self) -> Result<(), Problem> {
        let mut start = self.read_start()?;
        if start.starts_with(GZIP_MAGIC) {
            let rest = std::mem::replace(&mut self.input, Box::new(io::empty()));
            self.input = Box::new(MultiGzDecoder::new(Cursor::new(start).chain(rest)));
            start = self.read_start()?;
        }
        if start.starts_with(b"\xff\xfe") || start.starts_with(b"\xfe\xff") {
            return Err(Problem::Utf16);
        }
        self.buffer = if start == BOM { Vec::new() } else { start };
        self.end = self.buffer.len();
        self.buffer.resize(FIRST_BUFFER, 0);
        Ok(())
    }

    fn read_start(&mut self) -> io::Result<Vec<u8>> {
        let mut start = Vec::new();
        self.input.by_ref().take(BOM.len() as u64).read_to_end(&mut start)?;
        Ok(start)
    }
}

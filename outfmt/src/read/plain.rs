//! The fast path for cost lines as profilers write them: decimal fields with one space between them.
//!
//! It finds the end of the line as it goes, and gives up at anything else, which [`super::fields`] then judges.

use super::header::Columns;

/// A cost line that has been read.
pub struct PlainLine {
    /// The address, block and line.
    pub positions: [u64; 3],
    /// How many counts there are, without trailing zeros.
    pub counts: usize,
    /// The bytes that it takes, with its line end.
    pub length: usize,
}

struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    #[inline(always)]
    fn peek(&self) -> u8 {
        self.text.get(self.at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == byte;
        self.at += usize::from(is_there);
        is_there
    }

    /// Nineteen digits cannot overflow.
    #[inline(always)]
    fn number(&mut self) -> Option<u64> {
        let (start, mut value) = (self.at, 0u64);
        while let digit @ 0..=9 = self.peek().wrapping_sub(b'0') {
            value = value.wrapping_mul(10).wrapping_add(digit.into());
            self.at += 1;
        }
        (1..=19).contains(&(self.at - start)).then_some(value)
    }

    #[inline(always)]
    fn position(&mut self, base: u64) -> Option<u64> {
        let position = if self.take(b'+') {
            base.checked_add(self.number()?)?
        } else if self.take(b'*') {
            base
        } else if self.take(b'-') {
            base.checked_sub(self.number()?)?
        } else {
            self.number()?
        };
        self.take(b' ').then_some(position)
    }
}

/// Reads the line at the start of `text`, with its counts going into `counts`.
#[inline(always)]
pub fn plain_line(text: &[u8], columns: Columns, base: [u64; 3], counts: &mut [u64]) -> Option<PlainLine> {
    let mut cursor = Cursor { text, at: 0 };
    let address = if columns.address { cursor.position(base[0])? } else { 0 };
    let block = if columns.block { cursor.position(base[1])? } else { 0 };
    let line = if columns.line { cursor.position(base[2])? } else { 0 };
    let mut filled = 0;
    for (index, count) in counts.iter_mut().enumerate() {
        *count = cursor.number()?;
        if *count != 0 {
            filled = index + 1;
        }
        if !cursor.take(b' ') {
            cursor.take(b'\r');
            let is_whole = cursor.take(b'\n');
            return is_whole.then_some(PlainLine {
                positions: [address, block, line],
                counts: filled,
                length: cursor.at,
            });
        }
    }
    None
}

//! The numbers on one line.

use super::error::Problem;
use super::header::MAX_EVENTS;

/// Room for the counts of one line.
pub type Counts = [u64; MAX_EVENTS];

/// The rest of a line, starting at a field.
pub struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn new(text: &'a [u8]) -> Self {
        Self(text.trim_ascii_start())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A decimal number, or a hexadecimal one after `0x`.
    #[inline(always)]
    pub fn number(&mut self) -> Result<u64, Problem> {
        // Nearly every field is a few digits and a space. Nineteen digits cannot overflow.
        let mut value = 0u64;
        for (index, &byte) in self.0.iter().enumerate() {
            match byte {
                b'0'..=b'9' if index < 19 => value = value * 10 + u64::from(byte - b'0'),
                b' ' if index > 0 => {
                    self.0 = self.0[index + 1..].trim_ascii_start();
                    return Ok(value);
                }
                _ => return self.unusual_number(),
            }
        }
        if self.is_empty() {
            return Err(Problem::expected("a number", b""));
        }
        self.0 = &[];
        Ok(value)
    }

    #[inline(never)]
    fn unusual_number(&mut self) -> Result<u64, Problem> {
        let word = self.word();
        let (digits, radix) = word.strip_prefix(b"0x").map_or((word, 10), |digits| (digits, 16));
        let value = digits.iter().try_fold(0u64, |value, &digit| {
            value.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
        });
        value.filter(|_| !digits.is_empty()).ok_or_else(|| Problem::expected("a whole number of at most 64 bits", word))
    }

    fn word(&mut self) -> &'a [u8] {
        let (word, rest) = self.0.split_at(self.0.iter().position(u8::is_ascii_whitespace).unwrap_or(self.0.len()));
        self.0 = rest.trim_ascii_start();
        word
    }

    /// An address or line number, which may be relative to `base`.
    #[inline(always)]
    pub fn position(&mut self, base: u64) -> Result<u64, Problem> {
        let text = self.0;
        let Some((&sign @ (b'*' | b'+' | b'-'), rest)) = text.split_first() else { return self.number() };
        if sign == b'*' {
            self.0 = rest.trim_ascii_start();
            return Ok(base);
        }
        self.0 = rest;
        let distance = self.number()?;
        let position = if sign == b'+' { base.checked_add(distance) } else { base.checked_sub(distance) };
        position.ok_or_else(|| Problem::expected("a position that is not negative", text))
    }

    /// Reads the rest of the line into `counts`, which has a place for each event. Trailing zeros are left out.
    ///
    /// A negative count is an error, unless `negatives` is there to tally it; then it reads as zero.
    #[inline(always)]
    pub fn counts<'c>(&mut self, counts: &'c mut [u64], mut negatives: Option<&mut u64>) -> Result<&'c [u64], Problem> {
        let (mut length, events) = (0, counts.len());
        for (index, count) in counts.iter_mut().enumerate() {
            *count = match self.0 {
                [] => break,
                [b'0'..=b'9', ..] => self.number()?,
                _ => self.unusual_count(negatives.as_deref_mut())?,
            };
            if *count != 0 {
                length = index + 1;
            }
        }
        if self.is_empty() { Ok(&counts[..length]) } else { Err(Problem::SurplusCounts(events)) }
    }

    #[cold]
    fn unusual_count(&mut self, negatives: Option<&mut u64>) -> Result<u64, Problem> {
        match self.word() {
            // Old versions of Cachegrind write a dot for zero.
            b"." => {}
            [b'-', b'0'..=b'9', ..] => *negatives.ok_or(Problem::NegativeCount)? += 1,
            word => return Err(Problem::expected("a count", word)),
        }
        Ok(0)
    }
}

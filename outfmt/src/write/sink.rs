//! A line buffer that formats numbers without `fmt` and keeps names on one line.

use super::short::Short;
use std::io::{self, Write};

const FLUSH_AT: usize = 128 << 10;

/// Lines on their way to a writer.
pub struct Sink<'a> {
    out: &'a mut dyn Write,
    buffer: Vec<u8>,
    short_lines: [u8; 2048],
}

impl<'a> Sink<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, buffer: Vec::with_capacity(2 * FLUSH_AT), short_lines: [0; _] }
    }

    #[inline]
    pub fn byte(&mut self, byte: u8) -> &mut Self {
        self.buffer.push(byte);
        self
    }

    /// Text that is known to be harmless, such as a keyword.
    #[inline]
    pub fn raw(&mut self, text: &str) -> &mut Self {
        self.buffer.extend_from_slice(text.as_bytes());
        self
    }

    #[inline(always)]
    pub fn short(&mut self, text: Short) -> &mut Self {
        let end = self.buffer.len() + text.len();
        self.buffer.extend_from_slice(&text.bytes());
        self.buffer.truncate(end);
        self
    }

    /// Writes the first few of some lines of three words, and returns how many. Their text is put together in a buffer
    /// of a fixed size, so that its length can stay in a register.
    #[inline(always)]
    pub fn short_lines(&mut self, lines: impl Iterator<Item = [Short; 3]>) -> usize {
        const LONGEST: usize = 3 * Short::ROOM;
        let (text, mut end, mut count) = (&mut self.short_lines, 0, 0);
        for words in lines.take(text.len() / LONGEST) {
            let (line, mut length) = (&mut text[end..][..LONGEST], 0);
            for (word, after) in words.into_iter().zip(*b"  \n") {
                line[length..][..Short::ROOM].copy_from_slice(&word.bytes());
                line[length + word.len()] = after;
                length += word.len() + 1;
            }
            (end, count) = (end + length, count + 1);
        }
        self.buffer.extend_from_slice(&text[..end]);
        count
    }

    #[inline(always)]
    pub fn number(&mut self, value: u64) -> &mut Self {
        match Short::of(value) {
            Some(digits) => self.short(digits),
            None => self.large_number(value),
        }
    }

    #[inline(never)]
    fn large_number(&mut self, value: u64) -> &mut Self {
        self.raw(itoa::Buffer::new().format(value))
    }

    pub fn hex(&mut self, value: u64) -> &mut Self {
        self.raw("0x");
        let digits = (value | 1).ilog2() / 4 + 1;
        self.buffer.extend((0..digits).rev().map(|digit| b"0123456789abcdef"[(value >> (4 * digit)) as usize & 15]));
        self
    }

    /// Every count, each after a space.
    #[inline]
    pub fn counts(&mut self, counts: &[u64]) -> &mut Self {
        for &count in counts {
            self.byte(b' ').number(count);
        }
        self
    }

    /// The counts without their trailing zeros, but at least one.
    #[inline(always)]
    pub fn costs(&mut self, costs: &[u64]) -> &mut Self {
        match *costs {
            [] => self.raw(" 0"),
            [only] => self.byte(b' ').number(only),
            _ => self.counts(&costs[..=costs.iter().rposition(|&cost| cost != 0).unwrap_or(0)]),
        }
    }

    /// Text from outside. The format has no escapes, so a control character becomes its Unicode picture (`␊`).
    pub fn text(&mut self, text: &str) -> &mut Self {
        if text.bytes().min().is_none_or(|lowest| lowest >= b' ') {
            return self.raw(text);
        }
        for character in text.chars() {
            let shown = if character < ' ' { char::from_u32(0x2400 + character as u32) } else { None };
            self.raw(shown.unwrap_or(character).encode_utf8(&mut [0; 4]));
        }
        self
    }

    /// The name of an object, file or function. Readers drop outer spaces and take an empty name for a reference.
    pub fn name(&mut self, name: &str) -> &mut Self {
        if name.is_empty() {
            return self.raw("???");
        }
        let (before, name) = name.strip_prefix(' ').map_or(("", name), |rest| ("␠", rest));
        let (name, after) = name.strip_suffix(' ').map_or((name, ""), |rest| (rest, "␠"));
        self.raw(before).text(name).raw(after)
    }

    /// A command line, escaped as Callgrind does it.
    pub fn command(&mut self, command: &str) -> &mut Self {
        self.text(&command.replace('\\', r"\\").replace('\n', r"\n"))
    }

    #[inline]
    pub fn end_line(&mut self) -> io::Result<()> {
        self.buffer.push(b'\n');
        if self.buffer.len() >= FLUSH_AT {
            self.out.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }

    pub fn description(&mut self, key: &str, value: &str) -> io::Result<()> {
        self.raw("desc: ").text(key).raw(": ").text(value).end_line()
    }

    pub fn finish(self) -> io::Result<()> {
        self.out.write_all(&self.buffer)?;
        self.out.flush()
    }
}

/// Whether a reader would take the start of `name` for an id.
pub fn looks_like_id(name: &str) -> bool {
    matches!(name.as_bytes(), [b'(', b'0'..=b'9', ..])
}

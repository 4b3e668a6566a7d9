//! One value in a table.

use crate::Value;
use std::borrow::Cow;

/// What a colour says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Faint,
    Strong,
    Good,
    Notable,
    Bad,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'a> {
    Empty,
    /// A count that does not exist, as distinct from zero.
    Absent,
    /// Words of our own.
    Word(Cow<'a, str>, Tone),
    /// A name from the program. A narrow terminal shows a [label](crate::labels) in its place.
    Name(Cow<'a, str>),
    /// The same, between words of our own.
    Phrase(String, &'a str, String, Tone),
    /// Source text or an instruction. A narrow terminal drops its end.
    Code(Cow<'a, str>, Tone),
    Count(u64),
    /// A count that may be too high.
    AtMost(u64),
    /// A number that is not a quantity, such as a line's.
    Number(u64),
    Average(f64),
    /// A fraction of the whole, which is the more notable the larger it is.
    Share(f64),
    Rate(f64),
    /// A change of a count.
    Growth(i128),
    /// A change as a fraction of what was there.
    RelativeGrowth(f64),
    Flag(bool),
}

impl<'a> Cell<'a> {
    pub fn word(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Word(text.into(), Tone::Plain)
    }

    pub fn name(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Name(text.into())
    }

    pub fn share(part: u64, whole: u64) -> Self {
        if whole == 0 { Self::Empty } else { Self::Share(part as f64 / whole as f64) }
    }

    pub fn relative_growth(old: u64, new: u64) -> Self {
        if old == 0 {
            Self::Empty
        } else {
            Self::RelativeGrowth((i128::from(new) - i128::from(old)) as f64 / old as f64)
        }
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Word(..) | Self::Name(_) | Self::Phrase(..) | Self::Code(..))
    }

    /// The cell as people read it, on one line.
    pub fn show(&self) -> Cow<'_, str> {
        match *self {
            Self::Empty => "".into(),
            Self::Absent => "-".into(),
            Self::Word(ref text, _) | Self::Name(ref text) | Self::Code(ref text, _) => printable(text),
            Self::Phrase(ref before, name, ref after, _) => {
                printable(&format!("{before}{name}{after}")).into_owned().into()
            }
            Self::Count(count) => grouped(count.into()).into(),
            Self::AtMost(count) => format!("≤{}", grouped(count.into())).into(),
            Self::Number(number) => number.to_string().into(),
            Self::Average(average) if average < 99.95 => format!("{average:.1}").into(),
            Self::Average(average) => grouped(average.round() as u128).into(),
            Self::Share(fraction) | Self::Rate(fraction) => format!("{:.2}%", 100.0 * fraction).into(),
            Self::Growth(0) => "0".into(),
            Self::Growth(growth) => {
                format!("{}{}", if growth < 0 { '-' } else { '+' }, grouped(growth.unsigned_abs())).into()
            }
            Self::RelativeGrowth(0.0) => "0%".into(),
            Self::RelativeGrowth(fraction) => format!("{:+.2}%", 100.0 * fraction).into(),
            Self::Flag(flag) => if flag { "yes" } else { "no" }.into(),
        }
    }

    /// The cell as a JSON literal, unless it is empty or text.
    pub fn literal(&self) -> Option<String> {
        Some(match *self {
            Self::Empty | Self::Absent | Self::Word(..) | Self::Name(_) | Self::Phrase(..) | Self::Code(..) => {
                return None;
            }
            Self::Count(count) | Self::AtMost(count) | Self::Number(count) => count.to_string(),
            Self::Average(x) | Self::Share(x) | Self::Rate(x) | Self::RelativeGrowth(x) => x.to_string(),
            Self::Growth(growth) => growth.to_string(),
            Self::Flag(flag) => flag.to_string(),
        })
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Word(text, _) | Self::Name(text) | Self::Code(text, _) => Some(text),
            _ => None,
        }
    }

    pub fn tone(&self) -> Tone {
        match *self {
            Self::Word(_, tone) | Self::Phrase(.., tone) | Self::Code(_, tone) => tone,
            Self::Share(0.1..) => Tone::Bad,
            Self::Share(0.01..) => Tone::Notable,
            Self::Share(_) | Self::Number(_) => Tone::Faint,
            Self::Growth(1..) => Tone::Bad,
            Self::Growth(..=-1) => Tone::Good,
            _ => Tone::Plain,
        }
    }
}

impl From<Value> for Cell<'_> {
    fn from(value: Value) -> Self {
        match value {
            Value::Count(count) => Self::Count(count),
            Value::Rate(rate) => rate.map_or(Self::Empty, Self::Rate),
        }
    }
}

impl<'a> From<Option<Cell<'a>>> for Cell<'a> {
    fn from(cell: Option<Cell<'a>>) -> Self {
        cell.unwrap_or(Self::Empty)
    }
}

/// `1234567` as `1,234,567`.
pub fn grouped(number: u128) -> String {
    let digits = number.to_string();
    let mut text = String::with_capacity(digits.len() + digits.len() / 3);
    for (place, digit) in digits.chars().enumerate() {
        if place > 0 && (digits.len() - place).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `text` without characters that would move a terminal's cursor, end the line or reverse it.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if text.contains(is_unsafe) { text.replace(is_unsafe, "\u{fffd}").into() } else { text.into() }
}

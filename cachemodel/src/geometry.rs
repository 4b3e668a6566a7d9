//! The shapes of caches and TLBs: parsing, limits and indexing.

use crate::{Line, Span};
use std::fmt;
use std::str::FromStr;

/// Why a geometry was refused. Each message says what would be accepted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GeometryError {
    /// Not three fields.
    #[error("expected {0}")]
    Syntax(&'static str),
    /// A field is not a number.
    #[error("'{0}' is not a whole number such as 32768, 32K or 8M")]
    Number(String),
    /// The line size is out of range.
    #[error("the line size must be a power of two from 32 to 4096 bytes, not {0}")]
    LineSize(u64),
    /// The page size is out of range.
    #[error("the page size must be a power of two from 4K to 1G, not {0}")]
    PageSize(u64),
    /// The number of ways is out of range.
    #[error("the number of ways must be from 1 to {MAX_WAYS}, not {0}")]
    Ways(u64),
    /// The size is out of range.
    #[error("the size must be more than one line and less than 2G, not {0}")]
    Size(u64),
    /// The number of entries is out of range.
    #[error("the number of entries must be from 1 to {MAX_TLB_ENTRIES}, not {0}")]
    Entries(u64),
    /// The sets cannot be chosen by address bits.
    #[error("the number of sets ({formula}) must be a power of two; {nearest} would do")]
    Sets {
        /// How the number of sets follows from the fields.
        formula: &'static str,
        /// A usable geometry of about that size.
        nearest: String,
    },
}

/// A search of a set takes time in proportion to this.
const MAX_WAYS: u64 = 4096;
const MAX_TLB_ENTRIES: u64 = 1 << 20;
const SIZE_LIMIT: u64 = 1 << 31;

/// How addresses map to sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    set_mask: u32,
    ways: u32,
    line_bits: u32,
}

impl Shape {
    const fn new(lines: u64, ways: u64, line_size: u64) -> Self {
        Self { set_mask: (lines / ways - 1) as u32, ways: ways as u32, line_bits: line_size.trailing_zeros() }
    }

    /// Lowers the number of sets to a power of two and raises the ways in proportion.
    fn nearest(lines: u64, ways: u64, line_size: u64) -> Self {
        let sets = 1 << (lines / ways).max(1).ilog2();
        let ways = ((lines + sets / 2) / sets).clamp(1, MAX_WAYS);
        Self::new(sets * ways, ways, line_size)
    }

    #[inline]
    pub fn ways(self) -> usize {
        self.ways as usize
    }

    pub fn lines(self) -> usize {
        (self.set_mask as usize + 1) * self.ways()
    }

    #[inline]
    pub fn line_size(self) -> u64 {
        1 << self.line_bits
    }

    /// The lines of a span's first and last byte.
    #[inline]
    pub fn ends(self, span: Span) -> (Line, Line) {
        (Line(span.address.0 >> self.line_bits), Line(span.last_byte() >> self.line_bits))
    }

    /// The one or two lines of a span, lower first.
    #[inline]
    pub fn lines_of(self, span: Span) -> impl Iterator<Item = Line> {
        let (first, last) = self.ends(span);
        [first, last].into_iter().take(1 + usize::from(first != last))
    }

    /// The line `distance` further on, wrapping as addresses do.
    pub fn step(self, line: Line, distance: i64) -> Line {
        Line(line.0.wrapping_add_signed(distance) & (u64::MAX >> self.line_bits))
    }

    /// The number of the set of `line`.
    #[inline]
    pub fn set(self, line: Line) -> usize {
        (line.0 as u32 & self.set_mask) as usize
    }

    /// Where the set of `line` begins in a table of all ways.
    #[inline]
    pub fn set_start(self, line: Line) -> usize {
        self.set(line) * self.ways()
    }
}

/// The size, ways and line size of a cache, known to be usable.
///
/// It is written `size,ways,line`, as in `32768,8,64` or `8M,16,64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry(pub(crate) Shape);

impl Geometry {
    /// Checks a geometry. The size and the line size are in bytes.
    pub fn new(size: u64, ways: u64, line_size: u64) -> Result<Self, GeometryError> {
        let nearest = Self::nearest(size, ways, line_size)?;
        if (nearest.size(), nearest.ways()) == (size, ways) {
            Ok(nearest)
        } else {
            Err(GeometryError::Sets { formula: "size / ways / line size", nearest: nearest.to_string() })
        }
    }

    /// Makes a host's cache usable: its number of sets is lowered to a power of two and its ways are raised in
    /// proportion, rounded to the nearest.
    pub fn nearest(size: u64, ways: u64, line_size: u64) -> Result<Self, GeometryError> {
        if !line_size.is_power_of_two() || !(32..=4096).contains(&line_size) {
            return Err(GeometryError::LineSize(line_size));
        }
        check_ways(ways)?;
        if size <= line_size || size >= SIZE_LIMIT {
            return Err(GeometryError::Size(size));
        }
        Ok(Self(Shape::nearest(size / line_size, ways, line_size)))
    }

    /// A geometry with 64-byte lines that the tests check.
    pub(crate) const fn known(kibibytes: u64, ways: u64) -> Self {
        Self(Shape::new(kibibytes * 1024 / 64, ways, 64))
    }

    /// The capacity in bytes.
    pub fn size(self) -> u64 {
        self.0.lines() as u64 * self.line_size()
    }

    /// The lines in a set.
    pub fn ways(self) -> u64 {
        self.0.ways.into()
    }

    /// The number of sets, a power of two.
    pub fn sets(self) -> u64 {
        u64::from(self.0.set_mask) + 1
    }

    /// The bytes in a line, a power of two.
    #[inline]
    pub fn line_size(self) -> u64 {
        self.0.line_size()
    }

    /// The lines of a span's first and last byte.
    #[inline]
    pub fn ends(self, span: Span) -> (Line, Line) {
        self.0.ends(span)
    }

    /// Whether a span crosses a line boundary.
    #[inline]
    pub fn splits(self, span: Span) -> bool {
        let (first, last) = self.ends(span);
        first != last
    }

    /// The words of a profile's `desc:` line: `32768 B, 64 B, 8-way associative`.
    pub fn description(self) -> String {
        format!("{} B, {} B, {}", self.size(), self.line_size(), associativity(self.0))
    }
}

impl FromStr for Geometry {
    type Err = GeometryError;

    fn from_str(text: &str) -> Result<Self, GeometryError> {
        let [size, ways, line_size] = three_numbers(text, "size,ways,line size, such as 32768,8,64 or 8M,16,64")?;
        Self::new(size, ways, line_size)
    }
}

impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{},{}", self.size(), self.ways(), self.line_size())
    }
}

/// The entries, ways and page size of a TLB, known to be usable.
///
/// It is written `entries,ways,page size`, as in `64,4,4096` or `32,4,2M`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TlbGeometry(pub(crate) Shape);

impl TlbGeometry {
    /// Checks a geometry. The page size is in bytes.
    pub fn new(entries: u64, ways: u64, page_size: u64) -> Result<Self, GeometryError> {
        if !page_size.is_power_of_two() || !(1 << 12..=1 << 30).contains(&page_size) {
            return Err(GeometryError::PageSize(page_size));
        }
        check_ways(ways)?;
        if !(1..=MAX_TLB_ENTRIES).contains(&entries) {
            return Err(GeometryError::Entries(entries));
        }
        let nearest = Self(Shape::nearest(entries, ways, page_size));
        if (nearest.entries(), nearest.ways()) == (entries, ways) {
            Ok(nearest)
        } else {
            Err(GeometryError::Sets { formula: "entries / ways", nearest: nearest.to_string() })
        }
    }

    /// A geometry with 4 KiB pages that the tests check.
    pub(crate) const fn known(entries: u64, ways: u64) -> Self {
        Self(Shape::new(entries, ways, 4096))
    }

    /// The pages that it holds.
    pub fn entries(self) -> u64 {
        self.0.lines() as u64
    }

    /// The entries in a set.
    pub fn ways(self) -> u64 {
        self.0.ways.into()
    }

    /// The bytes in a page, a power of two.
    pub fn page_size(self) -> u64 {
        self.0.line_size()
    }

    /// The words of a profile's `desc:` line: `64 entries, 4096 B pages, 4-way associative`.
    pub fn description(self) -> String {
        format!("{} entries, {} B pages, {}", self.entries(), self.page_size(), associativity(self.0))
    }
}

impl FromStr for TlbGeometry {
    type Err = GeometryError;

    fn from_str(text: &str) -> Result<Self, GeometryError> {
        let [entries, ways, page_size] = three_numbers(text, "entries,ways,page size, such as 64,4,4096 or 32,4,2M")?;
        Self::new(entries, ways, page_size)
    }
}

impl fmt::Display for TlbGeometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{},{}", self.entries(), self.ways(), self.page_size())
    }
}

fn check_ways(ways: u64) -> Result<(), GeometryError> {
    if (1..=MAX_WAYS).contains(&ways) { Ok(()) } else { Err(GeometryError::Ways(ways)) }
}

fn associativity(shape: Shape) -> String {
    match shape.ways {
        1 => "direct-mapped".to_owned(),
        ways => format!("{ways}-way associative"),
    }
}

fn three_numbers(text: &str, expected: &'static str) -> Result<[u64; 3], GeometryError> {
    let fields: Vec<_> = text.split(',').map(str::trim).collect();
    let [first, second, third] = fields[..] else { return Err(GeometryError::Syntax(expected)) };
    let parse = |field: &str| number(field).ok_or_else(|| GeometryError::Number(field.to_owned()));
    Ok([parse(first)?, parse(second)?, parse(third)?])
}

fn number(field: &str) -> Option<u64> {
    let (digits, unit) = field.split_at(field.find(|c: char| !c.is_ascii_digit()).unwrap_or(field.len()));
    let factor = match unit.trim_start().to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "k" | "kb" | "kib" => 1 << 10,
        "m" | "mb" | "mib" => 1 << 20,
        "g" | "gb" | "gib" => 1 << 30,
        _ => return None,
    };
    digits.parse::<u64>().ok()?.checked_mul(factor)
}

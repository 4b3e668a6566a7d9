//! What the models are asked about.

/// A virtual address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

/// An address divided by the line size of one cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line(pub u64);

/// The bytes of one fetch or data access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The first byte.
    pub address: Address,
    /// How many bytes: at least 1, and no more than a line of the cache that is asked. See [`Span::cut_to`].
    pub size: u8,
}

impl Span {
    /// The `size` bytes from `address`.
    #[inline]
    pub const fn new(address: Address, size: u8) -> Self {
        Self { address, size }
    }

    /// The first `widest` bytes at most, so that the span touches no more than two lines.
    #[inline]
    #[must_use]
    pub fn cut_to(self, widest: u8) -> Self {
        Self { address: self.address, size: self.size.min(widest) }
    }

    #[inline]
    pub(crate) fn last_byte(self) -> u64 {
        self.address.0.wrapping_add(u64::from(self.size)).wrapping_sub(1)
    }
}

//! A first-level data cache that the engine runs, so that only its misses reach the observer.

use crate::{GuestAddr, Rounds, StringOp};

/// The shape of a D1 with LRU replacement.
///
/// Records then carry no addresses. Instead, accesses take consecutive *positions*, from 0 at each
/// [restart](crate::Observer::restart), and each [`Miss`] names its own. A repeated string instruction takes
/// [`Self::STRING_POSITIONS`], one for each operand; a gather, scatter or masked move takes one for each lane,
/// active or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sieve {
    sets: u16,
    ways: u8,
    line_size: u8,
    widest: u8,
    generation: u32,
}

impl Sieve {
    /// No sieve has more lines.
    pub const MOST_LINES: usize = 4096;
    /// The positions of a repeated string instruction.
    pub const STRING_POSITIONS: usize = 2;

    /// `None` for a shape that engines do not run. `sets` and `line_size` are powers of two, and accesses are cut to
    /// `widest` bytes. The cache is emptied whenever the layout's sieve changes, if only in its `generation`.
    pub fn new([sets, ways, line_size]: [u64; 3], widest: u8, generation: u32) -> Option<Self> {
        // With two sets and two ways, the lines of one round of a string instruction cannot evict each other.
        let fits = sets >= 2 && (2..=16).contains(&ways) && sets * ways <= Self::MOST_LINES as u64 && line_size <= 128;
        fits.then_some(Self { sets: sets as u16, ways: ways as u8, line_size: line_size as u8, widest, generation })
    }

    /// The number of sets.
    pub fn sets(self) -> usize {
        self.sets.into()
    }

    /// The lines in a set.
    pub fn ways(self) -> usize {
        self.ways.into()
    }

    /// The bytes in a line.
    pub fn line_size(self) -> u64 {
        self.line_size.into()
    }

    /// The capacity in bytes.
    pub fn size(self) -> u64 {
        (self.sets() * self.ways()) as u64 * self.line_size()
    }

    /// How many bytes of an access count.
    #[inline]
    pub fn cut(self, size: u8) -> u8 {
        size.clamp(1, self.widest)
    }

    /// For a string of more than twice the capacity: how many rounds cover the capacity once.
    ///
    /// So many rounds leave the cache in a state that depends on nothing before them. The engine therefore reports
    /// the misses of the first so many only, and the observer works out the rest.
    pub fn head_of_long_string(self, op: StringOp, rounds: &Rounds) -> Option<u64> {
        let head = self.size() / u64::from(op.size.max(1));
        (rounds.count > 2 * head).then_some(head)
    }
}

/// An access in one word: 56 bits of address, and a byte for the size that is zero for eight bytes, so that an
/// address alone stands for the most common access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Touch(pub u64);

impl Touch {
    /// The bits of the address.
    pub const ADDRESS_BITS: u32 = 56;
    /// A top byte that marks a word as no access. It reads as a size greater than any line of a [`Sieve`].
    pub const NOTHING: u8 = Self::top_byte(129);

    /// The top byte for a size.
    pub const fn top_byte(size: u8) -> u8 {
        size.wrapping_sub(8)
    }

    /// An access, or with `None` an inactive lane.
    pub fn new(address: Option<GuestAddr>, size: u8) -> Self {
        let top = if address.is_some() { Self::top_byte(size) } else { Self::NOTHING };
        Self(address.map_or(0, |address| address.0 << 8 >> 8) | u64::from(top) << Self::ADDRESS_BITS)
    }

    /// Whether it stands for no access.
    pub fn is_nothing(self) -> bool {
        (self.0 >> Self::ADDRESS_BITS) as u8 == Self::NOTHING
    }

    /// The first byte.
    #[inline]
    pub fn address(self) -> GuestAddr {
        GuestAddr(((self.0 << 8) as i64 >> 8) as u64)
    }

    /// The number of bytes.
    #[inline]
    pub fn size(self) -> u8 {
        ((self.0 >> Self::ADDRESS_BITS) as u8).wrapping_add(8)
    }
}

/// An access that missed a [`Sieve`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Miss {
    /// The low bits of its position.
    pub position: u32,
    /// The access.
    pub touch: Touch,
}

impl Miss {
    /// Reads its three units.
    #[inline]
    pub fn decode([position, low, high]: [u32; 3]) -> Self {
        Self { position, touch: Touch(u64::from(low) | u64::from(high) << 32) }
    }

    /// Its three units.
    pub fn encode(self) -> [u32; 3] {
        [self.position, self.touch.0 as u32, (self.touch.0 >> 32) as u32]
    }
}

//! Small numbers as text.

/// A few characters, first in the lowest byte. Most numbers are small, and their lengths hard to predict, so they come
/// from tables of these.
#[derive(Clone, Copy)]
pub struct Short(u64);

impl Short {
    const fn number(value: u64) -> Self {
        let last = Self(b'0' as u64 + value % 10);
        if value < 10 { last } else { Self::number(value / 10).then(last) }
    }

    /// A number below 1,000.
    #[inline(always)]
    pub fn of(value: u64) -> Option<Self> {
        static NUMBERS: [u32; 1000] = {
            let (mut table, mut index) = ([0; _], 0);
            while index < table.len() {
                table[index] = Short::number(index as u64).0 as u32;
                index += 1;
            }
            table
        };
        NUMBERS.get(value as usize).map(|&text| Self(text.into()))
    }

    /// The step from one position to another: `*` for none, or else with its sign. Beyond two digits, an absolute
    /// position is as short, and easier to read. There is no step from 0, which stands for no position.
    #[inline(always)]
    pub fn step(from: u64, to: u64) -> Option<Self> {
        const FURTHEST: usize = 99;
        static STEPS: [u32; 2 * FURTHEST + 1] = {
            let (mut table, mut distance) = ([b'*' as u32; _], 1);
            while distance <= FURTHEST {
                table[FURTHEST - distance] = Short(b'-' as u64).then(Short::number(distance as u64)).0 as u32;
                table[FURTHEST + distance] = Short(b'+' as u64).then(Short::number(distance as u64)).0 as u32;
                distance += 1;
            }
            table
        };
        let index = i128::from(to) - i128::from(from) + FURTHEST as i128;
        STEPS.get(usize::try_from(index).ok()?).filter(|_| from != 0).map(|&text| Self(text.into()))
    }

    #[inline(always)]
    pub fn bytes(self) -> [u8; 8] {
        self.0.to_le_bytes()
    }

    #[inline(always)]
    pub const fn len(self) -> usize {
        (self.0 | 1).ilog2() as usize / 8 + 1
    }

    /// Both together must have no more than eight characters.
    #[inline(always)]
    const fn then(self, next: Self) -> Self {
        Self(self.0 | next.0 << (8 * self.len()))
    }

    /// The same with a space in between.
    #[inline(always)]
    pub fn and(self, next: Self) -> Self {
        self.then(Self(next.0 << 8 | u64::from(b' ')))
    }
}

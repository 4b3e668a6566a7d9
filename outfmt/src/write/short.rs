//! Small numbers as text.

/// Up to three characters. Most numbers are small, and their lengths hard to predict, so they come from tables of these.
#[derive(Clone, Copy)]
pub struct Short(
    /// The first character is in the lowest byte, and their number in the highest.
    u32,
);

impl Short {
    /// The size of [`Self::bytes`].
    pub const ROOM: usize = size_of::<u32>();
    const EMPTY: Self = Self(0);

    const fn then(self, character: u8) -> Self {
        Self(self.0 + ((character as u32) << (8 * self.len())) + (1 << 24))
    }

    const fn then_number(self, value: usize) -> Self {
        (if value < 10 { self } else { self.then_number(value / 10) }).then(b'0' + (value % 10) as u8)
    }

    /// A number below 1,000.
    #[inline(always)]
    pub fn of(value: u64) -> Option<Self> {
        static NUMBERS: [Short; 1000] = {
            let (mut table, mut index) = ([Short::EMPTY; _], 0);
            while index < table.len() {
                table[index] = Short::EMPTY.then_number(index);
                index += 1;
            }
            table
        };
        NUMBERS.get(value as usize).copied()
    }

    /// The step from one position to another: `*` for none, or else with its sign. Beyond two digits, an absolute
    /// position is as short, and easier to read. There is no step from 0, which stands for no position.
    #[inline(always)]
    pub fn step(from: u64, to: u64) -> Option<Self> {
        const FURTHEST: usize = 99;
        static STEPS: [Short; 2 * FURTHEST + 1] = {
            let (mut table, mut distance) = ([Short::EMPTY.then(b'*'); _], 1);
            while distance <= FURTHEST {
                table[FURTHEST - distance] = Short::EMPTY.then(b'-').then_number(distance);
                table[FURTHEST + distance] = Short::EMPTY.then(b'+').then_number(distance);
                distance += 1;
            }
            table
        };
        let index = to.checked_signed_diff(from)?.wrapping_add(FURTHEST as i64);
        STEPS.get(index as usize).filter(|_| from != 0).copied()
    }

    /// The characters and then some, since a copy of a fixed size is quickest.
    #[inline(always)]
    pub fn bytes(self) -> [u8; Self::ROOM] {
        self.0.to_le_bytes()
    }

    #[inline(always)]
    pub const fn len(self) -> usize {
        (self.0 >> 24) as usize % Self::ROOM
    }
}

//! Sets of general registers.

use iced_x86::Register;
use std::ops::BitOr;

/// A set of 64-bit general registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterSet(u16);

impl RegisterSet {
    /// No register.
    pub const EMPTY: Self = Self(0);
    /// The registers whose use is described: `rsp`, and `r8` to `r11`, which the translator borrows.
    pub const TRACKED: Self = Self(1 << 4 | 1 << 8 | 1 << 9 | 1 << 10 | 1 << 11);

    /// The general register that `register` is a part of; empty for any other kind.
    #[inline]
    pub fn of(register: Register) -> Self {
        let place = |first: Register| (register as u32).wrapping_sub(first as u32);
        match (place(Register::AX), place(Register::AL)) {
            (wide @ 0..48, _) => Self(1 << (wide % 16)),
            (_, low @ 0..4) => Self(1 << low),
            // `ah` to `bh` come between `bl` and `spl`.
            (_, byte @ 4..20) => Self(1 << (byte - 4)),
            _ => Self::EMPTY,
        }
    }

    /// Whether the 64-bit `register` is a member.
    #[inline]
    pub fn contains(self, register: Register) -> bool {
        self.0 >> (register as u32 - Register::RAX as u32) & 1 == 1
    }

    /// The members that are tracked.
    #[inline]
    pub fn tracked(self) -> Self {
        Self(self.0 & Self::TRACKED.0)
    }
}

impl BitOr for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

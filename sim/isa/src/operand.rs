//! How the address of an access is formed.

use crate::RegisterSet;
use events::GuestAddr;
use iced_x86::{CodeSize, Register, UsedMemory};

/// A segment with a base of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    /// `fs`.
    Fs,
    /// `gs`.
    Gs,
}

impl Segment {
    /// The segment that `register` names, unless its base is always zero.
    pub fn of(register: Register) -> Option<Self> {
        match register {
            Register::FS => Some(Self::Fs),
            Register::GS => Some(Self::Gs),
            _ => None,
        }
    }
}

/// `segment + base + index * scale + displacement`. An `rip`-relative address is all displacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// The segment.
    pub segment: Option<Segment>,
    /// A general register, or `None`.
    pub base: Register,
    /// A general register, or `None`.
    pub index: Register,
    /// 1, 2, 4 or 8.
    pub scale: u8,
    /// Whether the sum is cut to 32 bits before the segment is added.
    pub narrow: bool,
    /// The constant part.
    pub displacement: i64,
}

impl Operand {
    pub(crate) fn of(memory: &UsedMemory) -> Self {
        let narrow = memory.address_size() == CodeSize::Code32;
        let indexed = memory.index().is_gpr();
        Self {
            segment: Segment::of(memory.segment()),
            base: memory.base(),
            index: if indexed { memory.index() } else { Register::None },
            scale: if indexed { memory.scale() as u8 } else { 1 },
            narrow,
            displacement: if narrow { i64::from(memory.displacement() as i32) } else { memory.displacement() as i64 },
        }
    }

    /// The registers that the address depends on.
    pub fn registers(&self) -> RegisterSet {
        RegisterSet::of(self.base) | RegisterSet::of(self.index)
    }

    /// The address, given the value of each 64-bit register and the base of each segment.
    pub fn address(&self, register: impl Fn(Register) -> u64, segment: impl Fn(Segment) -> u64) -> GuestAddr {
        let value = |name: Register| match name {
            Register::None => 0,
            Register::AL => register(Register::RAX) & 0xff,
            _ => register(name.full_register()),
        };
        let index = value(self.index).wrapping_mul(u64::from(self.scale));
        let sum = value(self.base).wrapping_add(index).wrapping_add_signed(self.displacement);
        GuestAddr(if self.narrow { sum & u64::from(u32::MAX) } else { sum }) + self.segment.map_or(0, segment)
    }
}

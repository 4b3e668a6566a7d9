//! Time, and what limits how often something can happen.

use crate::parameters::WIDTH;

/// A time or a duration in *slots*, of which a cycle has one for each micro-operation that can enter.
pub type Slots = u64;

pub const fn slots(cycles: u64) -> Slots {
    cycles * WIDTH
}

/// The host takes less time for this than for `max`, which is unsigned.
#[inline(always)]
pub fn later(first: Slots, second: Slots) -> Slots {
    std::hint::select_unpredictable(first.cast_signed() < second.cast_signed(), second, first)
}

/// A unit, a bus or a pool of buffers, by the time up to which it has been booked.
///
/// A booking counts from when its instruction entered, not from when it starts. Otherwise an instruction that waits
/// for its inputs would keep the unit from later ones that do not.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resource(Slots);

impl Resource {
    /// The earliest time at which it can be had.
    #[inline(always)]
    pub fn free_at(self) -> Slots {
        self.0
    }

    /// Books it for an instruction, and returns the earliest time at which that can have it.
    #[inline(always)]
    pub fn book(&mut self, entered: Slots, duration: Slots) -> Slots {
        let start = self.0.max(entered);
        self.0 = start + duration;
        start
    }
}

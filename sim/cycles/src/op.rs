//! An operation, and the values that it waits for.

use crate::first_level::{MOST_ENTRIES, Way};

/// A place in the pipeline's table of when each value is ready.
pub type Value = u8;

/// No operation writes it, so it is always ready.
pub const CONSTANT: Value = 0;
/// No operation reads it.
pub const DISCARDED: Value = 1;
pub const FLAGS: Value = 2;
/// What one operation of an instruction hands to the next.
pub const LOADED: Value = 3;
pub const RESULT: Value = 4;
/// Where the latest indirect branch leads.
pub const TARGET: Value = 5;
/// The first of the general registers, of the vector registers, and of all others.
pub const GENERAL: Value = 8;
pub const VECTOR: Value = 24;
pub const OTHER: Value = 64;

/// How many of the latest stores have a value.
pub const STORES: usize = 64;
pub const VALUES: usize = 2 * MOST_ENTRIES;

/// The data of the store with this number.
#[inline(always)]
pub fn store_value(number: u32) -> Value {
    128 + (number as usize % STORES) as Value
}

/// The line in a way of the first data cache.
#[inline(always)]
pub fn line_value(way: Way) -> u16 {
    MOST_ENTRIES as u16 + way
}

#[derive(Clone, Copy, Debug)]
#[repr(align(8))]
pub struct Op {
    /// For a load or a store, the first two are the registers of its address.
    pub first_input: Value,
    pub second_input: Value,
    /// For a load, the store or line that it reads.
    pub third_input: u16,
    pub first_output: Value,
    pub second_output: Value,
    /// The slots that it takes to enter, and to retire.
    pub micro_ops: u8,
    /// In slots.
    pub latency: u8,
}

impl Op {
    pub const IDLE: Self = Self::new([CONSTANT; 3], [DISCARDED; 2], 0);

    pub const fn new(inputs: [Value; 3], [first_output, second_output]: [Value; 2], latency: u8) -> Self {
        let ([first_input, second_input, third], micro_ops) = (inputs, 0);
        Self { first_input, second_input, third_input: third as u16, first_output, second_output, micro_ops, latency }
    }
}

//! Remembers how the encoder writes each form of instruction that translated code is full of.
//!
//! Two instructions of one form differ only in their constants, and filling those in takes a fifth of the time.

use iced_x86::{Code, Encoder, Instruction, Register};

const ENTRIES: usize = 1024;
const LONGEST: usize = 16;

/// All that decides an instruction's bytes, other than its constants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Form {
    pub(crate) code: Code,
    pub(crate) register: Register,
    pub(crate) base: Register,
    pub(crate) index: Register,
    pub(crate) scale: u8,
    /// If `base` is that of a memory operand: how wide its displacement needs to be.
    pub(crate) width: Option<u8>,
}

impl Form {
    #[inline(always)]
    pub(crate) fn of(code: Code) -> Self {
        Self { code, ..Self::default() }
    }

    #[inline(always)]
    fn index(self) -> usize {
        (self.code as usize * 101
            + self.register as usize * 29
            + self.base as usize * 3
            + self.index as usize * 53
            + usize::from(self.scale) * 211
            + self.width.map_or(2, usize::from))
            % ENTRIES
    }
}

/// A constant within an instruction. Its size is 0 if there is none.
#[derive(Clone, Copy, Default)]
struct Field {
    offset: u8,
    size: u8,
}

/// The bytes of an instruction, lowest first, with zeros for its constants.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pattern {
    bytes: u128,
    pub(crate) length: u8,
    displacement: Field,
    immediate: Field,
}

impl Field {
    #[inline(always)]
    fn holding(self, value: u64) -> u128 {
        (u128::from(value) & ((1 << (8 * self.size)) - 1)) << (8 * self.offset)
    }
}

impl Pattern {
    /// The first [`Self::length`] bytes are the instruction. A branch's distance is its immediate.
    #[inline(always)]
    pub(crate) fn filled(&self, displacement: u64, immediate: u64) -> [u8; LONGEST] {
        (self.bytes | self.displacement.holding(displacement) | self.immediate.holding(immediate)).to_le_bytes()
    }
}

/// Empty until needed, since many a cache is replaced before it has translated anything.
#[derive(Default)]
pub(crate) struct Forms(Option<Box<[(Form, Pattern); ENTRIES]>>);

impl Forms {
    /// The pattern of a form. `example` gives an instruction of that form, and its address.
    #[inline(always)]
    pub(crate) fn pattern(&mut self, form: Form, example: impl FnOnce() -> (Instruction, u64)) -> &Pattern {
        let entry = &mut self.0.get_or_insert_with(no_entries)[form.index()];
        if entry.0 != form {
            *entry = (form, encode(example()));
        }
        &entry.1
    }
}

#[cold]
#[inline(never)]
fn no_entries() -> Box<[(Form, Pattern); ENTRIES]> {
    Box::new([Default::default(); ENTRIES])
}

#[cold]
#[inline(never)]
fn encode((instruction, address): (Instruction, u64)) -> Pattern {
    let mut encoder = Encoder::new(64);
    let length = encoder.encode(&instruction, address).expect("the translator builds only valid instructions");
    let (offsets, mut bytes) = (encoder.get_constant_offsets(), [0; LONGEST]);
    bytes[..length].copy_from_slice(&encoder.take_buffer());
    let displacement = Field { offset: offsets.displacement_offset() as u8, size: offsets.displacement_size() as u8 };
    let immediate = Field { offset: offsets.immediate_offset() as u8, size: offsets.immediate_size() as u8 };
    let constants = displacement.holding(u64::MAX) | immediate.holding(u64::MAX);
    Pattern { bytes: u128::from_le_bytes(bytes) & !constants, length: length as u8, displacement, immediate }
}

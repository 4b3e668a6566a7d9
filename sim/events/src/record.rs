//! The dynamic half of the stream: the records, in units of 32 bits.

use crate::{Exit, GuestAddr, Instruction, Sieve, StringOp, Transfer, VectorOp};

/// No record has a longer payload, in 64-bit words.
pub const MAX_PAYLOAD_WORDS: usize = 63;

/// The first unit of a record. The observer chooses its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(pub u32);

/// Which registers the record of a transfer has, with [`Layout::arguments`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Carried {
    /// `rsp`, `rdi`, `rsi`, `rdx` and `rax`.
    #[default]
    Usual,
    /// `rsp`.
    Stack,
    /// `rax` and `rsp`.
    Result,
    /// `rdi`, `rsi`, `rdx`, `rcx` and `rsp`.
    Arguments,
}

impl Carried {
    /// Picks them from the values of `rsp`, `rdi`, `rsi`, `rdx`, `rcx` and `rax`.
    pub fn pick<T: Copy>(self, registers: [T; 6]) -> impl ExactSizeIterator<Item = T> {
        let indices: &[usize] = match self {
            Self::Usual => &[0, 1, 2, 3, 5],
            Self::Stack => &[0],
            Self::Result => &[5, 0],
            Self::Arguments => &[1, 2, 3, 4, 0],
        };
        indices.iter().map(move |&index| registers[index])
    }
}

/// What records carry. A record is its tag, then these 64-bit words, low unit first:
///
/// 1. with `addresses`, the address of each access of the retired instructions, in order;
/// 2. with `stack`, if the transfer [examines the stack](Transfer::examines_stack), the stack pointer: before a
///    call pushes, and after anything else. A call and its return thus carry the same value;
/// 3. with `stack` and `arguments`, for the same transfers, `rdi`, `rsi`, `rdx` and `rax`, unless the observer
///    asks for [other registers](Carried).
///
/// [`Rounds`] and [`Lanes`] are the payloads of the two remaining transfers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// Data addresses. The tag is then followed by a unit of any value, so that all words are aligned.
    pub addresses: bool,
    /// The stack pointer.
    pub stack: bool,
    /// The registers that hold an allocator's arguments and result.
    pub arguments: bool,
    /// In place of `addresses`: the engine runs D1, and [reports](crate::Observer::missed) what misses it.
    pub sieve: Option<Sieve>,
}

impl Layout {
    /// Whether data accesses matter, in either form.
    #[inline]
    pub fn has_accesses(self) -> bool {
        self.addresses || self.sieve.is_some()
    }

    /// Units before the payload.
    #[inline]
    pub fn header_units(self) -> usize {
        1 + usize::from(self.addresses)
    }

    /// Words that follow the addresses.
    #[inline]
    pub fn transfer_words(self, transfer: Transfer) -> usize {
        match transfer {
            Transfer::Repeat(_) => Rounds::WORDS,
            Transfer::Vector(_) => Lanes::WORDS,
            _ if self.stack && transfer.examines_stack() => 1 + 4 * usize::from(self.arguments),
            _ => 0,
        }
    }

    /// The registers that end the record of a transfer, if any do. `ask` is for those that the observer can choose.
    #[inline]
    pub fn carried(self, transfer: Transfer, ask: impl FnOnce() -> Carried) -> Option<Carried> {
        (self.stack && transfer.examines_stack()).then(|| if self.arguments { ask() } else { Carried::Stack })
    }

    /// As [`Self::transfer_words`], with the answer of [`Self::carried`].
    #[inline]
    pub fn transfer_words_with(self, transfer: Transfer, carried: Option<Carried>) -> usize {
        carried.map_or(self.transfer_words(transfer), |carried| carried.pick([(); 6]).len())
    }

    /// Words in the payload of `exit`, which leaves a trace of these instructions.
    pub fn payload_words(self, instructions: &[Instruction], exit: Exit) -> usize {
        let retired = if self.addresses { &instructions[..usize::from(exit.retired)] } else { &[] };
        let addresses = retired.iter().flat_map(|instruction| instruction.accesses).flatten().count();
        addresses + self.transfer_words(exit.transfer)
    }
}

/// What one execution of a repeated string instruction did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rounds {
    /// Rounds that accessed memory.
    pub count: u64,
    /// Whether one more round ran, which found the count at zero and accessed nothing.
    pub ran_out: bool,
    /// Whether the comparison of the last round ended the instruction.
    pub stopped: bool,
    /// The first source element.
    pub source: GuestAddr,
    /// The first destination element.
    pub destination: GuestAddr,
    /// What each round adds to both addresses, wrapping.
    pub stride: u64,
}

impl Rounds {
    /// The payload: `rcx`, source and destination before; `rcx` and the [moving pointer](Self::moving_pointer)
    /// after; and a word whose low byte is the zero flag after, or [`Self::INTERRUPTED`].
    pub const WORDS: usize = 6;
    /// Marks an instruction that a signal cut short.
    pub const INTERRUPTED: u8 = 2;

    /// The word of the payload, source or destination, whose later value tells the direction.
    pub fn moving_pointer(op: StringOp) -> usize {
        if op.destination.is_some() { 2 } else { 1 }
    }

    /// Reads a payload.
    #[inline]
    pub fn decode(op: StringOp, words: [u64; Self::WORDS]) -> Self {
        let width = if op.narrow { u64::from(u32::MAX) } else { u64::MAX };
        let count = words[0].wrapping_sub(words[3]) & width;
        let ending = words[5] as u8;
        let finished = ending != Self::INTERRUPTED;
        let stopped = finished && count > 0 && op.while_zero.is_some_and(|zero| zero != (ending == 1));
        let size = u64::from(op.size);
        let moved = words[4].wrapping_sub(words[Self::moving_pointer(op)]) & width;
        Self {
            count,
            ran_out: finished && !stopped,
            stopped,
            source: GuestAddr(words[1] & width),
            destination: GuestAddr(words[2] & width),
            stride: if moved == count.wrapping_mul(size) & width { size } else { size.wrapping_neg() },
        }
    }

    /// The first so many of more rounds.
    pub fn first(&self, count: u64) -> Self {
        Self { count, ran_out: false, stopped: false, ..*self }
    }

    /// The rounds after the first so many.
    pub fn after(&self, count: u64) -> Self {
        let moved = self.stride.wrapping_mul(count);
        Self { count: self.count - count, source: self.source + moved, destination: self.destination + moved, ..*self }
    }

    /// The instructions that this counts as.
    #[inline]
    pub fn instructions(&self) -> u64 {
        self.count.wrapping_add(u64::from(self.ran_out))
    }
}

/// The payload of a gather, scatter or masked move: the base address, 64 bytes of indices and 32 bytes of mask.
#[derive(Clone, Copy, Debug)]
pub struct Lanes(pub [u64; Self::WORDS]);

impl Lanes {
    /// The length of the payload.
    pub const WORDS: usize = 13;
    /// The word where the indices begin.
    pub const INDICES: usize = 1;
    /// The word where the mask begins.
    pub const MASK: usize = 9;

    /// The address of each active lane, lowest lane first.
    pub fn addresses(self, op: VectorOp) -> impl Iterator<Item = GuestAddr> {
        self.each_lane(op).flatten()
    }

    /// The same with `None` for each of the other lanes.
    pub fn each_lane(self, op: VectorOp) -> impl Iterator<Item = Option<GuestAddr>> {
        (0..usize::from(op.lanes)).map(move |lane| {
            let offset = match op.index_size {
                0 => lane as i64 * i64::from(op.access.size),
                size => self.element(Self::INDICES, size, lane).wrapping_mul(i64::from(op.scale)),
            };
            self.is_active(op, lane).then_some(GuestAddr(self.0[0].wrapping_add_signed(offset)))
        })
    }

    fn is_active(&self, op: VectorOp, lane: usize) -> bool {
        if op.bit_mask {
            self.0[Self::MASK] >> lane & 1 == 1
        } else {
            self.element(Self::MASK, op.access.size, lane) < 0
        }
    }

    fn element(&self, vector: usize, size: u8, lane: usize) -> i64 {
        match size {
            4 => i64::from((self.0[vector + lane / 2] >> (lane % 2 * 32)) as i32),
            _ => self.0[vector + lane] as i64,
        }
    }
}

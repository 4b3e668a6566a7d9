//! Records, and the meaning of their tags.

use events::{Rounds, StringOp};

// A tag is the exit's index, the words in its payload, and its kind, so that a record can be skipped and dispatched
// without a look at any table.
const KIND_BITS: u32 = 3;
const WORDS_BITS: u32 = 6;
pub(super) const MOST_EXITS: usize = 1 << (u32::BITS - KIND_BITS - WORDS_BITS);

/// No string instruction covers more bytes than a machine has memory.
const LONGEST_STRING: u64 = 1 << 38;

/// Why the stream cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StreamError {
    #[error(
        "the event stream is damaged ({0}). The program has probably written through a wild pointer into rgrind's \
         memory; fix that, or use --engine=step"
    )]
    Damaged(&'static str),
    #[error("the engine defined a trace that cannot be counted ({0}). This is a bug in rgrind; try --engine=step")]
    Definition(&'static str),
}

/// What the inner loop must do after counting a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Plain,
    Call,
    Return,
    Examine,
    IndirectCall,
    TailCall,
    IndirectJump,
    /// A repeated string or vector instruction, whose cost is in its payload.
    Variable,
}

pub(super) fn tag(exit: usize, words: u8, kind: Kind) -> u32 {
    ((exit as u32) << WORDS_BITS | u32::from(words)) << KIND_BITS | kind as u32
}

#[inline(always)]
pub fn kind_of(tag: u32) -> Kind {
    match tag % (1 << KIND_BITS) {
        0 => Kind::Plain,
        1 => Kind::Call,
        2 => Kind::Return,
        3 => Kind::Examine,
        4 => Kind::IndirectCall,
        5 => Kind::TailCall,
        6 => Kind::IndirectJump,
        _ => Kind::Variable,
    }
}

/// Whether a tag's kind is like `first`, in the highest bit that tells that from `second`. Testing a bit at a time
/// keeps the compiler from making a jump table, which the host predicts less well.
#[inline(always)]
pub fn is_rather(tag: u32, first: Kind, second: Kind) -> bool {
    let bit = 1 << (first as u32 ^ second as u32).ilog2();
    tag & bit == first as u32 & bit
}

#[inline(always)]
pub fn words_of(tag: u32) -> usize {
    (tag >> KIND_BITS) as usize % (1 << WORDS_BITS)
}

#[inline(always)]
pub fn exit_of(tag: u32) -> usize {
    (tag >> (KIND_BITS + WORDS_BITS)) as usize
}

/// The 64-bit word in two units.
#[inline(always)]
pub fn word([low, high]: [u32; 2]) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

/// A record whose tag is valid and whose payload is all there.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub tag: u32,
    pub payload: &'a [[u32; 2]],
    /// The unit after it.
    pub end: usize,
}

impl Record<'_> {
    #[inline]
    pub fn exit(&self) -> usize {
        exit_of(self.tag)
    }

    /// The last `N` words of the payload, after zeros if it is shorter.
    #[inline]
    pub fn last_words<const N: usize>(&self) -> [u64; N] {
        std::array::from_fn(|index| {
            self.payload.get((self.payload.len() + index).wrapping_sub(N)).map_or(0, |&it| word(it))
        })
    }

    /// The rounds of a string instruction, if they are believable. Simulating a wild count could take for ever.
    pub fn rounds(&self, op: StringOp) -> Result<Rounds, StreamError> {
        let words = self.last_words();
        let rounds = Rounds::decode(op, words);
        let [.., moved_to, _] = words;
        let error = moved_to ^ words[Rounds::moving_pointer(op)].wrapping_add(rounds.stride.wrapping_mul(rounds.count));
        let moved_as_counted = if op.narrow { error as u32 == 0 } else { error == 0 };
        let is_possible = moved_as_counted && rounds.count <= LONGEST_STRING / u64::from(op.size.max(1));
        is_possible
            .then_some(rounds)
            .ok_or(StreamError::Damaged("a string instruction ran an impossible number of rounds"))
    }
}

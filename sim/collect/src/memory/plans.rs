//! The fetches and data accesses on the path to each exit, listed when it is first taken.

use crate::columns::Side;
use crate::traces::{Traces, exit_of};
use cachemodel::{Address, Caches, Span};

/// How many accesses are copied at once.
pub const STRIDE: usize = 16;

/// A data access without its address. From the top: the word that holds the address, the access's ordinal in its
/// record, whether it writes, and its reach.
#[derive(Clone, Copy, Debug, Default)]
pub struct Item(u32);

impl Item {
    /// How many words can be told apart.
    pub const WORDS: usize = 1 << 12;
    const WORD_SHIFT: u32 = u32::BITS - Self::WORDS.ilog2();
    const ORDINAL_SHIFT: u32 = 9;
    const WRITES: u32 = 1 << 8;

    fn new(ordinal: usize, side: Side, size: u8) -> Self {
        let writes = u32::from(side == Side::Write) * Self::WRITES;
        Self((ordinal as u32) << Self::ORDINAL_SHIFT | writes | u32::from(size - 1)).later(1 + ordinal)
    }

    /// The same access in a record that begins so many words later.
    #[inline(always)]
    pub fn later(self, words: usize) -> Self {
        Self(self.0.wrapping_add((words as u32) << Self::WORD_SHIFT))
    }

    #[inline(always)]
    pub fn word(self) -> usize {
        (self.0 >> Self::WORD_SHIFT) as usize
    }

    #[inline(always)]
    pub fn ordinal(self) -> usize {
        usize::from((self.0 >> Self::ORDINAL_SHIFT) as u8)
    }

    #[inline(always)]
    pub fn writes(self) -> bool {
        self.0 & Self::WRITES != 0
    }

    /// From its first byte to its last.
    #[inline(always)]
    pub fn reach(self) -> u8 {
        self.0 as u8
    }
}

/// An instruction entering a line.
#[derive(Clone, Copy, Debug)]
pub struct Fetch {
    /// A byte of the instruction in that line.
    pub address: u64,
    /// Bytes of the instruction before that one.
    pub bytes_before: u8,
    pub length: u8,
    /// Data accesses of the earlier instructions on the path.
    pub accesses_before: u8,
    pub instruction: u16,
}

impl Fetch {
    /// The whole instruction.
    #[inline(always)]
    pub fn span(self) -> Span {
        Span::new(Address(self.address.wrapping_sub(self.bytes_before.into())), self.length)
    }
}

/// Where the lists of one exit are.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// The tag that it was made for.
    pub tag: u32,
    pub first_access: u32,
    pub first_fetch: u32,
    pub accesses: u16,
    pub fetches: u16,
    /// How often the sieve of I1 had changed when its fetches were last sifted.
    pub sifted_at: u64,
}

#[derive(Debug)]
pub struct Plans {
    pub by_exit: Vec<Plan>,
    /// Ends with [`STRIDE`] unused items.
    pub accesses: Vec<Item>,
    /// The instruction of each access.
    pub instructions: Vec<u16>,
    pub fetches: Vec<Fetch>,
}

impl Plans {
    pub fn new() -> Self {
        Self { by_exit: Vec::new(), accesses: vec![Item(0); STRIDE], instructions: Vec::new(), fetches: Vec::new() }
    }

    /// Makes the plan for a valid tag.
    #[cold]
    pub fn make(&mut self, traces: &Traces, tag: u32, caches: &Caches) {
        let (path, line_bits, widest) =
            (traces.path(exit_of(tag)), caches.i1.line_size().ilog2(), caches.widest_access());
        let (first_access, first_fetch) = (self.instructions.len(), self.fetches.len());
        self.accesses.truncate(first_access);
        let mut newest_line = None;
        for (instruction, step) in (0..).zip(path.steps) {
            let (length, accesses_before) = (step.length, (self.accesses.len() - first_access) as u8);
            for bytes_before in [0, length - 1] {
                let address = (path.address(instruction.into()) + bytes_before.into()).0;
                if newest_line.replace(address >> line_bits) != Some(address >> line_bits) {
                    self.fetches.push(Fetch { address, bytes_before, length, accesses_before, instruction });
                }
            }
            for (side, size) in step.accesses() {
                self.accesses.push(Item::new(self.accesses.len() - first_access, side, size.min(widest)));
                self.instructions.push(instruction);
            }
        }
        let [accesses, fetches] =
            [self.accesses.len() - first_access, self.fetches.len() - first_fetch].map(|n| n as u16);
        self.accesses.extend([Item(0); STRIDE]);
        // The tag of an exit far beyond the last keeps a plan that has not been made from matching.
        let unmade = Plan { tag: u32::MAX, first_access: 0, first_fetch: 0, accesses: 0, fetches: 0, sifted_at: 0 };
        self.by_exit.resize(traces.exit_count(), unmade);
        let (first_access, first_fetch) = (first_access as u32, first_fetch as u32);
        self.by_exit[exit_of(tag)] = Plan { tag, first_access, first_fetch, accesses, fetches, ..unmade };
    }
}

//! What is kept of an instruction.

use events::{AccessKind, Branch};

/// How an access is counted. It also serves as an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Fetch,
    Read,
    Write,
}

impl Side {
    /// `modify` is how a load and a store of one place count.
    pub fn of(kind: AccessKind, modify: Self) -> Self {
        match kind {
            AccessKind::Read => Self::Read,
            AccessKind::Write => Self::Write,
            AccessKind::Modify => modify,
        }
    }

    /// For a string or vector instruction. Neither modifies memory in place.
    pub fn of_operand(kind: AccessKind) -> Self {
        Self::of(kind, Self::Read)
    }
}

/// One instruction.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    /// From the start of its trace.
    pub offset: i32,
    pub length: u8,
    /// Of its accesses; 0 for none.
    sizes: [u8; 2],
    flags: u8,
}

impl Instruction {
    /// Shifted left by the access's index.
    const WRITES: u8 = 1;
    const ATOMIC: u8 = 4;
    const CONDITIONAL: u8 = 8;
    const INDIRECT: u8 = 16;
    const FOLLOWED: u8 = 32;
    const FOLDED: u8 = 64;
    /// Its last access is a load and a store of one place.
    const MODIFIES: u8 = 128;

    pub(super) fn new(instruction: &events::Instruction, offset: i32, modify: Side) -> Self {
        let mut kept = Self { offset, length: instruction.length.max(1), sizes: [0; 2], flags: 0 };
        for (index, access) in instruction.accesses.iter().flatten().enumerate() {
            kept.sizes[index] = access.size.max(1);
            kept.flags |= (u8::from(Side::of(access.kind, modify) == Side::Write) * Self::WRITES) << index;
            kept.flags |= u8::from(access.kind == AccessKind::Modify) * Self::MODIFIES;
        }
        kept.flags |= (u8::from(instruction.atomic) * Self::ATOMIC)
            | (u8::from(instruction.branch == Branch::Conditional) * Self::CONDITIONAL)
            | (u8::from(instruction.branch == Branch::Indirect) * Self::INDIRECT)
            | (u8::from(instruction.followed) * Self::FOLLOWED);
        kept
    }

    /// Marks it as part of a linker stub, whose cost is that of the call before it.
    pub(super) fn fold(&mut self) {
        self.flags |= Self::FOLDED;
    }

    #[inline]
    pub fn is_folded(self) -> bool {
        self.flags & Self::FOLDED != 0
    }

    /// The side and size of each data access.
    #[inline]
    pub fn accesses(self) -> impl Iterator<Item = (Side, u8)> {
        let side = move |index: usize| if self.flags & Self::WRITES << index == 0 { Side::Read } else { Side::Write };
        (0..2).take_while(move |&index| self.sizes[index] != 0).map(move |index| (side(index), self.sizes[index]))
    }

    /// The kind and size of each data access.
    pub fn access_kinds(self) -> impl Iterator<Item = (AccessKind, u8)> {
        let modified = (self.flags & Self::MODIFIES != 0).then_some(usize::from(self.sizes[1] != 0));
        self.accesses().enumerate().map(move |(index, (side, size))| match side {
            _ if modified == Some(index) => (AccessKind::Modify, size),
            Side::Write => (AccessKind::Write, size),
            _ => (AccessKind::Read, size),
        })
    }

    #[inline]
    pub fn is_atomic(self) -> bool {
        self.flags & Self::ATOMIC != 0
    }

    #[inline]
    pub fn is_conditional(self) -> bool {
        self.flags & Self::CONDITIONAL != 0
    }

    #[inline]
    pub fn is_indirect(self) -> bool {
        self.flags & Self::INDIRECT != 0
    }

    #[inline]
    pub fn is_followed(self) -> bool {
        self.flags & Self::FOLLOWED != 0
    }
}

//! The static half of the stream: what is known about code before it runs.

use crate::GuestAddr;

/// A path through the program's code. Borrowed only for the length of its definition.
#[derive(Clone, Copy, Debug)]
pub struct Trace<'a> {
    /// The instructions in the order they run. An address may recur, as in an unrolled loop.
    pub instructions: &'a [Instruction],
    /// The ways out, ordered by [`Exit::retired`].
    pub exits: &'a [Exit],
}

/// One instruction of a trace. A client request is one instruction of 19 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// Its first byte.
    pub address: GuestAddr,
    /// Its length in bytes.
    pub length: u8,
    /// Its data accesses in order. Empty for [`Transfer::Repeat`] and [`Transfer::Vector`], which carry their own.
    pub accesses: [Option<Access>; 2],
    /// Whether it locks the bus.
    pub atomic: bool,
    /// What kind of branch it is.
    pub branch: Branch,
    /// Whether the trace goes on at this branch's target. Such a branch is a local jump, or a call of a stub
    /// that the observer [folds](crate::Observer::folds_stub).
    pub followed: bool,
}

/// A data access whose address is known only at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// Which way the data moves.
    pub kind: AccessKind,
    /// Bytes touched, at least 1. Wider accesses (`xsave`) are given as 255.
    pub size: u8,
}

/// Which way data moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    /// A load.
    Read,
    /// A store.
    Write,
    /// A load and store of one place: a write to Callgrind, a read to Cachegrind.
    Modify,
}

/// How a branch predictor sees an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branch {
    /// Anything that is not predicted, direct jumps, direct calls and returns included.
    None,
    /// `jcc`, `jrcxz` or `loop`.
    Conditional,
    /// A jump or call through a register or memory.
    Indirect,
}

/// One way out of a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    /// How many of the trace's instructions have run, at least 1.
    pub retired: u16,
    /// What the last of them did.
    pub transfer: Transfer,
}

/// How control left a trace. Where a target is not given, it is the first instruction of the thread's next record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// On to the next instruction; a conditional branch was not taken. No open call can have ended.
    Next,
    /// A direct branch was taken for which [`crate::Observer::is_local_jump`] holds. No open call can have ended.
    Local(GuestAddr),
    /// On to the next instruction after a branch not taken, a system call or a client request.
    Boundary,
    /// Any other jump that was taken, which may be local all the same.
    Jump(Option<GuestAddr>),
    /// A call.
    Call(Option<GuestAddr>),
    /// A return.
    Return,
    /// The trace is one string instruction with a `rep` prefix; see [`crate::Rounds`].
    Repeat(StringOp),
    /// The trace is one gather, scatter or masked move; see [`crate::Lanes`]. Only if the layout
    /// [has accesses](crate::Layout::has_accesses).
    Vector(VectorOp),
}

impl Transfer {
    /// Whether the stack pointer is examined after this transfer.
    #[inline]
    pub fn examines_stack(self) -> bool {
        matches!(self, Self::Boundary | Self::Jump(_) | Self::Call(_) | Self::Return)
    }
}

/// What each round of a repeated string instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StringOp {
    /// Bytes in an element.
    pub size: u8,
    /// Whether it first reads through `rsi`.
    pub reads_source: bool,
    /// What it then does through `rdi`.
    pub destination: Option<AccessKind>,
    /// For `cmps` and `scas`: the zero flag that lets it go on.
    pub while_zero: Option<bool>,
    /// Whether an address-size prefix makes it use `ecx`, `esi` and `edi`.
    pub narrow: bool,
}

/// An instruction that accesses memory once for each active lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorOp {
    /// The access of one lane.
    pub access: Access,
    /// How many lanes there are.
    pub lanes: u8,
    /// Bytes in one index, 4 or 8; 0 if the lanes are adjacent in memory.
    pub index_size: u8,
    /// What an index is multiplied by.
    pub scale: u8,
    /// Whether the mask has a bit for each lane, rather than an element whose sign counts.
    pub bit_mask: bool,
    /// Whether a signal came after these lanes. The instruction itself counts when it goes on with the others.
    pub interrupted: bool,
}

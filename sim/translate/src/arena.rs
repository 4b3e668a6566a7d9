//! The layout of the memory that a process shares with its tracer.

use events::GuestAddr;
use iced_x86::Register;
use isa::Segment;
use std::ops::{Add, Range};

/// An address in the arena, as the traced process sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CacheAddr(pub u64);

impl Add<usize> for CacheAddr {
    type Output = Self;

    fn add(self, bytes: usize) -> Self {
        Self(self.0 + bytes as u64)
    }
}

/// A 64-bit word of the arena's first page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The program's value of a borrowed register.
    Program(Register),
    /// A register that translated code needs for a moment.
    Spill(Register),
    /// The base of a segment.
    Base(Segment),
    /// A register of translated code, while the thread waits for the tracer.
    Frame(Register),
    /// The flags, likewise.
    Flags,
    /// Where the waiting thread goes on.
    ResumeAt,
    /// Why it waits; see [`crate::Reason`].
    Reason,
    /// The cursor, while no register holds it.
    Cursor,
    /// The budget, while no register holds it.
    Budget,
    /// Where the next access is listed, while no register holds that.
    List,
    /// The state of the sieve.
    Sieve(SieveWord),
    /// The address after the program's current `syscall`.
    AfterSystemCall,
    /// How many `syscall` instructions have run.
    SystemCalls,
    /// What `pause` takes from the budget.
    PauseCost,
    /// That cost, once `pause` has run.
    Paused,
    /// A cursor that has been passed. Records before it are complete.
    Published,
    /// The cursor at which busy code next attends to the stream; see [`crate::Chunk`].
    Mark,
    /// The address of the current chunk's [threshold](crate::Chunk::threshold).
    Threshold,
    /// What turns the cursor into the position of the next record.
    Origin,
    /// Translated code may leave a chunk whose threshold is before this position.
    Room,
    /// A [`Reply`].
    Mailbox,
    /// How many times a thread polls the mailbox before it traps. Zero while the tracer sleeps.
    Patience,
}

/// A further word of the arena's first page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Word {
    /// The number of the system call of [`crate::Order::Call`], and then its result.
    Call,
    /// One of its six arguments.
    Argument(u8),
    /// What turns the budget into a reading of the clock with this number. Zero leaves that clock to the tracer.
    ClockOrigin(u8),
    /// The same for the time-stamp counter.
    TimeStampOrigin,
    /// The number of the processor that the thread is said to run on.
    Processor,
    /// The last reading of a clock that translated code has answered.
    Reading,
    /// Where [`crate::Order::EnterHandler`] saves the vector registers.
    SaveArea,
    /// Which of them.
    Components,
    /// The stack pointer of [`crate::Order::LeaveHandler`].
    Frame,
    /// The futex that [`crate::Order::Sleep`] last waited on.
    Sleeper,
    /// Not zero once a thread has a seccomp filter, which any call that the program did not make may offend.
    Filtered,
    /// The last list of [`crate::Order::Copy`] that the thread has begun on.
    Copies,
}

impl Word {
    /// The clocks with lower numbers have an origin.
    pub const CLOCKS: u8 = 8;

    /// The word's offset in the arena. A call shares the cache line of the mailbox.
    #[inline]
    pub fn offset(self) -> usize {
        8 * match self {
            Self::Call => 81,
            Self::Argument(index) => 82 + usize::from(index),
            Self::ClockOrigin(number) => 160 + usize::from(number),
            Self::TimeStampOrigin => 168,
            Self::Processor => 169,
            Self::Reading => 176,
            Self::SaveArea => 88,
            Self::Components => 89,
            Self::Frame => 90,
            Self::Filtered => 170,
            Self::Copies => 177,
            Self::Sleeper => 178,
        }
    }
}

/// A word that the sieve keeps; see [`crate::SieveTables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SieveWord {
    /// The time of the latest access.
    Clock,
    /// The position of the first access in the buffer.
    Position,
    /// Up to which byte of the stream the latest batch holds the misses of records.
    Horizon,
    /// The size of an element of the string that the sieve is to take, or 0 if there is none.
    Element,
    /// Its first operand.
    First,
    /// Its second, or the first again.
    Second,
    /// Where the second ended, and then how many bytes that makes.
    Length,
    /// All ones if it runs backwards.
    Backwards,
    /// The byte at which the current part of it ends.
    Stop,
    /// The end of the misses of its head.
    Reported,
    /// A constant of the keys, for which the routine has no register.
    Bias,
    /// How many bytes of batches have ever been written.
    Written = 16,
    /// A thread leaves for the tracer once it has written so many.
    Limit = 32,
}

/// The state of the mailbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// The thread has saved its frame and waits.
    Posted = 1,
    /// The tracer is working on it.
    Taken,
    /// Load the frame and go on.
    Resume,
    /// Enter a ptrace stop.
    Trap,
}

/// A table from 16 bits of a key to code that checks whether it is for the target of a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    /// For indirect jumps and calls, by the target.
    Jumps,
    /// For returns, by the stack pointer. Each call stores its own entry, and a return that finds another's is a jump.
    Returns,
}

/// The place of an arena. Its parts are given as offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arena {
    base: CacheAddr,
}

/// Whether translated code makes a system call without the tracer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u8)]
pub enum Passage {
    /// It does not.
    Never = 0,
    /// It does.
    Always = 1,
    /// It does, unless the tracer has marked the descriptor that is the call's first argument.
    UnlessMarked = 2,
}

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

impl Arena {
    /// The top of the few words of stack that saving the flags needs.
    #[doc(hidden)]
    pub const STACK: usize = 4 * KIB;
    /// Room for the arguments of system calls that the tracer makes in the process.
    pub const SCRATCH: Range<usize> = 4 * KIB..64 * KIB;
    /// A [`Passage`] for each system call number.
    pub const PASSES: Range<usize> = 64 * KIB..128 * KIB;
    /// The tables of the sieve.
    pub const SIEVE_TABLES: Range<usize> = 128 * KIB..208 * KIB;
    /// A byte for each descriptor, by its low 16 bits: not zero if it is marked. See [`Passage::UnlessMarked`].
    #[doc(hidden)]
    pub const MARKS: Range<usize> = 256 * KIB..320 * KIB;
    /// The words of each [`crate::Sleeper`].
    pub(crate) const SLEEPERS: Range<usize> = 320 * KIB..384 * KIB;
    /// A save area of the vector registers as a signal handler finds them. The tracer writes its `MXCSR`.
    #[doc(hidden)]
    pub const CLEAN_STATE: usize = 384 * KIB;
    /// The size of each [`Table`], and its alignment.
    pub const TABLE_SIZE: usize = 512 * KIB;
    /// The chunks of the stream, with their guard pages.
    pub const STREAM: Range<usize> = 2 * MIB..12 * MIB + 256 * KIB;
    /// The buffer of accesses that wait for the sieve. A guard page follows it.
    pub const TOUCHES: Range<usize> = 12 * MIB + 512 * KIB..12 * MIB + 768 * KIB;
    /// The ring of the sieve's misses.
    pub const MISSES: Range<usize> = 13 * MIB..16 * MIB;
    /// All code, which is mapped executable and not writable.
    pub const CODE: Range<usize> = 16 * MIB..Self::SIZE;
    /// Where the sieve's routine begins, after the others.
    pub(crate) const SIEVE: usize = Self::CODE.start + 4 * KIB;
    /// Where traces begin.
    pub(crate) const TRACES: usize = Self::SIEVE + 8 * KIB;
    /// Where code that seldom runs begins.
    pub(crate) const SIDE: usize = 112 * MIB;
    /// The whole arena.
    pub const SIZE: usize = 144 * MIB;

    /// An arena at `base`, which must be a multiple of [`Self::TABLE_SIZE`].
    pub fn at(base: GuestAddr) -> Self {
        assert_eq!(base.0 % Self::TABLE_SIZE as u64, 0, "the tables are indexed by replacing low address bits");
        Self { base: CacheAddr(base.0) }
    }

    /// The addresses that it takes from the program.
    pub fn range(self) -> Range<GuestAddr> {
        GuestAddr(self.base.0)..GuestAddr(self.base.0) + Self::SIZE as u64
    }

    /// The address of an offset.
    #[inline]
    pub fn address(self, offset: usize) -> CacheAddr {
        self.base + offset
    }

    /// The offset of an address, if it is in the arena.
    #[inline]
    pub fn offset(self, address: CacheAddr) -> Option<usize> {
        Some(address.0.wrapping_sub(self.base.0) as usize).filter(|&offset| offset < Self::SIZE)
    }

    pub(crate) fn slot(self, slot: Slot) -> CacheAddr {
        self.address(slot.offset())
    }

    /// Whether all code in the arena can address `target` relative to `rip`.
    pub(crate) fn reaches(self, target: GuestAddr) -> bool {
        let reaches = |offset| i32::try_from(target.0.wrapping_sub(self.address(offset).0) as i64).is_ok();
        reaches(Self::CODE.start) && reaches(Self::CODE.end)
    }
}

impl Slot {
    /// One in each line of the host's cache that both sides write for a system call.
    #[doc(hidden)]
    pub const OF_REQUEST: [Self; 5] =
        [Self::Flags, Self::Frame(Register::RAX), Self::Frame(Register::R8), Self::Cursor, Self::Published];

    /// The slot's offset in the arena. Words that the tracer polls have cache lines of their own.
    #[inline]
    pub fn offset(self) -> usize {
        let word = match self {
            Self::Program(register) => register.number(),
            Self::Cursor => 12,
            Self::Budget => 13,
            Self::List => 55,
            Self::Sieve(word) => 112 + word as usize,
            Self::Base(segment) => 14 + segment as usize,
            Self::Spill(register) => 16 + register.number(),
            Self::Frame(register) => 32 + register.number(),
            Self::Flags => 48,
            Self::ResumeAt => 49,
            Self::Reason => 50,
            Self::AfterSystemCall => 51,
            Self::SystemCalls => 52,
            Self::PauseCost => 53,
            Self::Paused => 54,
            Self::Mark => 56,
            Self::Threshold => 57,
            Self::Origin => 58,
            Self::Published => 64,
            Self::Mailbox => 80,
            Self::Patience => 96,
            Self::Room => 97,
        };
        word * 8
    }
}

impl Table {
    /// The table's offset in the arena.
    pub fn offset(self) -> usize {
        Arena::TABLE_SIZE * (1 + self as usize)
    }
}

//! Rewrites x86-64 code so that it records its own execution. Pure: it sees memory only through [`Environment`].
//!
//! # Ground rules for translated code
//!
//! - It leaves the program's flags, vector registers and stack contents as the program would, at every instruction
//!   of the program that can fault. Nothing is assumed of the calling convention.
//! - It borrows `r11` for the stream's cursor, `r10` as scratch, and `r9` and then `r8` as needed: for a budget, and
//!   for the list of accesses that a sieve takes. The program's own values live in [`Slot`]s, and are stored there as
//!   soon as they change.
//! - The cursor points one header before the next record.
//! - A segment, the code up to a branch, begins by storing the tag of that branch's exit. If the branch falls
//!   through, the next segment overwrites the tag, so one record is left for each taken branch. A branch that is known
//!   to be seldom taken stores its tag only when it is.
//! - It need not test for room in the stream: a guard page follows each [`Chunk`].
//! - The budget counts up to zero, and is tested after calls, returns, indirect and backward jumps and system calls.

mod arena;
mod assembler;
mod borrowed;
mod cache;
mod chunks;
mod clock;
mod emit;
mod forms;
mod linker;
mod operands;
mod orders;
mod origins;
mod plan;
mod recovery;
mod routines;
mod sieve;

pub use arena::{Arena, CacheAddr, Passage, Reply, SieveWord, Slot, Table, Word};
pub use cache::{Arrival, CodeCache, Destination, Reason};
pub use chunks::Chunk;
pub use orders::{Order, Orders, Sleeper};
pub use origins::Suspended;
pub use recovery::{CursorPlace, Recovery};
pub use routines::Routines;
pub use sieve::SieveTables;

/// The earlier name of [`Environment`].
pub use Environment as Host;

use events::{GuestAddr, Layout, Tag, Trace};
use iced_x86::Register;
use isa::{Level, Query};

/// What a system call takes from the budget, on top of its instruction.
pub const SYSTEM_CALL_COST: u32 = 1000;

/// What translated code does. All code in a cache shares one mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    /// What records carry.
    pub layout: Layout,
    /// Whether the code counts instructions, and leaves when its budget is spent.
    pub budget: bool,
    /// Whether the processor is a fixed one, which answers `cpuid` and has only the state up to AVX.
    pub fixed_cpu: bool,
    /// Whether the time-stamp counter is virtual.
    pub virtual_clock: bool,
    /// Instructions above this level are left to the tracer, so that it learns if one runs.
    pub watch_above: Option<Level>,
    /// The same for instructions whose result depends on the vendor.
    pub watch_approximate: bool,
}

impl Mode {
    /// The state components that a fixed processor saves: x87, SSE and AVX.
    pub const FIXED_STATE: u64 = 7;

    /// The registers that translated code takes from the program.
    pub fn borrowed(&self) -> &'static [Register] {
        &borrowed::REGISTERS[..2 + usize::from(self.budget) + usize::from(self.layout.sieve.is_some())]
    }

    /// With a sieve: the register that says, between traces, where the next access is listed.
    pub fn list_register(&self) -> Option<Register> {
        self.layout.sieve.and(self.borrowed().last().copied())
    }

    /// Whether an instruction reads the time-stamp counter, and translated code may answer it.
    fn answers_itself(&self, kind: isa::Kind) -> bool {
        let is_reading = matches!(kind, isa::Kind::Query(Query::TimeStamp | Query::TimeStampAndProcessor));
        is_reading && self.budget && self.virtual_clock
    }

    /// Whether the tracer answers this query, rather than the host's processor.
    pub fn answers(&self, query: Query) -> bool {
        match query {
            Query::Cpuid | Query::ControlRegister | Query::Processor => self.fixed_cpu,
            Query::TimeStamp => self.virtual_clock,
            Query::TimeStampAndProcessor => self.virtual_clock || self.fixed_cpu,
            Query::Random => true,
        }
    }
}

/// Executable bytes of the program.
#[derive(Clone, Copy, Debug)]
pub struct Fetched {
    /// How many there are.
    pub length: usize,
    /// Whether any of them can change without the cache being told.
    pub volatile: bool,
}

/// The translator's surroundings.
pub trait Environment {
    /// Fills `buffer` with code from `address` on, as far as it is executable.
    fn fetch(&mut self, address: GuestAddr, buffer: &mut [u8]) -> Fetched;

    /// Writes to the arena.
    fn write(&mut self, address: CacheAddr, bytes: &[u8]);

    /// See [`events::Observer::is_local_jump`].
    fn is_local_jump(&mut self, from: GuestAddr, to: GuestAddr) -> bool;

    /// See [`events::Observer::is_stub`].
    fn is_stub(&mut self, address: GuestAddr) -> bool;

    /// See [`events::Observer::folds_stub`].
    fn folds_stub(&mut self, _call: GuestAddr, _stub: GuestAddr) -> bool {
        false
    }

    /// See [`events::Observer::carried`].
    fn carried(&mut self, _start: GuestAddr, _transfer: events::Transfer) -> events::Carried {
        events::Carried::Usual
    }

    /// See [`events::Observer::inspects`].
    fn inspects(&mut self, _address: GuestAddr) -> bool {
        false
    }
    /// See [`events::Observer::code_of_next_trace`].
    fn code_of_next_trace(&mut self, _code: &[u8]) {}
    /// See [`events::Observer::define`].
    fn define(&mut self, trace: Trace<'_>, tags: &mut Vec<Tag>);
}

#[cfg(test)]
mod tests;

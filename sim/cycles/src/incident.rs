//! What the first two passes find, and the last gives a duration.

use crate::first_level::Way;
use crate::ledger::Origin;
use crate::op::Value;
use cachemodel::Address;

#[derive(Clone, Copy, Debug)]
pub struct Incident<K> {
    /// The operation of the batch that it precedes.
    pub op: u32,
    pub origin: Origin,
    pub kind: K,
}

#[derive(Clone, Copy, Debug)]
pub enum CodeIncident {
    Fetch(Fetch),
    /// A branch that this value decides.
    Mispredicted(Value),
    /// For so many slots.
    UnitsBusy(u16),
    /// An index in [`crate::path::Paths::slow`].
    Slow(u32),
}

/// A line of code that is missing, or may still be under way.
#[derive(Clone, Copy, Debug)]
pub struct Fetch {
    pub address: Address,
    pub way: Way,
    pub is_absent: bool,
    /// Where the next line goes, if that comes along.
    pub next_way: Option<Way>,
}

/// The same for a line of data.
#[derive(Clone, Copy, Debug)]
pub struct DataIncident {
    pub address: Address,
    pub way: Way,
    pub is_absent: bool,
    pub is_store: bool,
    /// See [`crate::path::Access::label`].
    pub label: u8,
}

//! Things that are to happen at a time.

use crate::Nanos;
use std::collections::BTreeMap;

/// A pending alarm. Alarms ring by time, then in the order they were set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AlarmId {
    at: Nanos,
    serial: u64,
}

impl AlarmId {
    /// When it rings.
    pub fn at(self) -> Nanos {
        self.at
    }
}

/// Pending alarms, each with an `A` that says what it is for.
pub struct Alarms<A> {
    pending: BTreeMap<AlarmId, A>,
    serial: u64,
}

impl<A> Default for Alarms<A> {
    fn default() -> Self {
        Self { pending: BTreeMap::new(), serial: 0 }
    }
}

impl<A> Alarms<A> {
    /// Sets an alarm.
    pub fn set(&mut self, at: Nanos, alarm: A) -> AlarmId {
        self.serial += 1;
        let id = AlarmId { at, serial: self.serial };
        self.pending.insert(id, alarm);
        id
    }

    /// Removes an alarm, and returns it unless it was already gone.
    pub fn take(&mut self, id: AlarmId) -> Option<A> {
        self.pending.remove(&id)
    }

    /// Whether an alarm has yet to be taken.
    pub fn is_pending(&self, id: AlarmId) -> bool {
        self.pending.contains_key(&id)
    }

    /// The alarm that rings first.
    pub fn first(&self) -> Option<(AlarmId, &A)> {
        self.pending.first_key_value().map(|(&id, alarm)| (id, alarm))
    }
}

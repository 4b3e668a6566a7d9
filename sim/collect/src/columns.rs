//! Which events a run counts. Each has a *column*: its index in every row of costs.

use callgraph::profile::Event;

/// The column of `Ir`.
pub const INSTRUCTIONS: usize = 0;

/// The events that Callgrind also has come first, and in its order.
const CALLGRIND_ORDER: [&str; 24] = [
    "Ir",
    "Dr",
    "Dw",
    "I1mr",
    "D1mr",
    "D1mw",
    "ILmr",
    "DLmr",
    "DLmw",
    "ILdmr",
    "DLdmr",
    "DLdmw",
    "Bc",
    "Bcm",
    "Bi",
    "Bim",
    "AcCost1",
    "SpLoss1",
    "AcCost2",
    "SpLoss2",
    "Ge",
    "sysCount",
    "sysTime",
    "sysCpuTime",
];

/// Some columns. A single event that is not counted is the empty set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ColumnSet(u64);

impl ColumnSet {
    pub const EMPTY: Self = Self(0);

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The column after the last.
    pub fn end(self) -> usize {
        (u64::BITS - self.0.leading_zeros()) as usize
    }

    /// The index of each column.
    #[inline(always)]
    pub fn indices(self) -> impl Iterator<Item = usize> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let index = std::num::NonZeroU64::new(rest)?.trailing_zeros();
            rest &= rest - 1;
            Some(index as usize)
        })
    }

    /// Adds `amount` to each of these columns of a row.
    #[inline]
    pub fn add(self, row: &mut [u64], amount: u64) {
        for index in self.indices() {
            row[index] += amount;
        }
    }
}

impl std::ops::BitOr for ColumnSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Events whose names say enough to those who read profiles.
pub fn plain<const N: usize>(names: [&str; N]) -> [Event; N] {
    names.map(|name| Event { name: name.to_owned(), long_name: None })
}

/// Events with a name and a description.
pub fn described<const N: usize>(names: [(&str, &str); N]) -> [Event; N] {
    names.map(|(name, long)| Event { name: name.to_owned(), long_name: Some(long.to_owned()) })
}

#[derive(Debug)]
pub struct Columns(Vec<Event>);

impl Columns {
    pub fn new(mut events: Vec<Event>) -> Self {
        assert!(events.len() <= callgraph::MAX_EVENTS, "the models count more events than a graph has room for");
        events.sort_by_key(|event| CALLGRIND_ORDER.iter().position(|&name| name == event.name).unwrap_or(usize::MAX));
        Self(events)
    }

    pub fn events(&self) -> &[Event] {
        &self.0
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|event| event.name == name)
    }

    /// The column of each of these events, if it is counted.
    pub fn find<const N: usize>(&self, names: [&str; N]) -> [ColumnSet; N] {
        names.map(|name| ColumnSet(self.position(name).map_or(0, |column| 1 << column)))
    }

    /// Whether exactly these events are counted, in this order.
    pub fn are(&self, names: &[&str]) -> bool {
        self.0.iter().map(|event| &event.name).eq(names)
    }
}

/// Adds one row of costs to another.
pub fn add_row(sums: &mut [u64], amounts: &[u64]) {
    sums.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += amount);
}

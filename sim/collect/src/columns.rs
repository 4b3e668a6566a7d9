//! Which events a run counts, and in which column each is.

use crate::{Attribution, Options, TimeUnit};
use callgraph::profile::Event;
use events::AccessKind;

/// The column of `Ir`.
pub const INSTRUCTIONS: usize = 0;
/// The columns of `Dr` and `Dw`, if caches are simulated.
pub const READS: usize = 1;
pub const WRITES: usize = 2;
/// The column of `I1mr`, which those of the other [`Side`]s follow.
pub const FIRST_MISSES: usize = 3;
/// The number of columns when only plain caches are simulated.
pub const CACHE_COLUMNS: usize = 9;
/// The number of columns when only branches are simulated, and the columns of `Bc`, `Bcm` and `Bi` then.
pub const BRANCH_COLUMNS: usize = 5;
pub const CONDITIONAL: usize = 1;
pub const MISPREDICTED: usize = 2;
pub const INDIRECT: usize = 3;

/// Some columns. A single event that is not counted is the empty set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

/// What an access is, as an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Fetch,
    Read,
    Write,
}

#[derive(Clone, Debug, Default)]
pub struct Columns {
    pub events: Vec<Event>,
    modify_writes: bool,
    /// By [`Side`], as are the next four.
    pub accesses: [ColumnSet; 3],
    pub first_misses: [ColumnSet; 3],
    pub middle_misses: [ColumnSet; 3],
    pub last_misses: [ColumnSet; 3],
    pub write_backs: [ColumnSet; 3],
    /// Executed and mispredicted.
    pub conditional: [ColumnSet; 2],
    pub indirect: [ColumnSet; 2],
    /// Access cost and spatial loss, of the first level and then of the last.
    pub line_use: [ColumnSet; 4],
    pub bus: ColumnSet,
    /// Count, elapsed time and processor time.
    pub system_calls: [ColumnSet; 3],
    /// Cold, capacity and conflict.
    pub first_causes: [ColumnSet; 3],
    pub last_causes: [ColumnSet; 3],
    /// ITLB, DTLB and STLB.
    pub tlb_misses: [ColumnSet; 3],
    pub splits: ColumnSet,
}

impl Columns {
    /// Callgrind's events in its order, then rgrind's own.
    pub fn new(options: &Options) -> Self {
        let mut columns = Self { modify_writes: options.attribution == Attribution::Calls, ..Self::default() };
        columns.add_standard(options);
        columns.add_explanations(options);
        columns
    }

    fn add_standard(&mut self, options: &Options) {
        [self.accesses[0]] = self.plain(["Ir"]);
        if let Some(caches) = options.caches {
            [self.accesses[1], self.accesses[2]] = self.plain(["Dr", "Dw"]);
            self.first_misses = self.plain(["I1mr", "D1mr", "D1mw"]);
            self.last_misses = self.plain(["ILmr", "DLmr", "DLmw"]);
            if caches.write_back && !caches.line_use {
                self.write_backs = self.plain(["ILdmr", "DLdmr", "DLdmw"]);
            }
        }
        if options.branch_sim {
            self.conditional = self.plain(["Bc", "Bcm"]);
            self.indirect = self.plain(["Bi", "Bim"]);
        }
        if options.caches.is_some_and(|caches| caches.line_use) {
            self.line_use = self.plain(["AcCost1", "SpLoss1", "AcCost2", "SpLoss2"]);
        }
        if options.collect_bus {
            [self.bus] = self.plain(["Ge"]);
        }
        if let Some(unit) = options.collect_systime {
            let elapsed = match unit {
                TimeUnit::Milli => "sysTime (elapsed ms)",
                TimeUnit::Micro => "sysTime (elapsed us)",
                TimeUnit::Nano => "sysTime (elapsed ns)",
            };
            [self.system_calls[0]] = self.plain(["sysCount"]);
            [self.system_calls[1]] = self.named([("sysTime", elapsed)]);
            if unit == TimeUnit::Nano {
                [self.system_calls[2]] = self.named([("sysCpuTime", "sysCpuTime (system cpu ns)")]);
            }
        }
    }

    fn add_explanations(&mut self, options: &Options) {
        let Some(caches) = options.caches else { return };
        if caches.geometry.ml.is_some() {
            self.middle_misses = self.named([
                ("IMmr", "Middle Cache Instr. Fetch Miss"),
                ("DMmr", "Middle Cache Data Read Miss"),
                ("DMmw", "Middle Cache Data Write Miss"),
            ]);
        }
        if caches.miss_causes {
            self.first_causes = self.named([
                ("D1cold", "L1 Data Cold Miss"),
                ("D1capacity", "L1 Data Capacity Miss"),
                ("D1conflict", "L1 Data Conflict Miss"),
            ]);
            self.last_causes = self.named([
                ("DLcold", "LL Data Cold Miss"),
                ("DLcapacity", "LL Data Capacity Miss"),
                ("DLconflict", "LL Data Conflict Miss"),
            ]);
        }
        if options.tlbs.is_some() {
            self.tlb_misses = self.named([
                ("ITLBm", "Instr. TLB Miss"),
                ("DTLBm", "Data TLB Miss"),
                ("STLBm", "Second-Level TLB Miss"),
            ]);
            [self.splits] = self.named([("Dsplit", "Data Access Across Two Lines")]);
        }
    }

    fn plain<const N: usize>(&mut self, names: [&str; N]) -> [ColumnSet; N] {
        names.map(|name| self.push(Event { name: name.to_owned(), long_name: None }))
    }

    fn named<const N: usize>(&mut self, names: [(&str, &str); N]) -> [ColumnSet; N] {
        names.map(|(name, long)| self.push(Event { name: name.to_owned(), long_name: Some(long.to_owned()) }))
    }

    fn push(&mut self, event: Event) -> ColumnSet {
        self.events.push(event);
        ColumnSet(1 << (self.events.len() - 1))
    }

    pub fn count(&self) -> usize {
        self.events.len()
    }

    /// How a data access is counted.
    #[inline]
    pub fn side(&self, kind: AccessKind) -> Side {
        match kind {
            AccessKind::Write => Side::Write,
            AccessKind::Modify if self.modify_writes => Side::Write,
            AccessKind::Read | AccessKind::Modify => Side::Read,
        }
    }
}

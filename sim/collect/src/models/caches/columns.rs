//! The events of the caches, and which of them an access causes.

use crate::code::{Setup, Side};
use crate::columns::{ColumnSet, Columns, described, plain};
use cachemodel::{Cause, Level, Translation, UseLevel};
use callgraph::profile::Event;

pub fn events(Setup { options, .. }: &Setup) -> Vec<Event> {
    let Some(caches) = options.caches else { return Vec::new() };
    let mut events = plain(["Dr", "Dw", "I1mr", "D1mr", "D1mw", "ILmr", "DLmr", "DLmw"]).to_vec();
    if caches.line_use {
        events.extend(plain(["AcCost1", "SpLoss1", "AcCost2", "SpLoss2"]));
    } else if caches.write_back {
        events.extend(plain(["ILdmr", "DLdmr", "DLdmw"]));
    }
    if caches.geometry.ml.is_some() {
        events.extend(described([
            ("IMmr", "Middle Cache Instr. Fetch Miss"),
            ("DMmr", "Middle Cache Data Read Miss"),
            ("DMmw", "Middle Cache Data Write Miss"),
        ]));
    }
    if caches.miss_causes {
        events.extend(described([
            ("D1cold", "L1 Data Cold Miss"),
            ("D1capacity", "L1 Data Capacity Miss"),
            ("D1conflict", "L1 Data Conflict Miss"),
            ("DLcold", "LL Data Cold Miss"),
            ("DLcapacity", "LL Data Capacity Miss"),
            ("DLconflict", "LL Data Conflict Miss"),
        ]));
    }
    if options.tlbs.is_some() {
        events.extend(described([
            ("ITLBm", "Instr. TLB Miss"),
            ("DTLBm", "Data TLB Miss"),
            ("STLBm", "Second-Level TLB Miss"),
            ("Dsplit", "Data Access Across Two Lines"),
        ]));
    }
    events
}

#[derive(Clone, Copy, Debug)]
pub struct CacheColumns {
    /// By [`Side`], as are the next two.
    pub accesses: [ColumnSet; 3],
    pub write_backs: [ColumnSet; 3],
    /// For each [`Level`], the misses of those before it.
    misses: [[ColumnSet; 4]; 3],
    /// Access cost and spatial loss, of the first level and of the last.
    line_use: [[ColumnSet; 2]; 2],
    /// Cold, capacity and conflict, of D1 and of LL.
    causes: [[ColumnSet; 3]; 2],
    /// ITLB, DTLB and STLB.
    tlb_misses: [ColumnSet; 3],
    pub splits: ColumnSet,
}

impl CacheColumns {
    pub fn new(columns: &Columns) -> Self {
        let by_level = |names| {
            let [first, middle, last] = columns.find(names);
            [ColumnSet::EMPTY, first, first | middle, first | middle | last]
        };
        let causes = [["D1cold", "D1capacity", "D1conflict"], ["DLcold", "DLcapacity", "DLconflict"]];
        Self {
            accesses: columns.find(["Ir", "Dr", "Dw"]),
            write_backs: columns.find(["ILdmr", "DLdmr", "DLdmw"]),
            misses: [["I1mr", "IMmr", "ILmr"], ["D1mr", "DMmr", "DLmr"], ["D1mw", "DMmw", "DLmw"]].map(by_level),
            line_use: [["AcCost1", "SpLoss1"], ["AcCost2", "SpLoss2"]].map(|names| columns.find(names)),
            causes: causes.map(|names| columns.find(names)),
            tlb_misses: columns.find(["ITLBm", "DTLBm", "STLBm"]),
            splits: columns.find(["Dsplit"])[0],
        }
    }

    /// The misses of an access that `level` served.
    #[inline(always)]
    pub fn misses(&self, side: Side, level: Level) -> ColumnSet {
        self.misses[side as usize][level as usize]
    }

    /// The causes of those misses, given why D1 and LL would miss it.
    #[inline]
    pub fn causes(&self, level: Level, d1: Option<Cause>, ll: Option<Cause>) -> ColumnSet {
        let column = |cause, [cold, capacity, conflict]: [ColumnSet; 3]| match cause {
            Cause::Cold => cold,
            Cause::Capacity => capacity,
            Cause::Conflict => conflict,
        };
        match (d1, ll) {
            (Some(d1), Some(ll)) if level == Level::Memory => column(d1, self.causes[0]) | column(ll, self.causes[1]),
            (Some(d1), _) if level != Level::First => column(d1, self.causes[0]),
            _ => ColumnSet::EMPTY,
        }
    }

    #[inline]
    pub fn tlb_misses(&self, side: Side, translation: Translation) -> ColumnSet {
        let [itlb, dtlb, stlb] = self.tlb_misses;
        let first = if side == Side::Fetch { itlb } else { dtlb };
        match translation {
            Translation::First => ColumnSet::EMPTY,
            Translation::Second => first,
            Translation::Walk => first | stlb,
        }
    }

    /// The access cost and the spatial loss of a level.
    pub fn line_use(&self, level: UseLevel) -> [ColumnSet; 2] {
        self.line_use[usize::from(level == UseLevel::Last)]
    }
}

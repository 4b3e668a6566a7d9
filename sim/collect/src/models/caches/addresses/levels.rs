//! The contents of all caches and TLBs, and what one access does to them.

use crate::code::Side;
use crate::columns::ColumnSet;
use crate::models::caches::columns::CacheColumns;
use crate::models::model::CostSink;
use crate::options::CacheOptions;
use cachemodel::{
    Address, Geometry, Hierarchy, Level, MissClassifier, Span, TlbHierarchy, Tlbs, UseHierarchy, WriteBackHierarchy,
};
use callgraph::{Payer, Place};
use events::GuestAddr;

/// Who loaded a line while collection was on, for `--cacheuse`.
#[derive(Clone, Copy, Debug)]
struct Owner {
    payer: Payer,
    place: Place,
    /// How many forks lay behind its process: a child is not charged for its parent's lines.
    forks: u32,
}

#[derive(Clone, Debug)]
enum Caches {
    Plain(Hierarchy),
    WriteBack(WriteBackHierarchy),
    LineUse(UseHierarchy<Option<Owner>>),
}

#[derive(Clone, Debug)]
pub struct Levels {
    pub columns: CacheColumns,
    caches: Caches,
    tlbs: Option<TlbHierarchy>,
    /// For D1 and for LL.
    classifiers: Option<Box<[MissClassifier; 2]>>,
    d1: Geometry,
    widest: u8,
    forks: u32,
    /// Lines that have left a cache, and whose use has not been charged yet.
    evictions: Vec<cachemodel::Charge<Option<Owner>>>,
}

/// The parts of [`Levels`] with plain caches, each of which can take a batch in a pass of its own.
pub struct PlainLevels<'a> {
    pub columns: &'a CacheColumns,
    pub caches: &'a mut Hierarchy,
    pub tlbs: Option<&'a mut TlbHierarchy>,
    /// For D1 and for LL.
    pub classifiers: Option<&'a mut [MissClassifier; 2]>,
}

impl Levels {
    pub fn new(options: &CacheOptions, tlbs: Option<&Tlbs>, columns: CacheColumns) -> Self {
        let geometry = &options.geometry;
        let caches = match (options.line_use, options.write_back, options.prefetch) {
            (true, ..) => Caches::LineUse(UseHierarchy::new(geometry)),
            (_, true, true) => Caches::WriteBack(WriteBackHierarchy::prefetching(geometry)),
            (_, true, false) => Caches::WriteBack(WriteBackHierarchy::new(geometry)),
            (_, false, true) => Caches::Plain(Hierarchy::prefetching(geometry)),
            (_, false, false) => Caches::Plain(Hierarchy::new(geometry)),
        };
        Self {
            columns,
            caches,
            tlbs: tlbs.map(TlbHierarchy::new),
            classifiers: options.miss_causes.then(|| Box::new([geometry.d1, geometry.ll].map(MissClassifier::new))),
            d1: geometry.d1,
            widest: geometry.widest_access(),
            forks: 0,
            evictions: Vec::new(),
        }
    }

    /// The same contents, for a child process.
    pub fn fork(&self) -> Self {
        Self { forks: self.forks + 1, ..self.clone() }
    }

    pub fn plain(&mut self) -> Option<PlainLevels<'_>> {
        let Self { columns, caches: Caches::Plain(caches), tlbs, classifiers, .. } = self else { return None };
        Some(PlainLevels { columns, caches, tlbs: tlbs.as_mut(), classifiers: classifiers.as_deref_mut() })
    }

    /// The smallest line of any cache, within which an access that has hit will hit again and change nothing.
    /// `None` if every access counts.
    pub fn repeatable_bytes(&self) -> Option<u64> {
        (!matches!(self.caches, Caches::LineUse(_))).then_some(1 << self.widest.ilog2())
    }

    /// Simulates one access, and returns the events that it causes beyond being an access. If it is collected, `by` is
    /// its payer and instruction.
    #[inline(always)]
    pub fn access(&mut self, side: Side, address: GuestAddr, size: u8, by: Option<(Payer, Place)>) -> ColumnSet {
        let span = Span::new(Address(address.0), size).cut_to(self.widest);
        let (level, wrote_back) = self.serve(side, span, by);
        let columns = &self.columns;
        let mut events = columns.misses(side, level);
        if wrote_back && level != Level::First {
            events = events | columns.write_backs[side as usize];
        }
        if let Some(tlbs) = &mut self.tlbs {
            let translation = if side == Side::Fetch { tlbs.fetch(span) } else { tlbs.data(span) };
            let splits = if side != Side::Fetch && self.d1.splits(span) { columns.splits } else { ColumnSet::EMPTY };
            events = events | columns.tlb_misses(side, translation) | splits;
        }
        if let Some([d1, ll]) = self.classifiers.as_deref_mut() {
            let (d1, ll) =
                ((side != Side::Fetch).then(|| d1.access(span)), (level >= Level::Last).then(|| ll.access(span)));
            events = events | columns.causes(level, d1, ll);
        }
        events
    }

    /// Returns the level that served an access, and whether it wrote a line back.
    #[inline(always)]
    fn serve(&mut self, side: Side, span: Span, by: Option<(Payer, Place)>) -> (Level, bool) {
        match &mut self.caches {
            Caches::Plain(caches) if side == Side::Fetch => (caches.fetch(span), false),
            Caches::Plain(caches) => (caches.data(span), false),
            Caches::WriteBack(caches) => {
                let outcome = match side {
                    Side::Fetch => caches.fetch(span),
                    Side::Read => caches.read(span),
                    Side::Write => caches.write(span),
                };
                (outcome.level, outcome.wrote_back)
            }
            Caches::LineUse(caches) => {
                let owner = by.map(|(payer, place)| Owner { payer, place, forks: self.forks });
                let evicted = |eviction| self.evictions.push(eviction);
                match side {
                    Side::Fetch => (caches.fetch(span, owner, evicted), false),
                    _ => (caches.data(span, owner, evicted), false),
                }
            }
        }
    }

    /// Evicts all lines whose use is tracked.
    pub fn evict_all(&mut self) {
        if let Caches::LineUse(caches) = &mut self.caches {
            caches.flush(|eviction| self.evictions.push(eviction));
        }
    }

    /// Charges the use of evicted lines to those who loaded them.
    #[inline]
    pub fn charge_evictions(&mut self, costs: &mut dyn CostSink) {
        for cachemodel::Charge { owner, level, access_cost, spatial_loss } in self.evictions.drain(..) {
            if let Some(Owner { payer, place, .. }) = owner.filter(|owner| owner.forks == self.forks) {
                for (column, amount) in self.columns.line_use(level).into_iter().zip([access_cost, spatial_loss]) {
                    costs.charge_late(payer, place, column, amount);
                }
            }
        }
    }
}

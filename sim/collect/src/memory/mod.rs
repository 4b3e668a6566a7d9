//! Runs the caches and TLBs over records.
//!
//! [`Memory::access`] takes one access through every model, and defines the result. Plain caches have a faster way
//! for whole batches, in [`flat`], and one faster still with the engine's help, in [`crate::sifted`].

mod batch;
mod flat;
mod lists;
mod plans;
mod scout;
pub mod strings;

pub use flat::Findings;
pub use plans::list_path;
pub use scout::{Scout, Server};

use crate::charges::{Charge, Charges};
use crate::columns::{ColumnSet, Columns, Side};
use crate::traces::{Kind, Record, StreamError, Traces, kind_of, word};
use crate::{CacheOptions, Options};
use cachemodel::{
    Address, Cause, Hierarchy, Level, MissClassifier, Span, TlbHierarchy, Translation, UseHierarchy, WriteBackHierarchy,
};
use callgraph::{Payer, Place};
use events::GuestAddr;
use flat::{Flat, Models};
use std::ops::Range;

/// Who loaded a line while collection was on, for `--cacheuse`.
#[derive(Clone, Copy, Debug)]
pub struct Owner {
    pub payer: Payer,
    pub place: Place,
    /// How many forks lay behind its process: a child is not charged for its parent's lines.
    generation: u32,
}

#[derive(Clone, Debug)]
enum Model {
    Plain(Hierarchy),
    WriteBack(WriteBackHierarchy),
    LineUse(UseHierarchy<Option<Owner>>),
}

#[derive(Debug)]
pub struct Memory {
    options: CacheOptions,
    model: Model,
    /// Present if the caches are plain ones.
    flat: Option<Flat>,
    tlbs: Option<TlbHierarchy>,
    /// For D1 and for LL.
    classifiers: Option<Box<[MissClassifier; 2]>>,
    widest: u8,
    /// The lines that the payer of the current access loads are charged to it, if it is collecting.
    loader: Option<Owner>,
    generation: u32,
    /// Charges for lines that have left a cache.
    pub evictions: Vec<cachemodel::Charge<Owner>>,
}

impl Memory {
    /// Empty models, if any are simulated.
    pub fn new(run: &Options) -> Option<Self> {
        let options = run.caches?;
        let geometry = &options.geometry;
        let model = match (options.line_use, options.write_back, options.prefetch) {
            (true, ..) => Model::LineUse(UseHierarchy::new(geometry)),
            (_, true, true) => Model::WriteBack(WriteBackHierarchy::prefetching(geometry)),
            (_, true, false) => Model::WriteBack(WriteBackHierarchy::new(geometry)),
            (_, false, true) => Model::Plain(Hierarchy::prefetching(geometry)),
            (_, false, false) => Model::Plain(Hierarchy::new(geometry)),
        };
        let is_plain = matches!(model, Model::Plain(_));
        Some(Self {
            options,
            model,
            flat: is_plain.then(|| Flat::new(geometry)),
            tlbs: run.tlbs.as_ref().map(TlbHierarchy::new),
            classifiers: options.miss_causes.then(|| Box::new([geometry.d1, geometry.ll].map(MissClassifier::new))),
            widest: geometry.widest_access(),
            loader: None,
            generation: 0,
            evictions: Vec::new(),
        })
    }

    /// The same contents, for a child process.
    pub fn fork(&self) -> Self {
        Self {
            model: self.model.clone(),
            flat: self.flat.as_ref().map(Flat::without_plans),
            tlbs: self.tlbs.clone(),
            classifiers: self.classifiers.clone(),
            generation: self.generation + 1,
            evictions: Vec::new(),
            ..*self
        }
    }

    /// Forgets what it knows about traces.
    pub fn restart(&mut self) {
        self.flat = self.flat.as_ref().map(Flat::without_plans);
    }

    /// Whether it must be told [who pays](Self::set_loader) for each record, and can take only one at a time.
    pub fn needs_payers(&self) -> bool {
        self.options.line_use
    }

    /// Later accesses are by this instruction, or uncollected.
    pub fn set_loader(&mut self, loader: Option<(Payer, Place)>) {
        self.loader = loader.map(|(payer, place)| Owner { payer, place, generation: self.generation });
    }

    /// Evicts all lines whose use is tracked.
    pub fn flush(&mut self) {
        if let Model::LineUse(caches) = &mut self.model {
            caches.flush(|charge| self.evictions.extend(owned(charge, self.generation)));
        }
    }

    /// The smallest line of any cache, within which an access that has hit will hit again and change nothing.
    /// `None` if every access counts.
    pub fn repeatable_bytes(&self) -> Option<u64> {
        (!self.options.line_use).then_some(1 << self.widest.ilog2())
    }

    /// Simulates records that begin in `batch`, up to the first of [`Kind::Variable`], and at least one unless that
    /// is the first. Returns the unit after the last.
    pub fn simulate(
        &mut self,
        (traces, columns): (&Traces, &Columns),
        units: &[u32],
        batch: Range<usize>,
        charges: &mut Charges,
    ) -> Result<usize, StreamError> {
        if let (Some(flat), Model::Plain(caches)) = (&mut self.flat, &mut self.model) {
            let models = Models { caches, tlbs: self.tlbs.as_mut(), classifiers: self.classifiers.as_deref_mut() };
            return flat.simulate(models, (traces, columns), units, batch, charges);
        }
        let mut at = batch.start;
        while at < batch.end && kind_of(units[at]) != Kind::Variable {
            let record = traces.record(units, at)?;
            self.simulate_record((traces, columns), record, at as u32, charges);
            at = record.end;
        }
        Ok(at)
    }

    fn simulate_record(
        &mut self,
        (traces, columns): (&Traces, &Columns),
        record: Record,
        unit: u32,
        out: &mut Charges,
    ) {
        let path = traces.path(record.exit());
        let mut addresses = record.payload.iter().map(|&units| GuestAddr(word(units)));
        let line_mask = self.repeatable_bytes().map(|bytes| !(bytes - 1));
        let mut fetched_line = None;
        for (index, step) in path.steps.iter().enumerate() {
            let mut charge = |columns: ColumnSet, data| {
                if !columns.is_empty() {
                    out.push(Charge { unit, exit: record.exit() as u32, instruction: index as u16, columns, data });
                }
            };
            if let Some(loader) = &mut self.loader {
                loader.place = path.place(index);
            }
            let address = path.address(index);
            let lines = line_mask.map(|mask| [address, address + u64::from(step.length - 1)].map(|it| it.0 & mask));
            if lines.is_none_or(|[first, last]| (first != last) | (fetched_line != Some(first))) {
                charge(self.access(columns, Side::Fetch, address, step.length), None);
                fetched_line = lines.map(|[_, last]| last);
            }
            for ((side, size), address) in step.accesses().zip(&mut addresses) {
                charge(self.access(columns, side, address, size), Some(address));
            }
        }
    }

    /// Simulates one access, and returns the events that it causes beyond being an access.
    #[inline(always)]
    pub fn access(&mut self, columns: &Columns, side: Side, address: GuestAddr, size: u8) -> ColumnSet {
        let span = Span::new(Address(address.0), size).cut_to(self.widest);
        let (level, wrote_back) = self.serve(side, span);
        let mut events = ColumnSet::EMPTY;
        if level != Level::First {
            events =
                misses(columns, side, level) | if wrote_back { columns.write_backs[side as usize] } else { events };
        }
        if let Some(tlbs) = &mut self.tlbs {
            let translation = if side == Side::Fetch { tlbs.fetch(span) } else { tlbs.data(span) };
            let splits = side != Side::Fetch && self.options.geometry.d1.splits(span);
            events = events
                | tlb_misses(columns, side, translation)
                | if splits { columns.splits } else { ColumnSet::EMPTY };
        }
        if let Some([d1, ll]) = self.classifiers.as_deref_mut() {
            events = events | causes(ll, columns, (side != Side::Fetch).then(|| d1.access(span)), span, level);
        }
        events
    }

    #[inline(always)]
    fn serve(&mut self, side: Side, span: Span) -> (Level, bool) {
        match &mut self.model {
            Model::Plain(caches) if side == Side::Fetch => (caches.fetch(span), false),
            Model::Plain(caches) => (caches.data(span), false),
            Model::WriteBack(caches) => {
                let outcome = match side {
                    Side::Fetch => caches.fetch(span),
                    Side::Read => caches.read(span),
                    Side::Write => caches.write(span),
                };
                (outcome.level, outcome.wrote_back)
            }
            Model::LineUse(caches) => {
                let evicted = |charge| self.evictions.extend(owned(charge, self.generation));
                match side {
                    Side::Fetch => (caches.fetch(span, self.loader, evicted), false),
                    _ => (caches.data(span, self.loader, evicted), false),
                }
            }
        }
    }
}

fn owned(charge: cachemodel::Charge<Option<Owner>>, generation: u32) -> Option<cachemodel::Charge<Owner>> {
    let cachemodel::Charge { owner, level, access_cost, spatial_loss } = charge;
    let owner = owner.filter(|owner| owner.generation == generation)?;
    Some(cachemodel::Charge { owner, level, access_cost, spatial_loss })
}

/// The events of an access that missed the first level.
#[inline]
pub fn misses(columns: &Columns, side: Side, level: Level) -> ColumnSet {
    let beyond =
        |cache: Level, misses: &[ColumnSet; 3]| if level > cache { misses[side as usize] } else { ColumnSet::EMPTY };
    columns.first_misses[side as usize]
        | beyond(Level::Middle, &columns.middle_misses)
        | beyond(Level::Last, &columns.last_misses)
}

#[inline]
fn tlb_misses(columns: &Columns, side: Side, translation: Translation) -> ColumnSet {
    let [itlb, dtlb, stlb] = columns.tlb_misses;
    let first = if side == Side::Fetch { itlb } else { dtlb };
    match translation {
        Translation::First => ColumnSet::EMPTY,
        Translation::Second => first,
        Translation::Walk => first | stlb,
    }
}

/// Why an access was served from `level`, given for data why it would miss D1.
#[inline]
fn causes(ll: &mut MissClassifier, columns: &Columns, first: Option<Cause>, span: Span, level: Level) -> ColumnSet {
    let column = |cause, [cold, capacity, conflict]: [ColumnSet; 3]| match cause {
        Cause::Cold => cold,
        Cause::Capacity => capacity,
        Cause::Conflict => conflict,
    };
    let last = (level >= Level::Last).then(|| ll.access(span));
    match (first, last) {
        (Some(first), Some(last)) if level == Level::Memory => {
            column(first, columns.first_causes) | column(last, columns.last_causes)
        }
        (Some(first), _) if level != Level::First => column(first, columns.first_causes),
        _ => ColumnSet::EMPTY,
    }
}

//! The inner loop, in which rgrind spends most of its time.
//!
//! It takes only records whose slot is ready and whose transfer has been seen before, and pauses at any other. It
//! is compiled once for each [`Mode`].

use super::Collector;
use super::account::Account;
use crate::columns::{
    BRANCH_COLUMNS, CACHE_COLUMNS, CONDITIONAL, Columns, INDIRECT, INSTRUCTIONS, MISPREDICTED, READS, WRITES,
};
use crate::routes::{Passage, Routes};
use crate::run::Shared;
use crate::tallies::Slot;
use crate::traces::{Kind, Path, exit_of, is_rather, kind_of, word, words_of};
use callgraph::{ArcId, Lane, Leading, MAX_EVENTS, Payer};
use std::hint::cold_path;

/// The units of a transfer's record, if it has no addresses.
const SHORT_RECORD: usize = 3;

/// Which copy of the loop runs.
#[derive(Clone, Copy, Debug)]
pub enum Mode {
    /// Only instructions are counted.
    Instructions,
    /// Only the events of plain caches are counted.
    Caches,
    /// Only instructions and branches are counted.
    Branches,
    General,
}

impl Mode {
    pub fn new(shared: &Shared) -> Self {
        let options = &shared.options;
        match (shared.columns.count(), options.caches) {
            _ if options.dump_every_bb.is_some() || options.stacks || options.timeline.is_some() => Self::General,
            (1, _) => Self::Instructions,
            (CACHE_COLUMNS, Some(caches)) if !caches.data => Self::Caches,
            (BRANCH_COLUMNS, None) if options.branch_sim => Self::Branches,
            _ => Self::General,
        }
    }
}

/// What the path to an exit counts, beyond its instructions and accesses.
#[derive(Clone, Copy, Debug, Default)]
pub struct FixedCosts {
    conditional: u16,
    indirect: u16,
    atomic: u16,
    pub blocks: u16,
}

impl FixedCosts {
    pub fn of(path: &Path) -> Self {
        let count = |test: fn(_) -> bool| path.steps.iter().filter(|&&step| test(step)).count() as u16;
        Self {
            conditional: count(|step| step.is_conditional()),
            indirect: count(|step| step.is_indirect()),
            atomic: count(|step| step.is_atomic()),
            blocks: path.blocks() as u16,
        }
    }

    #[inline(always)]
    pub fn add_to(self, totals: &mut [u64], columns: &Columns) {
        columns.conditional[0].add(totals, self.conditional.into());
        columns.indirect[0].add(totals, self.indirect.into());
        columns.bus.add(totals, self.atomic.into());
    }
}

/// Where and why the loop paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// Before a record.
    Uncounted(usize),
    /// In a record that has been counted, but whose transfer is still to be followed.
    Unfollowed(usize),
}

impl Collector {
    /// Consumes records from unit `at`, but never the last that begins in `units`.
    pub(super) fn run_hot(&mut self, units: &[u32], at: usize) -> Pause {
        if self.graph.is_collecting() { self.run_mode::<true>(units, at) } else { self.run_mode::<false>(units, at) }
    }

    fn run_mode<const COLLECTING: bool>(&mut self, units: &[u32], at: usize) -> Pause {
        match (self.mode, self.sifted.is_some()) {
            (Mode::Instructions, _) => self.run::<1, COLLECTING, false>(units, at),
            (Mode::Branches, _) => self.run::<BRANCH_COLUMNS, COLLECTING, false>(units, at),
            (Mode::Caches, true) => self.run::<CACHE_COLUMNS, COLLECTING, true>(units, at),
            (Mode::Caches, false) => self.run::<CACHE_COLUMNS, COLLECTING, false>(units, at),
            (Mode::General, true) => self.run::<0, COLLECTING, true>(units, at),
            (Mode::General, false) => self.run::<0, COLLECTING, false>(units, at),
        }
    }

    #[inline(never)]
    fn run<const EVENTS: usize, const COLLECTING: bool, const SIFTED: bool>(
        &mut self,
        units: &[u32],
        at: usize,
    ) -> Pause {
        let has_addresses = EVENTS == CACHE_COLUMNS && !SIFTED;
        let (layout, is_short) = (self.traces.layout(), EVENTS != 0 && !has_addresses);
        let has_charges = EVENTS != 1 && !(EVENTS == CACHE_COLUMNS && SIFTED);
        let header = if has_addresses { 2 } else { layout.header_units() };
        let sp_from_end = if EVENTS == 0 && layout.arguments { 10 } else { 2 };
        let mut leading: Leading = std::array::from_fn(|column| self.graph.totals_mut()[column]);
        let (before, mut instructions) = (leading[INSTRUCTIONS], leading[INSTRUCTIONS]);
        let (mut rest, mut payer) = (&units[at..], self.graph.payer());
        let (ways, mut next_charge) = (self.tallies.ways(COLLECTING), self.charges.next_unit());
        let fixed_costs = self.fixed_costs.as_deref().unwrap_or_default();
        let books = (&mut self.charges, &mut self.counters, &mut self.data);
        let mut account = Account::new(books, &self.catalog.space, &self.graph);
        let (mut sifted, traces) = (self.sifted.as_mut(), &*self.traces);
        let is_counted = self.graph.in_lane::<EVENTS, _>(
            #[inline(always)]
            |lane| {
                let mut slots = &mut ways[payer.way()][..];
                loop {
                    let Some(&tag) = rest.first() else { return false };
                    // A constant length lets the host run ahead of the tags that it has loaded.
                    let length = if is_short { SHORT_RECORD } else { header + 2 * words_of(tag) };
                    let slot = slots.get_mut(exit_of(tag)).filter(|slot| slot.payer == payer);
                    let (Some(&next), Some(slot)) = (rest.get(length), slot) else {
                        cold_path();
                        return false;
                    };
                    slot.count = slot.count.wrapping_add(1);
                    instructions = instructions.wrapping_add(slot.retired.into());
                    let fixed = || fixed_costs.get(exit_of(tag)).copied().unwrap_or_default();
                    if EVENTS == 0 {
                        self.deadlines.pass_blocks(fixed().blocks.into());
                    }
                    if COLLECTING {
                        leading[INSTRUCTIONS] = instructions;
                        count::<EVENTS>(slot, fixed, &mut leading, lane.totals, &self.shared.columns);
                    }
                    if SIFTED
                        && let Some(sifted) = &mut sifted
                        && let Some(need) = sifted.pass(exit_of(tag))
                    {
                        cold_path();
                        account.serve((sifted, traces), (payer, exit_of(tag)), need, lane.totals);
                    }
                    if kind_of(tag) == Kind::Plain {
                        rest = &rest[if is_short { 1 } else { length }..];
                        continue;
                    }
                    // Charges can wait until the payer is about to change.
                    let end = units.len() - rest.len() + length;
                    if has_charges && next_charge < end {
                        next_charge = account.settle(end, payer, lane.totals);
                    }
                    let Some(&sp) = rest.get(length.wrapping_sub(sp_from_end)..).and_then(<[u32]>::first_chunk) else {
                        return true;
                    };
                    match EVENTS {
                        0 => lane.totals[INSTRUCTIONS] = leading[INSTRUCTIONS],
                        BRANCH_COLUMNS => leading[MISPREDICTED] = lane.totals[MISPREDICTED],
                        _ => {}
                    }
                    let passage = Passage { payer, tag, next };
                    let Some(next_payer) = follow(lane, &self.routes, passage, slot.arc, word(sp), leading) else {
                        cold_path();
                        return true;
                    };
                    // A branch, so that the next record's store need not wait for this one's loads.
                    if next_payer.way() != payer.way() {
                        cold_path();
                        slots = &mut ways[next_payer.way()][..];
                    }
                    (payer, rest) = (next_payer, &rest[length..]);
                }
            },
        );
        let (held, at) = (held_totals(EVENTS), units.len() - rest.len());
        self.graph.totals_mut()[..held].copy_from_slice(&leading[..held]);
        self.executed += instructions.wrapping_sub(before);
        self.settle(at);
        if is_counted { Pause::Unfollowed(at) } else { Pause::Uncounted(at) }
    }
}

/// How many of the first totals the loop keeps to itself while it runs.
const fn held_totals(events: usize) -> usize {
    match events {
        CACHE_COLUMNS => 3,
        BRANCH_COLUMNS => 2,
        _ => 1,
    }
}

/// Adds what a record counts for certain, beyond its instructions.
#[inline(always)]
fn count<const EVENTS: usize>(
    slot: &Slot,
    fixed: impl FnOnce() -> FixedCosts,
    leading: &mut Leading,
    totals: &mut [u64; MAX_EVENTS],
    columns: &Columns,
) {
    match EVENTS {
        1 => {}
        CACHE_COLUMNS => {
            leading[READS] += u64::from(slot.reads);
            leading[WRITES] += u64::from(slot.writes);
        }
        BRANCH_COLUMNS => {
            let fixed = fixed();
            leading[CONDITIONAL] += u64::from(fixed.conditional);
            totals[INDIRECT] += u64::from(fixed.indirect);
        }
        _ => {
            totals[READS] += u64::from(slot.reads);
            totals[WRITES] += u64::from(slot.writes);
            fixed().add_to(totals, columns);
        }
    }
}

/// Returns the next payer, unless the transfer is one for the general path. `direct` is the arc in its slot.
#[inline(always)]
fn follow<const EVENTS: usize>(
    lane: &mut Lane<'_, EVENTS>,
    routes: &Routes,
    passage: Passage,
    direct: ArcId,
    sp: u64,
    leading: Leading,
) -> Option<Payer> {
    let Passage { payer, tag, .. } = passage;
    let (arc, end) = if is_rather(tag, Kind::Call, Kind::TailCall) {
        if is_rather(tag, Kind::Call, Kind::Return) {
            (direct, lane.end_of_call(sp, false)?)
        } else if is_rather(tag, Kind::Return, Kind::Examine) {
            return lane.close(sp, leading);
        } else {
            return lane.survives(sp).then_some(payer);
        }
    } else if is_rather(tag, Kind::TailCall, Kind::IndirectCall) {
        (direct, lane.end_of_call(sp, true)?)
    } else {
        match routes.find(passage)? {
            ArcId::NONE => return lane.survives(sp).then_some(payer),
            arc => (arc, lane.end_of_call(sp, is_rather(tag, Kind::IndirectJump, Kind::IndirectCall))?),
        }
    };
    lane.open(arc, end, leading)
}

//! The inner loop, in which rgrind spends most of its time.
//!
//! It takes only records whose slot is ready and whose transfer has been seen before, and pauses at any other. It
//! is compiled once for each [`Mode`].

use super::Collector;
use super::account::{Account, account};
use super::records::Deadlines;
use crate::columns::{
    BRANCH_COLUMNS, CACHE_COLUMNS, CONDITIONAL, Columns, INDIRECT, INSTRUCTIONS, MISPREDICTED, READS, WRITES,
};
use crate::routes::{Passage, Table};
use crate::run::Shared;
use crate::tallies::{Slot, Ways};
use crate::traces::{Kind, Path, exit_of, is_rather, kind_of, word, words_of};
use crate::wide::{prefetch, widely};
use callgraph::{ArcId, Lane, Leading, MAX_EVENTS, Payer, Top};
use events::Layout;
use std::hint::cold_path;

/// The units of a transfer's record, if it has no addresses.
const SHORT_RECORD: usize = 3;

/// The loop takes a record only if it can see so many units past the first.
pub const LOOK_AHEAD: usize = SHORT_RECORD;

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
            _ if options.separate_recs > 2 || !options.separate_recs_of.is_empty() => Self::General,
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
        match self.mode {
            Mode::Instructions => self.run::<1, COLLECTING, true>(units, at),
            Mode::Branches => self.run::<BRANCH_COLUMNS, COLLECTING, true>(units, at),
            Mode::Caches if self.sifted.is_some() => self.run::<CACHE_COLUMNS, COLLECTING, true>(units, at),
            Mode::Caches => self.run::<CACHE_COLUMNS, COLLECTING, false>(units, at),
            Mode::General => self.run::<0, COLLECTING, false>(units, at),
        }
    }

    fn run<const EVENTS: usize, const COLLECTING: bool, const SHORT: bool>(
        &mut self,
        units: &[u32],
        at: usize,
    ) -> Pause {
        let leading: Leading = std::array::from_fn(|column| self.graph.totals_mut()[column]);
        let account = account!(self, units);
        let mut run = Run {
            rest: &units[at..],
            is_counted: false,
            to_upcoming: self.upcoming.map_or(0, |upcoming| upcoming.addr().wrapping_sub(units.as_ptr().addr())),
            payer: self.graph.payer(),
            leading,
            instructions: leading[INSTRUCTIONS],
            left_at_charge: units.len().saturating_sub(account.next_unit()),
            layout: self.traces.layout(),
            ways: self.tallies.ways(COLLECTING),
            routes: self.routes.table(),
            fixed_costs: self.fixed_costs.as_deref().unwrap_or_default(),
            deadlines: &mut self.deadlines,
            account,
        };
        self.graph.in_lane::<EVENTS, _>(|lane| widely!(self.host, run.go::<EVENTS, COLLECTING, SHORT>(lane)));
        let (held, at, is_counted) = (held_totals(EVENTS), units.len() - run.rest.len(), run.is_counted);
        self.graph.totals_mut()[..held].copy_from_slice(&run.leading[..held]);
        self.executed += run.instructions.wrapping_sub(leading[INSTRUCTIONS]);
        self.settle(units, at + usize::from(is_counted));
        if is_counted { Pause::Unfollowed(at) } else { Pause::Uncounted(at) }
    }
}

/// All that the loop reads and leaves behind. With nothing else to keep across it, the host has registers enough.
struct Run<'a> {
    rest: &'a [u32],
    /// Whether the first record of `rest` has been counted.
    is_counted: bool,
    /// The bytes from a unit to its counterpart among those that come next.
    to_upcoming: usize,
    payer: Payer,
    leading: Leading,
    /// The first of `leading`, as if all were collected.
    instructions: u64,
    /// The length of `rest` at the record of the next charge.
    left_at_charge: usize,
    layout: Layout,
    ways: &'a mut Ways,
    routes: Table<'a>,
    fixed_costs: &'a [FixedCosts],
    deadlines: &'a mut Deadlines,
    account: Account<'a>,
}

impl Run<'_> {
    /// With `SHORT`, a record is a tag and perhaps a stack pointer.
    #[inline(always)]
    fn go<const EVENTS: usize, const COLLECTING: bool, const SHORT: bool>(&mut self, lane: &mut Lane<'_, EVENTS>) {
        let header = if EVENTS == CACHE_COLUMNS { 2 } else { self.layout.header_units() };
        let sp_from_end = if !SHORT && self.layout.arguments { 10 } else { 2 };
        let Self { mut rest, mut payer, mut leading, mut instructions, .. } = *self;
        let (mut slots, mut top) = (&mut self.ways[payer.way()][..], lane.top);
        while let &[tag, _, _, _, ..] = rest {
            // A constant length lets the host run ahead of the tags that it has loaded.
            let length = if SHORT { SHORT_RECORD } else { header + 2 * words_of(tag) };
            let Some(slot) = slots.get_mut(exit_of(tag)) else { break };
            if slot.payer != payer || length >= rest.len() {
                cold_path();
                break;
            }
            slot.count = slot.count.wrapping_add(1);
            instructions = instructions.wrapping_add(slot.retired.into());
            let fixed = || self.fixed_costs.get(exit_of(tag)).copied().unwrap_or_default();
            if EVENTS == 0 {
                self.deadlines.pass_blocks(fixed().blocks.into());
            }
            if COLLECTING {
                leading[INSTRUCTIONS] = instructions;
                count::<EVENTS>(slot, fixed, &mut leading, lane.totals, self.account.columns);
            }
            if kind_of(tag) == Kind::Plain {
                rest = &rest[if SHORT { 1 } else { length }..];
                continue;
            }
            prefetch(rest.as_ptr().wrapping_byte_add(self.to_upcoming));
            // Charges can wait until the payer is about to change.
            if EVENTS != 1 && rest.len() <= self.left_at_charge {
                cold_path();
                let all = self.account.units.len();
                self.left_at_charge = all.saturating_sub(self.account.settle(all - rest.len() + 1, payer, lane.totals));
            }
            match EVENTS {
                0 => lane.totals[INSTRUCTIONS] = leading[INSTRUCTIONS],
                BRANCH_COLUMNS => leading[MISPREDICTED] = lane.totals[MISPREDICTED],
                _ => {}
            }
            let sp = rest.get(length.wrapping_sub(sp_from_end)..).and_then(<[u32]>::first_chunk);
            let route = || self.routes.find(Passage { payer, tag, next: rest[length] });
            let next = sp.and_then(
                #[inline(always)]
                |sp| follow(lane, &mut top, tag, (route, slot), (payer, sp), leading),
            );
            let Some(next_payer) = next else {
                cold_path();
                self.is_counted = true;
                break;
            };
            // A branch, so that the next record's store need not wait for this one's loads.
            if !next_payer.shares_way(payer) {
                cold_path();
                slots = &mut self.ways[next_payer.way()][..];
            }
            (payer, rest) = (next_payer, &rest[length..]);
        }
        (self.rest, self.instructions, lane.top) = (rest, instructions, top);
        self.leading[..held_totals(EVENTS)].copy_from_slice(&leading[..held_totals(EVENTS)]);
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

/// Returns the next payer, unless the transfer is one for the general path. `route` finds the arc of an indirect
/// transfer; that of a direct one is in its slot.
#[inline(always)]
fn follow<const EVENTS: usize>(
    lane: &mut Lane<'_, EVENTS>,
    top: &mut Top,
    tag: u32,
    (route, slot): (impl FnOnce() -> Option<ArcId>, &Slot),
    (payer, sp): (Payer, &[u32; 2]),
    leading: Leading,
) -> Option<Payer> {
    if is_rather(tag, Kind::Call, Kind::TailCall) {
        if is_rather(tag, Kind::Call, Kind::Return) {
            lane.open(top, slot.arc, word(*sp), false, leading)
        } else if is_rather(tag, Kind::Return, Kind::Examine) {
            lane.close(top, word(*sp), leading)
        } else {
            lane.survives(*top, word(*sp)).then_some(payer)
        }
    } else if is_rather(tag, Kind::TailCall, Kind::IndirectCall) {
        lane.open(top, slot.arc, word(*sp), true, leading)
    } else if is_rather(tag, Kind::IndirectCall, Kind::IndirectJump) {
        lane.open(top, route()?, word(*sp), false, leading)
    } else {
        match route()? {
            ArcId::NONE => lane.survives(*top, word(*sp)).then_some(payer),
            arc => lane.open(top, arc, word(*sp), true, leading),
        }
    }
}

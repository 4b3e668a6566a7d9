//! The inner loop, in which rgrind spends most of its time.
//!
//! It takes only records whose slot is ready and whose transfer has been seen before, and pauses at any other. It
//! is compiled once for each [`Mode`].

use super::Collector;
use super::account::Account;
use crate::columns::{CACHE_COLUMNS, Columns, INSTRUCTIONS, READS, WRITES};
use crate::routes::{Passage, Routes};
use crate::run::Shared;
use crate::traces::{Kind, Path, exit_of, is_rather, kind_of, word, words_of};
use callgraph::{ArcId, Lane, Leading, Payer};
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
    General,
}

impl Mode {
    pub fn new(shared: &Shared, has_fixed_costs: bool) -> Self {
        let options = &shared.options;
        match (shared.columns.count(), options.caches) {
            _ if has_fixed_costs || options.stacks || options.timeline.is_some() => Self::General,
            (1, _) => Self::Instructions,
            (CACHE_COLUMNS, Some(caches)) if !caches.data => Self::Caches,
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
        match (self.mode, self.graph.is_collecting()) {
            (Mode::Instructions, true) => self.run::<1, true>(units, at),
            (Mode::Instructions, false) => self.run::<1, false>(units, at),
            (Mode::Caches, true) => self.run::<CACHE_COLUMNS, true>(units, at),
            (Mode::Caches, false) => self.run::<CACHE_COLUMNS, false>(units, at),
            (Mode::General, true) => self.run::<0, true>(units, at),
            (Mode::General, false) => self.run::<0, false>(units, at),
        }
    }

    #[inline(never)]
    fn run<const EVENTS: usize, const COLLECTING: bool>(&mut self, units: &[u32], at: usize) -> Pause {
        let layout = self.traces.layout();
        let header = if EVENTS == CACHE_COLUMNS { 2 } else { layout.header_units() };
        let sp_from_end = if EVENTS == 0 && layout.arguments { 10 } else { 2 };
        let [before, mut reads, mut writes] = [INSTRUCTIONS, READS, WRITES].map(|it| self.graph.totals_mut()[it]);
        let (mut rest, mut instructions, mut payer) = (&units[at..], before, self.graph.payer());
        let (ways, mut next_charge) = (self.tallies.ways(COLLECTING), self.charges.next_unit());
        let books = (&mut self.charges, &mut self.counters, &mut self.data);
        let mut account = Account::new(books, &self.catalog.space, &self.graph);
        let is_counted = self.graph.in_lane::<EVENTS, _>(
            #[inline(always)]
            |lane| {
                let mut slots = &mut ways[payer.way()][..];
                loop {
                    let Some(&tag) = rest.first() else { return false };
                    // A constant length lets the host run ahead of the tags that it has loaded.
                    let length = if EVENTS == 1 { SHORT_RECORD } else { header + 2 * words_of(tag) };
                    let (Some(&next), Some(slot)) = (rest.get(length), slots.get_mut(exit_of(tag))) else {
                        cold_path();
                        return false;
                    };
                    if slot.payer != payer {
                        cold_path();
                        return false;
                    }
                    slot.count = slot.count.wrapping_add(1);
                    instructions = instructions.wrapping_add(slot.retired.into());
                    if EVENTS != 1 && COLLECTING {
                        (reads, writes) = (reads + u64::from(slot.reads), writes + u64::from(slot.writes));
                    }
                    if let Some(fixed) =
                        self.fixed_costs.as_ref().filter(|_| EVENTS == 0).and_then(|it| it.get(exit_of(tag)))
                    {
                        self.deadlines.pass_blocks(fixed.blocks.into());
                        if COLLECTING {
                            fixed.add_to(lane.totals, &self.shared.columns);
                        }
                    }
                    if EVENTS == 0 && layout.addresses && COLLECTING {
                        (lane.totals[READS], lane.totals[WRITES]) = (reads, writes);
                    }
                    if kind_of(tag) == Kind::Plain {
                        rest = &rest[if EVENTS == 1 { 1 } else { length }..];
                        continue;
                    }
                    // Charges can wait until the payer is about to change.
                    let end = units.len() - rest.len() + length;
                    if EVENTS != 1 && next_charge < end {
                        next_charge = account.settle(end, payer, lane.totals);
                    }
                    let Some(&sp) = rest.get(length.wrapping_sub(sp_from_end)..).and_then(<[u32]>::first_chunk) else {
                        return true;
                    };
                    let leading = [if COLLECTING { instructions } else { before }, reads, writes];
                    if EVENTS == 0 {
                        lane.totals[INSTRUCTIONS] = leading[0];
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
        let (totals, at) = (self.graph.totals_mut(), units.len() - rest.len());
        if COLLECTING {
            totals[INSTRUCTIONS] = instructions;
            if layout.addresses {
                (totals[READS], totals[WRITES]) = (reads, writes);
            }
        }
        self.executed += instructions.wrapping_sub(before);
        self.settle(at);
        if is_counted { Pause::Unfollowed(at) } else { Pause::Uncounted(at) }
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

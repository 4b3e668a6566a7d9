//! The inner loop, in which rgrind spends most of its time.
//!
//! It takes only records whose slot is ready and whose transfer has been seen before, and pauses at any other. It
//! is compiled once for each [`Mode`].

use super::Collector;
use crate::columns::{CACHE_COLUMNS, Columns, INSTRUCTIONS, READS, WRITES};
use crate::routes::Passage;
use crate::run::Shared;
use crate::traces::{Kind, Path, exit_of, is_rather, kind_of, word, words_of};
use callgraph::{ArcId, Leading};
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
    /// At its stop, after a record with this tag.
    Finished { end: usize, last_tag: u32 },
    /// Before a record.
    Uncounted(usize),
    /// In a record that has been counted, but whose transfer is still to be followed.
    Unfollowed(usize),
}

impl Collector {
    /// Consumes records from unit `at` until one begins at `stop` or later. Those that begin before `known` may be
    /// looked at.
    pub(super) fn run_hot(&mut self, units: &[u32], at: usize, stop: usize, known: usize) -> Pause {
        match self.mode {
            Mode::Instructions => self.run::<1>(units, at, stop, known),
            Mode::Caches => self.run::<CACHE_COLUMNS>(units, at, stop, known),
            Mode::General => self.run::<0>(units, at, stop, known),
        }
    }

    #[inline(never)]
    fn run<const EVENTS: usize>(&mut self, units: &[u32], mut at: usize, stop: usize, known: usize) -> Pause {
        let Self { graph, tallies, routes, traces, .. } = self;
        let header = if EVENTS == CACHE_COLUMNS { 2 } else { traces.layout().header_units() };
        let words_after_sp = if EVENTS == 0 && traces.layout().arguments { 4 } else { 0 };
        // One test of length then serves for a short record and the tag after it.
        let starts = &units[..units.len().min(stop + SHORT_RECORD)];
        let collecting = graph.is_collecting();
        let [before, mut reads, mut writes] = [INSTRUCTIONS, READS, WRITES].map(|column| graph.totals_mut()[column]);
        let (mut instructions, mut last_tag, mut next_charge) = (0, 0, self.charges.next_unit());
        let collected = |instructions: u64| before.wrapping_add(instructions & u64::from(collecting).wrapping_neg());
        let (mut payer, ways) = (graph.payer(), tallies.ways(collecting));
        let mut slots = &mut ways[payer.way()][..];
        let is_counted = loop {
            let Some(&[tag, short @ ..]) = starts.get(at..at + SHORT_RECORD + 1).and_then(<[u32]>::as_array::<4>) else {
                break false;
            };
            let Some(slot) = slots.get_mut(exit_of(tag)).filter(|slot| slot.payer == payer) else {
                cold_path();
                break false;
            };
            // Constant lengths let the host run ahead of the tags that it has loaded.
            let end = if EVENTS == 1 { at + SHORT_RECORD } else { at + header + 2 * words_of(tag) };
            if EVENTS != 1 && end > units.len() {
                cold_path();
                break false;
            }
            last_tag = tag;
            slot.count = slot.count.wrapping_add(1);
            instructions += u64::from(slot.retired);
            if EVENTS == CACHE_COLUMNS {
                (reads, writes) = (reads + u64::from(slot.reads), writes + u64::from(slot.writes));
            } else if EVENTS == 0 {
                let totals = graph.totals_mut();
                totals[READS] += u64::from(slot.reads);
                totals[WRITES] += u64::from(slot.writes);
                if let Some(&fixed) = self.fixed_costs.as_ref().and_then(|it| it.get(exit_of(tag))) {
                    self.deadlines.pass_blocks(fixed.blocks.into());
                    if collecting {
                        fixed.add_to(totals, &self.shared.columns);
                    }
                }
            }
            if kind_of(tag) == Kind::Plain {
                at = if EVENTS == 1 { at + 1 } else { end };
                continue;
            }
            // Charges can wait until the payer is about to change.
            if EVENTS != 1 && next_charge < end {
                let (ledger, data, space) = (&mut self.ledger, self.data.as_mut(), &self.catalog.space);
                let mut books = super::records::Account { graph, ledger, data, space };
                next_charge = books.settle(&mut self.charges, end, traces);
            }
            let sp = match EVENTS {
                1 => word([short[0], short[1]]),
                _ => match units[..end].get(end.wrapping_sub(2 + 2 * words_after_sp)..).and_then(<[u32]>::first_chunk) {
                    Some(&sp) => word(sp),
                    None => break true,
                },
            };
            let leading: Leading = [collected(instructions), reads, writes];
            if EVENTS == 0 {
                graph.totals_mut()[INSTRUCTIONS] = leading[0];
            }
            let next_payer = if is_rather(tag, Kind::Call, Kind::TailCall) {
                if is_rather(tag, Kind::Call, Kind::Return) {
                    graph.try_call::<EVENTS>(slot.arc, sp, leading)
                } else if is_rather(tag, Kind::Return, Kind::Examine) {
                    graph.try_return::<EVENTS>(sp, leading)
                } else {
                    graph.survives(sp).then_some(payer)
                }
            } else if is_rather(tag, Kind::TailCall, Kind::IndirectCall) {
                graph.try_tail_call::<EVENTS>(slot.arc, sp, leading)
            } else if end < known {
                let next = if EVENTS == 1 { short[2] } else { units[end] };
                match routes.find(Passage { payer, tag, next }, graph, traces) {
                    None => None,
                    Some(arc) if is_rather(tag, Kind::IndirectCall, Kind::IndirectJump) => {
                        graph.try_call::<EVENTS>(arc, sp, leading)
                    }
                    Some(ArcId::NONE) => graph.survives(sp).then_some(payer),
                    Some(arc) => graph.try_tail_call::<EVENTS>(arc, sp, leading),
                }
            } else {
                None
            };
            let Some(next_payer) = next_payer else {
                cold_path();
                break true;
            };
            (payer, at) = (next_payer, end);
            slots = &mut ways[payer.way()][..];
        };
        graph.totals_mut()[INSTRUCTIONS] = collected(instructions);
        if EVENTS == CACHE_COLUMNS {
            (graph.totals_mut()[READS], graph.totals_mut()[WRITES]) = (reads, writes);
        }
        self.executed += instructions;
        self.settle(at);
        match is_counted {
            true => Pause::Unfollowed(at),
            false if at < stop => Pause::Uncounted(at),
            false => Pause::Finished { end: at, last_tag },
        }
    }
}

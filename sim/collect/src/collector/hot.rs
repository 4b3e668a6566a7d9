//! The inner loop, in which rgrind spends most of its time.
//!
//! It takes only records whose slot is ready and whose transfer has been seen before, and pauses at any other. It
//! is compiled once for each [`Mode`].

use super::Collector;
use crate::columns::{CACHE_COLUMNS, Columns, INSTRUCTIONS, READS, WRITES};
use crate::run::Shared;
use crate::traces::{Kind, Path, Traces, exit_of, kind_of, word, words_of};
use callgraph::{ArcId, Graph, Payer};
use std::hint::cold_path;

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
        let (tags, layout) = (&units[..stop], self.traces.layout());
        let header = if EVENTS == CACHE_COLUMNS { 2 } else { layout.header_units() };
        let units_after_sp = if EVENTS == 0 && layout.arguments { 8 } else { 0 };
        let collecting = self.graph.is_collecting();
        let (before, collected_mask) = (self.graph.totals_mut()[INSTRUCTIONS], u64::from(collecting).wrapping_neg());
        let (mut instructions, mut last_tag, mut next_charge) = (0, 0, self.charges.next_unit());
        let mut payer = self.graph.payer();
        let mut slots = &mut self.tallies.ways(collecting)[payer.way()][..];
        let pause = loop {
            let Some(&tag) = tags.get(at) else { break Pause::Finished { end: at, last_tag } };
            last_tag = tag;
            let Some(slot) = slots.get_mut(exit_of(tag)).filter(|slot| slot.payer == payer) else {
                cold_path();
                break Pause::Uncounted(at);
            };
            let kind = kind_of(tag);
            // Constant lengths let the host run ahead of the tags that it has loaded.
            let end = match kind {
                Kind::Plain if EVENTS == 1 => {
                    slot.count = slot.count.wrapping_add(1);
                    instructions += u64::from(slot.retired);
                    at += 1;
                    continue;
                }
                _ if EVENTS == 1 => at + 3,
                _ => at + header + 2 * words_of(tag),
            };
            let Some(record) = units.get(..end) else { break Pause::Uncounted(at) };
            slot.count = slot.count.wrapping_add(1);
            instructions += u64::from(slot.retired);
            if EVENTS != 1 {
                let totals = self.graph.totals_mut();
                totals[READS] += u64::from(slot.reads);
                totals[WRITES] += u64::from(slot.writes);
                if let Some(&fixed) =
                    self.fixed_costs.as_ref().filter(|_| EVENTS == 0).and_then(|it| it.get(exit_of(tag)))
                {
                    self.deadlines.pass_blocks(fixed.blocks.into());
                    if collecting {
                        fixed.add_to(totals, &self.shared.columns);
                    }
                }
                if kind == Kind::Plain {
                    at = end;
                    continue;
                }
                // Charges can wait until the payer is about to change.
                if next_charge < end {
                    let (ledger, data, space) = (&mut self.ledger, self.data.as_mut(), &self.catalog.space);
                    let mut books = super::records::Account { graph: &mut self.graph, ledger, data, space };
                    next_charge = books.settle(&mut self.charges, end, &self.traces);
                }
            }
            let Some(&sp) = record.get(..end.wrapping_sub(units_after_sp)).and_then(<[u32]>::last_chunk) else {
                break Pause::Unfollowed(at);
            };
            self.graph.totals_mut()[INSTRUCTIONS] = before.wrapping_add(instructions & collected_mask);
            let next = || units[..known].get(end).copied();
            let hop = Transfer { tag, sp: word(sp), payer };
            let Some(next_payer) = hop.follow::<EVENTS>(&mut self.graph, &self.traces, &mut slot.arc, next) else {
                cold_path();
                break Pause::Unfollowed(at);
            };
            (payer, at) = (next_payer, end);
            slots = &mut self.tallies.ways(collecting)[payer.way()][..];
        };
        self.graph.totals_mut()[INSTRUCTIONS] = before.wrapping_add(instructions & collected_mask);
        self.executed += instructions;
        self.settle(at);
        pause
    }
}

#[derive(Clone, Copy)]
struct Transfer {
    tag: u32,
    sp: u64,
    payer: Payer,
}

impl Transfer {
    /// Returns the next payer, unless the transfer is one for the general path. `next` gives the next tag.
    #[inline(always)]
    fn follow<const EVENTS: usize>(
        self,
        graph: &mut Graph,
        traces: &Traces,
        arc: &mut ArcId,
        next: impl FnOnce() -> Option<u32>,
    ) -> Option<Payer> {
        let Self { tag, sp, payer } = self;
        let kind = kind_of(tag);
        if kind == Kind::Return {
            return graph.try_return::<EVENTS>(sp);
        }
        if kind == Kind::Call {
            return graph.try_call::<EVENTS>(*arc, sp);
        }
        match kind {
            Kind::Examine => return graph.survives(sp).then_some(payer),
            Kind::TailCall => {}
            Kind::IndirectCall | Kind::IndirectJump => {
                let next = next()?;
                if kind == Kind::IndirectJump && traces.stays_home(tag, next) {
                    return graph.survives(sp).then_some(payer);
                }
                let target = traces.start_of(next)?.place;
                if !graph.leads_to(*arc, target) {
                    *arc = other_arc(graph, traces, tag, target)?;
                }
            }
            _ => return None,
        }
        if kind == Kind::IndirectCall {
            graph.try_call::<EVENTS>(*arc, sp)
        } else {
            graph.try_tail_call::<EVENTS>(*arc, sp)
        }
    }
}

#[inline(never)]
fn other_arc(graph: &mut Graph, traces: &Traces, tag: u32, target: callgraph::Place) -> Option<ArcId> {
    let path = traces.path(exit_of(tag));
    graph.known_arc(path.place(path.last()), target)
}

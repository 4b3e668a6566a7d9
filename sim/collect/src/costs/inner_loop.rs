//! The inner loop, in which rgrind spends most of its time.
//!
//! It takes only records whose slot is ready and whose transfer has been seen before, and pauses at any other. It
//! is compiled once for each [`Mode`]. A new model needs no change here, since its events select [`Mode::General`].

use super::attribution::Costs;
use super::exits::{Slot, Ways};
use super::fixed::{FixedColumns, PathCosts, READS, WRITES};
use super::progress::Progress;
use super::sites::Payment;
use super::targets::{IndirectTransfer, Targets};
use crate::code::{Kind, Setup, exit_of, is_rather, kind_of, word, words_of};
use crate::columns::{Columns, INSTRUCTIONS};
use crate::models::{Charges, Listeners};
use crate::simd::{prefetch, with_simd};
use callgraph::memory::HEAP_EVENTS;
use callgraph::{ArcId, FastPath, Graph, Leading, MAX_EVENTS, Payer, Top};
use events::Layout;
use std::hint::cold_path;

/// The events of [`Mode::Caches`].
const CACHE_EVENTS: &[&str] = &["Ir", "Dr", "Dw", "I1mr", "D1mr", "D1mw", "ILmr", "DLmr", "DLmw"];
const CACHE_COLUMNS: usize = CACHE_EVENTS.len();
/// The events of [`Mode::Branches`], and the columns of three of them.
const BRANCH_EVENTS: &[&str] = &["Ir", "Bc", "Bcm", "Bi", "Bim"];
const BRANCH_COLUMNS: usize = BRANCH_EVENTS.len();
const CONDITIONAL: usize = 1;
const MISPREDICTED: usize = 2;
const INDIRECT: usize = 3;

/// The events of [`Mode::Cycles`].
const CYCLE_EVENTS: &[&str] = &["Ir", "Cy", "CyIssue", "CyChain", "CyMemory", "CyBranch", "CyFetch"];
const CYCLE_COLUMNS: usize = CYCLE_EVENTS.len();

/// The units of a transfer's record, if it has no addresses.
const SHORT_RECORD: usize = 3;

/// The same with a result, and with arguments. See [`events::Carried`].
const RESULT_RECORD: usize = 5;
const ARGUMENTS_RECORD: usize = 11;

// What records can have beside a tag and a stack pointer.
const NOTHING: u8 = 0;
const REGISTERS: u8 = 1;
const ANYTHING: u8 = 2;

/// The loop takes a record only if it can see so many units past the first.
pub const LOOK_AHEAD: usize = SHORT_RECORD;

/// Which copy of the loop runs.
#[derive(Clone, Copy, Debug)]
enum Mode {
    /// Only instructions are counted, apart from the heap's events, which no running total holds.
    Instructions,
    /// Only the events of plain caches are counted.
    Caches,
    /// Only instructions and branches are counted.
    Branches,
    /// Only instructions and cycles are counted.
    Cycles,
    General,
}

/// Where and why the loop paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// Before a record.
    Uncounted(usize),
    /// In a record that has been counted, but whose transfer is still to be followed.
    Unfollowed(usize),
}

/// The records that the loop may read.
pub struct Stream<'a> {
    pub units: &'a [u32],
    /// The unit of the first.
    pub at: usize,
    pub layout: Layout,
    /// See [`events::Observer::foresee`].
    pub upcoming: Option<*const u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct InnerLoop {
    mode: Mode,
    /// The units from a stack pointer to the end of its record.
    sp_from_end: usize,
    simd: fearless_simd::Level,
}

impl InnerLoop {
    pub fn new(setup: &Setup, columns: &Columns) -> Self {
        let (options, sp_from_end) = (&setup.options, if setup.has_usual_registers() { 10 } else { 2 });
        let has_deadlines = options.dump_every_bb.is_some() || options.timeline.is_some();
        let has_deep_contexts = options.stacks || options.separate_recs > 2 || !options.separate_recs_of.is_empty();
        let mode = match columns {
            _ if has_deadlines || has_deep_contexts => Mode::General,
            _ if columns.count() == 1 || columns.are(&[&["Ir"][..], &HEAP_EVENTS].concat()) => Mode::Instructions,
            _ if columns.are(CYCLE_EVENTS) => Mode::Cycles,
            _ if columns.are(CACHE_EVENTS) => Mode::Caches,
            _ if columns.are(BRANCH_EVENTS) => Mode::Branches,
            _ => Mode::General,
        };
        Self { mode, sp_from_end, simd: fearless_simd::Level::new() }
    }

    /// Consumes records and pays their charges, but never the last record that begins in the stream.
    pub fn run<'a>(
        self,
        Stream { units, at, layout, upcoming }: Stream<'a>,
        costs: &'a mut Costs,
        progress: &'a mut Progress,
        charges: &'a mut Charges,
        listeners: Listeners<'a>,
    ) -> Pause {
        let (collecting, graph) = (costs.graph.is_collecting(), &mut costs.graph);
        let leading: Leading = std::array::from_fn(|column| graph.totals_mut()[column]);
        let payment = Payment::new(graph, &mut costs.sites, charges, listeners);
        let mut run = Run {
            rest: &units[at..],
            is_counted: false,
            to_upcoming: upcoming.map_or(0, |upcoming| upcoming.addr().wrapping_sub(units.as_ptr().addr())),
            payer: graph.payer(),
            leading,
            instructions: leading[INSTRUCTIONS],
            left_at_charge: units.len().saturating_sub(payment.next_unit()),
            all_units: units.len(),
            layout,
            sp_from_end: self.sp_from_end,
            ways: costs.exits.ways(collecting),
            targets: costs.targets.table(),
            path_costs: costs.path_costs.as_deref().unwrap_or_default(),
            fixed: &costs.fixed,
            progress,
            payment,
        };
        if collecting {
            self.dispatch::<true>(&mut run, graph)
        } else {
            self.dispatch::<false>(&mut run, graph)
        }
        run.progress.executed += run.instructions.wrapping_sub(leading[INSTRUCTIONS]);
        let at = units.len() - run.rest.len();
        if run.payment.next_unit() < at + usize::from(run.is_counted) {
            run.payment.pay_before(at + usize::from(run.is_counted), graph.payer(), graph.totals_mut());
        }
        if run.is_counted { Pause::Unfollowed(at) } else { Pause::Uncounted(at) }
    }

    fn dispatch<const COLLECTING: bool>(self, run: &mut Run<'_>, graph: &mut Graph) {
        let Layout { addresses, arguments, .. } = run.layout;
        match (self.mode, addresses, arguments) {
            (Mode::Instructions, false, false) => self.run_copy::<1, COLLECTING, NOTHING>(run, graph),
            (Mode::Instructions, false, true) if self.sp_from_end == 2 => {
                self.run_copy::<1, COLLECTING, REGISTERS>(run, graph)
            }
            (Mode::Instructions, ..) => self.run_copy::<1, COLLECTING, ANYTHING>(run, graph),
            (Mode::Cycles, ..) => self.run_copy::<CYCLE_COLUMNS, COLLECTING, ANYTHING>(run, graph),
            (Mode::Branches, false, false) => self.run_copy::<BRANCH_COLUMNS, COLLECTING, NOTHING>(run, graph),
            (Mode::Caches, false, false) => self.run_copy::<CACHE_COLUMNS, COLLECTING, NOTHING>(run, graph),
            (Mode::Caches, true, false) => self.run_copy::<CACHE_COLUMNS, COLLECTING, ANYTHING>(run, graph),
            _ => self.run_copy::<0, COLLECTING, ANYTHING>(run, graph),
        }
    }

    fn run_copy<const EVENTS: usize, const COLLECTING: bool, const MORE: u8>(
        self,
        run: &mut Run<'_>,
        graph: &mut Graph,
    ) {
        graph.with_fast_path::<EVENTS, _>(|fast_path| {
            with_simd!(self.simd, run.go::<EVENTS, COLLECTING, MORE>(fast_path))
        });
        graph.totals_mut()[..held_totals(EVENTS)].copy_from_slice(&run.leading[..held_totals(EVENTS)]);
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
    /// The length of `rest` at unit 0.
    all_units: usize,
    layout: Layout,
    sp_from_end: usize,
    ways: &'a mut Ways,
    targets: Targets<'a>,
    path_costs: &'a [PathCosts],
    fixed: &'a FixedColumns,
    progress: &'a mut Progress,
    payment: Payment<'a>,
}

impl Run<'_> {
    #[inline(always)]
    fn go<const EVENTS: usize, const COLLECTING: bool, const MORE: u8>(
        &mut self,
        fast_path: &mut FastPath<'_, EVENTS>,
    ) {
        let header = if EVENTS == CACHE_COLUMNS { 2 } else { self.layout.header_units() };
        let sp_from_end = if MORE == ANYTHING { self.sp_from_end } else { 2 };
        let Self { mut rest, mut payer, mut leading, mut instructions, .. } = *self;
        let (mut slots, mut top) = (&mut self.ways[payer.way()][..], fast_path.top);
        while let &[tag, _, _, _, ..] = rest {
            // A constant length lets the host run ahead of the tags that it has loaded.
            let length = match MORE {
                NOTHING => SHORT_RECORD,
                REGISTERS => ARGUMENTS_RECORD,
                _ => header + 2 * words_of(tag),
            };
            let Some(slot) = slots.get_mut(exit_of(tag)) else { break };
            if slot.payer != payer || length >= rest.len() {
                cold_path();
                break;
            }
            slot.count = slot.count.wrapping_add(1);
            instructions = instructions.wrapping_add(slot.retired.into());
            let path_costs = || self.path_costs.get(exit_of(tag)).copied().unwrap_or_default();
            if EVENTS == 0 {
                self.progress.pass_blocks(path_costs().blocks.into());
            }
            if COLLECTING {
                leading[INSTRUCTIONS] = instructions;
                count::<EVENTS>(slot, path_costs, &mut leading, fast_path.totals, self.fixed);
            }
            if kind_of(tag) == Kind::Plain {
                rest = &rest[if MORE == ANYTHING { length } else { 1 }..];
                continue;
            }
            prefetch(rest.as_ptr().wrapping_byte_add(self.to_upcoming));
            // Charges can wait until the payer is about to change.
            if EVENTS != 1 && rest.len() <= self.left_at_charge {
                cold_path();
                let all = self.all_units;
                self.left_at_charge =
                    all.saturating_sub(self.payment.pay_before(all - rest.len() + 1, payer, fast_path.totals));
            }
            match EVENTS {
                0 => fast_path.totals[INSTRUCTIONS] = leading[INSTRUCTIONS],
                BRANCH_COLUMNS => leading[MISPREDICTED] = fast_path.totals[MISPREDICTED],
                CYCLE_COLUMNS => leading[1..].copy_from_slice(&fast_path.totals[1..3]),
                _ => {}
            }
            // A closure can have an attribute only as an argument.
            let mut follow = std::convert::identity(
                #[inline(always)]
                |length: usize| {
                    let sp = rest.get(length.wrapping_sub(sp_from_end)..).and_then(<[u32]>::first_chunk)?;
                    let find_arc = || self.targets.find(IndirectTransfer { payer, tag, next: rest[length] });
                    Some((follow(fast_path, &mut top, tag, (find_arc, slot), (payer, sp), leading)?, length))
                },
            );
            let next = match 1 + 2 * words_of(tag) {
                SHORT_RECORD if MORE == REGISTERS => follow(SHORT_RECORD),
                RESULT_RECORD if MORE == REGISTERS => follow(RESULT_RECORD),
                _ => follow(length),
            };
            let Some((next_payer, length)) = next else {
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
        (self.rest, self.instructions, fast_path.top) = (rest, instructions, top);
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
    path_costs: impl FnOnce() -> PathCosts,
    leading: &mut Leading,
    totals: &mut [u64; MAX_EVENTS],
    fixed: &FixedColumns,
) {
    match EVENTS {
        1 | CYCLE_COLUMNS => {}
        CACHE_COLUMNS => {
            leading[READS] += u64::from(slot.reads);
            leading[WRITES] += u64::from(slot.writes);
        }
        BRANCH_COLUMNS => {
            let costs = path_costs();
            leading[CONDITIONAL] += u64::from(costs.conditional);
            totals[INDIRECT] += u64::from(costs.indirect);
        }
        _ => {
            totals[READS] += u64::from(slot.reads);
            totals[WRITES] += u64::from(slot.writes);
            fixed.add_path(totals, path_costs());
        }
    }
}

/// Returns the next payer, unless the transfer is one for the general path. `find_arc` finds the arc of an indirect
/// transfer; that of a direct one is in its slot.
#[inline(always)]
fn follow<const EVENTS: usize>(
    fast_path: &mut FastPath<'_, EVENTS>,
    top: &mut Top,
    tag: u32,
    (find_arc, slot): (impl FnOnce() -> Option<ArcId>, &Slot),
    (payer, sp): (Payer, &[u32; 2]),
    leading: Leading,
) -> Option<Payer> {
    if is_rather(tag, Kind::Call, Kind::TailCall) {
        if is_rather(tag, Kind::Call, Kind::Return) {
            fast_path.open(top, slot.arc, word(*sp), false, leading)
        } else if is_rather(tag, Kind::Return, Kind::Examine) {
            fast_path.close(top, word(*sp), leading)
        } else {
            fast_path.survives(*top, word(*sp)).then_some(payer)
        }
    } else if is_rather(tag, Kind::TailCall, Kind::IndirectCall) {
        fast_path.open(top, slot.arc, word(*sp), true, leading)
    } else if is_rather(tag, Kind::IndirectCall, Kind::IndirectJump) {
        fast_path.open(top, find_arc()?, word(*sp), false, leading)
    } else {
        match find_arc()? {
            ArcId::NONE => fast_path.survives(*top, word(*sp)).then_some(payer),
            arc => fast_path.open(top, arc, word(*sp), true, leading),
        }
    }
}

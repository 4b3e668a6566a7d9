//! Plain caches whose D1 is the engine's [`Sieve`].
//!
//! What is left is I1, which follows from the path to each exit, and the levels behind both. Most records miss
//! nowhere, and finding that out is short enough for the call graph's own loop.

use super::flat::run_pass;
use super::plans::{Access, Fetch, list_path};
use super::{misses, strings};
use crate::Options;
use crate::columns::{ColumnSet, Columns, Side};
use crate::traces::{Flow, StreamError, Traces, Variable};
use cachemodel::{Address, Caches, Level, LineNumber, NumberedCache, OuterLevels, Span, StampedCache};
use events::{GuestAddr, Miss, Rounds, Sieve, StringOp};

/// The lines of code that a [`Glance`] holds.
const NEAR_LINES: usize = 3;
/// Further than any batch of records goes.
const FAR: u32 = 1 << 30;

/// What a record needs if nothing misses.
#[derive(Clone, Copy, Debug)]
#[repr(align(16))]
struct Glance {
    /// Its lines, with repeats to fill the array. They begin with [`LineNumber::NONE`] if they do not fit, or if
    /// their order matters.
    lines: [LineNumber; NEAR_LINES],
    positions: u32,
}

/// Where the rest of an exit's plan is. There are no fetches until it is made.
#[derive(Clone, Copy, Debug, Default)]
struct Plan {
    first_access: u32,
    first_fetch: u32,
    fetches: u32,
}

/// What receives the events of a miss, with the index of its instruction and the address of any data.
pub trait Pay: FnMut(u16, ColumnSet, Option<GuestAddr>) {}
impl<F: FnMut(u16, ColumnSet, Option<GuestAddr>)> Pay for F {}

/// How much of a record is still to be served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Data,
    Everything,
}

#[derive(Clone, Debug)]
pub struct Sifted {
    pub sieve: Sieve,
    caches: Caches,
    host: fearless_simd::Level,
    code: NumberedCache,
    outer: OuterLevels,
    /// The events of a miss, by side and by the level that serves it.
    events: [[ColumnSet; 4]; 3],
    /// Both by exit.
    glances: Vec<Glance>,
    plans: Vec<Plan>,
    accesses: Vec<Access>,
    fetches: Vec<(Fetch, LineNumber)>,
    misses: Vec<[u32; 3]>,
    served: usize,
    /// The position of the next record, and of the next miss.
    position: u32,
    next_miss: u32,
    is_damaged: bool,
}

impl Sifted {
    /// Empty caches, if nothing needs the accesses that hit D1, or needs to stop within a record.
    pub fn new(options: &Options, columns: &Columns, generation: u32) -> Option<Self> {
        let wanted = options.caches.filter(|_| options.sieve)?;
        let needs_hits = wanted.line_use || wanted.write_back || wanted.miss_causes || options.tlbs.is_some();
        if needs_hits || options.timeline.is_some() || options.dump_every_bb.is_some() {
            return None;
        }
        let caches @ Caches { d1, .. } = wanted.geometry;
        let levels = [Level::First, Level::Middle, Level::Last, Level::Memory];
        Some(Self {
            sieve: Sieve::new([d1.sets(), d1.ways(), d1.line_size()], caches.widest_access(), generation)?,
            caches,
            host: fearless_simd::Level::new(),
            code: NumberedCache::new(caches.i1),
            outer: if wanted.prefetch { OuterLevels::prefetching(&caches) } else { OuterLevels::new(&caches) },
            events: [Side::Fetch, Side::Read, Side::Write].map(|side| levels.map(|it| misses(columns, side, it))),
            glances: Vec::new(),
            plans: Vec::new(),
            accesses: Vec::new(),
            fetches: Vec::new(),
            misses: Vec::new(),
            served: 0,
            position: 0,
            next_miss: FAR,
            is_damaged: false,
        })
    }

    /// The same contents, for other traces.
    pub fn without_plans(&self) -> Self {
        let (glances, plans, accesses, fetches, misses) = Default::default();
        let (code, outer) = (self.code.clone(), self.outer.clone());
        Self { code, outer, glances, plans, accesses, fetches, misses, served: 0, position: 0, next_miss: FAR, ..*self }
    }

    pub fn add_misses(&mut self, misses: &[[u32; 3]]) {
        self.misses.drain(..std::mem::take(&mut self.served));
        self.misses.extend_from_slice(misses);
        self.look_ahead();
    }

    /// Fails if a miss had no access to belong to. To be called after each batch of records.
    pub fn check(&mut self) -> Result<(), StreamError> {
        self.look_ahead();
        if self.is_damaged { Err(StreamError::Damaged("a miss is out of order")) } else { Ok(()) }
    }

    #[inline(always)]
    fn look_ahead(&mut self) {
        let next = self.misses.get(self.served).map(|&miss| Miss::decode(miss).position);
        self.next_miss = next.unwrap_or(self.position.wrapping_add(FAR));
    }

    /// Takes a record in which nothing misses, or else says what to [serve](Self::serve).
    #[inline(always)]
    pub fn pass(&mut self, exit: usize) -> Option<Need> {
        let Some(glance) = self.glances.get(exit).filter(|glance| self.code.hit_all(glance.lines)) else {
            return Some(Need::Everything);
        };
        let end = self.position.wrapping_add(glance.positions);
        if is_before(self.next_miss, end) {
            return Some(Need::Data);
        }
        self.position = end;
        None
    }

    /// Takes the misses of a record through the outer levels, in program order.
    #[inline(always)]
    pub fn serve(&mut self, traces: &Traces, exit: usize, need: Need, mut pay: impl Pay) {
        run_pass(
            self.host,
            #[inline(always)]
            move || {
                if need == Need::Everything {
                    self.serve_fetches(traces, exit, &mut pay);
                }
                let positions = self.glances[exit].positions;
                self.serve_data(self.plans[exit], positions, &mut pay);
                self.position = self.position.wrapping_add(positions);
                self.look_ahead();
            },
        );
    }

    #[inline(always)]
    fn serve_fetches(&mut self, traces: &Traces, exit: usize, pay: &mut impl Pay) {
        let plan = self.plans.get(exit).copied().filter(|plan| plan.fetches > 0);
        let (plan, mut previous) = (plan.unwrap_or_else(|| self.plan(traces, exit)), None);
        for index in plan.first_fetch..plan.first_fetch + plan.fetches {
            let (fetch, line) = self.fetches[index as usize];
            // The two lines of one instruction are one fetch.
            if !self.code.access(line) && previous.replace(fetch.instruction) != Some(fetch.instruction) {
                self.serve_data(plan, fetch.accesses_before.into(), pay);
                pay(fetch.instruction, self.serve_miss(Side::Fetch, fetch.span()), None);
            }
        }
    }

    /// Serves the misses among the first so many positions of the record.
    #[inline(always)]
    fn serve_data(&mut self, plan: Plan, positions: u32, pay: &mut impl Pay) {
        while let Some(Miss { position, touch }) = self.misses.get(self.served).map(|&miss| Miss::decode(miss)) {
            let ordinal = position.wrapping_sub(self.position);
            if ordinal >= positions {
                self.is_damaged |= is_before(position, self.position);
                return;
            }
            let Access { instruction, size, side } = self.accesses[(plan.first_access + ordinal) as usize];
            self.served += 1;
            pay(instruction, self.serve_miss(side, Span::new(Address(touch.address().0), size)), Some(touch.address()));
        }
    }

    #[inline(always)]
    fn serve_miss(&mut self, side: Side, span: Span) -> ColumnSet {
        self.events[side as usize][self.outer.access(span) as usize]
    }

    /// Serves the rounds of a string instruction whose misses the engine has not reported, if it is a long one.
    pub fn serve_rest(&mut self, op: StringOp, rounds: &Rounds, columns: &Columns, mut pay: impl Pay) {
        let Some(head) = self.sieve.head_of_long_string(op, rounds) else { return };
        let (mut d1, line) = (StampedCache::new(self.caches.d1), Some(1 << self.caches.widest_access().ilog2()));
        for (part, is_reported) in [(rounds.first(head), true), (rounds.after(head), false)] {
            strings::walk((GuestAddr(0), 1), (op, &part, columns), line, |side, address, size| {
                let span = Span::new(Address(address.0), size);
                let hit = side == Side::Fetch || d1.access(span);
                if !hit && !is_reported {
                    pay(0, self.serve_miss(side, span), Some(address));
                }
                hit
            });
        }
    }

    #[cold]
    #[inline(never)]
    fn plan(&mut self, traces: &Traces, exit: usize) -> Plan {
        let (first_access, first_fetch, mut fetches) = (self.accesses.len(), self.fetches.len(), Vec::new());
        list_path(&traces.path(exit), &self.caches, &mut fetches, &mut self.accesses);
        self.fetches.extend(fetches.into_iter().map(|fetch| (fetch, self.code.number(fetch.address))));
        if matches!(traces.exit(exit).flow, Flow::Repeat | Flow::Vector) {
            self.list_operands(traces.variable(exit));
        }
        let unplanned = Glance { lines: [LineNumber::NONE; NEAR_LINES], positions: 0 };
        let lines = self.near_lines(first_fetch).unwrap_or(unplanned.lines);
        self.glances.resize(traces.exit_count(), unplanned);
        self.glances[exit] = Glance { lines, positions: (self.accesses.len() - first_access) as u32 };
        let fetches = (self.fetches.len() - first_fetch) as u32;
        self.plans.resize(traces.exit_count(), Plan::default());
        self.plans[exit] = Plan { first_access: first_access as u32, first_fetch: first_fetch as u32, fetches };
        self.plans[exit]
    }

    /// Gives each position of a string or vector instruction its access.
    fn list_operands(&mut self, variable: Variable) {
        // Neither modifies in place, so who counts that as a write does not matter.
        let side = |kind| if kind == events::AccessKind::Write { Side::Write } else { Side::Read };
        let access = |side, size| Access { instruction: 0, size: self.sieve.cut(size), side };
        match variable {
            Variable::Repeat(op) => {
                let last = op.destination.map_or(Side::Read, side);
                let sides: [Side; Sieve::STRING_POSITIONS] = [if op.reads_source { Side::Read } else { last }, last];
                self.accesses.extend(sides.map(|side| access(side, op.size)));
            }
            Variable::Vector(op) => {
                self.accesses
                    .extend(std::iter::repeat_n(access(side(op.access.kind), op.access.size), op.lanes.into()));
            }
        }
    }

    /// The lines of the fetches from `first` on, if one glance can take them.
    fn near_lines(&self, first: usize) -> Option<[LineNumber; NEAR_LINES]> {
        let (mut lines, mut count) = ([self.fetches.get(first)?.1; NEAR_LINES], 1);
        for &(_, line) in &self.fetches[first..] {
            if lines.iter().any(|&other| self.code.are_rivals(line, other)) {
                return None;
            } else if !lines.contains(&line) {
                *lines.get_mut(count)? = line;
                count += 1;
            }
        }
        Some(lines)
    }
}

#[inline(always)]
fn is_before(position: u32, other: u32) -> bool {
    (position.wrapping_sub(other) as i32) < 0
}

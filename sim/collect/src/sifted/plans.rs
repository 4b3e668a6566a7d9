//! What each exit's path can miss, listed when the exit is first taken.

use crate::columns::Side;
use crate::memory::list_path;
use crate::traces::{Flow, Traces, Variable};
use cachemodel::{Address, Caches, LineNumber, NumberedCache};
use callgraph::Payer;
use events::{AccessKind, Sieve};

/// The lines of code that a [`Glance`] holds.
pub const NEAR_LINES: usize = 3;
const POSITION_BITS: u32 = 7;
/// Leaves room, in the bits that a [`Glance`] has for it, for the plans of one more batch.
const MOST_SITES: usize = 1 << (u32::BITS - POSITION_BITS - 1);

/// An access or a fetch on the path to an exit.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// For a fetch: its instruction's address, and the line that this enters. For data, zero and none.
    pub address: Address,
    pub line: LineNumber,
    /// How often it has missed the first level only, for the first payer that it did so for.
    pub payer: Payer,
    pub count: u32,
    pub instruction: u16,
    pub side: Side,
    pub size: u8,
}

/// All that a record needs, unless its path is long.
#[derive(Clone, Copy, Debug)]
#[repr(align(16))]
pub struct Glance {
    /// The line of each fetch, with repeats to fill the array. They are [`LineNumber::NONE`] if they do not fit, if
    /// their order matters, or if there is no plan.
    pub lines: [LineNumber; NEAR_LINES],
    sites: u32,
}

impl Glance {
    const UNPLANNED: Self = Self { lines: [LineNumber::NONE; NEAR_LINES], sites: 0 };

    /// The site of its first position. The fetches follow the last.
    #[inline(always)]
    pub fn first_site(self) -> u32 {
        self.sites >> POSITION_BITS
    }

    #[inline(always)]
    pub fn positions(self) -> u32 {
        self.sites % (1 << POSITION_BITS)
    }
}

#[derive(Debug, Default)]
pub struct Plans {
    /// Both by exit. An exit has no fetches until it is planned.
    pub glances: Vec<Glance>,
    pub fetches: Vec<u16>,
    pub sites: Vec<Site>,
}

impl Plans {
    pub fn is_full(&self) -> bool {
        self.sites.len() > MOST_SITES
    }

    /// Plans a valid exit, unless that has been done.
    pub fn make(&mut self, traces: &Traces, exit: usize, caches: &Caches, code: &mut NumberedCache) {
        if self.fetches.get(exit).is_some_and(|&fetches| fetches > 0) {
            return;
        }
        let (first, mut fetches, mut accesses) = (self.sites.len(), Vec::new(), Vec::new());
        list_path(&traces.path(exit), caches, &mut fetches, &mut accesses);
        self.sites.extend(accesses.into_iter().map(|it| Site::data(it.instruction, it.side, it.size)));
        if matches!(traces.exit(exit).flow, Flow::Repeat | Flow::Vector) {
            self.list_operands(traces.variable(exit), caches.widest_access());
        }
        let positions = self.sites.len() - first;
        let fetches = fetches.into_iter().map(|fetch| Site {
            address: fetch.span().address,
            line: code.number(fetch.address),
            ..Site::data(fetch.instruction, Side::Fetch, fetch.length)
        });
        let mut fetches: Vec<_> = fetches.collect();
        let is_ordinary = !matches!(traces.exit(exit).flow, Flow::Repeat | Flow::Vector);
        let near = near_fetches(&fetches, code).filter(|_| is_ordinary);
        let lines = near.as_ref().map(|near| std::array::from_fn(|index| near[index.min(near.len() - 1)].line));
        fetches = near.unwrap_or(fetches);

        self.glances.resize(traces.exit_count(), Glance::UNPLANNED);
        let sites = (first as u32) << POSITION_BITS | positions as u32;
        self.glances[exit] = Glance { lines: lines.unwrap_or(Glance::UNPLANNED.lines), sites };
        self.fetches.resize(traces.exit_count(), 0);
        self.fetches[exit] = fetches.len() as u16;
        self.sites.extend(fetches);
    }

    /// Gives each position of a string or vector instruction its site.
    fn list_operands(&mut self, variable: Variable, widest: u8) {
        // Neither modifies in place, so who counts that as a write does not matter.
        let side = |kind| if kind == AccessKind::Write { Side::Write } else { Side::Read };
        let site = |side, size: u8| Site::data(0, side, size.clamp(1, widest));
        match variable {
            Variable::Repeat(op) => {
                let last = op.destination.map_or(Side::Read, side);
                let sides: [Side; Sieve::STRING_POSITIONS] = [if op.reads_source { Side::Read } else { last }, last];
                self.sites.extend(sides.map(|side| site(side, op.size)));
            }
            Variable::Vector(op) => {
                self.sites.extend(std::iter::repeat_n(site(side(op.access.kind), op.access.size), op.lanes.into()));
            }
        }
    }
}

impl Site {
    fn data(instruction: u16, side: Side, size: u8) -> Self {
        Self { address: Address(0), line: LineNumber::NONE, payer: Payer::VACANT, count: 0, instruction, side, size }
    }
}

/// The first fetch of each line, if they are few and cannot evict each other. The later ones are then sure to hit.
fn near_fetches(fetches: &[Site], code: &NumberedCache) -> Option<Vec<Site>> {
    let mut near: Vec<Site> = Vec::with_capacity(NEAR_LINES);
    for fetch in fetches {
        if near.iter().all(|earlier| earlier.line != fetch.line) {
            let has_rival = near.iter().any(|earlier| code.are_rivals(earlier.line, fetch.line));
            if has_rival || near.len() == NEAR_LINES {
                return None;
            }
            near.push(*fetch);
        }
    }
    Some(near)
}

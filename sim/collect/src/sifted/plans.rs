//! What each exit's path can miss, listed when the exit is first taken.

use crate::columns::Side;
use crate::memory::list_path;
use crate::traces::{Flow, Traces, Variable, exit_of};
use cachemodel::{Address, Caches, LineNumber, NumberedCache};
use callgraph::Payer;
use events::{AccessKind, Sieve};
use rustc_hash::FxHashMap;

/// The most lines of code, and the most positions, of a path whose [`Glance`] is all that it needs.
pub const NEAR_LINES: usize = 6;
pub const NEAR_POSITIONS: usize = 64;
/// Leaves room, in the numbers of sites, for the plans of one more batch.
const MOST_SITES: usize = 1 << 30;

/// An access or a fetch on the path to an exit.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// For a fetch, its instruction's address.
    pub address: Address,
    /// How often it has missed the first level only, for the first payer that it did so for.
    pub payer: Payer,
    pub count: u32,
    pub instruction: u16,
    pub side: Side,
    pub size: u8,
    /// For a fetch, the positions that come before it.
    pub after: u8,
}

/// So many fetches and positions, in one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amounts(u32);

impl Amounts {
    pub const NONE: Self = Self(0);

    pub fn new(fetches: usize, positions: u8) -> Self {
        Self(fetches as u32 | u32::from(positions) << u16::BITS)
    }

    #[inline(always)]
    pub fn fetches(self) -> u16 {
        self.0 as u16
    }

    #[inline(always)]
    pub fn positions(self) -> u16 {
        (self.0 >> u16::BITS) as u16
    }
}

impl std::ops::Add for Amounts {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

/// What a record needs.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub struct Glance {
    /// The line of each fetch.
    pub lines: [LineNumber; NEAR_LINES],
    /// None if the path is not near or has no plan.
    pub amounts: Amounts,
    /// The site of its first position. Those of the fetches come before, last first.
    pub first_site: u32,
}

impl Glance {
    const UNPLANNED: Self = Self { lines: [LineNumber::NONE; NEAR_LINES], amounts: Amounts::NONE, first_site: 0 };
}

#[derive(Debug, Default)]
pub struct Plans {
    /// By exit.
    pub glances: Vec<Glance>,
    /// The lines and positions of the exits that are not near.
    far: FxHashMap<usize, (Box<[LineNumber]>, u8)>,
    pub sites: Vec<Site>,
}

impl Plans {
    pub fn is_full(&self) -> bool {
        self.sites.len() > MOST_SITES
    }

    /// The lines and positions of an exit, if it has been planned.
    pub fn get(&self, exit: usize) -> Option<(&[LineNumber], u8)> {
        match self.glances.get(exit)? {
            Glance { amounts: Amounts::NONE, .. } => {
                self.far.get(&exit).map(|(lines, positions)| (&**lines, *positions))
            }
            Glance { lines, amounts, .. } => Some((&lines[..amounts.fetches().into()], amounts.positions() as u8)),
        }
    }

    /// See [`Glance::first_site`].
    #[inline(always)]
    pub fn first_site(&self, tag: u32) -> u32 {
        self.glances[exit_of(tag)].first_site
    }

    /// Plans a valid exit.
    pub fn make(&mut self, traces: &Traces, exit: usize, caches: &Caches, code: &mut NumberedCache) {
        let (mut fetches, mut accesses) = (Vec::new(), Vec::new());
        list_path(&traces.path(exit), caches, &mut fetches, &mut accesses);
        let mut lines: Vec<_> = fetches.iter().map(|fetch| code.number(fetch.address)).collect();
        // Lines that cannot evict each other are sure to hit after their first fetch.
        if !lines.iter().any(|&line| lines.iter().any(|&other| code.are_rivals(line, other))) {
            let firsts = (0..lines.len()).filter(|&index| !lines[..index].contains(&lines[index]));
            (fetches, lines) = firsts.map(|index| (fetches[index], lines[index])).unzip();
        }
        self.sites.extend(fetches.iter().rev().map(|fetch| Site {
            address: fetch.span().address,
            after: fetch.accesses_before,
            ..Site::data(fetch.instruction, Side::Fetch, fetch.length)
        }));
        let first_site = self.sites.len();
        self.sites.extend(accesses.into_iter().map(|it| Site::data(it.instruction, it.side, it.size)));
        let is_variable = matches!(traces.exit(exit).flow, Flow::Repeat | Flow::Vector);
        if is_variable {
            self.list_operands(traces.variable(exit), caches.widest_access());
        }
        let positions = self.sites.len() - first_site;

        self.glances.resize(traces.exit_count(), Glance::UNPLANNED);
        let glance = &mut self.glances[exit];
        glance.first_site = first_site as u32;
        if is_variable || lines.len() > NEAR_LINES || positions > NEAR_POSITIONS {
            self.far.insert(exit, (lines.into(), positions as u8));
        } else {
            glance.lines[..lines.len()].copy_from_slice(&lines);
            glance.amounts = Amounts::new(lines.len(), positions as u8);
        }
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
        Self { address: Address(0), payer: Payer::VACANT, count: 0, instruction, side, size, after: 0 }
    }
}

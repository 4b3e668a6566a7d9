//! What each exit's path can miss, listed when the exit is first taken.

use crate::code::{Flow, Side, Traces, Variable, exit_of};
use crate::models::caches::paths::list_path;
use crate::models::sites::Sites;
use cachemodel::{Caches, LineNumber, NumberedCache};
use events::{GuestAddr, Sieve};
use rustc_hash::FxHashMap;

/// The most lines of code, and the most positions, of a *short* path, whose [`Summary`] is all that it needs.
pub const SHORT_LINES: usize = 6;
pub const SHORT_POSITIONS: usize = 64;

/// The instruction of a fetch on the path to an exit.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub struct FetchSite {
    pub address: GuestAddr,
    pub instruction: u16,
    pub length: u8,
    /// The positions that come before it.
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

/// What most records need, in half a line of the host's cache.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub struct Summary {
    /// The line of each fetch.
    pub lines: [LineNumber; SHORT_LINES],
    /// None if the path is not short or has no plan.
    pub amounts: Amounts,
    /// The site of its first position. Those of the fetches come before, last first.
    pub first_site: u32,
}

impl Summary {
    const UNPLANNED: Self = Self { lines: [LineNumber::NONE; SHORT_LINES], amounts: Amounts::NONE, first_site: 0 };
}

#[derive(Debug, Default)]
pub struct Plans {
    /// By exit.
    pub summaries: Vec<Summary>,
    /// The lines and positions of the exits that are not short.
    long: FxHashMap<usize, (Box<[LineNumber]>, u8)>,
    /// By site, for those of fetches.
    pub fetches: Vec<FetchSite>,
    /// By site, for those of data accesses.
    pub sides: Vec<Side>,
}

impl Plans {
    /// The lines and positions of an exit, if it has been planned.
    pub fn get(&self, exit: usize) -> Option<(&[LineNumber], u8)> {
        match self.summaries.get(exit)? {
            Summary { amounts: Amounts::NONE, .. } => {
                self.long.get(&exit).map(|(lines, positions)| (&**lines, *positions))
            }
            Summary { lines, amounts, .. } => Some((&lines[..amounts.fetches().into()], amounts.positions() as u8)),
        }
    }

    /// See [`Summary::first_site`].
    #[inline(always)]
    pub fn first_site(&self, tag: u32) -> u32 {
        self.summaries[exit_of(tag)].first_site
    }

    /// Plans a valid exit.
    pub fn make(&mut self, traces: &Traces, exit: usize, caches: &Caches, i1: &mut NumberedCache, sites: &mut Sites) {
        let (mut fetches, accesses) = list_path(&traces.path(exit), caches);
        let mut lines: Vec<_> = fetches.iter().map(|fetch| i1.number(fetch.address)).collect();
        // Lines that cannot evict each other are sure to hit after their first fetch.
        if !lines.iter().any(|&line| lines.iter().any(|&other| i1.are_rivals(line, other))) {
            let firsts = (0..lines.len()).filter(|&index| !lines[..index].contains(&lines[index]));
            (fetches, lines) = firsts.map(|index| (fetches[index], lines[index])).unzip();
        }
        // Other models have sites too, which leave gaps in these tables.
        self.fetches.resize(sites.next().0 as usize, FetchSite::default());
        for fetch in fetches.iter().rev() {
            let (address, instruction) = (GuestAddr(fetch.span().address.0), fetch.instruction);
            self.fetches.push(FetchSite { address, instruction, length: fetch.length, after: fetch.accesses_before });
            sites.add(exit, instruction);
        }
        let is_variable = matches!(traces.exit(exit).flow, Flow::Repeat | Flow::Vector);
        let operands = if is_variable { operand_sides(traces.variable(exit)) } else { Vec::new() };
        let (first_site, positions) = (sites.next().0, accesses.len() + operands.len());
        self.sides.resize(first_site as usize, Side::Fetch);
        let operands = operands.into_iter().map(|side| (0, side));
        for (instruction, side) in accesses.iter().map(|it| (it.instruction, it.side)).chain(operands) {
            self.sides.push(side);
            sites.add(exit, instruction);
        }

        self.summaries.resize(traces.exit_count(), Summary::UNPLANNED);
        let summary = &mut self.summaries[exit];
        summary.first_site = first_site;
        if is_variable || lines.len() > SHORT_LINES || positions > SHORT_POSITIONS {
            self.long.insert(exit, (lines.into(), positions as u8));
        } else {
            summary.lines[..lines.len()].copy_from_slice(&lines);
            summary.amounts = Amounts::new(lines.len(), positions as u8);
        }
    }
}

/// The side of each position of a string or vector instruction.
fn operand_sides(variable: Variable) -> Vec<Side> {
    match variable {
        Variable::Repeat(op) => {
            let last = op.destination.map_or(Side::Read, Side::of_operand);
            let sides: [Side; Sieve::STRING_POSITIONS] = [if op.reads_source { Side::Read } else { last }, last];
            sides.into()
        }
        Variable::Vector(op) => vec![Side::of_operand(op.access.kind); op.lanes.into()],
    }
}

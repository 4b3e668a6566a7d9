//! A few records, laid out so that no later pass need branch on what each is like.
//!
//! Their fetches form one list and their positions another, and each entry of either names its record. A record
//! stores as many entries as any can have, and the next overwrites those that are too many.

use super::plans::{Amounts, SHORT_LINES, SHORT_POSITIONS, Summary};
use crate::code::{LONGEST_TRACE, exit_of, words_of};
use crate::models::model::Prefetchers;
use cachemodel::LineNumber;
use std::hint::cold_path;

/// A record is named by its first unit, in a byte.
pub const UNITS: usize = 1 << u8::BITS;
/// An instruction enters at most two lines.
const LONGEST_FETCHES: usize = 2 * LONGEST_TRACE;
const FETCHES: usize = (LONGEST_FETCHES + UNITS * SHORT_LINES).next_power_of_two();
const POSITIONS: usize = UNITS << u8::BITS;

#[derive(Debug)]
struct Lists {
    /// By unit, what comes before the record that begins there.
    before: [Amounts; UNITS],
    lines: [LineNumber; FETCHES + SHORT_LINES],
    fetchers: [u8; FETCHES + 8],
    accessors: [u8; POSITIONS + SHORT_POSITIONS],
}

#[derive(Debug)]
pub struct Window {
    lists: Box<Lists>,
    pub filled: Amounts,
}

impl Window {
    pub fn new() -> Self {
        let filled = Amounts::NONE;
        let lists = Lists { before: [filled; _], lines: [LineNumber::NONE; _], fetchers: [0; _], accessors: [0; _] };
        Self { lists: Box::new(lists), filled }
    }

    /// Adds records from unit `at` of the window's `units`, while their paths are short. Returns the unit after them.
    #[inline(always)]
    pub fn add_short(&mut self, (summaries, later): (&[Summary], Prefetchers), units: &[u32], mut at: usize) -> usize {
        let (Lists { before, lines, fetchers, accessors }, mut filled) = (&mut *self.lists, self.filled);
        let units = &units[..units.len().min(UNITS)];
        while let Some(&tag) = units.get(at) {
            let Some(summary) = summaries.get(exit_of(tag)) else { break };
            later.exits.prefetch(exit_of(tag));
            let amounts = summary.amounts;
            if amounts == Amounts::NONE {
                break;
            }
            before[at] = filled;
            let fetch = usize::from(filled.fetches()) % FETCHES;
            lines[fetch..][..SHORT_LINES].copy_from_slice(&summary.lines);
            fetchers[fetch..][..8].fill(at as u8);
            let (usual, more) =
                accessors[filled.positions().into()..][..SHORT_POSITIONS].split_at_mut(SHORT_POSITIONS / 2);
            usual.fill(at as u8);
            if usize::from(amounts.positions()) > usual.len() {
                cold_path();
                more.fill(at as u8);
            }
            (filled, at) = (filled + amounts, at + length(tag));
        }
        self.filled = filled;
        at
    }

    /// Adds any record, if it fits. It does in an empty window.
    pub fn add(&mut self, at: usize, lines: &[LineNumber], positions: u8) -> bool {
        let (fetch, position) = (usize::from(self.filled.fetches()), usize::from(self.filled.positions()));
        let fits = fetch + lines.len() <= LONGEST_FETCHES;
        if fits {
            self.lists.before[at] = self.filled;
            self.lists.lines[fetch..][..lines.len()].copy_from_slice(lines);
            self.lists.fetchers[fetch..][..lines.len()].fill(at as u8);
            self.lists.accessors[position..][..positions.into()].fill(at as u8);
            self.filled = self.filled + Amounts::new(lines.len(), positions);
        }
        fits
    }

    /// The line of each fetch.
    #[inline(always)]
    pub fn lines(&self) -> &[LineNumber] {
        &self.lists.lines[..self.filled.fetches().into()]
    }

    /// The record of a fetch, and what comes before that.
    #[inline(always)]
    pub fn fetcher(&self, fetch: u16) -> (usize, Amounts) {
        let at = self.lists.fetchers[usize::from(fetch) % FETCHES].into();
        (at, self.lists.before[at])
    }

    /// The same for a position.
    #[inline(always)]
    pub fn accessor(&self, position: u16) -> (usize, Amounts) {
        let at = self.lists.accessors[usize::from(position)].into();
        (at, self.lists.before[at])
    }
}

/// The units of a record.
#[inline(always)]
pub fn length(tag: u32) -> usize {
    1 + 2 * words_of(tag)
}

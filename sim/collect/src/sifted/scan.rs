//! The pass over records: it runs I1, and finds the record and site of each miss of the sieve.

use super::plans::{Glance, NEAR_LINES, Plans};
use crate::traces::{Kind, StreamError, Traces, exit_of, kind_of, words_of};
use cachemodel::{Address, Caches, Level, LineNumber, NumberedCache, Span};
use events::Miss;
use std::hint::cold_path;
use std::ops::Range;

/// Further than any batch of records goes.
const FAR: u32 = 1 << 30;

/// A miss of the first level.
#[derive(Clone, Copy, Debug)]
pub struct Found {
    /// The first unit of its record.
    pub unit: u32,
    pub site: u32,
    /// The scan leaves the size, the address of a fetch and the level to later passes.
    pub address: Address,
    pub size: u8,
    pub level: Level,
}

impl Found {
    #[inline(always)]
    fn new(unit: usize, site: u32, address: Address) -> Self {
        Self { unit: unit as u32, site, address, size: 0, level: Level::Last }
    }

    #[inline(always)]
    pub fn span(&self) -> Span {
        Span::new(self.address, self.size)
    }
}

/// The sieve's misses that have not met their records.
#[derive(Debug, Default)]
struct Queue {
    misses: Vec<[u32; 3]>,
    taken: usize,
    is_damaged: bool,
}

impl Queue {
    /// The position of the next miss, or one far from `position`.
    #[inline(always)]
    fn next(&self, position: u32) -> u32 {
        self.misses.get(self.taken).map_or(position.wrapping_add(FAR), |&miss| Miss::decode(miss).position)
    }

    /// Takes the misses of the record at `unit`, whose accesses begin at `position`. Returns [`Self::next`].
    #[inline(always)]
    fn take(&mut self, (unit, position): (usize, u32), glance: Glance, found: &mut Vec<Found>) -> u32 {
        let (mut next, before) = (position.wrapping_add(FAR), found.len());
        for &miss in &self.misses[self.taken..] {
            let Miss { position: at, touch } = Miss::decode(miss);
            let ordinal = at.wrapping_sub(position);
            if ordinal >= glance.positions() {
                next = at;
                break;
            }
            found.push(Found::new(unit, glance.first_site() + ordinal, Address(touch.address().0)));
        }
        self.taken += found.len() - before;
        self.is_damaged |= is_before(next, position);
        next
    }
}

#[derive(Debug)]
pub struct Scanner {
    pub code: NumberedCache,
    pub plans: Plans,
    queue: Queue,
    /// That of the next record.
    position: u32,
    /// In order of their records. Within one, fetches come first.
    pub found: Vec<Found>,
    /// The parts of `found` that are of one record, and may hold one fetch twice or a fetch too early.
    pub tangles: Vec<Range<usize>>,
}

impl Scanner {
    pub fn new(code: NumberedCache) -> Self {
        let (plans, queue, found, tangles) = Default::default();
        Self { code, plans, queue, position: 0, found, tangles }
    }

    pub fn add_misses(&mut self, misses: &[[u32; 3]]) {
        self.queue.misses.drain(..std::mem::take(&mut self.queue.taken));
        self.queue.misses.extend_from_slice(misses);
    }

    /// Scans the records that begin in `batch`, and returns the unit after them. One of [`Kind::Variable`] ends it, and
    /// is taken only if it is the first.
    #[inline(always)]
    pub fn scan(
        &mut self,
        (traces, caches): (&Traces, &Caches),
        units: &[u32],
        batch: Range<usize>,
    ) -> Result<usize, StreamError> {
        self.found.clear();
        self.tangles.clear();
        let mut at = batch.start;
        loop {
            at = self.glide(&units[..batch.end], at);
            let Some(&tag) = units[..batch.end].get(at) else { break };
            let (exit, is_variable) = (exit_of(tag), kind_of(tag) == Kind::Variable);
            if is_variable && at > batch.start {
                break;
            }
            let is_near = self.plans.glances.get(exit).is_some_and(|glance| glance.lines[0] != LineNumber::NONE);
            if !is_near {
                self.plans.make(traces, traces.record(units, at)?.exit(), caches, &mut self.code);
            }
            self.take_record(at, exit, is_near);
            at += length(tag);
            if is_variable {
                break;
            }
        }
        if self.queue.is_damaged { Err(StreamError::Damaged("a miss is out of order")) } else { Ok(at) }
    }

    /// Takes records for as long as all their fetches hit at a glance.
    #[inline(always)]
    fn glide(&mut self, units: &[u32], mut at: usize) -> usize {
        let (glances, mut code) = (&self.plans.glances[..], self.code.residents());
        let (mut position, mut next_miss) = (self.position, self.queue.next(self.position));
        while let Some(&tag) = units.get(at) {
            let Some(&glance) = glances.get(exit_of(tag)) else { break };
            if !code.hit_all(glance.lines) {
                cold_path();
                break;
            }
            let end = position.wrapping_add(glance.positions());
            if is_before(next_miss, end) {
                cold_path();
                next_miss = self.queue.take((at, position), glance, &mut self.found);
            }
            (at, position) = (at + length(tag), end);
        }
        self.position = position;
        at
    }

    #[inline(always)]
    fn take_record(&mut self, unit: usize, exit: usize, is_near: bool) {
        let (glance, first) = (self.plans.glances[exit], self.found.len());
        let first_fetch = glance.first_site() + glance.positions();
        for index in 0..if is_near { NEAR_LINES } else { self.plans.fetches[exit].into() } {
            let site = first_fetch + index as u32;
            let line = if is_near { glance.lines[index] } else { self.plans.sites[site as usize].line };
            if !self.code.access(line) {
                self.found.push(Found::new(unit, site, Address(0)));
            }
        }
        let has_fetches = self.found.len() > first;
        self.queue.take((unit, self.position), glance, &mut self.found);
        self.position = self.position.wrapping_add(glance.positions());
        if has_fetches && self.found.len() > first + 1 {
            self.tangles.push(first..self.found.len());
        }
    }
}

/// The units of a record.
#[inline(always)]
fn length(tag: u32) -> usize {
    1 + 2 * words_of(tag)
}

#[inline(always)]
fn is_before(position: u32, other: u32) -> bool {
    (position.wrapping_sub(other) as i32) < 0
}

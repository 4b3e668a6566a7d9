//! Why a cache misses.

use crate::geometry::Shape;
use crate::{Geometry, Line, Probe, Span};
use rustc_hash::FxHashMap;
use std::hint::select_unpredictable;
use std::ops::Range;

/// Why an access misses, from the easiest to avoid to the hardest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// A fully associative cache of the same size would have hit.
    Conflict,
    /// A fully associative cache of the same size would have missed too.
    Capacity,
    /// The line was never touched before.
    Cold,
}

/// Neighbouring lines share one entry of the hash table.
const GROUP_LINES: u64 = 64;
/// Groups that are found without hashing.
const RECENT_GROUPS: usize = 256;

/// The state of a line that is not resident. Any other state is the index of its latest use.
const NEVER_SEEN: u32 = u32::MAX - 1;
const EVICTED: u32 = u32::MAX;
/// Stands for a use of a line that has been used again since.
const SUPERSEDED: u32 = u32::MAX;
/// The uses for which there is room, beyond two for each resident line.
const SPARE_USES: usize = 4096;

/// A fully associative LRU cache that remembers every line it has seen, in amortised constant time for each access.
///
/// It must be shown every access that the real cache gets, hits included.
#[derive(Clone, Debug)]
pub struct MissClassifier {
    shape: Shape,
    /// Where each group's lines begin in `states`.
    groups: FxHashMap<u64, usize>,
    recent_groups: Box<[(u64, usize); RECENT_GROUPS]>,
    states: Vec<u32>,
    /// The place in `states` of each line accessed, in order. Unlike a linked list, it lets a hit go ahead without
    /// waiting for the stores of the one before.
    uses: Vec<u32>,
    /// The part of `uses` that holds the latest use of every resident line.
    current: Range<usize>,
    resident: usize,
}

impl MissClassifier {
    /// A classifier for the misses of a cache of this geometry.
    pub fn new(geometry: Geometry) -> Self {
        Self {
            shape: geometry.0,
            groups: FxHashMap::default(),
            recent_groups: Box::new([(u64::MAX, 0); RECENT_GROUPS]),
            states: Vec::new(),
            uses: vec![SUPERSEDED; SPARE_USES],
            current: 0..0,
            resident: 0,
        }
    }

    /// Notes an access and returns the cause that it has if the real cache misses. Across two lines, that is the
    /// harder to avoid of the two.
    #[inline(always)]
    pub fn access(&mut self, span: Span) -> Cause {
        let (first, last) = self.shape.ends(span);
        let cause = self.access_line(first);
        if first == last { cause } else { cause.max(self.access_line(last)) }
    }

    /// Does the same for the accesses that these probes stand for, and gives each its cause, unless it is sure to hit.
    /// `span` gives the access at an index, and `order` is room for an index for each.
    #[doc(hidden)]
    pub fn access_all(
        &mut self,
        probes: &[Probe],
        span: impl Fn(usize) -> Span,
        order: &mut [u16],
        causes: &mut [Cause],
    ) {
        // An access to the line of the one before changes nothing.
        let (mut count, mut previous) = (0, Probe::NOTHING);
        for (index, &probe) in probes.iter().enumerate() {
            order[count] = index as u16;
            count += usize::from((probe != Probe::NOTHING) & ((probe != previous) | (probe == Probe::SPLIT)));
            previous = select_unpredictable(probe == Probe::NOTHING, previous, probe);
        }
        causes[..probes.len()].fill(Cause::Conflict);
        let mut rest = &order[..count];
        while let Some((&index, later)) = rest[self.access_resident(probes, rest)..].split_first() {
            causes[usize::from(index)] = self.access(span(index.into()));
            rest = later;
        }
    }

    /// Takes the first of the chosen probes for as long as their lines are resident. Returns how many.
    #[inline(always)]
    fn access_resident(&mut self, probes: &[Probe], chosen: &[u16]) -> usize {
        let (states, uses, start) = (&mut self.states[..], &mut self.uses[..], self.current.end);
        let mut now = start;
        for &index in chosen.iter().take(uses.len() - 1 - start) {
            let line = probes[usize::from(index)].0;
            let (group, first) = self.recent_groups[(line / GROUP_LINES) as usize % RECENT_GROUPS];
            let place = first + (line % GROUP_LINES) as usize;
            let Some(state) = states.get_mut(place).filter(|_| group == line / GROUP_LINES) else { break };
            let Some(previous) = uses.get_mut(*state as usize) else { break };
            (*previous, *state) = (SUPERSEDED, now as u32);
            (uses[now], now) = (place as u32, now + 1);
        }
        self.current.end = now;
        now - start
    }

    /// Forgets everything.
    pub fn clear(&mut self) {
        *self = Self::new(Geometry(self.shape));
    }

    #[inline(always)]
    fn access_line(&mut self, line: Line) -> Cause {
        let place = self.place_of(line);
        let now = self.current.end;
        let state = std::mem::replace(&mut self.states[place], now as u32);
        let cause = if let Some(previous) = self.uses.get_mut(state as usize) {
            *previous = SUPERSEDED;
            Cause::Conflict
        } else {
            self.make_room();
            if state == NEVER_SEEN { Cause::Cold } else { Cause::Capacity }
        };
        (self.uses[now], self.current.end) = (place as u32, now + 1);
        if now + 1 == self.uses.len() {
            self.compact();
        }
        cause
    }

    #[inline(always)]
    fn place_of(&mut self, line: Line) -> usize {
        let group = line.0 / GROUP_LINES;
        let recent = group as usize % RECENT_GROUPS;
        if self.recent_groups[recent].0 != group {
            self.recent_groups[recent] = (group, self.group_start(group));
        }
        self.recent_groups[recent].1 + (line.0 % GROUP_LINES) as usize
    }

    #[inline(never)]
    fn group_start(&mut self, group: u64) -> usize {
        *self.groups.entry(group).or_insert_with(|| {
            let start = self.states.len();
            assert!(start < NEVER_SEEN as usize - GROUP_LINES as usize, "no host has the memory for so many lines");
            self.states.resize(start + GROUP_LINES as usize, NEVER_SEEN);
            start
        })
    }

    /// Evicts the oldest line, if the cache is full.
    #[inline(always)]
    fn make_room(&mut self) {
        if self.resident < self.shape.lines() {
            self.resident += 1;
        } else if let Some(oldest) = self.current.find(|&index| self.uses[index] != SUPERSEDED) {
            self.states[self.uses[oldest] as usize] = EVICTED;
        }
    }

    /// Keeps only the latest uses, and leaves room for at least as many more.
    #[inline(never)]
    fn compact(&mut self) {
        let mut kept = 0;
        for index in self.current.clone() {
            let place = self.uses[index];
            self.uses[kept] = place;
            kept += usize::from(place != SUPERSEDED);
        }
        for (index, &place) in self.uses[..kept].iter().enumerate() {
            self.states[place as usize] = index as u32;
        }
        self.current = 0..kept;
        self.uses.resize(2 * kept + SPARE_USES, SUPERSEDED);
    }
}

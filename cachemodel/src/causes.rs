//! Why a cache misses.

use crate::geometry::Shape;
use crate::{Geometry, Line, Span};
use rustc_hash::FxHashMap;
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
const SUPERSEDED: usize = usize::MAX;
/// The uses for which there is room, beyond two for each resident line.
const SPARE_USES: usize = 1024;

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
    uses: Vec<usize>,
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
        (self.uses[now], self.current.end) = (place, now + 1);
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
            self.states[self.uses[oldest]] = EVICTED;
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
            self.states[place] = index as u32;
        }
        self.current = 0..kept;
        self.uses.resize(2 * kept + SPARE_USES, SUPERSEDED);
    }
}

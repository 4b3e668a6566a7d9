//! A cache for lines that are known before they are used, as those of code are.
//!
//! Each line gets a number, and a table holds the time of its last use. So a hit needs no search at all.

use crate::geometry::Shape;
use crate::{Address, Geometry, Span};
use rustc_hash::FxHashMap;
use std::hint::select_unpredictable;

/// Neighbouring lines are numbered together, at least so many at a time.
const SMALLEST_GROUP: usize = 64;

/// A line of one [`NumberedCache`], or of its clones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineNumber(u32);

impl LineNumber {
    /// A line that is never resident.
    pub const NONE: Self = Self(0);
}

/// A set-associative cache with true LRU replacement, whose results are those of a [`crate::Cache`].
#[derive(Clone, Debug)]
pub struct NumberedCache {
    shape: Shape,
    /// The first number of each group. A group is a whole number of times the sets, so a number tells its set.
    groups: FxHashMap<u64, u32>,
    /// Both by number. Hits only read the one and only write the other, so none waits for the one before.
    is_resident: Vec<bool>,
    used: Vec<u64>,
    /// Set by set.
    ways: Box<[LineNumber]>,
    clock: u64,
}

impl NumberedCache {
    /// An empty cache.
    pub fn new(geometry: Geometry) -> Self {
        let (shape, groups) = (geometry.0, FxHashMap::default());
        let ways = vec![LineNumber::NONE; shape.lines()].into();
        Self {
            shape,
            groups,
            is_resident: vec![false; group_size(shape)],
            used: vec![0; group_size(shape)],
            ways,
            clock: 0,
        }
    }

    /// The number of the line that holds `address`.
    pub fn number(&mut self, address: Address) -> LineNumber {
        let (line, size) = (self.shape.ends(Span::new(address, 1)).0.0, group_size(self.shape));
        let first = *self.groups.entry(line / size as u64).or_insert_with(|| {
            self.used.resize(self.used.len() + size, 0);
            self.is_resident.resize(self.used.len(), false);
            (self.used.len() - size) as u32
        });
        LineNumber(first + (line % size as u64) as u32)
    }

    /// Whether two lines compete for one set.
    pub fn are_rivals(&self, first: LineNumber, second: LineNumber) -> bool {
        first != second && self.set_start(first) == self.set_start(second)
    }

    /// Lends what a run of hits needs.
    #[inline(always)]
    pub fn residents(&mut self) -> Residents<'_> {
        let is_resident = &self.is_resident[..self.used.len()];
        Residents { is_resident, used: &mut self.used, now: self.clock, clock: &mut self.clock }
    }

    /// Accesses a line other than [`LineNumber::NONE`], and returns whether it was resident.
    #[inline(always)]
    pub fn access(&mut self, line: LineNumber) -> bool {
        self.clock += 1;
        self.used[line.0 as usize] = self.clock;
        let hit = self.is_resident[line.0 as usize];
        if !hit {
            let start = self.set_start(line);
            let set = &mut self.ways[start..start + self.shape.ways()];
            let way = match set.as_array::<8>() {
                Some(eight) => oldest(eight, &self.used),
                None => oldest(set, &self.used),
            };
            self.is_resident[std::mem::replace(&mut set[way], line).0 as usize] = false;
            self.is_resident[line.0 as usize] = true;
        }
        hit
    }

    #[inline(always)]
    fn set_start(&self, line: LineNumber) -> usize {
        self.shape.set_start(crate::Line(line.0.into()))
    }
}

/// The resident lines of a [`NumberedCache`], borrowed so that the host keeps their whereabouts in registers.
#[derive(Debug)]
pub struct Residents<'a> {
    is_resident: &'a [bool],
    used: &'a mut [u64],
    now: u64,
    clock: &'a mut u64,
}

impl Residents<'_> {
    /// Accesses lines that are no rivals, if all are resident, and returns whether they were. If not, any of them may
    /// have been accessed, which changes nothing once the caller has accessed each.
    #[inline(always)]
    pub fn hit_all<const N: usize>(&mut self, lines: [LineNumber; N]) -> bool {
        self.now += 1;
        for line in lines {
            match self.used.get_mut(line.0 as usize) {
                Some(time) if self.is_resident[line.0 as usize] => *time = self.now,
                _ => return false,
            }
        }
        true
    }
}

impl Drop for Residents<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.clock = self.now;
    }
}

fn group_size(shape: Shape) -> usize {
    SMALLEST_GROUP.max(shape.lines() / shape.ways())
}

#[inline(always)]
fn oldest(set: &[LineNumber], used: &[u64]) -> usize {
    let mut oldest = (0, u64::MAX);
    for (way, line) in set.iter().enumerate() {
        let time = used[line.0 as usize];
        oldest = select_unpredictable(time < oldest.1, (way, time), oldest);
    }
    oldest.0
}

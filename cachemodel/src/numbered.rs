//! A cache for lines that are known before they are used, as those of code are.
//!
//! Each line gets a number, and a table says which way holds it. So a hit needs no search at all.

use crate::geometry::Shape;
use crate::{Address, Geometry, Span};
use rustc_hash::FxHashMap;
use std::hint::{cold_path, select_unpredictable};

/// Neighbouring lines are numbered together, at least so many at a time.
const SMALLEST_GROUP: usize = 64;
const ABSENT: u32 = u32::MAX;

/// A line of one [`NumberedCache`], or of its clones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineNumber(u32);

impl LineNumber {
    /// The line of no address.
    pub const NONE: Self = Self(0);
}

/// A set-associative cache with true LRU replacement, whose results are those of a [`crate::Cache`].
#[derive(Clone, Debug)]
pub struct NumberedCache {
    shape: Shape,
    /// The first number of each group. A group is a whole number of times the sets, so a number tells its set.
    groups: FxHashMap<u64, u32>,
    /// By number: its way, counted through all sets.
    ways: Vec<u32>,
    /// Both by way.
    lines: Box<[LineNumber]>,
    used: Box<[u64]>,
    clock: u64,
}

impl NumberedCache {
    /// An empty cache.
    pub fn new(geometry: Geometry) -> Self {
        let (shape, groups) = (geometry.0, FxHashMap::default());
        let (lines, used) = (vec![LineNumber::NONE; shape.lines()].into(), vec![0; shape.lines()].into());
        Self { shape, groups, ways: vec![ABSENT; group_size(shape)], lines, used, clock: 0 }
    }

    /// The number of the line that holds `address`.
    pub fn number(&mut self, address: Address) -> LineNumber {
        let (line, size) = (self.shape.ends(Span::new(address, 1)).0.0, group_size(self.shape));
        let first = *self.groups.entry(line / size as u64).or_insert_with(|| {
            self.ways.resize(self.ways.len() + size, ABSENT);
            (self.ways.len() - size) as u32
        });
        LineNumber(first + (line % size as u64) as u32)
    }

    /// Whether two lines compete for one set.
    pub fn are_rivals(&self, first: LineNumber, second: LineNumber) -> bool {
        first != second && set_start(self.shape, first) == set_start(self.shape, second)
    }

    /// Accesses each line in turn, and gives `missed` the index of each that was absent.
    #[inline(always)]
    pub fn access_all(&mut self, wanted: &[LineNumber], mut missed: impl FnMut(usize)) {
        let (ways, used, before) = (&mut self.ways[..], &mut self.used[..], self.clock);
        for (now, &line) in (before + 1..).zip(wanted) {
            if let Some(time) = used.get_mut(ways[line.0 as usize] as usize) {
                *time = now;
                continue;
            }
            cold_path();
            let start = set_start(self.shape, line);
            let way = start + oldest(&used[start..start + self.shape.ways()]);
            ways[std::mem::replace(&mut self.lines[way], line).0 as usize] = ABSENT;
            (ways[line.0 as usize], used[way]) = (way as u32, now);
            missed((now - before - 1) as usize);
        }
        self.clock += wanted.len() as u64;
    }
}

#[inline(always)]
fn set_start(shape: Shape, line: LineNumber) -> usize {
    shape.set_start(crate::Line(line.0.into()))
}

fn group_size(shape: Shape) -> usize {
    SMALLEST_GROUP.max(shape.lines() / shape.ways())
}

#[inline(always)]
fn oldest(times: &[u64]) -> usize {
    let Some(eight) = times.as_array::<8>() else {
        return (0..times.len()).min_by_key(|&way| times[way]).unwrap_or(0);
    };
    // Vectors would have to wait for the latest times to leave the host's store buffer.
    let time = |way: usize| (eight[way], way);
    let older = |a: (u64, usize), b: (u64, usize)| select_unpredictable(b.0 < a.0, b, a);
    let half = |way| older(older(time(way), time(way + 1)), older(time(way + 2), time(way + 3)));
    older(half(0), half(4)).1
}

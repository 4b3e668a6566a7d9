//! Why a cache misses.

use crate::geometry::Shape;
use crate::{Geometry, Line, Span};
use rustc_hash::FxHashMap;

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

/// The state of a line that is not resident. Any other state is the index of its node.
const NEVER_SEEN: u32 = 0;
const EVICTED: u32 = u32::MAX;
/// The node that closes the ring: its `older` is the newest line and its `newer` the oldest.
const ANCHOR: usize = 0;

/// A fully associative LRU cache that remembers every line it has seen, in constant time for each access.
///
/// It must be shown every access that the real cache gets, hits included.
#[derive(Clone, Debug)]
pub struct MissClassifier {
    shape: Shape,
    /// Where each group's lines begin in `states`.
    groups: FxHashMap<u64, usize>,
    recent_groups: Box<[(u64, usize); RECENT_GROUPS]>,
    states: Vec<u32>,
    /// The resident lines, in a ring ordered by use.
    nodes: Vec<Node>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    newer: u32,
    older: u32,
    /// The line's place in `states`.
    place: usize,
}

impl MissClassifier {
    /// A classifier for the misses of a cache of this geometry.
    pub fn new(geometry: Geometry) -> Self {
        Self {
            shape: geometry.0,
            groups: FxHashMap::default(),
            recent_groups: Box::new([(u64::MAX, 0); RECENT_GROUPS]),
            states: Vec::new(),
            nodes: vec![Node::default()],
        }
    }

    /// Notes an access and returns the cause that it has if the real cache misses. Across two lines, that is the
    /// harder to avoid of the two.
    #[inline]
    pub fn access(&mut self, span: Span) -> Cause {
        let (first, last) = self.shape.ends(span);
        let cause = self.access_line(first);
        if first == last { cause } else { cause.max(self.access_line(last)) }
    }

    /// Forgets everything.
    pub fn clear(&mut self) {
        *self = Self::new(Geometry(self.shape));
    }

    #[inline]
    fn access_line(&mut self, line: Line) -> Cause {
        let place = self.place_of(line);
        let (node, cause) = match self.states[place] {
            NEVER_SEEN => (self.load(place), Cause::Cold),
            EVICTED => (self.load(place), Cause::Capacity),
            node => (node as usize, Cause::Conflict),
        };
        self.make_newest(node);
        cause
    }

    #[inline]
    fn place_of(&mut self, line: Line) -> usize {
        let group = line.0 / GROUP_LINES;
        let recent = group as usize % RECENT_GROUPS;
        if self.recent_groups[recent].0 != group {
            self.recent_groups[recent] = (group, self.group_start(group));
        }
        self.recent_groups[recent].1 + (line.0 % GROUP_LINES) as usize
    }

    fn group_start(&mut self, group: u64) -> usize {
        *self.groups.entry(group).or_insert_with(|| {
            let start = self.states.len();
            self.states.resize(start + GROUP_LINES as usize, NEVER_SEEN);
            start
        })
    }

    /// Gives a line a node: a new one, linked to itself, or else that of the oldest line.
    fn load(&mut self, place: usize) -> usize {
        let mut node = self.nodes.len();
        if node <= self.shape.lines() {
            self.nodes.push(Node { newer: node as u32, older: node as u32, place });
        } else {
            node = self.nodes[ANCHOR].newer as usize;
            self.states[std::mem::replace(&mut self.nodes[node].place, place)] = EVICTED;
        }
        self.states[place] = node as u32;
        node
    }

    #[inline]
    fn make_newest(&mut self, node: usize) {
        let Node { newer, older, .. } = self.nodes[node];
        self.nodes[newer as usize].older = older;
        self.nodes[older as usize].newer = newer;
        let newest = std::mem::replace(&mut self.nodes[ANCHOR].older, node as u32);
        self.nodes[newest as usize].newer = node as u32;
        (self.nodes[node].newer, self.nodes[node].older) = (ANCHOR as u32, newest);
    }
}

//! A cache that keeps a note with each line.

use crate::geometry::Shape;
use crate::ways::tag;
use crate::{Geometry, Line};

/// An LRU cache whose lines each carry a `Note`.
#[derive(Clone, Debug)]
pub(crate) struct AnnotatedCache<Note> {
    pub shape: Shape,
    /// Each set in order of use, newest first.
    tags: Vec<u64>,
    /// Where the note of each way is, from 1; notes stay put while tags move.
    slots: Vec<u32>,
    notes: Vec<Note>,
}

/// What an access found.
pub(crate) enum Lookup<Note> {
    Hit,
    Miss { evicted: Option<Note> },
}

impl<Note> AnnotatedCache<Note> {
    pub fn new(geometry: Geometry) -> Self {
        let shape = geometry.0;
        Self { shape, tags: vec![0; shape.lines()], slots: vec![0; shape.lines()], notes: Vec::new() }
    }

    /// Makes `line` the newest of its set, loading it with the note `fresh` if it is absent.
    #[inline]
    pub fn access(&mut self, line: Line, fresh: Note) -> (Lookup<Note>, &mut Note) {
        let start = self.shape.set_start(line);
        let lookup = if self.tags[start] == tag(line) { Lookup::Hit } else { self.promote(line, fresh) };
        (lookup, &mut self.notes[self.slots[start] as usize - 1])
    }

    fn promote(&mut self, line: Line, fresh: Note) -> Lookup<Note> {
        let start = self.shape.set_start(line);
        let found = self.find(line);
        let way = found.unwrap_or(start + self.shape.ways() - 1);
        let mut slot = self.slots[way];
        let lookup = if found.is_some() {
            Lookup::Hit
        } else if slot == 0 {
            self.notes.push(fresh);
            slot = self.notes.len() as u32;
            Lookup::Miss { evicted: None }
        } else {
            Lookup::Miss { evicted: Some(std::mem::replace(&mut self.notes[slot as usize - 1], fresh)) }
        };
        self.tags.copy_within(start..way, start + 1);
        self.slots.copy_within(start..way, start + 1);
        (self.tags[start], self.slots[start]) = (tag(line), slot);
        lookup
    }

    /// The note of `line` if it is present, which does not count as a use.
    #[inline]
    pub fn peek(&mut self, line: Line) -> Option<&mut Note> {
        self.find(line).map(|way| &mut self.notes[self.slots[way] as usize - 1])
    }

    #[inline]
    fn find(&self, line: Line) -> Option<usize> {
        let start = self.shape.set_start(line);
        self.tags[start..start + self.shape.ways()].iter().position(|&way| way == tag(line)).map(|way| start + way)
    }

    /// Empties the cache and returns the notes of the lines that it held.
    pub fn take(&mut self) -> Vec<Note> {
        std::mem::replace(self, Self::new(Geometry(self.shape))).notes
    }
}

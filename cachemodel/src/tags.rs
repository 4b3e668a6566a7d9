//! The table of a cache whose sets are kept in order of use.

use crate::geometry::Shape;
use std::ops::{Deref, DerefMut};

/// The bytes in one line of the host's own cache.
const HOST_LINE: usize = 64;

/// The tag of every way, newest of each set first. Zero marks an empty way.
#[derive(Debug)]
pub(crate) struct Tags<T> {
    shape: Shape,
    /// Comes zeroed from the system, which provides only the pages that are used.
    cells: Box<[T]>,
    /// Where the first set begins, so that no set spans more of the host's lines than it must.
    origin: usize,
}

impl<T: Copy + PartialEq + From<u8>> Tags<T> {
    pub fn new(shape: Shape) -> Self {
        let per_host_line = HOST_LINE / size_of::<T>();
        let cells = vec![T::from(0); shape.lines() + per_host_line].into_boxed_slice();
        let origin = (cells.as_ptr().addr() / size_of::<T>()).wrapping_neg() % per_host_line;
        Self { shape, cells, origin }
    }

    /// The number and tags of each set that is not empty.
    pub fn sets_in_use(&self) -> impl Iterator<Item = (usize, &[T])> {
        let sets = self[..self.shape.lines()].chunks_exact(self.shape.ways());
        sets.enumerate().filter(|(_, set)| set[0] != T::from(0))
    }
}

impl<T: Copy + PartialEq + From<u8>> Clone for Tags<T> {
    /// Copies only the sets in use, so that the rest of the copy needs no memory either.
    fn clone(&self) -> Self {
        let mut copy = Self::new(self.shape);
        self.sets_in_use().for_each(|(number, set)| copy[number * set.len()..][..set.len()].copy_from_slice(set));
        copy
    }
}

impl<T> Deref for Tags<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.cells[self.origin..]
    }
}

impl<T> DerefMut for Tags<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.cells[self.origin..]
    }
}

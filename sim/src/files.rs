//! What a run remembers about files.

use crate::space::FileId;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

#[derive(Default)]
pub(crate) struct Files {
    /// How many pieces of shared memory with no file the tree has made.
    pub(crate) shared_mappings: u64,
    /// Files that the tree has opened for writing.
    pub(crate) rewritable: FxHashSet<FileId>,
    pub(crate) inodes: Inodes,
    pub(crate) listings: Listings,
}

/// The device and inode numbers of a hermetic run: one device, with its files numbered as the program meets them.
#[derive(Default)]
pub(crate) struct Inodes {
    numbers: FxHashMap<FileId, u64>,
    /// Files whose last name has been removed. Some file systems give their numbers to new files, and some do not.
    removed: FxHashSet<FileId>,
    /// The file whose last name the current call is removing.
    pub(crate) removing: Option<FileId>,
    count: u64,
}

impl Inodes {
    const DEVICE: u64 = libc::makedev(8, 1);
    const FIRST: u64 = 100_000;

    /// `has_name` is false for a file that may have been removed.
    pub(crate) fn translate(&mut self, real: FileId, has_name: bool) -> FileId {
        if has_name && self.removed.remove(&real) {
            self.numbers.remove(&real);
        }
        let inode = *self.numbers.entry(real).or_insert_with(|| {
            self.count += 1;
            Self::FIRST + self.count
        });
        FileId { device: Self::DEVICE, inode }
    }

    pub(crate) fn finish_removal(&mut self, has_succeeded: bool) {
        self.removed.extend(self.removing.take().filter(|_| has_succeeded));
    }
}

/// One name in a folder.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name {
    pub(crate) text: Vec<u8>,
    pub(crate) inode: u64,
    /// A `DT_*` value.
    pub(crate) kind: u8,
}

/// Copies of the folders that are being listed. Each has its own range of file positions, so the position of an open
/// folder says which copy it reads and how far it has come, also after `dup`, `fork` and `seekdir`.
#[derive(Default)]
pub(crate) struct Listings {
    by_start: BTreeMap<u64, Vec<Name>>,
    names: usize,
    end: u64,
}

impl Listings {
    /// Finished listings cannot be told from those that `seekdir` will go back to, so the oldest make way.
    const MOST_NAMES: usize = 4_000_000;

    /// Returns the position of the first name.
    pub(crate) fn add(&mut self, names: Vec<Name>) -> u64 {
        while self.names > Self::MOST_NAMES {
            self.names -= self.by_start.pop_first().map_or(self.names, |(_, oldest)| oldest.len());
        }
        let start = self.end + 1;
        (self.end, self.names) = (start + names.len() as u64, self.names + names.len());
        self.by_start.insert(start, names);
        start
    }

    /// The names from a position on.
    pub(crate) fn from(&self, position: u64) -> Option<&[Name]> {
        let (start, names) = self.by_start.range(..=position).next_back()?;
        names.get((position - start) as usize..)
    }
}

//! Shared, immutable bytes: part of a mapped file, or a decompressed section.

use crate::truncation::GuardedMap;
use std::fs::File;
use std::ops::{Deref, Range};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::{fmt, io};

/// Files up to this size are copied, which is as quick as mapping them and survives their being overwritten.
const COPY_LIMIT: u64 = 64 << 10;

/// Bytes of a file as text. They are copied before they are checked, since a mapped file can change after the check,
/// and a `str` that is not UTF-8 is undefined behaviour.
pub fn to_text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

enum Storage {
    Mapped(GuardedMap),
    Owned(Vec<u8>),
}

/// A slice that keeps its storage alive.
#[derive(Clone)]
pub(crate) struct Bytes {
    storage: Arc<Storage>,
    range: Range<usize>,
}

impl Bytes {
    pub(crate) fn of_file(file: &File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        if length > COPY_LIMIT
            && let Some(map) = GuardedMap::new(file)?
        {
            return Ok(Self { range: 0..map.len(), storage: Arc::new(Storage::Mapped(map)) });
        }
        let mut contents = Vec::new();
        contents.try_reserve_exact(length as usize)?;
        contents.resize(length as usize, 0);
        file.read_exact_at(&mut contents, 0)?;
        Ok(contents.into())
    }

    pub(crate) fn is_mapped(&self) -> bool {
        matches!(*self.storage, Storage::Mapped(_))
    }

    /// The `length` bytes at `offset`, if they exist.
    pub(crate) fn slice(&self, offset: u64, length: u64) -> Option<Self> {
        let start = self.range.start.checked_add(offset as usize)?;
        let end = start.checked_add(length as usize).filter(|&end| end <= self.range.end)?;
        Some(Self { storage: self.storage.clone(), range: start..end })
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(contents: Vec<u8>) -> Self {
        Self { range: 0..contents.len(), storage: Arc::new(Storage::Owned(contents)) }
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &*self.storage {
            Storage::Mapped(map) => &map[self.range.clone()],
            Storage::Owned(contents) => &contents[self.range.clone()],
        }
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.range.len())
    }
}

// SAFETY: the bytes live behind the `Arc` and are never moved, resized or freed while a `Bytes` refers to them.
unsafe impl gimli::StableDeref for Bytes {}
// SAFETY: a clone shares the storage and the range.
unsafe impl gimli::CloneStableDeref for Bytes {}

//! The source lines that the profiles of a run have asked for. Its processes mostly run the same libraries.

use loader::{Image, ImageId, LinkAddr};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Lines are kept by *blocks* of so many bytes of code, since they are mostly asked for in the order of their addresses.
const BLOCK: u64 = 256;

/// Enough for the start-up code of many programs, in a few megabytes.
const MOST_BLOCKS: usize = 8192;

/// Names a source file within one [`KnownLines`]. Files are numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileNumber(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub file: FileNumber,
    pub number: u32,
    /// The instructions up to this address are all of this line.
    pub end: LinkAddr,
}

/// A line within a block, from its first byte there to its last.
#[derive(Clone, Copy)]
struct Span {
    first: u8,
    last: u8,
    file: FileNumber,
    number: u32,
}

type BlockKey = (ImageId, u64);

#[derive(Default)]
pub struct KnownLines {
    /// The spans of each block, by their first bytes.
    blocks: Vec<Vec<Span>>,
    indices: FxHashMap<BlockKey, usize>,
    latest: Option<(BlockKey, usize)>,
    /// How many spans of that block began at or before the last address asked for.
    passed: usize,
    files: Vec<Rc<str>>,
    numbers: FxHashMap<Rc<str>, FileNumber>,
}

impl KnownLines {
    #[inline]
    pub fn find(&mut self, image: &Image, address: LinkAddr) -> Option<Line> {
        let (start, byte) = (address.0 / BLOCK * BLOCK, (address.0 % BLOCK) as u8);
        let block = self.block((image.id(), start));
        let spans = &self.blocks[block];
        let skipped = if spans[..self.passed].last().is_some_and(|span| span.first <= byte) { self.passed } else { 0 };
        let after = skipped + spans[skipped..].iter().take_while(|span| span.first <= byte).count();
        self.passed = after;
        let span = match self.blocks[block][..after].last().filter(|span| byte <= span.last) {
            Some(&span) => span,
            None => {
                let found = image.line(address)?;
                let last = (found.end.0.saturating_sub(start + 1)).clamp(byte.into(), BLOCK - 1) as u8;
                let span = Span { first: byte, last, file: self.number_of(found.file), number: found.line };
                self.blocks[block].insert(after, span);
                span
            }
        };
        Some(Line { file: span.file, number: span.number, end: LinkAddr(start + u64::from(span.last) + 1) })
    }

    fn block(&mut self, key: BlockKey) -> usize {
        if let Some((_, index)) = self.latest.filter(|&(latest, _)| latest == key) {
            return index;
        } else if self.blocks.len() == MOST_BLOCKS {
            self.blocks.clear();
            self.indices.clear();
        }
        let index = *self.indices.entry(key).or_insert_with(|| {
            self.blocks.push(Vec::new());
            self.blocks.len() - 1
        });
        self.passed = 0;
        self.latest.insert((key, index)).1
    }

    pub fn path(&self, file: FileNumber) -> &str {
        &self.files[file.0 as usize]
    }

    fn number_of(&mut self, path: &str) -> FileNumber {
        self.numbers.get(path).copied().unwrap_or_else(|| {
            let (number, path) = (FileNumber(self.files.len() as u32), Rc::<str>::from(path));
            self.files.push(path.clone());
            *self.numbers.entry(path).or_insert(number)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_line_is_the_one_that_the_image_gives() {
        let image = loader::Library::default().open_path(&std::env::current_exe().unwrap()).unwrap();
        let mut known = KnownLines::default();
        for _ in 0..2 {
            for address in
                image.functions().step_by(50).flat_map(|it| (0..40).map(move |at| LinkAddr(it.start().0 + at)))
            {
                let line = known.find(&image, address).map(|line| (known.path(line.file), line.number));
                assert_eq!(line, image.line(address).map(|line| (line.file, line.line)));
            }
            assert!(known.blocks.len() > 20);
        }
    }
}

//! The source lines that the profiles of a run have asked for. Its processes mostly run the same libraries.

use loader::{Image, ImageId, LinkAddr};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Lines are kept by *blocks* of so many bytes of code, since they are mostly asked for in the order of their addresses.
pub const BLOCK: u64 = 256;

/// Enough for the start-up code of many programs, in a few megabytes.
const MOST_BLOCKS: usize = 8192;

/// Names a source file within one [`KnownLines`]. Files are numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileNumber(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub file: FileNumber,
    pub number: u32,
}

pub struct Block {
    /// For each byte, its place in `lines`, from 1 on; 0 if that is not known yet.
    places: [u8; BLOCK as usize],
    lines: Vec<Option<Line>>,
}

impl Block {
    /// The line of an address in the block, if it has been found before.
    #[inline(always)]
    pub fn get(&self, address: LinkAddr) -> Option<Option<Line>> {
        self.lines.get(usize::from(self.places[(address.0 % BLOCK) as usize]).wrapping_sub(1)).copied()
    }
}

/// Names a block until the next [`KnownLines::block`].
#[derive(Clone, Copy, Debug)]
pub struct BlockId(usize);

#[derive(Default)]
pub struct KnownLines {
    blocks: Vec<Block>,
    ids: FxHashMap<(ImageId, u64), BlockId>,
    files: Vec<Rc<str>>,
    numbers: FxHashMap<Rc<str>, FileNumber>,
}

impl KnownLines {
    /// The block that holds `address`.
    pub fn block(&mut self, image: &Image, address: LinkAddr) -> BlockId {
        if self.blocks.len() == MOST_BLOCKS {
            self.blocks.clear();
            self.ids.clear();
        }
        *self.ids.entry((image.id(), address.0 / BLOCK)).or_insert_with(|| {
            self.blocks.push(Block { places: [0; _], lines: Vec::new() });
            BlockId(self.blocks.len() - 1)
        })
    }

    #[inline]
    pub fn get(&self, block: BlockId) -> &Block {
        &self.blocks[block.0]
    }

    /// The line of an address in a block.
    pub fn find(&mut self, image: &Image, block: BlockId, address: LinkAddr) -> Option<Line> {
        self.get(block).get(address).unwrap_or_else(|| {
            let found = image.line(address);
            let line = found.map(|it| Line { file: self.number_of(it.file), number: it.line });
            let Block { places, lines } = &mut self.blocks[block.0];
            if let Ok(place) = u8::try_from(lines.len() + 1) {
                let bytes = found.map_or(1, |it| it.end.0.saturating_sub(address.0).max(1));
                places[(address.0 % BLOCK) as usize..].iter_mut().take(bytes as usize).for_each(|it| *it = place);
                lines.push(line);
            }
            line
        })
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
                let block = known.block(&image, address);
                let line = known.find(&image, block, address).map(|line| (known.path(line.file), line.number));
                assert_eq!(line, image.line(address).map(|line| (line.file, line.line)));
            }
            assert!(known.blocks.len() > 20);
        }
    }
}

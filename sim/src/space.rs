//! The tracer's model of an address space: what is mapped, where new mappings go, and which code can change.

use crate::gaps::Gaps;
use crate::image::layout;
use crate::os::PAGE;
use address::RangeMap;
use events::GuestAddr;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::rc::Rc;
use translate::Arena;

/// What identifies a file, or a piece of shared anonymous memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    pub(crate) device: u64,
    pub(crate) inode: u64,
}

impl FileId {
    pub(crate) fn of(file: &std::fs::Metadata) -> Self {
        Self { device: file.dev(), inode: file.ino() }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct MappedFile {
    pub(crate) id: FileId,
    pub(crate) path: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Anonymous,
    Heap,
    Stack,
    /// A file, whose first byte would be at this address.
    File(Rc<MappedFile>, GuestAddr),
    /// The tracer's, which the program is not shown.
    Hidden,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    /// `PROT_*` bits.
    pub(crate) protection: i32,
    pub(crate) shared: bool,
    /// Whether its file may be written while it is mapped.
    pub(crate) rewritable: bool,
    pub(crate) content: Content,
}

impl Region {
    pub(crate) fn private(protection: i32, content: Content) -> Self {
        Self { protection, shared: false, rewritable: false, content }
    }

    pub(crate) fn is_executable(&self) -> bool {
        self.protection & libc::PROT_EXEC != 0
    }

    /// Whether its bytes can change with no mapping call.
    pub(crate) fn is_volatile(&self) -> bool {
        self.shared || self.rewritable || self.protection & libc::PROT_WRITE != 0
    }

    /// The same region at an address that is `shift` higher.
    pub(crate) fn moved(mut self, shift: u64) -> Self {
        if let Content::File(_, origin) = &mut self.content {
            *origin = *origin + shift;
        }
        self
    }
}

/// A region with its addresses.
pub(crate) type Placed = (Range<GuestAddr>, Region);

#[derive(Clone, Default)]
pub(crate) struct Space {
    regions: RangeMap<Region>,
    gaps: Gaps,
    /// From the first program break to the current one.
    pub(crate) heap: Range<GuestAddr>,
    /// Where the dynamic linker is.
    pub(crate) interpreter: Range<GuestAddr>,
    /// The one that the program started with.
    pub(crate) auxiliary_vector: Rc<[u8]>,
    /// The arenas of children that shared the space, which are still mapped.
    pub(crate) abandoned: Vec<Arena>,
    /// Whether it has had sealed mappings or huge pages.
    pub(crate) may_refuse_unmapping: bool,
}

pub(crate) fn page_down(address: GuestAddr) -> GuestAddr {
    GuestAddr(address.0 & !(PAGE - 1))
}

pub(crate) fn page_up(address: GuestAddr) -> GuestAddr {
    page_down(GuestAddr(address.0.saturating_add(PAGE - 1)))
}

/// The pages that hold `length` bytes from `start` on.
pub(crate) fn pages(start: GuestAddr, length: u64) -> Range<GuestAddr> {
    start..page_up(GuestAddr(start.0.saturating_add(length))).max(start)
}

pub(crate) fn overlap(a: &Range<GuestAddr>, b: &Range<GuestAddr>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Space {
    pub(crate) fn regions(&self) -> impl Iterator<Item = (Range<GuestAddr>, &Region)> {
        self.regions.iter()
    }

    pub(crate) fn find(&self, address: GuestAddr) -> Option<(Range<GuestAddr>, &Region)> {
        self.regions.get(address)
    }

    /// The parts of regions that lie in `range`.
    pub(crate) fn within(&self, range: Range<GuestAddr>) -> Vec<Placed> {
        self.regions.within(range).map(|(part, region)| (part, region.clone())).collect()
    }

    pub(crate) fn is_free(&self, range: &Range<GuestAddr>) -> bool {
        self.regions.within(range.clone()).next().is_none()
    }

    pub(crate) fn remove(&mut self, range: Range<GuestAddr>) {
        self.gaps.free(range.clone());
        self.regions.remove(range);
    }

    /// Adds a region in place of what was there, and joins it to neighbours that it continues.
    pub(crate) fn insert(&mut self, range: Range<GuestAddr>, region: Region) {
        self.gaps.occupy(range.clone());
        self.regions.insert_and_join(range, region);
    }

    /// Changes every region in `range`.
    pub(crate) fn change(&mut self, range: Range<GuestAddr>, change: impl Fn(&mut Region)) {
        for (part, mut region) in self.within(range) {
            change(&mut region);
            self.insert(part, region);
        }
    }

    /// The highest free place in `zone` for `length` bytes.
    pub(crate) fn place(&self, zone: Range<GuestAddr>, length: u64, alignment: u64) -> Option<GuestAddr> {
        self.gaps.highest(zone, length, alignment)
    }

    /// Sets a place in `zone` aside for an arena.
    pub(crate) fn reserve_arena(&mut self, zone: Range<GuestAddr>) -> Option<Arena> {
        let arena = Arena::at(self.place(zone, Arena::SIZE as u64, layout::HUGE_PAGE)?);
        self.insert(arena.range(), Region::private(0, Content::Hidden));
        Some(arena)
    }

    /// The place for a mapping that may be anywhere. Code goes near the code cache while there is room.
    pub(crate) fn place_anywhere(&self, length: u64, alignment: u64, may_be_code: bool) -> Option<GuestAddr> {
        let near = (may_be_code && length <= layout::LARGEST_NEAR).then(|| self.place(layout::NEAR, length, alignment));
        near.flatten().or_else(|| self.place(layout::FAR, length, alignment))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(start: u64, end: u64) -> Range<GuestAddr> {
        GuestAddr(start * PAGE)..GuestAddr(end * PAGE)
    }

    fn outline(space: &Space) -> Vec<(u64, u64, i32)> {
        space.regions().map(|(range, region)| (range.start.0 / PAGE, range.end.0 / PAGE, region.protection)).collect()
    }

    fn with_file(pages: Range<GuestAddr>) -> Space {
        let file = Rc::new(MappedFile { id: FileId { device: 1, inode: 2 }, path: "lib".into() });
        let mut space = Space::default();
        space.insert(pages.clone(), Region::private(1, Content::File(file, pages.start)));
        space
    }

    #[test]
    fn regions_split_and_join_again() {
        let mut space = with_file(range(10, 20));
        space.change(range(12, 14), |region| region.protection = 5);
        assert_eq!(outline(&space), [(10, 12, 1), (12, 14, 5), (14, 20, 1)]);
        space.change(range(0, 30), |region| region.protection = 1);
        assert_eq!(outline(&space), [(10, 20, 1)]);
        space.remove(range(15, 16));
        assert_eq!(outline(&space), [(10, 15, 1), (16, 20, 1)]);
    }

    #[test]
    fn a_mapping_goes_in_the_highest_gap_that_fits() {
        let mut space = with_file(range(10, 20));
        space.remove(range(15, 16));
        let place =
            |length, alignment| space.place(range(4, 20), length * PAGE, alignment * PAGE).map(|at| at.0 / PAGE);
        assert_eq!([place(1, 1), place(2, 1), place(1, 4), place(7, 1)], [Some(15), Some(8), Some(8), None]);
    }
}

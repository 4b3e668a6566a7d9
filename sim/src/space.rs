//! The tracer's model of an address space: what is mapped, where new mappings go, and which code can change.

use crate::image::layout;
use crate::os::PAGE;
use events::GuestAddr;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;
use translate::Arena;

/// What identifies a file, or a piece of shared anonymous memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    pub(crate) device: u64,
    pub(crate) inode: u64,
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
    /// A file, from this offset on.
    File(Rc<MappedFile>, u64),
    /// The tracer's, which the program is not shown.
    Hidden,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    pub(crate) end: GuestAddr,
    /// `PROT_*` bits.
    pub(crate) protection: i32,
    pub(crate) shared: bool,
    /// Whether its file may be written while it is mapped.
    pub(crate) rewritable: bool,
    pub(crate) content: Content,
}

impl Region {
    pub(crate) fn private(end: GuestAddr, protection: i32, content: Content) -> Self {
        Self { end, protection, shared: false, rewritable: false, content }
    }

    pub(crate) fn is_executable(&self) -> bool {
        self.protection & libc::PROT_EXEC != 0
    }

    /// Whether its bytes can change with no mapping call.
    pub(crate) fn is_volatile(&self) -> bool {
        self.shared || self.rewritable || self.protection & libc::PROT_WRITE != 0
    }

    /// The same region, `bytes` further in.
    fn skipping(&self, bytes: u64) -> Self {
        let mut rest = self.clone();
        if let Content::File(_, offset) = &mut rest.content {
            *offset += bytes;
        }
        rest
    }
}

#[derive(Clone, Default)]
pub(crate) struct Space {
    regions: BTreeMap<GuestAddr, Region>,
    /// From the first program break to the current one.
    pub(crate) heap: Range<GuestAddr>,
    /// The arenas of children that shared the space, which are still mapped.
    pub(crate) abandoned: Vec<Arena>,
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
    pub(crate) fn regions(&self) -> impl Iterator<Item = (GuestAddr, &Region)> {
        self.regions.iter().map(|(&start, region)| (start, region))
    }

    pub(crate) fn find(&self, address: GuestAddr) -> Option<(GuestAddr, &Region)> {
        self.regions
            .range(..=address)
            .next_back()
            .map(|(&start, region)| (start, region))
            .filter(|(_, region)| address < region.end)
    }

    /// The parts of regions that lie in `range`.
    pub(crate) fn within(&self, range: Range<GuestAddr>) -> Vec<(GuestAddr, Region)> {
        let first = self.find(range.start).map_or(range.start, |(start, _)| start);
        let clipped = self.regions.range(first..range.end.max(first)).map(|(&start, region)| {
            let from = start.max(range.start);
            (from, Region { end: region.end.min(range.end), ..region.skipping(from - start) })
        });
        clipped.filter(|(start, region)| *start < region.end).collect()
    }

    pub(crate) fn is_free(&self, range: &Range<GuestAddr>) -> bool {
        self.regions.range(..range.end).next_back().is_none_or(|(_, region)| region.end <= range.start)
    }

    pub(crate) fn remove(&mut self, range: Range<GuestAddr>) {
        for edge in [range.start, range.end] {
            if let Some((start, region)) = self.find(edge).filter(|&(start, _)| start < edge) {
                let (lower, upper) = (Region { end: edge, ..region.clone() }, region.skipping(edge - start));
                self.regions.extend([(start, lower), (edge, upper)]);
            }
        }
        self.regions.extract_if(range, |_, _| true).for_each(drop);
    }

    /// Adds a region in place of what was there, and joins it to neighbours that it continues.
    pub(crate) fn insert(&mut self, start: GuestAddr, region: Region) {
        let end = region.end;
        self.remove(start..end);
        self.regions.insert(start, region);
        for edge in [end, start] {
            let Some((lower, (below, region))) = self.regions.get(&edge).zip(self.find(edge - 1)) else { continue };
            let joined = Region { end: lower.end, ..region.clone() };
            if joined.skipping(edge - below) == *lower {
                self.regions.remove(&edge);
                self.regions.insert(below, joined);
            }
        }
    }

    /// Changes every region in `range`.
    pub(crate) fn change(&mut self, range: Range<GuestAddr>, change: impl Fn(&mut Region)) {
        for (start, mut region) in self.within(range) {
            change(&mut region);
            self.insert(start, region);
        }
    }

    /// The highest free place in `zone` for `length` bytes.
    pub(crate) fn place(&self, zone: Range<GuestAddr>, length: u64, alignment: u64) -> Option<GuestAddr> {
        let mut top = zone.end;
        let below = self.regions.range(..zone.end).rev().map(|(&start, region)| start..region.end);
        for taken in below.chain([GuestAddr(0)..GuestAddr(0)]) {
            let start = GuestAddr(top.0.checked_sub(length)? & !(alignment - 1));
            if start < zone.start {
                break;
            } else if start >= taken.end {
                return Some(start);
            }
            top = taken.start;
        }
        None
    }

    /// Sets a place in `zone` aside for an arena.
    pub(crate) fn reserve_arena(&mut self, zone: Range<GuestAddr>) -> Option<Arena> {
        let arena = Arena::at(self.place(zone, Arena::SIZE as u64, layout::HUGE_PAGE)?);
        self.insert(arena.range().start, Region::private(arena.range().end, 0, Content::Hidden));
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
        space.regions().map(|(start, region)| (start.0 / PAGE, region.end.0 / PAGE, region.protection)).collect()
    }

    fn with_file(pages: Range<GuestAddr>) -> Space {
        let file = Rc::new(MappedFile { id: FileId { device: 1, inode: 2 }, path: "lib".into() });
        let mut space = Space::default();
        space.insert(pages.start, Region::private(pages.end, 1, Content::File(file, 0)));
        space
    }

    #[test]
    fn regions_split_and_join_again() {
        let mut space = with_file(range(10, 20));
        space.change(range(12, 14), |region| region.protection = 5);
        assert_eq!(outline(&space), [(10, 12, 1), (12, 14, 5), (14, 20, 1)]);
        assert!(matches!(space.find(GuestAddr(15 * PAGE)).unwrap().1.content, Content::File(_, 0x4000)));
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

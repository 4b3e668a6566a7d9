//! Which bytes of the live blocks are read and written, for DHAT.
//!
//! The host cannot predict which block an access is in, or whether it is in any. So the way there has few branches.

use crate::models::accesses::pieces;
use crate::models::allocations::OriginId;
use callgraph::memory::BlockUse;
use events::{AccessKind, GuestAddr};
use rustc_hash::FxHashMap;
use std::hint::cold_path;

const PAGE: u64 = 4096;
/// No two blocks of an allocator's share so many aligned bytes.
const GRANULE: u64 = 8;
const GRANULES: usize = (PAGE / GRANULE) as usize;
const RECENT: usize = 4096;
const FILTERED_PAGES: usize = 1 << 16;
/// DHAT counts by offset only in blocks up to this size.
const LARGEST_BY_OFFSET: u64 = 1024;

/// Names a live block. The default is an empty one, to which all other bytes belong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tracked(u32);

#[derive(Clone, Copy, Debug, Default)]
struct Extent {
    start: GuestAddr,
    size: u64,
    origin: u32,
    /// Where those of its origin begin in [`Usage::steps`], or 0.
    steps: u32,
}

/// Where the marks of one page are in [`Usage::marks`]. The default is a page without blocks.
#[derive(Clone, Copy, Debug, Default)]
struct Page {
    first: u32,
    /// Picks a granule's mark. It is 0 if one mark serves for all.
    mask: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Traffic {
    read: u64,
    written: u64,
    /// As in [`Extent`]. It is 0 once the blocks differ in size.
    steps: u32,
    /// Of its first block, or 0.
    size: u64,
}

pub struct Usage {
    extents: Vec<Extent>,
    vacant: Vec<Tracked>,
    pages: FxHashMap<u64, Page>,
    /// Some pages by their numbers, each in the place that its low bits pick.
    recent: Box<[(u64, Page); RECENT]>,
    /// By the low bits of a page's number: whether any such page has had a block.
    filter: Box<[bool; FILTERED_PAGES]>,
    /// The block that was last put in each granule.
    marks: Vec<Tracked>,
    /// By origin.
    traffic: Vec<Traffic>,
    /// By origin and offset: how many more accesses cover it than the offset before.
    steps: Vec<i64>,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            extents: vec![Extent::default()],
            vacant: Vec::new(),
            pages: FxHashMap::default(),
            recent: Box::new([(0, Page::default()); RECENT]),
            filter: Box::new([false; FILTERED_PAGES]),
            marks: vec![Tracked::default()],
            traffic: vec![Traffic::default()],
            steps: vec![0],
        }
    }
}

impl Usage {
    /// A new block. If it replaces one of `old` bytes, those count as copied.
    pub fn add(&mut self, start: GuestAddr, size: u64, origin: OriginId, old: Option<u64>) -> Tracked {
        self.traffic.resize(self.traffic.len().max(origin.0 as usize + 1), Traffic::default());
        let (traffic, copied) = (&mut self.traffic[origin.0 as usize], old.map_or(0, |old| old.min(size)));
        (traffic.read, traffic.written) = (traffic.read + copied, traffic.written + copied);
        if traffic.size == 0 {
            traffic.size = size;
            if size <= LARGEST_BY_OFFSET {
                traffic.steps = self.steps.len() as u32;
                self.steps.resize(self.steps.len() + size as usize + 1, 0);
            }
        } else if traffic.size != size {
            traffic.steps = 0;
        }
        let tracked = self.vacant.pop().unwrap_or_else(|| {
            self.extents.push(Extent::default());
            Tracked(self.extents.len() as u32 - 1)
        });
        self.extents[tracked.0 as usize] = Extent { start, size, origin: origin.0, steps: traffic.steps };
        pieces(start..start + size, PAGE).for_each(|piece| self.mark(piece.start, piece.end - piece.start, tracked));
        tracked
    }

    /// Its marks stay, since an access is held against the extent that a mark leads to.
    pub fn remove(&mut self, tracked: Tracked) {
        if std::mem::take(&mut self.extents[tracked.0 as usize]).size > 0 {
            self.vacant.push(tracked);
        }
    }

    fn mark(&mut self, start: GuestAddr, size: u64, tracked: Tracked) {
        let (number, offset) = (start.0 / PAGE, start.0 % PAGE);
        let mut page = self.page(number);
        if page.first == 0 || page.mask == 0 && size < PAGE {
            let (before, count) = (self.marks[page.first as usize], if size < PAGE { GRANULES } else { 1 });
            page = Page { first: self.marks.len() as u32, mask: count as u32 - 1 };
            self.marks.resize(self.marks.len() + count, before);
            self.pages.insert(number, page);
            self.recent[number as usize % RECENT] = (number, page);
            self.filter[number as usize % FILTERED_PAGES] = true;
        }
        let [first, last] = [offset, offset + size - 1].map(|byte| page.place(byte));
        self.marks[first..=last].fill(tracked);
    }

    #[inline(always)]
    fn page(&mut self, number: u64) -> Page {
        let recent = &mut self.recent[number as usize % RECENT];
        if recent.0 != number {
            cold_path();
            *recent = (number, self.pages.get(&number).copied().unwrap_or_default());
        }
        recent.1
    }

    /// False for most addresses that are in no block.
    #[inline(always)]
    pub fn may_hold(&self, address: GuestAddr) -> bool {
        self.filter[(address.0 / PAGE) as usize % FILTERED_PAGES]
    }

    /// Counts as much of an access as lies in the block in which it begins.
    #[inline(always)]
    pub fn access(&mut self, address: GuestAddr, size: u64, kind: AccessKind) {
        let place = self.page(address.0 / PAGE).place(address.0);
        let extent = self.extents[self.marks[place].0 as usize];
        let offset = (address - extent.start).min(extent.size);
        let (traffic, size) = (&mut self.traffic[extent.origin as usize], size.min(extent.size - offset));
        let (reads, writes) = (u64::from(kind != AccessKind::Write), u64::from(kind != AccessKind::Read));
        traffic.read += size * reads;
        traffic.written += size * writes;
        if extent.steps != 0 {
            let first = extent.steps as usize + offset as usize;
            self.steps[first] += (reads + writes) as i64;
            self.steps[first + size as usize] -= (reads + writes) as i64;
        }
    }

    /// Adds to `usage` what it knows of an origin's blocks.
    pub fn fill(&self, origin: OriginId, usage: &mut BlockUse) {
        let Some(&Traffic { read, written, steps, size }) = self.traffic.get(origin.0 as usize) else { return };
        let steps = if steps == 0 { &[] } else { &self.steps[steps as usize..][..size as usize] };
        let counts = steps.iter().scan(0, |count, step| {
            *count += step;
            Some(*count as u64)
        });
        (usage.bytes_read, usage.bytes_written, usage.by_offset) = (read, written, counts.collect());
    }
}

impl Page {
    #[inline(always)]
    fn place(self, address: u64) -> usize {
        self.first as usize + ((address / GRANULE) as u32 & self.mask) as usize
    }
}

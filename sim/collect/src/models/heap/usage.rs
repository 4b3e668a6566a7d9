//! Which bytes of the live blocks are read and written, for DHAT.

use crate::models::accesses::pieces;
use crate::models::allocations::OriginId;
use callgraph::memory::BlockUse;
use events::{AccessKind, GuestAddr};
use rustc_hash::FxHashMap;

const PAGE: u64 = 4096;
/// No two blocks of an allocator's share so many aligned bytes.
const GRANULE: u64 = 8;
const GRANULES: usize = (PAGE / GRANULE) as usize;
const RECENT: usize = 1024;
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
}

/// The blocks in one page.
#[derive(Clone, Copy, Debug)]
enum Page {
    Whole(Tracked),
    /// A place in [`Usage::tables`].
    Divided(u32),
}

#[derive(Clone, Debug, Default)]
struct Traffic {
    read: u64,
    written: u64,
    /// By offset: how many more accesses cover it than the offset before. Empty once the blocks differ in size.
    steps: Vec<i64>,
    has_blocks: bool,
}

pub struct Usage {
    extents: Vec<Extent>,
    vacant: Vec<Tracked>,
    pages: FxHashMap<u64, Page>,
    /// Some pages by their numbers, each in the place that its low bits pick.
    recent: Box<[(u64, Page); RECENT]>,
    tables: Vec<[Tracked; GRANULES]>,
    /// By origin.
    traffic: Vec<Traffic>,
}

const NO_BLOCKS: Page = Page::Whole(Tracked(0));

impl Default for Usage {
    fn default() -> Self {
        let (vacant, pages, tables, traffic) = Default::default();
        Self {
            extents: vec![Extent::default()],
            vacant,
            pages,
            recent: Box::new([(0, NO_BLOCKS); RECENT]),
            tables,
            traffic,
        }
    }
}

impl Usage {
    /// A new block. If it replaces one of `old` bytes, those count as copied.
    pub fn add(&mut self, start: GuestAddr, size: u64, origin: OriginId, old: Option<u64>) -> Tracked {
        let tracked = self.vacant.pop().unwrap_or_else(|| {
            self.extents.push(Extent::default());
            Tracked(self.extents.len() as u32 - 1)
        });
        self.extents[tracked.0 as usize] = Extent { start, size, origin: origin.0 };
        pieces(start..start + size, PAGE).for_each(|piece| self.mark(piece.start, piece.end - piece.start, tracked));
        self.traffic.resize(self.traffic.len().max(origin.0 as usize + 1), Traffic::default());
        let (traffic, copied) = (&mut self.traffic[origin.0 as usize], old.map_or(0, |old| old.min(size)));
        (traffic.read, traffic.written) = (traffic.read + copied, traffic.written + copied);
        if !std::mem::replace(&mut traffic.has_blocks, true) && size <= LARGEST_BY_OFFSET {
            traffic.steps = vec![0; size as usize + 1];
        } else if traffic.steps.len() as u64 != size + 1 {
            traffic.steps = Vec::new();
        }
        tracked
    }

    /// Its marks stay, since an access is held against the extent that a mark leads to.
    pub fn remove(&mut self, tracked: Tracked) {
        if std::mem::take(&mut self.extents[tracked.0 as usize]).size > 0 {
            self.vacant.push(tracked);
        }
    }

    fn mark(&mut self, start: GuestAddr, size: u64, tracked: Tracked) {
        let (number, first) = (start.0 / PAGE, start.0 % PAGE);
        let page = match self.page(number) {
            Page::Whole(_) if size == PAGE => Page::Whole(tracked),
            Page::Whole(other) => {
                self.tables.push([other; GRANULES]);
                Page::Divided(self.tables.len() as u32 - 1)
            }
            Page::Divided(table) => {
                let granules = (first / GRANULE) as usize..(first + size).div_ceil(GRANULE) as usize;
                return self.tables[table as usize][granules].fill(tracked);
            }
        };
        self.pages.insert(number, page);
        self.recent[number as usize % RECENT] = (number, page);
        if size < PAGE {
            self.mark(start, size, tracked);
        }
    }

    #[inline(always)]
    fn page(&mut self, number: u64) -> Page {
        let recent = &mut self.recent[number as usize % RECENT];
        if recent.0 != number {
            *recent = (number, self.pages.get(&number).copied().unwrap_or(NO_BLOCKS));
        }
        recent.1
    }

    /// Counts as much of an access as lies in the block in which it begins.
    #[inline(always)]
    pub fn access(&mut self, address: GuestAddr, size: u64, kind: AccessKind) {
        let tracked = match self.page(address.0 / PAGE) {
            Page::Whole(tracked) => tracked,
            Page::Divided(table) => self.tables[table as usize][(address.0 % PAGE / GRANULE) as usize],
        };
        let extent = self.extents[tracked.0 as usize];
        let offset = address - extent.start;
        if offset < extent.size {
            let (traffic, size) = (&mut self.traffic[extent.origin as usize], size.min(extent.size - offset));
            let (reads, writes) = (kind != AccessKind::Write, kind != AccessKind::Read);
            traffic.read += size * u64::from(reads);
            traffic.written += size * u64::from(writes);
            if let Some([first, .., end]) = traffic.steps.get_mut(offset as usize..=(offset + size) as usize) {
                let times = i64::from(reads) + i64::from(writes);
                (*first, *end) = (*first + times, *end - times);
            }
        }
    }

    /// Adds to `usage` what it knows of an origin's blocks.
    pub fn fill(&self, origin: OriginId, usage: &mut BlockUse) {
        let Some(Traffic { read, written, steps, .. }) = self.traffic.get(origin.0 as usize) else { return };
        let counts = steps.iter().take(steps.len().saturating_sub(1)).scan(0, |count, step| {
            *count += step;
            Some(*count as u64)
        });
        (usage.bytes_read, usage.bytes_written, usage.by_offset) = (*read, *written, counts.collect());
    }
}

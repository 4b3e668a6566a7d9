//! When the bytes at an address arrive: the caches, the TLBs and the memory behind them.

use crate::first_level::FirstLevel;
use crate::parameters::*;
use crate::prefetch::Prefetcher;
use crate::time::{Resource, Slots, slots};
use cachemodel::{Address, Cache, Geometry, Line, Span};

/// More than can be prefetched and not yet used.
const PREFETCHES: usize = 1024;
/// Where the page tables are taken to be, which is at no address of a program's.
const PAGE_TABLES: u64 = 1 << 60;

/// Who wants a line.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub instruction: Address,
    /// When that entered the core.
    pub entered: Slots,
    /// When it has the address.
    pub start: Slots,
}

#[derive(Clone, Debug)]
pub struct Memory {
    data: FirstLevel,
    data_pages: FirstLevel,
    code: FirstLevel,
    code_pages: FirstLevel,
    fill_buffers: Resource,
    prefetcher: Prefetcher,
    outer: Outer,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            data: FirstLevel::new(L1.0 / LINE, L1.1),
            data_pages: FirstLevel::new(DTLB.0, DTLB.1),
            code: FirstLevel::new(L1.0 / LINE, L1.1),
            code_pages: FirstLevel::new(ITLB.0, ITLB.1),
            fill_buffers: Resource::default(),
            prefetcher: Prefetcher::default(),
            outer: Outer::default(),
        }
    }
}

impl Memory {
    /// When the line of `address` is in the first cache, and its page translated. That is `request.start` for a hit.
    #[inline(always)]
    pub fn access(&mut self, address: Address, request: Request) -> Slots {
        let start = match self.data_pages.find(address.0 / PAGE) {
            Some(arrival) => request.start.max(arrival),
            None => self.miss_page(address, request),
        };
        match self.data.find(address.0 / LINE) {
            Some(arrival) => start.max(arrival),
            None => self.miss(address, Request { start, ..request }),
        }
    }

    #[inline(never)]
    fn miss_page(&mut self, address: Address, request: Request) -> Slots {
        let arrival = self.outer.translate(address, request);
        self.data_pages.insert(address.0 / PAGE, arrival);
        arrival
    }

    #[inline(never)]
    fn miss(&mut self, address: Address, request: Request) -> Slots {
        let request = Request { start: request.start.max(self.fill_buffers.free_at()), ..request };
        let loaded = self.outer.load(Line(address.0 / LINE), request);
        self.fill_buffers.book(request.entered, (loaded - request.start) / FILL_BUFFERS);
        self.prefetcher.missed(request.instruction, address).for_each(|line| self.outer.prefetch(line, request));
        let arrival = loaded - slots(L1_LATENCY);
        self.data.insert(address.0 / LINE, arrival);
        arrival
    }

    /// When the instruction at `address` can enter, if it is wanted at `now`.
    #[inline(always)]
    pub fn fetch(&mut self, address: Address, now: Slots) -> Slots {
        let request = Request { instruction: address, entered: now, start: now };
        let start = self.code_pages.find(address.0 / PAGE).unwrap_or_else(|| {
            let arrival = self.outer.translate(address, request);
            self.code_pages.insert(address.0 / PAGE, arrival);
            arrival
        });
        let request = Request { start: start.max(now), ..request };
        self.code.find(address.0 / LINE).unwrap_or_else(|| self.miss_code(address.0 / LINE, request)).max(request.start)
    }

    /// The next line comes along.
    #[inline(never)]
    fn miss_code(&mut self, line: u64, request: Request) -> Slots {
        let arrival = self.outer.load(Line(line), request) - slots(L1_LATENCY);
        self.code.insert(line, arrival);
        if self.code.find(line + 1).is_none() {
            self.code.insert(line + 1, self.outer.load(Line(line + 1), request) - slots(L1_LATENCY));
        }
        arrival
    }
}

/// All that code and data share.
#[derive(Clone, Debug)]
struct Outer {
    second: Cache,
    third: Cache,
    pages: Cache,
    /// The ways to the second cache, to the third, and to memory.
    buses: [Resource; 3],
    walkers: Resource,
    /// Prefetched lines, with when they arrive.
    prefetched: Box<[(Line, Slots); PREFETCHES]>,
}

impl Default for Outer {
    fn default() -> Self {
        let cache = |(bytes, ways): (u64, usize)| {
            Cache::new(Geometry::new(bytes, ways as _, LINE as _).expect("the parameters describe a cache"))
        };
        Self {
            second: cache(L2),
            third: cache(L3),
            pages: cache((STLB.0 * LINE, STLB.1)),
            buses: Default::default(),
            walkers: Resource::default(),
            prefetched: Box::new([(Line(u64::MAX), 0); PREFETCHES]),
        }
    }
}

impl Outer {
    /// When a load that has missed the first cache has its data.
    #[inline(always)]
    fn load(&mut self, line: Line, request: Request) -> Slots {
        if !self.second.access(physical(line)) {
            return self.load_beyond_second(line, request);
        }
        let (prefetched, arrival) = self.prefetched[line.0 as usize % PREFETCHES];
        self.transfer(0, request).max(if prefetched == line { arrival } else { 0 })
    }

    #[inline(always)]
    fn load_beyond_second(&mut self, line: Line, request: Request) -> Slots {
        let level = if self.third.access(physical(line)) { 1 } else { 2 };
        self.transfer(level, request)
    }

    #[inline(always)]
    fn transfer(&mut self, level: usize, request: Request) -> Slots {
        let latency = [L2_LATENCY, L3_LATENCY, MEMORY_LATENCY][level];
        let interval = [L2_INTERVAL, L3_INTERVAL, MEMORY_INTERVAL][level];
        self.buses[level].book(request.entered, slots(interval)).max(request.start) + slots(latency)
    }

    fn prefetch(&mut self, line: Line, request: Request) {
        if !self.second.access(physical(line)) {
            self.prefetched[line.0 as usize % PREFETCHES] = (line, self.load_beyond_second(line, request));
        }
    }

    /// When a page that has missed a first TLB is translated.
    #[inline(never)]
    fn translate(&mut self, address: Address, request: Request) -> Slots {
        let (page, start) = (address.0 / PAGE, request.start + slots(STLB_LATENCY));
        if self.pages.access(Span::new(Address(page * LINE), 1)) {
            return start;
        }
        let start = start.max(self.walkers.free_at());
        let arrival = self.load(Line((PAGE_TABLES + 8 * page) / LINE), Request { start, ..request });
        self.walkers.book(request.entered, (arrival - start + slots(STLB_LATENCY)) / PAGE_WALKERS);
        arrival
    }
}

/// Where a line is in the outer caches. A kernel scatters pages, so that long strides do not meet in one set. This
/// does the same, but keeps neighbouring pages evenly spread, so that the result hardly depends on where they begin.
#[inline(always)]
fn physical(line: Line) -> Span {
    let (page, within) = (line.0 / (PAGE / LINE), line.0 % (PAGE / LINE));
    Span::new(Address(((page ^ page >> 4 ^ page >> 8).wrapping_mul(PAGE)) | (within * LINE)), 1)
}

//! When a line arrives that has missed a first cache: the TLBs, the outer caches and the memory behind them.

use crate::first_level::{FirstLevel, Found, MOST_ENTRIES};
use crate::incident::Fetch;
use crate::outer_cache::OuterCache;
use crate::parameters::*;
use crate::prefetch::Prefetcher;
use crate::time::{Resource, Slots, slots};
use cachemodel::{Address, Line};

/// More than can be prefetched and not yet used.
const PREFETCHES: usize = 1024;
/// Where the page tables are taken to be, which is at no address of a program's.
const PAGE_TABLES: u64 = 1 << 47;

/// When a line is wanted.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// When its instruction entered the core.
    pub entered: Slots,
    /// When that has the address.
    pub start: Slots,
}

#[derive(Clone, Debug)]
pub struct Memory {
    data_pages: Tlb<{ DTLB.0 }, { DTLB.1 }>,
    code_pages: Tlb<{ ITLB.0 }, { ITLB.1 }>,
    /// When the line in each way of the first cache for code arrives.
    code: [Slots; MOST_ENTRIES],
    fill_buffers: Resource,
    prefetcher: Prefetcher,
    outer: Outer,
}

impl Default for Memory {
    fn default() -> Self {
        let (fill_buffers, prefetcher, outer) = Default::default();
        let (data_pages, code_pages, code) = (Tlb::new(), Tlb::new(), [0; MOST_ENTRIES]);
        Self { data_pages, code_pages, code, fill_buffers, prefetcher, outer }
    }
}

impl Memory {
    /// When a missing line of data is in the first cache. `label` stands for the instruction.
    #[inline(always)]
    pub fn miss(&mut self, address: Address, label: u8, request: Request) -> Slots {
        let start = self.data_pages.translate(address, request, &mut self.outer).max(self.fill_buffers.free_at());
        let request = Request { start, ..request };
        let loaded = self.outer.load(Line(address.0 / LINE), request);
        self.fill_buffers.book(request.entered, (loaded - start) / FILL_BUFFERS);
        self.prefetcher.missed(
            label,
            address,
            #[inline(always)]
            |line| self.outer.prefetch(line, request),
        );
        loaded - slots(L1_LATENCY)
    }

    /// When a line of code that is wanted at `now` can enter.
    #[inline(always)]
    pub fn fetch(&mut self, Fetch { address, way, is_absent, next_way }: Fetch, now: Slots) -> Slots {
        if is_absent {
            let start = self.code_pages.translate(address, Request { entered: now, start: now }, &mut self.outer);
            for (way, line) in [way].into_iter().chain(next_way).zip(address.0 / LINE..) {
                self.code[usize::from(way)] =
                    self.outer.load(Line(line), Request { entered: now, start }) - slots(L1_LATENCY);
            }
        }
        self.code[usize::from(way)]
    }
}

/// A first TLB, which knows when each of its entries arrives.
#[derive(Clone, Debug)]
struct Tlb<const ENTRIES: usize, const WAYS: usize> {
    pages: FirstLevel<ENTRIES, WAYS>,
    uses: u64,
    arrivals: [Slots; ENTRIES],
}

impl<const ENTRIES: usize, const WAYS: usize> Tlb<ENTRIES, WAYS> {
    fn new() -> Self {
        Self { pages: FirstLevel::default(), uses: 0, arrivals: [0; ENTRIES] }
    }

    #[inline(always)]
    fn translate(&mut self, address: Address, request: Request, outer: &mut Outer) -> Slots {
        let page = address.0 / PAGE;
        self.uses += 1;
        let (way, found) = match self.pages.hit(page, page, true, self.uses) {
            Some(way) => (way, Found::Present),
            None => self.pages.touch(page, true, self.uses),
        };
        if found == Found::Absent {
            self.arrivals[usize::from(way)] = outer.translate(address, request);
        }
        self.arrivals[usize::from(way)].max(request.start)
    }
}

/// All that code and data share.
#[derive(Clone, Debug)]
struct Outer {
    second: OuterCache<{ L2.0 }, { L2.1 }>,
    third: OuterCache<{ L3.0 }, { L3.1 }>,
    pages: OuterCache<{ STLB.0 }, { STLB.1 }>,
    /// The ways to the second cache, to the third, and to memory.
    buses: [Resource; 3],
    walkers: Resource,
    /// Prefetched lines, with when they arrive.
    prefetched: Box<[(Line, Slots); PREFETCHES]>,
}

impl Default for Outer {
    fn default() -> Self {
        let (second, third, pages, buses, walkers) = Default::default();
        Self { second, third, pages, buses, walkers, prefetched: Box::new([(Line(u64::MAX), 0); PREFETCHES]) }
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

    #[inline(always)]
    fn prefetch(&mut self, line: Line, request: Request) {
        if !self.second.access(physical(line)) {
            self.prefetched[line.0 as usize % PREFETCHES] = (line, self.load_beyond_second(line, request));
        }
    }

    /// When a page that has missed a first TLB is translated.
    #[inline(always)]
    fn translate(&mut self, address: Address, request: Request) -> Slots {
        let (page, start) = (address.0 / PAGE, request.start + slots(STLB_LATENCY));
        if self.pages.access(page) {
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
fn physical(line: Line) -> u64 {
    let (page, within) = (line.0 / (PAGE / LINE), line.0 % (PAGE / LINE));
    (page ^ page >> 4 ^ page >> 8) * (PAGE / LINE) + within
}

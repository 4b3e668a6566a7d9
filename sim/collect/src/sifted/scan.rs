//! The passes over records that run I1, and put its misses in order with those of the sieve.

use super::plans::{Amounts, Plans, Site};
use super::window::{UNITS, Window, length};
use crate::tallies::Slot;
use crate::traces::{Kind, StreamError, Traces, exit_of, kind_of};
use crate::wide::prefetch;
use cachemodel::{Address, Caches, Level, NumberedCache, Span};
use events::Miss;
use std::ops::{Deref, DerefMut, Range};

/// A miss of the first level.
#[derive(Clone, Copy, Debug)]
pub struct Found {
    /// The first unit of its record.
    pub unit: u32,
    pub site: u32,
    pub address: Address,
    pub size: u8,
    /// The scan leaves this to a later pass.
    pub level: Level,
}

impl Found {
    #[inline(always)]
    pub fn span(&self) -> Span {
        Span::new(self.address, self.size)
    }
}

/// A list that can be filled without a test for room at each entry.
#[derive(Debug, Default)]
pub struct Findings {
    list: Vec<Found>,
    length: usize,
}

impl Findings {
    #[inline(always)]
    fn spare(&mut self, room: usize) {
        if self.list.len() < self.length + room {
            let blank = Found { unit: 0, site: 0, address: Address(0), size: 0, level: Level::Last };
            self.list.resize(self.length + room, blank);
        }
    }
}

impl Deref for Findings {
    type Target = [Found];

    #[inline(always)]
    fn deref(&self) -> &[Found] {
        &self.list[..self.length]
    }
}

impl DerefMut for Findings {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Found] {
        &mut self.list[..self.length]
    }
}

/// A miss of I1, with its instruction and the first position of the window that follows it.
#[derive(Clone, Copy, Debug)]
struct MissedFetch {
    found: Found,
    instruction: u16,
    before: u16,
}

/// The sieve's misses that have not met their records.
#[derive(Debug, Default)]
struct Queue {
    misses: Vec<[u32; 3]>,
    taken: usize,
    /// The position at which the window begins.
    origin: u32,
}

impl Queue {
    /// Whether the next miss is of a record that has been passed.
    fn is_damaged(&self) -> bool {
        let is_past = |&miss| (Miss::decode(miss).position.wrapping_sub(self.origin) as i32) < 0;
        self.misses.get(self.taken).is_some_and(is_past)
    }
}

#[derive(Debug)]
pub struct Scanner {
    pub code: NumberedCache,
    pub plans: Plans,
    queue: Queue,
    window: Window,
    /// The window's fetches that missed: the site, record and the record's position, and then in full.
    absent: Vec<(u32, u8, u16)>,
    fetches: Vec<MissedFetch>,
    /// In program order.
    pub found: Findings,
}

impl Scanner {
    pub fn new(code: NumberedCache) -> Self {
        let (plans, queue, absent, fetches, found) = Default::default();
        Self { code, plans, queue, window: Window::new(), absent, fetches, found }
    }

    pub fn add_misses(&mut self, misses: &[[u32; 3]]) {
        self.queue.misses.drain(..std::mem::take(&mut self.queue.taken));
        self.queue.misses.extend_from_slice(misses);
    }

    /// Scans the records that begin in `batch`, and returns the unit after them. One of [`Kind::Variable`] ends it, and
    /// is taken only if it is the first.
    #[inline(always)]
    pub fn scan(
        &mut self,
        (traces, caches): (&Traces, &Caches),
        slots: *const Slot,
        units: &[u32],
        batch: Range<usize>,
    ) -> Result<usize, StreamError> {
        self.found.length = 0;
        let Range { mut start, mut end } = batch;
        while start < end {
            let (window, mut at) = (&units[start..end.min(start + UNITS)], 0);
            self.window.filled = Amounts::NONE;
            loop {
                at = self.window.add_near((&self.plans.glances, slots), window, at);
                let Some(&tag) = window.get(at) else { break };
                if kind_of(tag) == Kind::Variable {
                    end = (start + at).max(batch.start + 1);
                }
                if start + at >= end || !self.add_record((traces, caches), &units[start..], at)? {
                    break;
                }
                at += length(tag);
                if start + at >= end {
                    break;
                }
            }
            self.find_misses(start, window);
            start += at;
        }
        if self.queue.is_damaged() { Err(StreamError::Damaged("a miss is out of order")) } else { Ok(start) }
    }

    /// Returns whether it fits in the window.
    #[inline(never)]
    fn add_record(
        &mut self,
        (traces, caches): (&Traces, &Caches),
        units: &[u32],
        at: usize,
    ) -> Result<bool, StreamError> {
        loop {
            match self.plans.get(exit_of(units[at])) {
                Some((lines, positions)) => return Ok(self.window.add(at, lines, positions)),
                None => self.plans.make(traces, traces.record(units, at)?.exit(), caches, &mut self.code),
            }
        }
    }

    /// The window's `units` begin at `start`.
    #[inline(always)]
    fn find_misses(&mut self, start: usize, units: &[u32]) {
        let Self { code, plans, queue, window, absent, fetches, found } = self;
        absent.clear();
        code.access_all(
            window.lines(),
            #[inline(always)]
            |fetch| {
                let (at, before) = window.fetcher(fetch as u16);
                let site = plans.first_site(units[at]) - 1 - u32::from(fetch as u16 - before.fetches());
                prefetch(plans.sites.as_ptr().wrapping_add(site as usize));
                absent.push((site, at as u8, before.positions()));
            },
        );

        fetches.clear();
        for &(site, at, position) in &*absent {
            let Site { address, size, instruction, after, .. } = plans.sites[site as usize];
            let found = Found { unit: (start + usize::from(at)) as u32, site, address, size, level: Level::Last };
            fetches.push(MissedFetch { found, instruction, before: position + u16::from(after) });
        }
        // The two lines of one instruction are one fetch.
        fetches.dedup_by_key(|fetch| (fetch.found.unit, fetch.instruction));

        // Room for the most that there can be, so that the loop need not keep the lists up to date.
        let (waiting, origin) = (&queue.misses[queue.taken..], queue.origin);
        let room = waiting.len() + fetches.len();
        found.spare(room);
        let (mut free, mut rest) = (found.list[found.length..][..room].iter_mut(), waiting.iter());
        let (glances, sites) = (&plans.glances[..], plans.sites.as_ptr());
        for fetch in fetches.iter().map(Some).chain([None]) {
            let end = fetch.map_or(window.filled.positions(), |fetch| fetch.before);
            while let Some(Miss { position, touch }) = rest.as_slice().first().map(|&miss| Miss::decode(miss))
                && position.wrapping_sub(origin) < end.into()
                && let Some(found) = free.next()
            {
                let position = position.wrapping_sub(origin) as u16;
                let (at, before) = window.accessor(position);
                let site = glances[exit_of(units[at])].first_site + u32::from(position - before.positions());
                prefetch(sites.wrapping_add(site as usize));
                let (unit, address, size) = ((start + at) as u32, Address(touch.address().0), touch.size());
                *found = Found { unit, site, address, size, level: Level::Last };
                rest.next();
            }
            if let Some(fetch) = fetch
                && let Some(found) = free.next()
            {
                *found = fetch.found;
            }
        }
        (found.length, queue.taken) = (found.length + room - free.len(), queue.misses.len() - rest.len());
        queue.origin = queue.origin.wrapping_add(window.filled.positions().into());
    }
}

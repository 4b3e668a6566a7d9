//! The passes over records that run I1, and put its misses in order with those of the sieve.

use super::plans::{Amounts, FetchSite, Plans};
use super::window::{UNITS, Window, length};
use crate::code::{Kind, StreamError, exit_of, kind_of};
use crate::columns::ColumnSet;
use crate::models::charges::{Charge, Charges};
use crate::models::model::{Batch, Prefetchers};
use crate::models::sites::{SiteId, Sites};
use crate::simd::prefetch;
use cachemodel::{Caches, NumberedCache};
use events::Miss;
use std::ops::Range;

/// A miss of I1, with its instruction and the first position of the window that follows it.
#[derive(Clone, Copy, Debug)]
struct MissedFetch {
    miss: Charge,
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
    pub i1: NumberedCache,
    pub plans: Plans,
    queue: Queue,
    window: Window,
    /// The window's fetches that missed: the site, record and the record's position, and then in full.
    absent: Vec<(u32, u8, u16)>,
    fetches: Vec<MissedFetch>,
}

impl Scanner {
    pub fn new(i1: NumberedCache) -> Self {
        let (plans, queue, absent, fetches) = Default::default();
        Self { i1, plans, queue, window: Window::new(), absent, fetches }
    }

    pub fn add_misses(&mut self, misses: &[[u32; 3]]) {
        self.queue.misses.drain(..std::mem::take(&mut self.queue.taken));
        self.queue.misses.extend_from_slice(misses);
    }

    /// Lists the first-level misses of a batch, as charges with no events yet, and returns the unit after it. A record
    /// of [`Kind::Variable`] ends it, and is taken only if it is the first.
    #[inline(always)]
    pub fn scan(&mut self, batch: &Batch<'_>, caches: &Caches, out: &mut Charges) -> Result<usize, StreamError> {
        let (Range { mut start, mut end }, units) = (batch.range.clone(), batch.units);
        while start < end {
            let (window, mut at) = (&units[start..end.min(start + UNITS)], 0);
            self.window.filled = Amounts::NONE;
            loop {
                at = self.window.add_short((&self.plans.summaries, batch.prefetchers), window, at);
                let Some(&tag) = window.get(at) else { break };
                if kind_of(tag) == Kind::Variable {
                    end = (start + at).max(batch.range.start + 1);
                }
                if start + at >= end || !self.add_record(batch, caches, &mut out.sites, start, at)? {
                    break;
                }
                at += length(tag);
                if start + at >= end {
                    break;
                }
            }
            self.find_misses(start - batch.range.start, window, batch.prefetchers, out);
            start += at;
        }
        if self.queue.is_damaged() { Err(StreamError::Damaged("a miss is out of order")) } else { Ok(start) }
    }

    /// Adds the record that is `at` units into the window at `start`, and returns whether it fits.
    #[inline(never)]
    fn add_record(
        &mut self,
        batch: &Batch<'_>,
        caches: &Caches,
        sites: &mut Sites,
        start: usize,
        at: usize,
    ) -> Result<bool, StreamError> {
        let (traces, units) = (batch.traces, &batch.units[start..]);
        loop {
            match self.plans.get(exit_of(units[at])) {
                Some((lines, positions)) => return Ok(self.window.add(at, lines, positions)),
                None => self.plans.make(traces, traces.record(units, at)?.exit(), caches, &mut self.i1, sites),
            }
        }
    }

    /// The window's `units` begin `start` units into the batch.
    #[inline(always)]
    fn find_misses(&mut self, start: usize, units: &[u32], later: Prefetchers, out: &mut Charges) {
        let Self { i1, plans, queue, window, absent, fetches } = self;
        absent.clear();
        i1.access_all(
            window.lines(),
            #[inline(always)]
            |fetch| {
                let (at, before) = window.fetcher(fetch as u16);
                let site = plans.first_site(units[at]) - 1 - u32::from(fetch as u16 - before.fetches());
                prefetch(plans.fetches.as_ptr().wrapping_add(site as usize));
                later.sites.prefetch(site as usize);
                absent.push((site, at as u8, before.positions()));
            },
        );

        fetches.clear();
        for &(site, at, position) in &*absent {
            let FetchSite { address, length, instruction, after } = plans.fetches[site as usize];
            let miss = Charge {
                address,
                size: length,
                ..Charge::new(ColumnSet::EMPTY, SiteId(site), start + usize::from(at))
            };
            fetches.push(MissedFetch { miss, instruction, before: position + u16::from(after) });
        }
        // The two lines of one instruction are one fetch.
        fetches.dedup_by_key(|fetch| (fetch.miss.offset, fetch.instruction));

        // Room for the most that there can be, so that the loop need not keep the lists up to date.
        let (waiting, origin) = (&queue.misses[queue.taken..], queue.origin);
        let room = waiting.len() + fetches.len();
        let (mut free, mut rest) = (out.room(room).iter_mut(), waiting.iter());
        let (summaries, sides) = (&plans.summaries[..], &plans.sides[..]);
        for fetch in fetches.iter().map(Some).chain([None]) {
            let end = fetch.map_or(window.filled.positions(), |fetch| fetch.before);
            while let Some(Miss { position, touch }) = rest.as_slice().first().map(|&miss| Miss::decode(miss))
                && position.wrapping_sub(origin) < end.into()
                && let Some(next) = free.next()
            {
                let position = position.wrapping_sub(origin) as u16;
                let (at, before) = window.accessor(position);
                let site = summaries[exit_of(units[at])].first_site + u32::from(position - before.positions());
                later.sites.prefetch(site as usize);
                let (address, size, side) = (touch.address(), touch.size(), sides[site as usize]);
                *next = Charge { address, size, side, ..Charge::new(ColumnSet::EMPTY, SiteId(site), start + at) };
                rest.next();
            }
            if let Some(fetch) = fetch
                && let Some(next) = free.next()
            {
                *next = fetch.miss;
            }
        }
        let count = room - free.len();
        out.filled(count);
        queue.taken = queue.misses.len() - rest.len();
        queue.origin = queue.origin.wrapping_add(window.filled.positions().into());
    }
}

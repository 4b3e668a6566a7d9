//! The fetches and data accesses of a batch of records, as flat lists.
//!
//! How many of each a record has is more than the host can predict, so a fixed number is copied for every record, and
//! the next record's overwrite those that were too many.

use super::plans::{NEAR_FETCHES, NEAR_WORDS, Plan, Plans};
use crate::traces::{Kind, LONGEST_TRACE, StreamError, Traces, kind_of, words_of};
use cachemodel::{Address, Caches};
use events::MAX_PAYLOAD_WORDS;

pub type Word = [u32; 2];

/// No record of a batch begins after this many words, nor after this many fetches.
pub const BATCH: usize = 1024;
pub const MOST_WORDS: usize = BATCH + 1 + MAX_PAYLOAD_WORDS;
const MOST_FETCHES: usize = BATCH + 2 * LONGEST_TRACE;

/// Which fetch of which record.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin(u32);

impl Origin {
    #[inline(always)]
    fn new(record: usize, ordinal: usize) -> Self {
        Self(((record as u32) << u16::BITS) + ordinal as u32)
    }

    /// The first word of the record.
    #[inline(always)]
    pub fn record(self) -> usize {
        (self.0 >> u16::BITS) as usize
    }

    #[inline(always)]
    pub fn ordinal(self) -> usize {
        usize::from(self.0 as u16)
    }
}

#[derive(Debug)]
pub struct Lists {
    /// For each word: the size of the access whose address it is, or 0; and how far into its record it is.
    pub sizes: [u8; MOST_WORDS],
    pub depths: [u8; MOST_WORDS],
    /// For each line that an instruction enters: a byte in it, and which instruction that is.
    pub fetched: [Address; MOST_FETCHES],
    pub origins: [Origin; MOST_FETCHES],
}

impl Lists {
    pub fn new() -> Box<Self> {
        let (fetched, origins) = ([Address(0); MOST_FETCHES], [Origin(0); MOST_FETCHES]);
        Box::new(Self { sizes: [0; MOST_WORDS], depths: [0; MOST_WORDS], fetched, origins })
    }

    /// Lists records that begin before word `stop`, up to the first of [`Kind::Variable`]. Returns the numbers of
    /// words and fetches.
    #[inline(always)]
    pub fn fill(
        &mut self,
        (plans, traces, caches): (&mut Plans, &Traces, &Caches),
        words: &[Word],
        stop: usize,
    ) -> Result<(usize, usize), StreamError> {
        let cut_short = || StreamError::Damaged("a record is cut short");
        let headers = words.get(..stop.min(BATCH)).ok_or_else(cut_short)?;
        let (mut at, mut fetches) = (0, 0);
        loop {
            (at, fetches) = self.add_planned(plans, headers, at, fetches);
            match headers.get(at) {
                Some(&[tag, _]) if fetches < BATCH && kind_of(tag) != Kind::Variable => {
                    plans.make(traces, traces.record(words.as_flattened(), 2 * at)?.tag, caches);
                }
                _ => return if at <= words.len() { Ok((at, fetches)) } else { Err(cut_short()) },
            }
        }
    }

    #[inline(always)]
    fn add_planned(&mut self, plans: &Plans, headers: &[Word], mut at: usize, mut fetches: usize) -> (usize, usize) {
        let headers = &headers[..headers.len().min(BATCH)];
        while fetches < BATCH
            && let Some(&[tag, _]) = headers.get(at)
            && let Some(plan) = plans.get(tag)
        {
            self.sizes[at..at + NEAR_WORDS].copy_from_slice(&plan.sizes);
            self.depths[at..at + NEAR_WORDS].copy_from_slice(&const { counting() });
            self.fetched[fetches..fetches + NEAR_FETCHES].copy_from_slice(&plan.fetched);
            let origins: [_; NEAR_FETCHES] = std::array::from_fn(|ordinal| Origin::new(at, ordinal));
            self.origins[fetches..fetches + NEAR_FETCHES].copy_from_slice(&origins);
            if plan.is_long {
                self.add_rest(plans, plan, at, fetches);
            }
            (at, fetches) = (at + 1 + words_of(tag), fetches + usize::from(plan.fetches));
        }
        (at, fetches)
    }

    #[cold]
    #[inline(never)]
    fn add_rest(&mut self, plans: &Plans, plan: &Plan, at: usize, fetches: usize) {
        let accesses = plans.accesses(plan);
        for depth in NEAR_WORDS..=words_of(plan.tag) {
            self.sizes[at + depth] = accesses.get(depth - 1).map_or(0, |access| access.size);
            self.depths[at + depth] = depth as u8;
        }
        for (ordinal, fetch) in plans.fetches(plan).iter().enumerate().skip(NEAR_FETCHES) {
            self.fetched[fetches + ordinal] = fetch.address;
            self.origins[fetches + ordinal] = Origin::new(at, ordinal);
        }
    }
}

const fn counting() -> [u8; NEAR_WORDS] {
    let (mut numbers, mut next) = ([0; NEAR_WORDS], 0);
    while next < NEAR_WORDS {
        numbers[next] = next as u8;
        next += 1;
    }
    numbers
}

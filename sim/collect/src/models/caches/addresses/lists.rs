//! The fetches and data accesses of a batch of records, as flat lists.
//!
//! How many of each a record has is more than the host can predict, so a fixed number is copied for every record, and
//! the next record's overwrite those that were too many.

use super::plans::{NEAR_FETCHES, NEAR_WORDS, Plan, Plans};
use crate::code::{Kind, LONGEST_TRACE, StreamError, Traces, kind_of, words_of};
use crate::models::sites::Sites;
use cachemodel::{Address, Caches};
use events::MAX_PAYLOAD_WORDS;

pub type Word = [u32; 2];

/// No record of a batch begins after this many words, nor after this many fetches.
pub const BATCH: usize = 1024;
pub const MOST_WORDS: usize = BATCH + 1 + MAX_PAYLOAD_WORDS;
pub const MOST_FETCHES: usize = BATCH + 2 * LONGEST_TRACE;

#[derive(Debug)]
pub struct Lists {
    /// For each word: the size of the access whose address it is, or 0; and how far into its record it is.
    pub sizes: [u8; MOST_WORDS],
    pub depths: [u8; MOST_WORDS],
    /// For each line that an instruction enters: a byte in it, the first word of the record, and how many fetches of
    /// that record come before.
    pub fetched: [Address; MOST_FETCHES],
    pub records: [u16; MOST_FETCHES],
    pub ordinals: [u16; MOST_FETCHES],
}

impl Lists {
    pub fn new() -> Box<Self> {
        let (fetched, records, ordinals) = ([Address(0); MOST_FETCHES], [0; MOST_FETCHES], [0; MOST_FETCHES]);
        Box::new(Self { sizes: [0; MOST_WORDS], depths: [0; MOST_WORDS], fetched, records, ordinals })
    }

    /// Lists records that begin before word `stop`, up to the first of [`Kind::Variable`]. Returns the numbers of
    /// words and fetches.
    #[inline(always)]
    pub fn fill(
        &mut self,
        (plans, sites): (&mut Plans, &mut Sites),
        (traces, caches): (&Traces, &Caches),
        words: &[Word],
        stop: usize,
    ) -> Result<(usize, usize), StreamError> {
        let cut_short = || StreamError::Damaged("a record is cut short");
        let headers = words.get(..stop.min(BATCH)).ok_or_else(cut_short)?;
        let (mut at, mut fetches) = (0, 0);
        let depths: [u8; NEAR_WORDS] = std::array::from_fn(|depth| depth as u8);
        while at < headers.len().min(BATCH) && fetches < BATCH {
            let [tag, _] = headers[at];
            let Some(plan) = plans.get(tag) else {
                std::hint::cold_path();
                if kind_of(tag) == Kind::Variable {
                    break;
                }
                plans.make(traces, traces.record(words.as_flattened(), 2 * at)?.tag, caches, sites);
                continue;
            };
            self.sizes[at..at + NEAR_WORDS].copy_from_slice(&plan.sizes);
            self.depths[at..at + NEAR_WORDS].copy_from_slice(&depths);
            self.fetched[fetches..fetches + NEAR_FETCHES].copy_from_slice(&plan.fetched);
            self.records[fetches..fetches + NEAR_FETCHES].fill(at as u16);
            self.ordinals[fetches..fetches + NEAR_FETCHES].copy_from_slice(&[0, 1, 2, 3]);
            if plan.is_long {
                self.add_rest(plans, plan, at, fetches);
            }
            (at, fetches) = (at + 1 + words_of(tag), fetches + usize::from(plan.fetches));
        }
        if at <= words.len() { Ok((at, fetches)) } else { Err(cut_short()) }
    }

    #[cold]
    #[inline(never)]
    fn add_rest(&mut self, plans: &Plans, plan: &Plan, at: usize, fetches: usize) {
        let accesses = plans.accesses(plan);
        for depth in NEAR_WORDS..=words_of(plan.tag) {
            self.sizes[at + depth] = accesses.get(depth - 1).map_or(0, |(access, _)| access.size);
            self.depths[at + depth] = depth as u8;
        }
        for (ordinal, (fetch, _)) in plans.fetches(plan).iter().enumerate().skip(NEAR_FETCHES) {
            self.fetched[fetches + ordinal] = fetch.address;
            (self.records[fetches + ordinal], self.ordinals[fetches + ordinal]) = (at as u16, ordinal as u16);
        }
    }
}

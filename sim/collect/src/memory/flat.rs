//! Plain caches over a whole batch, in passes that hardly branch on the data.
//!
//! How many accesses a record has, and whether each hits, is more than the host can predict. So the accesses are
//! first gathered into a flat list; a sieve drops those to the newest line of a set, which change nothing; the first
//! levels run over what is left, each on its own; and only their misses are put back in order, for the outer levels.

use super::merge::{Batch, Fetched, Word, data_span};
use super::misses;
use super::pages::Pages;
use super::plans::{Item, Plans, STRIDE};
use crate::charges::Charges;
use crate::columns::{ColumnSet, Columns, Side};
use crate::traces::{Kind, LONGEST_TRACE, StreamError, Traces, exit_of, kind_of, word, words_of};
use cachemodel::{Caches, Cause, Geometry, Hierarchy, Line, MissClassifier, Span, TlbHierarchy};
use events::MAX_PAYLOAD_WORDS;
use fearless_simd::Simd;
use std::ops::Range;

/// No record of a batch begins after this many words, nor after this many fetches have passed the sieve.
const BATCH: usize = 2048;
/// The length of every list: a power of two, with room for the last record and for copying beyond it.
const CAPACITY: usize = Item::WORDS;

const _: () = assert!(BATCH + 2 * LONGEST_TRACE <= CAPACITY && BATCH + MAX_PAYLOAD_WORDS + STRIDE <= CAPACITY);

type List<T> = Box<[T; CAPACITY]>;

fn list<T: Clone + Default + std::fmt::Debug>() -> List<T> {
    vec![T::default(); CAPACITY].try_into().expect("the length is right")
}

/// The newest line of each set of a cache, as of the accesses sifted so far.
#[derive(Clone, Debug)]
struct Sieve {
    newest: Box<[u64]>,
    line_bits: u32,
}

impl Sieve {
    fn new(geometry: Geometry) -> Self {
        Self { newest: vec![u64::MAX; geometry.sets() as usize].into(), line_bits: geometry.line_size().ilog2() }
    }
}

/// Makes `line` the newest of its set, and returns whether it was not.
#[inline(always)]
fn renews(newest: &mut [u64], line: u64) -> bool {
    std::mem::replace(&mut newest[line as usize & (newest.len() - 1)], line) != line
}

#[derive(Debug)]
pub struct Flat {
    caches: Caches,
    host: fearless_simd::Level,
    plans: Plans,
    i1: Sieve,
    d1: Sieve,
    /// How often I1's sieve has changed. Code that left it alone will do so again until it does.
    i1_changes: u64,
    /// What has passed each sieve, and then what has missed.
    fetches: List<Fetched>,
    accesses: List<Item>,
    /// Why the access whose address is in each word would miss D1.
    causes: Vec<Cause>,
    pages: Pages,
}

impl Flat {
    pub fn new(caches: &Caches) -> Self {
        let (host, plans, [i1, d1]) =
            (fearless_simd::Level::new(), Plans::new(), [caches.i1, caches.d1].map(Sieve::new));
        Self {
            caches: *caches,
            host,
            plans,
            i1,
            d1,
            i1_changes: 1,
            fetches: list(),
            accesses: list(),
            causes: vec![Cause::Cold; CAPACITY],
            pages: Pages::default(),
        }
    }

    pub fn without_plans(&self) -> Self {
        Self { i1: self.i1.clone(), d1: self.d1.clone(), ..Self::new(&self.caches) }
    }

    /// Notes an access that went to the caches directly.
    #[inline]
    pub fn note(&mut self, side: Side, span: Span) {
        let sieve = if side == Side::Fetch { &mut self.i1 } else { &mut self.d1 };
        for byte in [span.address.0, span.address.0.wrapping_add(u64::from(span.size) - 1)] {
            self.i1_changes += u64::from(renews(&mut sieve.newest, byte >> sieve.line_bits) && side == Side::Fetch);
        }
    }

    /// See [`super::Memory::simulate`].
    pub fn simulate(
        &mut self,
        (caches, mut tlbs, mut classifiers): (
            &mut Hierarchy,
            Option<&mut TlbHierarchy>,
            Option<&mut [MissClassifier; 2]>,
        ),
        (traces, columns): (&Traces, &Columns),
        units: &[u32],
        batch: Range<usize>,
        charges: &mut Charges,
    ) -> Result<usize, StreamError> {
        let (words, host) = (units[batch.start..].as_chunks().0, self.host);
        let stop = batch.len().div_ceil(2).min(BATCH);
        let (end, fetches, accesses) = widely(
            host,
            #[inline(always)]
            || self.gather(traces, words, stop),
        )?;
        let (batch, items) =
            (Batch { plans: &self.plans, words: &words[..end], first_unit: batch.start }, &self.accesses[..accesses]);
        if let Some(tlbs) = &mut tlbs {
            widely(
                host,
                #[inline(always)]
                || self.pages.simulate((tlbs, self.caches.d1), columns, batch, items, charges),
            );
        }
        if let Some([d1, _]) = &mut classifiers {
            items.iter().for_each(|&item| self.causes[item.word()] = d1.access(data_span(item, words)));
        }
        let accesses = widely(
            host,
            #[inline(always)]
            || sift(&mut self.d1, &mut self.accesses, accesses, words),
        );
        let (planned, line_bits) = (&self.plans.fetches, self.i1.line_bits);
        let fetches = widely(
            host,
            #[inline(always)]
            || {
                keep_misses(
                    &mut self.fetches[..fetches],
                    #[inline(always)]
                    |it: Fetched| caches.i1.access_line(Line(planned[it.index as usize].address >> line_bits)),
                )
            },
        );
        let accesses = widely(
            host,
            #[inline(always)]
            || {
                keep_misses(
                    &mut self.accesses[..accesses],
                    #[inline(always)]
                    |item| caches.d1.search(data_span(item, words)),
                )
            },
        );
        widely(
            host,
            #[inline(always)]
            || {
                batch.merge(
                    (&self.fetches[..fetches], &self.accesses[..accesses]),
                    charges,
                    #[inline(always)]
                    |side, span, word| {
                        let level = caches.outer.access(span);
                        let first = (side != Side::Fetch).then(|| self.causes[word % CAPACITY]);
                        let causes = classifiers.as_mut().map(|[_, ll]| super::causes(ll, columns, first, span, level));
                        misses(columns, side, level) | causes.unwrap_or(ColumnSet::EMPTY)
                    },
                );
            },
        );
        if tlbs.is_some() {
            charges.merge();
        }
        Ok(batch.first_unit + 2 * end)
    }

    /// Lists the data accesses, and sifts the fetches, of the records that begin before word `stop`. Returns the
    /// numbers of words, fetches and accesses.
    #[inline(always)]
    fn gather(&mut self, traces: &Traces, words: &[Word], stop: usize) -> Result<(usize, usize, usize), StreamError> {
        let cut_short = StreamError::Damaged("a record is cut short");
        let headers = words.get(..stop).ok_or(cut_short.clone())?;
        let (mut at, mut fetches, mut accesses, changes) = (0, 0, 0, self.i1_changes);
        let (newest, line_bits, fetch_list, list) =
            (&mut *self.i1.newest, self.i1.line_bits, &mut *self.fetches, &mut *self.accesses);
        while let Some(&[tag, _]) = headers.get(at) {
            let Some(plan) = self.plans.by_exit.get_mut(exit_of(tag)).filter(|plan| plan.tag == tag) else {
                if kind_of(tag) == Kind::Variable {
                    break;
                }
                self.plans.make(traces, traces.record(words.as_flattened(), 2 * at)?.tag, &self.caches);
                continue;
            };
            let (first, count) = (plan.first_access as usize, usize::from(plan.accesses));
            copy_stride(&self.plans.accesses[first..], &mut list[accesses..], at);
            for copied in (STRIDE..count).step_by(STRIDE) {
                copy_stride(&self.plans.accesses[first + copied..], &mut list[accesses + copied..], at);
            }
            let record = at as u32;
            (accesses, at) = (accesses + count, at + 1 + words_of(tag));
            let now = changes + fetches as u64;
            if std::mem::replace(&mut plan.sifted_at, now) != now {
                let planned = &self.plans.fetches[plan.first_fetch as usize..][..plan.fetches.into()];
                for (index, fetch) in (plan.first_fetch..).zip(planned) {
                    fetch_list[fetches % CAPACITY] = Fetched { index, record };
                    fetches += usize::from(renews(newest, fetch.address >> line_bits));
                }
                if fetches >= BATCH {
                    break;
                }
            }
        }
        self.i1_changes += fetches as u64;
        if at <= words.len() { Ok((at, fetches, accesses)) } else { Err(cut_short) }
    }
}

/// Runs one pass as a function of its own, compiled for AVX2 if the host has it.
#[inline(never)]
fn widely<T>(host: fearless_simd::Level, pass: impl FnOnce() -> T) -> T {
    match host.as_avx2() {
        Some(avx2) => avx2.vectorize(pass),
        None => pass(),
    }
}

/// Copies a fixed number of items, whether the record has that many or not.
#[inline(always)]
fn copy_stride(from: &[Item], to: &mut [Item], record: usize) {
    let from = &from[..STRIDE];
    to[..STRIDE].copy_from_slice(&std::array::from_fn::<_, STRIDE, _>(|index| from[index].later(record)));
}

/// Keeps those of the first `count` items that pass the sieve, and returns their number.
#[inline(always)]
fn sift(sieve: &mut Sieve, items: &mut [Item; CAPACITY], count: usize, words: &[Word]) -> usize {
    let (newest, line_bits, mut kept) = (&mut *sieve.newest, sieve.line_bits, 0);
    assert!(!newest.is_empty());
    // Moving each item as it passes would make the sieve's next load wait for that store's address.
    for start in (0..count).step_by(u64::BITS as usize) {
        let (group, mut passed) = (&items[start..count.min(start + u64::BITS as usize)], 0u64);
        for item in group {
            let address = word(words[item.word()]);
            let (first, last) = (address >> line_bits, address.wrapping_add(item.reach().into()) >> line_bits);
            passed = 2 * passed + u64::from(renews(newest, first));
            if first != last {
                std::hint::cold_path();
                passed |= u64::from(renews(newest, last));
            }
        }
        passed = passed.reverse_bits() >> (u64::BITS as usize - group.len());
        while passed != 0 {
            items[kept % CAPACITY] = items[(start + passed.trailing_zeros() as usize) % CAPACITY];
            (kept, passed) = (kept + 1, passed & (passed - 1));
        }
    }
    kept
}

/// Moves the misses to the front, and returns their number.
#[inline(always)]
fn keep_misses<T: Copy>(accesses: &mut [T], mut hits: impl FnMut(T) -> bool) -> usize {
    let mut kept = 0;
    for index in 0..accesses.len() {
        let access = accesses[index];
        accesses[kept] = access;
        kept += usize::from(!hits(access));
    }
    kept
}

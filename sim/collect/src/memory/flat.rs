//! Plain caches over a whole batch, in passes that do not branch on the data.
//!
//! How many accesses a record has, and whether each hits, is more than the host can predict. So the accesses are
//! first gathered into flat lists; a sieve drops those to the newest line of a set, which change nothing; the first
//! levels run over what is left, each on its own; and only their misses are put back in order, for the outer levels.

use super::misses;
use crate::charges::{Charge, Charges};
use crate::columns::{Columns, Side};
use crate::traces::{Kind, LONGEST_TRACE, StreamError, Traces, exit_of, kind_of, word, words_of};
use cachemodel::{Address, Cache, Caches, Geometry, Hierarchy, Line, Span};
use events::{GuestAddr, MAX_PAYLOAD_WORDS};
use std::ops::Range;

/// No record of a batch begins after this many words, nor after this many fetches.
const BATCH: usize = 2048;
/// The length of every list: a power of two, with room for the last record and for copying beyond it.
const CAPACITY: usize = 8192;
/// How many accesses and fetches are copied at once, whether the record has them or not.
const DATA_STRIDE: usize = 12;
const FETCH_STRIDE: usize = 4;

const _: () = assert!(BATCH + 2 * LONGEST_TRACE + FETCH_STRIDE < CAPACITY && CAPACITY <= 1 << Item::WORD_BITS);
const _: () = assert!(BATCH + MAX_PAYLOAD_WORDS + DATA_STRIDE < CAPACITY);

/// An access without its address. From the top: a word of the batch, the instruction's index, a flag, and the size.
///
/// The word of a data access holds its address, and its flag marks a write. The word of a fetch is the last before
/// the instruction's own accesses, and its flag says that the address is that of the instruction's last byte.
#[derive(Clone, Copy, Debug, Default)]
struct Item(u32);

impl Item {
    const WORD_BITS: u32 = 13;
    const WORD_SHIFT: u32 = u32::BITS - Self::WORD_BITS;
    const INSTRUCTION_SHIFT: u32 = 9;
    const FLAG: u32 = 1 << 8;

    fn new(word: usize, instruction: usize, flag: bool, size: u8) -> Self {
        let rest = (instruction as u32) << Self::INSTRUCTION_SHIFT | (u32::from(flag) * Self::FLAG) | u32::from(size);
        Self(rest).later(word)
    }

    #[inline(always)]
    fn later(self, words: usize) -> Self {
        Self(self.0.wrapping_add((words as u32) << Self::WORD_SHIFT))
    }

    #[inline(always)]
    fn word(self) -> usize {
        (self.0 >> Self::WORD_SHIFT) as usize
    }

    #[inline(always)]
    fn instruction(self) -> u16 {
        ((self.0 >> Self::INSTRUCTION_SHIFT) as usize % LONGEST_TRACE) as u16
    }

    #[inline(always)]
    fn flag(self) -> bool {
        self.0 & Self::FLAG != 0
    }

    #[inline(always)]
    fn size(self) -> u8 {
        self.0 as u8
    }
}

/// An access with its address.
#[derive(Clone, Copy, Debug, Default)]
struct Probe {
    address: u64,
    item: Item,
}

/// Where the accesses on the path to an exit are listed.
#[derive(Clone, Copy, Debug, Default)]
struct Plan {
    /// The tag that it was made for, or 0.
    tag: u32,
    first_access: u32,
    first_fetch: u32,
    accesses: u16,
    fetches: u16,
}

#[derive(Debug)]
struct Plans {
    by_exit: Vec<Plan>,
    /// Ends with [`DATA_STRIDE`] unused items.
    accesses: Vec<Item>,
    /// Only fetches that enter a line.
    fetches: Vec<Probe>,
}

/// A fetch of the batch: its index in [`Plans::fetches`], and the first word of its record.
type Fetch = [u32; 2];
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

    /// Makes `line` the newest of its set, and returns whether it was not.
    #[inline(always)]
    fn renews(newest: &mut [u64], line: u64) -> bool {
        std::mem::replace(&mut newest[line as usize & (newest.len() - 1)], line) != line
    }
}

#[derive(Debug)]
pub struct Flat {
    caches: Caches,
    plans: Plans,
    /// For I1 and D1.
    sieves: [Sieve; 2],
    fetches: List<Fetch>,
    accesses: List<Item>,
    /// What has passed each sieve, and then what has missed.
    survivors: [List<Probe>; 2],
}

impl Flat {
    pub fn new(caches: &Caches) -> Self {
        let plans = Plans { by_exit: Vec::new(), accesses: vec![Item(0); DATA_STRIDE], fetches: Vec::new() };
        let sieves = [caches.i1, caches.d1].map(Sieve::new);
        Self { caches: *caches, plans, sieves, fetches: list(), accesses: list(), survivors: [list(), list()] }
    }

    pub fn without_plans(&self) -> Self {
        Self { sieves: self.sieves.clone(), ..Self::new(&self.caches) }
    }

    /// Notes an access that went to the caches directly.
    #[inline]
    pub fn note(&mut self, side: Side, span: Span) {
        let sieve = &mut self.sieves[usize::from(side != Side::Fetch)];
        for byte in [span.address.0, span.address.0.wrapping_add(u64::from(span.size) - 1)] {
            Sieve::renews(&mut sieve.newest, byte >> sieve.line_bits);
        }
    }

    /// See [`super::Memory::simulate`].
    pub fn simulate(
        &mut self,
        caches: &mut Hierarchy,
        (traces, columns): (&Traces, &Columns),
        units: &[u32],
        batch: Range<usize>,
        charges: &mut Charges,
    ) -> Result<usize, StreamError> {
        let words = units[batch.start..].as_chunks().0;
        let (end, fetches, accesses) = self.gather(traces, words, batch.len().div_ceil(2).min(BATCH))?;
        let ([i1, d1], [fetched, accessed]) = (&mut self.sieves, &mut self.survivors);
        let count = sift_fetches(i1, &self.fetches[..fetches], &self.plans.fetches, fetched);
        let fetched = keep_misses(&mut fetched[..count], |probe| probe_line(&mut caches.i1, probe, i1.line_bits));
        let count = sift_accesses(d1, &self.accesses[..accesses], words, accessed);
        let accessed = keep_misses(&mut accessed[..count], |probe| caches.d1.search(data_span(probe)));
        for (side, span, item) in in_order(fetched, accessed) {
            let columns = misses(columns, side, caches.outer.access(span));
            let (unit, data) = ((batch.start + 2 * item.word()) as u32, (side != Side::Fetch).then_some(span.address));
            let data = data.map(|address| GuestAddr(address.0));
            charges.push(Charge { unit, instruction: item.instruction(), columns, data });
        }
        Ok(batch.start + 2 * end)
    }

    /// Lists the accesses of the records that begin before word `stop`. Returns the numbers of words, fetches and
    /// data accesses.
    #[inline(never)]
    fn gather(
        &mut self,
        traces: &Traces,
        words: &[[u32; 2]],
        stop: usize,
    ) -> Result<(usize, usize, usize), StreamError> {
        let cut_short = StreamError::Damaged("a record is cut short");
        let headers = words.get(..stop).ok_or(cut_short.clone())?;
        let (mut at, mut fetches, mut accesses) = (0, 0, 0);
        while let Some(&[tag, _]) = headers.get(at).filter(|_| fetches < BATCH) {
            let plan = match self.plans.by_exit.get(exit_of(tag)) {
                Some(&plan) if plan.tag == tag => plan,
                _ if kind_of(tag) == Kind::Variable => break,
                _ => self.plans.make(traces, traces.record(words.as_flattened(), 2 * at)?.tag, &self.caches),
            };
            let mut copied = 0;
            loop {
                let from = &self.plans.accesses[plan.first_access as usize + copied..][..DATA_STRIDE];
                let from: [Item; DATA_STRIDE] = std::array::from_fn(|index| from[index].later(at));
                self.accesses[accesses + copied..][..DATA_STRIDE].copy_from_slice(&from);
                copied += DATA_STRIDE;
                if copied >= plan.accesses.into() {
                    break;
                }
            }
            let mut copied = 0;
            loop {
                let first = plan.first_fetch + copied as u32;
                let from: [Fetch; FETCH_STRIDE] = std::array::from_fn(|index| [first + index as u32, at as u32]);
                self.fetches[fetches + copied..][..FETCH_STRIDE].copy_from_slice(&from);
                copied += FETCH_STRIDE;
                if copied >= plan.fetches.into() {
                    break;
                }
            }
            (fetches, accesses) = (fetches + usize::from(plan.fetches), accesses + usize::from(plan.accesses));
            at += 1 + words_of(tag);
        }
        if at <= words.len() { Ok((at, fetches, accesses)) } else { Err(cut_short) }
    }
}

impl Plans {
    #[cold]
    fn make(&mut self, traces: &Traces, tag: u32, caches: &Caches) -> Plan {
        let (path, line_bits, widest) =
            (traces.path(exit_of(tag)), caches.i1.line_size().ilog2(), caches.widest_access());
        let (first_access, first_fetch) = (self.accesses.len() - DATA_STRIDE, self.fetches.len());
        self.accesses.truncate(first_access);
        let mut newest_line = None;
        for (index, step) in path.steps.iter().enumerate() {
            let (first_byte, before) = (path.address(index), self.accesses.len() - first_access);
            for (is_last, byte) in [(false, first_byte), (true, first_byte + u64::from(step.length - 1))] {
                if newest_line.replace(byte.0 >> line_bits) != Some(byte.0 >> line_bits) {
                    self.fetches.push(Probe { address: byte.0, item: Item::new(before, index, is_last, step.length) });
                }
            }
            for (word, (side, size)) in (before + 1..).zip(step.accesses()) {
                self.accesses.push(Item::new(word, index, side == Side::Write, size.min(widest)));
            }
        }
        let (accesses, fetches) =
            ((self.accesses.len() - first_access) as u16, (self.fetches.len() - first_fetch) as u16);
        let plan = Plan { tag, first_access: first_access as u32, first_fetch: first_fetch as u32, accesses, fetches };
        self.accesses.extend([Item(0); DATA_STRIDE]);
        self.by_exit.resize(traces.exit_count(), Plan::default());
        self.by_exit[exit_of(tag)] = plan;
        plan
    }
}

#[inline(never)]
fn sift_fetches(sieve: &mut Sieve, fetches: &[Fetch], planned: &[Probe], survivors: &mut [Probe; CAPACITY]) -> usize {
    let (newest, line_bits, mut count) = (&mut *sieve.newest, sieve.line_bits, 0);
    for &[index, word] in fetches {
        let Probe { address, item } = planned[index as usize];
        survivors[count % CAPACITY] = Probe { address, item: item.later(word as usize) };
        count += usize::from(Sieve::renews(newest, address >> line_bits));
    }
    count
}

#[inline(never)]
fn sift_accesses(sieve: &mut Sieve, items: &[Item], words: &[[u32; 2]], survivors: &mut [Probe; CAPACITY]) -> usize {
    let (newest, line_bits, mut count) = (&mut *sieve.newest, sieve.line_bits, 0);
    for &item in items {
        let address = word(words[item.word()]);
        let (first, last) =
            (address >> line_bits, address.wrapping_add(item.size().into()).wrapping_sub(1) >> line_bits);
        survivors[count % CAPACITY] = Probe { address, item };
        if first == last {
            count += usize::from(Sieve::renews(newest, first));
        } else {
            std::hint::cold_path();
            count += usize::from(Sieve::renews(newest, first) | Sieve::renews(newest, last));
        }
    }
    count
}

#[inline(always)]
fn probe_line(cache: &mut Cache, probe: Probe, line_bits: u32) -> bool {
    cache.access_line(Line(probe.address >> line_bits))
}

#[inline(always)]
fn data_span(probe: Probe) -> Span {
    Span::new(Address(probe.address), probe.item.size())
}

#[inline(never)]
fn keep_misses(probes: &mut [Probe], mut hits: impl FnMut(Probe) -> bool) -> &[Probe] {
    let mut count = 0;
    for index in 0..probes.len() {
        let probe = probes[index];
        probes[count] = probe;
        count += usize::from(!hits(probe));
    }
    &probes[..count]
}

/// The misses of both first levels in program order, with the two lines of one instruction as one fetch.
fn in_order<'a>(fetches: &'a [Probe], accesses: &'a [Probe]) -> impl Iterator<Item = (Side, Span, Item)> + 'a {
    let instruction = |probe: &Probe| probe.item.0 >> Item::INSTRUCTION_SHIFT;
    let mut fetches = fetches.chunk_by(move |a, b| instruction(a) == instruction(b)).map(|lines| lines[0]).peekable();
    let mut accesses = accesses.iter().copied().peekable();
    std::iter::from_fn(move || {
        let fetch_word = fetches.peek().map_or(usize::MAX, |fetch| fetch.item.word());
        if let Some(access) = accesses.next_if(|access| access.item.word() <= fetch_word) {
            return Some((if access.item.flag() { Side::Write } else { Side::Read }, data_span(access), access.item));
        }
        let Probe { address, item } = fetches.next()?;
        let first_byte = address.wrapping_sub(u64::from(item.flag()) * u64::from(item.size() - 1));
        Some((Side::Fetch, Span::new(Address(first_byte), item.size()), item))
    })
}

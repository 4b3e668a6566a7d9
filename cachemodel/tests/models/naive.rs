//! The models as their definitions read, with no thought for speed.

use rgrind_cachemodel::{Caches, Charge, Geometry, Level, Span, UseLevel, WriteBackOutcome};
use std::collections::{BTreeSet, HashMap};

struct Resident {
    line: u64,
    used_at: u64,
    dirty: bool,
    owner: usize,
    accesses: u64,
    slices: BTreeSet<u64>,
}

pub struct NaiveCache {
    sets: u64,
    ways: usize,
    line_size: u64,
    residents: HashMap<u64, Vec<Resident>>,
    clock: u64,
    evicted: Vec<Resident>,
}

impl NaiveCache {
    pub fn new(sets: u64, ways: u64, line_size: u64) -> Self {
        Self { sets, ways: ways as usize, line_size, residents: HashMap::new(), clock: 0, evicted: Vec::new() }
    }

    pub fn of(geometry: Geometry) -> Self {
        Self::new(geometry.sets(), geometry.ways(), geometry.line_size())
    }

    pub fn lines(&self, span: Span) -> Vec<u64> {
        let mut lines: Vec<_> = bytes(span).map(|byte| byte / self.line_size).collect();
        lines.dedup();
        lines
    }

    pub fn access(&mut self, span: Span) -> bool {
        self.access_for(0, span, false)
    }

    fn access_for(&mut self, owner: usize, span: Span, writes: bool) -> bool {
        let mut hit = true;
        for line in self.lines(span) {
            hit &= self.load(line, owner);
            self.note_use(line, span, writes);
        }
        hit
    }

    fn load(&mut self, line: u64, owner: usize) -> bool {
        self.clock += 1;
        let set = self.residents.entry(line % self.sets).or_default();
        if let Some(resident) = set.iter_mut().find(|resident| resident.line == line) {
            resident.used_at = self.clock;
            return true;
        }
        if set.len() == self.ways {
            let oldest = (0..set.len()).min_by_key(|&way| set[way].used_at).unwrap();
            self.evicted.push(set.remove(oldest));
        }
        set.push(Resident { line, used_at: self.clock, dirty: false, owner, accesses: 0, slices: BTreeSet::new() });
        false
    }

    fn note_use(&mut self, line: u64, span: Span, writes: bool) {
        let size = self.line_size;
        let set = self.residents.entry(line % self.sets).or_default();
        if let Some(resident) = set.iter_mut().find(|resident| resident.line == line) {
            resident.dirty |= writes;
            resident.accesses += 1;
            resident.slices.extend(bytes(span).filter(|byte| byte / size == line).map(|byte| byte % size * 32 / size));
        }
    }

    /// What every line ever loaded is charged.
    fn charges(&self, level: UseLevel) -> impl Iterator<Item = Charge<usize>> {
        self.evicted.iter().chain(self.residents.values().flatten()).map(move |resident| Charge {
            owner: resident.owner,
            level,
            access_cost: 1000 / resident.accesses,
            spatial_loss: self.line_size - resident.slices.len() as u64 * self.line_size / 32,
        })
    }
}

fn bytes(span: Span) -> impl Iterator<Item = u64> {
    (0..span.size).map(move |offset| span.address.0.wrapping_add(offset.into()))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Fetch,
    Read,
    Write,
}

pub struct NaiveHierarchy {
    i1: NaiveCache,
    d1: NaiveCache,
    ml: Option<NaiveCache>,
    ll: NaiveCache,
    pub writes_through: bool,
    pub prefetches: bool,
    /// The lines that each stream detector has seen.
    streams: [Vec<u64>; 8],
}

impl NaiveHierarchy {
    pub fn new(caches: &Caches) -> Self {
        let [i1, d1, ll] = [caches.i1, caches.d1, caches.ll].map(NaiveCache::of);
        let ml = caches.ml.map(NaiveCache::of);
        Self { i1, d1, ml, ll, writes_through: false, prefetches: false, streams: Default::default() }
    }

    pub fn access(&mut self, kind: Kind, mut span: Span, owner: usize) -> WriteBackOutcome {
        for cache in [&self.i1, &self.d1, &self.ll].into_iter().chain(&self.ml) {
            span.size = cache.line_size.min(span.size.into()) as u8;
        }
        let writes = self.writes_through && kind == Kind::Write;
        let first = if kind == Kind::Fetch { &mut self.i1 } else { &mut self.d1 };
        let mut level = first.access_for(owner, span, false).then_some(Level::First);
        if level.is_none() && self.prefetches {
            self.prefetch(span);
        }
        if (level.is_none() || writes) && self.ml.as_mut().is_some_and(|ml| ml.access(span)) {
            level = level.or(Some(Level::Middle));
        }
        let evicted_before = self.ll.evicted.len();
        if level.is_some() && !writes {
            self.ll.lines(span).into_iter().for_each(|line| self.ll.note_use(line, span, false));
        } else if self.ll.access_for(owner, span, writes) {
            level = level.or(Some(Level::Last));
        }
        let wrote_back = level.is_none() && self.ll.evicted[evicted_before..].iter().any(|resident| resident.dirty);
        WriteBackOutcome { level: level.unwrap_or(Level::Memory), wrote_back }
    }

    fn prefetch(&mut self, span: Span) {
        let (line, size) = (span.address.0 / self.ll.line_size, self.ll.line_size);
        let stream = &mut self.streams[(span.address.0 / 4096 % 8) as usize];
        if stream.last() == Some(&line) {
            return;
        }
        stream.push(line);
        for step in [1i64, -1] {
            if stream.ends_with(&[-2, -1, 0].map(|back| line.wrapping_add_signed(back * step))) {
                self.ll.load(span.address.0.wrapping_add_signed(5 * step * size as i64) / size, 0);
            }
        }
    }

    pub fn charges(&self) -> Vec<Charge<usize>> {
        let first = self.i1.charges(UseLevel::First).chain(self.d1.charges(UseLevel::First));
        first.chain(self.ll.charges(UseLevel::Last)).collect()
    }
}

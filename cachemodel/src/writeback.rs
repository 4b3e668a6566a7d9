//! The hierarchy that tells which LL misses evict a dirty line.

use crate::annotated::{AnnotatedCache, Lookup};
use crate::prefetch::Prefetcher;
use crate::{Cache, Caches, Level, Span};

/// What an access to a [`WriteBackHierarchy`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WriteBackOutcome {
    /// What served it.
    pub level: Level,
    /// Whether it came from memory and evicted a dirty line from LL.
    pub wrote_back: bool,
}

/// Caches in which LL writes back and the nearer levels write through: every write reaches LL and dirties its line.
#[derive(Clone, Debug)]
pub struct WriteBackHierarchy {
    i1: Cache,
    d1: Cache,
    ml: Option<Cache>,
    /// Notes whether a line is dirty.
    ll: AnnotatedCache<bool>,
    prefetcher: Option<Prefetcher>,
    widest: u8,
}

impl WriteBackHierarchy {
    /// Empty caches with no prefetcher.
    pub fn new(caches: &Caches) -> Self {
        Self {
            i1: Cache::new(caches.i1),
            d1: Cache::new(caches.d1),
            ml: caches.ml.map(Cache::new),
            ll: AnnotatedCache::new(caches.ll),
            prefetcher: None,
            widest: caches.widest_access(),
        }
    }

    /// Empty caches, with a prefetcher that loads LL ahead of sequential misses.
    pub fn prefetching(caches: &Caches) -> Self {
        Self { prefetcher: Some(Prefetcher::new(caches.ll)), ..Self::new(caches) }
    }

    /// Fetches an instruction.
    #[inline]
    pub fn fetch(&mut self, span: Span) -> WriteBackOutcome {
        let span = span.cut_to(self.widest);
        if self.i1.access(span) { clean(Level::First) } else { self.serve_miss(span, false) }
    }

    /// Reads data.
    #[inline]
    pub fn read(&mut self, span: Span) -> WriteBackOutcome {
        let span = span.cut_to(self.widest);
        if self.d1.access(span) { clean(Level::First) } else { self.serve_miss(span, false) }
    }

    /// Writes data.
    #[inline]
    pub fn write(&mut self, span: Span) -> WriteBackOutcome {
        let span = span.cut_to(self.widest);
        if !self.d1.access(span) {
            return self.serve_miss(span, true);
        }
        if let Some(ml) = &mut self.ml {
            ml.access(span);
        }
        self.access_ll(span, true);
        clean(Level::First)
    }

    /// Empties every level.
    pub fn clear(&mut self) {
        [&mut self.i1, &mut self.d1].into_iter().chain(&mut self.ml).for_each(Cache::clear);
        self.ll.take();
        self.prefetcher.iter_mut().for_each(Prefetcher::clear);
    }

    fn serve_miss(&mut self, span: Span, writes: bool) -> WriteBackOutcome {
        if let Some(line) = self.prefetcher.as_mut().and_then(|prefetcher| prefetcher.observe(span)) {
            self.ll.access(line, false);
        }
        if !self.ml.as_mut().is_some_and(|ml| ml.access(span)) {
            return self.access_ll(span, writes);
        }
        if writes {
            self.access_ll(span, true);
        }
        clean(Level::Middle)
    }

    #[inline]
    fn access_ll(&mut self, span: Span, writes: bool) -> WriteBackOutcome {
        let mut outcome = clean(Level::Last);
        for line in self.ll.shape.lines_of(span) {
            let (lookup, dirty) = self.ll.access(line, false);
            *dirty |= writes;
            if let Lookup::Miss { evicted } = lookup {
                outcome.level = Level::Memory;
                outcome.wrote_back |= evicted == Some(true);
            }
        }
        outcome
    }
}

fn clean(level: Level) -> WriteBackOutcome {
    WriteBackOutcome { level, wrote_back: false }
}

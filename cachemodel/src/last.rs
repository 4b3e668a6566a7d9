//! The last level, in the fastest form that holds what it has been asked for.

use crate::short::ShortCache;
use crate::{Cache, Geometry, Line, Span};

#[derive(Clone, Debug)]
pub(crate) enum LastLevel {
    Short(ShortCache),
    Wide(Cache),
}

impl LastLevel {
    pub fn new(geometry: Geometry) -> Self {
        ShortCache::new(geometry).map_or_else(|| Self::Wide(Cache::new(geometry)), Self::Short)
    }

    /// Returns whether all lines of `span` were present.
    #[inline(always)]
    pub fn access(&mut self, span: Span) -> bool {
        if let Self::Short(cache) = self
            && let Some(hit) = cache.access(span)
        {
            return hit;
        }
        self.wide().access(span)
    }

    /// Makes the access of each item in turn, and tells `served` whether it hit.
    #[inline]
    pub fn access_all<T>(&mut self, items: &mut [T], span: impl Fn(&T) -> Span, served: impl Fn(&mut T, bool)) {
        let done = match self {
            Self::Short(cache) => cache.access_all(items, &span, &served),
            Self::Wide(_) => 0,
        };
        if done < items.len() {
            let cache = self.wide();
            items[done..].iter_mut().for_each(|item| served(item, cache.access(span(item))));
        }
    }

    /// Loads a line for a prefetcher.
    #[inline]
    pub fn load(&mut self, line: Line) {
        self.wide().access_line(line);
    }

    #[inline]
    fn wide(&mut self) -> &mut Cache {
        match self {
            Self::Wide(cache) => cache,
            Self::Short(cache) => {
                *self = Self::Wide(cache.widened());
                self.wide()
            }
        }
    }

    pub fn clear(&mut self) {
        match self {
            Self::Short(cache) => cache.clear(),
            Self::Wide(cache) => cache.clear(),
        }
    }
}

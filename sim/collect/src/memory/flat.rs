//! Plain caches and TLBs over a whole batch, in passes that hardly branch on the data.

use super::batch::{Batch, Miss, Selection};
use super::lists::{Lists, MOST_FETCHES, MOST_WORDS};
use super::plans::Plans;
use super::{causes, misses, tlb_misses};
use crate::charges::Charges;
use crate::columns::{ColumnSet, Columns, Side};
use crate::traces::{StreamError, Traces};
use crate::wide::widely;
use cachemodel::{
    Caches, Cause, Geometry, Hierarchy, MissClassifier, OuterLevels, Probe, Span, StampedCache, TlbHierarchy,
};
use std::ops::Range;

/// Takes a miss of the first level through the others, and returns its events. `classifier` is LL's, and `d1_cause` is
/// asked only if there is one and the miss is of data.
#[inline(always)]
pub fn serve_miss(
    miss: Miss,
    outer: &mut OuterLevels,
    classifier: Option<&mut MissClassifier>,
    columns: &Columns,
    d1_cause: impl FnOnce() -> Option<Cause>,
) -> ColumnSet {
    let level = outer.access(miss.span());
    let events = misses(columns, miss.side, level);
    let Some(ll) = classifier else { return events };
    let first = if miss.side == Side::Fetch { None } else { d1_cause() };
    events | causes(ll, columns, first, miss.span(), level)
}

/// The models that a batch goes through.
pub struct Models<'a> {
    pub caches: &'a mut Hierarchy,
    pub tlbs: Option<&'a mut TlbHierarchy>,
    /// For D1 and for LL.
    pub classifiers: Option<&'a mut [MissClassifier; 2]>,
}

/// Those of them that see every access, when there are no TLBs.
pub struct FirstModels<'a> {
    /// I1 and D1.
    pub caches: [&'a mut StampedCache; 2],
    pub classifier: Option<&'a mut MissClassifier>,
}

/// What missed the first level, in program order.
#[derive(Debug, Default)]
pub struct Findings {
    pub misses: Vec<Miss>,
    /// One for each miss of data, if misses are classified.
    pub causes: Vec<Cause>,
}

#[derive(Debug)]
pub struct Flat {
    d1: Geometry,
    lister: Lister,
    first_level: FirstLevel,
    /// Why the access whose address is in each word would miss D1.
    causes: Vec<Cause>,
}

#[derive(Debug)]
struct Lister {
    host: fearless_simd::Level,
    caches: Caches,
    plans: Plans,
    lists: Box<Lists>,
}

impl Lister {
    fn list<'a>(
        &'a mut self,
        traces: &Traces,
        units: &'a [u32],
        range: Range<usize>,
    ) -> Result<Batch<'a>, StreamError> {
        let Self { host, caches, plans, lists } = self;
        let (words, stop) = (units[range.start..].as_chunks().0, range.len().div_ceil(2));
        let (end, fetches) = widely!(*host, lists.fill((plans, traces, caches), words, stop))?;
        Ok(Batch { plans, lists, words: &words[..end], fetches, first_unit: range.start })
    }
}

#[derive(Debug)]
struct FirstLevel {
    host: fearless_simd::Level,
    probes: Vec<Probe>,
    /// Room for a [`Selection`].
    fetches: Vec<u16>,
    accesses: Vec<u16>,
}

impl FirstLevel {
    fn new() -> Self {
        let (host, probes) = (fearless_simd::Level::new(), vec![Probe::NOTHING; MOST_WORDS]);
        Self { host, probes, fetches: vec![0; MOST_FETCHES], accesses: vec![0; MOST_WORDS] }
    }

    #[inline(never)]
    fn find_misses(&mut self, batch: Batch<'_>, code: &mut StampedCache, data: &mut StampedCache) -> Selection<'_> {
        let (fetched, prober) = (&batch.lists.fetched[..batch.fetches], code.prober());
        let span = |index: usize| Span::new(fetched[index], 1);
        let fetches = code.access_all(fetched, move |address| prober.byte(address), span, &mut self.fetches);
        let probes = &mut self.probes[..batch.words.len()];
        widely!(self.host, batch.probe(data.prober(), probes));
        let accesses = data.access_all(probes, |probe| probe, |index| batch.span(index), &mut self.accesses);
        Selection { fetches: &self.fetches[..fetches], accesses: &self.accesses[..accesses] }
    }

    /// Finds why the access whose address is in each word would miss.
    #[inline(never)]
    fn classify(&mut self, batch: Batch<'_>, classifier: &mut MissClassifier, causes: &mut [Cause]) {
        for index in self.select(batch, |_| true).accesses.iter().map(|&index| usize::from(index)) {
            causes[index] = classifier.access(batch.span(index));
        }
    }

    /// Picks the words whose accesses pass a test, with no branch on it.
    #[inline(always)]
    fn select(&mut self, batch: Batch<'_>, test: impl Fn(Span) -> bool) -> Selection<'_> {
        let (accesses, mut count) = (&mut self.accesses[..], 0);
        for (index, span) in batch.spans().enumerate() {
            accesses[count] = index as u16;
            count += usize::from((span.size != 0) & test(span));
        }
        Selection { fetches: &[], accesses: &accesses[..count] }
    }
}

impl Flat {
    pub fn new(caches: &Caches) -> Self {
        let (first_level, causes) = (FirstLevel::new(), vec![Cause::Cold; MOST_WORDS]);
        let lister = Lister { host: first_level.host, caches: *caches, plans: Plans::default(), lists: Lists::new() };
        Self { d1: caches.d1, lister, first_level, causes }
    }

    pub fn without_plans(&self) -> Self {
        Self::new(&self.lister.caches)
    }

    /// See [`super::Memory::simulate`].
    pub fn simulate(
        &mut self,
        Models { caches, mut tlbs, mut classifiers }: Models<'_>,
        (traces, columns): (&Traces, &Columns),
        units: &[u32],
        range: Range<usize>,
        charges: &mut Charges,
    ) -> Result<usize, StreamError> {
        let (first_level, host) = (&mut self.first_level, self.lister.host);
        let batch = self.lister.list(traces, units, range)?;
        if let Some(tlbs) = &mut tlbs {
            let missed = first_level.find_misses(batch, &mut tlbs.itlb, &mut tlbs.dtlb);
            let serve = |miss: Miss, _| {
                charges.push(miss.charge(units, tlb_misses(columns, miss.side, tlbs.serve_miss(miss.span()))))
            };
            widely!(host, batch.merge(missed, serve));
            let splits = first_level.select(batch, |span| self.d1.splits(span));
            batch.merge(splits, |split, _| charges.push(split.charge(units, columns.splits)));
        }
        if let Some([d1, _]) = &mut classifiers {
            first_level.classify(batch, d1, &mut self.causes);
        }
        let missed = first_level.find_misses(batch, &mut caches.i1, &mut caches.d1);
        widely!(
            host,
            batch.merge(
                missed,
                #[inline(always)]
                |miss: Miss, word| {
                    let ll = classifiers.as_mut().map(|[_, ll]| ll);
                    let events = serve_miss(miss, &mut caches.outer, ll, columns, || Some(self.causes[word]));
                    charges.push(miss.charge(units, events));
                },
            )
        );
        if tlbs.is_some() {
            charges.merge();
        }
        Ok(batch.end())
    }

    /// Likewise, but goes no further than the first level.
    pub fn list_misses(
        &mut self,
        FirstModels { caches: [i1, d1], classifier }: &mut FirstModels<'_>,
        traces: &Traces,
        units: &[u32],
        range: Range<usize>,
        found: &mut Findings,
    ) -> Result<usize, StreamError> {
        let batch = self.lister.list(traces, units, range)?;
        if let Some(classifier) = classifier {
            self.first_level.classify(batch, classifier, &mut self.causes);
        }
        let missed = self.first_level.find_misses(batch, i1, d1);
        if classifier.is_some() {
            found.causes.extend(missed.accesses.iter().map(|&word| self.causes[usize::from(word)]));
        }
        batch.merge(missed, |miss, _| found.misses.push(miss));
        Ok(batch.end())
    }
}

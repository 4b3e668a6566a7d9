//! Plain caches and TLBs over a whole batch, in passes that hardly branch on the data.

use super::levels::PlainLevels;
use super::listed::{Listed, Selection};
use super::lists::{Lists, MOST_FETCHES, MOST_WORDS};
use super::plans::Plans;
use crate::code::{Side, StreamError};
use crate::models::charges::{Charge, Charges};
use crate::models::model::Batch;
use crate::simd::with_simd;
use cachemodel::{Address, Caches, Cause, Level, MissClassifier, Probe, Span, StampedCache};

#[derive(Debug)]
pub struct Flat {
    geometry: Caches,
    plans: Plans,
    lists: Box<Lists>,
    first_level: FirstLevel,
    /// Why the access whose address is in each word would miss D1.
    causes: Vec<Cause>,
}

impl Flat {
    pub fn new(geometry: &Caches) -> Self {
        let (first_level, causes) = (FirstLevel::new(), vec![Cause::Cold; MOST_WORDS]);
        Self { geometry: *geometry, plans: Plans::default(), lists: Lists::new(), first_level, causes }
    }

    /// See [`crate::models::Model::simulate`].
    pub fn simulate(
        &mut self,
        levels: PlainLevels<'_>,
        batch: &Batch<'_>,
        out: &mut Charges,
    ) -> Result<usize, StreamError> {
        let PlainLevels { columns, caches, mut tlbs, mut classifiers } = levels;
        let Self { geometry, plans, lists, first_level, causes } = self;
        let (simd, first_unit) = (first_level.simd, batch.range.start);
        let (words, stop) = (batch.units[first_unit..].as_chunks().0, batch.range.len().div_ceil(2));
        let (end, fetches) =
            with_simd!(simd, lists.fill((plans, &mut out.sites), (batch.traces, geometry), words, stop))?;
        let listed = Listed { plans, lists, words: &words[..end], fetches, first_unit };
        let span = |access: &Charge| Span::new(Address(access.address.0), access.size);

        if let Some(tlbs) = &mut tlbs {
            let missed = first_level.find_misses(listed, &mut tlbs.itlb, &mut tlbs.dtlb, None);
            let serve = |miss: Charge, _| {
                out.push(Charge { events: columns.tlb_misses(miss.side, tlbs.serve_miss(span(&miss))), ..miss })
            };
            with_simd!(simd, listed.merge(missed, serve));
            let splits = first_level.select(listed, |span| geometry.d1.splits(span));
            listed.merge(splits, |split, _| out.push(Charge { events: columns.splits, ..split }));
        }
        let missed = first_level.find_misses(
            listed,
            &mut caches.i1,
            &mut caches.d1,
            classifiers.as_mut().map(|[d1, _]| (d1, &mut causes[..])),
        );
        with_simd!(
            simd,
            listed.merge(
                missed,
                #[inline(always)]
                |miss: Charge, word| {
                    let level = caches.outer.access(span(&miss));
                    let mut events = columns.misses(miss.side, level);
                    if let Some([_, ll]) = &mut classifiers {
                        let d1 = (miss.side != Side::Fetch).then(|| causes[word]);
                        events =
                            events | columns.causes(level, d1, (level >= Level::Last).then(|| ll.access(span(&miss))));
                    }
                    batch.prefetchers.sites.prefetch(miss.site.0 as usize);
                    out.push(Charge { events, ..miss });
                },
            )
        );
        if tlbs.is_some() {
            out.sort();
        }
        Ok(listed.end())
    }
}

/// The passes over a first-level cache or TLB, and room for what they find.
#[derive(Debug)]
struct FirstLevel {
    simd: fearless_simd::Level,
    probes: Vec<Probe>,
    /// Room for a [`Selection`].
    fetches: Vec<u16>,
    accesses: Vec<u16>,
}

impl FirstLevel {
    fn new() -> Self {
        let (simd, probes) = (fearless_simd::Level::new(), vec![Probe::NOTHING; MOST_WORDS]);
        Self { simd, probes, fetches: vec![0; MOST_FETCHES], accesses: vec![0; MOST_WORDS] }
    }

    /// With a classifier, also finds why the access whose address is in each word would miss.
    #[inline(never)]
    fn find_misses(
        &mut self,
        batch: Listed<'_>,
        code: &mut StampedCache,
        data: &mut StampedCache,
        classifier: Option<(&mut MissClassifier, &mut [Cause])>,
    ) -> Selection<'_> {
        let (fetched, prober) = (&batch.lists.fetched[..batch.fetches], code.prober());
        let span = |index: usize| Span::new(fetched[index], 1);
        let fetches = code.access_all(fetched, move |address| prober.byte(address), span, &mut self.fetches);
        let probes = &mut self.probes[..batch.words.len()];
        with_simd!(self.simd, batch.probe(data.prober(), probes));
        if let Some((classifier, causes)) = classifier {
            classifier.access_all(probes, |index| batch.span(index), &mut self.accesses, causes);
        }
        let accesses = data.access_all(probes, |probe| probe, |index| batch.span(index), &mut self.accesses);
        Selection { fetches: &self.fetches[..fetches], accesses: &self.accesses[..accesses] }
    }

    /// Picks the words whose accesses pass a test, with no branch on it.
    #[inline(always)]
    fn select(&mut self, batch: Listed<'_>, test: impl Fn(Span) -> bool) -> Selection<'_> {
        let (accesses, mut count) = (&mut self.accesses[..], 0);
        for (index, span) in batch.spans().enumerate() {
            accesses[count] = index as u16;
            count += usize::from((span.size != 0) & test(span));
        }
        Selection { fetches: &[], accesses: &accesses[..count] }
    }
}

//! Equality with the naive models.

use crate::generate::{self, for_seeds};
use crate::naive::{Kind, NaiveCache, NaiveHierarchy};
use fastrand::Rng;
use rgrind_cachemodel::*;
use std::collections::{HashMap, HashSet};

fn kind(rng: &mut Rng) -> Kind {
    rng.choice([Kind::Fetch, Kind::Read, Kind::Write]).unwrap()
}

#[test]
fn one_level_through_clones_and_clearing() {
    for_seeds(|rng, seed| {
        let geometry = generate::geometry(rng);
        let (mut cache, mut twin) = (Cache::new(geometry), NaiveCache::of(geometry));
        for span in generate::trace(rng, geometry.size() / 2) {
            let span = span.cut_to(32);
            match rng.u32(..1000) {
                0 => {
                    cache.clear();
                    twin = NaiveCache::of(geometry);
                }
                1..10 => cache = cache.clone(),
                _ => {}
            }
            assert_eq!(cache.access(span), twin.access(span), "seed {seed}");
        }
    });
}

#[test]
fn a_stamped_cache_in_batches_and_one_access_at_a_time() {
    for_seeds(|rng, seed| {
        let geometry = generate::geometry(rng);
        let (mut cache, mut twin) = (StampedCache::new(geometry), NaiveCache::of(geometry));
        let (prober, mut trace) = (cache.prober(), generate::trace(rng, geometry.size() / 2));
        for span in &mut trace {
            // Lines that are a multiple of 2^13 apart share a hint, and these share that of a gap in the batch too.
            let colliding = Address((0x1555 + (rng.u64(..3) << 13)) * geometry.line_size());
            let gap = Span::new(span.address, 0);
            *span =
                *rng.choice(&[gap, Span::new(colliding, 1)]).filter(|_| rng.u8(..4) == 0).unwrap_or(&span.cut_to(32));
        }
        for batch in trace.chunks(rng.usize(1..200)) {
            let expected: Vec<_> =
                (0..batch.len()).filter(|&it| batch[it].size != 0 && !twin.access(batch[it])).collect();
            let mut missed = Vec::new();
            if rng.bool() {
                let mut indices = vec![0; batch.len()];
                let count = cache.access_all(batch, |span| prober.span(span), |index| batch[index], &mut indices);
                missed.extend(indices[..count].iter().map(|&index| usize::from(index)));
            } else {
                missed.extend((0..batch.len()).filter(|&it| batch[it].size != 0 && !cache.access(batch[it])));
            }
            assert_eq!(missed, expected, "seed {seed}");
        }
    });
}

#[test]
fn a_numbered_cache_in_batches() {
    for_seeds(|rng, seed| {
        let geometry = generate::geometry(rng);
        let (mut cache, mut twin) = (NumberedCache::new(geometry), NaiveCache::of(geometry));
        for spans in generate::trace(rng, geometry.size() / 2).chunks(rng.usize(1..200)) {
            let expected: Vec<_> = spans.iter().map(|span| twin.access(Span::new(span.address, 1))).collect();
            let lines: Vec<LineNumber> = spans.iter().map(|span| cache.number(span.address)).collect();
            let mut hits = vec![true; spans.len()];
            cache.access_all(&lines, |index| hits[index] = false);
            assert_eq!(hits, expected, "seed {seed}");
        }
    });
}

#[test]
fn outer_levels_in_batches_and_one_access_at_a_time() {
    for_seeds(|rng, seed| {
        let sixteen_ways = Geometry::new(4096, 16, 64).unwrap();
        let caches =
            Caches { ll: if seed % 2 == 0 { sixteen_ways } else { generate::geometry(rng) }, ..generate::caches(rng) };
        let [mut batched, mut single] = [(); 2].map(|()| OuterLevels::new(&caches));
        for spans in generate::trace(rng, caches.ll.size()).chunks(rng.usize(1..200)) {
            let mut batch: Vec<_> = spans.iter().map(|span| (span.cut_to(32), Level::First)).collect();
            batched.access_all(&mut batch, |item| item.0, |item, level| item.1 = level);
            batch.into_iter().for_each(|(span, level)| assert_eq!(level, single.access(span), "seed {seed}"));
        }
    });
}

#[test]
fn the_last_level_before_and_after_a_tag_outgrows_32_bits() {
    for_seeds(|rng, seed| {
        let (sets, line_size) = (1 << rng.u32(..5), rng.choice([32, 64, 128]).unwrap());
        let ll = Geometry::new(sets * 16 * line_size, 16, line_size).unwrap();
        let (mut outer, mut twin) = (OuterLevels::new(&Caches { ll, ..Caches::DEFAULT }), NaiveCache::of(ll));
        let (first_too_long, reach) = (u64::from(u32::MAX) * sets * line_size, ll.size() * 3 / 4);
        // At first no byte reaches the limit. Then one span crosses it, and then any may.
        for (excess, batches) in [(0, 30), (1, 1), (reach / 2, 30)] {
            for _ in 0..batches {
                let top = first_too_long + excess - 32;
                let mut address = || if rng.bool() { rng.u64(..reach) } else { top - rng.u64(..reach) };
                let mut batch: Vec<_> = (0..40).map(|_| (Span::new(Address(address()), 32), Level::First)).collect();
                batch[rng.usize(..40)].0.address = Address(top);
                match rng.u8(..3) {
                    0 => batch.iter_mut().for_each(|item| item.1 = outer.access(item.0)),
                    _ => outer.access_all(&mut batch, |item| item.0, |item, level| item.1 = level),
                }
                for (span, level) in batch {
                    assert_eq!(level, if twin.access(span) { Level::Last } else { Level::Memory }, "seed {seed}");
                }
                outer = outer.clone();
            }
        }
    });
}

#[test]
fn hierarchy_with_and_without_prefetch() {
    for_seeds(|rng, seed| {
        let caches = generate::caches(rng);
        let mut twin = NaiveHierarchy::new(&caches);
        twin.prefetches = rng.bool();
        let mut model = if twin.prefetches { Hierarchy::prefetching(&caches) } else { Hierarchy::new(&caches) };
        generate::trace(rng, 4096).into_iter().for_each(|span| _ = (model.fetch(span), model.data(span)));
        model.clear();
        for span in generate::trace(rng, caches.ll.size()) {
            let kind = kind(rng);
            let level = if kind == Kind::Fetch { model.fetch(span) } else { model.data(span) };
            assert_eq!(level, twin.access(kind, span, 0).level, "seed {seed}");
        }
    });
}

#[test]
fn write_back() {
    for_seeds(|rng, seed| {
        let caches = generate::caches(rng);
        let mut twin = NaiveHierarchy::new(&caches);
        (twin.writes_through, twin.prefetches) = (true, rng.bool());
        let mut model =
            if twin.prefetches { WriteBackHierarchy::prefetching(&caches) } else { WriteBackHierarchy::new(&caches) };
        generate::trace(rng, 4096).into_iter().for_each(|span| _ = (model.fetch(span), model.write(span)));
        model.clear();
        for span in generate::trace(rng, caches.ll.size()) {
            let kind = kind(rng);
            let outcome = match kind {
                Kind::Fetch => model.fetch(span),
                Kind::Read => model.read(span),
                Kind::Write => model.write(span),
            };
            assert_eq!(outcome, twin.access(kind, span, 0), "seed {seed}");
        }
    });
}

#[test]
fn cache_use() {
    for_seeds(|rng, seed| {
        let caches = generate::caches(rng);
        let (mut model, mut twin) = (UseHierarchy::new(&caches), NaiveHierarchy::new(&caches));
        let mut charges = Vec::new();
        for (owner, span) in generate::trace(rng, caches.ll.size()).into_iter().enumerate() {
            let (kind, keep) = (kind(rng), |charge| charges.push(charge));
            let level =
                if kind == Kind::Fetch { model.fetch(span, owner, keep) } else { model.data(span, owner, keep) };
            assert_eq!(level, twin.access(kind, span, owner).level, "seed {seed}");
        }
        model.flush(|charge| charges.push(charge));
        let mut expected = twin.charges();
        charges.sort();
        expected.sort();
        assert!(charges == expected, "seed {seed}");
    });
}

#[test]
fn miss_causes() {
    for_seeds(|rng, seed| {
        let geometry = generate::geometry(rng);
        let mut model = MissClassifier::new(geometry);
        let mut associative = NaiveCache::new(1, geometry.sets() * geometry.ways(), geometry.line_size());
        let mut seen = HashSet::new();
        let spans: Vec<_> = generate::trace(rng, geometry.size()).into_iter().map(|span| span.cut_to(32)).collect();
        let (mut batched, prober) = (MissClassifier::new(geometry), StampedCache::new(geometry).prober());
        let in_batches = spans.chunks(500).flat_map(|batch| {
            let probes: Vec<_> = batch.iter().map(|&span| prober.span(span)).collect();
            let mut causes = vec![Cause::Cold; batch.len()];
            batched.access_all(&probes, |index| batch[index], &mut [0; 500], &mut causes);
            causes
        });
        for (&span, in_batch) in spans.iter().zip(in_batches) {
            let new_lines = associative.lines(span).into_iter().filter(|&line| seen.insert(line)).count();
            let expected = match (new_lines, associative.access(span)) {
                (1.., _) => Cause::Cold,
                (0, false) => Cause::Capacity,
                (0, true) => Cause::Conflict,
            };
            assert_eq!([model.access(span), in_batch], [expected; 2], "seed {seed}");
        }
    });
}

#[test]
fn tlbs() {
    for_seeds(|rng, seed| {
        let shapes = [(); 3].map(|()| (1 << rng.u32(..4), rng.u64(1..13), 4096 << rng.u32(..3)));
        let [itlb, dtlb, stlb] = shapes.map(|(sets, ways, page)| TlbGeometry::new(sets * ways, ways, page).unwrap());
        let mut model = TlbHierarchy::new(&Tlbs { itlb, dtlb, stlb });
        let [mut itlb, mut dtlb, mut stlb] = shapes.map(|(sets, ways, page)| NaiveCache::new(sets, ways, page));
        for span in generate::trace(rng, 1 << 16) {
            let (found, first) =
                if rng.bool() { (model.fetch(span), &mut itlb) } else { (model.data(span), &mut dtlb) };
            let expected = match first.access(span) {
                true => Translation::First,
                false if stlb.access(span) => Translation::Second,
                false => Translation::Walk,
            };
            assert_eq!(found, expected, "seed {seed}");
        }
    });
}

#[test]
fn conditional_branches() {
    for_seeds(|rng, seed| {
        let mut model = ConditionalPredictor::default();
        let (mut history, mut counters) = (vec![false; 7], HashMap::new());
        let (addresses, bias) = ([(); 6].map(|()| rng.u64(..)), rng.f32());
        let (mut outcomes, mut missed, mut found) = (Vec::new(), Vec::new(), [0; 3000]);
        for index in 0..3000 {
            let (address, taken) = (rng.choice(addresses).unwrap(), rng.f32() < bias);
            let counter = counters.entry((history[history.len() - 7..].to_vec(), address % 128)).or_insert(0i32);
            assert_eq!(model.mispredicts(Address(address), taken), (*counter >= 2) != taken, "seed {seed}");
            outcomes.push(BranchOutcome::new(Address(address), taken));
            missed.extend(((*counter >= 2) != taken).then_some(index));
            *counter = (*counter + if taken { 1 } else { -1 }).clamp(0, 3);
            history.push(taken);
        }
        let count = ConditionalPredictor::default().run(&outcomes, &mut found);
        assert_eq!(found[..count], missed, "seed {seed}");
    });
}

#[test]
fn indirect_branches() {
    for_seeds(|rng, seed| {
        let (mut model, mut last) = (IndirectPredictor::default(), HashMap::new());
        for _ in 0..3000 {
            let (address, target) = (rng.u64(..2048), rng.u64(..3) << 40);
            let expected = last.insert(address % 512, target) != Some(target);
            assert_eq!(model.mispredicts(Address(address), Address(target)), expected, "seed {seed}");
        }
    });
}

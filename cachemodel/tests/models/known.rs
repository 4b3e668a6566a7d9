//! Figures known by construction, or measured with Callgrind.

use rgrind_cachemodel::*;

fn word(address: u64) -> Span {
    Span::new(Address(address), 8)
}

/// The cold, capacity and conflict misses of the default D1 in ten rounds over some lines.
fn causes(lines: u64, stride: u64) -> [usize; 3] {
    let (mut cache, mut classifier) = (Cache::new(Caches::DEFAULT.d1), MissClassifier::new(Caches::DEFAULT.d1));
    let spans = (0..10 * lines).map(|step| word(step % lines * stride));
    let misses: Vec<_> = spans.map(|span| (cache.access(span), classifier.access(span))).collect();
    [Cause::Cold, Cause::Capacity, Cause::Conflict].map(|cause| misses.iter().filter(|&&m| m == (false, cause)).count())
}

#[test]
fn nine_lines_in_an_eight_way_set_conflict() {
    assert_eq!(causes(8, 4096), [8, 0, 0]);
    assert_eq!(causes(9, 4096), [9, 0, 81]);
}

#[test]
fn a_walk_larger_than_the_cache_lacks_capacity() {
    assert_eq!(causes(512, 64), [512, 0, 0]);
    assert_eq!(causes(1024, 64), [1024, 9 * 1024, 0]);
}

#[test]
fn a_page_stride_walk_outgrows_each_tlb() {
    for (pages, expected) in [(64, Translation::First), (1536, Translation::Second), (2048, Translation::Walk)] {
        let mut tlbs = TlbHierarchy::new(&Tlbs::default());
        assert!((0..pages).all(|page| tlbs.data(word(page * 4096)) == Translation::Walk));
        assert!((0..pages).all(|page| tlbs.data(word(page * 4096)) == expected));
    }
}

#[test]
fn a_prefetched_walk_misses_seven_times_then_twice_a_page() {
    let misses_by_page = |stride| {
        let mut caches = Hierarchy::prefetching(&Caches::DEFAULT);
        [16, 17, 18].map(|page: u64| {
            (0..4096).step_by(stride).filter(|offset| caches.data(word(page * 4096 + offset)) == Level::Memory).count()
        })
    };
    assert_eq!(misses_by_page(64), [7, 2, 2]);
    assert_eq!(misses_by_page(128), [32, 32, 32]);
}

#[test]
fn a_long_loop_costs_ten_mispredictions() {
    let mut predictor = ConditionalPredictor::default();
    assert_eq!((0..1000).filter(|&round| predictor.mispredicts(Address(0x40), round < 999)).count(), 10);
}

#[test]
fn a_line_is_charged_for_its_accesses_and_untouched_bytes() {
    let (mut caches, mut charges) = (UseHierarchy::new(&Caches::DEFAULT), Vec::new());
    for (owner, address) in [("loader", 0), ("other", 8), ("other", 8)] {
        caches.data(word(address), owner, |charge| charges.push(charge));
    }
    caches.flush(|charge| charges.push(charge));
    let expected = |level| Charge { owner: "loader", level, access_cost: 333, spatial_loss: 48 };
    assert_eq!(charges, [expected(UseLevel::First), expected(UseLevel::Last)]);
}

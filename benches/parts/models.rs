//! The caches and the branch predictor.

use crate::time;
use cachemodel::{Address, Caches, ConditionalPredictor, Hierarchy, Span};
use std::hint::black_box;

const ITEMS: usize = 1_000_000;

pub fn run(print: impl Fn(&str, f64)) {
    let mut rng = fastrand::Rng::with_seed(1);
    for (pattern, bytes) in [("newest line", 1 << 12), ("D1 hit", 1 << 15), ("LL hit", 1 << 21), ("LL miss", 1 << 30)] {
        let spans: Vec<_> = (0..ITEMS).map(|_| Span::new(Address(rng.u64(..bytes) & !7), 8)).collect();
        let mut caches = Hierarchy::new(&Caches::DEFAULT);
        let access_all = || spans.iter().for_each(|&span| _ = black_box(caches.data(span)));
        print(&format!("cache access, {pattern}"), time(ITEMS, access_all));
    }

    let branches: Vec<_> = (0..ITEMS).map(|_| (Address(rng.u64(..4096)), rng.u8(..8) > 0)).collect();
    let mut predictor = ConditionalPredictor::default();
    let predict_all = || branches.iter().for_each(|&(at, taken)| _ = black_box(predictor.mispredicts(at, taken)));
    print("branch prediction", time(ITEMS, predict_all));
}

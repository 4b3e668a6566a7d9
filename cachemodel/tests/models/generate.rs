//! Seeded geometries and traces.

use fastrand::Rng;
use rgrind_cachemodel::{Address, Caches, Geometry, Span};

/// Runs `check` with each of a fixed series of generators.
pub fn for_seeds(mut check: impl FnMut(&mut Rng, u64)) {
    (0..60).for_each(|seed| check(&mut Rng::with_seed(seed), seed));
}

pub fn geometry(rng: &mut Rng) -> Geometry {
    let ways = rng.choice([1, 2, 3, 4, 8, 8, 12, 16, 16, 20]).unwrap();
    let sets = 1 << rng.u32(u32::from(ways == 1)..5);
    let line_size = rng.choice([32, 64, 64, 128, 512]).unwrap();
    Geometry::new(sets * ways * line_size, ways, line_size).unwrap()
}

pub fn caches(rng: &mut Rng) -> Caches {
    Caches { i1: geometry(rng), d1: geometry(rng), ml: rng.bool().then(|| geometry(rng)), ll: geometry(rng) }
}

/// Walks, repeats and leaps within `reach` bytes of bases that differ only in high bits, or wrap around zero.
pub fn trace(rng: &mut Rng, reach: u64) -> Vec<Span> {
    let mut spans = Vec::new();
    while spans.len() < 3000 {
        let base: u64 = rng.choice([0, 0, 1 << 32, 1 << 38, 1 << 47, 1 << 63, 0u64.wrapping_sub(reach / 2)]).unwrap();
        let start = base.wrapping_add(if rng.u8(..8) == 0 { 0 } else { rng.u64(..reach) });
        let stride = rng.choice([0, 8, -8, 32, 64, -64, 128, 4096]).unwrap();
        let size = rng.choice([1, 2, 4, 8, 16, 19, 32, 64, 255]).unwrap();
        spans.extend((0..rng.i64(1..12)).map(|n| Span::new(Address(start.wrapping_add_signed(n * stride)), size)));
    }
    spans
}

//! The last number in each name is the rounds of `spin` that one warm iteration makes.

use std::sync::Once;
use std::time::Instant;
use suites::{Heavy, spin};

#[divan::bench]
fn lazy_30000() {
    static TABLE: Once = Once::new();
    TABLE.call_once(|| spin(900_000));
    spin(30_000)
}

#[divan::bench]
fn inputs_7000(bencher: divan::Bencher) {
    bencher.with_inputs(|| (Instant::now(), spin(500_000))).bench_values(|_| (spin(7000), Heavy))
}

#[divan::bench(args = [2000, 80_000])]
fn sized(rounds: u64) {
    spin(rounds)
}

#[divan::bench(sample_size = 100, min_time = 30, threads = [2, 4])]
fn own_settings_5000() {
    spin(2500);
    divan::black_box(Instant::now());
    spin(2500)
}

fn main() {
    divan::main()
}

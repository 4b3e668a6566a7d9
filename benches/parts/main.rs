//! Times the cache model, the consumer and the translator, each alone and against a yardstick from the same run.

mod consumer;
mod models;
mod translator;

use std::hint::black_box;
use std::time::Instant;

/// Nanoseconds for each of the `items` that `work` handles, at best.
fn time(items: usize, mut work: impl FnMut()) -> f64 {
    let runs = (0..9).map(|_| {
        let start = Instant::now();
        work();
        start.elapsed()
    });
    runs.min().unwrap().as_secs_f64() * 1e9 / items as f64
}

fn main() {
    const STEPS: usize = 10_000_000;
    let dependent_additions = || _ = (0..STEPS).fold(0, |sum, step| black_box(sum + step));
    let yardstick = time(STEPS, dependent_additions);
    println!("| part | ns | times an addition through memory |\n|---|--:|--:|");
    let print =
        |name: &str, nanoseconds: f64| println!("| {name} | {nanoseconds:.2} | {:.1} |", nanoseconds / yardstick);
    models::run(print);
    consumer::run(print);
    translator::run(print);
}

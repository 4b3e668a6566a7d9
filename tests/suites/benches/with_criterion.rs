//! The last number in each name is the rounds of `spin` that one warm iteration makes.

use criterion::async_executor::AsyncExecutor;
use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use std::hint::black_box;
use std::sync::Once;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use suites::{Heavy, Worker, spin};

/// Reads the clock before and after its future, as tokio's does.
struct Executor;

impl AsyncExecutor for Executor {
    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let start = Instant::now();
        let Poll::Ready(value) = std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())) else { panic!() };
        black_box(start.elapsed());
        value
    }
}

fn timed_spin(rounds: u64) -> Duration {
    let start = Instant::now();
    spin(rounds);
    start.elapsed()
}

fn forms(c: &mut Criterion) {
    c.bench_function("plain 50000", |b| b.iter(|| spin(50_000)));
    c.bench_function("batched 20000", |b| {
        let routine = |_| (spin(20_000), Heavy);
        b.iter_batched(|| timed_spin(400_000), routine, BatchSize::SmallInput)
    });
    c.bench_function("lazy 10000", |b| {
        static TABLE: Once = Once::new();
        b.iter(|| (TABLE.call_once(|| _ = timed_spin(900_000)), spin(10_000)))
    });
    c.bench_function("reads the clock 3000", |b| b.iter(|| (spin(1000), timed_spin(1000), spin(1000))));
    c.bench_function("custom 8000", |b| {
        b.iter_custom(|iterations| {
            spin(300_000);
            timed_spin(8000 * iterations)
        })
    });
    c.bench_function("async 6000", |b| b.to_async(Executor).iter(|| async { spin(6000) }));
    c.bench_function("pool 70000", |b| {
        let worker = Worker::start();
        b.iter(|| worker.spin(70_000))
    });
    c.bench_function("-(odd) [name]* 1000", |b| b.iter(|| spin(1000)));
}

fn own_settings(c: &mut Criterion) {
    let mut group = c.benchmark_group("patient");
    group.warm_up_time(Duration::from_secs(20)).measurement_time(Duration::from_secs(60)).sample_size(10);
    group.bench_function("4000", |b| b.iter(|| spin(4000)));
    group.bench_function(format!("2000 {}", "long ".repeat(30)), |b| b.iter(|| spin(2000)));
}

criterion_group!(all, forms, own_settings);
criterion_main!(all);

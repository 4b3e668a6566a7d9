use gungraun::{Dhat, LibraryBenchmarkConfig, Massif, library_benchmark, library_benchmark_group, main};
use std::hint::black_box;

#[library_benchmark(config = LibraryBenchmarkConfig::default().tool(Dhat::default()).tool(Massif::default()))]
#[bench::thousand(setup = demo::scrambled, args = (1000))]
fn doubled(input: Vec<u32>) -> Vec<u32> {
    black_box(black_box(&input).iter().map(|number| 2 * number).collect())
}

library_benchmark_group!(name = heap; benchmarks = doubled);
main!(library_benchmark_groups = heap);

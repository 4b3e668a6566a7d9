//! Measures many benchmarks at once, and tells how far it has come.

use super::benchmark::Method;
use super::child::Supervisor;
use super::measure::{Measurement, measure};
use super::profiler::{Machine, Profiler};
use super::{Benchmark, Runner, program};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// News for whoever waits for a check.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// Something begins that may take a while.
    Step(&'a str),
    /// So many of the runs under way have ended, and the last had this name.
    Measured { name: &'a str, done: usize, total: usize },
}

/// What all the runs of one check share.
#[derive(Clone, Copy)]
pub struct Session<'a> {
    pub runner: &'a Runner,
    pub verify: Option<u32>,
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

impl Session<'_> {
    pub fn supervisor(&self) -> Supervisor {
        Supervisor { is_cancelled: self.runner.is_cancelled }
    }

    /// Measures the `benchmarks` of the project in `root`, and returns what `conclude` makes of each, in their order.
    pub fn measure_all<T: Send>(
        &self,
        benchmarks: &[Benchmark],
        root: &Path,
        machine: impl Fn(&Benchmark) -> Machine + Sync,
        conclude: impl Fn(Measurement) -> Option<T> + Sync,
    ) -> Vec<T> {
        self.measure_runs(benchmarks, root, machine, conclude).into_iter().flatten().collect()
    }

    /// The same, with a list for each of `benchmarks`, since a run may hold many labelled dumps.
    pub fn measure_runs<T: Send>(
        &self,
        benchmarks: &[Benchmark],
        root: &Path,
        machine: impl Fn(&Benchmark) -> Machine + Sync,
        conclude: impl Fn(Measurement) -> Option<T> + Sync,
    ) -> Vec<Vec<T>> {
        let done = AtomicUsize::new(0);
        self.in_parallel(benchmarks, |benchmark| {
            let tell = |text: &str| (self.progress)(Progress::Step(&format!("{}: {text}", benchmark.name)));
            // Such a run may take very long, so the report would say it too late.
            if let (Method::Command, Ok(Some(warning))) = (&benchmark.method, program::build_tool_warning(benchmark)) {
                (self.progress)(Progress::Step(&format!("warning: {}: {warning}", benchmark.name)));
            }
            let (binary, supervisor) = (&self.runner.profiler, self.supervisor());
            let profiler = Profiler { binary, supervisor, machine: machine(benchmark), verify: self.verify };
            let results: Vec<_> = measure(profiler, benchmark, root, tell).into_iter().filter_map(&conclude).collect();
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            (self.progress)(Progress::Measured { name: &benchmark.name, done, total: benchmarks.len() });
            results
        })
    }

    fn in_parallel<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        let next = AtomicUsize::new(0);
        let worker = || {
            let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            places.map_while(|place| Some((place, work(items.get(place)?)))).collect::<Vec<_>>()
        };
        let mut results: Vec<_> = thread::scope(|scope| {
            let workers: Vec<_> = (0..self.runner.jobs.get().min(items.len())).map(|_| scope.spawn(worker)).collect();
            let join =
                |worker: thread::ScopedJoinHandle<_>| worker.join().unwrap_or_else(|it| std::panic::resume_unwind(it));
            workers.into_iter().flat_map(join).collect::<Vec<(usize, R)>>()
        });
        results.sort_by_key(|&(place, _)| place);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

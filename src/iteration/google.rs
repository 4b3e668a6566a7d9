//! Google Benchmark starts and stops its timer in four functions of `State`, in each of a benchmark's threads.
//!
//! It calls a benchmark for one *run* after another, with more iterations each time, until a run is long enough. The
//! skew makes the first run, of one iteration, long enough, and every repetition then has that one iteration too.

use super::{LONG_AGO, ThreadId, not_found, timing};
use collect::{EventKind, Reaction, Selector, ThreadEvent};
use events::{Failure, Skew};
use report::check::Finding;
use std::collections::HashMap;

const START: &str = "benchmark::State::StartKeepRunning";
const FINISH: &str = "benchmark::State::FinishKeepRunning";
const PAUSE: &str = "benchmark::State::PauseTiming";
const RESUME: &str = "benchmark::State::ResumeTiming";

/// A thread that is in a run.
#[derive(Debug, Default)]
struct Timer {
    /// The open calls of the four functions, which call each other.
    depth: u32,
    has_started: bool,
    is_running: bool,
}

#[derive(Debug)]
pub struct Google {
    wanted_run: u32,
    runs: u32,
    timers: HashMap<ThreadId, Timer>,
}

impl Google {
    pub fn new(wanted_run: u32) -> Self {
        Self { wanted_run, runs: 0, timers: HashMap::new() }
    }

    fn is_in_wanted_run(&self) -> bool {
        self.runs == self.wanted_run && !self.timers.is_empty()
    }

    fn enter(&mut self, thread: ThreadId, name: &str) {
        if name.starts_with(START) {
            self.runs += u32::from(self.timers.is_empty());
            self.timers.entry(thread).or_default();
        }
        if let Some(timer) = self.timers.get_mut(&thread) {
            (timer.depth, timer.is_running) = (timer.depth + 1, false);
        }
    }

    fn leave(&mut self, thread: ThreadId, name: &str) {
        let Some(timer) = self.timers.get_mut(&thread) else { return };
        timer.depth = timer.depth.saturating_sub(1);
        if timer.depth == 0 {
            (timer.has_started, timer.is_running) = (true, name.starts_with(START) || name.starts_with(RESUME));
        }
        if name.starts_with(FINISH) {
            self.timers.remove(&thread);
        }
    }
}

impl Selector for Google {
    fn functions(&self) -> Vec<String> {
        [START, FINISH, PAUSE, RESUME].map(String::from).into()
    }

    fn observe(&mut self, event: &ThreadEvent) -> Result<Reaction, Failure> {
        let was_wanted = self.is_in_wanted_run();
        match &event.kind {
            EventKind::Entered(name) => self.enter(event.thread, name),
            EventKind::Left(name) => self.leave(event.thread, name),
            _ => {}
        }
        let timer = self.timers.get(&event.thread);
        Ok(Reaction {
            collect: self.is_in_wanted_run() && self.timers.values().any(|timer| timer.is_running),
            except_thread: timer.is_some_and(|timer| !timer.is_running),
            skew: if timer.is_some_and(|timer| !timer.has_started) { LONG_AGO } else { Skew::default() },
            ..timing(was_wanted, self.is_in_wanted_run())
        })
    }

    fn descriptions(&self) -> Vec<(String, String)> {
        let finding = match self.runs {
            0 => not_found(
                "it never called `benchmark::State::StartKeepRunning`; if the library is linked statically, keep its \
                 symbols and leave it out of link-time optimisation",
            ),
            runs => Finding { runs, ..Finding::default() },
        };
        finding.descriptions()
    }
}

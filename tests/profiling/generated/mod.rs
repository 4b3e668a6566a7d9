//! The translating engine against the processor and the step engine, on generated programs.
//!
//! `SEEDS=1000 cargo test generated` tries more of them. The sources stay in `target/tmp/generated`.

mod data;
mod program;

use crate::support::{Job, Profiled, build_with, each};
use std::fs;
use std::path::{Path, PathBuf};

/// Small enough that these programs miss often.
const CACHES: [&[&str]; 3] = [
    &["--I1=1024,2,64", "--D1=1024,2,64", "--LL=8192,4,64", "--branch-sim=yes"],
    &["--I1=512,1,32", "--D1=1024,1,32", "--LL=4096,2,128", "--collect-bus=yes"],
    &["--tool=cachesim", "--collect-jumps=yes"],
];
const NO_TICKS: &str = "aaaaaaaa";

#[derive(Clone, Copy)]
struct Case {
    seed: u64,
}

impl Case {
    /// Six seeds in a row cover each kind of executable with and without the timer.
    fn all(default: u64) -> impl Iterator<Item = (String, Case)> {
        let count = std::env::var("SEEDS").map_or(default, |count| count.parse().unwrap());
        (0..count).map(|seed| (format!("seed-{seed}."), Case { seed }))
    }

    fn has_timer(self) -> bool {
        self.seed % 2 == 1
    }

    fn caches(self) -> &'static [&'static str] {
        CACHES[(self.seed + self.seed / 6) as usize % CACHES.len()]
    }

    fn build(self, rounds: u32) -> PathBuf {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("generated");
        fs::create_dir_all(&folder).unwrap();
        let source = folder.join(format!("seed-{}-rounds-{rounds}.s", self.seed));
        let kind = self.seed / 2 % 3;
        fs::write(&source, program::generate(self.seed, rounds, kind == 2)).unwrap();
        build_with(&source, if kind == 1 { &["-Wl,-pie,--no-dynamic-linker"] } else { &[] })
    }

    /// The program under rgrind, after checking that it computed what it does natively.
    fn runner(self, rounds: u32) -> impl Fn(&[&str]) -> Profiled {
        let job = Job::new(self.build(rounds));
        // A timer of a few microseconds would starve a native run, and the first hash does not depend on it.
        let native = job.native();
        native.assert_success();
        let job = job.args(self.has_timer().then_some("timer"));
        move |options| {
            let run = job.rgrind(options);
            run.assert_success();
            assert_eq!(run.stdout.lines().next(), native.stdout.lines().next(), "the state under {options:?}");
            assert_eq!(run.stdout.lines().nth(1) != Some(NO_TICKS), self.has_timer(), "ticks under {options:?}");
            run
        }
    }
}

#[test]
fn programs_compute_the_same_on_every_native_run() {
    each(Case::all(6), |case| {
        let job = Job::new(case.build(2));
        let first = job.native();
        first.assert_success();
        first.assert_like(&job.native());
    });
}

#[test]
fn both_engines_give_the_same_profile() {
    each(Case::all(12), |case| {
        let run = case.runner(1);
        let [plain, simulated] = [&[], case.caches()].map(|options| {
            let (step, translate) = (run(&[options, &["--engine=step"]].concat()), run(options));
            translate.assert_like(&step);
            translate.costs().assert_same(&step.costs(), &format!("translate and step under {options:?}"));
            translate.costs()
        });
        plain.assert_same_instructions(&simulated, "without and with caches");
    });
}

/// Only a long run fills the stream's ring, and meets blocks that are already linked to each other.
#[test]
fn long_runs_count_the_same_under_every_tool() {
    each(Case::all(12), |case| {
        let run = case.runner(100);
        let (plain, simulated) = (run(&[]), run(case.caches()));
        plain.assert_like(&simulated);
        plain.costs().assert_same_instructions(&simulated.costs(), "without and with caches");
        let counted = run(&["--tool=cachegrind", "--cache-sim=no", "--clock=virtual"]);
        assert_eq!(counted.costs().total("Ir"), plain.costs().total("Ir"));
    });
}

//! How well the events stand for native time.

use crate::support::{Costs, Job, guest_with};
use crate::workloads::{self, Group};
use std::time::Duration;

const NATIVE_RUNS: usize = 15;
const EVENTS: [&str; 3] = ["Cy", "CEst", "Ir"];
const LIMIT: Duration = Duration::from_secs(600);

fn estimates(job: &Job, options: &[&str]) -> [f64; 3] {
    let all = ["--tool=cachesim", "--branch-sim", "--collect-bus", "--cycle-sim"];
    let costs: Costs = job.rgrind(&[&all[..], options].concat()).costs();
    let sum = |events: &str| events.split(' ').map(|event| costs.total(event)).sum::<u64>();
    let formula = sum("Ir") + 10 * sum("Bcm Bim I1mr D1mr D1mw") + 20 * sum("Ge") + 100 * sum("ILmr DLmr DLmw");
    [sum("Cy"), formula, sum("Ir")].map(|count| count as f64)
}

/// The least that `measure` gives for each of two jobs, which take turns.
fn fastest(jobs: &[Job; 2], measure: impl Fn(&Job) -> f64) -> [f64; 2] {
    let rounds = (0..NATIVE_RUNS).map(|_| jobs.each_ref().map(&measure));
    rounds.fold([f64::MAX; 2], |least, times| [least[0].min(times[0]), least[1].min(times[1])])
}

fn print_row(label: &str, figures: impl IntoIterator<Item = f64>) {
    println!("| {label} |{}", figures.into_iter().map(|figure| format!(" {figure:.2} |")).collect::<String>());
}

/// The speed-up from one way of doing a job to another.
pub fn print_pairs() {
    for source in ["cycles/pairs.c", "cycles/held_out.c"] {
        println!("\npairs of {source}: speed-ups\n\n| job | native | {} |\n|---|--:|--:|--:|--:|", EVENTS.join(" | "));
        let (names, mut errors, mut missed) = (Job::guest(source).native().stdout, [0.0; 3], [0.0; 3]);
        for name in names.lines() {
            let jobs = ["a", "b"].map(|way| Job::guest(source).args([name, way]).limit(LIMIT));
            let [slow, fast] = fastest(&jobs, |job| job.native().stdout.trim().parse().unwrap());
            let [before, after] = jobs.each_ref().map(|job| estimates(job, &["--collect-in=measured"]));
            let (real, estimated) = ((slow / fast).ln(), [0, 1, 2].map(|event| (before[event] / after[event]).ln()));
            for (event, estimated) in estimated.into_iter().enumerate() {
                errors[event] += (estimated - real).abs() / names.lines().count() as f64;
                missed[event] += f64::from(real.abs() > 1.2f64.ln() && estimated * real.signum() < 1.05f64.ln());
            }
            print_row(name, [real].into_iter().chain(estimated).map(f64::exp));
        }
        print_row("off by a factor of |", errors.map(f64::exp));
        print_row("clear changes missed |", missed);
    }
}

/// Each event for a nanosecond of native user time, which an ideal one has the same for all programs.
pub fn print_rates() {
    println!("\nrates: events for each native nanosecond\n\n| workload | {} |\n|---|--:|--:|--:|", EVENTS.join(" | "));
    let (mut lowest, mut highest) = ([f64::MAX; 3], [0.0f64; 3]);
    for workload in workloads::ALL.iter().filter(|workload| workload.group == Group::Speed) {
        let job = workload.job(false);
        // The kernel divides a run between user and system time by sampling, so the least of either is too little.
        let mut times: Vec<_> = (0..2 * NATIVE_RUNS).map(|_| job.native()).map(|run| (run.wall, run.user)).collect();
        times.sort();
        let user = times[..5].iter().map(|time| time.1).sum::<Duration>() / 5;
        let rates = estimates(&job, &[]).map(|count| count / user.as_nanos() as f64);
        for (event, rate) in rates.into_iter().enumerate() {
            (lowest[event], highest[event]) = (lowest[event].min(rate), highest[event].max(rate));
        }
        print_row(workload.name, rates);
    }
    print_row("highest / lowest", [0, 1, 2].map(|event| highest[event] / lowest[event]));
}

/// How far `Cy` moves with an edit that only moves code, variables and the heap.
pub fn print_layout() {
    println!("\nlayout: Cy in eight layouts\n\n| program | highest above lowest, % |\n|---|--:|");
    let programs: [(&str, &[&str], &str); 6] = [
        ("work/query.c", &[include_str!("join.sql")], "main"),
        ("web/shop.cpp", &[], "main"),
        ("work/matrix.c", &[], "main"),
        ("cycles/pairs.c", &["dispatch", "a"], "measured"),
        ("cycles/pairs.c", &["lookups", "a"], "measured"),
        ("cycles/pairs.c", &["polynomial", "a"], "measured"),
    ];
    for (source, arguments, function) in programs {
        let cycles = [16, 48, 112, 400, 1040, 4144, 12_816, 70_000].map(|padding| {
            let program = guest_with(source, &["-static", "-include", "padding.h", &format!("-DPADDING={padding}")]);
            let options = ["--tool=cycles", "--deterministic", &format!("--collect-in={function}")];
            Job::new(program).args(arguments).limit(LIMIT).rgrind(&options).costs().total("Cy") as f64
        });
        let spread = cycles.into_iter().fold(0.0, f64::max) / cycles.into_iter().fold(f64::MAX, f64::min);
        let label = if function == "measured" { arguments[0] } else { source };
        print_row(label, [100.0 * (spread - 1.0)]);
    }
}

/// What a program gains natively when its threads no longer share a line.
pub fn print_padding() {
    let jobs = ["-DALIGNMENT=8", "-DALIGNMENT=64"]
        .map(|it| Job::new(guest_with("memory/tally.c", &[it, "-DROUNDS=20000000"])));
    // The fastest run of the first would be one in which its threads happened not to overlap.
    let [shared, padded] = jobs.map(|job| {
        let mut times: Vec<_> = (0..NATIVE_RUNS).map(|_| job.native().wall).collect();
        times.sort();
        times[NATIVE_RUNS / 2].as_secs_f64()
    });
    println!("\npadding: tally.c natively, median\n\n| | shared s | padded s | speed-up |\n|---|--:|--:|--:|");
    print_row("tally", [shared, padded, shared / padded]);
}

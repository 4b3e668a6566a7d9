//! rgrind's memory follows the amount of code, not the length of the run.

use crate::support::Job;

/// rgrind's peak resident size once the guest has done its work and that has been written.
fn peak_kib(guest: &str, rounds: u64, options: &[&str]) -> u64 {
    let job = Job::guest(guest).arg(rounds.to_string());
    let started = job.start(options);
    started.line_after("passed");
    let control = Job::new(env!("CARGO_BIN_EXE_rgrind")).args(["control", &started.pid().to_string(), "--dump"]);
    control.native().assert_success();
    let status = std::fs::read_to_string(format!("/proc/{}/status", started.pid())).unwrap();
    started.finish().assert_success();
    let mut words = status.split_whitespace().skip_while(|&word| word != "VmHWM:");
    words.nth(1).unwrap().parse().unwrap()
}

fn assert_steady(guest: &str, rounds: u64, options: &[&str]) {
    let [short, long] = [rounds, 10 * rounds].map(|rounds| peak_kib(guest, rounds, options));
    assert!(long * 10 <= short * 11, "{short} KiB, and {long} KiB for ten times the work");
}

#[test]
fn with_calls_long_jumps_and_signals() {
    assert_steady("long_run.c", 100_000, &["--tool=cachesim"]);
}

#[test]
fn with_coroutines() {
    assert_steady("coroutines.c", 3_000, &[]);
}

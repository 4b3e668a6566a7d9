//! Whatever can make another run differ raises its hazard, and nothing else does.

use crate::support::{Job, Profiled, each};
use nix::sys::signal::Signal;
use std::time::Duration;

fn leak(way: &str) -> Job {
    Job::guest("hosts/leaks.c").arg(way)
}

#[track_caller]
fn assert_hazard(run: &Profiled, hazard: &str) {
    run.assert_success();
    let parts = run.parts();
    let raised: Vec<_> = parts[0].header("Hazards").unwrap().split(", ").collect();
    assert!(raised.contains(&hazard), "{raised:?}");
}

#[test]
fn each_way_of_learning_something_raises_its_hazard() {
    let cases = [
        ("nothing", "--deterministic", "none"),
        ("date", "--clock=virtual", "date"),
        ("other_date", "--clock=virtual", "date"),
        ("date", "--clock=real", "real clock"),
        ("other_random", "--clock=virtual", "secure randomness"),
        ("process", "--deterministic", "process id"),
        ("thread", "--deterministic", "process id"),
        ("child", "--deterministic", "process id"),
        ("own_link", "--deterministic", "process id"),
        ("status", "--deterministic", "process id"),
        ("folder", "--deterministic", "folder order"),
        ("pipe_inode", "--deterministic", "file numbers"),
        ("free_space", "--deterministic", "host state"),
        ("names", "--deterministic", "host state"),
        ("counters", "--deterministic", "host state"),
        ("bound_socket", "--hermetic", "socket"),
        ("resident_pages", "--hermetic", "kernel state"),
        ("nothing", "--fast-forward=main", "fast-forward"),
    ];
    each(cases.map(|case| (case.0.to_owned(), case)), |(way, option, hazard)| {
        assert_hazard(&leak(way).rgrind(&[option]), hazard);
    });
}

#[test]
fn what_rust_does_at_its_start_is_no_hazard() {
    assert_hazard(&Job::guest("machine/hashing.rs").rgrind(&["--deterministic"]), "none");
}

#[test]
fn a_hazardous_instruction_is_named_with_its_function_and_file() {
    let cases = [
        ("approximate", "--cpu=v3", "vendor-specific result", "rcpps"),
        ("vectors", "--cpu=v2", "instruction beyond CPU", "vpxor"),
    ];
    for (function, option, hazard, instruction) in cases {
        let run = leak(function).rgrind(&[option]);
        assert_hazard(&run, hazard);
        let line = run.stderr.lines().find(|line| line.contains(instruction)).expect(&run.stderr);
        assert!(line.contains(&format!("in {function} (")) && line.contains("leaks"), "{line}");
    }
}

#[test]
fn input_that_is_waited_for_is_an_outside_wait() {
    let job = leak("input");
    let started = job.start(&["--hermetic"]);
    started.line_after("ready");
    std::thread::sleep(Duration::from_millis(500));
    started.send("\n");
    assert_hazard(&started.finish(), "outside wait");
}

#[test]
fn a_signal_from_outside_is_a_hazard() {
    let job = leak("outside_signal");
    let started = job.start(&["--hermetic"]);
    started.line_after("ready");
    started.signal(Signal::SIGUSR1);
    assert_hazard(&started.finish(), "outside signal");
}

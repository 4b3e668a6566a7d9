//! The summary, warnings and `rgrind stat`.

use crate::support::Costs;
use crate::{assert_has, names, run, script, steps};
use std::fs;

/// The first number after `label`.
fn figure(log: &str, label: &str) -> u64 {
    let (_, rest) = log.split_once(label).unwrap_or_else(|| panic!("no {label} in:\n{log}"));
    rest.split_whitespace().next().unwrap().replace(',', "").parse().unwrap()
}

#[test]
fn the_summary_totals_the_tree() {
    let run = steps("fork").rgrind(&["--tool=cachesim", "--branch-sim"]);
    let costs = run.costs();
    assert_has(&run.stderr, "Totals of 2 processes");
    assert_eq!(figure(&run.stderr, "I   refs:"), costs.total("Ir"));
    assert_eq!(figure(&run.stderr, "D1  misses:"), costs.total("D1mr") + costs.total("D1mw"));
    assert_eq!(figure(&run.stderr, "Mispredicts:"), costs.total("Bcm") + costs.total("Bim"));
}

#[test]
fn with_a_middle_cache_only_its_misses_reach_the_last_level() {
    let run = steps("").rgrind(&["--caches=haswell"]);
    let costs = run.costs();
    assert_eq!(
        figure(&run.stderr, "LL refs:"),
        ["IMmr", "DMmr", "DMmw"].map(|event| costs.total(event)).iter().sum::<u64>()
    );
}

#[test]
fn quiet_keeps_only_warnings() {
    assert_eq!(steps("date").rgrind(&["-q"]).stderr, "");
    assert_has(&steps("").rgrind(&["-q", "--dump-before=Foo::baz"]).stderr, "Foo::bar");
    assert_has(&steps("").rgrind(&["-q", "--collect-atstart=no"]).stderr.to_lowercase(), "nothing");
}

#[test]
fn each_process_can_have_its_own_log() {
    let job = steps("fork");
    assert_eq!(run(&job, "--tool=cachegrind -o out.%n --log-file=log.%n").stderr, "");
    for number in [1, 2] {
        let log = fs::read_to_string(job.folder().join(format!("log.{number}"))).unwrap();
        assert!(log.lines().all(|line| line.starts_with("==")) && log.lines().nth(1).unwrap().contains("Command: "));
        assert_eq!(figure(&log, "I refs:"), Costs::read([job.folder().join(format!("out.{number}"))]).total("Ir"));
    }
    run(&job, "--log-file=log.%n --child-silent-after-fork=yes").assert_success();
    assert_eq!(fs::read(job.folder().join("log.2")).unwrap(), b"");
}

#[test]
fn the_log_can_go_to_a_descriptor() {
    let outcome = script("rgrind --log-fd=7 ./prog 7>&1; rgrind --log-fd=-1 ./prog").native();
    assert_eq!((outcome.stdout.matches("I   refs:").count(), &*outcome.stderr), (1, ""));
}

#[test]
fn stat_prints_every_event_and_writes_nothing() {
    let job = steps("");
    let table = run(&job, "stat --D1=16K,4,64").stderr;
    let count = |event| {
        let row = table.lines().find(|row| row.split_whitespace().nth(1) == Some(event));
        figure(row.unwrap_or_else(|| panic!("no {event} in:\n{table}")), "")
    };
    let costs = job.rgrind(&["--D1=16K,4,64", "--tlb-sim", "--branch-sim", "--miss-causes"]).costs();
    for event in ["Ir", "D1mr", "D1conflict", "DTLBm", "Bcm"] {
        assert_eq!(count(event), costs.total(event), "{event}");
    }
    assert!(names(job.folder()).is_empty());
}

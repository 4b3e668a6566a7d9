//! Measured functions whose work is done by other threads, or follows the clock.

use crate::support::{Job, Profiled};

/// The cost of `spin` for one job of `command/pools.c`.
const JOB: u64 = 200_001;

fn run(kind: &str, options: &[&str]) -> Profiled {
    let run = Job::guest("command/pools.c").arg(kind).rgrind(&[&["-q"], options].concat());
    run.assert_success();
    run
}

#[test]
fn collect_during_counts_other_threads_and_processes_only_meanwhile() {
    for kind in ["thread", "process", "fresh"] {
        let run = run(kind, &["--collect-during=measured"]);
        assert_eq!((run.costs().own("spin", "Ir"), run.stderr.as_str()), (JOB, ""), "{kind}");
    }
}

#[test]
fn collect_during_is_the_same_under_both_engines() {
    let job = Job::new(crate::support::guest_with("command/pools.c", &["-DROUNDS=100", "-static"])).arg("thread");
    let [stepped, translated] = ["--engine=step", "--engine=translate"]
        .map(|engine| job.rgrind(&[engine, "--tool=cachesim", "--collect-during=measured"]).costs());
    assert_eq!(stepped.own("spin", "Ir"), 201);
    translated.assert_same(&stepped, "engines");
}

#[test]
fn collect_in_tells_of_the_work_that_it_leaves_to_others() {
    for kind in ["thread", "process"] {
        let run = run(kind, &["--collect-in=measured"]);
        assert_eq!(run.costs().own("spin", "Ir"), 0);
        assert!(run.stderr.contains("other threads or processes executed 200"), "{}", run.stderr);
        assert!(run.stderr.contains("--collect-during"), "{}", run.stderr);
    }
    let fresh = run("fresh", &["--collect-in=measured"]);
    assert_eq!((fresh.costs().own("spin", "Ir"), fresh.stderr.as_str()), (JOB, ""));
}

#[test]
fn a_function_that_may_follow_the_clock_is_named() {
    for kind in ["deadline", "harness"] {
        let stderr = &run(kind, &["--collect-in=measured"]).stderr;
        assert!(stderr.contains("the clock was read") && stderr.contains("rgrind bench"), "{stderr}");
    }
}

#[test]
fn a_program_can_ask_for_an_object_to_be_skipped() {
    let in_time = Job::guest("command/skipping.c").rgrind(&["-q", "--instr-atstart=no"]);
    assert_eq!((in_time.costs().calls("sort", "compare"), in_time.stderr.as_str()), (3, ""));
    let late = Job::guest("command/skipping.c").arg("late").rgrind(&["-q", "--instr-atstart=no"]);
    assert!(late.stderr.contains("after some of it had run; --obj-skip="), "{}", late.stderr);
}

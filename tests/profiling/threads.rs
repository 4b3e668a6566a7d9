//! Each thread's cost is counted, and kept apart on request.

use crate::spin;
use crate::support::{Job, Profiled};

fn run(arguments: &[&str], options: &[&str]) -> Profiled {
    let job = Job::guest("threads.c").args(arguments);
    let run = job.rgrind(options);
    run.assert_like(&job.native());
    run
}

#[test]
fn a_thousand_threads_at_once() {
    let costs = run(&["together", "1000"], &["--tool=cachesim"]).costs();
    assert_eq!(costs.own("spin", "Ir"), (1..=1000).map(spin).sum::<u64>());
    assert_eq!(costs.calls("work", "spin"), 1000);
}

#[test]
fn thread_numbers_are_never_reused() {
    let parts = run(&["in-turn", "120"], &["--separate-threads=yes"]).parts();
    let found: Vec<_> =
        parts.iter().map(|part| (part.header("thread").unwrap().to_owned(), part.own("spin", "Ir"))).collect();
    let workers = (1..=120).map(|index| ((index + 1).to_string(), spin(index)));
    assert_eq!(found, [("1".to_owned(), 0)].into_iter().chain(workers).collect::<Vec<_>>());
}

#[test]
fn separate_threads_add_up_to_the_whole() {
    let costs = |layout| run(&["together", "20"], &["--tool=cachesim", layout]).costs();
    costs("--separate-threads=yes").assert_same(&costs("--separate-threads=no"), "apart and together");
}

#[test]
fn work_after_the_first_thread_has_ended_counts() {
    assert_eq!(run(&["leader"], &[]).costs().arc("outlive", "spin", "Ir"), spin(500));
}

#[test]
fn exec_from_a_thread_keeps_both_programs() {
    let parts = run(&["exec"], &[]).parts();
    assert_eq!(parts.iter().map(|part| part.own("spin", "Ir")).collect::<Vec<_>>(), [spin(500), spin(1)]);
}

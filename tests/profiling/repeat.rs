//! Programs that use clocks, randomness, threads and pipes cost the same on every run, in any surroundings.

use crate::support::{Costs, Job, RGRIND, each, guest};
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

const OPTIONS: [&str; 3] = ["--tool=cachesim", "--branch-sim=yes", "--deterministic"];

fn assert_repeats(mut job: Job) {
    let first = job.rgrind(&OPTIONS);
    first.assert_success();
    for surroundings in ["plain", "one-core"] {
        job = job.under([guest("machine/confine.c"), surroundings.into()]);
        let run = job.rgrind(&OPTIONS);
        run.assert_like(&first);
        run.costs().assert_same(&first.costs(), surroundings);
    }
}

#[test]
fn a_seeded_hash_map() {
    assert_repeats(Job::guest("work/collections.rs").arg("3000"));
}

#[test]
fn a_loop_with_a_deadline() {
    assert_repeats(Job::guest("work/deadline.c"));
}

#[test]
fn contending_threads() {
    assert_repeats(Job::guest("work/queue.c").arg("5000"));
}

#[test]
fn a_pipeline() {
    assert_repeats(Job::shell("seq 20000 | sort -r | uniq | wc -l"));
}

#[test]
fn timers_and_waits() {
    let names =
        ["time_timers", "thr_timed_waits", "thr_blocking_io", "thr_cancel", "sig_timer_hot_loop", "sig_signalfd"];
    each(names.map(|name| (name.to_owned(), Job::guest(&format!("compat/{name}.c")))), assert_repeats);
}

#[test]
#[ignore = "needs python3"]
fn pythons_hash_order() {
    assert_repeats(Job::new("python3").args(["-c", "print(list({str(n) for n in range(3000)})[-1])"]));
}

#[test]
fn another_seed_gives_another_run_that_repeats_too() {
    let job = Job::guest("machine/hashing.rs");
    let [first, second, again] = ["--seed=1", "--seed=2", "--seed=2"].map(|seed| job.rgrind(&[seed]));
    assert_ne!(first.stdout, second.stdout);
    again.costs().assert_same(&second.costs(), "the same seed");
}

#[test]
fn limits_environment_filters_and_user_change_nothing() {
    // Another user may have no way into the build folder.
    let shelf = Job::new("cp").args([RGRIND.into(), guest("machine/hashing.rs"), ".".into()]);
    shelf.native().assert_success();
    std::fs::set_permissions(shelf.folder(), Permissions::from_mode(0o777)).unwrap();
    let costs = |surroundings: &str| {
        let output = shelf.folder().join(surroundings);
        let job = Job::new(shelf.folder().join("hashing")).under([guest("machine/confine.c"), surroundings.into()]);
        let options = [&OPTIONS[..], &["--clean-env", "-o", output.to_str().unwrap()]].concat();
        job.profile(shelf.folder().join("rgrind"), &options).assert_success();
        Costs::read([output])
    };
    let expected = costs("plain");
    let others = ["small-stack", "large-stack", "large-environment", "no-personality", "unprivileged", "one-core"];
    each(others.map(|name| (name.to_owned(), name)), |name| costs(name).assert_same(&expected, name));
}

/// Which thread takes the signal must not depend on which happens to be awake.
#[test]
fn a_timer_interrupts_the_same_threads_every_time_and_is_no_hazard() {
    let job = Job::guest("engines/threads_and_timer.c");
    let first = job.rgrind(&["--deterministic"]);
    assert!(!first.stderr.contains("may differ"), "{}", first.stderr);
    (0..30).for_each(|_| job.rgrind(&["--deterministic"]).assert_like(&first));
}

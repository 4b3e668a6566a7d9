//! Programs that use the awkward corners of x86-64 Linux behave as they do natively.
//!
//! A new case is a file in `tests/guests/compat`.

use crate::support::{Job, build, each_guest};

fn check(options: &[&str]) {
    each_guest("compat", |source| {
        let job = Job::new(build(source));
        let (native, run) = (job.native(), job.rgrind(options));
        assert!(!native.stdout.is_empty() && !native.stdout.contains("FAILED"), "natively: {native:?}");
        run.assert_like(&native);
        assert!(run.costs().own("main", "Ir") > 0, "the profile has no cost in main");
    });
}

#[test]
fn with_caches_and_the_virtual_clock() {
    check(&["--tool=cachesim"]);
}

#[test]
fn as_callgrind_with_the_real_clock() {
    check(&["--tool=callgrind", "--trace-children=yes"]);
}

#[test]
fn with_virtual_ids_and_sorted_folders() {
    check(&["--hermetic"]);
}

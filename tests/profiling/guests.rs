//! The guest programs themselves, without rgrind: a program that fails natively proves nothing under a profiler.

use crate::support::{Job, build, each_guest};

#[test]
fn the_exact_programs_run_natively() {
    each_guest("exact", |source| Job::new(build(source)).native().assert_success());
}

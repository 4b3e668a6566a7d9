//! The programs that people read profiles with accept ours.

use crate::support::{Job, Outcome, Profiled, each};
use std::path::Path;

const LAYOUTS: [&str; 5] = [
    "--tool=callgrind",
    "--tool=cachesim --branch-sim=yes --collect-jumps=yes --stacks=yes --timeline=100000 --data-sim=yes",
    "--separate-threads=yes --separate-callers=2",
    "--dump-after=Foo::barrier --inline-frames=yes",
    "--dump-before=outer --combine-dumps=yes --compress-strings=no",
];

fn profile(options: &str) -> Profiled {
    let run = Job::guest("triggers.cpp").rgrind(&options.split(' ').collect::<Vec<_>>());
    run.assert_success();
    assert!(!run.files().is_empty());
    run
}

fn each_file(layouts: &[&str], check: impl Fn(&Path)) {
    each(layouts.iter().map(|&options| (options.to_owned(), options)), |options| {
        profile(options).files().iter().for_each(|file| check(file));
    });
}

#[track_caller]
fn quietly(job: Job) -> Outcome {
    let outcome = job.env("PATH", std::env::var_os("PATH").unwrap()).native();
    outcome.assert_success();
    assert_eq!(outcome.stderr, "");
    outcome
}

#[test]
#[ignore = "needs kcachegrind, xvfb, xauth, xdotool and dbus"]
fn kcachegrind() {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/kcachegrind-loads");
    each_file(&LAYOUTS, |file| Job::new(&script).arg(file).native().assert_success());
}

/// It warns of any file with several parts, Callgrind's too, so the last layout is left out.
#[test]
#[ignore = "needs valgrind"]
fn callgrind_annotate() {
    each_file(&LAYOUTS[..4], |file| {
        let listing = quietly(Job::new("callgrind_annotate").args(["--auto=no", "--threshold=100"]).arg(file)).stdout;
        assert!(listing.contains("PROGRAM TOTALS") && listing.contains(":spin"), "{listing}");
    });
}

#[test]
#[ignore = "needs gprof2dot"]
fn gprof2dot() {
    each_file(&LAYOUTS, |file| {
        let graph = quietly(Job::new("gprof2dot").args(["--format=callgrind", "--node-thres=0"]).arg(file)).stdout;
        assert!(graph.contains("spin"), "{graph}");
    });
}

#[test]
#[ignore = "needs valgrind"]
fn cachegrinds_tools() {
    let run = profile("--tool=cachegrind --cache-sim=yes --branch-sim=yes");
    let (file, total) = (&run.files()[0], run.costs().total("Ir"));
    let annotated =
        |text: &str| quietly(Job::new("cg_annotate").arg("file").file("file", text)).stdout.replace(',', "");
    assert!(annotated(&std::fs::read_to_string(file).unwrap()).contains(&total.to_string()));
    assert!(annotated(&Job::new("cg_merge").args([file, file]).native().stdout).contains(&(2 * total).to_string()));
    assert!(quietly(Job::new("cg_diff").args([file, file])).stdout.contains("summary: 0 0"));
}

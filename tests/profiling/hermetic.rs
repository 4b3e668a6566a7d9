//! `--hermetic` fixes what a program can learn of its ids, its files and its host.

use crate::support::{Job, each, source};
use std::time::Duration;

/// Each job has another working folder, which holds the same names made in another order.
fn in_two_folders(job: impl Fn() -> Job) -> [Job; 2] {
    let names: Vec<_> = (0..20).map(|number| format!("file-{number}")).collect();
    let fill = |job: Job, name: &String| job.file(name, "");
    [names.iter().fold(job(), fill), names.iter().rev().fold(job(), fill)]
}

#[test]
fn every_run_is_told_the_same() {
    let ways = [
        "process",
        "thread",
        "child",
        "own_link",
        "status",
        "counters",
        "folder",
        "pipe_inode",
        "free_space",
        "other_random",
        "other_date",
    ];
    each(ways.map(|way| (way.to_owned(), way)), |way| {
        let [first, second] =
            in_two_folders(|| Job::guest("hosts/leaks.c").arg(way)).map(|it| it.rgrind(&["--hermetic"]));
        first.assert_success();
        assert!(!first.stdout.is_empty());
        second.assert_like(&first);
        second.costs().assert_same(&first.costs(), "two runs");
        assert_eq!(first.costs().header("Hazards"), Some("none"));
    });
}

#[test]
fn the_program_sees_virtual_ids_and_the_profile_keeps_the_real_one() {
    let job = Job::guest("hosts/leaks.c").arg("process");
    let run = job.rgrind(&["--hermetic"]);
    assert_eq!(run.stdout, "5000000\n4999999\n4999998\n4999997\n");
    let costs = run.costs();
    assert!(costs.header("pid").unwrap().parse::<u32>().unwrap() <= 1 << 22);
    assert_eq!(costs.header("Hermetic"), Some("yes"));

    let real = job.rgrind(&["--deterministic"]);
    assert_eq!(real.stdout.lines().next(), real.costs().header("pid"));
}

#[test]
fn the_host_has_a_fixed_name_and_version() {
    assert_eq!(Job::guest("hosts/leaks.c").arg("names").rgrind(&["--hermetic"]).stdout, "localhost 5.15.0\n");
}

#[test]
fn job_control_and_timeout_work() {
    let script = "set -m; sleep 100 & kill -STOP %1; kill -CONT %1; kill %1; wait $!; echo $?; \
        timeout 0.05 sleep 100; echo $?; (echo $BASHPID) | { read id; [ $id != $$ ] && echo differs; }";
    let job = Job::new("/bin/bash").args(["-c", script]);
    assert_eq!(job.rgrind(&["--hermetic"]).stdout, "143\n124\ndiffers\n");
}

#[track_caller]
fn assert_repeats(job: Job) {
    let path = format!("--env=PATH={}", std::env::var("PATH").unwrap());
    let job = job.env("PATH", std::env::var_os("PATH").unwrap()).limit(Duration::from_secs(400));
    let totals = [(); 3].map(|()| {
        let run = job.rgrind(&["--hermetic", "--dump-instr=no", &path]);
        run.assert_success();
        run.costs().total("Ir")
    });
    assert_eq!(totals, [totals[0]; 3]);
}

#[test]
#[ignore = "needs node"]
fn node_repeats() {
    assert_repeats(Job::new("node").arg(source("runtimes/hot.js")));
}

#[test]
#[ignore = "needs python3"]
fn python_with_multiprocessing_repeats() {
    assert_repeats(Job::new("/usr/bin/python3").arg("-B").arg(source("runtimes/workers.py")));
}

#[test]
#[ignore = "needs a JDK"]
fn java_repeats() {
    let job = Job::new("javac").args(["-d", "."]).arg(source("runtimes/Hot.java"));
    job.native().assert_success();
    assert_repeats(Job::new("java").args(["-Xmx64m", "-cp"]).arg(job.folder()).arg("Hot"));
}

#[test]
#[ignore = "needs make"]
fn gcc_under_parallel_make_repeats() {
    let job = Job::shell("rm -f *.o; exec make -sj2").file("Makefile", "all: a.o b.o\n");
    let job = job.file("a.c", "int a(void) { return 1; }").file("b.c", "int b(void) { return 2; }");
    job.native().assert_success();
    assert_repeats(job);
}

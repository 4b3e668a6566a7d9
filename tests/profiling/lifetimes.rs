//! Processes that are stopped, killed or not followed, and time that passes outside the tree.

use crate::spin;
use crate::support::{Job, is_alive};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use std::thread::sleep;
use std::time::Duration;

fn job(way: &str) -> Job {
    Job::guest("hosts/surroundings.c").arg(way)
}

#[test]
fn a_first_process_that_is_not_followed_is_waited_for() {
    let job = Job::new("env").args(["sh", "-c", "sleep 0.2; echo finished; exit 3"]);
    let run = job.rgrind(&["--tool=callgrind"]);
    assert_eq!((run.stdout.as_str(), run.status.code()), ("finished\n", Some(3)));
}

#[test]
fn a_script_with_a_fifo_ends_beside_a_busy_process() {
    let script = "mkfifo f; (while [ ! -e done ]; do :; done) & cat f & echo hello > f; : > done; wait";
    assert_eq!(Job::shell(script).rgrind(&[]).stdout, "hello\n");
}

#[test]
fn a_deadline_comes_although_an_outsider_keeps_ending_the_wait() {
    let job = job("deadline");
    let started = job.start(&[]);
    started.line_after("ready");
    let mut sent = 0;
    while is_alive(started.pid()) && started.try_send("\n") {
        sent += 1;
        assert!(sent < 400, "twenty seconds have passed, and the program's one second has not");
        sleep(Duration::from_millis(50));
    }
    let run = started.finish();
    run.assert_success();
    assert!(run.costs().header("Hazards").unwrap().contains("outside wait"));
}

#[test]
fn stopping_and_continuing_the_job_loses_nothing() {
    let job = job("family");
    let started = job.start(&[]);
    started.line_after("ready");
    for pause in (0..40).map(|round| Duration::from_micros(round % 8 * 500)) {
        killpg(started.pid(), Signal::SIGSTOP).unwrap();
        sleep(pause);
        killpg(started.pid(), Signal::SIGCONT).unwrap();
        sleep(pause);
    }
    let run = started.finish();
    run.assert_success();
    assert_eq!(run.costs().own("work", "Ir"), 3 * 30 * spin(100_000));
}

#[test]
fn a_child_that_is_killed_from_outside_is_reported() {
    let job = job("victim");
    let started = job.start(&[]);
    kill(Pid::from_raw(started.line_after("child ").parse().unwrap()), Signal::SIGKILL).unwrap();
    let run = started.finish();
    run.assert_success();
    assert!(run.stderr.contains("was killed by a SIGKILL from outside"), "{}", run.stderr);
    assert!(run.costs().header("Hazards").unwrap().contains("outside signal"));
    assert_eq!(run.costs().own("work", "Ir"), spin(1000));
}

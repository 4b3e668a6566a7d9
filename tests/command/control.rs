//! `rgrind control`, against a program that is blocked on its input.

use crate::support::{Job, Outcome, RGRIND, Started, wait_until};
use crate::{BAR, assert_has, names, steps};
use nix::sys::signal::Signal;
use std::os::unix::fs::PermissionsExt;
use tempfile::TempDir;

/// A folder of sockets that no other run shares.
struct Sockets(TempDir);

impl Sockets {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Starts the program, and returns its pid too.
    fn start(&self, options: &[&str]) -> (Job, Started, String) {
        let job = steps("lines").env("RGRIND_CONTROL_DIR", self.0.path());
        let started = job.start(options);
        let pid = started.line_after("pid ");
        (job, started, pid)
    }

    fn control(&self, words: &str) -> Outcome {
        Job::new(RGRIND).arg("control").args(words.split_whitespace()).env("RGRIND_CONTROL_DIR", self.0.path()).native()
    }
}

#[test]
fn shows_a_blocked_program() {
    let sockets = Sockets::new();
    let (_job, started, pid) = sockets.start(&[]);
    assert_has(&sockets.control("").stdout, &format!("PID {pid}: "));
    assert_has(&sockets.control(&started.pid().to_string()).stdout, "Instrumentation: on");
    wait_until("the read", || sockets.control(&format!("-b {pid}")).stdout.contains("fgets"));
    let shown = sockets.control(&format!("-b -e {pid}")).stdout;
    assert!(shown.lines().any(|line| line.contains("echo_lines()") && line.ends_with("steps.cpp:25)")), "{shown}");
    assert_has(&shown, "Ir ");
    assert_eq!(sockets.control("-z 1").status.code(), Some(1));

    let folder = sockets.0.path().join(&names(sockets.0.path())[0]);
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    started.finish().assert_success();
    assert!(names(sockets.0.path()).is_empty());
}

#[test]
fn dumps_and_zeroes() {
    for (order, calls) in [("--dump=label", &[4, 1][..]), ("-z", &[1])] {
        let sockets = Sockets::new();
        let (_job, started, pid) = sockets.start(&[]);
        sockets.control(&format!("{order} {pid}")).assert_success();
        started.send("\n");
        let parts = started.finish().parts();
        assert_eq!(parts.iter().map(|part| part.incoming(BAR, "calls")).collect::<Vec<_>>(), calls);
        assert_eq!(parts[0].header("Trigger").unwrap().contains("label"), order != "-z");
    }
}

#[test]
fn switches_instrumentation_on() {
    let sockets = Sockets::new();
    let (_job, started, _) = sockets.start(&["--instr-atstart=no"]);
    assert_has(&sockets.control("-s").stdout, "Instrumentation: off");
    sockets.control("-i on").assert_success();
    started.send("\n");
    assert_eq!(started.finish().costs().incoming(BAR, "calls"), 1);
}

#[test]
fn a_killed_run_leaves_no_entry() {
    let sockets = Sockets::new();
    let (_job, started, _) = sockets.start(&[]);
    started.signal(Signal::SIGKILL);
    started.finish();
    assert_eq!(sockets.control("").stdout, "Nothing is being profiled.\n");
    assert!(names(sockets.0.path()).is_empty());
}

#[test]
fn a_folder_that_others_can_enter_is_not_used() {
    let sockets = Sockets::new();
    let folder = sockets.0.path().join(format!("rgrind-control1-{}", nix::unistd::geteuid()));
    std::fs::create_dir(&folder).unwrap();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
    let (_job, started, _) = sockets.start(&["-v"]);
    assert!(names(&folder).is_empty());
    assert_has(&sockets.control("").stderr, "not a private folder");
    assert_has(&started.finish().stderr, "not a private folder");
}

//! However a run ends, the profile is complete, the status is the program's, and no process stays behind.

use crate::spin;
use crate::support::{Job, Profiled, Started, each, guest, is_alive, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::os::unix::process::ExitStatusExt;

fn job(way: &str) -> Job {
    Job::guest("endings.c").arg(way)
}

fn announced(started: &Started, prefix: &str) -> Pid {
    Pid::from_raw(started.line_after(prefix).parse().unwrap())
}

#[track_caller]
fn assert_complete(run: &Profiled, signal: Signal) {
    assert_eq!(run.status.signal(), Some(signal as i32), "{}: {}", run.status, run.stderr);
    assert_eq!(run.costs().arc("main", "work", "Ir"), spin(123_456));
}

#[test]
fn the_program_ends_abruptly() {
    each(["exit", "fault", "abort", "kill"].map(|way| (way.to_owned(), job(way))), |job| {
        let run = job.rgrind(&["--tool=cachesim"]);
        run.assert_like(&job.native());
        assert_eq!(run.costs().arc("main", "work", "Ir"), spin(123_456));
    });
}

#[test]
fn the_program_is_killed_from_outside() {
    for way in ["block", "compute"] {
        let job = job(way);
        let started = job.start(&[]);
        kill(announced(&started, "pid "), Signal::SIGKILL).unwrap();
        assert_complete(&started.finish(), Signal::SIGKILL);
    }
}

#[test]
fn a_signal_to_rgrind_reaches_the_program() {
    for way in ["block", "compute"] {
        for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP] {
            let job = job(way).under([guest("machine/confine.c"), "default-signals".into()]);
            let started = job.start(&[]);
            announced(&started, "pid ");
            started.signal(signal);
            assert_complete(&started.finish(), signal);
        }
    }
}

#[test]
fn killing_rgrind_leaves_no_process_behind() {
    let job = job("family");
    let started = job.start(&[]);
    let family = ["pid ", "child "].map(|prefix| announced(&started, prefix));
    started.signal(Signal::SIGKILL);
    wait_until("the processes' end", || !family.into_iter().any(is_alive));
}

#[test]
#[ignore = "needs user namespaces, to mount a tiny file system"]
fn a_full_disk_is_an_error_and_leaves_no_partial_file() {
    let script = "mkdir disk && mount -t tmpfs -o size=4k tmpfs disk && { \"$@\"; echo status $?; ls -A disk; }";
    let run = Job::new("/bin/true")
        .env("TMPDIR", ".")
        .under(["unshare", "-Urm", "sh", "-c", script, "sh"])
        .rgrind(&["-q", "-o", "disk/out"]);
    assert_eq!(run.stdout, "status 1\n", "{}", run.stderr);
    assert!(run.stderr.contains("disk/out") && run.stderr.contains("No space left"), "{}", run.stderr);
}

#[test]
fn a_host_that_refuses_ptrace_gets_a_message() {
    let run = job("exit").under([guest("machine/confine.c"), "no-ptrace".into()]).rgrind(&[]);
    assert!(run.status.code().is_some_and(|code| code != 0 && code != 42), "{}", run.status);
    assert!(run.stderr.contains("ptrace") && !run.stderr.contains("panicked"), "{}", run.stderr);
    assert!(run.files().is_empty());
}

/// The program may survive, or die of its own damage with a profile, or rgrind may give up with a message.
#[test]
fn damage_to_the_shared_memory_never_crashes_rgrind() {
    let writes = (0..12).map(|seed| format!("write {seed}"));
    let ways = writes.chain(["unmap", "protect", "replace"].map(String::from));
    each(ways.map(|way| (way.clone(), way)), |way| {
        let run = Job::guest("scribble.c").args(way.split(' ')).rgrind(&["-q", "--tool=cachesim"]);
        assert!(!run.stderr.contains("panicked"), "{}", run.stderr);
        if run.status.success() {
            assert_eq!((run.stdout.as_str(), run.costs().own("work", "Ir")), ("passed\n", 2 * spin(100_000)));
        } else {
            assert!(run.stderr.contains("memory"), "{} without a cause: {}", run.status, run.stderr);
        }
    });
}

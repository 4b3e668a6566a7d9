//! What the program is given, and how rgrind ends.

use crate::support::{Job, RGRIND};
use crate::{assert_has, names, run, script, steps};
use std::os::unix::process::ExitStatusExt;

#[test]
fn refusals_are_one_line_and_leave_nothing_behind() {
    let echo = || Job::new("echo").arg("ran");
    for (job, options, status, cause) in [
        (Job::new("no-such-program"), "", 127, "command not found"),
        (Job::new("data").file("data", ""), "", 127, "write ./data"),
        (Job::new("./data").file("data", ""), "", 126, "chmod +x"),
        (echo(), "--no-such-option", 1, "unknown option '--no-such-option'"),
        (echo(), "--LL=1M,7,64", 1, "power of two"),
        (echo(), "--tool=memcheck", 1, "run Valgrind itself"),
        (echo(), "-o missing/out", 1, "create the folder"),
        (echo(), "-o .", 1, "not a folder"),
        (echo(), "-o %q{UNSET}", 1, "UNSET is not set"),
        (echo(), "--log-file=missing/log.%p", 1, "create the folder"),
        (echo(), "--log-fd=9", 1, "not open"),
    ] {
        let before = names(job.folder());
        let outcome = run(&job, options);
        assert_has(&outcome.stderr, cause);
        assert_eq!((outcome.status.code(), outcome.stderr.lines().count(), &*outcome.stdout), (Some(status), 1, ""));
        assert_eq!(names(job.folder()), before);
    }
}

#[test]
fn rgrind_ends_as_the_program_did() {
    assert_eq!(Job::shell("exit 42").rgrind(&["--error-exitcode=1"]).status.code(), Some(42));
    let aborted = steps("abort").rgrind(&[]);
    assert_eq!((aborted.status.signal(), aborted.status.core_dumped()), (Some(libc::SIGABRT), false));
    assert!(aborted.costs().own("main", "Ir") > 0);
}

#[test]
fn a_program_named_like_a_command_follows_two_dashes() {
    let job = Job::new("stat").args(["--format=%F", "/"]);
    assert_eq!(run(&job, "--").stdout, "directory\n");
    assert!(names(job.folder())[0].starts_with("callgrind.out."));
}

#[test]
fn text_without_an_interpreter_goes_to_the_shell() {
    let outcome = script("echo 'echo $0 $1' > text; chmod +x text; rgrind -q ./text word").native();
    assert_eq!(outcome.stdout, "./text word\n", "{}", outcome.stderr);
}

#[test]
fn the_program_gets_no_descriptor_or_variable_of_rgrinds() {
    for job in [Job::new("ls").arg("/proc/self/fd"), Job::new("env")] {
        job.rgrind(&["--log-file=log"]).assert_like(&job.native());
    }
    let clean =
        Job::new("env").env("KEPT", "1").env("LOST", "2").rgrind(&["--clean-env", "--env", "KEPT", "--env=A=b"]);
    assert_eq!(clean.stdout, "PATH=/usr/local/bin:/usr/bin:/bin\nLC_ALL=C\nTZ=UTC0\nKEPT=1\nA=b\n");
}

#[test]
fn children_can_be_left_out() {
    let job = Job::shell("/bin/echo one; /usr/bin/printf two; :");
    let followed = |options: &[&str]| {
        let run = job.rgrind(options);
        assert_eq!(run.stdout, "one\ntwo");
        let commands: Vec<_> = run.parts().iter().map(|part| part.header("cmd").unwrap().trim().to_owned()).collect();
        ["/bin/echo", "/usr/bin/printf"].map(|program| commands.iter().any(|command| command.starts_with(program)))
    };
    assert_eq!(followed(&[]), [true, true]);
    assert_eq!(followed(&["--tool=callgrind"]), [false, false]);
    assert_eq!(followed(&["--trace-children-skip=x,*/ech?"]), [false, true]);
    assert_eq!(followed(&["--trace-children-skip-by-arg=t*"]), [true, false]);
}

#[test]
fn a_link_named_valgrind_reads_valgrinds_variable() {
    let job = steps("").env("VALGRIND_OPTS", "--tool=callgrind --branch-sim=yes");
    let link = job.folder().join("valgrind");
    std::os::unix::fs::symlink(RGRIND, &link).unwrap();
    assert!(job.profile(&link, &[]).costs().total("Bc") > 0);
    assert_eq!(job.rgrind(&[]).costs().total("Bc"), 0);
    assert!(Job::new(link).arg("--version").native().stdout.starts_with("valgrind-3."));
}

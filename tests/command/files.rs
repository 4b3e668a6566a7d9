//! The names of profiles, and what happens when they cannot be written.

use crate::support::{Costs, Job};
use crate::{BAR, assert_has, names, run, script, steps};
use std::fs;
use std::os::unix::fs::PermissionsExt;

fn written(arguments: &str, options: &str) -> (Job, Vec<String>) {
    let job = steps(arguments).env("TAG", "x");
    run(&job, options).assert_success();
    let names = names(job.folder());
    (job, names)
}

#[test]
fn the_default_name_has_the_pid_and_the_file_is_private() {
    for (options, stem) in [("", "callgrind"), ("--tool=cachegrind", "cachegrind")] {
        let job = Job::shell("cd /; echo $$");
        let name = format!("{stem}.out.{}", run(&job, options).stdout.trim());
        assert_eq!(job.folder().join(&name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(names(job.folder()), [name]);
    }
}

#[test]
fn parts_and_threads_are_named_as_callgrind_names_them() {
    assert_eq!(written("", "-o o --dump-before=Foo::bar").1, ["o", "o.1", "o.2", "o.3"]);
    let (job, names) = written("thread", "-o o --separate-threads --dump-before=main");
    assert_eq!(names, ["o", "o-01", "o-02", "o.1-01"]);
    assert_eq!(fs::read(job.folder().join("o")).unwrap(), b"");
    assert_eq!(written("fork", "-o %q{TAG}%%%n").1, ["x%1", "x%2"]);
}

#[test]
fn combined_parts_share_a_file_and_add_up() {
    let (job, names) = written("", "-o o --dump-after=Foo::bar --combine-dumps");
    assert_eq!(names, ["o"]);
    let combined = Costs::read([job.folder().join("o")]);
    assert_eq!(combined.headers.iter().filter(|(key, _)| key == "part").count(), 4);
    assert_eq!(combined.own(BAR, "Ir"), job.rgrind(&[]).costs().own(BAR, "Ir"));
}

#[test]
fn processes_never_overwrite_each_other() {
    let (job, names) = written("fork", "-o o");
    let [parent, child] = [0, 1].map(|index| Costs::read([job.folder().join(&names[index])]));
    assert_eq!(names, ["o".to_owned(), format!("o.pid{}", child.header("pid").unwrap())]);
    assert_eq!([parent, child].map(|costs| costs.incoming(BAR, "calls")), [3, 1]);
}

#[test]
fn the_part_before_an_exec_shares_the_last_command() {
    let parts = Job::shell("exec /bin/true").rgrind(&[]).parts();
    assert_eq!(parts.iter().map(|part| part.header("cmd").unwrap().trim()).collect::<Vec<_>>(), ["/bin/true"; 2]);
    assert_eq!(parts[0].header("Program"), Some("/bin/sh -c exec /bin/true"));
}

#[test]
fn devices_and_own_links_are_written_through() {
    let job = script("touch real; ln -s real link; rgrind -q -o link ./prog; rgrind -q -o /dev/stdout echo first");
    let outcome = job.native();
    assert!(outcome.stdout.starts_with("first\n# callgrind format\n"), "{outcome:?}");
    assert!(job.folder().join("link").is_symlink() && Costs::read([job.folder().join("real")]).total("Ir") > 0);
}

#[test]
fn a_full_disk_is_an_error_and_the_profile_is_saved_elsewhere() {
    let job = script("TMPDIR=$PWD rgrind -q -o /dev/full ./prog");
    let outcome = job.native();
    assert_eq!(outcome.status.code(), Some(1));
    assert_has(&outcome.stderr, "free some space");
    let saved = names(job.folder()).pop().unwrap();
    assert_has(&outcome.stderr, &saved);
    assert_eq!(Costs::read([job.folder().join(saved)]).incoming(BAR, "calls"), 3);
}

#[test]
fn a_part_left_by_an_earlier_run_is_pointed_out() {
    assert_has(&run(&steps("").file("o.1", "old"), "-q -o o").stderr, "o.1 is left from an earlier run");
}

//! Each process of a tree gets its own costs.

use crate::spin;
use crate::support::{Costs, Job, Profiled, guest};
use std::collections::BTreeSet;

const PARENT: [u64; 4] = [spin(1000), 0, 0, spin(3000)];
const CHILD: [u64; 4] = [0, spin(2000), 0, 0];
const REPLACED: [u64; 4] = [0, 0, spin(4000), 0];

fn run(method: &str, execs: bool, options: &[&str]) -> Profiled {
    let program = guest("processes/family.c");
    let job = Job::new(&program).arg(method);
    let job = if execs { job.arg(program).arg("replaced") } else { job };
    let run = job.rgrind(options);
    run.assert_like(&job.native());
    run
}

/// The cost of each stage of the program in each part that has any, in descending order.
fn stages(run: &Profiled) -> Vec<[u64; 4]> {
    let stages =
        |part: &Costs| ["before_child", "in_child", "after_exec", "after_child"].map(|name| part.own(name, "Ir"));
    let mut parts: Vec<_> = run.parts().iter().map(stages).filter(|stages| *stages != [0; 4]).collect();
    parts.sort_by(|a, b| b.cmp(a));
    parts
}

fn process_count(run: &Profiled) -> usize {
    run.parts().iter().map(|part| part.header("pid").unwrap().to_owned()).collect::<BTreeSet<_>>().len()
}

#[test]
fn a_child_does_not_repeat_its_parents_costs() {
    for method in ["fork", "vfork"] {
        assert_eq!(stages(&run(method, false, &[])), [PARENT, CHILD], "{method}");
    }
}

#[test]
fn cost_before_an_exec_is_kept_as_a_part() {
    for method in ["fork", "vfork"] {
        let run = run(method, true, &[]);
        assert_eq!((stages(&run), process_count(&run)), (vec![PARENT, CHILD, REPLACED], 2), "{method}");
    }
    assert_eq!(stages(&run("spawn", true, &[])), [PARENT, REPLACED]);
}

#[test]
fn the_summary_totals_the_tree() {
    let run = run("fork", true, &[]);
    let total = run.costs().total("Ir").to_string();
    assert!(run.stderr.replace(',', "").split_whitespace().any(|word| word == total), "{total} in {}", run.stderr);
}

#[test]
fn programs_that_are_not_followed_still_run() {
    for option in ["--trace-children=no", "--trace-children-skip=*/family", "--trace-children-skip-by-arg=repl?ced"] {
        assert_eq!(stages(&run("fork", true, &[option])), [PARENT, CHILD], "{option}");
    }
    assert_eq!(stages(&run("fork", true, &["--trace-children-skip=*/other"])), [PARENT, CHILD, REPLACED]);
}

#[test]
fn a_pipeline_gives_a_file_for_each_process() {
    let job = Job::shell("seq 50000 | sort -r | uniq | head -n 3; yes | head -n 1; exit 9");
    let run = job.rgrind(&[]);
    run.assert_like(&job.native());
    assert_eq!(process_count(&run), 7);
}

#[test]
fn a_daemon_is_profiled_after_its_parent_has_ended() {
    let job = Job::guest("processes/daemon.c");
    let run = job.rgrind(&[]);
    assert_eq!(run.status.code(), Some(2));
    assert!(job.folder().join("done").exists());
    assert_eq!(run.costs().own("in_daemon", "Ir"), spin(1000));
}

#[test]
#[ignore = "needs a kernel that runs 32-bit programs"]
fn a_32_bit_child_runs_unprofiled_with_a_warning() {
    let run = Job::guest("processes/family.c").arg("fork").arg(guest("processes/i386.S")).rgrind(&["-q"]);
    assert_eq!((run.stdout.as_str(), stages(&run)), ("32\n", vec![PARENT, CHILD]));
    assert!(run.stderr.contains("32-bit"), "{}", run.stderr);
}

#[test]
fn standard_input_and_error_are_the_programs() {
    let job = Job::shell("read line; echo \"got $line\"; echo complaint >&2; cat");
    let started = job.start(&["-q"]);
    started.send("one\n");
    assert_eq!(started.line_after("got "), "one");
    started.send("two\n");
    let run = started.finish();
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("got one\ntwo\n", "complaint\n"));
}

#[test]
fn the_program_inherits_no_descriptor_mask_or_disposition_of_rgrinds() {
    let job = Job::shell("ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status");
    let native = job.native();
    job.rgrind(&[]).assert_like(&native);
    job.rgrind(&["--trace-children=no"]).assert_like(&native);
}

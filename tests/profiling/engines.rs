//! Both engines give the same profile, and simulating more events changes no instruction count.
//!
//! A new case is a file in `tests/guests/engines`. Stepping is slow, so it should be static and short.

use crate::support::{Job, build, each, each_guest, guest_with};

fn assert_agreement(job: &Job) {
    let run = |options: &[&str]| job.rgrind(&[&["--deterministic"], options].concat());
    let simulated = |engine| run(&["--tool=cachesim", "--branch-sim=yes", engine]);
    let (step, translate, plain) = (simulated("--engine=step"), simulated("--engine=translate"), run(&[]));
    assert!(!step.stdout.is_empty() && !step.stdout.contains("FAILED"), "{}{}", step.stdout, step.stderr);
    translate.assert_like(&step);
    plain.assert_like(&step);
    translate.costs().assert_same(&step.costs(), "translate and step");
    plain.costs().assert_same_instructions(&translate.costs(), "without and with caches");
}

#[test]
fn threads_timers_and_processes() {
    each_guest("engines", |source| assert_agreement(&Job::new(build(source))));
}

#[test]
fn faults_and_changing_code() {
    let names = [
        "sig_segv_context",
        "sig_fpe_ill_trap",
        "sig_wild_jumps",
        "sig_restarted_instructions",
        "sig_death_thread_fault",
        "jit_patched_text",
        "cpu_avx2_gather_mask",
    ];
    each(names.map(|name| (name.to_owned(), name)), |name| {
        assert_agreement(&Job::new(guest_with(&format!("compat/{name}.c"), &["-static"])));
    });
}

#[test]
fn calls_through_linker_stubs_that_are_bound_on_first_use() {
    let job = Job::new("/bin/echo").arg("hello");
    let options =
        ["--deterministic", "--tool=cachesim", "--branch-sim=yes", "--collect-jumps=yes", "--separate-callers=1"];
    let [step, translate] =
        ["--engine=step", "--engine=translate"].map(|it| job.rgrind(&[&options[..], &[it]].concat()));
    translate.costs().assert_same(&step.costs(), "translate and step");
}

#[test]
fn a_contended_queue() {
    assert_agreement(&Job::new(guest_with("work/queue.c", &["-static"])).arg("100"));
}

#[test]
fn a_gather_that_faults_half_way_counts_once_with_all_its_lanes() {
    let job = Job::new(guest_with("split_gather.c", &[]));
    for engine in ["--engine=step", "--engine=translate"] {
        let run = job.rgrind(&["--tool=cachesim", engine]);
        run.assert_success();
        // Twice over: three instructions, eight lanes and a return address.
        assert_eq!(["Ir", "Dr"].map(|event| run.costs().own("gather", event)), [6, 18], "{engine}");
    }
}

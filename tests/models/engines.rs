//! No model depends on the engine, on the copy of the inner loop, or on the other models.

use crate::support::{Job, build, each, each_guest, guest_with};

const ALL: [&str; 5] = ["--deterministic", "--cycle-sim", "--heap", "--page-sim", "--sharing"];

fn assert_engines_agree(job: &Job, options: &[&str]) {
    let [step, translate] = ["--engine=step", "--engine=translate"].map(|it| job.rgrind(&[options, &[it]].concat()));
    translate.assert_like(&step);
    translate.costs().assert_same(&step.costs(), &format!("translate and step under {options:?}"));
}

#[test]
fn with_threads_timers_and_processes() {
    each_guest("engines", |source| assert_engines_agree(&Job::new(build(source)), &ALL));
}

#[test]
fn with_allocations_faults_vectors_and_changing_code() {
    let names =
        ["compat/sig_segv_context.c", "compat/jit_patched_text.c", "compat/cpu_avx2_gather_mask.c", "memory/blocks.c"];
    each(names.map(|name| (name.to_owned(), name)), |name| {
        assert_engines_agree(&Job::new(guest_with(name, &["-static", "-DCHURN=50"])), &ALL);
    });
}

#[test]
fn in_the_loops_for_the_heap_and_for_cycles() {
    let job = Job::new(guest_with("memory/bookkeeper.c", &["-static"])).args(["5", "300"]);
    ["--heap", "--cycle-sim"].into_iter().for_each(|option| assert_engines_agree(&job, &["--deterministic", option]));
}

#[test]
fn each_event_keeps_its_value_beside_the_others() {
    let job = Job::guest("work/collections.rs").arg("3000");
    let run = |options: &[&str]| job.rgrind(&[&["--deterministic"], options].concat()).costs();
    // A timeline has records counted by the instruction.
    let options = ["--cycle-sim", "--heap", "--page-sim", "--tool=cachesim", "--branch-sim"];
    let together = run(&[&options[..], &["--timeline=1000"]].concat());
    for option in options {
        let alone = run(&[option]);
        for (place, counts) in &alone.instructions {
            for (event, &count) in &counts.0 {
                assert_eq!(together.instructions[place].get(event), count, "{event} at {place:x?}");
            }
        }
    }
}

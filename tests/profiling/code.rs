//! Generated code, and stacks that are switched.

use crate::spin;
use crate::support::Job;

#[test]
fn a_perf_map_names_generated_code() {
    let run = Job::guest("generated_code.c").arg("named").rgrind(&[]);
    run.assert_success();
    std::fs::remove_file(run.stdout.trim()).unwrap();
    let costs = run.costs();
    for (name, calls) in [("JS:compiled 0", 10), ("JS:compiled 1", 11)] {
        assert_eq!((costs.incoming(name, "calls"), costs.own(name, "Ir")), (calls, 2 * calls), "{name}");
    }
}

/// With caches, each instruction's translation takes tens of bytes.
#[test]
fn a_full_code_cache_loses_nothing() {
    const INSTRUCTIONS: u64 = 3_000_000;
    let job = Job::guest("generated_code.c").arg("much").arg(INSTRUCTIONS.to_string());
    let run = job.rgrind(&["--tool=cachesim", "--dump-instr=no"]);
    run.assert_like(&job.native());
    let costs = run.costs();
    let code = costs.functions.values().max_by_key(|counts| counts.get("Dw")).unwrap();
    assert_eq!(["Ir", "Dw", "Dr"].map(|event| code.get(event)), [2 * INSTRUCTIONS + 2, 2 * INSTRUCTIONS, 2]);
}

#[test]
fn coroutines_keep_their_own_call_stacks() {
    let costs = Job::guest("coroutines.c").arg("500").rgrind(&[]).costs();
    for (caller, callee, rounds) in [("first", "in_first", 10), ("second", "in_second", 20), ("main", "in_main", 30)] {
        let found = ["calls", "Ir"].map(|event| costs.arc(caller, callee, event));
        assert_eq!(found, [500, 500 * spin(rounds)], "{caller}");
    }
}

#[test]
fn recursion_a_million_frames_deep() {
    let costs = Job::guest("recursion.c").arg("1000000").rgrind(&[]).costs();
    assert_eq!(costs.incoming("descend", "calls") + costs.incoming("descend'2", "calls"), 1_000_000);
    assert_eq!(costs.incoming("descend", "Ir"), costs.own("descend", "Ir") + costs.own("descend'2", "Ir"));
}

//! `--cycle-sim`.

use crate::support::{Costs, Desk, Job, each};

const PARTS: [&str; 5] = ["CyIssue", "CyChain", "CyMemory", "CyBranch", "CyFetch"];

#[test]
fn the_slow_way_of_each_job_costs_more_for_the_right_reason() {
    let jobs = [
        ("polynomial", "CyChain"),
        ("reciprocal", "CyChain"),
        ("dispatch", "CyBranch"),
        ("lookups", "CyMemory"),
        ("histogram", "CyChain"),
        ("forwarding", "CyChain"),
        ("bits", "CyChain"),
        ("fields", "CyMemory"),
    ];
    each(jobs.map(|job| (job.0.to_owned(), job)), |(name, reason)| {
        let run = |way| {
            Job::guest("cycles/pairs.c").args([name, way, "16"]).rgrind(&["--tool=cycles", "--collect-in=measured"])
        };
        let [slow, fast] = ["a", "b"].map(|way| run(way).costs());
        let growth = |event: &&str| slow.total(event) as i64 - fast.total(event) as i64;
        assert!(slow.total("Cy") > fast.total("Cy") * 5 / 4, "{:?} {:?}", slow.totals, fast.totals);
        assert_eq!(PARTS.into_iter().max_by_key(growth), Some(reason), "{:?} {:?}", slow.totals, fast.totals);
    });
}

#[test]
fn the_parts_add_up_for_every_instruction_and_call() {
    let job = Job::guest("work/collections.rs").arg("3000");
    let costs: Costs = job.rgrind(&["--tool=cycles", "--deterministic", "--dump-after=main"]).costs();
    for counts in costs.instructions.values().chain(costs.arcs.values()) {
        assert_eq!(counts.get("Cy"), PARTS.iter().map(|part| counts.get(part)).sum::<u64>());
    }
    assert!(PARTS.iter().all(|part| costs.total(part) > 0));
    let inside = job.rgrind(&["--tool=cycles", "--deterministic", "--collect-in=collections::main"]).costs();
    assert_eq!(inside.total("Cy"), costs.incoming("collections::main", "Cy"));
}

#[test]
fn a_baseline_of_another_model_disturbs_only_limits_on_cycles() {
    let desk = Desk::with_example("cycles");
    desk.ok("rgrind check --update; grep -q Skylake rgrind-baselines/*; sed -i 's/1 (Skylake)/0 (Older)/' rgrind-baselines/*");
    desk.sh("rgrind check").expect(2, &["0 (Older)", "1 (Skylake)"]);
    desk.write("rgrind.toml", desk.read("rgrind.toml").replace(", Cy = \"2%\" }", " }\noptions = ['--cycle-sim']"));
    desk.sh("rgrind check").expect(0, &["1 passed"]);
}

#[test]
fn diff_and_stat_show_the_parts() {
    let desk = Desk::with_example("cycles");
    let profile = |name| format!("cc -O2 -g checksum.c; rgrind -q --tool=cycles -o {name} ./a.out");
    desk.ok(&format!("{}; sed -i 's/% MODULUS/% modulus/' checksum.c; {}", profile("old"), profile("new")));
    desk.sh("rgrind diff old new --limit Cy=2%").expect(1, &["CyChain +", "checksum.c:9"]);
    desk.sh("rgrind stat --cycle-sim ./a.out").expect(0, &PARTS);
}

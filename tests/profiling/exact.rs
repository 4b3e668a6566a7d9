//! Assembly programs have the cost that their source implies, for every function and call.
//!
//! A new case is a file in `tests/guests/exact`, with its rows in the two tables there.

use crate::support::{Job, build, each_guest, source, table};

const OPTIONS: [&str; 4] = ["--tool=callgrind", "--cache-sim=yes", "--branch-sim=yes", "--separate-recs=1"];

fn check(engine: &str) {
    let [functions, calls] = ["exact/expected.tsv", "exact/calls.tsv"].map(|name| table(&source(name)));
    each_guest("exact", |path| {
        let run = Job::new(build(path)).rgrind(&[&OPTIONS[..], &[engine, "--show-below-main=yes"]].concat());
        run.assert_success();
        let (costs, program) = (run.costs(), path.file_stem().unwrap().to_str().unwrap());
        assert!(functions.iter().any(|row| row["program"] == program), "expected.tsv has no row for it");
        for row in functions.iter().filter(|row| row["program"] == program) {
            let function = &row["function"];
            for (event, count) in row.iter().filter_map(|(event, cell)| Some((event, cell.parse::<u64>().ok()?))) {
                assert_eq!(costs.own(function, event), count, "{event} of {function}");
            }
        }
        for row in calls.iter().filter(|row| row["program"] == program) {
            let (caller, callee) = (&row["caller"], &row["callee"]);
            let expected = ["calls", "inclusive_Ir"].map(|column| row[column].parse::<u64>().unwrap());
            let found = ["calls", "Ir"].map(|event| costs.arc(caller, callee, event));
            assert_eq!(found, expected, "calls and Ir from {caller} to {callee}");
        }
    });
}

#[test]
fn translated() {
    check("--engine=translate");
}

#[test]
fn stepped() {
    check("--engine=step");
}

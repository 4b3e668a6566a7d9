//! Runs of several processes.

use crate::Desk;

/// A shell that starts `sort` itself, and `wc` through a second shell, after a run of something else.
fn desk() -> (Desk, String) {
    let desk = Desk::new();
    desk.ok("rgrind -q sh -c 'true | true'; seq 3000 >numbers");
    let log =
        desk.sh("rgrind sh -c 'sort numbers; sh -c \"wc numbers; true\"; true'").expect(0, &["Totals of 4"]).stderr;
    (desk, log)
}

fn after<'a>(log: &'a str, label: &str) -> &'a str {
    log.split_once(label).unwrap().1.lines().next().unwrap().split(" (").next().unwrap().trim()
}

#[test]
fn a_folder_stands_for_the_whole_newest_run_and_a_file_says_what_it_leaves_out() {
    let (desk, log) = desk();
    let (total, root) = (after(&log, "Collected :").parse::<u64>().unwrap(), after(&log, "Profile:"));
    assert_eq!(log.split_once("Costliest functions:").unwrap().1.matches('%').count(), 3, "{log}");
    assert_eq!(desk.json("rgrind report")["totals"]["Ir"], total);
    assert_eq!(desk.json(&format!("cd /; rgrind report --children '{root}'"))["totals"]["Ir"], total);
    desk.sh(&format!("rgrind report '{root}'")).expect(0, &["the run has 3 more process(es)", "--children adds them"]);
    desk.sh(&format!("rgrind diff '{root}' '{root}'")).expect(0, &["3 more process(es)"]);
    assert_eq!(desk.json(&format!("rgrind diff --children '{root}' ."))["totals"][0]["old"], total);
    let stacks = desk.ok(&format!("rgrind export --children --format=folded '{root}'"));
    assert_eq!(stacks.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum::<u64>(), total);
}

#[test]
fn processes_are_shown_below_their_parents() {
    let report = desk().0.json("rgrind report --processes");
    let rows = report["processes"].as_array().unwrap();
    let outline: Vec<_> =
        rows.iter().map(|row| (row["depth"].as_u64().unwrap(), &row["command"].as_str().unwrap()[..2])).collect();
    assert_eq!(outline, [(0, "sh"), (1, "so"), (1, "sh"), (2, "wc")]);
    assert_eq!((&rows[0]["inclusive"]["Ir"], &rows[3]["parent"]), (&report["totals"]["Ir"], &rows[2]["pid"]));
}

//! Files as other tools really write them.

use crate::{Desk, row};

fn desk() -> Desk {
    let desk = Desk::new();
    desk.ok(&format!("cp '{}'/tests/reports/profiles/*.out .", env!("CARGO_MANIFEST_DIR")));
    desk
}

#[test]
fn each_is_read_with_a_warning_where_something_is_in_doubt() {
    let desk = desk();
    for (file, total, warning) in [
        ("no-final-newline.out", "Total Ticks: 12", None),
        ("negative-memory.out", "Total Time: 40", Some("negative counts")),
        ("unnamed-callee.out", "Total Ticks: 7", Some("never gives")),
        ("writer-killed.out", "Total Time_(10ns): 900", Some("it may be cut short")),
    ] {
        let warnings = desk.sh(&format!("rgrind report {file}")).expect(0, &[total]).stderr;
        assert!(warning.map_or(warnings.is_empty(), |it| warnings.contains(it)), "{file}: {warnings}");
    }
}

#[test]
fn a_file_that_may_be_cut_short_passes_no_limit() {
    let desk = desk();
    desk.write("half-a-line", desk.read("writer-killed.out") + "fl=(1)\nfn=(2) next\n3 4")
        .write("no-end", "events: Ir\nfn=f\n1 2");
    desk.sh("rgrind report half-a-line").expect(0, &["Total Time_(10ns): 900"]);
    for (file, event) in [("writer-killed.out", "Time_(10ns)"), ("half-a-line", "Time_(10ns)"), ("no-end", "Ir")] {
        desk.sh(&format!("rgrind diff {file} {file}")).expect(0, &["may be cut short"]);
        desk.sh(&format!("rgrind diff {file} {file} --limit '{event}=1%'"))
            .expect(2, &["cannot be held against a limit"]);
    }
}

#[test]
fn a_callee_is_found_without_its_file_or_before_its_name() {
    let old_xdebug = "version: 0.9.6\ncmd: /a.php\nevents: Time\nfl=/b.php\nfn=f\n1 30\nfl=/a.php\nfn=g\nsummary: 40\n0 10\ncfn=f\ncalls=1 0 0\n4 30\n";
    let named_late =
        "events: Time\nfl=(1) a\nfn=(1) g\nrec=0\n1 10\ncfl=(2)\ncfn=(2)\nrcalls=1 0\n4 30\nfl=(2) b\nfn=(2) f\n1 30\n";
    for text in [old_xdebug, named_late] {
        let report = Desk::new().write("out", text).json("rgrind report out");
        assert_eq!(
            (report["functions"].as_array().unwrap().len(), &row(&report["functions"], "f")["calls"]),
            (2, &1.into())
        );
        assert_eq!(report["warnings"].as_array().unwrap().len(), 0);
    }
}

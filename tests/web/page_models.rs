//! The views of the heap, of sharing and of cycles, and DHAT's own viewer.

use crate::browser::Browser;
use crate::fixture::{Bench, function, items, number, row};
use crate::support::guest;

#[test]
#[ignore = "needs chromium"]
fn live_bytes_and_allocation_stacks() {
    let bench = Bench::with_guest("memory/blocks.c", &["--heap"]);
    let mut page = bench.page();
    page.click("#tab-heap");
    assert!(page.text("#plots").contains("at most 214,800"));
    let (rows, report) = (page.all_rows("allocations"), bench.report(&[]));
    for event in ["Allocs", "AllocBytes", "PeakBytes", "EndBytes"] {
        assert_eq!(rows.iter().map(|row| number(&row[event])).sum::<i64>(), report["totals"][event]);
    }
    page.click_on("#allocations .rows .row", "climb");
    assert_eq!(page.rows("allocation-stack")[1]["name"], "main");
    page.screenshot("heap");
}

#[test]
#[ignore = "needs chromium"]
fn shared_lines_and_their_users() {
    let bench = Bench::with_guest("memory/tally.c", &["--sharing"]);
    let (mut page, report) = (bench.page(), bench.report(&["--sharing", "--top=1"]));
    page.click("#tab-sharing");
    assert!(page.rows("shared-lines")[0]["holds"].contains("slots"));
    let shown = page.rows("line-users");
    for user in items(&report, "sharing") {
        assert_eq!(number(&row(&shown, "thread", &user["thread"].to_string())["False"]), user["self"]["FalseShare"]);
    }
    page.screenshot("sharing");
}

#[test]
#[ignore = "needs chromium"]
fn cycles_come_with_their_reason() {
    let bench = Bench::with_shop(&["--tool=cycles"]);
    let (mut page, report) = (bench.page(), bench.report(&[]));
    assert_eq!(number(&page.text("#status b")), report["totals"]["Cy"]);
    let first = page.rows("flat").remove(0);
    let own = &function(&report, &first["name"])["self"];
    let parts = ["CyIssue", "CyChain", "CyMemory", "CyBranch", "CyFetch"];
    let reason = parts.into_iter().max_by_key(|part| own[part].as_u64()).unwrap();
    assert!(first.values().any(|cell| cell.contains(&reason[2..])), "{first:?}");
    page.click("#tab-source");
    page.screenshot("estimated-cycles");
}

#[test]
#[ignore = "needs chromium and valgrind"]
fn dhats_viewer_opens_our_file() {
    let bench = Bench::new();
    bench.rgrind(&["--tool=dhat", "--dhat-out-file=out", guest("memory/blocks.c").to_str().unwrap()]);
    let script = std::fs::read_to_string("/usr/libexec/valgrind/dh_view.js").unwrap();
    bench.write(
        "viewer.html",
        format!("<meta charset=utf-8><script>{script}</script><body onload='onLoad()'><p id=status>"),
    );
    let mut viewer = Browser::open(&bench.path("viewer.html"));
    viewer.eval(&format!("gData = {}; buildTree(); displayTree(); 0", bench.read("out")));
    let text = viewer.text("body");
    assert!(text.contains("635,990 bytes") && text.contains("churn (blocks.c:"), "{text}");
}

//! The page against the terminal, where recursion, derived events, threads and processes make that hard.

use crate::browser::Browser;
use crate::fixture::{AUDIT, Bench, items, number, row};
use crate::support::{RGRIND, source};

fn share(text: &str) -> f64 {
    text.trim_matches(['≤', '%']).parse().unwrap_or(0.0)
}

#[test]
#[ignore = "needs chromium"]
fn recursion() {
    let bench = Bench::with_guest("names/recursion.c", &["--branch-sim"]);
    let mut page = bench.page();
    page.choose("even'2");
    let expected = bench.report(&["--callees=even'2"]);
    let expected = items(&expected, "callees").iter().find(|it| it["name"] == "odd'2").unwrap();
    let call = row(&page.rows("callees"), "name", "odd'2").clone();
    assert!(call["cost"].starts_with('≤') && number(&call["cost"]) == expected["inclusive"]["Ir"]);
    let terminal = bench.rgrind(&["report", "out", "--callees=even'2"]).stdout;
    assert!(terminal.lines().any(|line| line.contains("odd'2") && line.contains(&format!(" {} ", call["each"]))));
    for view in ["source", "assembly"] {
        page.click(&format!("#tab-{view}"));
        assert_eq!(page.texts(&format!("#{view} .call .bar"))[0], call["cost"]);
    }
    page.click("#tab-events");
    assert!(page.rows("events")[0]["inclusive"].starts_with('≤'));

    page.pick("scale", "function");
    page.click("#tab-graph");
    assert!(page.text(".centre text:last-child").starts_with('≤'));
    assert!(page.texts(".node text:last-child").iter().all(|text| share(text) <= 100.0));
    page.pick("second", "Ir");
    page.click("#tab-calls");
    assert!(page.rows("callees").iter().all(|row| row["cost"] == row["second"]));
    page.pick("event", "Bim");
    assert_eq!(row(&page.rows("callees"), "name", "leaf")["each"], "0.0");

    page.pick("event", "Ir");
    page.click("#tab-cycles");
    let cycles = page.rows("cycles");
    assert!(cycles.len() == 2 && cycles.iter().map(|row| share(&row["inclusive"])).sum::<f64>() < 100.0, "{cycles:?}");
    page.choose("factor'2");
    for view in ["stack", "all-callees", "callees-map"] {
        page.click(&format!("#tab-{view}"));
        assert!(page.text("#view .warning").contains("leaves out the calls that close a cycle"));
    }
}

#[test]
#[ignore = "needs chromium"]
fn data_timeline_and_parts_with_threads() {
    let bench = Bench::with_guest("memory/tally.c", &["--data-sim", "--timeline=100000", "--separate-threads"]);
    let mut page = bench.page();
    page.search("no such function");
    page.click("#tab-data");
    for event in ["D1m", "DLm"] {
        page.pick("event", event);
        let (expected, first) = (bench.report(&["--data", "-e", event]), page.rows("data").swap_remove(0));
        assert!(
            expected["data"][0]["name"] == first["name"] && expected["data"][0]["self"][event] == number(&first[event])
        );
    }

    page.pick("event", "Ir");
    page.click("#tab-timeline");
    assert!(page.texts(".caption")[1].starts_with("D1m"));
    let axes = page.map::<String>(".plot", "[...element.querySelectorAll('[text-anchor=middle]')].map((it) => it.outerHTML).join().replace(/ y=\"\\d+\"/g, '')");
    assert!(axes.len() > 2 && axes.iter().all(|axis| *axis == axes[0]));
    let samples = bench.report(&["--timeline"]);
    for shown in page.rows("dominant") {
        let ends = items(&samples, "samples").iter().filter(|it| it["function"] == shown["name"]);
        assert!(ends.map(|it| it["end"].as_i64().unwrap()).all(|end| number(&shown["first"]) < end));
    }
    page.click("#tab-parts");
    assert_eq!(row(&page.rows("parts"), "label", "Thread 2")["label"], "Thread 2, part 1");
}

#[test]
#[ignore = "needs chromium"]
fn processes() {
    let bench = Bench::new();
    bench.rgrind(&["-o", "out", "sh", "-c", "ls; sh -c 'ls /; true'; true"]);
    bench.rgrind(&["report", "out", "--children", "--html", "page.html"]);
    let mut page = Browser::open(&bench.path("page.html"));
    page.pick("scale", "absolute");
    page.click("#tab-processes");
    let (shown, expected) = (page.rows("processes"), bench.report(&["--processes"]));
    assert_eq!(shown.len(), 4);
    for (shown, expected) in shown.iter().zip(items(&expected, "processes")) {
        assert!(expected["command"] == shown["command"] && expected["inclusive"]["Ir"] == number(&shown["inclusive"]));
    }
    page.screenshot("processes");
}

#[test]
#[ignore = "needs chromium"]
fn a_comparison_has_the_limits_the_warnings_and_inclusive_lines() {
    let (bench, text) = (Bench::new(), std::fs::read_to_string(source("web/shop.cpp")).unwrap());
    let new = text.replace(
        "        return sum;",
        "        for (int i = 0; i < 999; i++) sum += scramble(i, 30);\n        return sum;",
    );
    for (name, text, option) in [("old", &text, "--branch-sim"), ("new", &new, "-q")] {
        bench.write("shop.cpp", text);
        bench.run("g++", &["-g", "-O1", "shop.cpp"]);
        bench.rgrind(&[option, "-o", name, "./a.out"]);
    }
    bench.attempt(RGRIND, &["diff", "old", "new", "--html", "page.html", "--limit", "Ir=0%"]);
    let mut page = Browser::open(&bench.path("page.html"));
    let notices = page.texts("main > .warning").join("\n");
    assert!(notices.contains("Over the limit: Ir went from") && notices.contains("different events"), "{notices}");
    page.choose(AUDIT);
    let own = row(&page.rows("lines"), "text", "i < 999").clone();
    page.pick("cost", "inclusive");
    assert!(number(&row(&page.rows("lines"), "text", "i < 999")["change"]) > 5 * number(&own["change"]));
    assert_eq!(own["relative"], "from 0");
    assert!(page.text("#view .note").contains("did not run"));
}

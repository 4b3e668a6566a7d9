//! Every view of a profile, clicked through and compared with `rgrind report`.

use crate::browser::{Browser, Row};
use crate::fixture::{AUDIT, Bench, SCRAMBLE, function, items, number, row};
use serde_json::Value;
use std::collections::BTreeSet;

/// Checks each function's self cost, inclusive cost and calls, and the total.
#[track_caller]
fn assert_flat_profile(page: &mut Browser, report: &Value, event: &str) {
    let figures = |row: &Row| (row["name"].clone(), ["self", "inclusive", "calls"].map(|key| number(&row[key])));
    let expected = items(report, "functions").iter().map(|function| {
        let figures = [&function["self"][event], &function["inclusive"][event], &function["calls"]];
        (function["name"].as_str().unwrap().to_owned(), figures.map(|figure| figure.as_i64().unwrap()))
    });
    let has_cost = |(_, figures): &(String, [i64; 3])| figures[1] > 0;
    let shown: BTreeSet<_> = page.all_rows("flat").iter().map(figures).filter(has_cost).collect();
    let expected: BTreeSet<_> = expected.filter(has_cost).collect();
    assert!(shown == expected, "{:?}", shown.symmetric_difference(&expected).collect::<Vec<_>>());
    assert_eq!(number(&page.text("#status b")), report["totals"][event]);
}

fn inclusive(report: &Value, name: &str) -> i64 {
    function(report, name)["inclusive"]["Ir"].as_i64().unwrap()
}

/// The costs of the frames or tiles that show a function, from their tooltips.
fn drawn_costs(page: &mut Browser, selector: &str, name: &str) -> Vec<i64> {
    let titles = page.map::<String>(selector, "element.title");
    let own = titles.iter().filter(|title| title.lines().next() == Some(name));
    own.map(|title| number(title.lines().last().unwrap().split(' ').next().unwrap())).collect()
}

fn sum(rows: &[Row], column: &str) -> i64 {
    rows.iter().map(|row| number(&row[column])).sum()
}

#[test]
#[ignore = "needs chromium"]
fn the_flat_profile_for_events_and_groups() {
    let bench = Bench::with_shop(&["--tool=cachesim", "--branch-sim=yes"]);
    let (mut page, report) = (bench.page(), bench.report(&[]));
    assert_eq!(page.rows("flat")[0]["name"], items(&report, "functions")[0]["name"]);
    assert_eq!(page.text("#chosen .name"), items(&report, "functions")[0]["name"]);
    for event in ["Ir", "D1mr", "Bm", "CEst"] {
        page.pick("event", event);
        assert_flat_profile(&mut page, &bench.report(&["-e", event]), event);
    }
    page.pick("event", "Ir");
    for (group, key) in [("object", "objects"), ("file", "source_files"), ("class", "classes")] {
        page.pick("group", group);
        let (shown, expected) = (page.rows("groups"), bench.report(&[&format!("--group={group}")]));
        let expected = items(&expected, key).iter().map(|group| group["self"]["Ir"].as_i64().unwrap());
        assert!(shown.iter().map(|row| number(&row["self"])).take(5).eq(expected.take(5)), "{group}");
    }
    page.click_on("#groups .rows .row", "Shop");
    assert!(page.rows("flat").iter().all(|row| row["name"].starts_with("Shop::")));

    page.click_on("#flat .rows .row", AUDIT);
    page.click("#tab-events");
    let (events, expected) = (page.rows("events"), bench.report(&["-e", "Ir,Dw,D1mr,CEst"]));
    for event in ["Ir", "Dw", "D1mr", "CEst"] {
        assert_eq!(number(&row(&events, "name", event)["self"]), function(&expected, AUDIT)["self"][event]);
    }
    page.screenshot("events");
}

#[test]
#[ignore = "needs chromium"]
fn callers_callees_graph_and_cycles() {
    let bench = Bench::with_shop(&[]);
    let (mut page, report) = (bench.page(), bench.report(&[]));
    page.choose(SCRAMBLE);
    let callers = page.rows("callers");
    assert_eq!(sum(&callers, "cost"), inclusive(&report, SCRAMBLE));
    assert_eq!(sum(&callers, "calls"), function(&report, SCRAMBLE)["calls"]);
    assert_eq!(row(&callers, "name", "take_orders")["calls"], "16,000");

    page.click_on("#callers .rows .row", "take_orders");
    page.click_on("#callers .rows .row", "main");
    let callees = page.rows("callees");
    assert_eq!(number(&row(&callees, "name", AUDIT)["cost"]), inclusive(&report, AUDIT));
    assert_eq!(inclusive(&report, "main") - sum(&callees, "cost"), function(&report, "main")["self"]["Ir"]);
    page.screenshot("calls");

    page.click("#tab-graph");
    page.screenshot("graph");
    assert_eq!(number(&page.text("#call-graph .centre text:last-child")), inclusive(&report, "main"));
    page.click_on("#call-graph .node", AUDIT);
    assert_eq!(page.text("#chosen .name"), AUDIT);

    page.click("#tab-cycles");
    page.click(r#"#cycles .rows .row:has([title^="even("], [title^="odd("])"#);
    let mut members: Vec<_> = page.rows("members").into_iter().map(|row| row["name"].clone()).collect();
    members.sort();
    assert_eq!(members, ["even(unsigned int)", "even(unsigned int)'2", "odd(unsigned int)", "odd(unsigned int)'2"]);
    page.screenshot("cycles");
}

#[test]
#[ignore = "needs chromium"]
fn views_of_stacks_are_exact_if_recorded_and_otherwise_say_so() {
    for (option, is_exact) in [("--stacks=no", false), ("--stacks=yes", true)] {
        let bench = Bench::with_shop(&[option]);
        let (mut page, report) = (bench.page(), bench.report(&[]));
        page.choose("long_errand()");
        page.click("#tab-all-callees");
        assert_eq!(page.text("#provenance").contains("estimate"), !is_exact);

        let rounds = number(&row(&page.rows("all-callees"), "name", SCRAMBLE)["cost"]);
        let folded = bench.rgrind(&["export", "out", "--format=folded"]).stdout;
        assert!(folded.contains(&format!(";long_errand();relay(int);{SCRAMBLE} {rounds}\n")), "{rounds}");

        // Pairs cannot tell that `relay` itself costs the same for both of its callers.
        let half = function(&report, "relay(int)")["self"]["Ir"].as_i64().unwrap() / 2;
        assert_eq!(folded.contains(&format!(";short_errand();relay(int) {half}\n")), is_exact);

        page.choose(SCRAMBLE);
        page.click("#tab-all-callers");
        let callers = page.rows("all-callers");
        assert_eq!(number(&row(&callers, "name", "long_errand")["cost"]), rounds);
        assert_eq!(row(&callers, "name", "long_errand")["distance"], "2");
        page.screenshot("all-callers");
        page.click("#tab-callers-map");
        assert_eq!(drawn_costs(&mut page, ".tile", "long_errand()"), [rounds]);
        page.screenshot("caller-map");
        page.click("#tab-stack");
        let names: Vec<_> = page.rows("stack").into_iter().map(|row| row["name"].clone()).collect();
        assert_eq!(names[names.len() - 3..], ["main", "Shop::take_orders(unsigned int)", SCRAMBLE]);
        page.screenshot("stack");

        page.click_on("#stack .rows .row:nth-last-child(3)", "main");
        page.click("#tab-callees-map");
        assert_eq!(drawn_costs(&mut page, ".tile", AUDIT), [inclusive(&report, AUDIT)]);
        page.screenshot("callee-map");

        page.click("#tab-flame");
        assert_eq!(page.text("#provenance").contains("estimate"), !is_exact);
        assert_eq!(drawn_costs(&mut page, ".flame", AUDIT), [inclusive(&report, AUDIT)]);
        page.screenshot("flame");
        page.click_on(".flame", "Shop::rank()");
        assert_eq!(drawn_costs(&mut page, ".flame", AUDIT), [0; 0]);
        page.search("operator<");
        assert!(page.texts(".flame.match .name").iter().any(|name| name.starts_with("Order::operator<")));
        page.click("#open-frame");
        assert_eq!(page.text("#chosen .name"), "Shop::rank()");
    }
}

#[test]
#[ignore = "needs chromium"]
fn source_and_assembly_with_calls_and_jumps() {
    let bench = Bench::with_shop(&["--tool=cachesim", "--collect-jumps=yes"]);
    let (mut page, report) = (bench.page(), bench.report(&[]));
    page.choose(AUDIT);
    page.pick("second", "D1mr");
    for view in ["source", "assembly"] {
        page.click(&format!("#tab-{view}"));
        let (rows, own) = (page.rows(view), &function(&report, AUDIT)["self"]);
        assert_eq!([sum(&rows, "cost"), sum(&rows, "second")], ["Ir", "D1mr"].map(|event| own[event].clone()));
        row(&rows, "text", "jumps 195,840 of 196,608 times");
        assert!(!page.texts(".arrows path").is_empty());
        page.screenshot(view);
    }
    page.click_on("#assembly .code", "ret");
    assert_eq!(page.text(".tabs [aria-current]"), "Source");

    page.choose("main");
    let call = row(&page.rows("source"), "text", "1 call to Shop::bill()").clone();
    assert_eq!(number(&call["cost"]), inclusive(&report, "Shop::bill()"));
    page.click_on("#source .call", "Shop::bill()");
    assert!(page.texts("#source .inlined").iter().any(|text| text.contains("operator[]")));

    page.choose(SCRAMBLE);
    row(&page.rows("source"), "text", "// </script><img src=x onerror=");
    assert_eq!(page.eval("document.title + document.images.length"), "./shop - rgrind0");
    page.click("#source-notice");
    assert!(page.text("#embedded").contains("web/shop.cpp"));
    page.screenshot("about");
}

#[test]
#[ignore = "needs chromium"]
fn parts_threads_and_processes_can_be_selected() {
    let bench = Bench::with_shop(&["--dump-after=Shop::*", "--stacks=yes"]);
    let mut page = bench.page();
    assert_flat_profile(&mut page, &bench.report(&[]), "Ir");
    page.click("#tab-parts");
    page.click_on("#parts .part", "Part 2");
    assert_flat_profile(&mut page, &bench.report(&["--part=2"]), "Ir");
    page.click("#parts-row-4 input");
    assert_flat_profile(&mut page, &bench.report(&["--part=2,4"]), "Ir");
    page.screenshot("parts");
    page.click("#all-parts");
    assert_flat_profile(&mut page, &bench.report(&[]), "Ir");
    drop(page);

    let part = |pid, thread, cost| format!("pid: {pid}\npart: 1\nthread: {thread}\nevents: Ir\nfn=f\n1 {cost}\n");
    let bench = Bench::new();
    bench.write("out", [part(7, 1, 1), part(7, 2, 10), part(8, 1, 100)].concat());
    let mut page = bench.page();
    page.click("#tab-parts");
    for (label, total) in [("Thread 2", "10"), ("Process 7", "11"), ("Process 8", "100")] {
        page.click_on("#parts .rows .row", label);
        assert_eq!(page.text("#status b"), total);
    }
}

#[test]
#[ignore = "needs chromium"]
fn timeline_data_and_the_causes_of_misses() {
    let options = ["--tool=cachesim", "--timeline=50000", "--data-sim=yes", "--miss-causes=yes", "--tlb-sim=yes"];
    let bench = Bench::with_shop(&options);
    let (mut page, report) = (bench.page(), bench.report(&[]));
    for event in ["DTLBm", "D1conflict", "D1mr"] {
        page.pick("event", event);
        assert_flat_profile(&mut page, &report, event);
    }
    page.click("#tab-timeline");
    page.pick("second", "Dr");
    let dominant = page.rows("dominant");
    assert_eq!((dominant[0]["name"].as_str(), sum(&dominant, "cost")), (AUDIT, number(&page.text("#status b"))));
    assert_eq!(page.texts(".plot").len(), 2);
    page.screenshot("timeline");

    page.click("#tab-data");
    let (data, expected) = (page.rows("data"), bench.report(&["--data", "-e", "D1mr"]));
    assert!(data[0]["name"].contains("grid"));
    assert_eq!(sum(&data, "D1mr"), report["totals"]["D1mr"]);
    assert_eq!(number(&data[0]["D1mr"]), items(&expected, "data")[0]["self"]["D1mr"]);
    page.screenshot("data");
}

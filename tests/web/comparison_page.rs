//! The page of `rgrind diff`, against its JSON.

use crate::browser::Browser;
use crate::fixture::{AUDIT, Bench, function, items, number, row};
use crate::support::{RGRIND, source};
use serde_json::Value;

/// Profiles `shop`, and a later build in which `audit` has moved down and does more on a new line.
fn before_and_after() -> Bench {
    let (bench, old) = (Bench::new(), std::fs::read_to_string(source("web/shop.cpp")).unwrap());
    let new = old.replace("struct Shop {", "// Two more\n// lines.\nstruct Shop {").replace(
        "        return sum;",
        "        for (const Order &order : orders) sum += scramble(order.price, 30);\n        return sum;",
    );
    for (name, text) in [("old", old), ("new", new.replace("relay(20000)", "relay(9000)"))] {
        std::fs::create_dir(bench.path(name)).unwrap();
        bench.write(&format!("{name}/shop.cpp"), text);
        bench.run("g++", &["-g", "-O1", "-o", &format!("{name}/shop"), &format!("{name}/shop.cpp")]);
        bench.rgrind(&["--tool=cachesim", &format!("--callgrind-out-file={name}.out"), &format!("{name}/shop")]);
    }
    bench
}

#[test]
#[ignore = "needs chromium"]
fn totals_functions_calls_and_lines() {
    let bench = before_and_after();
    let outcome = bench.attempt(RGRIND, &["diff", "old.out", "new.out", "--html", "page.html", "--limit", "Ir=1%"]);
    assert_eq!(outcome.status.code(), Some(1), "a regression still gets its page: {}", outcome.stderr);
    let diff: Value =
        serde_json::from_str(&bench.rgrind(&["diff", "old.out", "new.out", "--format=json"]).stdout).unwrap();
    let mut page = Browser::open(&bench.path("page.html"));

    let functions = page.rows("flat");
    assert_eq!(functions[0]["name"], diff["functions"][0]["name"]);
    for shown in &functions[..2] {
        let expected = function(&diff, &shown["name"]);
        assert_eq!(
            ["old", "new"].map(|side| number(&shown[side])),
            ["old", "new"].map(|side| expected[side]["Ir"].clone())
        );
    }

    page.choose(AUDIT);
    let lines = page.rows("lines");
    let change: i64 = lines.iter().map(|line| number(&line["change"])).sum();
    assert_eq!(change, number(&row(&functions, "name", AUDIT)["change"]));
    let (moved, added) = (row(&lines, "text", "grid[row][column]++"), row(&lines, "text", "order.price, 30"));
    assert_eq!((number(&moved["label"]) - number(&moved["old-label"]), moved["change"].as_str()), (2, "0"));
    assert!(number(&added["change"]) > 8000);
    page.screenshot("comparison-lines");

    page.click("#tab-calls");
    let call = row(&page.rows("callees"), "name", "scramble").clone();
    assert_eq!([&call["old-calls"], &call["calls"], &call["relative"]], ["0", "8,000", "from 0"]);
    page.pick("cost", "inclusive");
    page.click("#tab-events");
    assert_eq!(number(&page.rows("events")[0]["change"]), change + number(&call["change"]));

    page.click("#tab-totals");
    page.pick("group", "class");
    let totals = page.rows("events");
    for expected in items(&diff, "totals") {
        let event = expected["event"].as_str().unwrap();
        let shown = ["old", "new"].map(|side| number(&row(&totals, "name", event)[side]));
        assert_eq!(shown, ["old", "new"].map(|side| expected[side].clone()));
    }
    page.screenshot("comparison-totals");
    page.click("#tab-about");
    assert!(page.text("#embedded").contains("new/shop.cpp"));
}

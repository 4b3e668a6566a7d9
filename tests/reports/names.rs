//! Long names, names that are typed in part, and library code on the user's lines.

use crate::Desk;
use serde_json::Value;

const RUST: &str = "rustc -O -g sorting.rs";

#[test]
fn a_pattern_that_names_nothing_is_taken_as_a_suffix() {
    let desk = Desk::with_guests("names");
    desk.ok("c++ -O1 -g edit_old.cpp -o prog; rgrind -q -o whole --collect-in=shop::tidy ./prog");
    desk.sh("rgrind -q -o out --collect-in=tidy ./prog").expect(0, &["matched as a suffix: shop::tidy"]);
    assert_eq!(desk.json("rgrind report out")["totals"], desk.json("rgrind report whole")["totals"]);
    desk.sh("rgrind report out --callers=tidy").expect(0, &["Callers of shop::tidy(int)", "matched as a suffix"]);
    desk.sh("rgrind diff out out --limit tidy:Ir=1%").expect(0, &["shop::tidy(int) Ir", "matched as a suffix"]);
    desk.sh("rgrind -q -o out --collect-in=idy ./prog").expect(0, &["never matched"]);

    // Even one that never runs is what the pattern means.
    desk.ok("echo 'void tidy() {}' >>edit_old.cpp; c++ -O1 -g edit_old.cpp -o prog");
    desk.sh("rgrind -q -o out --collect-in=tidy ./prog").expect(0, &["NOTHING WAS COLLECTED"]);
}

#[test]
fn one_depth_of_a_recursion_can_be_annotated_and_no_call_costs_more_than_the_run() {
    let desk = Desk::with_guests("names");
    desk.ok("cc -g recursion.c -o prog; rgrind -q ./prog");
    let report = desk.json("rgrind report --source=\"even'2\"");
    let call = report["lines"].as_array().unwrap().iter().find(|line| line["callee"] == "odd'2").unwrap();
    assert!(call["inclusive"]["Ir"].as_u64().unwrap() < report["totals"]["Ir"].as_u64().unwrap());
    let tree = desk.ok("rgrind report --tree");
    assert!(tree.find("can cost more than the row above it").unwrap() < tree.find("Incl. Ir").unwrap());
}

#[test]
#[ignore = "needs nlohmann's json and fmt"]
fn long_names_stay_legible_and_distinct_on_a_terminal() {
    let desk = Desk::new();
    desk.ok(&format!("rgrind -q '{}'", crate::support::guest("names/catalog.cpp").display()));
    let table = desk.ok("COLUMNS=130 NO_COLOR=1 script -qec 'rgrind report --top=150' /dev/null");
    let start = table.lines().find_map(|line| line.find("Function")).unwrap();
    let rows: Vec<_> = table.lines().filter(|line| line.contains('%') && !line.contains("Function")).collect();
    let names: std::collections::BTreeSet<String> = rows.iter().map(|row| row.chars().skip(start).collect()).collect();
    assert!(rows.iter().all(|row| row.trim_end().chars().count() <= 130), "{table}");
    assert_eq!(names.len(), 150, "{table}");
    assert!(table.contains("serializer<…>::dump_escaped("), "{table}");
}

fn lines<'a>(report: &'a Value, text: &'a str) -> impl Iterator<Item = &'a Value> {
    let all = report["lines"].as_array().unwrap();
    let number = &all.iter().find(|line| line["text"].as_str().is_some_and(|it| it.contains(text))).unwrap()["line"];
    all.iter().filter(move |line| line["line"] == *number)
}

#[test]
fn inlined_library_code_counts_for_the_users_line() {
    let desk = Desk::with_guests("names");
    desk.ok(&format!("{RUST}; rgrind -q -o old ./sorting; rm sorting"));
    let function = &desk.json("rgrind report old --filter=Lexer::next")["functions"][0];
    assert!(function["file"].as_str().unwrap().ends_with("words/mod.rs"), "{function}");
    let function = &function["self"]["Ir"];
    let source = desk.json("rgrind report old --source=Lexer::next");
    let rows: Vec<_> = lines(&source, "items.iter()").collect();
    assert!(rows[0]["self"]["Ir"].as_u64().unwrap() > function.as_u64().unwrap() * 99 / 100, "{source}");
    assert!(rows[1..].iter().any(|row| row["inlined"].as_str().is_some_and(|name| name.contains("sum"))), "{source}");

    desk.ok(&format!("sed -i 's/% 1001)/% 1001 % 77)/' words/mod.rs; {RUST}; rgrind -q -o new ./sorting"));
    let line = &desk.json("rgrind diff old new")["lines"][0];
    assert_eq!((&line["file"], &line["old_line"], &line["new_line"]), (&"words/mod.rs".into(), &20.into(), &20.into()));
    assert!(line["inlined"].is_string());
}

#[test]
fn rusts_library_is_found_in_the_toolchain_of_the_same_commit() {
    let desk = Desk::new();
    desk.write("out", "events: Ir\nfl=/rustc/c0ffee/library/core/src/a.rs\nfn=f\n1 5\n");
    desk.sh("rgrind report out --source=f").expect(0, &["rustup component add rust-src"]);
    desk.write("home/toolchains/old/bin/rustc", "#!/bin/sh\necho commit-hash: c0ffee\n");
    desk.write("home/toolchains/old/lib/rustlib/src/rust/library/core/src/a.rs", "fn installed() {}\n");
    let script = "chmod +x home/*/*/bin/rustc; RUSTUP_HOME=home rgrind report out --source=f";
    desk.sh(script).expect(0, &["fn installed() {}"]);
}

#[test]
fn both_manglings_of_a_rust_program_have_the_same_functions() {
    let desk = Desk::with_guests("names");
    for (name, option) in
        [("old", "-Zunstable-options -Csymbol-mangling-version=legacy"), ("new", "-Csymbol-mangling-version=v0")]
    {
        desk.ok(&format!("{RUST} {option}; rgrind -q -o {name} ./sorting"));
    }
    let diff = desk.json("rgrind diff old new -e Ir");
    let cost = |side: &Value| side["Ir"].as_u64().unwrap_or(0);
    let changed: u64 =
        diff["functions"].as_array().unwrap().iter().map(|it| cost(&it["old"]).abs_diff(cost(&it["new"]))).sum();
    assert!(changed < diff["totals"][0]["old"].as_u64().unwrap() / 200, "{diff:#}");
}

//! `rgrind bench` gives one warm iteration of the benchmarks of each harness.

use crate::support::{Costs, guest};
use crate::{Desk, row};
use serde_json::Value;
use std::path::Path;

/// What a harness may add to an iteration.
const SLACK: u64 = 400;

/// Asserts that each benchmark cost two instructions for each of the `rounds` that its name gives, and little more
/// unless it waits for a thread, and that its profile was kept. Returns how many there are.
#[track_caller]
fn assert_known_costs(desk: &Desk, results: &Value, rounds: fn(Vec<u64>) -> u64) -> usize {
    let benchmarks = results["benchmarks"].as_array().unwrap().iter().filter(|it| it["status"] != "error");
    let check = |benchmark: &Value| {
        let name = benchmark["name"].as_str().unwrap();
        let wanted = 2 * rounds(name.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok()).collect());
        let total = benchmark["totals"][0]["new"].as_u64().unwrap();
        let report = desk.json(&format!("rgrind report '{name}'"));
        assert_eq!(report["totals"]["Ir"], total, "{name}");
        let slack = if name.contains("pool") {
            15_000
        } else if name.contains("threads:") || name.contains("clock") {
            2 * SLACK
        } else {
            SLACK
        };
        assert!((wanted..=wanted + slack).contains(&total), "{name}: {total}, not about {wanted}");
        assert_eq!(benchmark["warnings"], serde_json::json!([]), "{name}");
    };
    benchmarks.inspect(|benchmark| check(benchmark)).count()
}

fn last(numbers: Vec<u64>) -> u64 {
    *numbers.last().unwrap()
}

#[test]
#[ignore = "needs criterion and divan from the registry"]
fn criterion_and_divan() {
    let (desk, target) = (Desk::new(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("suites"));
    desk.ok(&format!("cp -rp '{}/tests/suites/.' .", env!("CARGO_MANIFEST_DIR")));
    let bench = format!("CARGO_TARGET_DIR='{}' rgrind bench --locked", target.display());
    let results = desk.json(&bench);
    assert_eq!(assert_known_costs(&desk, &results, last), 2 * 10 + 5);
    row(&results["benchmarks"], "older::with_criterion::plain 50000");
    row(&results["benchmarks"], "with_divan::sized::2000");
    assert!(!target.join("criterion").exists() && !desk.path("target").exists());

    let profile = Costs::read([desk.path(".rgrind/with_divan%3A%3Asized%3A%3A2000.callgrind")]);
    assert_eq!(profile.incoming("suites::spin", "calls"), 1, "calibration and the cold iteration leave no calls");
    for benchmark in desk.json(&bench)["benchmarks"].as_array().unwrap() {
        assert_eq!(benchmark["totals"][0]["old"], benchmark["totals"][0]["new"]);
    }
}

#[test]
#[ignore = "needs Google Benchmark"]
fn google_benchmark() {
    let desk = Desk::new();
    let answer = desk.sh(&format!("rgrind bench --json results '{}'", guest("command/google.cpp").display()));
    answer.expect(2, &["google::skipped: error\nit was skipped: no input", "1 error, 10 measured"]);
    let results = serde_json::from_str(&desk.read("results")).unwrap();
    assert_eq!(assert_known_costs(&desk, &results, |numbers| numbers[0]), 10);
}

#[test]
#[ignore = "needs Google Benchmark"]
fn a_harness_that_is_measured_as_a_command_does_not_pass_quietly() {
    let desk = Desk::new();
    let command = format!(
        "command = ['{}', '--benchmark_filter=odd', '--benchmark_min_time=0.01']",
        guest("command/google.cpp").display()
    );
    desk.write(
        "rgrind.toml",
        format!("[[bench]]\nname = 'a'\n{command}\n[[bench]]\nname = 'b'\nfunction = 'odd_3000'\n{command}"),
    );
    let phrases = ["a: its harness repeats each benchmark", "b: the length of the measured function follows the clock"];
    desk.sh("rgrind check --update").expect(0, &phrases);
}

const LIBTEST: &str = r#"
#![feature(test)]
extern crate test;
use std::time::Instant;
use test::{Bencher, black_box};

#[inline(never)]
fn spin(rounds: u64) {
    unsafe { std::arch::asm!("2: dec {0}", "jnz 2b", inout(reg) rounds => _) }
}

#[bench]
fn tiny_1(b: &mut Bencher) {
    b.iter(|| spin(1))
}

#[bench]
fn lazy_9000(b: &mut Bencher) {
    let (start, table) = (Instant::now(), std::sync::Once::new());
    spin(500_000);
    black_box(start.elapsed());
    b.iter(|| (table.call_once(|| spin(900_000)), spin(9000)))
}

#[bench]
fn clock_4000(b: &mut Bencher) {
    b.iter(|| {
        let start = Instant::now();
        spin(2000);
        black_box(start.elapsed());
        spin(2000)
    })
}

#[bench]
fn idle(_: &mut Bencher) {}

#[bench]
fn panics(b: &mut Bencher) {
    b.iter(|| assert!(black_box(false), "last words"))
}

#[bench]
#[ignore]
fn ignored(_: &mut Bencher) {}

#[test]
fn no_benchmark() {}
"#;

#[test]
fn libtest_even_if_the_profile_strips_symbols() {
    let desk = Desk::new();
    let manifest = "[package]\nname = 'unit'\nedition = '2021'\n[workspace]\n[profile.release]\nstrip = true";
    desk.write("Cargo.toml", manifest).write("src/lib.rs", LIBTEST);
    let phrases =
        ["unit::idle: error\nno iteration was measured", "unit::panics: error", "last words", "2 errors, 3 measured"];
    desk.sh("rgrind bench --json results").expect(2, &phrases);
    assert_eq!(assert_known_costs(&desk, &serde_json::from_str(&desk.read("results")).unwrap(), last), 3);
    assert_eq!(Costs::read([desk.path(".rgrind/unit%3A%3Alazy_9000.callgrind")]).incoming("unit::spin", "calls"), 1);
}

#[test]
fn the_program_of_a_suite_is_not_told_where_the_checkout_lies() {
    let desk = Desk::new();
    let source = "#![feature(test)] extern crate test;
        #[bench] fn own_path(b: &mut test::Bencher) { b.iter(|| std::env::args().next().unwrap().matches('/').count()) }";
    desk.write("a/paths.rs", source)
        .write("a/rgrind.toml", "[[suite]]\ncommand = ['out/paths']\nlimits = { Ir = '0%' }");
    desk.ok("cd a; rustc --test -O paths.rs --out-dir out; rgrind check --update; mkdir -p ../a/much/deeper");
    desk.sh("cd a; cp -r out rgrind* much/deeper; cd much/deeper; rgrind check; cd out; rgrind check")
        .expect(0, &["1 passed"]);
}

#[test]
fn labelled_dumps_are_benchmarks() {
    let (desk, program) = (Desk::new(), guest("command/benchmarks.c"));
    let results = desk.json(&format!("rgrind bench '{}'", program.display()));
    let names: Vec<_> = results["benchmarks"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["first", "second"]);
    assert!(row(&results["benchmarks"], "second")["totals"][0]["new"].as_u64().unwrap() < 50);
    desk.sh(&format!("rgrind bench sec '{}'", program.display())).expect(0, &["1 measured"]);
    desk.sh(&format!("rgrind bench third '{}'", program.display())).expect(2, &["there is no benchmark `third`"]);
    desk.sh("rgrind bench -- true").expect(2, &["true: error", "labelled no dump"]);
}

#[test]
#[ignore = "needs pytest-codspeed"]
fn pytest_codspeed() {
    let desk = Desk::new();
    let test = |name, rounds| {
        format!("def test_{name}(benchmark):\n    sum(range(500000))\n    benchmark(lambda: sum(range({rounds})))\n")
    };
    desk.write("test_sums.py", test("small", 10_000) + &test("large", 100_000)).ok("git init -q");
    desk.sh("rgrind check --update -- pytest; rgrind check --json results -- pytest")
        .expect(0, &["2 updated", "2 passed"]);
    let results: Value = serde_json::from_str(&desk.read("results")).unwrap();
    let total = |name: &str| &row(&results["benchmarks"], &format!("test_sums.py::test_{name}"))["totals"][0];
    assert_eq!(total("small")["old"], total("small")["new"]);
    let ratio = total("large")["new"].as_f64().unwrap() / total("small")["new"].as_f64().unwrap();
    assert!((9.0..11.0).contains(&ratio), "{ratio}");
}

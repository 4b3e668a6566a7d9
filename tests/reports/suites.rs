//! `rgrind bench` and `check` on projects with suites, and what their reports say.

use crate::support::{guest, guest_with};
use crate::{Desk, row};
use serde_json::{Value, json};

/// Benchmarks for libtest, which needs nothing from a registry. `work` does as many rounds as the file `rounds` says.
pub const BENCHMARKS: &str = r#"
#![feature(test)]
extern crate test;

fn work(rounds: u64) -> u64 {
    (0..rounds).fold(0, |sum, round| test::black_box(sum ^ round))
}

#[bench]
fn variable(b: &mut test::Bencher) {
    let rounds = std::fs::read_to_string("rounds").unwrap().trim().parse().unwrap();
    b.iter(|| work(rounds))
}

#[bench]
fn fixed(b: &mut test::Bencher) {
    b.iter(|| work(3000))
}

#[cfg(feature = "more")]
#[bench]
fn optional(b: &mut test::Bencher) {
    b.iter(|| work(700))
}
"#;

pub fn manifest(name: &str, rest: &str) -> String {
    format!("[package]\nname = '{name}'\nedition = '2021'\n[features]\nmore = []\n{rest}")
}

fn project() -> Desk {
    let desk = Desk::new();
    desk.write("Cargo.toml", manifest("top", "[workspace]")).write("src/lib.rs", BENCHMARKS).write("rounds", "10000");
    desk
}

fn names(results: &Value) -> Vec<&str> {
    results["benchmarks"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect()
}

#[test]
fn bench_shows_the_change_and_keeps_profiles_for_report_and_diff() {
    let desk = project();
    let first = desk.sh("rgrind bench").expect(0, &["Benchmark Instructions\ntop::fixed", "2 measured", "[2/2] top::"]);
    assert!(!first.stdout.contains('%'));
    desk.sh("rgrind diff variable").expect(2, &["only once"]);
    desk.write("rounds", "20000").sh("cd src; rgrind check --measure").expect(0, &["0 0%", "+99."]);
    desk.sh("rgrind diff top::variable --limit Ir=50%").expect(1, &["+99."]);
    desk.sh("cd src; rgrind report variable; rgrind report").expect(0, &["top::variable"]);
    assert_eq!(desk.ok("git init -q; git status --porcelain -uall | grep -c rgrind || true"), "0\n");

    desk.sh("rgrind bench fix --cache-sim --branch-sim=yes").expect(0, &["D1mr", "Bcm", "1 measured"]);
    desk.sh("rgrind bench --D1=7").expect(2, &["--D1"]);
    desk.sh("rgrind bench varaible").expect(2, &["did you mean `top::variable`?"]);
}

#[test]
fn a_program_named_bench_is_still_profiled() {
    let desk = Desk::new();
    desk.write("bin/bench", "#!/bin/sh\necho own program");
    let phrases = ["own program", "rgrind check --measure", "Collected"];
    desk.sh("chmod +x bin/bench; PATH=$PWD/bin:$PATH rgrind bench").expect(0, &phrases);
    desk.sh("rgrind bench").expect(2, &["no Cargo.toml"]);
}

#[test]
fn workspaces_features_and_targets_choose_the_benchmarks() {
    let desk = project();
    let targets = "[[bench]]\nname = 'own'\nharness = false\n[[bench]]\nname = 'gated'\nrequired-features = ['more']";
    desk.write("Cargo.toml", manifest("top", "[workspace]\nmembers = ['part']"));
    desk.write("part/Cargo.toml", manifest("part", targets)).write("part/rounds", "5");
    desk.write("part/benches/own.rs", "fn main() {}").write("part/benches/gated.rs", BENCHMARKS);
    let phrases = ["part::own: error\nit uses none of", "`gated` was not built", "1 error, 2 measured"];
    desk.sh("rgrind bench").expect(2, &phrases);
    assert_eq!(names(&desk.json("rgrind bench -p top -F more")), ["top::fixed", "top::optional", "top::variable"]);
    let in_member = desk.json("cd part; rgrind check --update --all-features --bench gated var");
    assert_eq!(names(&in_member), ["part::gated::variable"]);
    assert!(desk.path("rgrind-baselines/part%3A%3Agated%3A%3Avariable.toml").exists());
    desk.write("rgrind.toml", "[[suite]]\ncargo = ['--all-features']\nexclude = ['*::own', 'top::*', 'fixed']");
    assert_eq!(names(&desk.json("rgrind bench")), ["part::gated::optional", "part::gated::variable"]);
    desk.write("src/lib.rs", "broken").sh("rgrind bench").expect(2, &["could not compile", "`cargo bench --no-run"]);
}

#[test]
fn a_suite_has_baselines_limits_by_name_and_shards() {
    let desk = project();
    desk.sh("rgrind check").expect(2, &["top%3A%3Afixed.toml is missing"]);
    desk.sh("rgrind check --update --features more; rgrind check --update")
        .expect(0, &["owns these", "Aoptional.toml"]);
    desk.ok("rm rgrind-baselines/*optional*; echo 10300 >rounds");
    desk.sh("rgrind check").expect(1, &["1 regressed, 1 passed\n"]);
    desk.ok("for n in 1 2; do rgrind check --shard $n/2 --json $n.json || test $? = 1; done");
    assert_eq!(desk.sh("rgrind check --merge 2.json 1.json").stdout, desk.sh("rgrind check").stdout);

    desk.write("rgrind.toml", "[[suite]]\nbenchmark_limits = { 'var*' = { Ir = '5%' }, typo = { Ir = '0%' } }");
    desk.sh("rgrind check").expect(0, &["+5% ok", "`typo`, which fits no benchmark"]);
    desk.write("rounds", "9000").sh("rgrind check").expect(0, &["+5% improved", "1 improved, 1 passed"]);

    desk.write("rgrind.toml", "[[suite]]\nbenchmark_limits = { variable = { Bcm = 1000 } }");
    desk.ok("rgrind check --update; echo 9300 >rounds");
    desk.sh("rgrind check").expect(1, &["1,000 ok", "its limit is +1%"]);
}

#[test]
fn mistakes_in_a_suite_name_their_line() {
    for (text, phrase) in [
        ("[[suite]]\ncargo = []\ncommand = ['a']", "line 2: a suite has `cargo` or `command`, not both"),
        ("[[suite]]\nharness = 'catch'", "line 2: there is no harness `catch`"),
        ("[[suite]]\nfunction = 'f'", "line 2: unknown key `function`"),
        ("[suite]\ncargo = []", "two brackets"),
        ("build = 'make'", "line 1: `build` must be a list"),
        ("[[bench]]\nfunction = 'f'\nduring = 'f'", "line 3: give `function` or `during`, not both"),
        ("build = ['false']\n[[suite]]\ncommand = ['a']", "false`, failed"),
    ] {
        Desk::new().write("rgrind.toml", text).sh("rgrind check").expect(2, &[phrase]);
    }
}

fn pool_bench(kind: &str, key: &str, rounds: u32) -> String {
    let program = guest_with("command/pools.c", &[&format!("-DROUNDS={rounds}")]);
    format!("[[bench]]\nname = '{kind}'\ncommand = ['{}', '{kind}']\n{key} = 'measured'\n", program.display())
}

#[test]
fn work_in_another_thread_is_named_in_every_format_or_counted() {
    let desk = Desk::new();
    desk.write("rgrind.toml", pool_bench("thread", "function", 1000)).ok("rgrind check --update");
    desk.write("rgrind.toml", pool_bench("thread", "function", 100_000));
    for format in ["text", "markdown", "json", "junit", "bencher", "bencher-v1", "github-benchmark"] {
        desk.sh(&format!("rgrind check --format={format}"))
            .expect(0, &["other threads or processes", "--collect-during"]);
    }
    desk.sh("rgrind check").expect(0, &["+1% doubtful", "1 doubtful; 1 warning"]);
    desk.sh("rgrind check --keep-profiles . >/dev/null; rgrind report thread.callgrind").expect(0, &["other threads"]);

    for format in ["json", "markdown"] {
        let diff = desk.ok(&format!("rgrind diff thread.callgrind thread.callgrind --format={format}"));
        assert!(diff.contains("other threads"), "{diff}");
    }

    desk.write("rgrind.toml", pool_bench("thread", "during", 1000))
        .sh("rgrind check")
        .expect(2, &["measured `measured`"]);
    desk.ok("rgrind check --update");
    desk.write("rgrind.toml", pool_bench("thread", "during", 100_000))
        .sh("rgrind check")
        .expect(1, &["+198,000", "spin"]);
}

#[test]
fn only_a_function_that_follows_the_clock_is_said_to() {
    let desk = Desk::new();
    desk.write(
        "rgrind.toml",
        ["deadline", "harness", "timed"].map(|kind| pool_bench(kind, "function", 100_000)).concat(),
    );
    let results = desk.json("rgrind check --update");
    let follows = |name| row(&results["benchmarks"], name)["warnings"].to_string().contains("follows the clock");
    assert_eq!(["deadline", "harness", "timed"].map(follows), [true, true, false]);
}

#[test]
fn a_build_tool_gets_advice() {
    let desk = Desk::new();
    for command in ["['cargo', 'bench']", "['sh', '-c', 'cd . && A=1 cargo +stable bench -q']"] {
        desk.write("rgrind.toml", format!("[[bench]]\nname = 'a'\ncommand = {command}"));
        desk.sh("rgrind check --update").expect(2, &["with a `[[suite]]`"]);
    }
    desk.write("make", "#!/bin/sh").write("rgrind.toml", "[[bench]]\nname = 'a'\ncommand = ['./make']");
    let answer = desk.sh("chmod +x make; rgrind check --update").expect(0, &["1 updated; "]);
    assert!([answer.stdout, answer.stderr].iter().all(|text| text.contains("`make` is a build tool")));
}

#[test]
fn a_program_under_a_new_hash_of_cargos_is_measured() {
    let desk = Desk::new();
    let install = |rounds: &str, hash: &str| {
        let program = guest_with("command/pools.c", &[rounds]);
        desk.ok(&format!("mkdir -p deps; cp '{}' deps/parse-{hash}", program.display()));
    };
    install("-DROUNDS=1000", "0123456789abcdef");
    desk.write("rgrind.toml", "[[bench]]\nname = 'a'\ncommand = ['deps/parse-0123456789abcdef', 'plain']");
    desk.sh("rgrind check --update; touch -d yesterday deps/*").expect(0, &["1 updated\n"]);
    install("-DROUNDS=100000", "00000000000000ff");
    desk.sh("rgrind check").expect(1, &["deps/parse-00000000000000ff was measured", "[[suite]]"]);
}

#[test]
fn a_failure_says_if_the_compiler_or_a_library_differs() {
    let desk = Desk::new();
    desk.write("rgrind.toml", pool_bench("plain", "function", 1000).replace("function", "#"))
        .ok("rgrind check --update");
    desk.write("rgrind.toml", pool_bench("plain", "function", 100_000).replace("function", "#"));
    assert!(!desk.sh("rgrind check").expect(1, &[]).stdout.contains("differs"));
    desk.ok(r#"sed -i 's/^"compiler" = "/&old /; s/^\("libc.*" = "build \)/\1f/' rgrind-baselines/plain.toml"#);
    desk.sh("rgrind check").expect(1, &["compiler differs from the baseline's: it was `old GCC", "The library libc"]);
}

#[test]
fn history_formats_have_each_count_under_its_name() {
    let desk = Desk::new();
    let bench = |format| -> Value {
        let program = guest("command/benchmarks.c");
        serde_json::from_str(&desk.ok(&format!("rgrind bench second '{}' --format={format}", program.display())))
            .unwrap()
    };
    let count = &bench("json")["benchmarks"][0]["totals"][0]["new"];
    assert_eq!(bench("bencher"), json!({ "second": { "instructions": { "value": count } } }));
    assert_eq!(bench("bencher-v1"), json!({ "second": [{ "measures": { "instructions": { "value": count } } }] }));
    assert_eq!(bench("github-benchmark"), json!([{ "name": "second", "unit": "instructions", "value": count }]));
}

/// The Markdown for so many benchmarks that have regressed, improved and stayed.
fn comment(counts: [usize; 3]) -> String {
    let outcome = |name: String, new: u64| {
        let limit =
            json!({ "function": null, "event": "Ir", "old": 1000, "new": new, "limit": "+1%", "passed": new <= 1000 });
        json!({
            "name": name, "status": if new > 1000 { "regressed" } else { "passed" }, "error": null, "output": "",
            "warnings": [], "totals": [{ "event": "Ir", "old": 1000, "new": new }], "limits": [limit],
            "functions": [{ "name": "f".repeat(300), "place": null, "event": "Ir", "old": 1, "new": new }], "callers": [],
        })
    };
    let kinds = [("same", 1000, counts[2]), ("better", 900, counts[1]), ("worse", 2000, counts[0])];
    let outcomes =
        kinds.into_iter().flat_map(|(kind, new, count)| (0..count).map(move |at| outcome(format!("{kind}{at}"), new)));
    let results = json!({ "version": 1, "shard": null, "benchmarks": outcomes.collect::<Vec<_>>() });
    Desk::new().write("results", results.to_string()).sh("rgrind check --merge results --format=md").stdout
}

#[test]
fn a_comment_opens_with_the_verdict_and_folds_what_is_unchanged() {
    let text = comment([1, 1, 2]);
    assert!(text.starts_with("### rgrind check: 1 regressed, 1 improved, 2 passed\n"), "{text}");
    let places = ["`worse0`", "`better0`", "| improved |", "<details><summary>2 unchanged", "`same0`", "</details>"];
    assert!(places.map(|phrase| text.find(phrase).unwrap()).is_sorted(), "{text}");
}

#[test]
fn a_comment_fits_githubs_limit_and_says_what_it_leaves_out() {
    let text = comment([3000, 3000, 3000]);
    assert!((20_000..65_536).contains(&text.len()), "{}", text.len());
    for phrase in
        ["3000 regressed", "### worse0: regressed", "more benchmarks that changed are left out", "3000 unchanged"]
    {
        assert!(text.contains(phrase), "{phrase}");
    }
}

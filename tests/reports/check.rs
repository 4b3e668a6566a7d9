//! `rgrind check`.

use crate::{Desk, row};
use serde_json::Value;

/// Does as many rounds of `work` as its input, its argument and `$MORE` add up to. Then it may crash or hang.
const PROGRAM: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
volatile int sink;
void work(int rounds) { while (rounds--) sink += rounds; }
void unused(void) { sink = 1; }
int main(int argc, char **argv) {
    int rounds = 0;
    char line[4096];
    /* As Rust's runtime does. The lines name the program's folder. */
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);) {}
    scanf("%d", &rounds);
    work(rounds + (argc > 1 ? atoi(argv[1]) : 0) + (getenv("MORE") ? atoi(getenv("MORE")) : 0));
    if (getenv("CRASH")) { fputs("last <words>\n", stderr); abort(); }
    if (getenv("HANG")) pause();
    return 0;
}
"#;

fn desk(suite: &str) -> Desk {
    let desk = Desk::new();
    desk.write("prog.c", PROGRAM).write("rounds", "100000").write("rgrind.toml", suite).ok("cc -g -w prog.c -o prog");
    desk
}

fn bench(name: &str, rest: &str) -> String {
    format!("[[bench]]\nname = '{name}'\ncommand = ['./prog']\nstdin = 'rounds'\n{rest}\n")
}

fn total(results: &Value, name: &str) -> u64 {
    row(&results["benchmarks"], name)["totals"][0]["new"].as_u64().unwrap()
}

#[test]
fn a_regression_names_the_function_in_every_format() {
    let desk = desk(&bench("a<b", "limits = { Ir = '1%', D1mr = '50%' }"));
    desk.sh("rgrind check").expect(2, &["baseline rgrind-baselines/a%3Cb.toml is missing", "--update"]);
    desk.sh("rgrind check --update; rgrind check").expect(0, &["1 updated", "1 passed"]);
    desk.write("rounds", "110000").write("summary", "earlier\n");
    desk.sh("GITHUB_STEP_SUMMARY=summary rgrind check --junit out/j.xml --json j.json")
        .expect(1, &["+10.00% work prog.c"]);
    assert!(
        desk.read("summary").starts_with("earlier\n### rgrind check: 1 regressed")
            && desk.read("summary").contains("| `work` |")
    );
    let junit = desk.read("out/j.xml");
    assert!(
        junit.contains(r#"failures="1""#) && junit.contains(r#"name="a&lt;b""#) && junit.contains("work"),
        "{junit}"
    );
    let results: Value = serde_json::from_str(&desk.read("j.json")).unwrap();
    assert_eq!(results["benchmarks"][0]["functions"][0]["name"], "work");
    assert_eq!(results["benchmarks"][0]["callers"][0]["name"], "main");
}

#[test]
fn the_folder_environment_and_descriptors_of_the_caller_change_nothing() {
    let desk = desk(&bench("a", "limits = { Ir = '0%' }"));
    desk.ok("rgrind check --update; mkdir -p 'a much/longer/name'; cp -r prog rounds rgrind* 'a much/longer'");
    desk.ok("cd 'a much/longer/name'; echo 5 | MORE=999 RGRIND_OPTS=--cache-sim=yes rgrind check --update | cat");
    assert_eq!(desk.read("a much/longer/rgrind-baselines/a.toml"), desk.read("rgrind-baselines/a.toml"));
}

#[test]
fn settings_reach_the_program_and_process_trees_are_summed() {
    let desk = desk(
        "[defaults]\nfunction = 'work'
        [[bench]]\nname = 'argument'\ncommand = ['./prog', 100000]
        [[bench]]\nname = 'env'\ncommand = ['./prog']\nenv = { MORE = 100000 }
        [[bench]]\nname = 'cwd'\ncommand = ['../prog']\ncwd = 'a b'\nstdin = '../rounds'
        [[bench]]\nname = 'tree'\ncommand = ['sh', '-c', './prog 100000 | ./prog 100000; exit 4']\nexit_code = 4",
    );
    let results = desk.json("mkdir 'a b' %p; TMPDIR=%p rgrind check --update --keep-profiles kept");
    let one = total(&results, "argument");
    assert_eq!(["env", "cwd", "tree"].map(|name| total(&results, name)), [one, one, 2 * one]);
    assert_eq!(desk.json("rgrind report kept/tree.callgrind")["totals"]["Ir"], 2 * one);
}

#[test]
fn limits_may_be_absolute_or_on_one_function() {
    let suite = [
        bench("ceiling", "limits = { Ir = 1_000_000_000 }"),
        bench("growth", "limits = { Ir = '+100' }"),
        bench("function", "function_limits = { work = { Ir = '0.5%' } }"),
    ];
    let desk = desk(&suite.concat());
    desk.ok("rgrind check --update; echo 101000 >rounds");
    for (name, code, phrase) in
        [("ceiling", 0, "1,000,000,000 ok"), ("growth", 1, "limit is +100"), ("function", 1, "Ir of work")]
    {
        desk.sh(&format!("rgrind check {name}")).expect(code, &[phrase]);
    }
}

#[test]
fn what_cannot_be_measured_is_an_error_and_records_nothing() {
    let desk = desk("");
    for (settings, phrases) in [
        ("env = { CRASH = 1 }", &["killed by signal 6", "last <words>"][..]),
        ("env = { HANG = 1 }\ntimeout = 1", &["stopped after 1 s"]),
        ("exit_code = 1", &["exited with status 0, not 1"]),
        ("function = 'unused'", &["`unused` never ran"]),
        ("function_limits = { unused = { Ir = '1%' } }", &["never ran"]),
        ("options = ['--collect-atstart=no']", &["the cost is zero"]),
        ("options = ['--no-such-option']", &["--no-such-option"]),
        ("cwd = 'nowhere'", &["is not a folder"]),
    ] {
        desk.write("rgrind.toml", bench("a", settings)).sh("rgrind check --update").expect(2, phrases);
        assert!(!desk.path("rgrind-baselines").exists());
    }
}

#[test]
fn a_baseline_that_does_not_fit_is_an_error() {
    let desk = desk(&bench("a", "options = ['--cache-sim=yes']"));
    desk.ok("rgrind check --update");
    for (settings, phrase) in [
        ("options = ['--D1=65536,8,64']", "unlike machine model: D1 cache"),
        ("", "now counts Ir;"),
        ("options = ['--cache-sim=yes']\nfunction = 'work'", "measured the whole program"),
    ] {
        desk.write("rgrind.toml", bench("a", settings)).sh("rgrind check").expect(2, &[phrase, "--update"]);
    }
}

#[test]
fn shards_merge_into_the_report_of_the_whole() {
    let desk = desk(&["a", "b", "c"].map(|name| bench(name, "")).concat());
    desk.ok("rgrind check --update; echo 200000 >rounds");
    desk.ok("for n in 1 2; do rgrind check --shard $n/2 --json $n.json || test $? = 1; done");
    let merged = desk.sh("rgrind check --merge 2.json 1.json").expect(1, &["3 regressed"]);
    assert_eq!(merged.stdout, desk.sh("rgrind check").stdout);
    desk.sh("rgrind check --merge 1.json").expect(2, &["shard 2/2 are missing"]);
    desk.sh("rgrind check --merge 1.json 1.json 2.json").expect(2, &["given twice"]);
    desk.sh("head -c 99 1.json >cut; rgrind check --merge cut 2.json").expect(2, &["cut is not a whole result"]);
}

#[test]
fn a_terminated_check_leaves_no_process_and_no_file() {
    let desk = desk("[[bench]]\nname = 'a'\ncommand = ['sh', '-c', 'touch started; exec ./prog']\nenv = { HANG = 1 }");
    let script = "mkdir tmp; TMPDIR=tmp rgrind check & until test -e started; do sleep 0.05; done; kill $!; wait $!";
    desk.sh(script).expect(128 + 15, &[]);
    assert_eq!(desk.ok("ls tmp"), "");
    wait_for_benchmarks_to_end(&desk);
}

#[test]
fn a_killed_check_or_bench_leaves_no_process() {
    let family = "['sh', '-c', 'touch $TMPDIR/left; sleep 9999 & (setsid sleep 9999 &); touch started; wait']";
    let (benchmark, desk) = (format!("[[bench]]\nname = 'killed'\ncommand = {family}"), desk(""));
    let family = family.replace("touch $TMPDIR/left; ", "");
    for (command, settings) in [
        ("check", benchmark.clone()),
        ("bench", benchmark.clone()),
        ("check", format!("{benchmark}\noptions = ['--trace-children-skip=*']")),
        ("check", format!("build = {family}\n{benchmark}")),
        ("bench", format!("[[suite]]\nharness = 'google'\ncommand = {family}")),
    ] {
        let start = format!("rm -f started; TMPDIR=. rgrind {command} >/dev/null 2>&1 &");
        let script = format!("{start} until test -e started; do sleep 0.05; done; kill -KILL $!; wait $!");
        desk.write("rgrind.toml", settings).sh(&script).expect(128 + 9, &[]);
        wait_for_benchmarks_to_end(&desk);
    }
    let is_empty = "[[bench]]\nname = 'killed'\ncommand = ['sh', '-c', 'test ! -e $TMPDIR/left']";
    desk.write("rgrind.toml", is_empty).ok("rgrind bench");
}

fn wait_for_benchmarks_to_end(desk: &Desk) {
    let works_here =
        |process: std::fs::DirEntry| process.path().join("cwd").read_link().is_ok_and(|cwd| cwd == desk.path(""));
    crate::support::wait_until("the benchmark ends", || !std::fs::read_dir("/proc").unwrap().flatten().any(works_here));
}

/// The files in `released` were written by version 0.1.0.
#[test]
fn baselines_and_shards_of_the_first_release_are_still_judged() {
    let (desk, program) = (Desk::new(), crate::support::guest("exact/loops.S"));
    desk.ok(&format!(
        "cp -r '{}/tests/reports/released/.' .; cp '{}' loops",
        env!("CARGO_MANIFEST_DIR"),
        program.display()
    ));
    desk.sh("rgrind check --merge shard-*.json").expect(0, &["2 passed\n"]);
    desk.sh("rgrind check").expect(0, &["9,194 9,194", "2 passed\n"]);
    desk.sh("sed -i 's/^totals = .9194/totals = [9193/' rgrind-baselines/plain.toml; rgrind check")
        .expect(1, &["1 regressed"]);
}

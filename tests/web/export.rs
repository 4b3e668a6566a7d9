//! Each format, in a real reader.

use crate::fixture::{AUDIT, Bench, SCRAMBLE, function, items};
use serde_json::Value;
use std::collections::BTreeMap;

const FLAMEGRAPH: &str = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl";
const SPEEDSCOPE_SCHEMA: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/web/node_modules/speedscope/dist/release/file-format-schema.json");

/// Sums costs by name, leaving out zeros.
fn by_name<'a>(costs: impl Iterator<Item = (&'a str, u64)>) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::new();
    costs.filter(|&(_, cost)| cost > 0).for_each(|(name, cost)| *sums.entry(name.into()).or_default() += cost);
    sums
}

fn self_costs(bench: &Bench, event: &str) -> BTreeMap<String, u64> {
    let report = bench.report(&["--group=name"]);
    by_name(
        items(&report, "functions").iter().map(|f| (f["name"].as_str().unwrap(), f["self"][event].as_u64().unwrap())),
    )
}

#[test]
fn folded_stacks_keep_every_self_cost_and_say_when_they_are_estimated() {
    for (stacks, is_estimate) in [("--stacks=yes", false), ("--stacks=no", true)] {
        let bench = Bench::with_shop(&[stacks]);
        let folded = bench.rgrind(&["export", "out", "--format=folded"]);
        let lines: Vec<_> = folded.stdout.lines().map(|line| line.rsplit_once(' ').unwrap()).collect();
        let leaves = lines.iter().map(|(stack, cost)| (stack.rsplit(';').next().unwrap(), cost.parse().unwrap()));
        assert_eq!(by_name(leaves), self_costs(&bench, "Ir"));
        assert_eq!(folded.stderr.contains("estimate"), is_estimate);
        assert!(lines.iter().any(|(stack, _)| stack.ends_with(&format!("main;long_errand();relay(int);{SCRAMBLE}"))));
    }
}

#[test]
fn what_cannot_be_exported_is_refused() {
    let bench = Bench::new();
    bench.write("out", "events: Ir Dr Dw D1mr\nfn=f\n1 9 4 4 1\n");
    for (options, cause) in [
        (&["--format=folded", "-e", "Bc"][..], "--branch-sim=yes"),
        (&["--format=pprof", "-e", "D1rate"], "is a rate"),
        (&["--format=dot", "-e", "Ir,Dr"], "one event"),
        (&["--format=folded", "--threshold=2"], "--format=dot"),
        (&["--format=dot", "-o", "no/such/folder"], "cannot write"),
        (&["--format=dot", "-o", "./out"], "would replace"),
    ] {
        let message = bench.refusal(&[&["export", "out"], options].concat());
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
#[ignore = "needs flamegraph.pl"]
fn flamegraph_pl_draws_folded_stacks() {
    let bench = Bench::with_shop(&["--stacks=yes"]);
    bench.rgrind(&["export", "out", "--format=folded", "-o", "folded"]);
    let (drawn, report) = (bench.run("perl", &[FLAMEGRAPH, "folded"]), bench.report(&[]));
    let picture = drawn.stdout.replace(',', "");
    assert_eq!(drawn.stderr, "");
    assert!(picture.contains(&format!("<title>all ({} samples", report["totals"]["Ir"])));
    assert!(picture.contains(&format!("<title>main ({} samples", function(&report, "main")["inclusive"]["Ir"])));
    assert!(picture.contains("(Order const&amp;) const ("));
}

#[test]
#[ignore = "needs go"]
fn pprof_gives_the_same_self_and_inclusive_costs() {
    let bench = Bench::with_shop(&["--stacks=yes", "--tool=cachesim"]);
    bench.rgrind(&["export", "out", "--format=pprof", "-o", "out.pb.gz"]);
    let report = bench.report(&["--group=name"]);
    for event in ["Ir", "D1mr"] {
        let index = format!("-sample_index={event}");
        let top = bench.run("go", &["tool", "pprof", "-top", "-nodefraction=0", &index, "out.pb.gz"]).stdout;
        assert!(
            top.starts_with("File: shop") && top.contains(&format!("of {} total", report["totals"][event])),
            "{top}"
        );
        for name in ["main", AUDIT, "Shop::bill()"] {
            let line = top.lines().find(|line| line.ends_with(&format!("  {name}"))).expect(&top);
            let (words, expected): (Vec<_>, _) = (line.split_whitespace().collect(), function(&report, name));
            assert_eq!([words[0], words[3]], ["self", "inclusive"].map(|kind| expected[kind][event].to_string()));
        }
    }
}

#[test]
#[ignore = "needs speedscope's schema and jsonschema"]
fn speedscope_s_schema_accepts_its_format() {
    let bench = Bench::with_shop(&["--tool=cachesim"]);
    bench.rgrind(&["export", "out", "--format=speedscope", "-e", "Ir,D1mr", "-o", "out.json"]);
    bench.run("/usr/bin/python3", &["-m", "jsonschema", "-i", "out.json", SPEEDSCOPE_SCHEMA]);
    let file: Value = serde_json::from_str(&bench.read("out.json")).unwrap();
    for (profile, event) in items(&file, "profiles").iter().zip(["Ir", "D1mr"]) {
        let leaves = items(profile, "samples").iter().zip(items(profile, "weights")).map(|(stack, weight)| {
            let frame = stack.as_array().unwrap().last().unwrap().as_u64().unwrap() as usize;
            (file["shared"]["frames"][frame]["name"].as_str().unwrap(), weight.as_u64().unwrap())
        });
        assert_eq!(by_name(leaves), self_costs(&bench, event));
    }
}

#[test]
#[ignore = "needs graphviz"]
fn graphviz_draws_the_graph_and_names_stay_text() {
    let bench = Bench::with_shop(&[]);
    let draw = || {
        bench.rgrind(&["export", "out", "--format=dot", "-o", "out.dot"]);
        let drawn = bench.run("dot", &["-Tsvg", "out.dot"]);
        assert_eq!(drawn.stderr, "");
        drawn.stdout
    };
    let (picture, report) = (draw(), bench.report(&[]));
    let share = function(&report, AUDIT)["self"]["Ir"].as_f64().unwrap() / report["totals"]["Ir"].as_f64().unwrap();
    assert!(picture.contains(&format!(">{AUDIT}<")) && picture.contains(&format!("(self {:.2}%)", 100.0 * share)));

    bench.write("out", "events: Ir\nfn=a\"];b[\\N &lt; <c>\\\n1 5\n");
    assert!(draw().contains(">a&quot;];b[\\N &amp;lt; &lt;c&gt;\\<"));
}

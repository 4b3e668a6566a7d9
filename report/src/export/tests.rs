use super::*;
use crate::{CallGraph, Grouping, Metrics};
use callgraph::profile::{FunctionIndex, Profile, StackIndex, StackNode};
use std::collections::BTreeMap;
use std::fmt::Write;

fn parse(body: &str) -> Profile {
    outfmt::Parts::new(format!("events: Ir\n{body}").as_bytes()).next().unwrap().unwrap()
}

fn folded(profile: &Profile) -> String {
    let (metrics, mut text) = (Metrics::new(&profile.events, &[]), Vec::new());
    write_folded(&mut text, &Stacks::new(&CallGraph::new(profile, Grouping::Function), metrics.counted())).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn a_shared_callee_is_divided_by_what_its_callers_paid() {
    let profile = parse(
        "fn=main\n1 1\ncfn=a\ncalls=1 1\n1 30\ncfn=b\ncalls=1 1\n1 90\n\
         fn=a\ncfn=c\ncalls=1 1\n1 30\nfn=b\ncfn=c\ncalls=1 1\n1 90\n\
         fn=c\n1 80\ncfn=d\ncalls=2 1\n1 40\nfn=d\n1 40\n",
    );
    assert_eq!(folded(&profile), "main 1\nmain;a;c 20\nmain;a;c;d 10\nmain;b;c 60\nmain;b;c;d 30\n");
}

#[test]
fn names_cannot_break_a_folded_line() {
    let profile = parse("fn=<[u8; 4]>::f\n1 5\nfn=# top\n1 6\nfn=line 12\n1 7\n");
    assert_eq!(folded(&profile), "<[u8: 4]>::f 5\n_# top 6\nline_12 7\n");
}

#[test]
fn an_estimate_keeps_every_self_cost_in_any_graph() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (count, mut body, mut expected) = (rng.usize(1..40), String::new(), BTreeMap::new());
        for function in 0..count {
            let own = 1 << rng.u32(..30);
            expected.insert(format!("f{function}"), own);
            writeln!(body, "fn=f{function}\n1 {own}").unwrap();
            for _ in 0..rng.usize(..5) {
                writeln!(body, "cfn=f{}\ncalls=1 1\n1 {}", rng.usize(..count), rng.u64(..3) << rng.u32(..30)).unwrap();
            }
        }
        let mut found: BTreeMap<String, u64> = BTreeMap::new();
        for (stack, value) in folded(&parse(&body)).lines().map(|line| line.rsplit_once(' ').unwrap()) {
            *found.entry(stack.rsplit(';').next().unwrap().into()).or_default() += value.parse::<u64>().unwrap();
        }
        assert_eq!(found, expected, "seed {seed}");
    }
}

#[test]
fn a_million_recorded_frames_are_cut_without_losing_cost() {
    let mut profile = parse("fn=f'2\n1 1000000\n");
    profile.stacks.extend((0..1_000_000u32).map(|depth| StackNode {
        parent: depth.checked_sub(1).map(StackIndex),
        function: FunctionIndex(0),
        costs: [1].into_iter().collect(),
    }));
    let text = folded(&profile);
    assert_eq!(text.lines().count(), Stacks::DEEPEST);
    assert!(text.starts_with("f 1\nf;f 1\n") && text.ends_with(";f 999001\n"));
}

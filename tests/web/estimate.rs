//! The page and `rgrind export` each estimate whole stacks from caller-callee pairs, and must agree.

use crate::fixture::Bench;
use std::collections::BTreeMap;
use std::fmt::Write;

/// Makes the flame graph's next question to the page's estimate also list every stack, with its inclusive cost.
/// Like the export, it leaves the depth of recursion out of names.
const LIST_STACKS: &str = r"{
    const { prototype } = exported.EstimatedStacks, { roots } = prototype;
    const list = (above) => (frame) => {
        const stack = above + frame.fn.name.replace(/'\d+$/, '');
        return frame.cost < 1 ? [] : [[stack, frame.cost], ...frame.children().flatMap(list(stack + ';'))];
    };
    prototype.roots = function () {
        window.listedStacks = roots.call(this).flatMap(list(''));
        return roots.call(this);
    };
}";

/// The export gives stacks below this share of the total to their likeliest neighbours, and the page does not.
const SMALLEST_SHARE: f64 = 2e-5;

/// Returns how many stacks were compared.
fn assert_estimates_agree(bench: &Bench, case: &str) -> usize {
    let mut page = bench.page();
    page.eval(LIST_STACKS);
    page.click("#tab-flame");
    let mut shown = BTreeMap::<String, f64>::new();
    for (stack, cost) in serde_json::from_value::<Vec<(String, f64)>>(page.eval("window.listedStacks")).unwrap() {
        *shown.entry(stack).or_default() += cost;
    }

    let (mut exported, mut total) = (BTreeMap::<&str, f64>::new(), 0.0);
    let folded = bench.rgrind(&["export", "out", "--format=folded"]).stdout;
    for (stack, cost) in folded.lines().map(|line| line.rsplit_once(' ').unwrap()) {
        let cost: f64 = cost.parse().unwrap();
        total += cost;
        for end in stack.match_indices(';').map(|(end, _)| end).chain([stack.len()]) {
            *exported.entry(&stack[..end]).or_default() += cost;
        }
    }
    let least = (total * SMALLEST_SHARE).max(1.0);
    let too_small = shown.values().filter(|&&cost| cost < least).sum::<f64>();
    let tolerance = too_small + shown.len() as f64;
    assert!(tolerance < total / 200.0, "{case}: a tolerance of {tolerance} in {total} shows nothing");
    for stack in shown.keys().map(String::as_str).chain(exported.keys().copied()) {
        let [shown, exported] = [shown.get(stack), exported.get(stack)].map(|cost| cost.copied().unwrap_or(0.0));
        assert!((shown - exported).abs() <= tolerance, "{case}: {stack} is {shown} on the page, {exported} exported");
    }
    shown.len()
}

/// The profile of a program whose few functions call each other at random, in cycles too.
fn random_profile(seed: u64) -> String {
    const FUNCTIONS: usize = 10;
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut own, mut calls) = ([0; FUNCTIONS], BTreeMap::<_, u64>::new());
    for _ in 0..20 {
        let mut stack = vec![0];
        stack.extend((0..random.usize(1..6)).map(|_| random.usize(1..FUNCTIONS)));
        let cost = random.u64(1_000_000..100_000_000);
        own[stack[stack.len() - 1]] += cost;
        stack.windows(2).for_each(|pair| *calls.entry((pair[0], pair[1])).or_default() += cost);
    }
    let mut text = String::from("events: Ir\nfl=random.c\n");
    for (caller, cost) in own.into_iter().enumerate() {
        writeln!(text, "fn=f{caller}\n1 {cost}").unwrap();
        for ((_, callee), cost) in calls.range((caller, 0)..(caller + 1, 0)) {
            writeln!(text, "cfn=f{callee}\ncalls=1 1\n1 {cost}").unwrap();
        }
    }
    text
}

#[test]
#[ignore = "needs chromium"]
fn on_random_graphs_with_cycles() {
    let compare = |seed| {
        let bench = Bench::new();
        bench.write("out", random_profile(seed));
        assert_estimates_agree(&bench, &format!("seed {seed}"))
    };
    assert!((0..4).map(compare).sum::<usize>() > 200);
}

#[test]
#[ignore = "needs chromium"]
fn on_a_real_program() {
    assert!(assert_estimates_agree(&Bench::with_shop(&["--collect-in=main"]), "shop") > 20);
}

//! No record is lost or read twice, and no flag changed, as busy code moves from one chunk of the stream to the next.

use crate::support::{Job, each};

const ROUNDS: u64 = 4_000_000;

/// What the guest's loop computes: the calls of each function, and its sum.
fn expected() -> ([u64; 2], u64) {
    let (mut calls, mut sum, mut term, mut carry) = ([0; 2], 0u64, 1u64, false);
    for _ in 0..ROUNDS {
        calls[usize::from(carry)] += 1;
        term = term.wrapping_mul(5).wrapping_add(7);
        sum = sum.wrapping_add(term).wrapping_add(carry.into());
        carry = sum < term;
    }
    (calls, sum)
}

#[test]
fn in_every_layout_with_and_without_a_budget_and_signals() {
    let layouts: [&[&str]; 4] =
        [&["--tool=cachegrind", "--cache-sim=no"], &[], &["--tool=cachesim"], &["--tool=cachesim", "--tlb-sim=yes"]];
    let ([first, second], sum) = expected();
    let cases = layouts.into_iter().flat_map(|layout| [(layout, 0, 0), (layout, 0, 500), (layout, 1, 500)]);
    each(cases.map(|case| (format!("{case:?}"), case)), |(options, threads, signals)| {
        let job = Job::guest("long_stream.c").args(std::iter::repeat_n("thread", threads));
        let started = job.start(options);
        started.line_after("ready");
        started.hail_after("go", signals);
        let run = started.finish();
        assert_eq!(run.stdout.lines().last(), Some(&*format!("{first} {second} {sum}")), "{}", run.stderr);
        let own = ["first", "second", "spin"].map(|function| run.costs().own(function, "Ir"));
        assert_eq!(own, [2 * first, 3 * second, 8 * ROUNDS + 8]);
        if !options.contains(&"--tool=cachegrind") {
            assert_eq!(["first", "second"].map(|callee| run.costs().calls("spin", callee)), [first, second]);
        }
    });
}

//! Every report on a chain of a million calls.

use crate::Desk;
use std::fmt::Write;

const DEPTH: u64 = 1_000_000;

/// `f1` calls `f2`, and so on; the last calls `f2` again, which makes nearly all of it one cycle.
fn chain(has_stacks: bool) -> Desk {
    let mut text = String::from("positions: instr line\nevents: Ir\nfl=deep.c\nfn=(1) f1\n");
    for (n, next) in (1..DEPTH).zip(2..) {
        writeln!(text, "fn=({n})\n{n} {n} 1\ncfn=({next}) f{next}\ncalls=1 0 0\n* * {}", DEPTH - n).unwrap();
    }
    writeln!(text, "fn=({DEPTH})\n0 0 1\ncfn=(2)\ncalls=1 0 0\n* * 0").unwrap();
    for n in (1..=DEPTH).filter(|_| has_stacks) {
        writeln!(text, "#rgrind1 function\t???\tdeep.c\tf{n}\n#rgrind1 stack {} {n} 1", n - 1).unwrap();
    }
    let desk = Desk::new();
    desk.write("deep", text + &format!("totals: {DEPTH}\n"));
    desk
}

#[test]
fn tables_annotation_and_comparison() {
    let desk = chain(false);
    desk.sh("rgrind report deep --group=name --sort=inclusive").expect(0, &["1,000,000 100.00% 0 f1 "]);
    desk.sh("rgrind report deep --callers=f1000000").expect(0, &["f999999"]);
    desk.sh("rgrind report deep --source=deep.c | tail -1").expect(0, &["999999 → ≤1 Ir in 1× f1000000"]);
    desk.sh("rgrind diff deep deep --limit f1:Ir=0%").expect(0, &["f1 Ir 1,000,000 1,000,000"]);
}

#[test]
fn trees_with_and_without_stacks() {
    for has_stacks in [false, true] {
        chain(has_stacks)
            .sh("rgrind report deep --tree --depth=all --threshold=0 | tail")
            .expect(0, &["[999999] f1000000"]);
    }
}

//! `rgrind diff`.

use crate::{Desk, SMALL};
use serde_json::json;

/// `SMALL`, and a rebuild elsewhere in which `Tree::walk` has moved down 10 lines and one of them costs 20 more.
fn desk() -> Desk {
    let mut new = SMALL.replace("/old/build/prog", "/new/renamed").replace("/old/build", "/new");
    for (before, after) in [
        ("walk(int)", "walk(int) [clone .isra.0]"),
        ("(1) main\n", "(1) main.llvm.123\n"),
        ("\n10 ", "\n20 "),
        ("\n11 50", "\n21 70"),
        ("\n11 ", "\n21 "),
        ("4 800", "4 820"),
        ("totals: 1000", "totals: 1020"),
    ] {
        new = new.replace(before, after);
    }
    let desk = Desk::new();
    desk.write("old", SMALL).write("new", new);
    desk
}

#[test]
fn only_what_changed_is_listed() {
    let diff = desk().json("rgrind diff old new -e Ir");
    assert_eq!(diff["totals"][0], json!({"event": "Ir", "old": 1000, "new": 1020}));
    let ([function], [line]) = (&diff["functions"].as_array().unwrap()[..], &diff["lines"].as_array().unwrap()[..])
    else {
        panic!("not one function and one line: {diff}")
    };
    assert_eq!(
        json!([function["name"], function["old"]["Ir"], function["new"]["Ir"]]),
        json!(["Tree::walk(int)", 800, 820])
    );
    assert_eq!([&line["old_line"], &line["new_line"], &line["old"]["Ir"], &line["new"]["Ir"]], [11, 21, 200, 220]);
}

#[test]
fn limits_decide_the_exit_code() {
    let desk = desk();
    for (arguments, code, phrase) in [
        ("old new", 0, "Ir 1,000 1,020 +20 +2.00%"),
        ("old new --limit Ir=2%", 0, "ok"),
        ("old new --limit Ir=1.99%", 1, "over the limit"),
        ("new old --limit Ir=0%", 0, "-20"),
        ("old new --limit Dr=0% --limit ir=+19", 1, "over the limit"),
        ("old old --limit Ir=999", 1, "No function's Ir has changed"),
        ("old new --limit Tree::walk:Ir=2%", 1, "Tree::walk(int) Ir 800 820"),
        ("old new --limit Tree::wlak:Ir=2%", 2, "did you mean `Tree::walk`?"),
        ("old new --limit Bc=1%", 2, "no event `Bc`"),
        ("old new --limit D1rate=1%", 2, "is a rate"),
        ("old new --limit Ir=fast", 2, "is not a limit"),
        ("old missing", 2, "cannot read missing"),
    ] {
        desk.sh(&format!("rgrind diff {arguments}")).expect(code, &[phrase]);
    }
}

#[test]
fn unlike_machines_and_empty_runs_never_pass() {
    let desk = desk();
    desk.write("other", SMALL.replace("32768 B", "65536 B")).write("empty", "events: Ir\ntotals: 0\n");
    desk.sh("rgrind diff old other").expect(2, &["unlike machines: D1 cache", "--allow-unlike"]);
    desk.sh("rgrind diff old other --allow-unlike").expect(0, &[]);
    desk.sh("rgrind diff old empty --limit Ir=1%").expect(2, &["no cost"]);
}

#[test]
fn a_program_may_be_named_like_a_subcommand() {
    let desk = Desk::new();
    desk.write("bin/diff", "#!/bin/sh\necho mine $1\nexit 3\n");
    desk.sh("chmod +x bin/diff; PATH=bin:$PATH rgrind -q -- diff a").expect(3, &["mine a"]);
}

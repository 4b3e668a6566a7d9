//! `rgrind diff` across edits of the source.

use crate::Desk;
use serde_json::Value;
use std::collections::BTreeSet;

/// The old number, the new number and the growth of each line of `file` that has changed by more than `least`.
fn changes(diff: &Value, file: &str, least: u64) -> BTreeSet<(Option<u64>, Option<u64>, i64)> {
    let growth = |line: &Value| line["new"]["Ir"].as_i64().unwrap_or(0) - line["old"]["Ir"].as_i64().unwrap_or(0);
    let lines = diff["lines"].as_array().unwrap().iter().filter(|line| line["file"] == file);
    let lines = lines.filter(|line| growth(line).unsigned_abs() > least);
    lines.map(|line| (line["old_line"].as_u64(), line["new_line"].as_u64(), growth(line))).collect()
}

#[test]
fn only_the_deleted_and_the_inserted_line_change() {
    let desk = Desk::with_guests("names");
    let profile = |side: &str, folder: &str, tool: &str| {
        format!(
            "mkdir -p {folder}; cp edit_{side}.cpp {folder}/edit.cpp; c++ -O0 -g {folder}/edit.cpp -o {folder}/prog
                 rgrind -q --tool={tool} -o {side} {folder}/prog;"
        )
    };
    let in_place = profile("old", "a", "callgraph") + &profile("new", "a", "callgraph");
    // As Valgrind's, these profiles have no hashes, and the old sources have moved.
    let in_folders = profile("old", "b", "callgrind")
        + &profile("new", "c", "callgrind")
        + "sed -i /rgrind1.lines/d old new; mv b d";
    for (script, search) in [(in_place, ""), (in_folders, "--search=d")] {
        desk.ok(&script);
        let diff = desk.json(&format!("rgrind diff old new {search}"));
        let lines: Vec<_> =
            changes(&diff, "edit.cpp", 0).into_iter().map(|(old, new, growth)| (old, new, growth > 0)).collect();
        assert_eq!(lines, [(None, Some(14), true), (Some(15), None, false)], "{diff:#}");
        assert_eq!([0, 1].map(|rank| &diff["functions"][rank]["name"]), ["shop::lookup(int)", "shop::tidy(int)"]);
        assert!(!diff.to_string().contains("_name(") && diff["warnings"] == Value::Array(Vec::new()), "{diff:#}");
    }
    desk.sh("rgrind diff old new").expect(0, &["which lines of edit.cpp are the same is a guess", "--search"]);
}

#[test]
fn a_renamed_function_is_known_by_its_text_even_if_its_cost_has_changed() {
    let desk = Desk::with_guests("names");
    let profile = |name: &str| format!("c++ -O1 -g edit_old.cpp -o prog; rgrind -q -o {name} ./prog;");
    desk.ok(&(profile("old")
        + "sed -i 's/lookup(20000/lookup(30000/; s/lookup/find/' edit_old.cpp;"
        + &profile("new")));
    let function = &desk.json("rgrind diff old new")["functions"][0];
    assert_eq!([&function["old_name"], &function["name"]], ["shop::lookup(int)", "shop::find(int)"]);
}

#[test]
fn unnamed_functions_that_only_moved_have_not_changed() {
    let desk = Desk::with_guests("names");
    let profile = |name: &str| format!("cc -s recursion.c -o prog; rgrind -q -o {name} ./prog;");
    desk.ok(&(profile("old")
        + "sed -i '3a int unused(int n) { return n * n; }' recursion.c; sed -i 's/fib(20)/fib(21)/' recursion.c;"
        + &profile("new")));
    let diff = desk.json("rgrind diff old new -e Ir");
    let own: Vec<_> = diff["functions"].as_array().unwrap().iter().filter(|it| it["object"] == "prog").collect();
    assert!(own.len() == 2 && own.iter().all(|it| it["old_name"].is_string()), "only fib and leaf: {diff:#}");
}

/// A program whose every line costs what its own text says.
fn program(lines: &[String]) -> String {
    format!("volatile long sink;\nint main(void) {{\n{}\nreturn 0;\n}}\n", lines.join("\n"))
}

#[test]
fn random_edits_show_on_the_edited_lines_alone() {
    const FIRST: u64 = 3;
    let mut rng = fastrand::Rng::with_seed(19);
    // Few kinds of line, so that both texts and costs repeat.
    let mut line = |kinds: u32| match rng.u32(..kinds) {
        0 => "// a comment".to_owned(),
        kind @ 1..4 => format!("sink += {kind};"),
        kind => format!("for (int i = 0; i < {}; i++) sink += {kind};", kind % 5 + 1),
    };
    let (desk, mut choices) = (Desk::new(), fastrand::Rng::with_seed(20));
    let mut lines: Vec<_> = (0..30).map(|_| line(12)).collect();
    let profile = |lines: &[String], name: &str| {
        desk.write("a.c", program(lines))
            .ok(&format!("cc -g a.c -o prog; rgrind -q --collect-in=main -o {name} ./prog"));
    };
    profile(&lines, "new");
    for _ in 0..25 {
        let (old, mut removed, mut added) = (lines.clone(), Vec::new(), Vec::new());
        for _ in 0..choices.usize(1..5) {
            let (from, to) = (choices.usize(..lines.len()), choices.usize(..lines.len()));
            match choices.u8(..4) {
                0 => removed.push(lines.remove(from)),
                1 => lines[from.min(to)..=from.max(to)].rotate_left(1),
                edit => {
                    added.push(line(30));
                    removed.extend(lines.splice(from..from + usize::from(edit == 2), added.last().cloned()));
                }
            }
        }
        desk.ok("mv new old");
        profile(&lines, "new");
        let diff = desk.json("rgrind diff old new");
        let found = changes(&diff, "a.c", 0);
        let text =
            |lines: &[String], number: Option<u64>| number.map(|number| lines[(number - FIRST) as usize].clone());
        for &(before, after, _) in &found {
            let is_edited = text(&old, before).is_none_or(|it| removed.contains(&it))
                && text(&lines, after).is_none_or(|it| added.contains(&it));
            assert!(is_edited, "{before:?} {after:?}\n{}{}", program(&old), program(&lines));
        }
        let total = |side: &str| diff["totals"][0][side].as_i64().unwrap();
        assert_eq!(found.iter().map(|(.., growth)| growth).sum::<i64>(), total("new") - total("old"));
    }
}

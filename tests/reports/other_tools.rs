//! rgrind's reader against callgrind_annotate, and its extensions against other readers.

use crate::Desk;
use std::collections::BTreeMap;

type Costs = BTreeMap<String, u64>;

/// The `file:function` rows of callgrind_annotate, with their counts.
fn annotated(desk: &Desk, options: &str) -> Vec<(String, u64)> {
    let text = desk.ok(&format!("callgrind_annotate --auto=no --threshold=100 --show-percs=no {options} out"));
    let rows = text.split("file:function").nth(1).unwrap().lines().filter_map(|line| {
        let (count, place) = line.trim_start().split_once(' ')?;
        let place = place.trim().rsplit_once(" [").map_or(place.trim(), |(place, _object)| place);
        Some((place.to_owned(), count.replace(',', "").parse().ok()?))
    });
    rows.collect()
}

fn sum(rows: impl IntoIterator<Item = (String, u64)>) -> Costs {
    let mut costs = Costs::new();
    rows.into_iter().filter(|row| row.1 > 0).for_each(|(name, count)| *costs.entry(name).or_default() += count);
    costs
}

fn agrees_with_callgrind_annotate(command: &str) {
    let desk = Desk::new();
    desk.ok(&format!("valgrind -q --tool=callgrind --callgrind-out-file=out {command}"));
    let report = desk.json("rgrind report out");
    let functions = report["functions"].as_array().unwrap();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();

    // It lists the pieces that a function has in other files apart, so self costs are compared by name.
    let theirs =
        sum(annotated(&desk, "").into_iter().map(|(place, count)| (place.split_once(':').unwrap().1.into(), count)));
    assert_eq!(sum(functions.iter().map(|f| (text(&f["name"]), f["self"]["Ir"].as_u64().unwrap()))), theirs);

    // It counts recursive calls repeatedly, and calls open at the end include the last block, which no line has.
    let theirs = sum(annotated(&desk, "--inclusive=yes"));
    let plain = functions.iter().filter(|f| f["calls"] != 0 && !text(&f["name"]).contains('\''));
    let ours =
        sum(plain
            .map(|f| (format!("{}:{}", text(&f["file"]), text(&f["name"])), f["inclusive"]["Ir"].as_u64().unwrap())));
    let unequal: Vec<_> =
        ours.iter().filter(|&(place, cost)| theirs.get(place).is_none_or(|other| other.abs_diff(*cost) > 20)).collect();
    assert!(ours.len() > 300 && unequal.is_empty(), "{unequal:?}");
}

#[test]
#[ignore = "needs valgrind and sqlite3"]
fn sqlite_agrees_with_callgrind_annotate() {
    let query = "with recursive c(x) as (select 1 union all select x + 1 from c where x < 5000) select sum(x) from c";
    agrees_with_callgrind_annotate(&format!("sqlite3 :memory: '{query}'"));
}

#[test]
#[ignore = "needs valgrind and python3"]
fn python_agrees_with_callgrind_annotate() {
    agrees_with_callgrind_annotate("/usr/bin/python3 -c 'import json; json.dumps(list(range(999)))'");
}

#[test]
#[ignore = "needs valgrind and gprof2dot"]
fn other_readers_pass_over_the_extensions() {
    let desk = Desk::new();
    desk.ok("rgrind -q --stacks=yes --timeline=10000 --data-sim=yes --callgrind-out-file=out true");
    for keyword in ["build", "stack", "sample", "data"] {
        assert!(desk.read("out").contains(&format!("#rgrind1 {keyword} ")), "no {keyword}");
    }
    for reader in ["callgrind_annotate --auto=no", "gprof2dot -f callgrind"] {
        let with = desk.sh(&format!("cp out copy; {reader} copy")).expect(0, &[]);
        assert_eq!(
            (with.stdout, with.stderr),
            (desk.ok(&format!("grep -v '^#rgrind' out >copy; {reader} copy")), String::new())
        );
    }
}

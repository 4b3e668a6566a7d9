//! `--sharing`.

use crate::support::{Desk, Job};
use serde_json::Value;

#[test]
fn only_threads_that_overlap_and_write_move_a_line() {
    // The four threads make 1,200,000 accesses.
    let (many, none) = (300_000..=1_210_000, 0..=1000);
    for (way, falsely, truly) in [
        ("packed", &many, &none),
        ("same", &none, &many),
        ("padded", &none, &none),
        ("serial", &none, &none),
        ("reading", &none, &none),
    ] {
        let costs = Job::guest("memory/counters.c").arg(way).rgrind(&["--sharing"]).costs();
        let found = ["FalseShare", "TrueShare"].map(|event| costs.total(event));
        assert!(falsely.contains(&found[0]) && truly.contains(&found[1]), "{way}: {found:?}");
    }
}

/// The rows of the report that are about its first line.
fn users_of_busiest_line(way: &str) -> Vec<Value> {
    let desk = Desk::with_guests("memory");
    desk.ok(&format!("cc -O1 -g -pthread counters.c; rgrind -q --sharing -o out ./a.out {way}"));
    desk.json("rgrind report out --sharing --top=1")["sharing"].as_array().unwrap().clone()
}

#[test]
fn the_report_names_the_data_the_offsets_and_the_source_lines() {
    for (way, data) in [("packed", "counters"), ("heap", "block from main (counters.c:")] {
        let users = users_of_busiest_line(way);
        let mut offsets: Vec<_> = users.iter().map(|user| (user["thread"].as_u64(), user["offset"].as_u64())).collect();
        offsets.sort();
        assert_eq!(offsets, [0, 1, 2, 3].map(|index| (Some(2 + index), Some(8 * index))), "{users:?}");
        assert!(
            users.iter().all(|user| user["data"].as_str().unwrap().starts_with(data) && user["line"] == 16),
            "{users:?}"
        );
    }
}

#[test]
fn a_contended_lock_shows_as_its_line() {
    let users = users_of_busiest_line("locked");
    assert!(users.iter().all(|user| user["data"] == "mutex"), "{users:?}");
    assert!(users.iter().map(|user| user["self"]["TrueShare"].as_u64().unwrap()).sum::<u64>() > 100_000);
}

#[test]
fn a_cache_profile_of_busy_threads_names_the_option() {
    let hint =
        |way, options: &[&str]| Job::guest("memory/counters.c").arg(way).rgrind(options).stderr.contains("--sharing");
    assert!(hint("packed", &["--tool=cachesim"]));
    assert!(!hint("packed", &["--tool=cachesim", "--sharing"]) && !hint("packed", &[]));
}

#[test]
fn a_limit_catches_new_false_sharing() {
    let desk = Desk::with_guests("memory");
    let settings = |alignment| {
        format!(
            "build = ['cc', '-O1', '-g', '-pthread', '-DALIGNMENT={alignment}', 'tally.c']
             [[bench]]\nname = 'tally'\ncommand = ['./a.out']\nlimits = {{ FalseShare = '+1000' }}"
        )
    };
    desk.write("rgrind.toml", settings(64)).ok("rgrind check --update");
    desk.write("rgrind.toml", settings(8)).sh("rgrind check").expect(1, &["FalseShare went from", "count_odd"]);
}

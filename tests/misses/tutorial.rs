//! Runs the sessions in the manual, and checks its table of events.

use crate::support::{Job, RGRIND};
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

/// Figures may differ by this much, since the compiler and C library do.
const LEEWAY: f64 = 0.02;
const NOISE: f64 = 5.0;

fn is_like(shown: &str, printed: &str) -> bool {
    let number = |word: &str| word.replace([',', '%', '(', ')', ';', ':'], "").parse::<f64>().ok();
    let same_word = |(shown, printed)| match (number(shown), number(printed)) {
        (Some(shown), Some(printed)) => (shown - printed).abs() <= NOISE + LEEWAY * shown.abs(),
        _ => shown == printed,
    };
    let [shown, printed] = [shown, printed].map(str::split_whitespace);
    shown.clone().count() == printed.clone().count() && shown.zip(printed).all(same_word)
}

/// Runs the commands of a page beside copies of these files of the repository, and returns how many lines of output it compared.
fn assert_real_output(page: &str, files: &[&str], is_like: fn(&str, &str) -> bool) -> usize {
    let folder = tempfile::tempdir().unwrap();
    for file in files.iter().map(|file| Path::new(env!("CARGO_MANIFEST_DIR")).join(file)) {
        std::fs::copy(&file, folder.path().join(file.file_name().unwrap())).unwrap();
    }
    let path = format!("{}:{}", Path::new(RGRIND).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let blocks = page.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut compared = 0;
    for exchange in blocks.flat_map(|block| block.split("\n$ ").skip(1)) {
        let (command, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
        let mut shell = Command::new("sh");
        let output = shell.args(["-c", command]).env_clear().env("PATH", &path).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
        let printed = String::from_utf8(output.stdout).unwrap();
        for line in shown.lines().filter(|line| !["", "..."].contains(&line.trim())) {
            assert!(
                printed.lines().any(|printed| is_like(line, printed)),
                "{command} does not print\n{line}\nbut\n{printed}"
            );
            compared += 1;
        }
    }
    compared
}

#[test]
fn the_page_on_memory_shows_real_output() {
    let programs = ["tests/guests/misses/transpose.c", "tests/guests/memory/requests.c", "tests/guests/memory/tally.c"];
    assert!(assert_real_output(include_str!("../../docs/memory.md"), &programs, is_like) >= 18);
}

#[test]
fn the_page_on_cycles_shows_real_output() {
    let files = ["examples/cycles/checksum.c", "examples/cycles/rgrind.toml"];
    assert!(assert_real_output(include_str!("../../docs/cycles.md"), &files, is_like) >= 7);
}

#[test]
fn the_page_on_architecture_shows_real_cost_lines() {
    assert!(
        assert_real_output(include_str!("../../docs/architecture.md"), &["tests/guests/misses/sum.S"], str::eq) >= 7
    );
}

#[test]
fn the_table_of_events_has_every_event_and_an_option_that_counts_it() {
    let events = |options: &[&str]| -> BTreeSet<String> {
        let run = Job::guest("misses/sum.S").rgrind(options);
        let profile = std::fs::read_to_string(&run.files()[0]).unwrap();
        profile.lines().find_map(|line| line.strip_prefix("events: ")).unwrap().split(' ').map(String::from).collect()
    };
    let (mut listed, mut options) = (BTreeSet::new(), BTreeSet::new());
    for row in include_str!("../../docs/events.md").lines().filter(|line| line.starts_with("| `")) {
        let [event, option] = [1, 2].map(|cell| row.split('|').nth(cell).unwrap().trim_matches([' ', '`']));
        let option = option.replace("size,ways,line", "262144,8,64").replace("Always", "--tool=callgrind");
        assert!(events(&[&option]).contains(event), "{option} does not count {event}");
        listed.insert(event.to_owned());
        options.insert(option);
    }
    assert_eq!(options.iter().flat_map(|option| events(&[option])).collect::<BTreeSet<_>>(), listed);
}

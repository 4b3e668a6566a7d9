//! Runs the session in docs/memory.md.

use crate::support::{RGRIND, source};
use std::path::Path;
use std::process::Command;

/// Figures may differ by this much, since the compiler and C library do.
const LEEWAY: f64 = 0.02;
const NOISE: f64 = 5.0;

fn is_like(shown: &str, printed: &str) -> bool {
    let number = |word: &str| word.replace([',', '%', '(', ')'], "").parse::<f64>().ok();
    let same_word = |(shown, printed)| match (number(shown), number(printed)) {
        (Some(shown), Some(printed)) => (shown - printed).abs() <= NOISE + LEEWAY * shown.abs(),
        _ => shown == printed,
    };
    let [shown, printed] = [shown, printed].map(str::split_whitespace);
    shown.clone().count() == printed.clone().count() && shown.zip(printed).all(same_word)
}

#[test]
fn the_page_on_memory_shows_real_output() {
    let page = include_str!("../../docs/memory.md");
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(source("misses/transpose.c"), folder.path().join("transpose.c")).unwrap();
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
    assert!(compared >= 8, "the page shows only {compared} lines");
}

//! Tests that cover many cases, such as every file of a folder.

use super::source;
use std::collections::BTreeMap;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

/// Checks every named case, and then fails with the names of all that failed.
///
/// `CASE=text cargo test ...` keeps to the cases with that text in their names.
#[track_caller]
pub fn each<T>(cases: impl IntoIterator<Item = (String, T)>, check: impl Fn(T)) {
    let wanted = std::env::var("CASE").unwrap_or_default();
    let (mut count, mut failed) = (0, Vec::new());
    for (name, case) in cases.into_iter().filter(|(name, _)| name.contains(&wanted)) {
        count += 1;
        if catch_unwind(AssertUnwindSafe(|| check(case))).is_err() {
            eprintln!("^ case {name}\n");
            failed.push(name);
        }
    }
    assert!(count > 0, "no case has {wanted:?} in its name");
    assert!(failed.is_empty(), "{} of {count} cases failed: {}", failed.len(), failed.join(", "));
}

/// Checks the source of every program in a folder under `tests/guests`.
#[track_caller]
pub fn each_guest(folder: &str, check: impl Fn(&Path)) {
    let is_program =
        |path: &PathBuf| ["S", "c", "cpp", "rs"].iter().any(|kind| path.extension() == Some(kind.as_ref()));
    let paths = fs::read_dir(source(folder)).unwrap().map(|entry| entry.unwrap().path()).filter(is_program);
    let cases: BTreeMap<_, _> = paths.map(|path| (path.file_stem().unwrap().display().to_string(), path)).collect();
    each(cases, |path| check(&path));
}

/// The rows of a file of tab-separated values, each by the names in the first line.
pub fn table(path: &Path) -> Vec<BTreeMap<String, String>> {
    let text = fs::read_to_string(path).unwrap();
    let mut rows = text.lines().map(|line| line.split('\t').map(String::from));
    let names = rows.next().unwrap();
    rows.map(|row| names.clone().zip(row).collect()).collect()
}

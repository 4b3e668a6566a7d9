//! Builds the sample program.

use std::path::{Path, PathBuf};
use std::process::Command;

pub const SOURCE: &str = include_str!("../programs/sample.c");

/// Runs a command line in `folder`.
pub fn run(folder: &Path, line: &str) {
    let mut words = line.split_whitespace();
    let status = Command::new(words.next().unwrap()).args(words).current_dir(folder).status().unwrap();
    assert!(status.success(), "{line}");
}

/// Compiles `sample.c` to `sample` in `folder`.
pub fn build(folder: &Path, flags: &str) -> PathBuf {
    std::fs::write(folder.join("sample.c"), SOURCE).unwrap();
    run(folder, &format!("cc -O2 sample.c -o sample {flags}"));
    folder.join("sample")
}

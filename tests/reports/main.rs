//! `rgrind report`, `diff` and `check`, as a user runs them.

#[path = "../support/mod.rs"]
mod support;

mod against;
mod annotation;
mod check;
mod debug_files;
mod dialects;
mod diff;
mod edits;
mod harnesses;
mod manual;
mod names;
mod other_tools;
mod repeating;
mod report;
mod scale;
mod scopes;
mod scripts;
mod suites;
mod trees;

use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use tempfile::TempDir;

/// A hand-written profile: `main` calls `Tree::walk`, which recurs, and a function with an awkward name.
const SMALL: &str = include_str!("profiles/small.callgrind");

/// A folder to run commands in. Its path has a space and an accent.
struct Desk(TempDir);

struct Answer {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("dé sk").tempdir().unwrap())
    }

    /// With a copy of this folder of `tests/guests`.
    fn with_guests(folder: &str) -> Self {
        let desk = Self::new();
        desk.ok(&format!("cp -r '{}/.' .", support::source(folder).display()));
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a shell script, in which `rgrind` is the binary under test.
    fn sh(&self, script: &str) -> Answer {
        let path =
            format!("{}:{}", Path::new(support::RGRIND).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(self.0.path()).env("PATH", path).stdin(Stdio::null());
        for name in ["GITHUB_STEP_SUMMARY", "CARGO_TARGET_DIR", "RGRIND_OPTS", "NO_COLOR"] {
            command.env_remove(name);
        }
        // The second lets a stable compiler build `#[bench]`.
        let output = command.env("XDG_CACHE_HOME", self.path(".cache")).env("RUSTC_BOOTSTRAP", "1").output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Answer { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    /// The standard output of a script that must succeed.
    #[track_caller]
    fn ok(&self, script: &str) -> String {
        self.sh(script).expect(0, &[]).stdout
    }

    #[track_caller]
    fn json(&self, command: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{command} --format=json"))).unwrap()
    }
}

impl Answer {
    /// Asserts the exit code, and that each of `phrases` was printed. A run of spaces counts as one.
    #[track_caller]
    fn expect(self, code: i32, phrases: &[&str]) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.code, code, "{all}");
        let squeezed = all.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        phrases.iter().for_each(|phrase| assert!(squeezed.contains(phrase), "no `{phrase}` in:\n{all}"));
        self
    }
}

/// The row of `table` that has this name.
#[track_caller]
fn row<'a>(table: &'a Value, name: &str) -> &'a Value {
    table.as_array().unwrap().iter().find(|row| row["name"] == name).unwrap_or_else(|| panic!("no {name} in {table}"))
}

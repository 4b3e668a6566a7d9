//! Runs shell scripts that use rgrind.

use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use tempfile::TempDir;

/// A folder to run commands in. Its path has a space and an accent.
pub struct Desk(TempDir);

pub struct Answer {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("dé sk").tempdir().unwrap())
    }

    /// With a copy of this folder of `tests/guests`.
    pub fn with_guests(folder: &str) -> Self {
        Self::with_copy(&super::source(folder))
    }

    /// With a copy of this folder of `examples`.
    pub fn with_example(name: &str) -> Self {
        Self::with_copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name))
    }

    fn with_copy(folder: &Path) -> Self {
        let desk = Self::new();
        desk.ok(&format!("cp -r '{}/.' .", folder.display()));
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a shell script, in which `rgrind` is the binary under test.
    pub fn sh(&self, script: &str) -> Answer {
        let path =
            format!("{}:{}", Path::new(super::RGRIND).parent().unwrap().display(), std::env::var("PATH").unwrap());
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
    pub fn ok(&self, script: &str) -> String {
        self.sh(script).expect(0, &[]).stdout
    }

    #[track_caller]
    pub fn json(&self, command: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{command} --format=json"))).unwrap()
    }
}

impl Answer {
    /// Asserts the exit code, and that each of `phrases` was printed. A run of spaces counts as one.
    #[track_caller]
    pub fn expect(self, code: i32, phrases: &[&str]) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.code, code, "{all}");
        let squeezed = all.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        phrases.iter().for_each(|phrase| assert!(squeezed.contains(phrase), "no `{phrase}` in:\n{all}"));
        self
    }
}

/// The row of `table` that has this name.
#[track_caller]
pub fn row<'a>(table: &'a Value, name: &str) -> &'a Value {
    table.as_array().unwrap().iter().find(|row| row["name"] == name).unwrap_or_else(|| panic!("no {name} in {table}"))
}

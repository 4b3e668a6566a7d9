//! Profiles to look at, and the figures that `rgrind report` gives for them.

use crate::browser::{Browser, Row};
use crate::support::{Job, Outcome, RGRIND, guest};
use serde_json::Value;
use std::fs;
use std::path::PathBuf;

pub const SCRAMBLE: &str = "scramble(unsigned int, int)";
pub const AUDIT: &str = "Shop::audit(int)";

/// A folder to run commands in.
pub struct Bench(Job);

impl Bench {
    pub fn new() -> Self {
        Self(Job::new(RGRIND))
    }

    /// With `out`, a profile of the program `shop`.
    pub fn with_shop(options: &[&str]) -> Self {
        let bench = Self::new();
        fs::copy(guest("web/shop.cpp"), bench.path("shop")).unwrap();
        bench.rgrind(&[&["--callgrind-out-file=out"], options, &["./shop"]].concat());
        bench
    }

    /// The same for any program under `tests/guests`.
    pub fn with_guest(name: &str, options: &[&str]) -> Self {
        let bench = Self::new();
        bench.rgrind(&[&["-o", "out"], options, &[guest(name).to_str().unwrap()]].concat());
        bench
    }

    /// Opens the page for `out` in a laptop's window.
    pub fn small_page(&self) -> Browser {
        let mut browser = self.page();
        browser.resize(1280, 720);
        browser.pick("scale", "");
        browser
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.folder().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a tool from the caller's `PATH`, whether or not it succeeds.
    pub fn attempt(&self, program: &str, arguments: &[&str]) -> Outcome {
        let job = Job::new("env").arg("-C").arg(self.0.folder()).arg(program).args(arguments);
        job.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.0.folder()).native()
    }

    #[track_caller]
    pub fn run(&self, program: &str, arguments: &[&str]) -> Outcome {
        let outcome = self.attempt(program, arguments);
        outcome.assert_success();
        outcome
    }

    #[track_caller]
    pub fn rgrind(&self, arguments: &[&str]) -> Outcome {
        self.run(RGRIND, arguments)
    }

    /// The message with which rgrind refuses.
    #[track_caller]
    pub fn refusal(&self, arguments: &[&str]) -> String {
        let outcome = self.attempt(RGRIND, arguments);
        assert_eq!(outcome.status.code(), Some(2), "{}", outcome.stderr);
        outcome.stderr
    }

    /// What `rgrind report out --format=json` says.
    #[track_caller]
    pub fn report(&self, options: &[&str]) -> Value {
        serde_json::from_str(&self.rgrind(&[&["report", "out", "--format=json"], options].concat()).stdout).unwrap()
    }

    /// Opens the page for `out`, showing counts.
    pub fn page(&self) -> Browser {
        self.rgrind(&["report", "out", "--html", "page.html"]);
        let mut browser = Browser::open(&self.path("page.html"));
        browser.pick("scale", "absolute");
        browser
    }
}

/// The items of a list in a report.
#[track_caller]
pub fn items<'a>(report: &'a Value, key: &str) -> &'a [Value] {
    report[key].as_array().unwrap_or_else(|| panic!("no {key} in {report}"))
}

#[track_caller]
pub fn function<'a>(report: &'a Value, name: &str) -> &'a Value {
    items(report, "functions").iter().find(|function| function["name"] == name).expect(name)
}

/// The row that has exactly this text in a column, or else the first that contains it.
#[track_caller]
pub fn row<'a>(rows: &'a [Row], column: &str, text: &str) -> &'a Row {
    rows.iter()
        .find(|row| row[column] == text)
        .or_else(|| rows.iter().find(|row| row[column].contains(text)))
        .unwrap_or_else(|| panic!("no {text} in {rows:?}"))
}

/// A count as the page shows it. An empty cell is zero.
#[track_caller]
pub fn number(text: &str) -> i64 {
    let digits = text.replace([',', '≤'], "");
    if digits.is_empty() { 0 } else { digits.parse().expect(text) }
}

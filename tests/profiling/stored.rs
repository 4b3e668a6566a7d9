//! Stored profiles guard the version of the counting rules: counts may change only when it does.
//!
//! After raising the version, `STORE=1 cargo test stored` rewrites them.

use crate::support::{Costs, Job, each, source};
use std::path::Path;

const PROGRAMS: [&str; 4] = ["stored/machine.S", "options/shapes.S", "exact/rep_strings.S", "exact/unwind.S"];
const OPTIONS: [&str; 5] =
    ["--tool=cachesim", "--branch-sim=yes", "--collect-bus=yes", "--dump-instr=no", "--clean-env"];
const VERSION: &str = "Counting rules";

/// Drops what tells of the folder and the process that it came from.
fn portable(profile: &Path) -> String {
    let text = std::fs::read_to_string(profile).unwrap();
    let text = text.replace(env!("CARGO_TARGET_TMPDIR"), "").replace(env!("CARGO_MANIFEST_DIR"), "");
    text.split_inclusive('\n').filter(|line| !line.starts_with("pid:")).collect()
}

#[test]
fn counts_change_only_with_the_version() {
    each(PROGRAMS.map(|name| (name.to_owned(), name)), |name| {
        let run = Job::guest(name).rgrind(&OPTIONS);
        run.assert_success();
        let (costs, path) =
            (run.costs(), source("stored").join(Path::new(name).with_extension("profile").file_name().unwrap()));
        let is_current = path.exists() && Costs::read([&path]).header(VERSION) == costs.header(VERSION);
        if !is_current {
            assert!(std::env::var_os("STORE").is_some(), "{} is of other counting rules; use STORE=1", path.display());
            std::fs::write(&path, portable(&run.files()[0])).unwrap();
        }
        costs.assert_same(&Costs::read([path]), "counts changed, so the version of the counting rules must go up");
    });
}

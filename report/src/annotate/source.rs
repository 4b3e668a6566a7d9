//! Source files.

use super::{Lookup, Unavailable, built, rust};
use callgraph::extras::LineHash;
use callgraph::profile::{Name, Profile};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::SystemTime;

/// Larger than the largest generated sources, such as SQLite's amalgamation at 9 MB.
const MAX_SOURCE: u64 = 128 << 20;

/// What a profile expects of one source file.
#[derive(Clone, Copy, Default)]
struct Expectation {
    last_line: u32,
    /// When the oldest object that holds code from it was built.
    built: Option<SystemTime>,
}

/// The source files of a profile.
pub struct Sources<'a> {
    profile: &'a Profile,
    lookup: &'a Lookup,
    expectations: FxHashMap<Name, Expectation>,
}

impl<'a> Sources<'a> {
    /// Notes what `profile` says about each file.
    pub fn new(profile: &'a Profile, lookup: &'a Lookup) -> Self {
        let builds: FxHashMap<_, _> = profile.builds.iter().map(|build| (build.object, built(build))).collect();
        let mut expectations: FxHashMap<Name, Expectation> = FxHashMap::default();
        for function in &profile.functions {
            let built = builds.get(&function.object).copied().flatten();
            for position in function.lines.iter().map(|line| line.position) {
                let expectation = expectations.entry(position.file).or_default();
                expectation.last_line = expectation.last_line.max(position.line);
                expectation.built = expectation.built.into_iter().chain(built).min();
            }
        }
        Self { profile, lookup, expectations }
    }

    /// The lines of `file`, if it is still what was profiled.
    pub fn text(&self, file: Name) -> Result<Vec<String>, Unavailable> {
        let name = self.profile.names.text(file);
        if let Some(installed) = rust::find(name) {
            return read_lines(&installed);
        }
        let path = self.lookup.find(name).map_err(|missing| match rust::is_in_library(name) {
            true => Unavailable::Unreadable(name.into(), rust::REMEDY.into()),
            false => missing,
        })?;
        let (expected, lines) = (self.expectations.get(&file).copied().unwrap_or_default(), read_lines(&path)?);
        let hashes = self.profile.extras().line_hashes.get(&file);
        let differs = |&(&line, &hash): &(&u32, &LineHash)| {
            lines.get((line as usize).wrapping_sub(1)).is_none_or(|text| LineHash::of(text) != hash)
        };
        match hashes.map(|hashes| hashes.iter().find(differs)) {
            Some(Some((line, _))) => return Err(Unavailable::Changed(path, format!("its line {line} is another"))),
            Some(None) => {}
            None => self.lookup.check_date(&path, self.lookup.written.into_iter().chain(expected.built).min())?,
        }
        // Compilers put some code on the line after the last.
        if expected.last_line as usize > lines.len() + 1 {
            let reason =
                format!("it has {} lines, and the profile has cost on line {}", lines.len(), expected.last_line);
            return Err(Unavailable::Changed(path, reason));
        }
        Ok(lines)
    }
}

pub(super) fn read_lines(path: &Path) -> Result<Vec<String>, Unavailable> {
    let (mut bytes, unreadable) = (Vec::new(), |why| Unavailable::Unreadable(path.into(), why));
    let read = File::open(path).and_then(|file| file.take(MAX_SOURCE).read_to_end(&mut bytes));
    if read.map_err(|error| unreadable(error.to_string()))? as u64 == MAX_SOURCE {
        return Err(unreadable(format!("it is over the limit of {} MiB", MAX_SOURCE >> 20)));
    }
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().map(String::from).collect())
}

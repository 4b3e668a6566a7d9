//! The outcomes of a suite or of one of its shards, as they are stored and merged.

use super::outcome::Lineage;
use super::settings::{self, Source};
use super::{Outcome, Status};
use crate::Error;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

const VERSION: u32 = 1;

/// One of several equal shares of a suite, written `2/4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shard {
    pub(super) index: usize,
    pub(super) count: usize,
}

impl Shard {
    /// Neighbours in a suite tend to cost alike, so they are dealt out in turn.
    pub(super) fn holds(self, place: usize) -> bool {
        place % self.count + 1 == self.index
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        let shard = numbers.map(|(index, count)| Self { index, count });
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or("write INDEX/COUNT, from 1/4 to 4/4 for four shards")
    }
}

/// What `rgrind check` found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Results {
    version: u32,
    pub(super) shard: Option<Shard>,
    pub(super) benchmarks: Vec<Outcome>,
    #[serde(default)]
    pub(super) reference: Reference,
    /// Warnings about no one benchmark.
    #[serde(default)]
    pub(super) notes: Vec<String>,
}

/// What the costs were compared with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
pub(super) enum Reference {
    #[default]
    Baselines,
    LastRun,
    /// The merge base with `revision`.
    Commit {
        revision: String,
        commit: String,
    },
}

impl Results {
    /// The results of a whole suite, or of one `shard`.
    pub fn new(benchmarks: Vec<Outcome>, shard: Option<Shard>) -> Self {
        Self::with_reference(benchmarks, shard, Reference::Baselines, Vec::new())
    }

    pub(super) fn with_reference(
        mut benchmarks: Vec<Outcome>,
        shard: Option<Shard>,
        reference: Reference,
        notes: Vec<String>,
    ) -> Self {
        // The two names of a benchmark may fall to different shards.
        if shard.is_none() {
            join_renamed(&mut benchmarks);
        }
        Self { version: VERSION, shard, benchmarks, reference, notes }
    }

    /// The worst status of any benchmark.
    pub fn status(&self) -> Status {
        self.benchmarks.iter().map(|outcome| outcome.status).max().unwrap_or(Status::Passed)
    }

    /// Writes what [`Results::merge`] reads.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *out, self)?;
        writeln!(out)
    }

    /// Joins the JSON files at `paths`. A shard that is missing or there twice is an error.
    pub fn merge(paths: &[PathBuf]) -> Result<Self, Error> {
        let mut all = paths.iter().map(|path| Self::load(path)).collect::<Result<Vec<_>, _>>()?;
        all.sort_by_key(|results| results.shard);
        check_shards(&all.iter().filter_map(|results| results.shard).collect::<Vec<_>>()).map_err(Error::Refused)?;

        let reference = all.first().map(|results| results.reference.clone()).unwrap_or_default();
        if all.iter().any(|results| results.reference != reference) {
            return Err(Error::Refused(
                "the results were not compared with the same base; run every shard again".into(),
            ));
        }
        let mut notes = Vec::new();
        for note in all.iter().flat_map(|results| &results.notes) {
            notes.extend((!notes.contains(note)).then(|| note.clone()));
        }

        // Dealing the shards back in turn restores the order of the suite.
        let mut placed: Vec<_> =
            all.into_iter().flat_map(|results| results.benchmarks.into_iter().enumerate()).collect();
        placed.sort_by_key(|&(place, _)| place);
        let mut names = BTreeSet::new();
        if let Some((_, twice)) = placed.iter().find(|(_, outcome)| !names.insert(&outcome.name)) {
            return Err(Error::Refused(format!("the benchmark `{}` is in more than one of the results", twice.name)));
        }
        if placed.is_empty() {
            return Err(Error::Refused("the results hold no benchmark".into()));
        }
        Ok(Self::with_reference(placed.into_iter().map(|(_, outcome)| outcome).collect(), None, reference, notes))
    }

    fn load(path: &Path) -> Result<Self, Error> {
        let source = Source::new(path, &settings::read(path)?)?;
        let refuse = |why: String| Error::Refused(format!("{} {why}", path.display()));
        let damaged = |error| refuse(format!("is not a whole result of `rgrind check --json`: {error}"));
        let value: serde_json::Value = serde_json::from_str(&source.text).map_err(damaged)?;
        match value["version"].as_u64() {
            Some(version) if version != u64::from(VERSION) => {
                Err(refuse(format!("has version {version}; upgrade rgrind")))
            }
            _ => serde_json::from_value(value).map_err(damaged),
        }
    }
}

/// Takes a new benchmark for a removed one under another name if their costs are within 1%, and lists the other
/// removed ones last.
fn join_renamed(benchmarks: &mut Vec<Outcome>) {
    let mut removed: Vec<_> =
        benchmarks.extract_if(.., |it| matches!(it.lineage, Some(Lineage::Removed { .. }))).collect();
    removed.sort_by(|a, b| a.name.cmp(&b.name));
    for outcome in benchmarks.iter_mut().filter(|outcome| outcome.is_new()) {
        let Some(total) = outcome.totals.first_mut() else { continue };
        let candidates = removed.iter().enumerate().filter_map(|(place, gone)| match gone.lineage {
            Some(Lineage::Removed { instructions: Some(old) }) if old.abs_diff(total.new) <= old / 100 => {
                Some((place, old))
            }
            _ => None,
        });
        let unlikeness = |&(place, old): &(usize, u64)| {
            (old.abs_diff(total.new), strsim::levenshtein(&removed[place].name, &outcome.name))
        };
        if let Some((place, old)) = candidates.min_by_key(unlikeness) {
            (total.old, outcome.lineage) = (Some(old), Some(Lineage::Renamed { from: removed.remove(place).name }));
        }
    }
    benchmarks.append(&mut removed);
}

/// `shards` must be in order.
fn check_shards(shards: &[Shard]) -> Result<(), String> {
    let Some(count) = shards.first().map(|first| first.count) else { return Ok(()) };
    if let Some(other) = shards.iter().find(|shard| shard.count != count) {
        return Err(format!("the results are from splits into {count} and into {} shards", other.count));
    }
    if let Some(twice) = shards.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(format!("shard {}/{count} is given twice", twice[0].index));
    }
    match (1..=count).find(|&index| shards.get(index - 1).is_none_or(|shard| shard.index != index)) {
        Some(missing) => Err(format!("the results of shard {missing}/{count} are missing; did its job fail?")),
        None => Ok(()),
    }
}

//! The outcomes of a suite or of one of its shards, as they are stored and merged.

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
}

impl Results {
    /// The results of a whole suite, or of one `shard`.
    pub fn new(benchmarks: Vec<Outcome>, shard: Option<Shard>) -> Self {
        Self { version: VERSION, shard, benchmarks }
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
        Ok(Self::new(placed.into_iter().map(|(_, outcome)| outcome).collect(), None))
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

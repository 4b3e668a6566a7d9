//! What a benchmark cost when it was last accepted: a small TOML file with one function on each line.

use super::Benchmark;
use super::provenance::Provenance;
use super::settings::{self, Source};
use crate::Error;
use crate::diff::{FunctionCost, Summary};
use callgraph::profile::{Costs, Event, Profile};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;
const FIRST_LINE: &str = "# Written by `rgrind check --update`. Commit it.";
/// File systems allow 255 bytes in a name, with its extension.
const LONGEST_STEM: usize = 240;

/// A function is recorded if its self cost is at least one part in this many of some event's total.
pub const SMALLEST_SHARE: u64 = 2000;

/// The same for its inclusive cost.
pub const SMALLEST_INCLUSIVE_SHARE: u64 = 100;

/// The costs that a run is held against.
#[derive(Clone, Debug)]
pub struct Baseline {
    pub summary: Summary,
    pub provenance: Provenance,
}

impl Baseline {
    pub fn of(profile: &Profile) -> Self {
        Self { summary: Summary::of_profile(profile), provenance: Provenance::recorded(profile) }
    }
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Deserialize)]
struct Stored {
    function: Option<String>,
    during: Option<String>,
    events: Vec<String>,
    totals: Vec<u64>,
    functions: Vec<StoredFunction>,
    machine: BTreeMap<String, String>,
    #[serde(default)]
    built_with: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct StoredFunction {
    name: String,
    file: String,
    object: String,
    calls: u64,
    #[serde(rename = "self")]
    own: Vec<u64>,
    inclusive: Vec<u64>,
}

/// The file in `folder` for the benchmark `name`, with `extension`.
pub fn file_for(folder: &Path, name: &str, extension: &str) -> PathBuf {
    let mut file = String::new();
    for (at, character) in name.char_indices() {
        // The checkout must also work on Windows, and a leading dot would hide the file.
        if r#"/\:*?"<>|%"#.contains(character) || (at == 0 && character == '.') {
            let _ = write!(file, "%{:02X}", character as u32);
        } else {
            file.push(character);
        }
    }
    if file.len() > LONGEST_STEM {
        let digest = format!("~{:08x}", checksum(name.as_bytes()));
        file.replace_range(file.floor_char_boundary(LONGEST_STEM - digest.len()).., &digest);
    }
    folder.join(file + extension)
}

/// A short digest that is the same in every release.
pub fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// Whether a baseline records `function` for its size alone.
fn is_large(function: &FunctionCost, totals: &[u64]) -> bool {
    let reaches =
        |costs: &[u64], share: u64| costs.iter().zip(totals).any(|(&cost, &total)| cost > 0 && cost >= total / share);
    reaches(&function.own, SMALLEST_SHARE) || reaches(&function.inclusive, SMALLEST_INCLUSIVE_SHARE)
}

/// Replaces the file at `path` as a whole.
pub fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<(), Error> {
    let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
    let attempt = || {
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(&folder)?;
        write(file.as_file_mut())?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    attempt().map_err(|error| Error::Write(path.into(), error))
}

/// Records `baseline` at `path`.
pub fn save(path: &Path, benchmark: &Benchmark, baseline: &Baseline) -> Result<(), Error> {
    replace(path, |file| io::Write::write_all(file, to_text(benchmark, baseline).as_bytes()))
}

/// Whether `path` is a file that [`save`] wrote.
pub fn is_baseline(path: &Path) -> bool {
    let text = || Source::new(path, &settings::read(path).ok()?).ok().map(|source| source.text);
    path.extension().is_some_and(|it| it == "toml") && text().is_some_and(|text| text.starts_with(FIRST_LINE))
}

fn to_text(benchmark: &Benchmark, Baseline { summary, provenance }: &Baseline) -> String {
    // A JSON string is also a TOML string, but for the raw DEL character.
    let quote = |text: &str| serde_json::Value::from(text).to_string().replace('\x7f', r"\u007f");
    let list = |costs: &[u64]| {
        let counts = (0..summary.events.len()).map(|event| costs.get(event).unwrap_or(&0).to_string());
        counts.collect::<Vec<_>>().join(", ")
    };
    let mut lines = vec![FIRST_LINE.into(), format!("version = {VERSION}")];
    lines.extend(benchmark.function.as_deref().map(|function| format!("function = {}", quote(function))));
    lines.extend(benchmark.during.as_deref().map(|function| format!("during = {}", quote(function))));
    lines.push(format!("events = [{}]", summary.event_names().map(quote).collect::<Vec<_>>().join(", ")));
    lines.push(format!("totals = [{}]", list(&summary.totals)));

    let limited: Vec<_> = benchmark
        .limits
        .iter()
        .filter_map(|limit| limit.function.as_deref())
        .map(|pattern| summary.selector(pattern))
        .collect();
    let is_kept =
        |f: &&FunctionCost| is_large(f, &summary.totals) || limited.iter().any(|limit| limit.matches(&f.name));
    lines.push("functions = [".into());
    lines.extend(summary.functions.iter().filter(is_kept).map(|function| {
        let [name, file, object] = [&function.name, &function.file, &function.object].map(|text| quote(text));
        let (calls, own, inclusive) = (function.calls, list(&function.own), list(&function.inclusive));
        format!("  {{ name = {name}, file = {file}, object = {object}, calls = {calls}, self = [{own}], inclusive = [{inclusive}] }},")
    }));
    lines.push("]".into());
    for (name, table) in [("machine", &summary.machine), ("built_with", &provenance.0)] {
        lines.push(format!("\n[{name}]"));
        lines.extend(table.iter().map(|(key, value)| format!("{} = {}", quote(key), quote(value))));
    }
    lines.join("\n") + "\n"
}

/// The baseline at `path`, if it measured what `benchmark` measures.
pub fn load(path: &Path, benchmark: &Benchmark) -> Result<Baseline, Error> {
    if !path.exists() {
        let remedy = "record it with `rgrind check --update` and commit it";
        return Err(Error::Refused(format!("the baseline {} is missing; {remedy}", path.display())));
    }
    parse(path, &settings::read(path)?, benchmark)
}

fn parse(path: &Path, bytes: &[u8], benchmark: &Benchmark) -> Result<Baseline, Error> {
    let source = Source::new(path, bytes)?;
    let refuse = |why: &str| Error::Refused(format!("the baseline {} {why}", path.display()));
    let damaged = |error| Error::Refused(format!("{}; {UPDATE}", source.syntax_error(&error)));
    let Versioned { version } = toml::from_str(&source.text).map_err(damaged)?;
    if version != VERSION {
        return Err(refuse(&format!("has version {version}, and this rgrind reads version {VERSION}; upgrade rgrind")));
    }
    let stored: Stored = toml::from_str(&source.text).map_err(damaged)?;
    let lists = stored.functions.iter().flat_map(|function| [&function.own, &function.inclusive]);
    let has_every_count = lists.chain([&stored.totals]).all(|list| list.len() == stored.events.len());
    if !has_every_count || stored.totals.iter().all(|&total| total == 0) {
        return Err(refuse(&format!("is damaged: counts are missing; {UPDATE}")));
    }
    if (&stored.function, &stored.during) != (&benchmark.function, &benchmark.during) {
        let during = stored.during.map(|function| format!("all threads during `{function}`"));
        let measured = stored.function.map(|function| format!("`{function}`")).or(during);
        let measured = measured.unwrap_or("the whole program".into());
        return Err(refuse(&format!("measured {measured}, which the benchmark no longer does; {UPDATE}")));
    }
    let functions = stored.functions.into_iter().map(|StoredFunction { name, file, object, calls, own, inclusive }| {
        FunctionCost { name, file, object, calls, own: own.into(), inclusive: inclusive.into(), lines: Vec::new() }
    });
    let summary = Summary {
        events: stored.events.into_iter().map(|name| Event { name, long_name: None }).collect(),
        formulas: Vec::new(),
        totals: Costs::from(stored.totals),
        machine: stored.machine,
        functions: functions.collect(),
    };
    Ok(Baseline { summary, provenance: Provenance(stored.built_with) })
}

/// The remedy for a baseline that no longer fits.
pub const UPDATE: &str = "record it again with `rgrind check --update`";

#[cfg(test)]
mod tests;

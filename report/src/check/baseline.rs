//! What a benchmark cost when it was last accepted: a small TOML file with one function on each line.

use super::Benchmark;
use super::settings::{self, Source};
use crate::Error;
use crate::diff::{FunctionCost, Summary};
use crate::select::Selector;
use callgraph::profile::{Costs, Event};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;

/// A function is recorded if its self cost is at least one part in this many of some event's total.
pub const SMALLEST_SHARE: u64 = 2000;

/// The same for its inclusive cost.
pub const SMALLEST_INCLUSIVE_SHARE: u64 = 100;

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Deserialize)]
struct Stored {
    function: Option<String>,
    events: Vec<String>,
    totals: Vec<u64>,
    functions: Vec<StoredFunction>,
    machine: BTreeMap<String, String>,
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
    folder.join(file + extension)
}

/// Whether a baseline records `function` for its size alone.
fn is_large(function: &FunctionCost, totals: &[u64]) -> bool {
    let reaches =
        |costs: &[u64], share: u64| costs.iter().zip(totals).any(|(&cost, &total)| cost > 0 && cost >= total / share);
    reaches(&function.own, SMALLEST_SHARE) || reaches(&function.inclusive, SMALLEST_INCLUSIVE_SHARE)
}

/// Records `summary` at `path`.
pub fn save(path: &Path, benchmark: &Benchmark, summary: &Summary) -> Result<(), Error> {
    let temporary = path.with_added_extension(format!("{}.tmp", std::process::id()));
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
        fs::write(&temporary, to_text(benchmark, summary))?;
        fs::rename(&temporary, path)
    };
    write().map_err(|error| {
        let _ = fs::remove_file(&temporary);
        Error::Write(path.into(), error)
    })
}

fn to_text(benchmark: &Benchmark, summary: &Summary) -> String {
    // A JSON string is also a TOML string, but for the raw DEL character.
    let quote = |text: &str| serde_json::Value::from(text).to_string().replace('\x7f', r"\u007f");
    let list = |costs: &[u64]| {
        let counts = (0..summary.events.len()).map(|event| costs.get(event).unwrap_or(&0).to_string());
        counts.collect::<Vec<_>>().join(", ")
    };
    let mut lines = vec!["# Written by `rgrind check --update`. Commit it.".into(), format!("version = {VERSION}")];
    lines.extend(benchmark.function.as_deref().map(|function| format!("function = {}", quote(function))));
    lines.push(format!("events = [{}]", summary.event_names().map(quote).collect::<Vec<_>>().join(", ")));
    lines.push(format!("totals = [{}]", list(&summary.totals)));

    let limited: Vec<_> =
        benchmark.limits.iter().filter_map(|limit| limit.function.as_deref()).map(Selector::new).collect();
    let is_kept =
        |f: &&FunctionCost| is_large(f, &summary.totals) || limited.iter().any(|limit| limit.matches(&f.name));
    lines.push("functions = [".into());
    lines.extend(summary.functions.iter().filter(is_kept).map(|function| {
        let [name, file, object] = [&function.name, &function.file, &function.object].map(|text| quote(text));
        let (calls, own, inclusive) = (function.calls, list(&function.own), list(&function.inclusive));
        format!("  {{ name = {name}, file = {file}, object = {object}, calls = {calls}, self = [{own}], inclusive = [{inclusive}] }},")
    }));
    lines.push("]\n\n[machine]".into());
    lines.extend(summary.machine.iter().map(|(key, value)| format!("{} = {}", quote(key), quote(value))));
    lines.join("\n") + "\n"
}

/// The baseline at `path`, if it measured what `benchmark` measures.
pub fn load(path: &Path, benchmark: &Benchmark) -> Result<Summary, Error> {
    if !path.exists() {
        let remedy = "record it with `rgrind check --update` and commit it";
        return Err(Error::Refused(format!("the baseline {} is missing; {remedy}", path.display())));
    }
    parse(path, &settings::read(path)?, benchmark)
}

fn parse(path: &Path, bytes: &[u8], benchmark: &Benchmark) -> Result<Summary, Error> {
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
    if stored.function != benchmark.function {
        let measured = stored.function.map_or("the whole program".into(), |function| format!("`{function}`"));
        return Err(refuse(&format!("measured {measured}, which the benchmark no longer does; {UPDATE}")));
    }
    let functions = stored.functions.into_iter().map(|StoredFunction { name, file, object, calls, own, inclusive }| {
        FunctionCost { name, file, object, calls, own: own.into(), inclusive: inclusive.into(), lines: Vec::new() }
    });
    Ok(Summary {
        events: stored.events.into_iter().map(|name| Event { name, long_name: None }).collect(),
        formulas: Vec::new(),
        totals: Costs::from(stored.totals),
        machine: stored.machine,
        functions: functions.collect(),
    })
}

/// The remedy for a baseline that no longer fits.
pub const UPDATE: &str = "record it again with `rgrind check --update`";

#[cfg(test)]
mod tests;

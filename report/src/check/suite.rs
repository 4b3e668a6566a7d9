//! `rgrind.toml`: which benchmarks there are, and their limits.

use super::Shard;
use super::settings::{self, Setting, Source};
use crate::Error;
use crate::diff::{Allowance, Limit};
use crate::metric::{OPTIONS, is_rate};
use crate::select::nearest;
use callgraph::Pattern;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

const FILE_NAME: &str = "rgrind.toml";
const BENCHMARK_KEYS: [&str; 11] = [
    "name",
    "command",
    "env",
    "cwd",
    "stdin",
    "function",
    "limits",
    "function_limits",
    "options",
    "exit_code",
    "timeout",
];
/// A benchmark's name becomes a file's, in which one byte may take three.
const MAX_NAME: usize = 80;

/// The benchmarks of one `rgrind.toml`.
#[derive(Clone, Debug, PartialEq)]
pub struct Suite {
    /// The folder of its baselines.
    pub baselines: PathBuf,
    /// The benchmarks, in the order of the file.
    pub benchmarks: Vec<Benchmark>,
}

/// A command to profile, and what it may cost.
#[derive(Clone, Debug, PartialEq)]
pub struct Benchmark {
    /// Its name, unique in its suite.
    pub name: String,
    pub(super) command: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) cwd: PathBuf,
    pub(super) stdin: Option<PathBuf>,
    pub(super) function: Option<String>,
    pub(super) limits: Vec<Limit>,
    pub(super) options: Vec<String>,
    pub(super) exit_code: u8,
    pub(super) timeout: Duration,
}

impl Suite {
    /// Reads `path`, or else the `rgrind.toml` of the current folder or the nearest above it.
    pub fn load(path: Option<&Path>) -> Result<Self, Error> {
        let path = path.map_or_else(find, |path| Ok(if path.is_dir() { path.join(FILE_NAME) } else { path.into() }))?;
        Self::parse(&path, &settings::read(&path)?)
    }

    /// Reads `bytes` as the content of the file at `path`.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        let source = Source::new(path, bytes)?;
        let (parsed, folder) = (source.parse()?, path.parent().unwrap_or(Path::new("")));
        let root = Setting::root(&source, &parsed);
        let (mut baselines, mut defaults, mut entries) = ("rgrind-baselines", Benchmark::new(folder), Vec::new());
        for setting in root.entries("")? {
            match setting.key {
                "bench" => entries = setting.items("`[[bench]]`, with two brackets on each side")?,
                "defaults" => defaults.apply(setting.entries("`[defaults]`")?, &BENCHMARK_KEYS[1..], folder)?,
                "baselines" => baselines = setting.text(r#""benches/baselines""#)?,
                key if BENCHMARK_KEYS.contains(&key) => {
                    return Err(setting.error(format!("`{key}` belongs under `[[bench]]` or `[defaults]`")));
                }
                _ => return Err(setting.unknown("key", &["bench", "defaults", "baselines"])),
            }
        }
        if entries.is_empty() {
            return Err(root.error("there is no benchmark; add `[[bench]]` with a `name` and a `command`"));
        }
        let mut names = BTreeSet::new();
        let benchmarks = entries.into_iter().map(|entry| {
            let benchmark = defaults.clone().complete(entry, folder)?;
            // Some file systems would give both the same baseline.
            match names.insert(benchmark.name.to_lowercase()) {
                true => Ok(benchmark),
                false => Err(entry.error(format!("there already is a benchmark named `{}`", benchmark.name))),
            }
        });
        Ok(Self { benchmarks: benchmarks.collect::<Result<_, _>>()?, baselines: folder.join(baselines) })
    }

    /// Keeps the benchmarks that `patterns` name (all if there are none), and of those the ones in `shard`.
    pub fn select(&mut self, patterns: &[String], shard: Option<Shard>) -> Result<(), Error> {
        let patterns: Vec<_> = patterns.iter().map(|text| Pattern::new(text)).collect();
        let names = || self.benchmarks.iter().map(|benchmark| benchmark.name.as_str());
        if let Some(unused) = patterns.iter().find(|pattern| !names().any(|name| pattern.fits(name))) {
            let (unused, nearest) = (unused.text(), nearest(unused.text(), names()).unwrap_or_default());
            return Err(Error::Refused(format!("there is no benchmark `{unused}`; did you mean `{nearest}`?")));
        }
        self.benchmarks.retain(|benchmark| patterns.is_empty() || patterns.iter().any(|p| p.fits(&benchmark.name)));
        let mut places = 0..;
        self.benchmarks.retain(|_| shard.zip(places.next()).is_none_or(|(shard, place)| shard.holds(place)));
        Ok(())
    }
}

fn find() -> Result<PathBuf, Error> {
    let here = std::env::current_dir().map_err(|error| Error::Read(".".into(), error))?;
    let ups = (0..here.components().count()).map(|levels| std::iter::repeat_n("..", levels).collect::<PathBuf>());
    ups.map(|folder| folder.join(FILE_NAME)).find(|path| path.exists()).ok_or_else(|| {
        let example = r#"`[[bench]]`, `name = "loop"` and `command = ["./prog"]`"#;
        Error::Refused(format!(
            "there is no {FILE_NAME} in {} or above it; write one with the lines {example}",
            here.display()
        ))
    })
}

impl Benchmark {
    fn new(folder: &Path) -> Self {
        Self {
            name: String::new(),
            command: Vec::new(),
            env: BTreeMap::new(),
            cwd: folder.into(),
            stdin: None,
            function: None,
            limits: Vec::new(),
            options: Vec::new(),
            exit_code: 0,
            timeout: Duration::from_secs(3600),
        }
    }

    /// These defaults, overridden by one `[[bench]]`.
    fn complete(mut self, entry: Setting, folder: &Path) -> Result<Self, Error> {
        self.apply(entry.entries("`[[bench]]`")?, &BENCHMARK_KEYS, folder)?;
        if self.name.is_empty() {
            return Err(entry.error("this benchmark has no `name`"));
        }
        if self.command.is_empty() {
            return Err(entry.error(format!(r#"`{}` has no `command`, such as ["./prog", "input"]"#, self.name)));
        }
        if self.limits.is_empty() {
            self.limits.push(Limit { function: None, event: "Ir".into(), allowance: Allowance::ONE_PERCENT });
        }
        Ok(self)
    }

    fn apply(&mut self, settings: Vec<Setting>, keys: &[&str], folder: &Path) -> Result<(), Error> {
        for setting in settings {
            match keys.iter().copied().find(|&key| key == setting.key).unwrap_or_default() {
                "name" => self.name = name(setting)?,
                "command" => self.command = words(setting, r#"["./prog", "input"] or ["sh", "-c", "a | b"]"#)?,
                "env" => self.add_env(setting)?,
                "cwd" => self.cwd = folder.join(setting.text(r#""tests/data""#)?),
                "stdin" => self.stdin = Some(setting.text(r#""input.txt""#)?.into()),
                "function" => self.function = Some(setting.text(r#""Parser::parse""#)?.trim().into()),
                "limits" => self.add_limits(None, setting)?,
                "function_limits" => {
                    for function in setting.entries(r#"{ "parse" = { Ir = "1%" } }"#)? {
                        self.add_limits(Some(function.key), function)?;
                    }
                }
                "options" => self.options.extend(options(setting)?),
                "exit_code" => self.exit_code = setting.number("a number from 0 to 255", "1")?,
                "timeout" => {
                    self.timeout = Duration::from_secs(setting.number::<u32>("a number of seconds", "60")?.into())
                }
                _ => return Err(setting.unknown("key", keys)),
            }
        }
        Ok(())
    }

    fn add_env(&mut self, setting: Setting) -> Result<(), Error> {
        for variable in setting.entries(r#"{ LANG = "C.UTF-8" }"#)? {
            if variable.key.is_empty() || variable.key.contains(['=', '\0']) {
                return Err(variable.error(format!("`{}` cannot be the name of a variable", variable.key)));
            }
            self.env.insert(variable.key.into(), variable.word(r#""1""#)?);
        }
        Ok(())
    }

    fn add_limits(&mut self, function: Option<&str>, setting: Setting) -> Result<(), Error> {
        let known = OPTIONS.iter().flat_map(|(_, names)| names.split(' '));
        let known: Vec<&str> = std::iter::once("Ir").chain(known).filter(|name| !is_rate(name)).collect();
        for entry in setting.entries(r#"{ Ir = "1%" }"#)? {
            if is_rate(entry.key) {
                return Err(
                    entry.error(format!("{} is a rate; limit a count, such as the misses behind it", entry.key))
                );
            }
            let event = known.iter().find(|name| name.eq_ignore_ascii_case(entry.key));
            let event = event.ok_or_else(|| entry.unknown("event", &known))?.to_string();
            let limit = Limit { function: function.map(String::from), event, allowance: allowance(entry)? };
            self.limits.retain(|other| (&other.function, &other.event) != (&limit.function, &limit.event));
            self.limits.push(limit);
        }
        Ok(())
    }
}

fn allowance(entry: Setting) -> Result<Allowance, Error> {
    // TOML reads `+500` as the number 500, but whoever wrote the sign meant growth.
    let is_growth = entry.value.as_integer().is_some_and(|number| number.as_str().starts_with('+'));
    let text = entry.word("").map_err(|_| entry.expected("a limit", r#""1%", "+500" or 2000000"#))?;
    (if is_growth { format!("+{text}") } else { text }).parse().map_err(|message: String| entry.error(message))
}

fn name(setting: Setting) -> Result<String, Error> {
    let name = setting.text(r#""parse-large""#)?.trim();
    if name.len() > MAX_NAME || name.contains(char::is_control) {
        return Err(setting.error(format!("a name must be one line of at most {MAX_NAME} bytes")));
    }
    Ok(name.into())
}

fn words(setting: Setting, example: &str) -> Result<Vec<String>, Error> {
    setting.items(example)?.iter().map(|item| item.word(example)).collect()
}

fn options(setting: Setting) -> Result<Vec<String>, Error> {
    let options = words(setting, r#"["--cache-sim=yes"]"#)?;
    match options.iter().find(|option| !option.starts_with('-') || *option == "--") {
        Some(word) => Err(setting.error(format!("`{word}` is not an option; write each as one word, `--name=value`"))),
        None => Ok(options),
    }
}

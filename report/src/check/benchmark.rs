//! One benchmark: what to run, what to count, and what it may cost.

use super::harness::Harness;
use super::settings::Setting;
use crate::Error;
use crate::diff::{Allowance, Limit};
use crate::metric::{OPTIONS, is_rate};
use callgraph::Pattern;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The keys of `[[bench]]`. `[defaults]` has all but the first.
pub const KEYS: [&str; 12] = [
    "name",
    "command",
    "env",
    "cwd",
    "stdin",
    "function",
    "during",
    "limits",
    "function_limits",
    "options",
    "exit_code",
    "timeout",
];
/// A benchmark's name becomes a file's, in which one byte may take three.
const MAX_NAME: usize = 80;

/// A command to profile, and what it may cost.
#[derive(Clone, Debug, PartialEq)]
pub struct Benchmark {
    /// Its name, unique in its suite.
    pub name: String,
    pub(super) method: Method,
    pub(super) command: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) cwd: PathBuf,
    pub(super) stdin: Option<PathBuf>,
    /// `--collect-in`.
    pub(super) function: Option<String>,
    /// `--collect-during`.
    pub(super) during: Option<String>,
    pub(super) limits: Vec<Limit>,
    pub(super) options: Vec<String>,
    pub(super) exit_code: u8,
    pub(super) timeout: Duration,
}

/// What a run of the command stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Method {
    /// The benchmark is the run.
    Command,
    /// It is one iteration of what the harness knows as `id`.
    Iteration { harness: Harness, id: String, built_by_cargo: bool },
    /// The run holds a benchmark for each labelled dump, so their names are known only afterwards.
    Dumps(Rules),
    /// The command's benchmarks could not be listed.
    Unlisted(Failure),
}

/// Why something could not be measured.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub message: String,
    /// The end of what the command printed.
    pub output: String,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        error.to_string().into()
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { message, output: String::new() }
    }
}

/// What a `[[suite]]` says about its benchmarks by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub excluded: Vec<Pattern>,
    /// Later ones override earlier ones.
    pub limits: Vec<(Pattern, Limit)>,
}

impl Rules {
    /// `benchmark` with the limits for its name, unless it is excluded.
    pub fn apply(&self, benchmark: Benchmark) -> Option<Benchmark> {
        let mut benchmark = benchmark.with_some_limit();
        for (pattern, limit) in &self.limits {
            if benchmark.is_named(pattern) {
                set_limit(&mut benchmark.limits, limit.clone());
            }
        }
        (!self.excluded.iter().any(|pattern| benchmark.is_named(pattern))).then_some(benchmark)
    }
}

impl Benchmark {
    pub(super) fn new(folder: &Path) -> Self {
        Self {
            name: String::new(),
            method: Method::Command,
            command: Vec::new(),
            env: BTreeMap::new(),
            cwd: folder.into(),
            stdin: None,
            function: None,
            during: None,
            limits: Vec::new(),
            options: Vec::new(),
            exit_code: 0,
            timeout: Duration::from_secs(3600),
        }
    }

    /// Whether `pattern` fits its name, or the name that its harness gives it.
    pub(super) fn is_named(&self, pattern: &Pattern) -> bool {
        pattern.fits(&self.name) || matches!(&self.method, Method::Iteration { id, .. } if pattern.fits(id))
    }

    /// The function to which the count is confined, if any.
    pub(super) fn measured_function(&self) -> Option<&str> {
        self.function.as_deref().or(self.during.as_deref())
    }

    /// These defaults, overridden by one `[[bench]]`.
    pub(super) fn complete(mut self, entry: Setting, folder: &Path) -> Result<Self, Error> {
        self.apply(entry.entries("`[[bench]]`")?, &KEYS, folder)?;
        if self.name.is_empty() {
            return Err(entry.error("this benchmark has no `name`"));
        }
        if self.command.is_empty() {
            return Err(entry.error(format!(r#"`{}` has no `command`, such as ["./prog", "input"]"#, self.name)));
        }
        Ok(self.with_some_limit())
    }

    fn with_some_limit(mut self) -> Self {
        if self.limits.is_empty() {
            self.limits.push(Limit { function: None, event: "Ir".into(), allowance: Allowance::ONE_PERCENT });
        }
        self
    }

    /// Takes `settings`, of which only `keys` are allowed.
    pub(super) fn apply(&mut self, settings: Vec<Setting>, keys: &[&str], folder: &Path) -> Result<(), Error> {
        if let [_, second] =
            settings.iter().filter(|it| ["function", "during"].contains(&it.key)).collect::<Vec<_>>()[..]
        {
            return Err(second.error("give `function` or `during`, not both; `during` also counts other threads"));
        }
        for setting in settings {
            let function = || setting.text(r#""Parser::parse""#).map(|name| Some(name.trim().into()));
            match keys.iter().copied().find(|&key| key == setting.key).unwrap_or_default() {
                "name" => self.name = name(setting)?,
                "command" => self.command = words(setting, r#"["./prog", "input"] or ["sh", "-c", "a | b"]"#)?,
                "env" => self.add_env(setting)?,
                "cwd" => self.cwd = folder.join(setting.text(r#""tests/data""#)?),
                "stdin" => self.stdin = Some(setting.text(r#""input.txt""#)?.into()),
                "function" => (self.function, self.during) = (function()?, None),
                "during" => (self.function, self.during) = (None, function()?),
                "limits" => limits(None, setting)?.into_iter().for_each(|limit| set_limit(&mut self.limits, limit)),
                "function_limits" => {
                    for function in setting.entries(r#"{ "parse" = { Ir = "1%" } }"#)? {
                        let limits = limits(Some(function.key), function)?;
                        limits.into_iter().for_each(|limit| set_limit(&mut self.limits, limit));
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
}

/// Adds `limit`, in place of any on the same cost.
fn set_limit(limits: &mut Vec<Limit>, limit: Limit) {
    limits.retain(|other| (&other.function, &other.event) != (&limit.function, &limit.event));
    limits.push(limit);
}

/// Reads a table of limits by event.
pub fn limits(function: Option<&str>, setting: Setting) -> Result<Vec<Limit>, Error> {
    let known = OPTIONS.iter().flat_map(|(_, names)| names.split(' '));
    let known: Vec<&str> = std::iter::once("Ir").chain(known).filter(|name| !is_rate(name)).collect();
    let limit = |entry: Setting| {
        if is_rate(entry.key) {
            return Err(entry.error(format!("{} is a rate; limit a count, such as the misses behind it", entry.key)));
        }
        let event = known.iter().find(|name| name.eq_ignore_ascii_case(entry.key));
        let event = event.ok_or_else(|| entry.unknown("event", &known))?.to_string();
        Ok(Limit { function: function.map(String::from), event, allowance: allowance(entry)? })
    };
    setting.entries(r#"{ Ir = "1%" }"#)?.into_iter().map(limit).collect()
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

pub fn words(setting: Setting, example: &str) -> Result<Vec<String>, Error> {
    setting.items(example)?.iter().map(|item| item.word(example)).collect()
}

fn options(setting: Setting) -> Result<Vec<String>, Error> {
    let options = words(setting, r#"["--cache-sim=yes"]"#)?;
    match options.iter().find(|option| !option.starts_with('-') || *option == "--") {
        Some(word) => Err(setting.error(format!("`{word}` is not an option; write each as one word, `--name=value`"))),
        None => Ok(options),
    }
}

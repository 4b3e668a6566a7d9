//! `rgrind.toml`: how a project is built, and where its benchmarks come from.

use super::Benchmark;
use super::benchmark::{self, KEYS, Rules, words};
use super::harness::Harness;
use super::settings::{self, Setting, Source};
use crate::Error;
use callgraph::Pattern;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub const FILE_NAME: &str = "rgrind.toml";
const BASELINES: &str = "rgrind-baselines";
const SUITE_KEYS: [&str; 11] = [
    "cargo",
    "command",
    "harness",
    "name",
    "exclude",
    "limits",
    "benchmark_limits",
    "env",
    "cwd",
    "options",
    "timeout",
];

/// The content of one `rgrind.toml`, or what stands in for it.
#[derive(Clone, Debug)]
pub struct Project {
    /// The file, if there is one.
    pub file: Option<PathBuf>,
    pub folder: PathBuf,
    pub baselines: PathBuf,
    /// The command that builds it, if any.
    pub build: Vec<String>,
    pub defaults: Benchmark,
    pub benchmarks: Vec<Benchmark>,
    pub suites: Vec<Origin>,
}

/// One `[[suite]]`: programs whose harness knows their benchmarks.
#[derive(Clone, Debug)]
pub struct Origin {
    /// What its benchmarks share. It has a command unless Cargo builds the programs, and a name only if one was given.
    pub template: Benchmark,
    /// Arguments for `cargo bench`.
    pub cargo: Vec<String>,
    /// Unless it is to be recognised.
    pub harness: Option<Harness>,
    pub rules: Rules,
}

impl Origin {
    /// A suite with those of the `defaults` that make sense when a harness decides what is measured.
    pub fn new(defaults: &Benchmark, command: Vec<String>) -> Self {
        let mut template =
            Benchmark { command, stdin: None, function: None, during: None, exit_code: 0, ..defaults.clone() };
        template.limits.retain(|limit| limit.function.is_none());
        Self { template, cargo: Vec::new(), harness: None, rules: Rules::default() }
    }

    pub fn is_cargo(&self) -> bool {
        self.template.command.is_empty()
    }

    fn parse(defaults: &Benchmark, entry: Setting, folder: &Path) -> Result<Self, Error> {
        let (mut suite, mut shared, mut cargo) = (Self::new(defaults, Vec::new()), Vec::new(), None);
        for setting in entry.entries("`[[suite]]`")? {
            match setting.key {
                "cargo" => (suite.cargo, cargo) = (words(setting, r#"["--features", "simd"]"#)?, Some(setting)),
                "harness" => {
                    let name = setting.text(r#""google""#)?.trim();
                    suite.harness = Some(name.parse().map_err(|message: String| setting.error(message))?);
                }
                "exclude" => {
                    suite.rules.excluded = words(setting, r#"["slow/*"]"#)?.iter().map(|it| Pattern::new(it)).collect()
                }
                "benchmark_limits" => {
                    for named in setting.entries(r#"{ "parse/*" = { Ir = "5%" } }"#)? {
                        let limits = benchmark::limits(None, named)?.into_iter();
                        suite.rules.limits.extend(limits.map(|limit| (Pattern::new(named.key), limit)));
                    }
                }
                _ => shared.push(setting),
            }
        }
        suite.template.apply(shared, &SUITE_KEYS, folder)?;
        match cargo.filter(|_| !suite.is_cargo()) {
            Some(setting) => Err(setting.error("a suite has `cargo` or `command`, not both")),
            None => Ok(suite),
        }
    }
}

impl Project {
    /// A project with no settings and no benchmarks.
    pub fn bare(folder: &Path) -> Self {
        Self {
            file: None,
            folder: folder.into(),
            baselines: folder.join(BASELINES),
            build: Vec::new(),
            defaults: Benchmark::new(folder),
            benchmarks: Vec::new(),
            suites: Vec::new(),
        }
    }

    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::parse(path, &settings::read(path)?)
    }

    /// Reads `bytes` as the content of the file at `path`.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        let source = Source::new(path, bytes)?;
        let (parsed, folder) = (source.parse()?, path.parent().unwrap_or(Path::new("")));
        let mut project = Self { file: Some(path.into()), ..Self::bare(folder) };
        let (mut benchmarks, mut suites) = (Vec::new(), Vec::new());
        for setting in Setting::root(&source, &parsed).entries("")? {
            match setting.key {
                "bench" => benchmarks = setting.items("`[[bench]]`, with two brackets on each side")?,
                "suite" => suites = setting.items("`[[suite]]`, with two brackets on each side")?,
                "defaults" => project.defaults.apply(setting.entries("`[defaults]`")?, &KEYS[1..], folder)?,
                "baselines" => project.baselines = folder.join(setting.text(r#""benches/baselines""#)?),
                "build" => project.build = words(setting, r#"["make", "-j4"] or ["sh", "-c", "a && b"]"#)?,
                key if KEYS.contains(&key) => {
                    return Err(setting.error(format!("`{key}` belongs under `[[bench]]` or `[defaults]`")));
                }
                key if SUITE_KEYS.contains(&key) => {
                    return Err(setting.error(format!("`{key}` belongs under `[[suite]]`")));
                }
                _ => return Err(setting.unknown("key", &["bench", "suite", "defaults", "baselines", "build"])),
            }
        }
        let mut names = BTreeSet::new();
        for entry in benchmarks {
            let benchmark = project.defaults.clone().complete(entry, folder)?;
            // Some file systems would give both the same baseline.
            if !names.insert(benchmark.name.to_lowercase()) {
                return Err(entry.error(format!("there already is a benchmark named `{}`", benchmark.name)));
            }
            project.benchmarks.push(benchmark);
        }
        let suites = suites.into_iter().map(|entry| Origin::parse(&project.defaults, entry, folder));
        project.suites = suites.collect::<Result<_, _>>()?;
        Ok(project)
    }

    /// What each `[[bench]]` and `[[suite]]` runs.
    pub fn definitions(&mut self) -> impl Iterator<Item = &mut Benchmark> {
        self.benchmarks.iter_mut().chain(self.suites.iter_mut().map(|suite| &mut suite.template))
    }

    /// The same project in a copy of the tree at `from`, which is canonical.
    pub fn moved(&self, from: &Path, to: &Path) -> Self {
        let relocate = |path: &Path| {
            let whole = Path::new(".").join(path);
            let whole = whole.canonicalize().or_else(|_| std::path::absolute(&whole)).unwrap_or(whole);
            // The copy may itself lie within the tree.
            let within = whole.strip_prefix(from).ok().filter(|_| !whole.starts_with(to));
            within.map(|within| to.join(within).components().collect()).unwrap_or(whole)
        };
        let relocate_word = |word: &mut String| {
            if let Ok(within) = Path::new(word).strip_prefix(from) {
                *word = to.join(within).to_string_lossy().into_owned();
            }
        };
        let mut project = Self { folder: relocate(&self.folder), ..self.clone() };
        project.build.iter_mut().for_each(relocate_word);
        for benchmark in project.definitions() {
            benchmark.cwd = relocate(&benchmark.cwd);
            benchmark.command.iter_mut().chain(benchmark.env.values_mut()).for_each(relocate_word);
        }
        project
    }
}

/// The file or folder that the user named, or else the nearest `rgrind.toml`.
pub fn find_file(named: Option<&Path>) -> Result<Option<PathBuf>, Error> {
    match named {
        Some(path) => Ok(Some(if path.is_dir() { path.join(FILE_NAME) } else { path.into() })),
        None => find_above(FILE_NAME),
    }
}

/// The relative path of the nearest `name`, in the current folder or one above it.
pub fn find_above(name: impl AsRef<Path>) -> Result<Option<PathBuf>, Error> {
    let here = std::env::current_dir().map_err(|error| Error::Read(".".into(), error))?;
    let ups = (0..here.components().count()).map(|levels| std::iter::repeat_n("..", levels).collect::<PathBuf>());
    Ok(ups.map(|folder| folder.join(&name)).find(|path| path.exists()))
}

pub fn missing() -> Error {
    let here = std::env::current_dir().unwrap_or_default();
    let example = r#"`[[bench]]`, `name = "loop"` and `command = ["./prog"]`"#;
    Error::Refused(format!(
        "there is no {FILE_NAME} in {} or above it, and no Cargo.toml; name a program that has benchmarks, or write \
         {FILE_NAME} with the lines {example}",
        here.display()
    ))
}

pub fn empty(path: &Path) -> Error {
    Error::Settings(path.into(), 1, "there is no benchmark; add `[[bench]]` with a `name` and a `command`".into())
}

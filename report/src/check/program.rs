//! What the command of a benchmark turns out to run, and advice when that is not what its author meant.

use super::Benchmark;
use super::harness::Harness;
use crate::Error;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const BUILD_TOOLS: [&str; 14] = [
    "cargo", "make", "gmake", "ninja", "cmake", "ctest", "meson", "bazel", "go", "mvn", "gradle", "gradlew", "npm",
    "dotnet",
];
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];
/// Programs that only start the command that follows them.
const WRAPPERS: [&str; 5] = ["env", "exec", "nice", "time", "command"];

/// The file that `program` names when it is run in `folder`.
pub fn absolute(program: &str, folder: &Path) -> Result<PathBuf, Error> {
    let name = if program.contains('/') { Path::new(".").join(folder).join(program) } else { program.into() };
    let found = loader::find_program(name.as_os_str(), std::env::var_os("PATH").as_deref());
    let path = found.map_err(|error| Error::Refused(error.to_string()))?.path;
    std::path::absolute(&path).map_err(|error| Error::Read(path, error))
}

/// The benchmark's program by a path that does not name its folder, if it lies there. Harnesses copy the path to the heap,
/// so its length moves every later block, and with that what `malloc` and `memcpy` cost.
pub fn relative(benchmark: &Benchmark) -> Option<String> {
    let folder = std::path::absolute(Path::new(".").join(&benchmark.cwd)).ok()?;
    Some(format!("./{}", Path::new(&benchmark.command[0]).strip_prefix(folder).ok()?.to_str()?))
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The name of a program's file, without the hash that Cargo adds.
pub fn name(program: &str) -> &str {
    let file = program.rsplit('/').next().unwrap_or(program);
    without_hash(file).unwrap_or(file)
}

fn without_hash(file: &str) -> Option<&str> {
    let (stem, hash) = file.rsplit_once('-')?;
    (hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(stem)
}

/// Whether `program` is a path such as `target/release/deps/parse-0123456789abcdef`.
pub fn has_cargo_hash(program: &str) -> bool {
    program.rsplit_once('/').is_some_and(|(folder, file)| folder.ends_with("deps") && without_hash(file).is_some())
}

/// The newest build of a program that is named by Cargo's hash, and a warning if there was a choice.
///
/// The hash changes with the version, the features and the compiler, and Cargo leaves the older file in place.
pub fn newest_build(benchmark: &Benchmark) -> Option<(String, String)> {
    let named = benchmark.command.first().filter(|program| has_cargo_hash(program))?;
    let path = Path::new(".").join(&benchmark.cwd).join(named);
    let is_build = |other: &PathBuf| name(&other.to_string_lossy()) == name(named) && is_executable(other);
    let mut builds: Vec<_> =
        path.parent()?.read_dir().ok()?.flatten().map(|entry| entry.path()).filter(is_build).collect();
    if builds == [path.clone()] {
        return None;
    }
    // A program and the tests in it have the same name.
    if path.exists() {
        let harness = Harness::of(&path);
        builds.retain(|build| Harness::of(build) == harness);
    }
    let newest = builds.iter().max_by_key(|build| build.metadata().and_then(|file| file.modified()).ok())?;
    let program = Path::new(named).with_file_name(newest.file_name()?).to_string_lossy().into_owned();
    let warning = format!(
        "Cargo gives this program a new hash when its settings change, so {program} was measured, the newest of {} \
         builds; a `[[suite]]` asks Cargo which one is current",
        builds.len()
    );
    (builds != [path]).then_some((program, warning))
}

/// The simple commands that `words` amount to, as far as that is plain to see.
fn commands(words: &[String]) -> Vec<Vec<&str>> {
    let is_prefix = |word: &&str| word.contains('=') || WRAPPERS.contains(&name(word));
    let words: Vec<_> = words.iter().map(String::as_str).skip_while(is_prefix).collect();
    match words[..] {
        [shell, flags, script, ..]
            if SHELLS.contains(&name(shell)) && flags.starts_with('-') && flags.ends_with('c') =>
        {
            let commands = script.split([';', '&', '|', '(', '\n']);
            commands.map(|command| command.split_whitespace().skip_while(is_prefix).collect()).collect()
        }
        _ => vec![words],
    }
}

/// A warning if the command is a build tool. `cargo bench` is refused: it would rebuild everything under simulation.
pub fn build_tool_warning(benchmark: &Benchmark) -> Result<Option<String>, String> {
    let mut warning = None;
    for words in commands(&benchmark.command) {
        let Some(tool) = words.first().map(|first| name(first)).filter(|tool| BUILD_TOOLS.contains(tool)) else {
            continue;
        };
        if tool == "cargo" && words[1..].iter().find(|word| !word.starts_with(['+', '-'])) == Some(&"bench") {
            return Err(
                "its command is `cargo bench`, which would count the compiler, and as many iterations as fit in \
                        the harness's time; replace this `[[bench]]` with a `[[suite]]`, which needs no keys"
                    .into(),
            );
        }
        warning = Some(format!(
            "`{tool}` is a build tool, so the count includes it and whatever it finds to rebuild; to measure what it \
             builds, put it in `build = [...]` and name the program here, or use a `[[suite]]`"
        ));
    }
    Ok(warning)
}

/// A warning if the whole run of a harness is measured.
pub fn harness_warning(benchmark: &Benchmark) -> Option<String> {
    let harness = Harness::of(&absolute(&benchmark.command[0], &benchmark.cwd).ok()?)?;
    let follows_clock = match harness {
        Harness::CodSpeed => false,
        Harness::Google => {
            !benchmark.command.iter().any(|word| word.starts_with("--benchmark_min_time=") && word.ends_with('x'))
        }
        _ => benchmark.command.iter().any(|word| word == "--bench"),
    };
    follows_clock.then(|| {
        "its harness repeats each benchmark until a time has passed, so slower code runs less often and the count hides \
         that; use a `[[suite]]`, which measures one iteration"
            .into()
    })
}

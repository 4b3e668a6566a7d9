//! Builds a project, and asks its programs which benchmarks they have.

use super::benchmark::{Failure, Method};
use super::cargo::{Cargo, Target};
use super::child::{Supervisor, describe};
use super::harness::Harness;
use super::project::{Origin, Project};
use super::provenance::is_stripped;
use super::{Benchmark, program};
use crate::{Error, printable};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

const UNKNOWN_HARNESS: &str = "it uses none of criterion, divan, libtest and CodSpeed; leave it out with `--bench` or \
    with `exclude` in a `[[suite]]`, or measure the whole program as a `[[bench]]`";

/// All that a project has to measure.
#[derive(Default)]
pub struct Listing {
    pub benchmarks: Vec<Benchmark>,
    /// What the user should know about the list itself.
    pub notes: Vec<String>,
}

/// `private_target` is [`Cargo::private_target`].
pub fn discover(project: &Project, private_target: Option<&Path>, supervisor: Supervisor) -> Result<Listing, Error> {
    if let [program, arguments @ ..] = project.build.as_slice() {
        let folder = Path::new(".").join(&project.folder);
        let mut command = Command::new(program::absolute(program, &folder).unwrap_or(program.into()));
        command.args(arguments).current_dir(folder).stdout(std::io::stderr());
        if !supervisor.tool(&mut command)? {
            return Err(Error::Refused(format!("the build, `{}`, failed; its messages are above", describe(&command))));
        }
    }
    let mut listing = Listing { benchmarks: project.benchmarks.clone(), notes: Vec::new() };
    for origin in &project.suites {
        let mut found = Vec::new();
        if origin.is_cargo() {
            let built = Cargo { folder: &origin.template.cwd, private_target, supervisor }.build(&origin.cargo)?;
            listing.notes.extend(built.notes);
            built.targets.into_iter().for_each(|target| found.extend(in_cargo_target(origin, target, supervisor)));
        } else {
            found = in_command(origin, supervisor);
        }
        supervisor.check()?;
        listing.notes.extend(unused_patterns(origin, &found));
        let apply = |benchmark: Benchmark| match benchmark.method {
            Method::Dumps(_) if !origin.rules.excluded.iter().any(|it| it.fits(&benchmark.name)) => Some(benchmark),
            _ => origin.rules.apply(benchmark),
        };
        listing.benchmarks.extend(found.into_iter().filter_map(apply));
    }
    refuse_namesakes(&mut listing.benchmarks);
    Ok(listing)
}

fn in_cargo_target(origin: &Origin, target: Target, supervisor: Supervisor) -> Vec<Benchmark> {
    let mut program = origin.template.clone();
    let scopes = [Some(&program.name).filter(|name| !name.is_empty()), target.package.as_ref(), Some(&target.name)];
    program.name = scopes.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join("::");
    (program.command, program.cwd) = (vec![target.executable.to_string_lossy().into_owned()], target.cwd);
    for (name, value) in target.env {
        program.env.entry(name).or_insert(value);
    }
    match origin.harness.or_else(|| Harness::of(&target.executable)) {
        Some(harness) => list(origin, program, harness, supervisor),
        None => vec![unlisted(program, UNKNOWN_HARNESS.to_owned().into())],
    }
}

fn in_command(origin: &Origin, supervisor: Supervisor) -> Vec<Benchmark> {
    let mut program = origin.template.clone();
    if program.name.is_empty() {
        program.name = program::name(&program.command[0]).into();
    }
    // An interpreter finds its own files by the path that it was started under.
    match program::absolute(&program.command[0], &program.cwd) {
        Ok(path) => {
            program.command[0] = path.to_string_lossy().into_owned();
            // Nothing in an interpreter's file tells what its script uses.
            let harness = origin.harness.or_else(|| Harness::of(&path)).unwrap_or(Harness::CodSpeed);
            list(origin, program, harness, supervisor)
        }
        Err(error) => vec![unlisted(program, error.into())],
    }
}

fn list(origin: &Origin, mut program: Benchmark, harness: Harness, supervisor: Supervisor) -> Vec<Benchmark> {
    // The program could not start without the libraries that it has natively.
    if let Some(inherited) = std::env::var("LD_LIBRARY_PATH").ok().filter(|path| !path.is_empty()) {
        let own = program.env.entry("LD_LIBRARY_PATH".into());
        own.and_modify(|path| *path += &format!(":{inherited}")).or_insert(inherited);
    }
    if harness == Harness::CodSpeed {
        return vec![Benchmark { method: Method::Dumps(origin.rules.clone()), ..program }];
    }
    if matches!(harness, Harness::Criterion | Harness::Divan) && is_stripped(Path::new(&program.command[0])) {
        let message = "it has no symbols, by which its iterations are found; build it with `strip = false`";
        return vec![unlisted(program, message.to_owned().into())];
    }
    let ids = match harness.list(&program, supervisor) {
        // Cargo builds every library and program with libtest, and most have only tests.
        Ok(ids) if ids.is_empty() && !origin.is_cargo() => {
            let message = format!("it lists no benchmarks, though it is built with {}", harness.key());
            return vec![unlisted(program, message.into())];
        }
        Ok(ids) => ids,
        Err(failure) => return vec![unlisted(program, failure)],
    };
    let benchmark = |id: String| {
        // divan begins each name with that of its crate, which the program's name already says.
        let own_name = program.name.rsplit("::").next().unwrap_or_default().replace('-', "_") + "::";
        let short = id.strip_prefix(&own_name).filter(|_| harness == Harness::Divan).unwrap_or(&id);
        let name = format!("{}::{}", program.name, printable(short));
        Benchmark {
            name,
            method: Method::Iteration { harness, id, built_by_cargo: origin.is_cargo() },
            ..program.clone()
        }
    };
    ids.into_iter().map(benchmark).collect()
}

fn unlisted(program: Benchmark, failure: Failure) -> Benchmark {
    Benchmark { method: Method::Unlisted(failure), ..program }
}

/// A limit whose pattern is misspelt would never fail.
fn unused_patterns(origin: &Origin, found: &[Benchmark]) -> Vec<String> {
    if found.iter().any(|benchmark| matches!(benchmark.method, Method::Dumps(_))) {
        return Vec::new();
    }
    let mut patterns: Vec<_> = origin.rules.limits.iter().map(|(pattern, _)| pattern).collect();
    patterns.dedup();
    patterns.retain(|pattern| !found.iter().any(|benchmark| benchmark.is_named(pattern)));
    patterns
        .iter()
        .map(|pattern| format!("`benchmark_limits` has `{}`, which fits no benchmark", pattern.text()))
        .collect()
}

/// Leaves one failure in place of all benchmarks that share a name, since they would share a baseline.
fn refuse_namesakes(benchmarks: &mut Vec<Benchmark>) {
    let mut counts = BTreeMap::<String, usize>::new();
    benchmarks.iter().for_each(|benchmark| *counts.entry(benchmark.name.clone()).or_default() += 1);
    benchmarks.retain_mut(|benchmark| {
        let Some(count) = counts.remove(&benchmark.name) else { return false };
        if count > 1 {
            let message = format!("{count} benchmarks have this name; rename them, or give each `[[suite]]` a `name`");
            benchmark.method = Method::Unlisted(message.into());
        }
        true
    });
}

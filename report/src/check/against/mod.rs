//! `--against`: the work tree is held against its merge base with another revision.
//!
//! Each side in turn is copied to one folder in the user's cache, and built and measured there. So the repository stays
//! as it is, whatever happens, and both sides see the same paths.

mod base;
mod cache;
mod git;
mod outside;

use super::benchmark::Failure;
use super::cargo::{LOCK_FILE, MANIFEST};
use super::discovery::{Listing, discover};
use super::measure::Measurement;
use super::profiler::Machine;
use super::project::Project;
use super::request::Choice;
use super::results::Reference;
use super::session::{Progress, Session};
use super::{Benchmark, Outcome, Request, Results, kept, program};
use crate::Error;
use base::{Base, Costs};
use cache::Cache;
use callgraph::profile::{Names, Profile};
use git::Repository;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The repository, and the place of its copies.
struct Trees<'a> {
    request: &'a Request,
    choice: &'a Choice,
    repository: Repository,
    cache: Cache,
    /// Both sides get these, so that they have the same versions of their dependencies.
    lock_files: Vec<(PathBuf, Vec<u8>)>,
}

impl Trees<'_> {
    /// Puts a commit, or else the work tree, into the cache's tree.
    fn fill(&self, commit: Option<&str>) -> Result<(), Error> {
        let tree = self.cache.tree();
        self.cache.clear_tree()?;
        commit.map_or_else(|| self.repository.copy_work_tree(&tree), |commit| self.repository.export(commit, &tree))?;
        for (path, bytes) in self.lock_files.iter().map(|(path, bytes)| (tree.join(path), bytes)) {
            if path.with_file_name(MANIFEST).exists() && !path.exists() {
                fs::write(&path, bytes).map_err(|error| Error::Write(path, error))?;
            }
        }
        Ok(())
    }

    /// Takes up the lock files that Cargo has just written for a work tree that has none.
    fn adopt_new_lock_files(&mut self) {
        let (project, tree) = (self.head_project(), self.cache.tree());
        let folders = project.suites.iter().map(|suite| &suite.template.cwd).chain([&project.folder]);
        let folders = folders.filter_map(|folder| folder.strip_prefix(&tree).ok()).flat_map(Path::ancestors);
        for path in folders.map(|folder| folder.join(LOCK_FILE)).collect::<BTreeSet<_>>() {
            if !self.repository.root.join(&path).exists() {
                self.lock_files.extend(fs::read(tree.join(&path)).ok().map(|bytes| (path, bytes)));
            }
        }
    }

    fn head_project(&self) -> Project {
        self.choice.project.moved(&self.repository.root, &self.cache.tree())
    }
}

/// The work tree's side of one check.
struct Head {
    listing: Listing,
    chosen: Vec<Benchmark>,
    measurements: Vec<Measurement>,
}

pub fn check(request: &Request, choice: &Choice, revision: &str, session: Session) -> Result<Results, Error> {
    let (supervisor, tell) = (session.supervisor(), |text: &str| (session.progress)(Progress::Step(text)));
    let repository = Repository::open(&choice.project.folder, supervisor)?;
    let commit = repository.merge_base(revision)?;
    if repository.is_at(&commit) {
        tell(&format!(
            "warning: the work tree has no change that `{revision}` lacks, so it is compared with itself; to check the \
             last commit, use --against=HEAD~"
        ));
    }
    let cache = Cache::open(&repository.root, supervisor, || tell("waiting for another check of this repository"))?;
    let read =
        |path: PathBuf| Some((fs::read(repository.root.join(&path)).ok()?, path)).map(|(bytes, path)| (path, bytes));
    let lock_files = repository.ignored_lock_files()?.into_iter().filter_map(read).collect();
    let mut trees = Trees { request, choice, repository, cache, lock_files };

    tell("building the work tree");
    let head = measure_head(&trees, session)?;
    trees.adopt_new_lock_files();
    let Project { folder, build, benchmarks, suites, .. } = trees.head_project();
    let inputs = (&commit, format!("{:?}", (folder, build, benchmarks, suites)), &trees.lock_files);
    let results = trees.cache.base(inputs, &session.runner.profiler, supervisor)?;
    let (costs, warnings) = Base { trees: &trees, head: &head, commit: &commit, results }.costs(session)?;

    let Head { listing, measurements, .. } = head;
    let outcomes = compare(&trees, measurements, costs, session.runner.keep.as_deref());
    let reference = Reference::Commit { revision: revision.into(), commit: format!("{commit:.10}") };
    Ok(Results::with_reference(outcomes, request.shard, reference, [listing.notes, warnings].concat()))
}

fn measure_head(trees: &Trees, session: Session) -> Result<Head, Error> {
    trees.fill(None)?;
    let project = with_default_build(trees.head_project());
    let listing = discover(&project, Some(&trees.cache.target()), session.supervisor())?;
    let chosen = trees.request.select(&listing, &trees.choice.filter)?;
    chosen.iter().try_for_each(|benchmark| check_is_in_copy(trees, &project, benchmark))?;
    let measurements = session.measure_all(&chosen, &project.folder, |_| Machine::Hermetic, Some);
    session.supervisor().check()?;
    if trees.request.shard.is_none() {
        trees.choice.filter.check(&measurements.iter().map(|it| it.benchmark.clone()).collect::<Vec<_>>())?;
    }
    Ok(Head { listing, chosen, measurements })
}

/// Cargo builds the programs of `[[bench]]` entries too, unless the project says how.
fn with_default_build(mut project: Project) -> Project {
    let programs: Vec<_> = project.definitions().filter_map(|benchmark| benchmark.command.first().cloned()).collect();
    if project.build.is_empty() && !programs.is_empty() && project.folder.join(MANIFEST).exists() {
        let is_in = |folder: &str| programs.iter().any(|program| program.contains(folder));
        let targets = [
            (!is_in("target/debug/"), "--release"),
            (true, "--bins"),
            (is_in("/examples/"), "--examples"),
            (programs.iter().any(|program| program::has_cargo_hash(program)), "--benches"),
        ];
        let targets = targets.into_iter().filter_map(|(is_needed, option)| is_needed.then_some(option));
        project.build = ["cargo", "build", "--workspace", "--target-dir=target"]
            .into_iter()
            .chain(targets)
            .map(String::from)
            .collect();
    }
    project
}

/// A program that only the user's own tree has would be the same file on both sides, or missing on both.
fn check_is_in_copy(trees: &Trees, project: &Project, benchmark: &Benchmark) -> Result<(), Error> {
    let (program, tree) = (&benchmark.command[0], trees.cache.tree());
    let path = benchmark.cwd.join(program);
    let is_missing = program.contains('/') && path.starts_with(&tree) && !path.exists();
    if is_missing && project.build.is_empty() {
        let program = path.strip_prefix(&tree).unwrap_or(&path).display();
        return Err(Error::Refused(format!(
            "--against builds each side in a fresh copy, and {program} is not there; say in rgrind.toml how it is \
             built, such as `build = [\"make\"]`"
        )));
    }
    Ok(())
}

fn compare(trees: &Trees, measurements: Vec<Measurement>, mut costs: Costs, keep: Option<&Path>) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for Measurement { benchmark, sample } in measurements {
        let old = costs.remove(&benchmark.name);
        if !trees.choice.filter.admits(&benchmark) {
            continue;
        }
        let outcome = sample.and_then(|mut sample| {
            if let Some(folder) = keep {
                move_sources(&mut sample.profile, &trees.cache.tree(), &trees.repository.root);
                kept::save(folder, &benchmark.name, &sample.profile)?;
                old.iter().flatten().try_for_each(|old| kept::save(&folder.join("base"), &benchmark.name, old))?;
            }
            Ok(Outcome::against_base(&benchmark, &sample, old.transpose().map_err(at_base)?.as_ref())?)
        });
        outcomes.push(outcome.unwrap_or_else(|failure| Outcome::failure(&benchmark, failure)));
    }
    for (name, cost) in costs {
        // A run that failed at the base may have held the benchmarks that now seem new.
        let gone = base::stand_in(&name, false);
        match cost {
            Err(failure) if outcomes.iter().any(Outcome::is_new) => {
                outcomes.push(Outcome::failure(&gone, at_base(failure)))
            }
            cost if trees.choice.filter.admits(&gone) => outcomes.push(Outcome::removed(&gone, cost.ok().as_ref())),
            _ => {}
        }
    }
    outcomes
}

fn at_base(failure: Failure) -> Failure {
    Failure { message: format!("at the base, {}", failure.message), ..failure }
}

/// Lets the profile of a copy name the files that it was copied from, which outlast it.
fn move_sources(profile: &mut Profile, from: &Path, to: &Path) {
    let mut names = Names::default();
    for (_, text) in profile.names.iter() {
        let original = Path::new(text).strip_prefix(from).ok().map(|within| to.join(within));
        names.intern(original.as_deref().and_then(Path::to_str).unwrap_or(text));
    }
    // If two names had become one, every later name would have another's handle.
    if names.iter().len() == profile.names.iter().len() {
        profile.names = names;
    }
}

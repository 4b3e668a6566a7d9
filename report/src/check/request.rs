//! What the command line of `check` or `bench` asks for, from finding the project to its results.

use super::benchmark::Method;
use super::cargo::{Cargo, MANIFEST};
use super::child::Supervisor;
use super::discovery::{Listing, discover};
use super::profiler::Machine;
use super::project::{self, Origin, Project};
use super::results::Reference;
use super::session::{Progress, Session};
use super::suite::Filter;
use super::{Benchmark, Results, Runner, Shard, against, kept, program, runner};
use crate::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// What the costs are compared with.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// The committed baselines, unless [`Runner::updates`] has them recorded.
    #[default]
    Baselines,
    /// The last run, with no limits.
    Measure,
    /// The merge base with this revision.
    Against(String),
}

/// One run of `check` or `bench`.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    pub mode: Mode,
    pub config: Option<PathBuf>,
    /// Programs that have benchmarks, and names of benchmarks.
    pub operands: Vec<String>,
    /// A program that has benchmarks, with its arguments.
    pub command: Vec<String>,
    /// More arguments for `cargo bench`.
    pub cargo: Vec<String>,
    /// More options for the profiler.
    pub options: Vec<String>,
    pub shard: Option<Shard>,
    /// How often to run each benchmark, if it is to prove that it repeats.
    pub verify: Option<u32>,
}

/// The part of a project that a request means.
pub struct Choice {
    pub project: Project,
    pub filter: Filter,
    /// Whether the command line named the programs, in place of the project's own.
    pub names_programs: bool,
}

impl Request {
    /// Builds, lists, measures and judges.
    pub fn run(&self, runner: &Runner, progress: &(dyn Fn(Progress) + Sync)) -> Result<Results, Error> {
        let session = Session { runner, verify: self.verify, progress };
        let choice = self.choose(session.supervisor())?;
        if let Mode::Against(revision) = &self.mode {
            return against::check(self, &choice, revision, session);
        }
        let Choice { project, filter, .. } = &choice;
        let listing = discover(project, None, session.supervisor())?;
        let (mut notes, chosen) = (listing.notes.clone(), self.select(&listing, filter)?);
        let measures = self.mode == Mode::Measure;
        let machine = |it: &Benchmark| {
            if measures { Machine::Hermetic } else { runner::machine_for(&project.baselines, it, runner.updates) }
        };
        // A program may list the project's folder, as Python does. It must find there what it will find next time.
        let output = if measures { project.folder.join(kept::FOLDER) } else { project.baselines.clone() };
        let has_made_output = (measures || runner.updates) && !output.exists() && fs::create_dir_all(&output).is_ok();
        let seen = Mutex::new(Vec::new());
        let outcomes = session.measure_all(&chosen, &project.folder, machine, |measurement| {
            seen.lock().expect("no worker has panicked").push(measurement.benchmark.clone());
            // Labelled dumps can be chosen by name only now.
            filter.admits(&measurement.benchmark).then(|| match measures {
                true => kept::compare_and_replace(&project.folder, runner.keep.as_deref(), measurement),
                false => runner.conclude(&project.baselines, measurement),
            })
        });
        if has_made_output {
            // This fails unless nothing was recorded.
            let _ = fs::remove_dir(output);
        }
        let seen = seen.into_inner().expect("no worker has panicked");
        if self.shard.is_none() {
            filter.check(&seen)?;
        }
        if !measures && self.knows_every_name(&choice, &listing, &seen) {
            let names = listing.benchmarks.iter().chain(&seen).map(|benchmark| benchmark.name.as_str());
            notes.extend(runner::orphans(&project.baselines, names));
        }
        let reference = if measures { Reference::LastRun } else { Reference::Baselines };
        Ok(Results::with_reference(outcomes, self.shard, reference, notes))
    }

    /// The benchmarks of `listing` that are to run here.
    pub(super) fn select(&self, listing: &Listing, filter: &Filter) -> Result<Vec<Benchmark>, Error> {
        if listing.benchmarks.is_empty() {
            let notes: String = listing.notes.iter().map(|note| format!("; {note}")).collect();
            return Err(Error::Refused(format!(
                "no benchmark was found. A bench target that uses criterion or divan needs `harness = false` in \
                 Cargo.toml{notes}"
            )));
        }
        filter.check(&listing.benchmarks)?;
        Ok(filter.choose(&listing.benchmarks, self.shard))
    }

    /// Whether a baseline for a name that has not come up can have no owner.
    fn knows_every_name(&self, choice: &Choice, listing: &Listing, seen: &[Benchmark]) -> bool {
        let is_opaque = |it: &Benchmark| matches!(it.method, Method::Dumps(_) | Method::Unlisted(_));
        let has_run_all = self.shard.is_none() && choice.filter.is_empty() && !seen.iter().any(is_opaque);
        let is_in_member = choice.project.file.is_none()
            && choice.project.suites.iter().any(|it| it.template.cwd != choice.project.folder);
        let is_narrowed = choice.names_programs || is_in_member || !self.cargo.is_empty();
        !is_narrowed && (has_run_all || !listing.benchmarks.iter().any(is_opaque))
    }

    fn choose(&self, supervisor: Supervisor) -> Result<Choice, Error> {
        let file = project::find_file(self.config.as_deref())?;
        let mut project = file.as_deref().map_or_else(|| Ok(Project::bare(Path::new(""))), Project::load)?;
        // A `[[bench]]` often has the name of its program, and a program that `build` makes may not exist yet.
        let is_program = |word: &&String| {
            let is_unbuilt = !project.build.is_empty()
                && project.benchmarks.is_empty()
                && project.suites.is_empty()
                && word.contains('/');
            let is_name = project.benchmarks.iter().any(|benchmark| benchmark.name == **word);
            !is_name && (is_unbuilt || program::is_executable(Path::new(word)))
        };
        let (programs, names): (Vec<_>, Vec<_>) = self.operands.iter().partition(is_program);
        let commands = programs.into_iter().map(|path| vec![Path::new(".").join(path).to_string_lossy().into_owned()]);
        let commands: Vec<_> = commands.chain(Some(self.command.clone()).filter(|it| !it.is_empty())).collect();

        let names_programs = !commands.is_empty();
        if names_programs {
            let defaults = Benchmark { cwd: PathBuf::new(), ..project.defaults.clone() };
            let known = |command: &[String]| project.suites.iter().find(|suite| runs_the_same(suite, command)).cloned();
            let suites =
                commands.into_iter().map(|command| known(&command).unwrap_or_else(|| Origin::new(&defaults, command)));
            (project.suites, project.benchmarks) = (suites.collect(), Vec::new());
        } else if project.benchmarks.is_empty() && project.suites.is_empty() {
            project = in_cargo_project(project, supervisor)?;
        }
        if !self.cargo.is_empty() && !project.suites.iter().any(Origin::is_cargo) {
            return Err(Error::Refused(format!(
                "`{}` is for Cargo, and Cargo builds no suite here",
                self.cargo.join(" ")
            )));
        }
        self.add_options(&mut project);
        Ok(Choice { project, filter: Filter::new(&names.into_iter().cloned().collect::<Vec<_>>()), names_programs })
    }

    pub(super) fn add_options(&self, project: &mut Project) {
        project.definitions().for_each(|benchmark| benchmark.options.extend_from_slice(&self.options));
        project.suites.iter_mut().for_each(|suite| suite.cargo.extend_from_slice(&self.cargo));
    }
}

/// Whether `suite` is the project's own entry for a program on the command line, whose settings then apply.
fn runs_the_same(suite: &Origin, command: &[String]) -> bool {
    let file = |program: &str, folder: &Path| program::absolute(program, folder).ok()?.canonicalize().ok();
    match (suite.template.command.first(), command) {
        (Some(own), [named]) => {
            file(own, &suite.template.cwd).is_some_and(|own| Some(own) == file(named, Path::new("")))
        }
        _ => false,
    }
}

/// `project`, which lists no benchmark, with those that Cargo knows.
fn in_cargo_project(mut project: Project, supervisor: Supervisor) -> Result<Project, Error> {
    if let Some(file) = &project.file {
        if !project.folder.join(MANIFEST).exists() {
            return Err(project::empty(file));
        }
        project.suites.push(Origin::new(&project.defaults, Vec::new()));
        return Ok(project);
    }
    let manifest = project::find_above(MANIFEST)?.ok_or_else(project::missing)?;
    let package = manifest.parent().unwrap_or(Path::new(""));
    let root = Cargo { folder: package, private_target: None, supervisor }.workspace_root()?;
    let is_root = Path::new(".").join(package).canonicalize().ok() == root.canonicalize().ok();
    project = Project::bare(if is_root { package } else { &root });
    project.suites.push(Origin::new(&Benchmark::new(package), Vec::new()));
    Ok(project)
}

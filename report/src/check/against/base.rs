//! The costs at the merge base: from the cache, or else built and measured.

use super::cache::BaseResults;
use super::outside::Side;
use super::{Head, Trees};
use crate::Error;
use crate::check::benchmark::{Failure, Method};
use crate::check::discovery::discover;
use crate::check::harness::Harness;
use crate::check::profiler::Machine;
use crate::check::project::Project;
use crate::check::provenance::Provenance;
use crate::check::session::{Progress, Session};
use crate::check::{Benchmark, program};
use callgraph::profile::Profile;
use std::collections::BTreeMap;
use std::path::Path;

/// What each benchmark of interest cost, or why that is not known.
pub type Costs = BTreeMap<String, Result<Profile, Failure>>;

/// The base's side of one check.
pub struct Base<'a> {
    pub trees: &'a Trees<'a>,
    pub head: &'a Head,
    pub commit: &'a str,
    pub results: BaseResults,
}

impl Base<'_> {
    /// The costs, and warnings about them.
    pub fn costs(&self, session: Session) -> Result<(Costs, Vec<String>), Error> {
        // The cache's key cannot know every library, so a difference in those is measured anew.
        let is_like_head = |costs: &Costs| {
            self.head.measurements.iter().all(|it| match (costs.get(&it.benchmark.name), &it.sample) {
                (Some(Ok(old)), Ok(new)) => {
                    Provenance::recorded(old).changes(&Provenance::recorded(&new.profile)).is_empty()
                }
                _ => true,
            })
        };
        match self.cached().filter(|costs| session.verify.is_none() && is_like_head(costs)) {
            Some(costs) => {
                (session.progress)(Progress::Step(&format!(
                    "the results of the base, {:.10}, are in the cache",
                    self.commit
                )));
                Ok((costs, Vec::new()))
            }
            None => self.measure(session),
        }
    }

    fn cached(&self) -> Option<Costs> {
        let wanted = self.wanted(&self.results.names()?);
        let profiles = wanted.iter().map(|run| self.results.profiles(run)).collect::<Option<Vec<_>>>()?;
        Some(profiles.into_iter().flatten().map(|(name, profile)| (name, Ok(profile))).collect())
    }

    /// Of the base's runs, those that the work tree has just made, and this shard's share of those that it lacks.
    fn wanted(&self, runs: &[(String, bool)]) -> Vec<String> {
        let Trees { request, choice, .. } = self.trees;
        let has = |benchmarks: &[Benchmark], name: &str| benchmarks.iter().any(|benchmark| benchmark.name == name);
        let gone = runs.iter().filter(|(name, _)| !has(&self.head.listing.benchmarks, name));
        let gone: Vec<_> = gone.map(|(name, has_dumps)| stand_in(name, *has_dumps)).collect();
        let gone = choice.filter.choose(&gone, request.shard);
        let names = runs.iter().map(|(name, _)| name);
        names.filter(|name| has(&self.head.chosen, name) || has(&gone, name)).cloned().collect()
    }

    fn measure(&self, session: Session) -> Result<(Costs, Vec<String>), Error> {
        (session.progress)(Progress::Step(&format!("building the base, {:.10}", self.commit)));
        self.trees.fill(Some(self.commit))?;
        let side = Side::new(self.trees.cache.tree());
        let (project, is_borrowed) = self.project()?;
        let project = super::with_default_build(project);
        let listing = discover(&project, Some(&self.trees.cache.target()), session.supervisor());
        let listing = listing.map_err(|error| Error::Refused(format!("at the base, {:.10}: {error}", self.commit)))?;
        let mut benchmarks = listing.benchmarks;
        benchmarks.retain(|benchmark| !(is_borrowed && self.is_new_program(&project, benchmark)));
        let runs: Vec<_> = benchmarks
            .iter()
            .map(|it| (it.name.clone(), matches!(it.method, Method::Dumps(_) | Method::Unlisted(_))))
            .collect();
        self.results.set_names(&runs)?;

        let wanted = self.wanted(&runs);
        let benchmarks: Vec<_> =
            benchmarks.into_iter().filter(|it| wanted.contains(&it.name)).map(|it| self.as_in_head(it)).collect();
        let warnings = benchmarks.iter().map(|it| side.check(&project, it)).collect::<Result<Vec<_>, _>>()?;
        let by_run = session.measure_runs(&benchmarks, &project.folder, |_| Machine::Hermetic, Some);
        session.supervisor().check()?;
        let mut costs = Costs::new();
        for ((run, measurements), warning) in benchmarks.iter().zip(by_run).zip(&warnings) {
            let measured: Vec<_> =
                measurements.into_iter().map(|it| (it.benchmark.name, it.sample.map(|it| it.profile))).collect();
            let whole = measured.iter().map(|(name, profile)| Some((name.clone(), profile.clone().ok()?)));
            // The program of a run with a warning may change while the commit stays.
            if let Some(profiles) = whole.collect::<Option<Vec<_>>>().filter(|_| warning.is_none()) {
                self.results.set_profiles(&run.name, &profiles)?;
            }
            costs.extend(measured);
        }
        Ok((costs, warnings.into_iter().flatten().collect()))
    }

    /// The base's own settings, or for want of them the work tree's. Tells whether it is the latter.
    fn project(&self) -> Result<(Project, bool), Error> {
        let Trees { request, choice, repository, cache, .. } = self.trees;
        let borrowed = self.trees.head_project();
        let name = choice.project.file.as_deref().and_then(Path::file_name);
        let file =
            name.map(|name| borrowed.folder.join(name)).filter(|file| file.starts_with(cache.tree()) && file.exists());
        // A mistake in the base's file may be what the work tree mends.
        let own = file.and_then(|file| Project::load(&file).ok());
        let Some(mut own) = own.filter(|it| !choice.names_programs && it.benchmarks.len() + it.suites.len() > 0) else {
            return Ok((borrowed, true));
        };
        if own.build.is_empty() {
            own.build = borrowed.build;
        }
        request.add_options(&mut own);
        Ok((own.moved(&repository.root, &cache.tree()), false))
    }

    /// Whether the base lacks a program that the work tree's settings name, and that the work tree builds or tracks.
    fn is_new_program(&self, project: &Project, benchmark: &Benchmark) -> bool {
        let path = benchmark.cwd.join(&benchmark.command[0]);
        let Ok(within) = path.strip_prefix(self.trees.cache.tree()) else { return false };
        let is_missing =
            benchmark.command[0].contains('/') && !path.exists() && program::newest_build(benchmark).is_none();
        is_missing && (!project.build.is_empty() || self.trees.repository.tracks(within))
    }

    /// The base runs its own command, but counts what the work tree counts.
    fn as_in_head(&self, base: Benchmark) -> Benchmark {
        let Some(head) = self.head.chosen.iter().find(|head| head.name == base.name).cloned() else { return base };
        let method = match (&base.method, head.method) {
            (Method::Dumps(_), method @ Method::Dumps(_)) => method,
            _ => base.method,
        };
        Benchmark {
            method,
            limits: head.limits,
            options: head.options,
            function: head.function,
            during: head.during,
            ..base
        }
    }
}

/// Enough of a benchmark for a filter to judge its name.
pub fn stand_in(name: &str, may_hold_others: bool) -> Benchmark {
    let method = match may_hold_others {
        true => Method::Dumps(Default::default()),
        false => Method::Iteration { harness: Harness::CodSpeed, id: name.into(), built_by_cargo: false },
    };
    Benchmark { name: name.into(), method, ..Benchmark::new(Path::new("")) }
}

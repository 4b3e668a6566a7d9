//! What is known of one run's source lines beside their costs.

use super::LineCost;
use crate::annotate::{Lookup, Sources};
use crate::names::stable_object;
use crate::paths::{inline_site, is_library};
use callgraph::extras::LineHash;
use callgraph::profile::{Name, Names, Profile};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// Empty for a run of which only the costs are left, such as a baseline.
#[derive(Debug, Default)]
pub struct Texts {
    names: Option<Names>,
    hashes: FxHashMap<Name, BTreeMap<u32, LineHash>>,
    /// The first event's cost of each library function that was inlined into a line.
    inlined: FxHashMap<(Name, u32), BTreeMap<Name, u64>>,
    /// What tells the builds of each [`stable_object`] apart: its id, or for want of one the path of an installed one.
    builds: FxHashMap<String, String>,
}

impl Texts {
    /// A profile that has no hashes of a file gets them from the file, if that is still what was profiled.
    pub fn new(profile: &Profile, lookup: &Lookup) -> Self {
        let text = |name| profile.names.text(name);
        let mut texts = Self { hashes: profile.extras().line_hashes.clone(), ..Self::default() };
        let mut files = BTreeSet::new();
        for function in &profile.functions {
            for line in &function.lines {
                let site = inline_site(profile, function, line.position);
                files.insert(site.map_or(line.position.file, |site| site.file));
                if let Some(site) = site {
                    let cost =
                        texts.inlined.entry((site.file, site.line)).or_default().entry(site.function).or_default();
                    *cost = cost.saturating_add(line.costs.first().copied().unwrap_or(0));
                }
            }
        }
        let sources = Sources::new(profile, lookup);
        files.retain(|file| !texts.hashes.contains_key(file) && !is_library(text(*file)));
        for (file, lines) in files.into_iter().filter_map(|file| Some((file, sources.text(file).ok()?))) {
            texts.hashes.insert(file, (1..).zip(lines.iter().map(|line| LineHash::of(line))).collect());
        }
        let objects: BTreeSet<_> = profile.functions.iter().map(|function| text(function.object)).collect();
        let installed = objects.into_iter().filter(|path| is_library(path)).map(|path| (path, path.into()));
        let built = profile.builds.iter().filter_map(|build| Some((text(build.object), build.id.clone()?)));
        texts.builds = installed.chain(built).map(|(path, build)| (stable_object(path), build)).collect();
        Self { names: Some(profile.names.clone()), ..texts }
    }

    /// The whole path of a line's file, as far as it is known.
    pub fn path<'a>(&'a self, line: &'a LineCost) -> &'a str {
        self.names.as_ref().map_or(&line.file_name, |names| names.text(line.file))
    }

    pub fn hash(&self, line: &LineCost) -> Option<LineHash> {
        self.hashes.get(&line.file)?.get(&line.line).copied()
    }

    /// The costliest of the library functions that were inlined into a line, and how many there are.
    pub fn inlined(&self, line: &LineCost) -> Option<(&str, usize)> {
        let all = self.inlined.get(&(line.file, line.line))?;
        let (&costliest, _) = all.iter().max_by_key(|&(_, cost)| cost)?;
        Some((self.names.as_ref()?.text(costliest), all.len()))
    }

    /// Whether an installed library is the same in both runs. A build id may ignore where the user's lines are.
    pub fn has_same_build(&self, other: &Self, object: &str, file: &LineCost) -> bool {
        self.hash(file).is_none()
            && self.builds.get(object).is_some_and(|build| other.builds.get(object) == Some(build))
    }
}

//! Reads the files of a run, and sums their parts.

use crate::check::kept;
use crate::files::{Finder, header_of, newest_run};
use crate::{Error, grouped};
use callgraph::caveat::{self, Caveats};
use callgraph::extras::Kinship;
use callgraph::profile::{Costs, Header, Profile};
use outfmt::{Merger, Parts};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The files to read.
#[derive(Clone, Debug)]
pub struct Input {
    files: Vec<PathBuf>,
    warnings: Vec<String>,
}

/// One part that went into a [`Run`].
#[derive(Clone, Debug)]
pub struct Part {
    /// The file that holds it.
    pub path: PathBuf,
    /// Its process, thread, number and descriptions.
    pub header: Header,
    /// Its total of each of the run's events.
    pub totals: Costs,
}

/// The sum of some parts.
#[derive(Clone, Debug)]
pub struct Run {
    /// Their costs.
    pub profile: Profile,
    /// Where they came from.
    pub parts: Vec<Part>,
    /// When the newest of their files was written.
    pub written: Option<SystemTime>,
    /// What the reader should know about them.
    pub warnings: Vec<String>,
}

impl Input {
    /// The files that `paths` stand for. A process's base file brings its parts and threads, a folder its newest run
    /// with all its processes, and no path at all the same of the current folder. A name that no file has may be a
    /// benchmark's, and then stands for the profile that `rgrind bench` kept.
    pub fn find(paths: &[PathBuf]) -> Result<Self, Error> {
        Self::find_processes(paths, false)
    }

    /// The same, where a file also brings the other processes of its run.
    pub fn find_with_children(paths: &[PathBuf]) -> Result<Self, Error> {
        Self::find_processes(paths, true)
    }

    fn find_processes(paths: &[PathBuf], with_children: bool) -> Result<Self, Error> {
        let here = [PathBuf::from(".")];
        let (mut finder, mut files) = (Finder::default(), Vec::new());
        for path in if paths.is_empty() { &here } else { paths } {
            let base = match path {
                _ if paths.is_empty() => newest_run(path).or_else(|error| kept::newest_profile().ok_or(error))?,
                _ if path.is_dir() => newest_run(path)?,
                _ if path.exists() => path.clone(),
                _ => kept::last_profile(path)?.unwrap_or_else(|| path.clone()),
            };
            let own = finder.run(&base)?;
            let relatives = if path.is_dir() { finder.relatives(&own) } else { Vec::new() };
            files.extend(own.into_iter().chain(relatives.into_iter().map(|(_, path)| path)));
        }
        let (relatives, mut warnings) = (finder.relatives(&files), finder.warnings);
        if with_children {
            files.extend(relatives.into_iter().map(|(_, path)| path));
        } else {
            warnings.extend(left_out(&files, &relatives));
        }
        // A sum has the command of its first part.
        files.sort_by_cached_key(|path| header_of(path).is_some_and(|header| Kinship::read(&header).parent.is_some()));
        // `callgrind.out.*` names each part twice: by itself and through its base.
        let mut seen = BTreeSet::new();
        files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
        Ok(Self { files, warnings })
    }

    /// These files and no others.
    pub fn exactly(files: Vec<PathBuf>) -> Self {
        Self { files, warnings: Vec::new() }
    }

    /// Hands each part to `visit`, and returns what the reader should know.
    pub fn read(&self, mut visit: impl FnMut(&Path, Profile) -> Result<(), Error>) -> Result<Vec<String>, Error> {
        let mut warnings = self.warnings.clone();
        for path in &self.files {
            let mut parts = Parts::new(File::open(path).map_err(|error| Error::Read(path.clone(), error))?);
            for part in &mut parts {
                visit(path, part.map_err(|error| Error::Damaged(path.clone(), error))?)?;
            }
            warnings.extend(parts.warnings().iter().map(|warning| format!("{}: {warning}", path.display())));
        }
        Ok(warnings)
    }

    /// When the newest file was written.
    pub fn written(&self) -> Option<SystemTime> {
        self.files.iter().filter_map(|path| fs::metadata(path).and_then(|file| file.modified()).ok()).max()
    }

    /// The sum of all parts.
    pub fn merge(&self) -> Result<Run, Error> {
        self.merge_where(|_| true)
    }

    /// The sum of the parts that are `wanted`.
    pub fn merge_where(&self, mut wanted: impl FnMut(&Profile) -> bool) -> Result<Run, Error> {
        let (mut merger, mut parts, mut events) = (Merger::default(), Vec::new(), None);
        let mut warnings = self.read(|path, profile| {
            if !wanted(&profile) {
                return Ok(());
            }
            let totals = outfmt::totals(&profile);
            let columns = events.get_or_insert_with(|| profile.events.clone()).iter();
            let columns = columns.filter_map(|event| profile.events.iter().position(|ours| ours.name == event.name));
            let totals = columns.map(|column| totals[column]).collect();
            parts.push(Part { path: path.into(), header: profile.header.clone(), totals });
            merger.add(profile).map_err(|error| Error::Unlike(path.into(), error))
        })?;
        let profile = merger.finish().ok_or_else(|| {
            Error::Refused("no part of the profile is selected; `rgrind report --parts` lists them".into())
        })?;
        let collected =
            parts.iter().filter_map(|part| part.totals.first()).fold(0, |sum: u64, &it| sum.saturating_add(it));
        warnings.extend(Caveats::read(parts.iter().map(|part| &part.header)).warnings(collected));
        let missed =
            parts.iter().flat_map(|part| [caveat::unseen_heap(&part.header), caveat::busy_threads(&part.header)]);
        warnings.extend(missed.flatten().collect::<BTreeSet<_>>());
        Ok(Run { profile, parts, written: self.written(), warnings })
    }
}

/// Says how much of their run `files` leave out.
fn left_out(files: &[PathBuf], relatives: &[(u32, PathBuf)]) -> Option<String> {
    let processes = relatives.iter().map(|(pid, _)| pid).collect::<BTreeSet<_>>().len();
    let total = |path: &PathBuf| u128::from(File::open(path).ok().and_then(outfmt::peek_total).unwrap_or(0));
    (processes > 0).then(|| {
        let theirs: u128 = relatives.iter().map(|(_, path)| total(path)).sum();
        let all = theirs + files.iter().filter(|path| path.is_file()).map(total).sum::<u128>();
        format!(
            "the run has {processes} more process(es), with {} of its {} instructions ({:.1}%); --children adds them",
            grouped(theirs),
            grouped(all),
            100.0 * theirs as f64 / all.max(1) as f64
        )
    })
}

impl Run {
    /// A warning that one of its files may lack costs, if there is one. Such a run proves nothing about a limit.
    pub fn sign_of_truncation(&self) -> Option<&str> {
        self.warnings.iter().map(String::as_str).find(|warning| warning.ends_with(outfmt::MAY_BE_CUT_SHORT))
    }

    /// Why its heap events miss allocations, if they do.
    pub fn unseen_heap(&self) -> Option<String> {
        self.parts.iter().find_map(|part| caveat::unseen_heap(&part.header))
    }

    /// A sentence for each process whose parts have gaps in their numbers, which makes its totals too small.
    pub fn missing_parts(&self) -> Vec<String> {
        let numbered: BTreeSet<_> =
            self.parts.iter().filter_map(|part| Some((part.header.pid?, part.header.part?))).collect();
        let numbered: Vec<_> = numbered.into_iter().collect();
        let processes = numbered.chunk_by(|a, b| a.0 == b.0).map(|parts| (parts.len(), parts[parts.len() - 1]));
        processes
            .filter(|&(count, (_, last))| count < last as usize)
            .map(|(count, (pid, last))| format!("process {pid} wrote {last} or more parts, and this shows {count}"))
            .collect()
    }
}

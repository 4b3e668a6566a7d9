//! Finds the files of a run, and reads them.

use crate::Error;
use callgraph::profile::{Costs, Header, Profile};
use outfmt::{Merger, Parts};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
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
    /// The files that `paths` stand for. A run's base file brings its parts and threads, a folder its newest run,
    /// and no path at all the newest run in the current folder.
    pub fn find(paths: &[PathBuf]) -> Result<Self, Error> {
        let here = [PathBuf::from(".")];
        let mut input = Self::exactly(Vec::new());
        for path in if paths.is_empty() { &here } else { paths } {
            input.add_run(&if path.is_dir() { newest_run(path)? } else { path.clone() })?;
        }
        // `callgrind.out.*` names each part twice: by itself and through its base.
        let mut seen = BTreeSet::new();
        input.files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
        Ok(input)
    }

    /// These files and no others.
    pub fn exactly(files: Vec<PathBuf>) -> Self {
        Self { files, warnings: Vec::new() }
    }

    fn add_run(&mut self, base: &Path) -> Result<(), Error> {
        let mut pieces = pieces_of(base);
        let has_costs = match fs::metadata(base) {
            Ok(metadata) => metadata.len() > 0 || !metadata.is_file(),
            Err(error) if pieces.is_empty() => return Err(Error::Read(base.into(), error)),
            Err(_) => false,
        };
        // `out.2` may be another run, or a part left over from an earlier run of the same name.
        let last = pieces.iter().map(|(_, path)| path.as_path()).next_back();
        if let Some(run) = if has_costs { Some(base) } else { last }.filter(|_| !pieces.is_empty()).map(Stamp::of) {
            let (ours, others): (Vec<_>, Vec<_>) =
                pieces.into_iter().partition(|(place, path)| run.includes(Stamp::of(path), *place));
            if let Some((_, other)) = others.first() {
                let (count, other) = (others.len(), other.display());
                self.warnings.push(format!("{count} file(s) such as {other} belong to another run and are left out"));
            }
            pieces = ours;
        }
        let is_alone = pieces.is_empty();
        self.files.extend(pieces.into_iter().map(|(_, path)| path));
        if has_costs || is_alone {
            self.files.push(base.into());
        }
        Ok(())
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
        let warnings = self.read(|path, profile| {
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
        Ok(Run { profile, parts, written: self.written(), warnings })
    }
}

impl Run {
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

/// The part and thread that a file's suffix stands for. The last part has no number, and sorts last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    part: u32,
    thread: u32,
}

impl Place {
    const LAST_PART: u32 = u32::MAX;

    /// Reads `.PART`, `-THREAD` or both.
    fn parse(suffix: &[u8]) -> Option<Self> {
        let suffix = str::from_utf8(suffix).ok()?;
        let number = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?;
        let (part, thread) = match suffix.split_once('-') {
            Some((part, thread)) if thread.len() >= 2 => (part, number(thread)?),
            None if !suffix.is_empty() => (suffix, 0),
            _ => return None,
        };
        let part = if part.is_empty() { Self::LAST_PART } else { number(part.strip_prefix('.')?)? };
        Some(Self { part, thread })
    }
}

/// What the head of a file says about the run that wrote it.
#[derive(Clone, Copy, Default)]
struct Stamp {
    pid: Option<u32>,
    part: Option<u32>,
}

impl Stamp {
    fn of(path: &Path) -> Self {
        let header = File::open(path).ok().and_then(outfmt::peek_header);
        header.map_or_else(Self::default, |header| Self { pid: header.pid, part: header.part })
    }

    /// Whether the file at `place` belongs with this one. If it has no readable head, reading it will say why.
    fn includes(self, other: Self, place: Place) -> bool {
        let is_damaged = self.pid.is_some() && other.pid.is_none();
        let is_in_place = place.part == Place::LAST_PART || other.part == Some(place.part);
        is_damaged || (self.pid == other.pid && is_in_place)
    }
}

fn without_gz(name: &[u8]) -> &[u8] {
    name.strip_suffix(b".gz").unwrap_or(name)
}

/// The files beside `base` that are named like its parts and threads, in order.
fn pieces_of(base: &Path) -> Vec<(Place, PathBuf)> {
    let stem = without_gz(base.file_name().unwrap_or_default().as_bytes());
    let entries = fs::read_dir(base.with_file_name(".")).into_iter().flatten().flatten();
    let mut pieces: Vec<_> = entries
        .filter_map(|entry| {
            let name = entry.file_name();
            let place = Place::parse(without_gz(name.as_bytes()).strip_prefix(stem)?)?;
            Some((place, base.with_file_name(name))).filter(|(_, path)| path.is_file())
        })
        .collect();
    pieces.sort();
    pieces.dedup_by_key(|(place, _)| *place);
    pieces
}

/// The base file of the run in `folder` that was written last.
fn newest_run(folder: &Path) -> Result<PathBuf, Error> {
    let entries = fs::read_dir(folder).map_err(|error| Error::Read(folder.into(), error))?;
    let profiles = entries.flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let rest = name.strip_prefix("callgrind.out").or(name.strip_prefix("cachegrind.out"))?;
        let metadata = fs::metadata(entry.path()).ok().filter(|file| file.is_file() && file.len() > 0)?;
        // `rest` is usually `.PID`, and then the suffix of a part or thread.
        let pid_end = rest.char_indices().skip(1).find(|(_, c)| !c.is_ascii_digit()).map_or(rest.len(), |(at, _)| at);
        let is_piece = Place::parse(without_gz(&rest.as_bytes()[pid_end..])).is_some();
        let base = if is_piece { &name[..name.len() - rest.len() + pid_end] } else { &name };
        let is_profile = File::open(entry.path()).ok().and_then(outfmt::peek_header).is_some();
        is_profile.then_some((metadata.modified().ok()?, base.to_owned()))
    });
    let (_, base) = profiles.max().ok_or_else(|| Error::NoProfile(folder.canonicalize().unwrap_or(folder.into())))?;
    let path = if folder == Path::new(".") { base.into() } else { folder.join(base) };
    Ok([path.with_added_extension("gz")].into_iter().find(|zipped| !path.exists() && zipped.exists()).unwrap_or(path))
}

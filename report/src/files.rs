//! Which files make up a run: `BASE[.PART][-THREAD][.gz]`.

use crate::Error;
use callgraph::extras::Kinship;
use callgraph::profile::Header;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Finds the files of runs. It lists each folder once, since a shell pattern may name thousands of parts.
#[derive(Default)]
pub struct Finder {
    listings: BTreeMap<PathBuf, Vec<OsString>>,
    pub warnings: Vec<String>,
}

impl Finder {
    /// The parts and threads of the run that `base` names, in order.
    pub fn run(&mut self, base: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut pieces = self.pieces_of(base);
        match fs::metadata(base) {
            Err(error) if pieces.is_empty() => return Err(Error::Read(base.into(), error)),
            Ok(_) if pieces.is_empty() => return Ok(vec![base.into()]),
            // With a file for each thread, the base is left empty.
            Ok(metadata) if metadata.len() > 0 => pieces.push((Place::BASE, base.into())),
            _ => {}
        }
        // `out.2` may be another run, or a part left over from an earlier run of the same name.
        let last = pieces.last().and_then(|(place, path)| Some((*place, header_of(path)?)));
        let (ours, others): (Vec<_>, Vec<_>) = pieces.into_iter().partition(|(place, path)| {
            // Of a file without a readable header, reading it will say what is wrong.
            last.as_ref()
                .zip(header_of(path))
                .is_none_or(|(last, header)| belongs((*place, &header), (last.0, &last.1)))
        });
        if let Some((_, other)) = others.first() {
            let (count, other) = (others.len(), other.display());
            self.warnings.push(format!("{count} file(s) such as {other} belong to another run and are left out"));
        }
        Ok(if ours.is_empty() { vec![base.into()] } else { ours.into_iter().map(|(_, path)| path).collect() })
    }

    /// The files of the other processes that ran with those of `files`, with the id of each. The first process's lead.
    pub fn relatives(&mut self, files: &[PathBuf]) -> Vec<(u32, PathBuf)> {
        let (mut pids, mut runs) = (BTreeSet::new(), BTreeMap::new());
        for (path, header) in files.iter().filter_map(|path| Some((path, header_of(path)?))) {
            let Some(run) = Kinship::read(&header).run else { continue };
            pids.insert((run.clone(), header.pid));
            runs.insert(run, path);
        }
        let mut found = Vec::new();
        for (run, beside) in runs {
            let paths: Vec<_> = self.listing(beside).iter().map(|name| beside.with_file_name(name)).collect();
            let headers = paths.into_iter().filter_map(|path| Some((header_of(&path)?, path)));
            let (mut seen, first) = (BTreeSet::new(), found.len());
            for (header, path) in headers.filter(|(header, _)| !pids.contains(&(run.clone(), header.pid))) {
                // A copy of a file, such as a compressed one, must not count again.
                let (kinship, place) = (Kinship::read(&header), (header.pid, header.part, header.thread));
                if kinship.run.as_ref() == Some(&run) && seen.insert(place) {
                    found.push((kinship.parent.is_some(), place, path));
                }
            }
            found[first..].sort();
        }
        found.into_iter().map(|(_, (pid, ..), path)| (pid.unwrap_or(0), path)).collect()
    }

    /// The names in the folder of `file`, in order.
    fn listing(&mut self, file: &Path) -> &[OsString] {
        self.listings.entry(file.with_file_name(".")).or_insert_with_key(|folder| {
            let mut names: Vec<_> =
                fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
            names.sort();
            names
        })
    }

    /// The files beside `base` that are named like its parts and threads, in order.
    fn pieces_of(&mut self, base: &Path) -> Vec<(Place, PathBuf)> {
        let stem = without_gz(base.file_name().unwrap_or_default().as_bytes());
        let names = self.listing(base);
        let names = names[names.partition_point(|name| name.as_bytes() < stem)..].iter();
        let pieces = names.take_while(|name| name.as_bytes().starts_with(stem)).filter_map(|name| {
            let place = Place::parse(without_gz(name.as_bytes()).strip_prefix(stem)?)?;
            Some((place, base.with_file_name(name))).filter(|(_, path)| path.is_file())
        });
        let mut pieces: Vec<_> = pieces.collect();
        pieces.sort();
        pieces.dedup_by_key(|(place, _)| *place);
        pieces
    }
}

/// Whether a file is what its name says, and from the same run as the `last` one.
fn belongs((place, header): (Place, &Header), (last_place, last): (Place, &Header)) -> bool {
    let is_thread = place.thread == 0 || header.thread == Some(place.thread);
    let is_earlier = last_place.part != Place::LAST_PART || header.part < last.part;
    let is_part = place.part == Place::LAST_PART || (header.part == Some(place.part) && is_earlier);
    header.pid == last.pid && is_thread && is_part
}

/// A pipe can be read only once.
pub fn header_of(path: &Path) -> Option<Header> {
    File::open(Some(path).filter(|path| path.is_file())?).ok().and_then(outfmt::peek_header)
}

fn without_gz(name: &[u8]) -> &[u8] {
    name.strip_suffix(b".gz").unwrap_or(name)
}

/// The part and thread that a file's suffix stands for. The last part has no number, and sorts last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    part: u32,
    thread: u32,
}

impl Place {
    const LAST_PART: u32 = u32::MAX;
    const BASE: Self = Self { part: Self::LAST_PART, thread: 0 };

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

/// The base file of the run in `folder` that was written last.
pub fn newest_run(folder: &Path) -> Result<PathBuf, Error> {
    let entries = fs::read_dir(folder).map_err(|error| Error::Read(folder.into(), error))?;
    let profiles = entries.flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let rest = name.strip_prefix("callgrind.out").or(name.strip_prefix("cachegrind.out"))?;
        let metadata = fs::metadata(entry.path()).ok().filter(|file| file.is_file() && file.len() > 0)?;
        // `rest` is usually `.PID`, and then the suffix of a part or thread.
        let pid_end = rest.char_indices().skip(1).find(|(_, c)| !c.is_ascii_digit()).map_or(rest.len(), |(at, _)| at);
        let is_piece = Place::parse(without_gz(&rest.as_bytes()[pid_end..])).is_some();
        let base = if is_piece { &name[..name.len() - rest.len() + pid_end] } else { &name };
        let is_profile = header_of(&entry.path()).is_some();
        is_profile.then_some((metadata.modified().ok()?, base.to_owned()))
    });
    let (_, base) = profiles.max().ok_or_else(|| Error::NoProfile(folder.canonicalize().unwrap_or(folder.into())))?;
    let path = if folder == Path::new(".") { base.into() } else { folder.join(base) };
    Ok([path.with_added_extension("gz")].into_iter().find(|zipped| !path.exists() && zipped.exists()).unwrap_or(path))
}

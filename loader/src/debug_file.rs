//! Finds the files that debug information was split off into.

use crate::bytes::Bytes;
use crate::elf::ElfFile;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const SYSTEM_ROOT: &str = "/usr/lib/debug";

/// Opens a regular file for reading, without waiting on a pipe that has taken its name.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

/// The outcome of looking for a debug file.
pub(crate) enum Search {
    Found(PathBuf, Box<ElfFile>),
    /// The only candidate is damaged or comes from another build.
    Unusable(PathBuf),
    Absent,
}

/// The debug file of `elf`, which was opened as `path`: by build id, then by `.gnu_debuglink`.
pub(crate) fn separate(elf: &ElfFile, path: &Path, extra_root: Option<&Path>) -> Search {
    let mut candidates = by_build_id(elf.build_id.as_deref().unwrap_or_default(), extra_root);
    if let (Some(link), Some(folder)) = (&elf.debug_link, path.parent()) {
        let relative = folder.strip_prefix("/").unwrap_or(folder);
        let folders = [folder.to_owned(), folder.join(".debug")].into_iter();
        let folders =
            folders.chain(roots(extra_root).map(|root| root.join(relative))).chain(extra_root.map(Into::into));
        candidates.extend(folders.map(|folder| folder.join(&link.path)).filter(|candidate| candidate != path));
    }
    first_match(candidates, |debug| match (&elf.build_id, &debug.build_id) {
        (Some(ours), Some(theirs)) => ours == theirs,
        _ => elf.debug_link.as_ref().is_some_and(|link| link.check == crc(&debug.bytes)),
    })
}

/// The file that holds what `dwz` found common to `elf` and others.
pub(crate) fn supplement(elf: &ElfFile, path: &Path, extra_root: Option<&Path>) -> Option<ElfFile> {
    let link = elf.supplement_link.as_ref()?;
    let mut candidates = by_build_id(&link.check, extra_root);
    candidates.extend(path.canonicalize().ok().and_then(|real| Some(real.parent()?.join(&link.path))));
    match first_match(candidates, |other| other.build_id.as_ref() == Some(&link.check)) {
        Search::Found(_, file) => Some(*file),
        Search::Unusable(_) | Search::Absent => None,
    }
}

fn roots(extra_root: Option<&Path>) -> impl Iterator<Item = &Path> {
    extra_root.into_iter().chain([Path::new(SYSTEM_ROOT)])
}

fn by_build_id(id: &[u8], extra_root: Option<&Path>) -> Vec<PathBuf> {
    let Some((first, rest)) = id.split_first() else { return Vec::new() };
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    roots(extra_root).map(|root| root.join(format!(".build-id/{first:02x}/{rest}.debug"))).collect()
}

fn first_match(candidates: Vec<PathBuf>, matches: impl Fn(&ElfFile) -> bool) -> Search {
    let mut outcome = Search::Absent;
    for path in candidates {
        let Ok(bytes) = open_regular(&path).and_then(|file| Bytes::of_file(&file)) else { continue };
        match ElfFile::parse(bytes) {
            Ok(file) if matches(&file) => return Search::Found(path, Box::new(file)),
            _ => outcome = Search::Unusable(path),
        }
    }
    outcome
}

fn crc(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

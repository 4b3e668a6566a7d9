//! Finds the files that debug information was split off into.

use crate::bytes::Bytes;
use crate::elf::{ElfFile, Link};
use gimli::{EndianSlice, LittleEndian, Reader};
use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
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

/// The file that holds what `dwz` found common to `elf` and others, or else its name. `None` if there is to be none.
pub(crate) fn supplement(elf: &ElfFile, path: &Path, extra_root: Option<&Path>) -> Option<Result<ElfFile, PathBuf>> {
    let standard = standard_link(elf).filter(|link| link.path != Path::new(""));
    let link = elf.supplement_link.as_ref().or(standard.as_ref())?;
    let mut candidates = by_build_id(&link.check, extra_root);
    candidates.extend(path.canonicalize().ok().and_then(|real| Some(real.parent()?.join(&link.path))));
    let has_id = |other: &ElfFile| other.build_id.as_ref() == Some(&link.check);
    match first_match(candidates, |other| {
        has_id(other) || standard_link(other).is_some_and(|it| it.check == link.check)
    }) {
        Search::Found(_, file) => Some(Ok(*file)),
        Search::Unusable(_) | Search::Absent => Some(Err(link.path.clone())),
    }
}

/// DWARF 5's `.debug_sup`: a version, a flag, a file name and a checksum. The supplement has it too, with no name.
fn standard_link(elf: &ElfFile) -> Option<Link<Vec<u8>>> {
    let section = elf.named_contents(".debug_sup").ok()?;
    let mut rest = EndianSlice::new(section.get(3..)?, LittleEndian);
    let path = OsStr::from_bytes(rest.read_null_terminated_slice().ok()?.slice()).into();
    let length = rest.read_uleb128().ok()?;
    Some(Link { path, check: rest.get(..length as usize)?.to_vec() })
}

/// The small ELF file with symbols that Fedora and its relatives leave in `.gnu_debugdata` when they strip a program.
pub(crate) fn embedded_symbols(elf: &ElfFile) -> Option<ElfFile> {
    let (compressed, mut contents) = (elf.contents(elf.section(".gnu_debugdata")?).ok()?, Vec::new());
    lzma_rs::xz_decompress(&mut &*compressed, &mut contents).ok()?;
    ElfFile::parse(contents.into()).ok()
}

pub(crate) fn read_elf(path: &Path) -> Option<ElfFile> {
    ElfFile::parse(Bytes::of_file(&open_regular(path).ok()?).ok()?).ok()
}

/// Where the debuginfod client, as in gdb, keeps what it has downloaded.
fn download_folders() -> impl Iterator<Item = PathBuf> {
    let places = [
        ("DEBUGINFOD_CACHE_PATH", ""),
        ("HOME", ".debuginfod_client_cache"),
        ("XDG_CACHE_HOME", "debuginfod_client"),
        ("HOME", ".cache/debuginfod_client"),
    ];
    places.into_iter().filter_map(|(variable, folder)| Some(PathBuf::from(std::env::var_os(variable)?).join(folder)))
}

fn roots(extra_root: Option<&Path>) -> impl Iterator<Item = &Path> {
    extra_root.into_iter().chain([Path::new(SYSTEM_ROOT)])
}

fn by_build_id(id: &[u8], extra_root: Option<&Path>) -> Vec<PathBuf> {
    let Some((first, rest)) = id.split_first() else { return Vec::new() };
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    let installed = roots(extra_root).map(|root| root.join(format!(".build-id/{first:02x}/{rest}.debug")));
    installed.chain(download_folders().map(|folder| folder.join(format!("{first:02x}{rest}/debuginfo")))).collect()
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

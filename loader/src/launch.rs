//! Finds a program and checks that the kernel will run it, so that a failure has a precise message.

use crate::bytes::Bytes;
use crate::debug_file::open_regular;
use crate::elf::{HeaderError, program_headers};
use nix::unistd::{AccessFlags, access, getegid, geteuid};
use object::LittleEndian;
use object::elf::{ELFMAG, ET_DYN, ET_EXEC, PT_INTERP, PT_LOAD};
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// What `execvp` searches when PATH is unset.
const DEFAULT_PATH: &str = "/bin:/usr/bin";
/// The kernel reads this much of a `#!` line.
const SCRIPT_HEADER: usize = 256;
/// The kernel follows this many scripts that interpret scripts.
const MOST_INTERPRETERS: usize = 5;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A program that can be started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    /// Its file.
    pub path: PathBuf,
    /// Whether it is text without a `#!` line, which by convention is given to `/bin/sh`.
    pub needs_shell: bool,
    /// Whether it is set-uid or set-gid, to no effect while it is traced.
    pub loses_privilege: bool,
}

/// Why a program cannot be started, with the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct LaunchError {
    path: PathBuf,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("command not found; check the name and PATH")]
    NotOnPath,
    #[error("command not found; to run the file in this folder, write ./{0}")]
    OnlyHere(String),
    #[error("no such file; check the path, or build the program first")]
    Missing,
    #[error("is a folder, not a program")]
    Folder,
    #[error("is not executable; use chmod +x, or move it off a file system that is mounted noexec")]
    NotExecutable,
    #[error("cannot be read ({0}); rgrind needs a regular file that it may read")]
    Unreadable(std::io::Error),
    #[error("cannot be profiled: {0}; rebuild it for x86-64 Linux")]
    Header(HeaderError),
    #[error("is an object or core file, not a program; link it first")]
    NotLinked,
    #[error("is a shared library, not a program; profile a program that uses it")]
    Library,
    #[error("needs the dynamic loader {0}, which is missing; install that C library, or link the program statically")]
    MissingLoader(String),
    #[error("has a byte order mark before its #! line; save it as UTF-8 without one")]
    ByteOrderMark,
    #[error("has a #! line that ends in a carriage return; save it with Unix line endings (dos2unix)")]
    CarriageReturn,
    #[error("is interpreted by scripts that are interpreted by scripts, too deeply; name a binary in its #! line")]
    TooDeep,
    #[error("bad interpreter in the #! line: {0}")]
    Interpreter(Box<LaunchError>),
}

impl LaunchError {
    /// The status that a shell would give: 127 if something is missing, otherwise 126.
    pub fn exit_status(&self) -> u8 {
        match &self.problem {
            Problem::NotOnPath | Problem::OnlyHere(_) | Problem::Missing | Problem::MissingLoader(_) => 127,
            _ => 126,
        }
    }
}

/// Finds `name` as `execvp` does, given the value of PATH, and checks it and its interpreters.
pub fn find_program(name: &OsStr, search_path: Option<&OsStr>) -> Result<Program, LaunchError> {
    let path = if name.as_bytes().contains(&b'/') { name.into() } else { search(name, search_path)? };
    check(&path, 0).map_err(|problem| LaunchError { path, problem })
}

fn search(name: &OsStr, search_path: Option<&OsStr>) -> Result<PathBuf, LaunchError> {
    let folders = std::env::split_paths(search_path.unwrap_or(DEFAULT_PATH.as_ref()));
    let folders = folders.map(|folder| if folder.as_os_str().is_empty() { ".".into() } else { folder });
    let files = folders.map(|folder| folder.join(name)).filter(|path| path.is_file());
    // The first executable file, or else the first file, for its error.
    files.min_by_key(|path| access(path, AccessFlags::X_OK).is_err()).ok_or_else(|| {
        let here = Path::new(name).is_file();
        let problem = if here { Problem::OnlyHere(name.display().to_string()) } else { Problem::NotOnPath };
        LaunchError { path: name.into(), problem }
    })
}

fn check(path: &Path, depth: usize) -> Result<Program, Problem> {
    let metadata = path.metadata().map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Problem::Missing,
        _ => Problem::Unreadable(error),
    })?;
    if metadata.is_dir() {
        return Err(Problem::Folder);
    }
    access(path, AccessFlags::X_OK).map_err(|_| Problem::NotExecutable)?;
    let bytes = open_regular(path).and_then(|file| Bytes::of_file(&file)).map_err(Problem::Unreadable)?;
    let mut program = Program { path: path.to_owned(), needs_shell: false, loses_privilege: false };
    let start = bytes[..bytes.len().min(SCRIPT_HEADER)].to_vec();
    let first_line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
    if let Some(line) = first_line.strip_prefix(b"#!") {
        program.needs_shell = !check_script(line, depth)?;
    } else if first_line.strip_prefix(BYTE_ORDER_MARK).is_some_and(|line| line.starts_with(b"#!")) {
        return Err(Problem::ByteOrderMark);
    } else if !first_line.contains(&0) && !bytes.starts_with(&ELFMAG) {
        program.needs_shell = true;
    } else {
        check_elf(&bytes)?;
        program.loses_privilege = metadata.mode() & libc::S_ISUID != 0 && metadata.uid() != geteuid().as_raw()
            || metadata.mode() & libc::S_ISGID != 0 && metadata.gid() != getegid().as_raw();
    }
    Ok(program)
}

/// Returns whether the kernel will find an interpreter in this line.
fn check_script(line: &[u8], depth: usize) -> Result<bool, Problem> {
    let mut words = line.split(|byte| b" \t\0".contains(byte)).filter(|word| !word.is_empty());
    let Some(interpreter) = words.next() else { return Ok(false) };
    // Other interpreters, such as perl, put up with a carriage return after their options.
    if interpreter.ends_with(b"\r") || interpreter.ends_with(b"/env") && line.ends_with(b"\r") {
        return Err(Problem::CarriageReturn);
    }
    if depth == MOST_INTERPRETERS {
        return Err(Problem::TooDeep);
    }
    let path = Path::new(OsStr::from_bytes(interpreter));
    match check(path, depth + 1) {
        Ok(interpreter) => Ok(!interpreter.needs_shell),
        Err(Problem::TooDeep) => Err(Problem::TooDeep),
        Err(problem) => Err(Problem::Interpreter(Box::new(LaunchError { path: path.to_owned(), problem }))),
    }
}

fn check_elf(bytes: &[u8]) -> Result<(), Problem> {
    let (header, segments) = program_headers(bytes).map_err(Problem::Header)?;
    if ![ET_EXEC, ET_DYN].contains(&header.e_type.get(LittleEndian)) {
        return Err(Problem::NotLinked);
    }
    if header.e_entry.get(LittleEndian) == 0 {
        return Err(Problem::Library);
    }
    for segment in segments.iter().filter(|segment| [PT_LOAD, PT_INTERP].contains(&segment.kind)) {
        let stored = segment.contents(bytes).ok_or(Problem::Header(HeaderError::Damaged))?;
        if segment.kind == PT_INTERP {
            let loader = PathBuf::from(OsStr::from_bytes(stored.split(|&byte| byte == 0).next().unwrap_or_default()));
            if !loader.is_file() {
                return Err(Problem::MissingLoader(loader.display().to_string()));
            }
        }
    }
    Ok(())
}

//! Writes one file so that it is whole or absent, and never through another user's link.

use nix::unistd::{AccessFlags, access, geteuid};
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Where output goes.
#[derive(Clone, Debug)]
pub enum Destination {
    /// A regular file, which is replaced.
    File(PathBuf),
    /// A device, a pipe or one of rgrind's own descriptors, which is written to as it is.
    Stream(PathBuf),
}

impl Destination {
    pub fn at(path: PathBuf) -> Self {
        let trusted = path.symlink_metadata().ok().filter(|entry| [0, geteuid().as_raw()].contains(&entry.uid()));
        match trusted {
            Some(entry) if entry.is_file() || path.is_dir() => Self::File(path),
            Some(_) if ["/dev", "/proc"].iter().any(|root| path.starts_with(root)) => Self::Stream(path),
            Some(_) if path.exists() && !path.is_file() => Self::Stream(path),
            Some(_) => Self::File(path.canonicalize().unwrap_or(path)),
            None => Self::File(path),
        }
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::File(path) | Self::Stream(path) => path,
        }
    }

    /// Fails if writing would, as far as that can be known without leaving a trace.
    pub fn check(&self) -> io::Result<()> {
        let path = match self {
            Self::Stream(path) => return Ok(access(path, AccessFlags::W_OK)?),
            Self::File(path) => path,
        };
        if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(ErrorKind::IsADirectory.into());
        }
        match path.symlink_metadata() {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            Ok(entry) if is_protected(&entry, path) => Err(ErrorKind::PermissionDenied.into()),
            _ => temporary_beside(path).map(drop),
        }
    }

    /// Replaces the contents with what `write` writes, and returns the open file.
    pub fn replace(&self, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<File> {
        match self {
            Self::File(path) => {
                let mut file = temporary_beside(path)?;
                write(file.as_file_mut())?;
                Ok(file.persist(path)?)
            }
            Self::Stream(path) => {
                let mut file = OpenOptions::new().append(true).open(path)?;
                write(&mut file)?;
                Ok(file)
            }
        }
    }

    /// Adds all or nothing to what [`Self::replace`] wrote.
    pub fn append(&self, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let Self::File(path) = self else { return self.replace(write).map(drop) };
        let mut file = OpenOptions::new().append(true).custom_flags(libc::O_NOFOLLOW).open(path)?;
        let length = file.metadata()?.len();
        write(&mut file).inspect_err(|_| drop(file.set_len(length)))
    }

    /// The message for a failure to write here.
    pub fn failure(&self, error: &io::Error) -> String {
        let remedy = match error.kind() {
            ErrorKind::NotFound => "create the folder first",
            ErrorKind::IsADirectory => "name a file, not a folder",
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space, or write to another disk",
            ErrorKind::FileTooLarge => "raise the limit on file size (ulimit -f)",
            _ => "choose another place",
        };
        format!("cannot write {}: {error}; {remedy}", self.path().display())
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether this is another user's entry in a shared folder such as `/tmp`.
fn is_protected(entry: &fs::Metadata, path: &Path) -> bool {
    let user = geteuid().as_raw();
    let shared = |folder: fs::Metadata| folder.mode() & libc::S_ISVTX != 0 && folder.uid() != user;
    user != 0 && entry.uid() != user && folder_of(path).metadata().is_ok_and(shared)
}

fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    // The plain `tempfile_in` would put the temporary name into its errors.
    let create = |name: &Path| OpenOptions::new().append(true).create_new(true).mode(0o600).open(name);
    tempfile::Builder::new().prefix(".rgrind-").make_in(folder_of(path), create)
}

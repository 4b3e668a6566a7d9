//! The folder that a benchmark has to itself.
//!
//! A program can see the path, and do more work for one than for another. So the path follows from the benchmark's name
//! alone, and two checks that want the same one take turns.

use super::baseline::checksum;
use super::child::{Supervisor, scratch_error};
use crate::Error;
use nix::fcntl::OFlag;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// So many paths are tried in each place, in case the first ones are another user's.
const CHOICES: u32 = 64;
const NAP: Duration = Duration::from_millis(20);

/// An empty folder, which is removed with all in it.
pub struct TemporaryFolder {
    path: PathBuf,
    /// Whether it has the path that this benchmark has everywhere.
    pub is_usual: bool,
    _lock: File,
}

enum Claim {
    Won(File),
    Busy,
}

impl TemporaryFolder {
    /// The folder of the benchmark `name`. Calls `waiting` if another check is using it.
    pub fn new(name: &str, supervisor: Supervisor, waiting: impl FnOnce(&Path)) -> Result<Self, Error> {
        let first = checksum(name.as_bytes());
        let elsewhere = std::path::absolute(std::env::temp_dir()).map_err(scratch_error)?;
        let paths = [Path::new("/tmp"), &elsewhere].into_iter().flat_map(|parent| {
            (0..CHOICES).map(move |choice| parent.join(format!("rgrind-{:08x}", first.wrapping_add(choice))))
        });
        let (mut waiting, mut last_error) = (Some(waiting), ErrorKind::AlreadyExists.into());
        for (choice, path) in paths.enumerate() {
            last_error = loop {
                match claim(&path) {
                    Ok(Claim::Won(lock)) => return Ok(Self { path, is_usual: choice == 0, _lock: lock }),
                    Ok(Claim::Busy) => waiting.take().into_iter().for_each(|tell| tell(&path)),
                    Err(error) => break error,
                }
                supervisor.check()?;
                std::thread::sleep(NAP);
            };
        }
        Err(scratch_error(last_error))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        let _ = remove_tree(&self.path);
    }
}

/// A folder for one run of a program, which is removed with all in it.
#[doc(hidden)]
#[derive(Debug)]
pub struct ScratchFolder(PathBuf);

impl ScratchFolder {
    /// Nothing may be at `path` yet, so that only the program's own files are removed.
    pub fn new(path: &Path) -> Result<Self, Error> {
        fs::create_dir(path).map(|()| Self(path.into())).map_err(|error| Error::Write(path.into(), error))
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        let _ = remove_tree(&self.0);
    }
}

/// Removes a folder, even if a program has made folders in it read-only, as Go and Bazel do.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    fs::remove_dir_all(path).or_else(|_| {
        let mut folders = vec![path.to_owned()];
        while let Some(folder) = folders.pop() {
            fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
            let inner = folder.read_dir()?.flatten().filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()));
            folders.extend(inner.map(|entry| entry.path()));
        }
        fs::remove_dir_all(path)
    })
}

/// Makes the folder at `path`, or takes over the one that a killed check of this user has left there.
fn claim(path: &Path) -> io::Result<Claim> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW;
    let folder = match File::options().read(true).custom_flags(flags.bits()).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Claim::Busy),
        opened => opened?,
    };
    let opened = folder.metadata()?;
    if opened.uid() != nix::unistd::geteuid().as_raw() {
        return Err(ErrorKind::PermissionDenied.into());
    }
    match folder.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(Claim::Busy),
        locked => locked?,
    }
    // Its last holder may have removed it since it was opened.
    if !path.symlink_metadata().is_ok_and(|now| now.ino() == opened.ino()) {
        return Ok(Claim::Busy);
    }
    for entry in path.read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_dir() { remove_tree(&entry.path()) } else { fs::remove_file(entry.path()) }?;
    }
    Ok(Claim::Won(folder))
}

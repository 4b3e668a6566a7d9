//! The source text and the instructions behind a profile, or why they can no longer be trusted.

mod code;
mod record;
mod rust;
mod source;

pub use code::{Code, Instruction};
#[doc(hidden)]
pub use record::Recorder;
pub use source::Sources;

use callgraph::profile::Build;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Where to look for files, and how to tell whether they have changed.
#[derive(Clone, Debug, Default)]
pub struct Lookup {
    /// When the profile was written.
    pub written: Option<SystemTime>,
    /// Folders to search for a file that is not where the profile says.
    pub folders: Vec<PathBuf>,
    /// Whether to use a file even though it is newer than the run.
    pub ignores_dates: bool,
}

/// Why a file cannot be annotated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    /// The profile does not say which file it is.
    #[error("the profile does not name the file; build with -g")]
    Unnamed,
    /// It is nowhere to be found.
    #[error("{0} is not found; name its folder with --search")]
    Missing(String),
    /// It cannot be read.
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, String),
    /// Its date says that it may have changed.
    #[error("{} has changed since the profiled build, going by its date; profile again, or give --ignore-dates if it was only copied", .0.display())]
    Newer(PathBuf),
    /// Its content does not fit the profile.
    #[error("{0} has changed since the run: {1}; profile again")]
    Changed(PathBuf, String),
}

impl Lookup {
    /// The regular file that the profile calls `name`: at that path, or at ever shorter ends of it in the folders.
    fn find(&self, name: &str) -> Result<PathBuf, Unavailable> {
        if name == "???" {
            return Err(Unavailable::Unnamed);
        }
        let ends = std::iter::once(name).chain(name.match_indices('/').map(|(at, _)| &name[at + 1..]));
        // The user's `mod.rs` or `util.h` must not pass for a library's.
        let is_own = !crate::paths::is_library(name) || name.contains(".so");
        let ends = ends.filter(|end| !end.starts_with('/') && (is_own || end.contains('/')));
        let moved = ends.flat_map(|end| self.folders.iter().map(move |folder| folder.join(end)));
        let mut candidates = std::iter::once(PathBuf::from(name)).chain(moved);
        candidates.find(|path| path.is_file()).ok_or_else(|| Unavailable::Missing(name.into()))
    }

    /// Fails if the file at `path` was modified after `moment`.
    fn check_date(&self, path: &Path, moment: Option<SystemTime>) -> Result<(), Unavailable> {
        let modified = path.metadata().and_then(|file| file.modified()).ok();
        let is_newer = modified.zip(moment).is_some_and(|(modified, moment)| modified > moment);
        if is_newer && !self.ignores_dates { Err(Unavailable::Newer(path.into())) } else { Ok(()) }
    }
}

/// The end of the second in which a [`Build`] was modified.
fn built(build: &Build) -> Option<SystemTime> {
    // Package managers that build reproducibly date every file to 1970, which says nothing.
    let seconds = u64::try_from(build.modified).ok().filter(|&seconds| seconds > 1)?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds + 1))
}

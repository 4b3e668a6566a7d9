//! The folder in which `--against` builds, and keeps the results of bases.

use crate::check::baseline::{self, checksum};
use crate::check::child::Supervisor;
use crate::check::temporary::remove_tree;
use crate::{Error, Input};
use callgraph::profile::Profile;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// The results of so many bases are kept.
const MOST_BASES: usize = 8;
const NAMES: &str = "names.json";
/// The `desc:` key under which a cached profile has its benchmark's name.
const BENCHMARK: &str = "Benchmark";

/// How the names of the variables begin or end that choose a compiler or its options.
const VARIABLE_PREFIXES: [&str; 8] = ["RUST", "CARGO_", "CMAKE_", "PKG_CONFIG", "LD_", "GO", "CGO_", "PYTHON"];
const VARIABLE_SUFFIXES: [&str; 7] = ["FLAGS", "CC", "CXX", "LD", "LIBS", "CPATH", "_PATH"];
/// Files of the machine's that a build may read: Cargo's settings in the home folder, and the list of Debian's packages.
const SETTINGS: [&str; 3] = [".cargo/config.toml", ".cargo/config", "/var/lib/dpkg/status"];

/// One repository's folder in the user's cache, which one rgrind uses at a time.
pub struct Cache {
    folder: PathBuf,
    _lock: File,
}

impl Cache {
    /// Calls `waiting` if another rgrind has the folder.
    pub fn open(repository: &Path, supervisor: Supervisor, waiting: impl FnOnce()) -> Result<Self, Error> {
        let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let home =
            variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache"))).unwrap_or_default();
        let folder = home.join(format!("rgrind/{:08x}", checksum(repository.as_os_str().as_bytes())));
        let refuse = |error| {
            Error::Refused(format!("cannot use {}: {error}; set XDG_CACHE_HOME to a writable folder", folder.display()))
        };
        fs::create_dir_all(&folder).map_err(refuse)?;
        // GitLab caches only folders of the work tree.
        fs::write(folder.join(".gitignore"), "*\n").map_err(refuse)?;
        let (lock, mut waiting) = (File::create(folder.join("lock")).map_err(refuse)?, Some(waiting));
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { folder: folder.canonicalize().map_err(refuse)?, _lock: lock }),
                Err(TryLockError::Error(error)) => return Err(refuse(error)),
                Err(TryLockError::WouldBlock) => waiting.take().into_iter().for_each(|tell| tell()),
            }
            supervisor.check()?;
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Where each side is built and measured in turn, so that no path can differ between them.
    pub fn tree(&self) -> PathBuf {
        self.folder.join("tree")
    }

    /// Cargo's output, which stays so that dependencies are built once.
    pub fn target(&self) -> PathBuf {
        self.folder.join("target")
    }

    pub fn clear_tree(&self) -> Result<(), Error> {
        let tree = self.tree();
        let removed = if tree.exists() { remove_tree(&tree) } else { Ok(()) };
        removed.and_then(|()| fs::create_dir(&tree)).map_err(|error| Error::Write(tree, error))
    }

    /// The results of the base that `inputs` describe, with this machine's tools.
    pub fn base(&self, inputs: impl Hash, profiler: &Path, supervisor: Supervisor) -> Result<BaseResults, Error> {
        let mut hasher = DefaultHasher::new();
        (inputs, fs::read(profiler).ok(), tools(&self.tree(), supervisor), variables()).hash(&mut hasher);
        SETTINGS.map(|name| fs::read(std::env::home_dir().unwrap_or_default().join(name)).ok()).hash(&mut hasher);

        let all = self.folder.join("bases");
        let folder = all.join(format!("{:016x}", hasher.finish()));
        let touched =
            fs::create_dir_all(&folder).and_then(|()| File::open(&folder)?.set_modified(std::time::SystemTime::now()));
        touched.map_err(|error| Error::Write(folder.clone(), error))?;
        let mut bases: Vec<_> = all.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        bases.sort_by_key(|path| std::cmp::Reverse(path.metadata().and_then(|it| it.modified()).ok()));
        bases.iter().skip(MOST_BASES).for_each(|old| drop(fs::remove_dir_all(old)));
        Ok(BaseResults { folder })
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        let _ = remove_tree(&self.tree());
    }
}

/// The versions of the compilers that a build in `folder` would get.
fn tools(folder: &Path, supervisor: Supervisor) -> [Option<Vec<u8>>; 4] {
    [("RUSTC", "rustc"), ("CC", "cc"), ("CXX", "c++"), ("LD", "ld")].map(|(variable, usual)| {
        let program = std::env::var_os(variable).unwrap_or(usual.into());
        supervisor.ask(Command::new(program).arg("--version").current_dir(folder)).ok()
    })
}

fn variables() -> Vec<(OsString, OsString)> {
    let shapes_build = |name: &str| {
        let fits = VARIABLE_PREFIXES.iter().any(|it| name.starts_with(it))
            || VARIABLE_SUFFIXES.iter().any(|it| name.ends_with(it));
        // CI names files of its own that way, anew for each job.
        name == "PATH" || (fits && !name.starts_with("GITHUB_") && !name.starts_with("CI_"))
    };
    let mut variables: Vec<_> = std::env::vars_os().filter(|(name, _)| shapes_build(&name.to_string_lossy())).collect();
    variables.sort();
    variables
}

/// What is known of one base. Whatever cannot be read is measured again.
pub struct BaseResults {
    folder: PathBuf,
}

impl BaseResults {
    /// The names of its runs, each with whether it holds labelled dumps.
    pub fn names(&self) -> Option<Vec<(String, bool)>> {
        serde_json::from_slice(&fs::read(self.folder.join(NAMES)).ok()?).ok()
    }

    pub fn set_names(&self, names: &[(String, bool)]) -> Result<(), Error> {
        baseline::replace(&self.folder.join(NAMES), |file| Ok(serde_json::to_writer(file, names)?))
    }

    /// The profiles that one run gave, by benchmark.
    pub fn profiles(&self, run: &str) -> Option<Vec<(String, Profile)>> {
        let mut profiles = Vec::new();
        let read = Input::exactly(vec![self.file(run)]).read(|_, profile| {
            let name =
                profile.header.descriptions.iter().find(|(key, _)| key == BENCHMARK).map(|(_, name)| name.clone());
            profiles.push(name.and_then(|name| serde_json::from_str(&name).ok()).map(|name| (name, profile)));
            Ok(())
        });
        read.ok().and(profiles.into_iter().collect())
    }

    pub fn set_profiles(&self, run: &str, profiles: &[(String, Profile)]) -> Result<(), Error> {
        baseline::replace(&self.file(run), |file| {
            for (place, (name, profile)) in profiles.iter().enumerate() {
                let mut profile = profile.clone();
                profile.header.descriptions.push((BENCHMARK.into(), serde_json::Value::from(&**name).to_string()));
                profile.header.part = Some(place as u32 + 1);
                let write = if place == 0 { outfmt::write_callgrind } else { outfmt::append_callgrind };
                write(&mut *file, &profile, outfmt::Style::default())?;
            }
            Ok(())
        })
    }

    fn file(&self, run: &str) -> PathBuf {
        baseline::file_for(&self.folder, run, ".callgrind")
    }
}

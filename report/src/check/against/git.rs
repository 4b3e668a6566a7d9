//! Reads a git repository, and copies its trees elsewhere. It writes nothing into the repository.

use crate::Error;
use crate::check::cargo::LOCK_FILE;
use crate::check::child::Supervisor;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Files that mark a folder of build output, which holds the paths and the programs of the original tree.
const OUTPUT_MARKERS: [&str; 3] = ["CACHEDIR.TAG", "CMakeCache.txt", "build.ninja"];
const DEEPEN: &str = "run `git fetch --unshallow`, or have CI fetch the whole history: `fetch-depth: 0` for GitHub's \
    checkout, and `GIT_DEPTH: 0` in GitLab";

pub struct Repository {
    /// Canonical.
    pub root: PathBuf,
    supervisor: Supervisor,
}

fn git(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.current_dir(Path::new(".").join(folder)).args(arguments).env("GIT_OPTIONAL_LOCKS", "0");
    // A hook has these set, and they would turn a command that is meant for a copy on the repository.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
        command.env_remove(name);
    }
    command
}

fn paths(list: &[u8]) -> impl Iterator<Item = &Path> {
    list.split(|&byte| byte == 0).filter(|path| !path.is_empty()).map(|path| Path::new(OsStr::from_bytes(path)))
}

impl Repository {
    /// The repository that `folder` is in.
    pub fn open(folder: &Path, supervisor: Supervisor) -> Result<Self, Error> {
        let answer = supervisor.ask(&mut git(folder, &["rev-parse", "--show-toplevel"]));
        let answer = answer.map_err(|error| Error::Refused(format!("--against needs a git repository: {error}")))?;
        let root = Path::new(OsStr::from_bytes(answer.strip_suffix(b"\n").unwrap_or(&answer)));
        Ok(Self { root: root.canonicalize().map_err(|error| Error::Read(root.into(), error))?, supervisor })
    }

    fn ask(&self, arguments: &[&str]) -> Result<Vec<u8>, Error> {
        self.supervisor.ask(&mut git(&self.root, arguments))
    }

    fn line(&self, arguments: &[&str]) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.ask(arguments)?).trim_end().into())
    }

    fn commit(&self, revision: &str) -> Option<String> {
        self.line(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")]).ok()
    }

    /// The last commit that the work tree shares with `revision`. CI often has a branch only as `origin/NAME`.
    pub fn merge_base(&self, revision: &str) -> Result<String, Error> {
        let is_shallow = self.line(&["rev-parse", "--is-shallow-repository"])? == "true";
        let commit = self.commit(revision).or_else(|| self.commit(&format!("origin/{revision}")));
        let base = commit.as_ref().and_then(|commit| self.line(&["merge-base", "HEAD", commit]).ok());
        self.supervisor.check()?;
        let branch = revision.strip_prefix("origin/").unwrap_or(revision);
        let fetch = format!("`git fetch origin {branch}:refs/remotes/origin/{branch}` gets a branch that is missing");
        base.ok_or_else(|| {
            Error::Refused(match (commit, is_shallow) {
                (None, true) => format!("this clone is shallow, and has no `{revision}`; {DEEPEN}. {fetch}"),
                (None, false) => format!("git knows no revision `{revision}`; {fetch}"),
                (_, true) => {
                    format!("this clone is shallow, and ends before its merge base with `{revision}`; {DEEPEN}")
                }
                (_, false) => format!("HEAD and `{revision}` have no commit in common"),
            })
        })
    }

    /// Whether the work tree is `commit`, with no change.
    pub fn is_at(&self, commit: &str) -> bool {
        self.commit("HEAD").is_some_and(|head| head == commit)
            && self.ask(&["status", "--porcelain"]).is_ok_and(|changes| changes.is_empty())
    }

    pub fn tracks(&self, path: &Path) -> bool {
        self.supervisor.ask(git(&self.root, &["ls-files", "--error-unmatch", "--"]).arg(path)).is_ok()
    }

    /// The files called Cargo.lock that git ignores, as libraries often have it.
    pub fn ignored_lock_files(&self) -> Result<Vec<PathBuf>, Error> {
        let ignored = self.ask(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])?;
        Ok(paths(&ignored).filter(|path| path.ends_with(LOCK_FILE)).map(Path::to_owned).collect())
    }

    /// Fills the empty folder `tree` with the files of `commit`, and those of its submodules.
    pub fn export(&self, commit: &str, tree: &Path) -> Result<(), Error> {
        self.link_history(commit, tree)?;
        let index = tree.join(".git/index");
        let with_index = |arguments: &[&str]| {
            let mut command = git(
                &self.root,
                &[&["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"], arguments].concat(),
            );
            command.env("GIT_INDEX_FILE", &index);
            command
        };
        // The repository's own filters apply, such as that of Git LFS.
        let prefix: std::ffi::OsString = ["--prefix=".as_ref(), tree.as_os_str(), "/".as_ref()].into_iter().collect();
        self.supervisor.ask(with_index(&["checkout-index", "--all", "--force"]).arg(prefix))?;

        let entries = self.ask(&["ls-tree", "-r", "-z", commit])?;
        for entry in entries.split(|&byte| byte == 0).filter_map(|entry| entry.strip_prefix(b"160000 commit ")) {
            let Some(tab) = entry.iter().position(|&byte| byte == b'\t') else { continue };
            let (commit, path) =
                (String::from_utf8_lossy(&entry[..tab]), Path::new(OsStr::from_bytes(&entry[tab + 1..])));
            let Some(submodule) = self.nested(path) else { continue };
            if submodule.commit(&commit).is_none() {
                let path = path.display();
                return Err(Error::Refused(format!(
                    "the submodule {path} lacks the base's commit {commit}; in it, {DEEPEN}"
                )));
            }
            submodule.export(&commit, &tree.join(path))?;
        }
        Ok(())
    }

    /// Fills the empty folder `tree` with the files of the work tree that git does not ignore.
    pub fn copy_work_tree(&self, tree: &Path) -> Result<(), Error> {
        if let Some(head) = self.commit("HEAD") {
            self.link_history(&head, tree)?;
        }
        let tracked = self.ask(&["ls-files", "-z", "--cached"])?;
        let untracked = self.ask(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        let markers = paths(&untracked).filter(|path| OUTPUT_MARKERS.iter().any(|marker| path.ends_with(marker)));
        let outputs: Vec<_> =
            markers.filter_map(Path::parent).filter(|folder| !folder.as_os_str().is_empty()).collect();
        let untracked = paths(&untracked).filter(|path| !outputs.iter().any(|folder| path.starts_with(folder)));
        for (path, is_tracked) in paths(&tracked).map(|path| (path, true)).chain(untracked.map(|path| (path, false))) {
            self.supervisor.check()?;
            let (from, to) = (self.root.join(path), tree.join(path));
            match self.nested(path) {
                Some(nested) => nested.copy_work_tree(&to)?,
                None => copy(&from, &to, is_tracked).map_err(|error| Error::Read(from, error))?,
            }
        }
        Ok(())
    }

    fn nested(&self, path: &Path) -> Option<Self> {
        let root = self.root.join(path);
        (!root.is_symlink() && root.join(".git").exists()).then_some(Self { root, supervisor: self.supervisor })
    }

    /// Makes `tree` a repository at `commit` that borrows this one's objects, for builds that ask git for a version.
    fn link_history(&self, commit: &str, tree: &Path) -> Result<(), Error> {
        let write = |path: &str, bytes: &[u8]| {
            fs::write(tree.join(path), bytes).map_err(|error| Error::Write(tree.join(path), error))
        };
        fs::create_dir_all(tree).map_err(|error| Error::Write(tree.into(), error))?;
        let format = format!("--object-format={}", self.line(&["rev-parse", "--show-object-format"])?);
        self.supervisor.ask(&mut git(tree, &["init", "--quiet", "--template=", &format]))?;
        let own = |name: &str| Ok::<_, Error>(self.root.join(self.line(&["rev-parse", "--git-path", name])?));
        write(".git/objects/info/alternates", own("objects")?.as_os_str().as_bytes())?;
        if let Ok(boundary) = fs::read(own("shallow")?) {
            write(".git/shallow", &boundary)?;
        }
        write(".git/packed-refs", &self.ask(&["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"])?)?;
        write(".git/HEAD", format!("{commit}\n").as_bytes())?;
        self.supervisor.ask(&mut git(tree, &["-c", "core.splitIndex=false", "read-tree", commit])).map(drop)
    }
}

/// Copies a file or a symbolic link, unless it was deleted.
///
/// A tracked file is new in the copy. An untracked one keeps its age: if it is an old program, `make` must replace it.
fn copy(from: &Path, to: &Path, is_tracked: bool) -> io::Result<()> {
    let Ok(metadata) = from.symlink_metadata() else { return Ok(()) };
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    if metadata.is_symlink() && !to.is_symlink() {
        std::os::unix::fs::symlink(from.read_link()?, to)?;
    } else if metadata.is_file() && !to.exists() {
        fs::copy(from, to)?;
        if !is_tracked {
            File::open(to)?.set_modified(metadata.modified()?)?;
        }
    }
    Ok(())
}

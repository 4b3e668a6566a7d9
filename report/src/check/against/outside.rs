//! Finds programs that are the same file on both sides, since they lie outside the copy and its build does not make them.

use crate::Error;
use crate::check::Benchmark;
use crate::check::benchmark::Method;
use crate::check::harness::Harness;
use crate::check::project::Project;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Where the interpreters and tools are that run a project's own files.
const SYSTEM_FOLDERS: [&str; 2] = ["/usr", "/bin"];

/// One side's copy of the repository.
pub struct Side {
    tree: PathBuf,
    /// By the file system's clock.
    filled: Option<SystemTime>,
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

impl Side {
    /// The copy in `tree`, which has just been filled and not yet built.
    pub fn new(tree: PathBuf) -> Self {
        Self { filled: modified(&tree), tree }
    }

    /// Refuses such a program if it holds benchmarks. Any other may be an interpreter, and gets a warning.
    pub fn check(&self, project: &Project, benchmark: &Benchmark) -> Result<Option<String>, Error> {
        let named = benchmark.cwd.join(&benchmark.command[0]);
        // A build such as Bazel's links to files elsewhere, and leaves those alone that would not change.
        let file = if project.build.is_empty() { named.canonicalize().unwrap_or(named) } else { named };
        let is_unbuilt = modified(&file).zip(self.filled).is_some_and(|(program, filled)| program < filled);
        if !benchmark.command[0].contains('/') || file.starts_with(&self.tree) || !is_unbuilt {
            return Ok(None);
        }
        let message = format!(
            "--against builds each side in a fresh copy, but {} lies outside it and was not built from it, so both \
             sides run the same file; have `build` in rgrind.toml make the program within the project's folder",
            file.display()
        );
        let is_own = |word: &Path| benchmark.cwd.join(word).canonicalize().is_ok_and(|it| it.starts_with(&self.tree));
        let has_own_input = benchmark.command[1..].iter().map(Path::new).chain(benchmark.stdin.as_deref()).any(is_own);
        let is_tool = has_own_input || SYSTEM_FOLDERS.iter().any(|folder| file.starts_with(folder));
        match benchmark.method {
            Method::Command => Ok((!is_tool).then(|| format!("{}: {message}", benchmark.name))),
            // Cargo has a folder of its own beside the copy.
            _ if file.starts_with(self.tree.parent().unwrap_or(&self.tree)) => Ok(None),
            _ if Harness::of(&file).is_some() => Err(Error::Refused(message)),
            _ => Ok(None),
        }
    }
}

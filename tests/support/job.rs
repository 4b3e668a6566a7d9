//! One command line, to be run natively and under profilers in the same surroundings.

use super::process::PATIENCE;
use super::{Costs, Outcome, Process, guest};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use tempfile::TempDir;

/// The binary under test.
pub const RGRIND: &str = env!("CARGO_BIN_EXE_rgrind");

/// The Valgrind that `VALGRIND` names, or else the system's.
pub fn valgrind() -> OsString {
    std::env::var_os("VALGRIND").unwrap_or("valgrind".into())
}

/// A command with a fixed environment and a working folder of its own.
pub struct Job {
    command: Vec<OsString>,
    wrapper: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    folder: TempDir,
    limit: Duration,
}

impl Job {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            command: vec![program.as_ref().into()],
            wrapper: Vec::new(),
            environment: vec![("PATH".into(), "/usr/bin:/bin".into()), ("LC_ALL".into(), "C".into())],
            folder: TempDir::new().unwrap(),
            limit: PATIENCE,
        }
    }

    /// Runs a program compiled from a source under `tests/guests`.
    pub fn guest(name: &str) -> Self {
        Self::new(guest(name))
    }

    pub fn shell(script: &str) -> Self {
        Self::new("/bin/sh").args(["-c", script])
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.into(), value.as_ref().into()));
        self
    }

    /// Puts a command such as `taskset -c 0` before everything else, the profiler included.
    pub fn under(mut self, wrapper: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.wrapper = wrapper.into_iter().map(|word| word.as_ref().into()).collect();
        self
    }

    pub fn limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    /// Writes a file into the working folder.
    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.folder().join(name), content).unwrap();
        self
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    #[track_caller]
    pub fn native(&self) -> Outcome {
        Process::start(self.command(&[]).stdin(Stdio::null())).finish(self.limit)
    }

    #[track_caller]
    pub fn rgrind(&self, options: &[&str]) -> Profiled {
        self.profile(RGRIND, options)
    }

    #[track_caller]
    pub fn valgrind(&self, options: &[&str]) -> Profiled {
        self.profile(valgrind(), options)
    }

    #[track_caller]
    pub fn profile(&self, profiler: impl AsRef<OsStr>, options: &[&str]) -> Profiled {
        self.launch(profiler.as_ref(), options, Stdio::null()).finish()
    }

    /// Starts under rgrind, with a pipe as standard input.
    pub fn start(&self, options: &[&str]) -> Started {
        self.launch(RGRIND.as_ref(), options, Stdio::piped())
    }

    /// The whole command, with `profiler` between the wrapper and the program.
    pub fn command(&self, profiler: &[OsString]) -> Command {
        let mut words = self.wrapper.iter().chain(profiler).chain(&self.command);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).env_clear().envs(self.environment.iter().cloned()).current_dir(self.folder());
        command
    }

    fn launch(&self, profiler: &OsStr, options: &[&str], stdin: Stdio) -> Started {
        let folder = TempDir::new().unwrap();
        let is_tool = |tool: &&str| options.contains(&&*format!("--tool={tool}"));
        let format = ["cachegrind", "dhat", "massif"].into_iter().find(is_tool).unwrap_or("callgrind");
        let output = format!("--{format}-out-file={}/out.%p", folder.path().display());
        let mut words = vec![profiler.into(), output.into()];
        words.extend(options.iter().map(OsString::from));
        Started { process: Process::start(self.command(&words).stdin(stdin)), folder, limit: self.limit }
    }
}

/// A profiler that is still running.
pub struct Started {
    process: Process,
    folder: TempDir,
    limit: Duration,
}

impl Started {
    #[track_caller]
    pub fn finish(self) -> Profiled {
        Profiled { outcome: self.process.finish(self.limit), folder: self.folder }
    }
}

impl Deref for Started {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

/// How a profiler ended, and the files that it wrote.
pub struct Profiled {
    outcome: Outcome,
    folder: TempDir,
}

impl Profiled {
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The files that are not empty, by name.
    pub fn files(&self) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.folder()).unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = paths.filter(|path| path.metadata().unwrap().len() > 0).collect();
        files.sort();
        files
    }

    /// The sum of all files.
    #[track_caller]
    pub fn costs(&self) -> Costs {
        let files = self.files();
        assert!(!files.is_empty(), "no profile; {}\nstderr: {}", self.status, self.stderr);
        Costs::read(&files)
    }

    /// Each file's costs, by process, part and thread.
    pub fn parts(&self) -> Vec<Costs> {
        let mut parts: Vec<_> = self.files().iter().map(|file| Costs::read([file])).collect();
        let number = |costs: &Costs, key| costs.header(key).map(|value| value.parse::<u32>().unwrap());
        parts.sort_by_key(|costs| ["pid", "part", "thread"].map(|key| number(costs, key)));
        parts
    }
}

impl Deref for Profiled {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.outcome
    }
}

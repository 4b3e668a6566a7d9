//! One run of a command in a process of the profiler's own binary.

use super::Benchmark;
use super::benchmark::{Failure, Method};
use super::child::{Capture, Supervisor, scratch_error, tail};
use crate::metric::option_for;
use crate::{Error, Input};
use nix::sys::signal::Signal;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use tempfile::TempDir;

/// The machine that a program sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    /// `--hermetic`, with a temporary folder for the benchmark alone.
    Hermetic,
    /// `--deterministic --clean-env`, on which older baselines were recorded.
    Deterministic,
}

/// How to run the profiler.
#[derive(Clone, Copy)]
pub struct Profiler<'a> {
    pub binary: &'a Path,
    pub supervisor: Supervisor,
    pub machine: Machine,
    /// How often to run each command, if the profiles are to be compared.
    pub verify: Option<u32>,
}

/// What a run left behind.
pub struct Recording {
    _folder: TempDir,
    pub profiles: Input,
    /// What the command and the profiler printed.
    pub output: String,
    /// Why the run does not count as a success, if it does not.
    pub failure: Option<Failure>,
}

impl Recording {
    pub fn succeeded(self) -> Result<Self, Failure> {
        self.failure.clone().map_or(Ok(self), Err)
    }

    /// A failure with the end of the run's output.
    pub fn explain(&self, message: impl ToString) -> Failure {
        Failure { message: message.to_string(), output: tail(&self.output) }
    }
}

impl Profiler<'_> {
    /// Profiles the process tree of `benchmark`, which has the folder `temporary` to itself.
    pub fn run(&self, benchmark: &Benchmark, temporary: &Path) -> Result<Recording, Failure> {
        let folder = tempfile::Builder::new().prefix("rgrind-check-").tempdir().map_err(scratch_error)?;
        let (capture, mut command) = (Capture::new()?, self.command(benchmark, temporary)?);
        command.arg(out_file_option(&std::path::absolute(folder.path()).map_err(scratch_error)?));
        command.arg("--").args(&benchmark.command).stderr(capture.stdio()?);
        // A harness reports its failures on either stream.
        command.stdout(if benchmark.method == Method::Command { Stdio::null() } else { capture.stdio()? });
        let status = self.supervisor.run(&mut command, benchmark.timeout, Signal::SIGKILL)?;

        let program = match benchmark.method {
            Method::Command => format!("`{}`", benchmark.command[0]),
            _ => "its program".into(),
        };
        let (expected, seconds, output) = (benchmark.exit_code, benchmark.timeout.as_secs(), capture.text()?);
        let message = match status.map(|status| status.code().ok_or(status.signal().unwrap_or_default())) {
            Some(Ok(code)) if code == i32::from(expected) => None,
            Some(Ok(code)) => Some(format!("{program} exited with status {code}, not {expected}")),
            Some(Err(signal)) => Some(format!("{program} crashed: it was killed by signal {signal}")),
            None => Some(format!("{program} was stopped after {seconds} s; raise `timeout` if it needs longer")),
        };
        let failure = self.difference(&output).or(message.map(|message| Failure { message, output: tail(&output) }));
        Ok(Recording { profiles: profiles_in(folder.path())?, _folder: folder, output, failure })
    }

    /// The profiler's account of why its runs differed, if they did.
    fn difference(&self, output: &str) -> Option<Failure> {
        let runs = self.verify?;
        let lines = output[output.rfind(&format!("The profiles of {runs} runs differ:\n"))?..].lines().skip(1);
        let lines =
            lines.map(|line| line.strip_prefix("==").and_then(|it| it.split_once("== ")).map_or(line, |it| it.1));
        let message = format!("it does not repeat: {runs} runs gave different profiles");
        Some(Failure { message, output: lines.take(60).collect::<Vec<_>>().join("\n") })
    }

    /// Descriptors are always of the same kinds, since a program buffers differently for a terminal or a pipe.
    fn command(&self, benchmark: &Benchmark, temporary: &Path) -> Result<Command, Error> {
        let cwd = Path::new(".").join(&benchmark.cwd);
        if !cwd.is_dir() {
            return Err(Error::Refused(format!("its `cwd`, {}, is not a folder", benchmark.cwd.display())));
        }
        let stdin = benchmark.stdin.as_ref().map(|name| benchmark.cwd.join(name));
        let stdin = stdin.map(|path| File::open(&path).map_err(|error| Error::Read(path, error))).transpose()?;

        let mut command = Command::new(self.binary);
        command.current_dir(cwd).stdin(stdin.map_or_else(Stdio::null, Stdio::from));
        // PATH only finds the program: `--clean-env` does not pass it on.
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.args(["-q", "--trace-children=yes"]);
        match self.machine {
            Machine::Hermetic => {
                let folder = temporary.join("tmp").display().to_string();
                command.args(["--hermetic", &format!("--scratch-folder={folder}"), &format!("--env=TMPDIR={folder}")])
            }
            Machine::Deterministic => command.args(["--deterministic", "--clean-env"]),
        };
        command.args(self.verify.map(|runs| format!("--verify={runs}")));
        command.args(benchmark.limits.iter().filter_map(|limit| option_for(&limit.event)));
        command.args(benchmark.function.iter().map(|function| format!("--collect-in={function}")));
        command.args(benchmark.during.iter().map(|function| format!("--collect-during={function}")));
        command.args(benchmark.env.iter().map(|(name, value)| format!("--env={name}={value}")));
        command.args(&benchmark.options);
        Ok(command)
    }
}

fn out_file_option(folder: &Path) -> OsString {
    let pieces: Vec<_> = folder.as_os_str().as_bytes().split(|&byte| byte == b'%').collect();
    OsString::from_vec([b"--callgrind-out-file=", &*pieces.join(&b"%%"[..]), b"/callgrind.out.%p"].concat())
}

fn profiles_in(folder: &Path) -> Result<Input, Error> {
    let entries = fs::read_dir(folder).map_err(|error| Error::Read(folder.into(), error))?.flatten();
    let mut files: Vec<_> =
        entries.filter(|entry| entry.metadata().is_ok_and(|file| file.len() > 0)).map(|entry| entry.path()).collect();
    files.sort();
    Ok(Input::exactly(files))
}

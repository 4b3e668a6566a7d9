//! Profiles benchmarks, each in a process of the profiler's own binary.

use super::{Benchmark, Outcome, Suite, baseline};
use crate::metric::option_for;
use crate::{Error, Input, Run};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::num::NonZero;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

/// How much of a failed command's standard error is shown.
const SHOWN_BYTES: u64 = 4000;
const SHOWN_LINES: usize = 20;
const LONGEST_NAP: Duration = Duration::from_millis(50);

/// How benchmarks are run.
#[derive(Clone, Debug)]
pub struct Runner {
    /// The `rgrind` binary.
    pub profiler: PathBuf,
    /// How many run at once.
    pub jobs: NonZero<usize>,
    /// Whether to record baselines instead of checking against them.
    pub updates: bool,
    /// A folder in which to leave each benchmark's profile.
    pub keep: Option<PathBuf>,
    /// Asked now and then. Once it says yes, every benchmark that has not finished ends as an error.
    pub is_cancelled: fn() -> bool,
}

impl Runner {
    /// Runs all of `suite`, and tells `progress` of each benchmark as it ends. The outcomes are in the suite's order.
    pub fn run(&self, suite: &Suite, progress: impl Fn(&Outcome) + Sync) -> Vec<Outcome> {
        let next = AtomicUsize::new(0);
        let work = || {
            let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let benchmarks = places.map_while(|place| Some((place, suite.benchmarks.get(place)?)));
            let outcomes = benchmarks.map(|(place, benchmark)| (place, self.outcome(suite, benchmark)));
            outcomes.inspect(|(_, outcome)| progress(outcome)).collect::<Vec<_>>()
        };
        let mut outcomes: Vec<_> = thread::scope(|scope| {
            let workers: Vec<_> = (0..self.jobs.get().min(suite.benchmarks.len())).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        outcomes.sort_by_key(|&(place, _)| place);
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }

    fn outcome(&self, suite: &Suite, benchmark: &Benchmark) -> Outcome {
        let (path, mut output) = (baseline::file_for(&suite.baselines, &benchmark.name, ".toml"), String::new());
        let outcome = self.measure(benchmark, &mut output).and_then(|run| match self.updates {
            true => Outcome::record(benchmark, &run, &path),
            false => Outcome::judge(benchmark, &run, &path),
        });
        outcome.unwrap_or_else(|error| Outcome::failure(benchmark, &error, output))
    }

    /// The sum over the benchmark's process tree. If the run itself went wrong, `output` is what it said.
    fn measure(&self, benchmark: &Benchmark, output: &mut String) -> Result<Run, Error> {
        let scratch_error = |error| Error::Write(std::env::temp_dir(), error);
        let scratch = tempfile::Builder::new().prefix("rgrind-check-").tempdir().map_err(scratch_error)?;
        let mut stderr = tempfile::tempfile().map_err(scratch_error)?;
        let mut command = self.command(benchmark, &std::path::absolute(scratch.path()).map_err(scratch_error)?)?;
        command.stderr(stderr.try_clone().map_err(scratch_error)?);
        let run = self.execute(command, benchmark).and_then(|()| read_profiles(scratch.path(), benchmark));
        let run = run.inspect_err(|_| *output = tail(&mut stderr).unwrap_or_default())?;
        if let Some(folder) = &self.keep {
            let path = baseline::file_for(folder, &benchmark.name, ".callgrind");
            let file = fs::create_dir_all(folder).and_then(|()| File::create(&path));
            let written = file.and_then(|file| outfmt::write_callgrind(file, &run.profile, outfmt::Style::default()));
            written.map_err(|error| Error::Write(path, error))?;
        }
        Ok(run)
    }

    /// Descriptors are always of the same kinds, since a program buffers differently for a terminal or a pipe.
    fn command(&self, benchmark: &Benchmark, scratch: &Path) -> Result<Command, Error> {
        let cwd = Path::new(".").join(&benchmark.cwd);
        if !cwd.is_dir() {
            return Err(Error::Refused(format!("its `cwd`, {}, is not a folder", benchmark.cwd.display())));
        }
        let stdin = benchmark.stdin.as_ref().map(|name| benchmark.cwd.join(name));
        let stdin = stdin.map(|path| File::open(&path).map_err(|error| Error::Read(path, error))).transpose()?;

        let mut command = Command::new(&self.profiler);
        command.current_dir(cwd).stdin(stdin.map_or_else(Stdio::null, Stdio::from)).stdout(Stdio::null());
        // PATH only finds the program: `--clean-env` does not pass it on.
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.args(["-q", "--deterministic", "--clean-env", "--trace-children=yes"]);
        command.args(benchmark.limits.iter().filter_map(|limit| option_for(&limit.event)));
        command.args(benchmark.function.iter().map(|function| format!("--collect-in={function}")));
        command.args(benchmark.env.iter().map(|(name, value)| format!("--env={name}={value}")));
        command.args(&benchmark.options).arg(out_file_option(scratch)).arg("--").args(&benchmark.command);
        Ok(command)
    }

    fn execute(&self, mut command: Command, benchmark: &Benchmark) -> Result<(), Error> {
        let status = (!(self.is_cancelled)()).then(|| self.wait(command.spawn()?, benchmark.timeout)).transpose();
        let status = status.map_err(|error| Error::Refused(format!("cannot run the profiler: {error}")))?.flatten();
        let (program, expected, seconds) = (&benchmark.command[0], benchmark.exit_code, benchmark.timeout.as_secs());
        Err(Error::Refused(match status.map(|status| status.code().ok_or(status.signal().unwrap_or_default())) {
            _ if (self.is_cancelled)() => "the check was interrupted".into(),
            Some(Ok(code)) if code == i32::from(expected) => return Ok(()),
            Some(Ok(code)) => format!("`{program}` exited with status {code}, not {expected}"),
            Some(Err(signal)) => format!("`{program}` crashed: it was killed by signal {signal}"),
            None => format!("`{program}` was stopped after {seconds} s; raise `timeout` if it needs longer"),
        }))
    }

    /// The status of `child`, or `None` if it had to be killed. The processes that it traces die with it.
    fn wait(&self, mut child: Child, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        let start = Instant::now();
        while start.elapsed() < timeout && !(self.is_cancelled)() {
            if let Some(status) = child.try_wait()? {
                return Ok(Some(status));
            }
            thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(1), LONGEST_NAP));
        }
        child.kill()?;
        child.wait().map(|_| None)
    }
}

fn out_file_option(folder: &Path) -> OsString {
    let pieces: Vec<_> = folder.as_os_str().as_bytes().split(|&byte| byte == b'%').collect();
    OsString::from_vec([b"--callgrind-out-file=", &*pieces.join(&b"%%"[..]), b"/callgrind.out.%p"].concat())
}

fn read_profiles(folder: &Path, benchmark: &Benchmark) -> Result<Run, Error> {
    let entries = fs::read_dir(folder).map_err(|error| Error::Read(folder.into(), error))?.flatten();
    let mut files: Vec<_> =
        entries.filter(|entry| entry.metadata().is_ok_and(|file| file.len() > 0)).map(|entry| entry.path()).collect();
    files.sort();
    if files.is_empty() {
        return Err(Error::Refused("the run left no profile".into()));
    }
    let run = Input::exactly(files).merge()?;
    if run.parts.iter().flat_map(|part| &part.totals).any(|&total| total > 0) {
        return Ok(run);
    }
    Err(Error::Refused(match &benchmark.function {
        Some(function) => {
            format!("the function `{function}` never ran, so the cost is zero; is it misspelt or inlined?")
        }
        None => "nothing was collected, so the cost is zero; look at the benchmark's `options`".into(),
    }))
}

fn tail(file: &mut File) -> io::Result<String> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SHOWN_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(SHOWN_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes).replace('\t', "    ");
    let lines: Vec<_> = text.trim().lines().collect();
    Ok(lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n"))
}

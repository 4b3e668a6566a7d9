//! Runs other programs so that none outlives its time limit, an interruption, or rgrind itself.

use super::reaper;
use crate::Error;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

/// How much of a failed command's output is shown.
const SHOWN_BYTES: usize = 4000;
const SHOWN_LINES: usize = 20;
/// How much of it is read.
const MOST_OUTPUT: u64 = 64 << 20;
const LONGEST_NAP: Duration = Duration::from_millis(10);

/// Starts programs and waits for them.
#[derive(Clone, Copy)]
pub struct Supervisor {
    pub is_cancelled: fn() -> bool,
}

impl Supervisor {
    pub fn check(self) -> Result<(), Error> {
        if (self.is_cancelled)() { Err(Error::Refused("the check was interrupted".into())) } else { Ok(()) }
    }

    /// The status of `command`, or `None` if its time ran out. It and its descendants get `signal` then, and when
    /// rgrind ends.
    pub fn run(self, command: &mut Command, timeout: Duration, signal: Signal) -> Result<Option<ExitStatus>, Error> {
        self.check()?;
        reaper::interpose(command, signal);
        let status = command.spawn().and_then(|child| self.wait(child, timeout));
        self.check()?;
        status.map_err(|error| Error::Refused(format!("cannot run `{}`: {error}", command.get_program().display())))
    }

    fn wait(self, mut child: Child, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        let start = Instant::now();
        while start.elapsed() < timeout && !(self.is_cancelled)() {
            if let Some(status) = child.try_wait()? {
                return Ok(Some(status));
            }
            thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(1), LONGEST_NAP));
        }
        kill(Pid::from_raw(child.id() as i32), reaper::STOP)?;
        child.wait().map(|_| None)
    }

    /// Runs a tool such as Cargo or git for as long as it takes. Returns whether it succeeded.
    pub fn tool(self, command: &mut Command) -> Result<bool, Error> {
        Ok(self
            .run(command.stdin(Stdio::null()), Duration::MAX, Signal::SIGTERM)?
            .is_some_and(|status| status.success()))
    }

    /// The standard output of a tool that must succeed. Its standard error goes into the message if it does not.
    pub fn ask(self, command: &mut Command) -> Result<Vec<u8>, Error> {
        let (stdout, stderr) = (Capture::new()?, Capture::new()?);
        if self.tool(command.stdout(stdout.stdio()?).stderr(stderr.stdio()?))? {
            return stdout.bytes();
        }
        Err(Error::Refused(format!("`{}` failed: {}", describe(command), tail(&stderr.text()?).replace('\n', " "))))
    }
}

/// A command line, for a message.
pub fn describe(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

/// A nameless file for a program's output. Unlike a pipe it never blocks, and needs no reader meanwhile.
pub struct Capture(File);

impl Capture {
    pub fn new() -> Result<Self, Error> {
        tempfile::tempfile().map(Self).map_err(scratch_error)
    }

    pub fn stdio(&self) -> Result<Stdio, Error> {
        self.0.try_clone().map(Stdio::from).map_err(scratch_error)
    }

    /// What was written, or its end if that is very long.
    pub fn bytes(mut self) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        let start = self.0.metadata().map_err(scratch_error)?.len().saturating_sub(MOST_OUTPUT);
        self.0.seek(io::SeekFrom::Start(start)).and_then(|_| self.0.read_to_end(&mut bytes)).map_err(scratch_error)?;
        Ok(bytes)
    }

    pub fn text(self) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.bytes()?).into_owned())
    }
}

pub fn scratch_error(error: io::Error) -> Error {
    Error::Write(std::env::temp_dir(), error)
}

/// The last lines of a command's output.
pub fn tail(text: &str) -> String {
    let text = text[text.ceil_char_boundary(text.len().saturating_sub(SHOWN_BYTES))..].replace('\t', "    ");
    let lines: Vec<_> = text.trim().lines().collect();
    lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
}

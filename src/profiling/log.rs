//! Where rgrind's messages go, each line prefixed with a pid as in Valgrind's logs.

use super::destination::Destination;
use super::system;
use super::template::{ProcessName, Template};
use crate::options::{Settings, Tool};
use events::Pid;
use std::collections::HashMap;
use std::fs::File;
use std::io::Write;

/// The digits of the largest pid that Linux allows.
const PID_DIGITS: usize = 7;

enum Target {
    Nowhere,
    Shared(File),
    /// A file for each process.
    Separate(Template, HashMap<Pid, Destination>),
}

pub struct Log {
    target: Target,
    /// 0 with `-q`, 1 by default, more with `-v`.
    verbosity: i32,
    /// The name of the Valgrind tool that is stood in for, whose logs begin with a header.
    header: Option<&'static str>,
    /// The process whose last text from the program did not end its line.
    open_line: Option<Pid>,
}

impl Log {
    pub fn open(settings: &Settings) -> Result<Self, String> {
        let output = &settings.output;
        let target = match (&output.log_file, output.log_fd.unwrap_or(libc::STDERR_FILENO)) {
            (Some(name), _) => file_target(Template::from_option(name)?)?,
            (None, -1) => Target::Nowhere,
            (None, descriptor) => Target::Shared(system::duplicate_writable(descriptor).map_err(|error| {
                format!("--log-fd={descriptor} is not open for writing ({error}); open it, as in {descriptor}>FILE")
            })?),
        };
        let header = match settings.tool {
            Tool::Callgrind => Some("Callgrind"),
            Tool::Cachegrind => Some("Cachegrind"),
            Tool::Dhat => Some("DHAT"),
            Tool::Massif => Some("Massif"),
            Tool::Callgraph | Tool::Cachesim | Tool::Cycles => None,
        };
        let verbosity = 1 + i32::from(output.verbose) - i32::from(output.quiet);
        Ok(Self { target, verbosity, header, open_line: None })
    }

    pub fn is_quiet(&self) -> bool {
        self.verbosity < 1
    }

    pub fn is_verbose(&self) -> bool {
        self.verbosity > 1
    }

    /// Whether each process has a log of its own.
    pub fn is_separate(&self) -> bool {
        matches!(self.target, Target::Separate(..))
    }

    /// Starts the log of the first process, or of any if each has its own.
    pub fn begin(&mut self, process: ProcessName, command: &str) -> Result<(), String> {
        if let Target::Separate(template, logs) = &mut self.target {
            let log = Destination::at(template.expand(process));
            log.replace(|_| Ok(())).map_err(|error| log.failure(&error))?;
            logs.insert(process.pid, log);
        }
        if let Some(tool) = self.header.filter(|_| process.number == 1 || self.is_separate()) {
            let (version, command) = (env!("CARGO_PKG_VERSION"), command.replace('\n', "\\n"));
            self.info(process.pid, &format!("rgrind {version}, in place of {tool}\nCommand: {command}\n\n"));
        }
        Ok(())
    }

    /// Prints lines unless the run is quiet.
    pub fn info(&mut self, pid: Pid, text: &str) {
        if !self.is_quiet() {
            self.always(pid, text);
        }
    }

    pub fn detail(&mut self, pid: Pid, text: &str) {
        if self.is_verbose() {
            self.always(pid, text);
        }
    }

    pub fn warn(&mut self, pid: Pid, message: &str) {
        self.unprefixed(pid, &warning(pid, message));
    }

    pub fn always(&mut self, pid: Pid, text: &str) {
        self.unprefixed(pid, &prefixed(pid, text, 0));
    }

    pub fn unprefixed(&mut self, pid: Pid, text: &str) {
        self.close_line();
        self.write(pid, text);
    }

    /// Prints what a program sent, which may be part of a line.
    pub fn program_text(&mut self, pid: Pid, text: &str) {
        if self.open_line != Some(pid) {
            self.close_line();
        }
        for piece in text.split_inclusive('\n') {
            let prefix = if self.open_line.is_some() { String::new() } else { format!("**{}** ", pid.0) };
            self.write(pid, &(prefix + piece));
            self.open_line = (!piece.ends_with('\n')).then_some(pid);
        }
    }

    fn close_line(&mut self) {
        if let Some(pid) = self.open_line.take() {
            self.write(pid, "\n");
        }
    }

    /// A log that cannot be written is no reason to disturb the program or lose its profile.
    fn write(&mut self, pid: Pid, text: &str) {
        let write = |file: &mut File| file.write_all(text.as_bytes());
        let _ = match &mut self.target {
            Target::Nowhere => Ok(()),
            Target::Shared(file) => write(file),
            Target::Separate(_, logs) => logs.get(&pid).map_or(Ok(()), |log| log.append(write)),
        };
    }
}

/// Each line, between the pid and `padding` spaces.
fn prefixed(pid: Pid, text: &str, padding: usize) -> String {
    text.lines().map(|line| format!("=={}== {line}{:padding$}\n", pid.0, "")).collect()
}

/// As long for every pid: a running program that shares the log's file can see its offset, as Python does.
fn warning(pid: Pid, message: &str) -> String {
    prefixed(pid, &format!("Warning: {message}"), PID_DIGITS.saturating_sub(pid.0.to_string().len()))
}

fn file_target(template: Template) -> Result<Target, String> {
    let log = Destination::at(template.expand(ProcessName { pid: Pid(std::process::id()), number: 1 }));
    let failure = |error| log.failure(&error);
    log.check().map_err(failure)?;
    if template.differs_by_process() {
        return Ok(Target::Separate(template, HashMap::new()));
    }
    log.replace(|_| Ok(())).map(Target::Shared).map_err(failure)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_moves_the_offset_of_stderr_equally_for_every_pid() {
        assert_eq!(warning(Pid(4_194_304), "a\nb"), "==4194304== Warning: a\n==4194304== b\n");
        for pid in [1, 9_999, 10_000] {
            assert_eq!(warning(Pid(pid), "a\nb").len(), 37, "pid {pid}");
        }
    }
}

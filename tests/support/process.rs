//! Runs a command with a time limit, and leaves none of its processes behind.

use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;
use std::fs;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ChildStdin, Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

/// Far more than anything should take, even on a loaded machine: it only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub wall: Duration,
    /// The processor time of its own code.
    pub user: Duration,
    /// The largest resident size of any of its processes. It is never below that of the caller.
    pub peak_kib: u64,
}

impl Outcome {
    #[track_caller]
    pub fn assert_success(&self) {
        assert!(self.status.success(), "{}\nstdout: {}\nstderr: {}", self.status, self.stdout, self.stderr);
    }

    /// Asserts the same output and the same exit code or fatal signal.
    #[track_caller]
    pub fn assert_like(&self, other: &Outcome) {
        let ending = |outcome: &Outcome| (outcome.status.code(), outcome.status.signal());
        let mut lines = self.stdout.lines().chain(["(end)"]).zip(other.stdout.lines().chain(["(end)"]));
        if let Some((got, wanted)) = lines.find(|(got, wanted)| got != wanted) {
            panic!("printed {got:?}, not {wanted:?}; {}\nstderr: {}", self.status, self.stderr);
        }
        assert_eq!(ending(self), ending(other), "exit code and signal\nstderr: {}", self.stderr);
        assert!(self.stdout == other.stdout, "the outputs differ in their line ends");
    }
}

/// A running command, in a process group of its own, with its output going to files.
pub struct Process {
    pid: Pid,
    description: String,
    stdin: Option<ChildStdin>,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    start: Instant,
    is_reaped: bool,
}

impl Process {
    #[expect(clippy::zombie_processes, reason = "`reap` waits by itself, to learn the peak memory")]
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).process_group(0);
        let description = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        let start = Instant::now();
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{description}: {error}"));
        let pid = Pid::from_raw(child.id() as i32);
        Self { pid, description, stdin: child.stdin.take(), stdout, stderr, start, is_reaped: false }
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid, signal).unwrap();
    }

    /// Writes to its standard input, which must be a pipe.
    pub fn send(&self, text: &str) {
        assert!(self.try_send(text), "{} has closed its input", self.description);
    }

    /// The same for a command that may have ended. Returns whether the text was written.
    pub fn try_send(&self, text: &str) -> bool {
        self.stdin.as_ref().expect("a pipe").write_all(text.as_bytes()).is_ok()
    }

    /// Sends `text`, and then up to `most` signals that do nothing to its one child. Returns how many it sent.
    pub fn hail_after(&self, text: &str, most: usize) -> usize {
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.pid)).unwrap();
        let child = Pid::from_raw(children.trim().parse().unwrap());
        self.send(text);
        let sent = (0..most).take_while(|_| kill(child, Signal::SIGWINCH).is_ok());
        sent.inspect(|_| thread::sleep(Duration::from_micros(100))).count()
    }

    /// Waits for a whole line of output that starts with `prefix`, and returns the rest of it.
    #[track_caller]
    pub fn line_after(&self, prefix: &str) -> String {
        let find = || {
            let text = read(&self.stdout);
            text.split_inclusive('\n').find_map(|line| Some(line.strip_prefix(prefix)?.strip_suffix('\n')?.to_owned()))
        };
        wait_until(&format!("a line starting {prefix:?}"), || find().is_some() || !is_alive(self.pid));
        find().unwrap_or_else(|| panic!("{} ended before {prefix:?}:\n{}", self.description, self.output()))
    }

    /// Closes its input and waits for its end.
    #[track_caller]
    pub fn finish(mut self, limit: Duration) -> Outcome {
        self.stdin = None;
        let pid = self.pid;
        let (ended, end) = mpsc::channel::<()>();
        let watchdog = thread::spawn(move || {
            end.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) && killpg(pid, Signal::SIGKILL).is_ok()
        });
        // The zombie keeps the id from being reused while the watchdog may still fire. The result is of no use: nix
        // cannot describe a death by a real-time signal.
        let _ = waitid(Id::Pid(pid), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT);
        let wall = self.start.elapsed();
        drop(ended);
        assert!(!watchdog.join().unwrap(), "{} took over {limit:?}:\n{}", self.description, self.output());
        let (status, usage) = self.reap();
        let user = Duration::new(usage.ru_utime.tv_sec as u64, 1000 * usage.ru_utime.tv_usec as u32);
        Outcome {
            status,
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
            wall,
            user,
            peak_kib: usage.ru_maxrss as u64,
        }
    }

    fn reap(&mut self) -> (ExitStatus, libc::rusage) {
        self.is_reaped = true;
        let mut status = 0;
        // SAFETY: all zeroes are a valid `rusage`, and both pointers are to locals that outlive the call.
        let usage = unsafe {
            let mut usage = std::mem::zeroed();
            libc::wait4(self.pid.as_raw(), &mut status, 0, &mut usage);
            usage
        };
        (ExitStatus::from_raw(status), usage)
    }

    fn output(&self) -> String {
        format!("stdout: {}\nstderr: {}", read(&self.stdout), read(&self.stderr))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.is_reaped {
            let _ = killpg(self.pid, Signal::SIGKILL);
            self.reap();
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

/// Whether a process exists and is more than a zombie.
pub fn is_alive(pid: Pid) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with(['Z', 'X']))
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

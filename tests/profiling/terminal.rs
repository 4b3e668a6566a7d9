//! An interactive program under a shell with job control, on a pseudo-terminal.

use crate::support::{Costs, RGRIND, guest, wait_until};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use tempfile::TempDir;

const CONTROL_C: &str = "\x03";
const CONTROL_Z: &str = "\x1a";
const PROMPT: &str = "prompt> ";

struct Terminal {
    master: Option<File>,
    shell: Child,
    unread: String,
    folder: TempDir,
}

impl Terminal {
    fn open() -> Self {
        let master = nix::pty::posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        nix::pty::unlockpt(&master).unwrap();
        fcntl(&master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
        let path = nix::pty::ptsname_r(&master).unwrap();
        let slave = || OpenOptions::new().read(true).write(true).custom_flags(libc::O_NOCTTY).open(&path).unwrap();
        let folder = TempDir::new().unwrap();
        let mut command = Command::new("/bin/bash");
        command.args(["--norc", "--noediting", "-i"]).stdin(slave()).stdout(slave()).stderr(slave());
        command.current_dir(&folder).env_clear().envs([("PS1", PROMPT), ("TERM", "xterm"), ("HISTFILE", "")]);
        // SAFETY: the closure makes only system calls, which are safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                // A test that runs in the background of a script starts with these ignored.
                for signal in [libc::SIGINT, libc::SIGTSTP, libc::SIGHUP] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY, 0);
                Ok(())
            });
        }
        let master = Some(OwnedFd::from(master).into());
        Self { master, shell: command.spawn().unwrap(), unread: String::new(), folder }
    }

    /// Types `keys`, and waits for `answer` to appear.
    #[track_caller]
    fn exchange(&mut self, keys: &str, answer: &str) {
        let master = self.master.as_mut().unwrap();
        master.write_all(keys.as_bytes()).unwrap();
        wait_until(&format!("{answer:?} after {keys:?}"), || {
            let mut bytes = [0; 4096];
            let length = master.read(&mut bytes).unwrap_or(0);
            let text = String::from_utf8_lossy(&bytes[..length]);
            print!("{}", text.escape_debug());
            self.unread += &text;
            self.unread.contains(answer)
        });
        self.unread = self.unread.split_once(answer).unwrap().1.into();
    }

    fn running(profiler: &str) -> Self {
        let mut terminal = Self::open();
        terminal.exchange("", PROMPT);
        let command = format!("{profiler} '{}'\n", guest("interactive.c").display());
        terminal.exchange(&command, "terminal: 1, foreground: 1");
        terminal
    }

    #[track_caller]
    fn assert_status(&mut self, status: u8) {
        self.exchange("", PROMPT);
        self.exchange("echo status $?\n", &format!("status {status}\r"));
    }

    fn suspend_and_resume(&mut self) {
        self.exchange(CONTROL_Z, "Stopped");
        self.exchange("", PROMPT);
        self.exchange("fg\n", "continued");
    }
}

impl Drop for Terminal {
    /// Hanging up ends the shell's jobs.
    fn drop(&mut self) {
        self.master = None;
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

/// Plays the same scene natively, which shows that it is a fair one, and under rgrind.
fn play(scene: impl Fn(&mut Terminal)) {
    scene(&mut Terminal::running(""));
    let mut terminal = Terminal::running(&format!("'{RGRIND}' -o profile"));
    scene(&mut terminal);
    assert!(Costs::read([terminal.folder.path().join("profile")]).own("main", "Ir") > 0);
}

#[test]
fn control_c_reaches_the_handler_while_reading_and_while_computing() {
    play(|terminal| {
        terminal.exchange(CONTROL_C, "interrupted");
        terminal.exchange("spin\n", "line 1");
        terminal.exchange(CONTROL_C, "interrupted");
        terminal.exchange("more\n", "line 2");
        terminal.exchange("quit\n", "");
        terminal.assert_status(3);
    });
}

#[test]
fn control_c_ends_a_program_without_a_handler() {
    play(|terminal| {
        terminal.exchange("fragile\n", "line 1");
        terminal.exchange(CONTROL_C, "");
        terminal.assert_status(130);
    });
}

#[test]
fn control_z_and_fg_work_while_reading_and_while_computing() {
    play(|terminal| {
        terminal.suspend_and_resume();
        terminal.exchange("spin\n", "line 1");
        terminal.suspend_and_resume();
        terminal.exchange(CONTROL_C, "interrupted");
        terminal.exchange("quit\n", "");
        terminal.assert_status(3);
    });
}

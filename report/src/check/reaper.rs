//! A process between rgrind and a program that it starts, which ends all the program's descendants.
//!
//! The kernel can signal a child when its parent is killed, but not the grandchildren: the compilers of a build, or what
//! a benchmark runs unprofiled. The reaper inherits those. It is a fork of a process with threads, so nothing in it may
//! allocate or take a lock.

use nix::fcntl::{OFlag, open};
use nix::libc;
use nix::sys::prctl::{set_child_subreaper, set_dumpable, set_pdeathsig};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::sys::stat::Mode;
use nix::unistd::{ForkResult, Pid, fork, getpid, getppid, read};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

/// Asks the reaper to end everything. It gets the same when rgrind ends.
pub const STOP: Signal = Signal::SIGTERM;
/// How long a build may take to delete its unfinished files.
const GRACE: Duration = Duration::from_secs(2);
const NAP: Duration = Duration::from_millis(2);
const MOST_WARNED: usize = 1024;

/// Makes `command` start a reaper, which runs the program and ends as that does. Descendants are ended with `signal`.
/// Unless that is SIGKILL, a program that exits by itself may leave some, as Cargo leaves a compiler cache's server.
pub fn interpose(command: &mut Command, signal: Signal) {
    let rgrind = getpid();
    let split = move || {
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        tie_to(rgrind, STOP)?;
        set_child_subreaper(true)?;
        let reaper = getpid();
        // SAFETY: this process has one thread, and both sides make only system calls until they exec or exit.
        match unsafe { fork() }? {
            ForkResult::Parent { child } => Reaper { program: child, status: None }.run(signal),
            ForkResult::Child => tie_to(reaper, signal).and_then(|()| Ok(mask.thread_set_mask()?)),
        }
    };
    // SAFETY: the closure allocates nothing and takes no lock, so it is safe between fork and exec.
    unsafe { command.pre_exec(split) };
}

fn tie_to(parent: Pid, signal: Signal) -> io::Result<()> {
    set_pdeathsig(signal)?;
    if getppid() == parent { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
}

struct Reaper {
    program: Pid,
    /// The program's, once it has ended.
    status: Option<ExitStatus>,
}

impl Reaper {
    fn run(mut self, signal: Signal) -> ! {
        close_inherited();
        while self.status.is_none() && (Signal::SIGCHLD | STOP).wait() != Ok(STOP) {
            self.reap();
        }
        if signal == Signal::SIGKILL || self.status.is_none_or(|status| status.code().is_none()) {
            self.end_descendants(signal);
        }
        exit_as(self.status.unwrap_or(ExitStatus::from_raw(libc::SIGKILL)))
    }

    fn reap(&mut self) {
        let mut status = 0;
        // SAFETY: `status` is valid for writing. nix's `waitpid` would lose a death by a real-time signal.
        while let pid @ 1.. = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::__WALL) } {
            if pid == self.program.as_raw() {
                self.status = Some(ExitStatus::from_raw(status));
            }
        }
    }

    /// The children of each one that ends become ours. A second `signal` would cut short the tidying after the first.
    fn end_descendants(&mut self, signal: Signal) {
        let (start, mut warned, mut count) = (Instant::now(), [None; MOST_WARNED], 0);
        loop {
            let (mut list, mut any_left) = ([0; 4096], false);
            for pid in children(&mut list).chain(self.status.is_none().then_some(self.program)) {
                let is_late = start.elapsed() > GRACE || count == MOST_WARNED;
                let is_new = !is_late && !warned[..count].contains(&Some(pid));
                if is_new {
                    (warned[count], count) = (Some(pid), count + 1);
                }
                // One that has become another user's cannot be ended, and is not waited for.
                any_left |= kill(pid, if is_late { Some(Signal::SIGKILL) } else { is_new.then_some(signal) }).is_ok();
            }
            if !any_left {
                return;
            }
            std::thread::sleep(NAP);
            self.reap();
        }
    }
}

/// As many of this process's children as `buffer` has room for.
fn children(buffer: &mut [u8]) -> impl Iterator<Item = Pid> {
    let list = open(c"/proc/thread-self/children", OFlag::O_RDONLY, Mode::empty());
    let length = list.and_then(|list| read(list, buffer)).unwrap_or(0);
    let words = buffer[..length].split_inclusive(|&byte| byte == b' ').filter_map(|word| word.strip_suffix(b" "));
    words.filter_map(|word| str::from_utf8(word).ok()?.parse().ok()).map(Pid::from_raw)
}

/// Among them are rgrind's locks, and the pipe on which it waits for the program's exec.
fn close_inherited() {
    // SAFETY: the reaper never returns to the code that owns these descriptors.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) != 0 {
            (3..1 << 16).for_each(|descriptor| _ = libc::close(descriptor));
        }
    }
}

fn exit_as(status: ExitStatus) -> ! {
    let _ = set_dumpable(false);
    // SAFETY: these calls take no pointers, and `_exit` runs none of rgrind's exit handlers.
    unsafe {
        if let Some(signal) = status.signal() {
            libc::signal(signal, libc::SIG_DFL);
            let _ = SigSet::empty().thread_set_mask();
            libc::kill(libc::getpid(), signal);
        }
        libc::_exit(status.code().unwrap_or(1))
    }
}

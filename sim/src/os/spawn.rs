//! Starts the program under ptrace.

use super::Tid;
use super::ptrace::{self, Until};
use super::signal::{Signal, SignalSet};
use super::waiter::{Status, Waiter};
use crate::{Ending, Error, Launch};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::ptrace::{Options, seize};
use nix::unistd::{ForkResult, fork, pipe2, read, write};
use std::ffi::{CString, OsStr, c_char};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering};

/// Whether `SIGPIPE` was ignored before Rust's runtime ignored it.
static INHERITED_IGNORED_PIPE: AtomicBool = AtomicBool::new(false);
/// Which of the standard descriptors were closed before Rust's runtime opened `/dev/null` in their place.
static INHERITED_CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

#[used]
// SAFETY: the C runtime calls each entry of this section once before `main`, as a C function.
#[unsafe(link_section = ".init_array")]
static NOTE_INHERITED_STATE: extern "C" fn() = {
    extern "C" fn note() {
        let ignored = set_ignored(libc::SIGPIPE, true);
        set_ignored(libc::SIGPIPE, ignored);
        INHERITED_IGNORED_PIPE.store(ignored, Ordering::Relaxed);
        for (fd, closed) in (0..).zip(&INHERITED_CLOSED) {
            // SAFETY: the call touches no memory, and fails if the descriptor is not open.
            closed.store(unsafe { libc::fcntl(fd, libc::F_GETFD) } < 0, Ordering::Relaxed);
        }
    }
    note
};

/// Ignores a signal or gives it its default action, and returns whether it was ignored.
fn set_ignored(signal: i32, ignored: bool) -> bool {
    // SAFETY: neither disposition runs any code of ours.
    unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) == libc::SIG_IGN }
}

/// C strings, and the null-terminated list of them that `execve` takes.
struct Strings {
    _owned: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl Strings {
    fn new(texts: &[impl AsRef<OsStr>]) -> io::Result<Self> {
        let owned = texts.iter().map(|text| CString::new(text.as_ref().as_bytes())).collect::<Result<Vec<_>, _>>()?;
        let pointers = owned.iter().map(|text| text.as_ptr()).chain([std::ptr::null()]).collect();
        Ok(Self { _owned: owned, pointers })
    }
}

/// Returns the program's process, stopped at the end of its `execve`.
pub(crate) fn spawn(launch: &Launch, waiter: &Waiter) -> Result<Tid, Error> {
    let strings =
        [Strings::new(&[&launch.program]), Strings::new(&launch.arguments), Strings::new(&launch.environment)];
    let [program, arguments, environment] = strings.map(|strings| strings.map_err(Error::Exec));
    let command = [program?, arguments?, environment?];
    let failed = |errno: Errno| Error::Host("start a process", errno.into());
    let (go_reader, go_writer) = pipe2(OFlag::O_CLOEXEC).map_err(failed)?;
    // With SIGCHLD ignored, the kernel would neither announce stops nor keep the program's status.
    let ignored_children = set_ignored(libc::SIGCHLD, false);

    // SAFETY: the child calls only async-signal-safe functions, and never returns.
    let child = match unsafe { fork() }.map_err(failed)? {
        ForkResult::Parent { child } => child,
        ForkResult::Child => {
            drop(go_writer);
            execute(&command, &go_reader, waiter.original_mask, ignored_children)
        }
    };
    let options = Options::PTRACE_O_EXITKILL
        | Options::PTRACE_O_TRACESYSGOOD
        | Options::PTRACE_O_TRACEEXEC
        | Options::PTRACE_O_TRACEEXIT
        | Options::PTRACE_O_TRACECLONE
        | Options::PTRACE_O_TRACEFORK
        | Options::PTRACE_O_TRACEVFORK;
    if let Err(errno) = seize(child, options).and_then(|()| write(&go_writer, b"!")) {
        Signal::KILL.send(child);
        waiter.wait(child);
        return Err(Error::PtraceRefused(errno.into()));
    }
    loop {
        let signal = match waiter.wait(child) {
            Some(Status::Executed) => return Ok(child),
            Some(Status::Ended(Ending::Exited(errno))) => {
                return Err(Error::Exec(io::Error::from_raw_os_error(errno.into())));
            }
            Some(Status::Ended(Ending::Killed(_))) | None => {
                return Err(Error::Exec(io::ErrorKind::Interrupted.into()));
            }
            Some(Status::Signal(signal)) => Some(signal),
            Some(_) => None,
        };
        let _ = ptrace::resume(child, Until::Signal, signal);
    }
}

/// Waits to be traced, then executes the program. If that fails, the exit code is the error number.
fn execute(
    [program, arguments, environment]: &[Strings; 3],
    go: &OwnedFd,
    mask: SignalSet,
    ignored_children: bool,
) -> ! {
    if read(go, &mut [0]) == Ok(1) {
        set_ignored(libc::SIGPIPE, INHERITED_IGNORED_PIPE.load(Ordering::Relaxed));
        set_ignored(libc::SIGCHLD, ignored_children);
        mask.apply(libc::SIG_SETMASK);
        for (fd, _) in (0..).zip(&INHERITED_CLOSED).filter(|(_, closed)| closed.load(Ordering::Relaxed)) {
            // SAFETY: nothing in this child uses the descriptor again.
            unsafe { libc::close(fd) };
        }
        // SAFETY: all three are live, null-terminated lists of C strings, and the first has one entry.
        unsafe { libc::execve(program.pointers[0], arguments.pointers.as_ptr(), environment.pointers.as_ptr()) };
    }
    // SAFETY: `_exit` takes no pointers, and runs nothing of the parent's.
    unsafe { libc::_exit(Errno::last_raw()) }
}

//! Why a run cannot start or go on.

use nix::errno::Errno;
use std::io;

/// Why a run cannot start or go on. Each message gives the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The kernel would not execute the program.
    #[error("cannot execute the program: {0}")]
    Exec(io::Error),
    /// The host does not allow tracing.
    #[error(
        "this host refuses ptrace ({0}). In a container, add --cap-add=SYS_PTRACE; otherwise set \
         kernel.yama.ptrace_scope to 1 or 0, and do not run rgrind under a debugger or strace -f"
    )]
    PtraceRefused(io::Error),
    /// The host refused something else that a run needs.
    #[error("cannot {0}: {1}. Check the limits (ulimit -a), and that /proc is mounted and the program readable")]
    Host(&'static str, io::Error),
    /// The memory shared with the program holds something that translated code never writes.
    #[error(
        "the program has overwritten the memory it shares with rgrind ({0}). Look for a wild pointer, or use \
         --engine=step, which shares none"
    )]
    Overwritten(&'static str),
    /// The tracer got `SIGTERM` while it waited in vain for a thread to stop.
    #[error("ended by SIGTERM while the program was stuck in the kernel. Look for a file system or device that hangs")]
    Stalled,
    /// An observer or the session failed.
    #[error("{0}")]
    Observer(events::Failure),
}

/// Why work on a thread ends early.
#[derive(Debug)]
pub(crate) enum Halt {
    /// The thread is ending, and with it, its process.
    Gone,
    Failed(Error),
}

pub(crate) type Result<T> = std::result::Result<T, Halt>;

impl From<Errno> for Halt {
    fn from(errno: Errno) -> Self {
        match errno {
            Errno::ESRCH => Self::Gone,
            _ => Error::Host("control the program", errno.into()).into(),
        }
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<events::Failure> for Halt {
    fn from(failure: events::Failure) -> Self {
        Error::Observer(failure).into()
    }
}

//! Why a run cannot start or go on.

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
    /// An observer or the session failed.
    #[error("{0}")]
    Observer(events::Failure),
}

//! The few calls on rgrind's own process that have no safe wrapper.

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::{FromRawFd, RawFd};

/// A close-on-exec copy of a descriptor that the user has opened for writing.
pub fn duplicate_writable(descriptor: RawFd) -> io::Result<File> {
    // SAFETY: the call touches no memory, and fails if the descriptor is not open.
    let copy = nix::errno::Errno::result(unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3) })?;
    // SAFETY: the copy is new, so nothing else owns it.
    let file = unsafe { File::from_raw_fd(copy) };
    let mode = OFlag::from_bits_retain(fcntl(&file, FcntlArg::F_GETFL)?) & OFlag::O_ACCMODE;
    if mode == OFlag::O_RDONLY { Err(io::ErrorKind::PermissionDenied.into()) } else { Ok(file) }
}

/// Makes a write beyond `ulimit -f` fail instead of killing rgrind. A handler, unlike ignoring, is not inherited.
pub fn survive_file_size_limit() {
    extern "C" fn do_nothing(_: c_int) {}
    // SAFETY: the handler does nothing, and ignoring is restored if it was in force.
    unsafe {
        if libc::signal(libc::SIGXFSZ, do_nothing as *const () as libc::sighandler_t) == libc::SIG_IGN {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        }
    }
}

/// Ends rgrind by `signal`, without a core dump of its own.
pub fn die_by(signal: c_int) -> ! {
    let _ = nix::sys::prctl::set_dumpable(false);
    // SAFETY: the default disposition runs no code of ours, and the set is initialised before it is read.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        let mut only = std::mem::zeroed();
        libc::sigemptyset(&mut only);
        libc::sigaddset(&mut only, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &only, std::ptr::null_mut());
        libc::raise(signal);
    }
    // The first process of a container cannot kill itself; shells report a signal in this way.
    std::process::exit(128 + signal)
}

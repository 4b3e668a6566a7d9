//! Lets root look at a process that has changed its user, even without `CAP_SYS_PTRACE`, as in a Docker container.
//!
//! The kernel then shows a process's entries in `/proc` only to a caller whose file-system ids equal all of the
//! process's ids, and who has all of its capabilities.

use super::{Tid, procfs};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{Gid, Uid, geteuid, setfsgid, setfsuid};
use std::io;

/// Does `work`, and if the kernel refuses, does it again as the user of `thread`.
pub(super) fn as_owner<T>(thread: Tid, work: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match work() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied && geteuid().is_root() => {
            let _ids = BorrowedIds::of(thread).ok_or(error)?;
            work()
        }
        outcome => outcome,
    }
}

/// While one exists, the calling thread has another's file-system ids. It holds what the change resets.
struct BorrowedIds {
    user: Uid,
    group: Gid,
    death_signal: Option<Signal>,
}

impl BorrowedIds {
    fn of(thread: Tid) -> Option<Self> {
        let ([_, user, _], [_, group, _]) = procfs::credentials(thread)?;
        let death_signal = prctl::get_pdeathsig().ok()?;
        let (group, user) = (setfsgid(Gid::from_raw(group)), setfsuid(Uid::from_raw(user)));
        raise_capabilities();
        Some(Self { user, group, death_signal })
    }
}

impl Drop for BorrowedIds {
    fn drop(&mut self) {
        setfsuid(self.user);
        setfsgid(self.group);
        let _ = (prctl::set_pdeathsig(self.death_signal), prctl::set_dumpable(true));
    }
}

/// Makes all permitted capabilities effective. Leaving file-system id 0 has dropped some.
fn raise_capabilities() {
    const VERSION_3: u32 = 0x2008_0522;
    // The version and the thread; then the effective, permitted and inheritable sets, in two halves.
    let (mut header, mut sets) = ([VERSION_3, 0], [[0u32; 3]; 2]);
    // SAFETY: both pointers are to live arrays of the sizes that this version of the call uses.
    if unsafe { libc::syscall(libc::SYS_capget, &raw mut header, &raw mut sets) } == 0 {
        sets.iter_mut().for_each(|half| half[0] = half[1]);
        // SAFETY: as above.
        unsafe { libc::syscall(libc::SYS_capset, &raw mut header, &raw const sets) };
    }
}

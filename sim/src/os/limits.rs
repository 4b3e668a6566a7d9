//! The limits on open descriptors.

use super::Tid;
use std::ptr;

/// While one exists, a process may open one descriptor more than its limit says, as far as the tracer can allow it.
pub(crate) struct SpareDescriptor {
    process: Tid,
    original: libc::rlimit,
}

impl SpareDescriptor {
    pub(crate) fn lend(process: Tid) -> Option<Self> {
        let original = descriptor_limit(process, None)?;
        let raised = original.rlim_cur.saturating_add(1);
        descriptor_limit(process, Some(libc::rlimit { rlim_cur: raised, rlim_max: original.rlim_max.max(raised) }))?;
        Some(Self { process, original })
    }
}

impl Drop for SpareDescriptor {
    fn drop(&mut self) {
        descriptor_limit(self.process, Some(self.original));
    }
}

/// While one exists, the tracer may open as many descriptors as its hard limit allows. It keeps one for each process.
pub(crate) struct AllDescriptors(libc::rlimit);

impl AllDescriptors {
    pub(crate) fn take() -> Option<Self> {
        let original = descriptor_limit(Tid::this(), None)?;
        descriptor_limit(Tid::this(), Some(libc::rlimit { rlim_cur: original.rlim_max, ..original })).map(Self)
    }
}

impl Drop for AllDescriptors {
    fn drop(&mut self) {
        descriptor_limit(Tid::this(), Some(self.0));
    }
}

/// Returns the limit as it was.
fn descriptor_limit(process: Tid, new: Option<libc::rlimit>) -> Option<libc::rlimit> {
    let (mut old, new) = (libc::rlimit { rlim_cur: 0, rlim_max: 0 }, new.as_ref().map_or(ptr::null(), ptr::from_ref));
    // SAFETY: `new` is null or points to a live `rlimit`, as `old` does.
    (unsafe { libc::prlimit(process.as_raw(), libc::RLIMIT_NOFILE, new, &raw mut old) } == 0).then_some(old)
}

//! Tells whether a path leads into `/proc`, `/sys` or `/dev`, and where.

use super::table::Entry;
use crate::caller::Caller;
use crate::descriptors::{Descriptor, Descriptors};
use crate::ids::Ids;
use crate::os::registers::Call;
use crate::os::{Tid, procfs};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

/// The path argument of a call.
pub(super) struct PathArgument {
    /// The descriptor that a relative path starts from. An empty path means the descriptor itself.
    pub(super) folder: i32,
    pub(super) path: PathBuf,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Location {
    /// In the folder of a process under `/proc`, or of one of its threads.
    Process { process: Tid, thread: Option<Tid>, name: String },
    /// Elsewhere under `/proc`, `/sys` or `/dev`, as an absolute path with no `.` or `..`.
    System(String),
}

impl PathArgument {
    /// For a call that has no path, its first argument is taken as a descriptor.
    pub(super) fn of(caller: &Caller, call: Call) -> Option<Self> {
        let Some(index) = Entry::of(call.number).path else {
            return Some(Self { folder: call.int(0), path: PathBuf::new() });
        };
        let folder = if index == 0 { libc::AT_FDCWD } else { call.int(index - 1) };
        let bytes = call.pointer(index).map_or(Some(Vec::new()), |address| caller.memory().path(address))?;
        Some(Self { folder, path: OsString::from_vec(bytes).into() })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.path.as_os_str().is_empty()
    }

    /// The absolute path, with links in the folder's own path followed, but no others.
    pub(super) fn absolute(&self, thread: Tid, descriptors: &Descriptors) -> Option<PathBuf> {
        let mut path = match descriptors.get(self.folder) {
            _ if self.path.is_absolute() => PathBuf::new(),
            Some(Descriptor::Fixed(folder)) => folder.into(),
            _ => procfs::folder(thread, self.folder).read_link().ok()?,
        };
        for component in self.path.components() {
            match component {
                Component::ParentDir => drop(path.pop()),
                Component::CurDir => {}
                _ => path.push(component),
            }
        }
        Some(path)
    }

    pub(super) fn locate(&self, caller: &Caller, descriptors: &Descriptors, ids: &Ids) -> Option<Location> {
        let path = self.absolute(caller.tid(), descriptors)?;
        let path = path.to_str().filter(|_| ["/proc", "/sys", "/dev"].iter().any(|root| path.starts_with(root)))?;
        let id = |name: &str| name.parse().ok().map(|id| ids.resolve(caller.tid(), id));
        let parts: Vec<_> = path.strip_prefix("/proc/").unwrap_or_default().split('/').collect();
        let (process, mut thread) = match (parts[0], id(parts[0])) {
            ("self", _) => (caller.process, None),
            ("thread-self", _) => (caller.process, Some(caller.tid())),
            (_, Some(process)) => (process, None),
            _ => return Some(Location::System(path.to_owned())),
        };
        let mut rest = &parts[1..];
        if let ["task", number, inner @ ..] = rest {
            (thread, rest) = (id(number), inner);
        }
        Some(Location::Process { process, thread, name: rest.join("/") })
    }

    pub(super) fn entry(&self, thread: Tid) -> procfs::Entry {
        if self.is_empty() {
            procfs::folder(thread, self.folder)
        } else {
            procfs::resolve(thread, self.folder, &self.path)
        }
    }
}

/// A path with each part that is a number changed.
pub(super) fn with_numbers(path: &Path, change: impl Fn(i32) -> i32) -> PathBuf {
    let part = |part: Component| match part.as_os_str().to_str().and_then(|text| text.parse().ok()) {
        Some(number) if change(number) != number => change(number).to_string().into(),
        _ => part.as_os_str().to_owned(),
    };
    path.components().map(part).collect()
}

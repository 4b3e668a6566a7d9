//! What `/proc` says of traced threads.

use super::Tid;
use super::credentials::as_owner;
use super::signal::{Signal, SignalSet};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// An entry in a thread's folder, or a path through one.
pub(crate) struct Entry {
    thread: Tid,
    path: PathBuf,
}

pub(crate) fn path(thread: Tid, name: &str) -> Entry {
    Entry { thread, path: format!("/proc/{thread}/{name}").into() }
}

pub(crate) fn descriptor(thread: Tid, fd: i32) -> Entry {
    Entry { thread, path: format!("/proc/{thread}/fd/{fd}").into() }
}

/// The folder that the first argument of a call such as `openat` names.
pub(crate) fn folder(thread: Tid, fd: i32) -> Entry {
    if fd == libc::AT_FDCWD { path(thread, "cwd") } else { descriptor(thread, fd) }
}

/// What `name` means to a thread, starting from the folder `fd`.
pub(crate) fn resolve(thread: Tid, fd: i32, name: &Path) -> Entry {
    let start = if name.is_absolute() { path(thread, "root") } else { folder(thread, fd) };
    Entry { thread, path: start.path.join(name.strip_prefix("/").unwrap_or(name)) }
}

impl Entry {
    pub(crate) fn metadata(&self) -> io::Result<Metadata> {
        as_owner(self.thread, || self.path.metadata())
    }

    pub(crate) fn symlink_metadata(&self) -> io::Result<Metadata> {
        as_owner(self.thread, || self.path.symlink_metadata())
    }

    pub(crate) fn read_link(&self) -> io::Result<PathBuf> {
        as_owner(self.thread, || self.path.read_link())
    }

    pub(crate) fn read(&self) -> io::Result<Vec<u8>> {
        as_owner(self.thread, || read(&self.path))
    }

    /// The contents, or nothing if they cannot be read.
    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.read().unwrap_or_default()).into_owned()
    }

    pub(crate) fn open(&self) -> io::Result<File> {
        as_owner(self.thread, || File::open(&self.path))
    }

    pub(crate) fn open_for_writing(&self) -> io::Result<File> {
        as_owner(self.thread, || File::options().read(true).write(true).open(&self.path))
    }

    /// The names in a folder that are numbers, in order.
    pub(crate) fn numbers(&self) -> Vec<i32> {
        let list = || Ok(fs::read_dir(&self.path)?.flatten().map(|entry| entry.file_name()).collect::<Vec<_>>());
        let names = as_owner(self.thread, list).unwrap_or_default();
        let mut numbers: Vec<_> = names.iter().filter_map(|name| name.to_str()?.parse().ok()).collect();
        numbers.sort();
        numbers
    }
}

/// These files claim to be empty, so `fs::read` would take them in many small pieces.
fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    File::open(path)?.take(u64::MAX).read_to_end(&mut bytes).map(|_| bytes)
}

/// The text of `status`: a key and a value on each line.
struct Status(String);

impl Status {
    fn of(thread: Tid) -> Self {
        Self(String::from_utf8_lossy(&read(path(thread, "status").path).unwrap_or_default()).into_owned())
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).map(str::trim)
    }

    fn numbers(&self, key: &str) -> Vec<u32> {
        self.get(key).unwrap_or_default().split_whitespace().filter_map(|word| word.parse().ok()).collect()
    }
}

/// A field of `stat`, counted from the state, which follows a name that may hold anything.
fn stat_field(thread: Tid, index: usize) -> Option<String> {
    let stat = read(format!("/proc/{thread}/task/{thread}/stat")).ok()?;
    let fields = &stat[stat.iter().rposition(|&byte| byte == b')')? + 1..];
    String::from_utf8_lossy(fields).split_whitespace().nth(index).map(str::to_owned)
}

pub(crate) fn is_dead(thread: Tid) -> bool {
    stat_field(thread, 0).is_none_or(|state| state == "Z" || state == "X")
}

/// Whether it is in a sleep that a signal would end.
pub(crate) fn is_asleep(thread: Tid) -> bool {
    stat_field(thread, 0).is_some_and(|state| state == "S")
}

/// Whether it has begun to end, or has ended.
pub(crate) fn is_exiting(thread: Tid) -> bool {
    const EXITING_OR_SIGNALLED: u32 = 0x4 | 0x400;
    stat_field(thread, 6)
        .and_then(|flags| flags.parse().ok())
        .is_none_or(|flags: u32| flags & EXITING_OR_SIGNALLED != 0)
}

pub(crate) fn parent(process: Tid) -> Option<Tid> {
    stat_field(process, 1)?.parse().ok().map(Tid::from_raw)
}

/// The union of the signal sets under these keys of `status`.
pub(crate) fn signals(thread: Tid, keys: &[&str]) -> SignalSet {
    let status = Status::of(thread);
    let sets = keys.iter().filter_map(|key| u64::from_str_radix(status.get(key)?, 16).ok());
    SignalSet(sets.fold(0, |union, set| union | set))
}

/// The real, effective and saved ids of its user, and those of its group.
pub(crate) fn credentials(thread: Tid) -> Option<([u32; 3], [u32; 3])> {
    let status = Status::of(thread);
    Some((*status.numbers("Uid").first_chunk()?, *status.numbers("Gid").first_chunk()?))
}

/// Its ids in the PID namespaces below the tracer's, from the outside in.
pub(crate) fn inner_ids(thread: Tid) -> Vec<i32> {
    Status::of(thread).numbers("NSpid").into_iter().skip(1).map(|id| id as i32).collect()
}

/// Whether it has been killed, and is on its way out.
pub(crate) fn is_dying(thread: Tid) -> bool {
    is_dead(thread) || signals(thread, &["SigPnd", "ShdPnd"]).contains(Signal::KILL)
}

/// Whether a thread in a group stop has been left there, by a `SIGCONT` that was not for it.
pub(crate) fn stays_stopped(thread: Tid) -> bool {
    !signals(thread, &["SigPnd", "ShdPnd"]).contains(Signal::CONT)
}

pub(crate) fn is_traced_by_us(thread: Tid) -> bool {
    Status::of(thread).numbers("TracerPid") == [nix::unistd::gettid().as_raw() as u32]
}

/// The threads of a process, by id.
pub(crate) fn threads(process: Tid) -> Vec<Tid> {
    path(process, "task").numbers().into_iter().map(Tid::from_raw).collect()
}

/// The real time that a thread has run for, where the kernel keeps count.
pub(crate) fn cpu_time(thread: Tid) -> Duration {
    let statistics = fs::read_to_string(format!("/proc/{thread}/task/{thread}/schedstat")).unwrap_or_default();
    Duration::from_nanos(statistics.split(' ').next().and_then(|nanos| nanos.parse().ok()).unwrap_or(0))
}

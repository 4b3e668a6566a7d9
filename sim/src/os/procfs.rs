//! What `/proc` says of traced threads.

use super::Tid;
use super::signal::{Signal, SignalSet};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

pub(crate) fn path(thread: Tid, name: &str) -> PathBuf {
    format!("/proc/{thread}/{name}").into()
}

pub(crate) fn descriptor(thread: Tid, fd: i32) -> PathBuf {
    format!("/proc/{thread}/fd/{fd}").into()
}

/// A field of `stat`, counted from the state, which follows a name that may hold anything.
fn stat_field(thread: Tid, index: usize) -> Option<String> {
    let stat = fs::read(format!("/proc/{thread}/task/{thread}/stat")).ok()?;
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

pub(crate) fn parent(process: Tid) -> Option<Tid> {
    stat_field(process, 1)?.parse().ok().map(Tid::from_raw)
}

/// The union of the signal sets under these keys of `status`.
pub(crate) fn signals(thread: Tid, keys: &[&str]) -> SignalSet {
    let status = fs::read(path(thread, "status")).unwrap_or_default();
    let set = |line: &str| {
        let (key, value) = line.split_once(':')?;
        u64::from_str_radix(value.trim(), 16).ok().filter(|_| keys.contains(&key))
    };
    SignalSet(String::from_utf8_lossy(&status).lines().filter_map(set).fold(0, |union, set| union | set))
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
    let status = fs::read(path(thread, "status")).unwrap_or_default();
    String::from_utf8_lossy(&status).contains(&format!("\nTracerPid:\t{}\n", nix::unistd::gettid()))
}

/// The threads of a process, by id.
pub(crate) fn threads(process: Tid) -> Vec<Tid> {
    let entries = fs::read_dir(path(process, "task")).into_iter().flatten().flatten();
    let mut threads: Vec<_> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Tid::from_raw)).collect();
    threads.sort();
    threads
}

/// The real time that a thread has run for, where the kernel keeps count.
pub(crate) fn cpu_time(thread: Tid) -> Duration {
    let statistics = fs::read_to_string(format!("/proc/{thread}/task/{thread}/schedstat")).unwrap_or_default();
    Duration::from_nanos(statistics.split(' ').next().and_then(|nanos| nanos.parse().ok()).unwrap_or(0))
}

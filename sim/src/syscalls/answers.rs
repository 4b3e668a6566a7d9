//! Describes what a system call has told the program, so that two runs can be compared.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::location::PathArgument;
use super::status::FileStatus;
use super::table::{Entry, Treatment};
use super::{folders, transfers};
use crate::Value;
use crate::caller::Caller;
use crate::os::memory::Memory;
use crate::os::registers::Call;
use events::GuestAddr;
use libc::*;
use std::hash::{DefaultHasher, Hash, Hasher};

type Fields = Vec<(&'static str, Value)>;

/// The file or descriptor that a call is about.
pub(super) fn subject(caller: &Caller, call: Call) -> String {
    let entry = Entry::of(call.number);
    let has_descriptor = entry.heeds_mark || entry.treatment == Treatment::Transfer;
    let is_about_file =
        entry.path.is_some() || has_descriptor || [SYS_lseek, SYS_ioctl, SYS_fstatfs].contains(&call.number);
    match PathArgument::of(caller, call).filter(|_| is_about_file) {
        None => String::new(),
        Some(argument) if !argument.is_empty() => argument.path.display().to_string(),
        Some(argument) => match argument.entry(caller.tid()).read_link() {
            Ok(file) => format!("descriptor {} ({})", argument.folder, file.display()),
            Err(_) => format!("descriptor {}", argument.folder),
        },
    }
}

/// The parts of the answer, the most telling first.
pub(super) fn fields(caller: &Caller, call: Call, result: i64) -> Fields {
    let memory = &caller.memory();
    let bytes = |name, index, length: u64| vec![(name, hash_of(memory, [(call.address(index), length)]))];
    let word = |index| memory.word(call.address(index)).unwrap_or_default() as i64;
    let mut fields = match call.number {
        _ if result < 0 => Vec::new(),
        // The C library takes these for itself at the start, and no count follows from them.
        SYS_clone if call.int(0) & CLONE_THREAD != 0 => return Vec::new(),
        SYS_getrandom if (call.args[1], call.args[2] as u32) == (8, GRND_NONBLOCK) => return Vec::new(),

        SYS_read | SYS_readv | SYS_pread64 | SYS_preadv | SYS_preadv2 | SYS_recvfrom | SYS_recvmsg => {
            let mut left = result as u64;
            let filled = transfers::buffers(memory, call).into_iter().map(|(address, length)| {
                let taken = length.min(left);
                left -= taken;
                (address, taken)
            });
            vec![("content", hash_of(memory, filled))]
        }
        SYS_getdents64 => folder(&memory.bytes(call.address(1), result as usize).unwrap_or_default()),
        SYS_getpid | SYS_gettid | SYS_getppid | SYS_getpgrp | SYS_getpgid | SYS_getsid | SYS_clone | SYS_fork
        | SYS_vfork => return vec![("id", Value::Number(result))],
        SYS_getrandom => bytes("random value", 0, result as u64),
        SYS_getcwd => bytes("path", 0, result as u64),
        SYS_readlink => bytes("target", 1, result as u64),
        SYS_readlinkat => bytes("target", 2, result as u64),
        SYS_clock_gettime => bytes("time", 1, 16),
        SYS_gettimeofday => bytes("time", 0, 16),
        SYS_time => return vec![("time", Value::Number(result))],
        SYS_adjtimex => bytes("time", 0, size_of::<timex>() as u64),
        SYS_times => bytes("CPU time", 0, size_of::<tms>() as u64),
        SYS_getrusage => bytes("resource usage", 1, size_of::<rusage>() as u64),
        SYS_sysinfo => bytes("memory size or load", 0, size_of::<sysinfo>() as u64),
        SYS_uname => bytes("host name or version", 0, size_of::<utsname>() as u64),
        SYS_statfs | SYS_fstatfs => bytes("amount of free space", 1, 7 * 8),
        SYS_getsockname | SYS_getpeername => bytes("address", 1, (word(2) as u32).min(128).into()),
        SYS_poll | SYS_ppoll => bytes("set of ready descriptors", 0, call.args[1].saturating_mul(8)),
        SYS_epoll_wait | SYS_epoll_pwait | SYS_epoll_pwait2 => bytes("set of ready descriptors", 1, result as u64 * 12),
        SYS_wait4 if result > 0 => bytes("exit status", 1, 4),
        _ => FileStatus::read(memory, call).map(|status| file(&status, is_standard(caller, call))).unwrap_or_default(),
    };
    fields.insert(0, ("result", Value::Number(result)));
    fields
}

fn is_standard(caller: &Caller, call: Call) -> bool {
    PathArgument::of(caller, call)
        .is_some_and(|it| it.is_empty() && [STDOUT_FILENO, STDERR_FILENO].contains(&it.folder))
}

/// The time of access is left out: the first run changes it, and programs do not act on it. So is all but the kind of
/// the standard output, which each run adds to.
fn file(status: &FileStatus, is_output: bool) -> Fields {
    let number = |name, value: u64| (name, Value::Number(value as i64));
    let mut fields = vec![
        number("type or permission", status.mode.into()),
        number("size", status.size),
        ("modification time", hash(status.times[1])),
        number("inode number", status.id.inode),
        number("device number", status.id.device),
        ("change time", hash(status.times[2])),
        ("owner", hash(status.owner)),
        number("link count", status.links),
        number("block count", status.blocks),
    ];
    fields.truncate(if is_output { 1 } else { usize::MAX });
    fields
}

fn folder(records: &[u8]) -> Fields {
    let names = folders::decode(records);
    let in_order: Vec<_> = names.iter().map(|name| &name.text).collect();
    let sorted: std::collections::BTreeSet<_> = in_order.iter().collect();
    let inodes: Vec<_> = names.iter().map(|name| name.inode).collect();
    vec![("set of names", hash(&sorted)), ("order of names", hash(&in_order)), ("inode number", hash(inodes))]
}

fn hash_of(memory: &Memory, buffers: impl IntoIterator<Item = (GuestAddr, u64)>) -> Value {
    const PIECE: u64 = 1 << 20;
    let mut hasher = DefaultHasher::new();
    for (address, length) in buffers {
        let piece = |offset| memory.bytes(address + offset, (length - offset).min(PIECE) as usize);
        (0..length).step_by(PIECE as usize).map_while(piece).for_each(|bytes| hasher.write(&bytes));
    }
    Value::Hash(hasher.finish())
}

fn hash(value: impl Hash) -> Value {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    Value::Hash(hasher.finish())
}

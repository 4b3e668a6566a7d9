//! What a hermetic run changes in a system call before the kernel sees it, and in its answer.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::location::{Location, PathArgument, with_numbers};
use super::status::{FileStatus, fix_free_space};
use super::table::Entry;
use super::virtual_ids;
use crate::caller::Caller;
use crate::descriptors::{Descriptor, Descriptors};
use crate::files::Inodes;
use crate::ids::{Ids, View};
use crate::machine::{SYSTEM_NAMES, sysfs};
use crate::os::registers::Call;
use crate::space::FileId;
use events::{GuestAddr, GuestMemory};
use libc::*;
use schedule::Nanos;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(super) struct Hermetic<'a> {
    pub(super) caller: Caller<'a>,
    pub(super) descriptors: &'a Descriptors,
    pub(super) ids: &'a Ids,
    pub(super) inodes: &'a mut Inodes,
    pub(super) date: Nanos,
}

impl Hermetic<'_> {
    /// The call as the kernel has to get it.
    pub(super) fn question(&mut self, mut call: Call) -> Call {
        if let Some(view) = self.ids.view(self.caller.tid()) {
            call = virtual_ids::into_kernel(call, &self.caller, view);
            if let Some((index, path)) = Entry::of(call.number).path.zip(self.real_path(call, view)) {
                call = call
                    .with(index, self.caller.port.stage_argument(0, &[path.as_os_str().as_bytes(), &[0]].concat()).0);
            }
        }
        self.note_removal(call);
        call
    }

    /// The path with real ids, if it has virtual ones.
    fn real_path(&self, call: Call, view: View) -> Option<PathBuf> {
        Entry::of(call.number).path?;
        let argument = PathArgument::of(&self.caller, call)?;
        // The collector and `perf` look for this file by the real id, which also keeps parallel runs apart.
        let perf_map = argument.path.to_str()?.strip_prefix("/tmp/perf-").and_then(|rest| rest.strip_suffix(".map"));
        if let Some(id) = perf_map.and_then(|id| id.parse().ok()) {
            return Some(format!("/tmp/perf-{}.map", view.to_real(id)).into());
        }
        let real = with_numbers(&argument.path, |id| view.to_real(id));
        let is_in_proc =
            || argument.absolute(self.caller.tid(), self.descriptors).is_some_and(|it| it.starts_with("/proc"));
        (real != argument.path && is_in_proc()).then_some(real)
    }

    fn note_removal(&mut self, call: Call) {
        let victim = match call.number {
            SYS_unlink | SYS_rmdir | SYS_unlinkat => call,
            SYS_rename => Call::new(SYS_unlink, &call.args[1..2]),
            SYS_renameat => Call::new(SYS_unlinkat, &call.args[2..4]),
            SYS_renameat2 if call.args[4] as u32 == 0 => Call::new(SYS_unlinkat, &call.args[2..4]),
            _ => return,
        };
        let file =
            PathArgument::of(&self.caller, victim).and_then(|it| it.entry(self.caller.tid()).symlink_metadata().ok());
        self.inodes.removing = file.filter(|file| file.is_dir() || file.nlink() == 1).map(|file| FileId::of(&file));
    }

    /// Puts right what a call has written, and returns its result.
    pub(super) fn answer(&mut self, call: Call, result: i64) -> i64 {
        let (memory, view) = (self.caller.memory(), self.ids.view(self.caller.tid()));
        self.inodes.finish_removal(result == 0);
        match call.number {
            _ if (-4095..0).contains(&result) => return result,
            SYS_uname => {
                let names = SYSTEM_NAMES.map(|name| format!("{name:\0<65}"));
                memory.write(call.address(0), names.concat().as_bytes());
            }
            SYS_statfs | SYS_fstatfs => fix_free_space(&memory, call.address(1)),
            SYS_readlink => return self.link_text(call, call.address(1), call.int(2), result).unwrap_or(result),
            SYS_readlinkat => return self.link_text(call, call.address(2), call.int(3), result).unwrap_or(result),
            SYS_read if self.descriptors.get(call.int(0)) == Some(Descriptor::Signals) => {
                view.inspect(|&view| virtual_ids::in_signal_records(&memory, call.address(1), result as u64, view));
            }
            _ => {
                if let Some(mut status) = FileStatus::read(&memory, call).filter(|it| !sysfs::owns(it.id)) {
                    status.make_hermetic(self.inodes, self.date);
                    status.write(&memory, call);
                }
            }
        }
        view.map_or(result, |view| virtual_ids::out_of_kernel(call, result, &memory, view))
    }

    /// Rewrites the text of a link in `/proc` that holds an id or an inode number, and returns its length.
    fn link_text(&mut self, call: Call, buffer: GuestAddr, room: i32, length: i64) -> Option<i64> {
        let (memory, view) = (self.caller.memory(), self.ids.view(self.caller.tid())?);
        let argument = PathArgument::of(&self.caller, call)?;
        let Location::Process { process, name, .. } = argument.locate(&self.caller, self.descriptors, self.ids)? else {
            return None;
        };
        let old = String::from_utf8(memory.bytes(buffer, length as usize)?).ok()?;
        let new = match old.split_once(":[") {
            Some((kind @ ("pipe" | "socket"), _)) => {
                let file = crate::os::procfs::path(process, &name).metadata().ok()?;
                format!("{kind}:[{}]", self.inodes.translate(FileId::of(&file), true).inode).into()
            }
            _ if name.is_empty() || old.starts_with("/proc/") => {
                with_numbers(Path::new(&old), |id| view.member(id).unwrap_or(id))
            }
            _ => return None,
        };
        let new = &new.as_os_str().as_bytes()[..new.as_os_str().len().min(room as usize)];
        // Many programs zero the buffer and take it for a string.
        let padding = vec![0; old.len().saturating_sub(new.len())];
        memory.write(buffer, &[new, &padding].concat()).then_some(new.len() as i64)
    }
}

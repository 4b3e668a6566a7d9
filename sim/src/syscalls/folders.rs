//! Lists folders: the fixed machine's, and in a hermetic run all of them, in the order of their names.

use super::location::{Location, PathArgument};
use super::pending::{Plan, fail};
use crate::caller::Caller;
use crate::descriptors::{Descriptor, Descriptors};
use crate::error::Result;
use crate::files::{Files, Name};
use crate::ids::{Ids, View};
use crate::machine::sysfs::{self, Node};
use crate::os::procfs;
use crate::os::registers::Call;
use crate::port::Port;
use crate::space::FileId;
use events::GuestMemory;
use libc::*;
use std::os::unix::fs::MetadataExt;

/// The inode number, the next position and the length, with which each record begins.
const HEAD: usize = 18;

pub(super) struct Folders<'a> {
    pub(super) caller: Caller<'a>,
    pub(super) descriptors: &'a Descriptors,
    pub(super) ids: &'a Ids,
    pub(super) files: &'a mut Files,
    pub(super) hermetic: bool,
}

impl Folders<'_> {
    pub(super) fn plan(&mut self, call: Call) -> Result<Plan> {
        let (fd, mark) = (call.args[0], self.descriptors.get(call.int(0)));
        if !self.hermetic && !matches!(mark, Some(Descriptor::Fixed(_))) {
            return Ok(Plan::Pass);
        }
        let mut position = self.caller.call(Call::new(SYS_lseek, &[fd, 0, SEEK_CUR as u64]))?;
        if position == 0 {
            let names =
                if let Some(Descriptor::Fixed(path)) = mark { fixed_names(path) } else { self.host_names(call)? };
            match names {
                Ok(names) => position = self.files.listings.add(names) as i64,
                Err(errno) => return fail(errno),
            }
        }
        let Some(names) = self.files.listings.from(position as u64) else { return Ok(Plan::Pass) };
        let (mut records, mut next) = (Vec::new(), position as u64);
        for name in names {
            let record = encode(name, next + 1, call.number == SYS_getdents64);
            if records.len() + record.len() > call.args[2] as u32 as usize {
                break;
            }
            records.extend(record);
            next += 1;
        }
        if records.is_empty() && !names.is_empty() {
            return fail(EINVAL);
        } else if !records.is_empty() && !self.caller.memory().write(call.address(1), &records) {
            return fail(EFAULT);
        }
        let moved = self.caller.call(Call::new(SYS_lseek, &[fd, next, SEEK_SET as u64]))?;
        Ok(Plan::Return(if moved < 0 { moved } else { records.len() as i64 }))
    }

    /// All names that the kernel lists, sorted, or an error number.
    fn host_names(&mut self, call: Call) -> Result<std::result::Result<Vec<Name>, i32>> {
        let (buffer, mut names) = (self.caller.stage(&[]), Vec::new());
        loop {
            match self.caller.call(Call::new(SYS_getdents64, &[call.args[0], buffer.0, Port::STAGE_SIZE as u64]))? {
                0 => break,
                errno @ ..0 => return Ok(Err(-errno as i32)),
                length => {
                    names.extend(decode(&self.caller.memory().bytes(buffer, length as usize).unwrap_or_default()))
                }
            }
        }
        let location =
            PathArgument::of(&self.caller, call).and_then(|it| it.locate(&self.caller, self.descriptors, self.ids));
        let lists_ids = match location {
            Some(Location::System(path)) => path == "/proc",
            Some(Location::Process { name, .. }) => name == "task",
            None => false,
        };
        if let Some(view) = self.ids.view(self.caller.tid()).filter(|_| lists_ids) {
            names = names.into_iter().filter_map(|name| with_virtual_id(name, view)).collect();
        }
        names.sort_by(|a, b| (!is_dots(a), &a.text).cmp(&(!is_dots(b), &b.text)));
        let device = procfs::descriptor(self.caller.tid(), call.int(0)).metadata().map_or(0, |folder| folder.dev());
        for name in &mut names {
            name.inode = self.files.inodes.translate(FileId { device, inode: name.inode }, true).inode;
        }
        Ok(Ok(names))
    }
}

fn is_dots(name: &Name) -> bool {
    name.text == b"." || name.text == b".."
}

/// Processes outside the tree are left out.
fn with_virtual_id(name: Name, view: View) -> Option<Name> {
    match str::from_utf8(&name.text).ok().and_then(|text| text.parse().ok()) {
        Some(real) => view.member(real).map(|id| Name { text: id.to_string().into(), ..name }),
        None => Some(name),
    }
}

fn fixed_names(folder: &str) -> std::result::Result<Vec<Name>, i32> {
    let Some((_, Node::Folder(names))) = sysfs::find(folder) else { return Err(ENOTDIR) };
    let name = |text: &str| {
        let path = format!("{folder}/{text}");
        let kind = if matches!(sysfs::find(&path), Some((_, Node::File(_)))) { DT_REG } else { DT_DIR };
        Name { text: text.into(), inode: sysfs::id(&path).inode, kind }
    };
    Ok([".", ".."].into_iter().chain(names.iter().map(String::as_str)).map(name).collect())
}

/// The names in records of `getdents64`.
pub(super) fn decode(mut records: &[u8]) -> Vec<Name> {
    let mut names = Vec::new();
    while let Some((head, _)) = records.split_first_chunk::<HEAD>() {
        let length = usize::from(u16::from_le_bytes([head[16], head[17]])).max(HEAD + 1);
        let Some((record, rest)) = records.split_at_checked(length) else { break };
        let text = record[HEAD + 1..].iter().copied().take_while(|&byte| byte != 0).collect();
        names.push(Name { text, inode: u64::from_le_bytes(head.as_chunks().0[0]), kind: record[HEAD] });
        records = rest;
    }
    names
}

/// The older `getdents` has the kind at the end of a record, not before the name.
fn encode(name: &Name, next: u64, is_64: bool) -> Vec<u8> {
    let length = (HEAD + name.text.len() + 2).next_multiple_of(8);
    let mut record = [&name.inode.to_le_bytes()[..], &next.to_le_bytes(), &(length as u16).to_le_bytes()].concat();
    record.extend(is_64.then_some(name.kind).iter().chain(&name.text));
    record.resize(length, 0);
    if !is_64 {
        record[length - 1] = name.kind;
    }
    record
}

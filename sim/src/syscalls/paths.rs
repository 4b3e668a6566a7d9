//! Calls that ask about a path. The tracer answers for the fixed machine's files.
#![expect(non_upper_case_globals, reason = "the kernel's names")]

use super::location::{Location, PathArgument};
use super::pending::{Plan, fail, written};
use super::status::FileStatus;
use crate::caller::Caller;
use crate::descriptors::{Descriptor, Descriptors};
use crate::error::Result;
use crate::ids::Ids;
use crate::machine::Machine;
use crate::machine::sysfs::{self, Node};
use crate::os::registers::Call;
use libc::*;

pub(super) fn plan(
    call: Call,
    caller: &Caller,
    descriptors: &Descriptors,
    ids: &Ids,
    machine: &Machine,
) -> Result<Plan> {
    let argument = PathArgument::of(caller, call).filter(|argument| {
        machine.is_fixed()
            && (!argument.is_empty() || matches!(descriptors.get(argument.folder), Some(Descriptor::Fixed(_))))
    });
    let path = match argument.and_then(|argument| argument.locate(caller, descriptors, ids)) {
        Some(Location::System(path)) if sysfs::is_replaced(&path) => path,
        _ => return Ok(Plan::Pass),
    };
    let Some((path, node)) = sysfs::find(&path) else { return fail(ENOENT) };
    let is_folder = matches!(node, Node::Folder(_));
    match call.number {
        _ if FileStatus::is_asked_by(call) => {
            written(FileStatus::fixed(sysfs::id(path), is_folder, machine.date).write(&caller.memory(), call))
        }
        SYS_access | SYS_faccessat | SYS_faccessat2 => {
            let wanted = call.int(if call.number == SYS_access { 1 } else { 2 });
            if wanted & W_OK != 0 || wanted & X_OK != 0 && !is_folder { fail(EACCES) } else { Ok(Plan::Return(0)) }
        }
        SYS_readlink | SYS_readlinkat => fail(EINVAL),
        SYS_getxattr | SYS_lgetxattr => fail(ENODATA),
        SYS_listxattr | SYS_llistxattr => Ok(Plan::Return(0)),
        _ => Ok(Plan::Pass),
    }
}

//! Opening files: those that describe the machine or a process are replaced, and some others noted.

use super::blocking::KernelWait;
use super::descriptors::mark_for;
use super::location::{Location, PathArgument};
use super::pending::{Plan, fail};
use crate::caller::Caller;
use crate::descriptors::{Descriptor, Descriptors};
use crate::error::{Error, Result};
use crate::files::Files;
use crate::ids::Ids;
use crate::image::maps;
use crate::machine::process_files::{self, Subject};
use crate::machine::sysfs::{self, Node};
use crate::machine::{Machine, files};
use crate::monitor::{Effect, Monitor};
use crate::os::registers::Call;
use crate::os::{Tid, procfs};
use crate::space::{FileId, Space};
use crate::timeline::ThreadClock;
use crate::timers::ClockId;
use crate::{Hazard, HostHazard};
use libc::*;
use schedule::Random;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(super) struct Opener<'a, 'w> {
    pub(super) caller: Caller<'a>,
    pub(super) clock: ThreadClock<'a>,
    pub(super) descriptors: &'a mut Descriptors,
    pub(super) space: &'a Space,
    pub(super) random: &'a mut Random,
    pub(super) machine: &'a Machine,
    pub(super) ids: &'a Ids,
    pub(super) files: &'a mut Files,
    pub(super) monitor: &'a mut Monitor<'w>,
}

impl Opener<'_, '_> {
    pub(super) fn plan(&mut self, call: Call, is_lone: bool) -> Result<Plan> {
        let flags = self.flags(call);
        let reads = flags & (O_ACCMODE | O_PATH | O_DIRECTORY) == O_RDONLY;
        let location = PathArgument::of(&self.caller, call).filter(|path| !path.is_empty());
        let content = match location.and_then(|path| path.locate(&self.caller, self.descriptors, self.ids)) {
            Some(Location::System(path)) if self.machine.is_fixed() && sysfs::is_replaced(&path) => {
                return self.open_fixed(&path, flags);
            }
            Some(Location::System(path)) if reads => self.system_file(&path)?,
            Some(Location::Process { process, thread, name }) if reads => self.process_file(process, thread, &name)?,
            None if is_lone && flags & O_ACCMODE == O_RDONLY => return Ok(Plan::Pass),
            _ => None,
        };
        match content {
            Some(content) => self.open_copy(&content, flags).map(Plan::Return),
            None => Ok(Plan::Kernel(KernelWait::new(call))),
        }
    }

    /// Takes note of a file that the call has opened.
    pub(super) fn opened(&mut self, call: Call, fd: i32) {
        let link = procfs::descriptor(self.caller.tid(), fd);
        let Ok(file) = link.metadata() else { return };
        if let Some(mark) = mark_for(&file, self.machine, self.monitor) {
            self.descriptors.set(fd, Some(mark));
        } else if file.is_file() && self.flags(call) & O_ACCMODE != O_RDONLY {
            if link.read_link().is_ok_and(|path| path.starts_with("/proc") && path.ends_with("mem")) {
                self.monitor.effects.push_back(Effect::Rewritable(None));
            } else if self.files.rewritable.insert(FileId::of(&file)) {
                self.monitor.effects.push_back(Effect::Rewritable(Some(FileId::of(&file))));
            }
        }
    }

    fn flags(&self, call: Call) -> i32 {
        match call.number {
            libc::SYS_open => call.int(1),
            libc::SYS_creat => O_WRONLY,
            libc::SYS_openat => call.int(2),
            _ => self.caller.memory().word(call.address(2)).unwrap_or_default() as i32,
        }
    }

    fn system_file(&mut self, path: &str) -> Result<Option<Vec<u8>>> {
        if files::is_random(path) {
            self.monitor.note_secrets(self.machine);
            return Ok(self.machine.seeded_secrets.then(|| files::random_id(path, self.machine, self.random).into()));
        }
        let real = || procfs::resolve(self.caller.tid(), AT_FDCWD, Path::new(path)).read().ok();
        let content = files::substitute(self.machine, path, self.clock.now()?, real);
        if content.is_none() && files::shows_host_state(path) && !self.machine.hermetic {
            self.monitor.host_hazard(HostHazard::HostState);
        }
        Ok(content.map(String::into_bytes))
    }

    fn process_file(&mut self, process: Tid, thread: Option<Tid>, name: &str) -> Result<Option<Vec<u8>>> {
        let (is_own, view) = (process == self.caller.process, self.ids.view(self.caller.tid()));
        let (stack_pointer, even) = (self.caller.tracee.registers.sp(), self.machine.seeded_secrets);
        let inodes = self.machine.hermetic.then_some(&mut self.files.inodes);
        match name {
            "maps" if is_own => return Ok(Some(maps::render(self.space, stack_pointer, even, inodes))),
            "smaps" if is_own && self.machine.hermetic => {
                return Ok(Some(maps::with_sizes(&maps::render(self.space, stack_pointer, even, inodes))));
            }
            "auxv" if is_own => return Ok(Some(self.space.auxiliary_vector.to_vec())),
            // In no control group, a program has no reason to read the host's mounts in search of limits.
            "cgroup" if is_own && self.machine.is_fixed() => return Ok(Some(Vec::new())),
            _ => {}
        }
        let id = thread.unwrap_or(process);
        let is_member = self.clock.time.knows(ClockId::Thread(id)) || self.clock.time.knows(ClockId::Process(id));
        let real = procfs::path(process, &thread.map_or(name.to_owned(), |thread| format!("task/{thread}/{name}")));
        if let Some(view) = view.filter(|view| view.member(id.as_raw()).is_some()) {
            self.clock.sync()?;
            let cpu_time = self.clock.time.elapsed(thread.map_or(ClockId::Process(process), ClockId::Thread));
            let subject = Subject { machine: self.machine, view, is_running: id == self.caller.tid(), cpu_time };
            if let Some(text) = subject.fixed(name, || real.read().ok()) {
                return Ok(Some(text.into_bytes()));
            }
        }
        if !self.machine.hermetic && process_files::shows_id(name) {
            self.monitor.hazard(Hazard::ProcessId);
        } else if process_files::varies(name) {
            self.monitor.host_hazard(if self.machine.hermetic {
                HostHazard::KernelState
            } else {
                HostHazard::HostState
            });
        }
        let status = (name == "status" && is_member).then(|| real.text()).filter(|text| !text.is_empty());
        Ok(status.map(|real| process_files::untraced_status(self.machine, &real).into_bytes()))
    }

    fn open_fixed(&mut self, path: &str, flags: i32) -> Result<Plan> {
        let Some((path, node)) = sysfs::find(path) else { return fail(ENOENT) };
        let fd = match node {
            Node::File(_) if flags & O_DIRECTORY != 0 => return fail(ENOTDIR),
            Node::File(_) if flags & O_ACCMODE != O_RDONLY => return fail(EACCES),
            Node::File(text) => self.open_copy(text.as_bytes(), flags)?,
            // The nearest folder that the host has stands in. The tracer answers for what is in it.
            Node::Folder(_) => {
                let tid = self.caller.tid();
                let exists = |folder: &&Path| procfs::resolve(tid, AT_FDCWD, folder).metadata().is_ok();
                let stand_in = Path::new(path).ancestors().find(exists).unwrap_or(Path::new("/"));
                let name = self.caller.port.stage(&[stand_in.as_os_str().as_bytes(), &[0]].concat());
                self.caller.call(Call::new(SYS_open, &[name.0, (flags & !O_NOFOLLOW) as u64]))?
            }
        };
        if fd >= 0 {
            self.descriptors.set(fd as i32, Some(Descriptor::Fixed(path)));
        }
        Ok(Plan::Return(fd))
    }

    /// Gives the program a descriptor of a file in memory with this content.
    fn open_copy(&mut self, content: &[u8], flags: i32) -> Result<i64> {
        let flags = if flags & O_CLOEXEC != 0 { MFD_CLOEXEC } else { 0 };
        let fd = self.caller.call(Call::new(SYS_memfd_create, &[self.caller.stage(&[0]).0, flags.into()]))?;
        if fd < 0 {
            return Ok(fd);
        }
        let failed = |error| Error::Host("describe the fixed machine to the program", error);
        match procfs::descriptor(self.caller.tid(), fd as i32).open_for_writing() {
            Ok(mut file) => file.write_all(content).map_err(failed)?,
            // A process whose user ids differ from each other is closed to the tracer, and has to write it itself.
            Err(_) => {
                for (index, piece) in content.chunks(crate::port::Port::STAGE_SIZE).enumerate() {
                    let offset = (index * crate::port::Port::STAGE_SIZE) as u64;
                    let args = [fd as u64, self.caller.port.stage(piece).0, piece.len() as u64, offset];
                    self.caller
                        .tracee
                        .require("describe the fixed machine to the program", Call::new(SYS_pwrite64, &args))?;
                }
            }
        }
        Ok(fd)
    }
}

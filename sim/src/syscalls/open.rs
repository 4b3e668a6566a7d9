//! Opening files: those that describe the machine are replaced, and some others noted.

use super::{KernelWait, Outcome, fail};
use crate::error::{Error, Result};
use crate::image::maps;
use crate::machine::files::{self, Substitute};
use crate::os::procfs;
use crate::os::registers::Call;
use crate::process::Descriptor;
use crate::space::FileId;
use crate::world::{Effect, Guest};
use events::GuestAddr;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

struct Opening {
    folder: i32,
    path: GuestAddr,
    flags: i32,
}

impl Guest<'_, '_> {
    pub(super) fn open(&mut self, call: Call) -> Result<Outcome> {
        let opening = self.opening(call);
        let path = self.system_path(&opening);
        let reads = opening.flags & (libc::O_ACCMODE | libc::O_PATH | libc::O_DIRECTORY) == libc::O_RDONLY;
        let substitute = match path.as_deref().filter(|_| reads) {
            Some("/proc/self/maps") => Some(maps::render(
                &self.process.space.borrow(),
                self.thread.tracee.registers.sp(),
                self.world.machine.seeded_secrets,
            )),
            Some("/proc/self/status") => {
                let real = std::fs::read(procfs::path(self.process.id, "status")).unwrap_or_default();
                Some(files::status(&self.world.machine, &String::from_utf8_lossy(&real)).into_bytes())
            }
            Some(path) => match self.now().map(|now| files::substitute(&self.world.machine, path, now))? {
                Some(Substitute::Missing) => return fail(libc::ENOENT),
                Some(Substitute::Text(text)) => Some(text.into_bytes()),
                None => None,
            },
            None => None,
        };
        match substitute {
            Some(content) => self.open_substitute(&content, opening.flags),
            None if self.world.is_lone() && path.is_none() && opening.flags & libc::O_ACCMODE == libc::O_RDONLY => {
                self.unchanged()
            }
            None => self.start_wait(KernelWait::new(call), None),
        }
    }

    pub(super) fn opened(&mut self, call: Call, fd: i32) {
        let link = procfs::descriptor(self.tid(), fd);
        let Ok(file) = std::fs::metadata(&link) else { return };
        if is_random_device(&file) {
            self.world.note_secrets();
            if self.world.machine.seeded_secrets {
                self.process.traits.descriptors.insert(fd, Descriptor::Random);
            }
        } else if file.is_file() && self.opening(call).flags & libc::O_ACCMODE != libc::O_RDONLY {
            let id = FileId { device: file.dev(), inode: file.ino() };
            if std::fs::read_link(link).is_ok_and(|path| path.starts_with("/proc") && path.ends_with("mem")) {
                self.world.effects.push(Effect::Rewritable(None));
            } else if self.world.rewritable.insert(id) {
                self.world.effects.push(Effect::Rewritable(Some(id)));
            }
        }
    }

    /// Finds which descriptors of a program that has just started are still, or already, special.
    pub(crate) fn review_descriptors(&mut self) {
        let tid = self.tid();
        let file = |fd| std::fs::metadata(procfs::descriptor(tid, fd));
        self.process.traits.descriptors.retain(|&fd, _| file(fd).is_ok());
        if file(0).is_ok_and(|file| is_random_device(&file)) {
            self.opened(Call::new(libc::SYS_open, &[]), 0);
        }
    }

    fn opening(&self, call: Call) -> Opening {
        let (folder, path, flags) = match call.number {
            libc::SYS_open => (libc::AT_FDCWD, 0, call.int(1)),
            libc::SYS_creat => (libc::AT_FDCWD, 0, libc::O_WRONLY),
            libc::SYS_openat => (call.int(0), 1, call.int(2)),
            _ => (call.int(0), 1, self.memory().word(call.address(2)).unwrap_or_default() as i32),
        };
        Opening { folder, path: call.address(path), flags }
    }

    /// The normalised path, if it is under `/proc`, `/sys` or `/dev`. The process's own folder is `/proc/self`.
    fn system_path(&self, opening: &Opening) -> Option<String> {
        let given = self.memory().path(opening.path)?;
        let mut path = PathBuf::from(OsStr::from_bytes(&given));
        if path.is_relative() {
            let folder = match opening.folder {
                libc::AT_FDCWD => procfs::path(self.tid(), "cwd"),
                fd => procfs::descriptor(self.tid(), fd),
            };
            path = std::fs::read_link(folder).ok()?.join(path);
        }
        if !["/proc", "/sys", "/dev"].iter().any(|root| path.starts_with(root)) {
            return None;
        }
        let own = [self.process.id.to_string(), "self".into(), "thread-self".into()]
            .map(|name| Path::new("/proc").join(name));
        let path: PathBuf = match own.iter().find_map(|own| path.strip_prefix(own).ok()) {
            Some(rest) if rest.starts_with("task") && rest.ends_with("maps") => "/proc/self/maps".into(),
            Some(rest) => Path::new("/proc/self").join(rest),
            None => path.components().collect(),
        };
        path.into_os_string().into_string().ok()
    }

    fn open_substitute(&mut self, content: &[u8], flags: i32) -> Result<Outcome> {
        let flags = if flags & libc::O_CLOEXEC != 0 { libc::MFD_CLOEXEC } else { 0 };
        let fd = self.inject(Call::new(libc::SYS_memfd_create, &[self.stage(&[0]).0, flags.into()]))?;
        if fd >= 0 {
            let written = std::fs::write(procfs::descriptor(self.tid(), fd as i32), content);
            written.map_err(|error| Error::Host("describe the fixed machine to the program", error))?;
        }
        Ok(Outcome::Done(fd))
    }
}

fn is_random_device(file: &std::fs::Metadata) -> bool {
    file.file_type().is_char_device() && [libc::makedev(1, 8), libc::makedev(1, 9)].contains(&file.rdev())
}

//! Calls that map memory. The tracer chooses the addresses, and keeps its model, the engines and the observer in step.

use super::{Outcome, fail};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::image::layout;
use crate::os::registers::Call;
use crate::os::{PAGE, procfs};
use crate::space::{Content, FileId, MappedFile, Region, overlap, page_down, page_up, pages};
use crate::world::{Effect, Guest};
use events::{Backing, GuestAddr, Mapping};
use libc::*;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::rc::Rc;
use translate::Arena;

const PROTECTIONS: i32 = PROT_READ | PROT_WRITE | PROT_EXEC;

impl Guest<'_, '_> {
    pub(super) fn mmap(&mut self, mut call: Call) -> Result<Outcome> {
        let (wanted, protection, flags) = (pages(page_down(call.address(0)), call.args[1]), call.int(2), call.int(3));
        let (length, anonymous, shared) =
            (wanted.end - wanted.start, flags & MAP_ANONYMOUS != 0, flags & MAP_SHARED != 0);
        if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) != 0 {
            self.make_way(&wanted)?;
        } else if length > 0 {
            let may_be_code = protection & PROT_EXEC != 0 || !anonymous && !shared;
            let Some(place) = self.choose(wanted, flags, may_be_code) else { return fail(ENOMEM) };
            // Not a mere hint, which the kernel drops if it cannot pad a large mapping for alignment.
            call = call.with(0, place.0).with(3, (flags | MAP_FIXED_NOREPLACE) as u64);
        }
        let mut result = self.inject(call)?;
        if result == -i64::from(EEXIST) && call.int(3) != flags {
            // The kernel has a mapping of its own there, such as the ring of `io_setup`.
            result = self.inject(call.with(3, flags as u64))?;
        }
        if result >= 0 {
            let range = pages(GuestAddr(result as u64), length);
            let link = (!anonymous).then(|| procfs::descriptor(self.tid(), call.int(4)));
            let file = link
                .as_deref()
                .and_then(identify)
                .or_else(|| shared.then(|| self.shared_memory("/dev/zero (deleted)")));
            let is_writable =
                |link: &Path| link.symlink_metadata().is_ok_and(|link| link.permissions().mode() & S_IWUSR != 0);
            let rewritable = file.as_ref().is_some_and(|file| self.world.rewritable.contains(&file.id))
                || link.as_deref().is_some_and(is_writable);
            let content = file.map_or(Content::Anonymous, |file| Content::File(Rc::new(file), call.args[5]));
            let region = Region { end: range.end, protection: protection & PROTECTIONS, shared, rewritable, content };
            self.add_region(range.start, region, link.as_deref())?;
        }
        Ok(Outcome::Done(result))
    }

    fn choose(&self, hint: Range<GuestAddr>, flags: i32, may_be_code: bool) -> Option<GuestAddr> {
        const LOWEST: GuestAddr = GuestAddr(0x1_0000);
        let (space, length) = (self.process.space.borrow(), hint.end - hint.start);
        let alignment = if length.is_multiple_of(layout::HUGE_PAGE) { layout::HUGE_PAGE } else { PAGE };
        if hint.start >= LOWEST && hint.end <= layout::END && space.is_free(&hint) {
            Some(hint.start)
        } else if flags & MAP_32BIT != 0 {
            space.place(layout::LOW, length, alignment)
        } else {
            space.place_anywhere(length, alignment, may_be_code)
        }
    }

    /// Shared memory with no file is the same only in the processes that inherit it.
    fn shared_memory(&mut self, name: &str) -> MappedFile {
        self.world.shared_mappings += 1;
        MappedFile { id: FileId { device: 0, inode: self.world.shared_mappings }, path: name.into() }
    }

    pub(super) fn change_mappings(&mut self, call: Call) -> Result<Outcome> {
        let mut range = pages(call.address(0), call.args[1]);
        self.make_way(&range)?;
        let result = self.inject(call)?;
        if call.number == SYS_munmap {
            if result == 0 {
                self.remove_regions(range)?;
            }
        } else if result == 0 || result == -i64::from(ENOMEM) {
            // The change stops at the first gap.
            let mut regions = self.process.space.borrow().within(range.clone());
            if call.int(2) & PROT_GROWSDOWN != 0
                && regions.first().is_some_and(|(_, region)| region.content == Content::Stack)
            {
                range.start = layout::STACK_ZONE.start;
                regions = self.process.space.borrow().within(range.clone());
            }
            for (start, old) in regions {
                if start != std::mem::replace(&mut range.start, old.end) {
                    break;
                }
                self.protect(start, old, call.int(2) & PROTECTIONS)?;
            }
        }
        Ok(Outcome::Done(result))
    }

    fn protect(&mut self, start: GuestAddr, old: Region, protection: i32) -> Result<()> {
        let new = Region { protection, ..old.clone() };
        if new == old || !new.is_executable() && !old.is_executable() {
            self.process.space.borrow_mut().insert(start, new);
            return Ok(());
        }
        self.add_region(start, new, None)
    }

    pub(super) fn mremap(&mut self, call: Call) -> Result<Outcome> {
        let (old, length, flags) =
            (pages(call.address(0), call.args[1]), page_up(GuestAddr(call.args[2])).0, call.int(3));
        let Some((_, region)) = self.process.space.borrow().within(old.start..old.start + PAGE).pop() else {
            return self.inject(call).map(Outcome::Done);
        };
        let keeps_old = flags & MREMAP_DONTUNMAP != 0 || old.is_empty();
        let fits = !keeps_old
            && (old.start + length <= old.end || self.process.space.borrow().is_free(&(old.end..old.start + length)));
        let mut made = call;
        if flags & MREMAP_FIXED != 0 {
            self.make_way(&pages(call.address(4), length))?;
        } else if !fits && flags & MREMAP_MAYMOVE != 0 {
            let Some(place) = self.choose(pages(GuestAddr(0), length), 0, region.is_executable()) else {
                return fail(ENOMEM);
            };
            made = call.with(3, (flags | MREMAP_FIXED) as u64).with(4, place.0);
        }
        let result = self.inject(made)?;
        if result >= 0 {
            if !keeps_old {
                self.remove_regions(old)?;
            }
            let start = GuestAddr(result as u64);
            self.add_region(start, Region { end: start + length, ..region }, None)?;
        }
        Ok(Outcome::Done(result))
    }

    pub(super) fn madvise(&mut self, call: Call) -> Result<Outcome> {
        let range = pages(call.address(0), call.args[1]);
        self.make_way(&range)?;
        if self.has_code(&range) {
            self.code_changed(range);
        }
        self.unchanged()
    }

    /// The break is emulated, since the kernel's cannot be moved everywhere.
    pub(super) fn brk(&mut self, wanted: GuestAddr) -> Result<Outcome> {
        let heap = self.process.space.borrow().heap.clone();
        let (old, new) = (page_up(heap.end), page_up(wanted));
        let done = if wanted < heap.start || wanted > layout::END {
            false
        } else if new < old {
            self.inject(Call::new(SYS_munmap, &[new.0, old - new]))?;
            self.remove_regions(new..old).map(|()| true)?
        } else if new > old {
            let (protection, flags) = (PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE);
            let grow = Call::new(SYS_mmap, &[old.0, new - old, protection as u64, flags as u64, u64::MAX]);
            let grown = self.inject(grow)? == old.0 as i64;
            if grown {
                self.add_region(old, Region::private(new, protection, Content::Heap), None)?;
            }
            grown
        } else {
            true
        };
        let end = if done { wanted } else { heap.end };
        self.process.space.borrow_mut().heap.end = end;
        Ok(Outcome::Done(end.0 as i64))
    }

    pub(super) fn shmat(&mut self, mut call: Call) -> Result<Outcome> {
        const SIZE_OFFSET: u64 = std::mem::offset_of!(shmid_ds, shm_segsz) as u64;
        let status = self.stage(&[0; size_of::<shmid_ds>() / 8]);
        self.inject(Call::new(SYS_shmctl, &[call.args[0], IPC_STAT as u64, status.0]))?;
        let size = page_up(GuestAddr(self.memory().word(status + SIZE_OFFSET).unwrap_or(0))).0;
        if call.args[1] == 0 && size > 0 {
            call.args[1] = self.choose(pages(GuestAddr(0), size), 0, false).unwrap_or_default().0;
        }
        let result = self.inject(call)?;
        if result >= 0 {
            let (start, flags) = (GuestAddr(result as u64), call.int(2));
            let protection = PROT_READ
                | if flags & SHM_RDONLY == 0 { PROT_WRITE } else { 0 }
                | if flags & SHM_EXEC != 0 { PROT_EXEC } else { 0 };
            let file =
                MappedFile { id: FileId { device: 1, inode: call.args[0] }, path: "/SYSV00000000 (deleted)".into() };
            let content = Content::File(Rc::new(file), 0);
            self.add_region(
                start,
                Region { shared: true, ..Region::private(start + size, protection, content) },
                None,
            )?;
        }
        Ok(Outcome::Done(result))
    }

    pub(super) fn shmdt(&mut self, call: Call) -> Result<Outcome> {
        let result = self.inject(call)?;
        let end = self.process.space.borrow().find(call.address(0)).map(|(_, region)| region.end);
        if let Some(end) = end.filter(|_| result == 0) {
            self.remove_regions(call.address(0)..end)?;
        }
        Ok(Outcome::Done(result))
    }

    fn has_code(&self, range: &Range<GuestAddr>) -> bool {
        self.process.space.borrow().within(range.clone()).iter().any(|(_, region)| region.is_executable())
    }

    fn code_changed(&mut self, range: Range<GuestAddr>) {
        if Rc::strong_count(&self.process.space) > 1 {
            self.world.effects.push(Effect::SharedCodeChanged(self.process.id, range.clone()));
        }
        self.process.forget_code(range);
    }

    /// Prepares for a change to what is in `range`.
    fn vacate(&mut self, range: &Range<GuestAddr>, becomes_code: bool) -> Result<()> {
        if becomes_code || self.has_code(range) {
            self.code_changed(range.clone());
        }
        if self.process.observer.layout().arguments { self.sync() } else { Ok(()) }
    }

    fn remove_regions(&mut self, range: Range<GuestAddr>) -> Result<()> {
        self.vacate(&range, false)?;
        self.process.space.borrow_mut().remove(range.clone());
        self.process.drop_breakpoints(range.clone());
        self.process.observer.unmapped(range);
        Ok(())
    }

    fn add_region(&mut self, start: GuestAddr, region: Region, link: Option<&Path>) -> Result<()> {
        self.vacate(&(start..region.end), region.is_executable())?;
        self.announce(start, &region, link);
        self.process.space.borrow_mut().insert(start, region);
        Ok(())
    }

    /// Tells the observer of a region. `link` is a surer way to its file than the path.
    pub(crate) fn announce(&mut self, start: GuestAddr, region: &Region, link: Option<&Path>) {
        let (range, executable) = (start..region.end, region.is_executable());
        let backing = match &region.content {
            Content::Hidden => return,
            Content::Anonymous => Backing::Anonymous,
            Content::Heap => Backing::Heap,
            Content::Stack => Backing::Stack,
            Content::File(mapped, offset) => {
                let path = Some(link.unwrap_or(&mapped.path)).filter(|path| executable && path.is_file());
                Backing::File {
                    path: mapped.path.clone(),
                    file: path.and_then(|path| File::open(path).ok()),
                    offset: *offset,
                }
            }
        };
        self.process.observer.mapped(Mapping { range: range.clone(), executable, backing });
        if let Some(pattern) = self.world.config.fast_forward.as_ref().filter(|_| executable) {
            self.process.set_breakpoints(pattern, range);
        }
    }

    /// Moves the arena if the program wants its place.
    fn make_way(&mut self, wanted: &Range<GuestAddr>) -> Result<()> {
        let old = self.process.engine.port.arena.range();
        if !overlap(&old, wanted) {
            return Ok(());
        }
        self.sync()?;
        let breakpoints = self.process.engine.breakpoints.take();
        let zones = [layout::ARENAS.start..wanted.start.min(layout::ARENAS.end), wanted.end..layout::END];
        let arena = zones.into_iter().find_map(|zone| self.process.space.borrow_mut().reserve_arena(zone));
        let arena = arena.ok_or(Error::Host("find room for the code cache", std::io::ErrorKind::OutOfMemory.into()))?;
        let empty_text = self.stage(&[0]);
        let engine = Engine::create(&mut self.thread.tracee, arena, empty_text, breakpoints)?;
        self.process.engine = engine.with_sieve_of(&self.process.engine);
        self.process.space.borrow_mut().abandoned.push(Arena::at(old.start));
        self.unmap_abandoned_arenas()
    }

    pub(crate) fn unmap_abandoned_arenas(&mut self) -> Result<()> {
        let abandoned = std::mem::take(&mut self.process.space.borrow_mut().abandoned);
        for range in abandoned.into_iter().map(Arena::range) {
            self.inject(Call::new(SYS_munmap, &[range.start.0, range.end - range.start]))?;
            self.process.space.borrow_mut().remove(range);
        }
        Ok(())
    }
}

/// The file behind a descriptor's link in `/proc`.
fn identify(link: &Path) -> Option<MappedFile> {
    let file = link.metadata().ok()?;
    Some(MappedFile { id: FileId { device: file.dev(), inode: file.ino() }, path: link.read_link().ok()? })
}

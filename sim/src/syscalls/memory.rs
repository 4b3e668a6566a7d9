//! Calls that map memory. The tracer chooses the addresses, and keeps its model, the engines and the observer in step.

use super::pending::{Plan, fail};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::image::layout;
use crate::monitor::Effect;
use crate::os::registers::Call;
use crate::os::{PAGE, procfs};
use crate::process::Process;
use crate::remote;
use crate::space::{Content, FileId, MappedFile, Region, overlap, page_up, pages};
use crate::timeline::Timeline;
use crate::tracee::Tracee;
use events::{Backing, GuestAddr, Mapping};
use libc::*;
use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::ops::Range;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::rc::Rc;
use translate::Arena;

const PROTECTIONS: i32 = PROT_READ | PROT_WRITE | PROT_EXEC;

pub(crate) struct Mappings<'a> {
    pub(super) tracee: &'a mut Tracee,
    pub(super) process: &'a mut Process,
    pub(super) time: &'a mut Timeline,
    pub(super) files: &'a mut Files,
    pub(super) effects: &'a mut VecDeque<Effect>,
    pub(super) fast_forward: Option<&'a str>,
}

impl Mappings<'_> {
    #[expect(non_upper_case_globals, reason = "the kernel's names")]
    pub(super) fn plan(&mut self, call: Call) -> Result<Plan> {
        match call.number {
            SYS_mmap => self.mmap(call),
            SYS_mremap => self.mremap(call),
            SYS_madvise => self.madvise(call),
            SYS_brk => self.brk(call.address(0)),
            SYS_shmat => self.shmat(call),
            SYS_shmdt => self.shmdt(call),
            SYS_mlockall => super::locking::lock_all(call, self.tracee, &self.process.space.borrow()).map(Plan::Return),
            SYS_mseal => {
                self.process.space.borrow_mut().may_refuse_unmapping = true;
                Ok(Plan::Pass)
            }
            SYS_munmap if self.is_sure_to_unmap(call) => {
                self.remove_regions(pages(call.address(0), call.args[1])).map(|()| Plan::Pass)
            }
            _ => self.change_mappings(call),
        }
    }

    fn mmap(&mut self, given: Call) -> Result<Plan> {
        let (protection, flags, mut call) = (self.effective(given.int(2)), given.int(3), given);
        let (anonymous, shared, page) = (flags & MAP_ANONYMOUS != 0, flags & MAP_SHARED != 0, page_size(flags));
        let length = call.args[1].checked_next_multiple_of(page).unwrap_or(u64::MAX);
        let wanted = pages(GuestAddr(call.args[0] & !(page - 1)), length);
        self.process.space.borrow_mut().may_refuse_unmapping |= page > PAGE;
        if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) != 0 {
            self.make_way(&wanted)?;
        } else if length > 0 {
            let may_be_code = protection & PROT_EXEC != 0 || !anonymous && !shared;
            let Some(place) = self.choose(wanted, flags, may_be_code) else { return fail(ENOMEM) };
            // Not a mere hint, which the kernel drops if it cannot pad a large mapping for alignment.
            call = call.with(0, place.0).with(3, (flags | MAP_FIXED_NOREPLACE) as u64);
        }
        let link = (!anonymous).then(|| procfs::descriptor(self.tracee.tid, call.int(4)));
        let look_up = || link.as_ref().map_or((None, false), |link| (identify(link, shared), is_writable(link)));
        let (mut result, (file, is_writable)) = remote::call_while(self.tracee, call, look_up)?;
        if result == -i64::from(EEXIST) && call != given {
            // The kernel has a mapping of its own there, such as the ring of `io_setup`.
            result = remote::call(self.tracee, call.with(3, flags as u64))?;
        } else if result == -i64::from(EINVAL) && call != given {
            // The file takes no address but the kernel's choice, as an io_uring does.
            result = remote::call(self.tracee, given)?;
        }
        if result >= 0 {
            let range = pages(GuestAddr(result as u64), length);
            let file = file.or_else(|| shared.then(|| self.shared_memory("/dev/zero (deleted)")));
            let rewritable = is_writable || file.as_ref().is_some_and(|file| self.files.rewritable.contains(&file.id));
            let content =
                file.map_or(Content::Anonymous, |file| Content::File(Rc::new(file), range.start - call.args[5]));
            self.add_region(range, Region { protection, shared, rewritable, content }, link.as_ref())?;
        }
        Ok(Plan::Return(result))
    }

    /// The protection that memory gets when the program asks for this one.
    fn effective(&self, protection: i32) -> i32 {
        let implies = self.process.traits.read_implies_exec && protection & PROT_READ != 0;
        protection & PROTECTIONS | if implies { PROT_EXEC } else { 0 }
    }

    fn choose(&self, hint: Range<GuestAddr>, flags: i32, may_be_code: bool) -> Option<GuestAddr> {
        const LOWEST: GuestAddr = GuestAddr(0x1_0000);
        let (space, length) = (self.process.space.borrow(), hint.end - hint.start);
        let alignment =
            if length.is_multiple_of(layout::HUGE_PAGE) { layout::HUGE_PAGE } else { PAGE }.max(page_size(flags));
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
        self.files.shared_mappings += 1;
        MappedFile { id: FileId { device: 0, inode: self.files.shared_mappings }, path: name.into() }
    }

    /// Whether a `munmap` cannot fail, so that the tracer need not wait for it. Splitting a mapping in two could.
    fn is_sure_to_unmap(&self, call: Call) -> bool {
        let (space, range) = (self.process.space.borrow(), pages(call.address(0), call.args[1]));
        let is_plain = |(whole, region): (Range<GuestAddr>, &Region)| {
            range.end <= whole.end && region.content == Content::Anonymous && !region.is_executable()
        };
        let is_lowest = space.find(range.start - 1).is_none() && range.start.0.is_multiple_of(PAGE);
        !space.may_refuse_unmapping && !range.is_empty() && is_lowest && space.find(range.start).is_some_and(is_plain)
    }

    fn change_mappings(&mut self, call: Call) -> Result<Plan> {
        let mut range = pages(call.address(0), call.args[1]);
        self.make_way(&range)?;
        let result = remote::call(self.tracee, call)?;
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
            for (part, old) in regions {
                if part.start != std::mem::replace(&mut range.start, part.end) {
                    break;
                }
                self.protect(part, old, self.effective(call.int(2)))?;
            }
        }
        Ok(Plan::Return(result))
    }

    fn protect(&mut self, range: Range<GuestAddr>, old: Region, protection: i32) -> Result<()> {
        let new = Region { protection, ..old.clone() };
        if new == old || !new.is_executable() && !old.is_executable() {
            self.process.space.borrow_mut().insert(range, new);
            return Ok(());
        }
        self.add_region(range, new, None)
    }

    fn mremap(&mut self, call: Call) -> Result<Plan> {
        let (old, length, flags) =
            (pages(call.address(0), call.args[1]), page_up(GuestAddr(call.args[2])).0, call.int(3));
        let Some((_, region)) = self.process.space.borrow().within(old.start..old.start + PAGE).pop() else {
            return remote::call(self.tracee, call).map(Plan::Return);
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
        let result = remote::call(self.tracee, made)?;
        if result >= 0 {
            if !keeps_old {
                self.remove_regions(old.clone())?;
            }
            let start = GuestAddr(result as u64);
            self.add_region(start..start + length, region.moved(start - old.start), None)?;
        }
        Ok(Plan::Return(result))
    }

    fn madvise(&mut self, call: Call) -> Result<Plan> {
        let range = pages(call.address(0), call.args[1]);
        self.make_way(&range)?;
        if self.has_code(&range) {
            self.code_changed(range);
        }
        Ok(Plan::Pass)
    }

    /// The break is emulated, since the kernel's cannot be moved everywhere.
    fn brk(&mut self, wanted: GuestAddr) -> Result<Plan> {
        let heap = self.process.space.borrow().heap.clone();
        let (old, new) = (page_up(heap.end), page_up(wanted));
        let done = if wanted < heap.start || wanted > layout::END {
            false
        } else if new < old {
            remote::call(self.tracee, Call::new(SYS_munmap, &[new.0, old - new]))?;
            self.remove_regions(new..old).map(|()| true)?
        } else if new > old {
            let (protection, flags) = (PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE);
            let grow = Call::new(SYS_mmap, &[old.0, new - old, protection as u64, flags as u64, u64::MAX]);
            let grown = remote::call(self.tracee, grow)? == old.0 as i64;
            if grown {
                self.add_region(old..new, Region::private(self.effective(protection), Content::Heap), None)?;
            }
            grown
        } else {
            true
        };
        let end = if done { wanted } else { heap.end };
        self.process.space.borrow_mut().heap.end = end;
        Ok(Plan::Return(end.0 as i64))
    }

    fn shmat(&mut self, mut call: Call) -> Result<Plan> {
        const SIZE_OFFSET: u64 = std::mem::offset_of!(shmid_ds, shm_segsz) as u64;
        let status = self.process.engine.port.stage(&[0; size_of::<shmid_ds>()]);
        remote::call(self.tracee, Call::new(SYS_shmctl, &[call.args[0], IPC_STAT as u64, status.0]))?;
        let size = page_up(GuestAddr(self.tracee.memory().word(status + SIZE_OFFSET).unwrap_or(0))).0;
        if call.args[1] == 0 && size > 0 {
            call.args[1] = self.choose(pages(GuestAddr(0), size), 0, false).unwrap_or_default().0;
        }
        let result = remote::call(self.tracee, call)?;
        if result >= 0 {
            let (start, flags) = (GuestAddr(result as u64), call.int(2));
            let protection = PROT_READ
                | if flags & SHM_RDONLY == 0 { PROT_WRITE } else { 0 }
                | if flags & SHM_EXEC != 0 { PROT_EXEC } else { 0 };
            let file =
                MappedFile { id: FileId { device: 1, inode: call.args[0] }, path: "/SYSV00000000 (deleted)".into() };
            let region = Region::private(self.effective(protection), Content::File(Rc::new(file), start));
            self.add_region(start..start + size, Region { shared: true, ..region }, None)?;
        }
        Ok(Plan::Return(result))
    }

    fn shmdt(&mut self, call: Call) -> Result<Plan> {
        let result = remote::call(self.tracee, call)?;
        let end = self.process.space.borrow().find(call.address(0)).map(|(range, _)| range.end);
        if let Some(end) = end.filter(|_| result == 0) {
            self.remove_regions(call.address(0)..end)?;
        }
        Ok(Plan::Return(result))
    }

    fn has_code(&self, range: &Range<GuestAddr>) -> bool {
        self.process.space.borrow().within(range.clone()).iter().any(|(_, region)| region.is_executable())
    }

    fn code_changed(&mut self, range: Range<GuestAddr>) {
        if Rc::strong_count(&self.process.space) > 1 {
            self.effects.push_back(Effect::SharedCodeChanged(self.process.id, range.clone()));
        }
        self.process.forget_code(range);
    }

    /// Prepares for a change to what is in `range`.
    fn vacate(&mut self, range: &Range<GuestAddr>, becomes_code: bool) -> Result<()> {
        if becomes_code || self.has_code(range) {
            self.code_changed(range.clone());
        }
        if self.process.observer.watches_mappings() {
            self.process.clock(self.tracee.tid, self.time).sync()
        } else {
            Ok(())
        }
    }

    fn remove_regions(&mut self, range: Range<GuestAddr>) -> Result<()> {
        self.vacate(&range, false)?;
        self.process.space.borrow_mut().remove(range.clone());
        self.process.drop_breakpoints(range.clone());
        self.process.observer.unmapped(range);
        Ok(())
    }

    fn add_region(&mut self, range: Range<GuestAddr>, region: Region, link: Option<&procfs::Entry>) -> Result<()> {
        self.vacate(&range, region.is_executable())?;
        if let Some(file) = self.announce(range.clone(), &region, link).filter(|_| link.is_some()) {
            self.process.note_source(range.clone(), &region, &file);
        }
        self.process.space.borrow_mut().insert(range, region);
        Ok(())
    }

    /// Tells the observer of a region. `link` is a surer way to its file than the path. Returns the
    /// file's status if the region holds code.
    pub(crate) fn announce(
        &mut self,
        range: Range<GuestAddr>,
        region: &Region,
        link: Option<&procfs::Entry>,
    ) -> Option<Metadata> {
        let executable = region.is_executable();
        let backing = match &region.content {
            Content::Hidden => return None,
            Content::Anonymous => Backing::Anonymous,
            Content::Heap => Backing::Heap,
            Content::Stack => Backing::Stack,
            Content::File(mapped, origin) => {
                let file = match link {
                    _ if !executable => None,
                    Some(link) => link.metadata().is_ok_and(|file| file.is_file()).then(|| link.open()),
                    None => mapped.path.is_file().then(|| File::open(&mapped.path)),
                };
                Backing::File {
                    path: mapped.path.clone(),
                    file: file.and_then(|file| file.ok()),
                    offset: range.start - *origin,
                }
            }
        };
        let status = if let Backing::File { file: Some(file), .. } = &backing { file.metadata().ok() } else { None };
        self.process.observer.mapped(Mapping { range: range.clone(), executable, backing });
        if let Some(pattern) = self.fast_forward.filter(|_| executable) {
            self.process.set_breakpoints(pattern, range);
        }
        status
    }

    /// Moves the arena if the program wants its place.
    fn make_way(&mut self, wanted: &Range<GuestAddr>) -> Result<()> {
        let old = self.process.engine.port.arena.range();
        if !overlap(&old, wanted) {
            return Ok(());
        }
        self.process.clock(self.tracee.tid, self.time).sync()?;
        let zones = [layout::ARENAS.start..wanted.start.min(layout::ARENAS.end), wanted.end..layout::END];
        let arena = zones.into_iter().find_map(|zone| self.process.space.borrow_mut().reserve_arena(zone));
        let arena = arena.ok_or(Error::Host("find room for the code cache", std::io::ErrorKind::OutOfMemory.into()))?;
        self.process.engine = Engine::create(self.tracee, arena, &self.process.engine, None)?;
        self.process.space.borrow_mut().abandoned.push(Arena::at(old.start));
        self.unmap_abandoned_arenas()
    }

    pub(crate) fn unmap_abandoned_arenas(&mut self) -> Result<()> {
        let abandoned = std::mem::take(&mut self.process.space.borrow_mut().abandoned);
        for range in abandoned.into_iter().map(Arena::range) {
            remote::call(self.tracee, Call::new(SYS_munmap, &[range.start.0, range.end - range.start]))?;
            self.process.space.borrow_mut().remove(range);
        }
        Ok(())
    }
}

/// The size of the pages of a mapping with these flags.
fn page_size(flags: i32) -> u64 {
    match flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK {
        _ if flags & MAP_HUGETLB == 0 => PAGE,
        ..=12 => layout::HUGE_PAGE,
        bits => 1 << bits,
    }
}

/// The file behind a descriptor's link in `/proc`. Each shared mapping of `/dev/zero` is new memory, and has none.
fn identify(link: &procfs::Entry, shared: bool) -> Option<MappedFile> {
    let file = link.metadata().ok()?;
    let is_zero = file.file_type().is_char_device() && file.rdev() == makedev(1, 5);
    Some(MappedFile { id: FileId::of(&file), path: link.read_link().ok()? }).filter(|_| !(is_zero && shared))
}

/// Whether the descriptor behind a link in `/proc` is open for writing.
fn is_writable(link: &procfs::Entry) -> bool {
    link.symlink_metadata().is_ok_and(|link| link.permissions().mode() & S_IWUSR != 0)
}

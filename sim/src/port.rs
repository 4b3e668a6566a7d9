//! The tracer's end of an arena.

use crate::error::{Error, Result};
use crate::os::limits::SpareDescriptor;
use crate::os::registers::{Call, Registers};
use crate::os::shared::SharedMemory;
use crate::os::{PAGE, procfs};
use crate::remote;
use crate::space::FileId;
use crate::tracee::Tracee;
use events::GuestAddr;
use nix::fcntl::{FallocateFlags, fallocate};
use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::rc::Rc;
use translate::{Arena, CacheAddr, Chunk, CodeCache, Reply, Routines, Sleeper, Slot, Table, Word};

/// In a save area: the control register of vector arithmetic.
const MXCSR: usize = 24;
const DEFAULT_MXCSR: u64 = 0x1f80;

const HOST_LINE: usize = 64;

const PURPOSE: &str = "share memory with the program";
const FEW_DESCRIPTORS: i32 = 256;

pub(crate) struct Port {
    pub(crate) arena: Arena,
    pub(crate) routines: Routines,
    pub(crate) memory: SharedMemory,
    /// The file behind it, unless descriptors are scarce.
    file: Option<File>,
    /// The sleepers that no thread has, the first last.
    sleepers: RefCell<Vec<Sleeper>>,
}

/// One thread's hold on a [`Sleeper`].
pub(crate) struct HeldSleeper {
    pub(crate) port: Rc<Port>,
    pub(crate) sleeper: Sleeper,
}

impl HeldSleeper {
    pub(crate) fn take(port: Rc<Port>) -> Option<Self> {
        let sleeper = port.sleepers.borrow_mut().pop()?;
        Some(Self { port, sleeper })
    }
}

impl Drop for HeldSleeper {
    fn drop(&mut self) {
        self.port.sleepers.borrow_mut().push(self.sleeper);
    }
}

impl Port {
    pub(crate) const STAGE_SIZE: usize = 44 << 10;

    /// Maps an arena in the thread's process, over whatever is there: the `spare` one if the process can open that, or
    /// else a new one. `stage` puts a short text where a call can read it. If the thread `may_poll`, it is left
    /// polling the mailbox.
    pub(crate) fn create(
        tracee: &mut Tracee,
        arena: Arena,
        spare: Option<Rc<Self>>,
        stage: impl Fn(&[u8]) -> GuestAddr,
        may_poll: bool,
    ) -> Result<Rc<Self>> {
        let _descriptor = SpareDescriptor::lend(tracee.tid);
        let reopened = spare.as_ref().map(|spare| spare.reopen(tracee, &stage)).transpose()?.flatten();
        let (port, fd) = match spare.zip(reopened) {
            Some(reused) => reused,
            None => {
                let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
                let fd = tracee.require(PURPOSE, Call::new(libc::SYS_memfd_create, &[stage(&[0]).0, flags.into()]))?;
                let file = procfs::descriptor(tracee.tid, fd as i32).open_for_writing();
                let port =
                    file.and_then(|file| Self::fill(file, arena)).map_err(|error| Error::Host(PURPOSE, error))?;
                (Rc::new(port), fd)
            }
        };

        let map = |tracee: &mut Tracee, part: Range<usize>, protection: i32| {
            let (protection, flags) =
                ((libc::PROT_READ | protection) as u64, (libc::MAP_SHARED | libc::MAP_FIXED) as u64);
            let args = [arena.address(part.start).0, part.len() as u64, protection, flags, fd, part.start as u64];
            remote::require(tracee, "map the code cache", Call::new(libc::SYS_mmap, &args))
        };
        // After a fork, the parent's routines are in this place, and serve until they are replaced by their like.
        let has_routines = tracee.gadget == port.routines.gadget;
        if !has_routines {
            map(tracee, Arena::CODE, libc::PROT_EXEC)?;
        }
        map(tracee, 0..Arena::CODE.start, libc::PROT_WRITE)?;
        tracee.gadget = port.routines.gadget;
        if may_poll && !tracee.is_filtered && tracee.group_stop.is_none() {
            remote::listen(tracee, &port)?;
        }
        if has_routines {
            map(tracee, Arena::CODE, libc::PROT_EXEC)?;
        }
        for offset in (0..Chunk::COUNT).map(|count| Chunk(count).offset() + Chunk::SIZE).chain([Arena::TOUCHES.end]) {
            let guard = arena.address(offset);
            remote::require(tracee, "map the code cache", Call::new(libc::SYS_mprotect, &[guard.0, PAGE, 0]))?;
        }
        remote::call(tracee, Call::new(libc::SYS_close, &[fd]))?;
        Ok(port)
    }

    fn fill(file: File, arena: Arena) -> io::Result<Self> {
        let (memory, (routines, code)) = (SharedMemory::map(&file, Arena::SIZE)?, Routines::assemble(arena));
        memory.write(Arena::CODE.start, &code);
        // Through the file, which spares a page fault for each of the tables' pages.
        for table in [Table::Jumps, Table::Returns] {
            let entries = CodeCache::empty_entry(&routines, table).0.to_le_bytes().repeat(4096);
            for offset in (0..Arena::TABLE_SIZE).step_by(entries.len()) {
                file.write_all_at(&entries, (table.offset() + offset) as u64)?;
            }
        }
        memory.store(Arena::CLEAN_STATE + MXCSR, DEFAULT_MXCSR);
        let sleepers = RefCell::new((0..Sleeper::COUNT).rev().map(Sleeper).collect());
        Ok(Self { arena, routines, memory, file: (file.as_raw_fd() < FEW_DESCRIPTORS).then_some(file), sleepers })
    }

    /// Has a process open the arena through the tracer's descriptor, and clears what its last process has left.
    fn reopen(&self, tracee: &mut Tracee, stage: impl Fn(&[u8]) -> GuestAddr) -> Result<Option<u64>> {
        let Some(file) = &self.file else { return Ok(None) };
        let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        // With another root or another `/proc`, the path means something else to the process.
        let seen = procfs::resolve(tracee.tid, libc::AT_FDCWD, path.as_ref()).metadata();
        if !matches!((seen, file.metadata()), (Ok(seen), Ok(own)) if FileId::of(&seen) == FileId::of(&own)) {
            return Ok(None);
        }
        let (name, flags) = (stage(&[path.as_bytes(), &[0]].concat()), libc::O_RDWR | libc::O_CLOEXEC);
        let fd = tracee.inject(Call::new(libc::SYS_openat, &[libc::AT_FDCWD as u64, name.0, flags as u64]))?;
        [0..Arena::STACK, Arena::MARKS]
            .into_iter()
            .for_each(|part| self.memory.write(part.start, &vec![0; part.len()]));
        Ok(u64::try_from(fd).ok())
    }

    /// Frees what only a long run needs. Returns the memory that is left, if another process can get the arena.
    pub(crate) fn trim(&self) -> Option<u64> {
        const SHORT_STREAM: usize = 512 << 10;
        let (file, start) = (self.file.as_ref()?, Arena::STREAM.start + SHORT_STREAM);
        let flags = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
        fallocate(file, flags, start as i64, (Arena::CODE.start - start) as i64).ok()?;
        Some(file.metadata().ok()?.blocks() * 512)
    }

    /// The first bytes of some translated code.
    pub(crate) fn code<const N: usize>(&self, address: CacheAddr) -> [u8; N] {
        let mut units = [0; 2];
        self.memory.read(self.arena.offset(address).expect("code is in the arena"), &mut units);
        std::array::from_fn(|index| units[index / 4].to_le_bytes()[index % 4])
    }

    pub(crate) fn get(&self, slot: Slot) -> u64 {
        self.memory.load(slot.offset())
    }

    pub(crate) fn set(&self, slot: Slot, value: u64) {
        self.memory.store(slot.offset(), value);
    }

    /// See [`SharedMemory::update`].
    pub(crate) fn update(&self, slot: Slot, value: u64) {
        self.memory.update(slot.offset(), value);
    }

    /// Takes a request that has been posted, and has the host fetch all its lines at once.
    pub(crate) fn take_request(&self) {
        Slot::OF_REQUEST.into_iter().for_each(|slot| self.memory.prefetch(slot.offset()));
        self.reply(Reply::Taken);
    }

    pub(crate) fn word(&self, word: Word) -> u64 {
        self.memory.load(word.offset())
    }

    pub(crate) fn set_word(&self, word: Word, value: u64) {
        self.memory.store(word.offset(), value);
    }

    pub(crate) fn set_call(&self, call: Call) {
        self.set_word(Word::Call, call.number as u64);
        (0..).zip(call.args).for_each(|(index, argument)| self.set_word(Word::Argument(index), argument));
    }

    pub(crate) fn mailbox_is(&self, reply: Reply) -> bool {
        self.get(Slot::Mailbox) == reply as u64
    }

    pub(crate) fn reply(&self, reply: Reply) {
        self.set(Slot::Mailbox, reply as u64);
    }

    /// `registers`, overlaid with those of the waiting thread.
    pub(crate) fn frame(&self, mut registers: Registers) -> Registers {
        Registers::general().for_each(|register| *registers.at(register) = self.get(Slot::Frame(register)));
        (registers.eflags, registers.rip) = (self.get(Slot::Flags), self.get(Slot::ResumeAt));
        registers
    }

    pub(crate) fn set_frame(&self, registers: &Registers) {
        Registers::general().for_each(|register| self.set(Slot::Frame(register), registers.get(register)));
        self.set(Slot::Flags, registers.eflags);
        self.set(Slot::ResumeAt, registers.rip);
    }

    /// Puts arguments for an injected call in the process, at most [`Self::STAGE_SIZE`] bytes. They last until the
    /// next such.
    pub(crate) fn stage(&self, bytes: &[u8]) -> GuestAddr {
        self.put(Arena::SCRATCH.start, bytes)
    }

    /// The same for the `iovec` of a transfer on a descriptor. Each descriptor has a place of its own, since the next
    /// transfer often has the same buffer, and then finds it in the cache of the thread's core.
    pub(crate) fn stage_buffer(&self, fd: i32, buffer: GuestAddr, length: u64) -> GuestAddr {
        let offset = Arena::SCRATCH.start + HOST_LINE * (fd as usize % 64);
        [(offset, buffer.0), (offset + 8, length)].into_iter().for_each(|(at, word)| self.memory.update(at, word));
        GuestAddr(self.arena.address(offset).0)
    }

    /// What a call has written there.
    pub(crate) fn staged<const N: usize>(&self) -> [u64; N] {
        std::array::from_fn(|index| self.memory.load(Arena::SCRATCH.start + 8 * index))
    }

    /// Like [`Self::stage`], for the changed copy of the program's own argument, which injected calls leave alone. There are two
    /// places of 8 KiB.
    pub(crate) fn stage_argument(&self, place: usize, bytes: &[u8]) -> GuestAddr {
        self.put(Arena::SCRATCH.start + Self::STAGE_SIZE + place * (8 << 10), bytes)
    }

    fn put(&self, offset: usize, bytes: &[u8]) -> GuestAddr {
        self.memory.write(offset, bytes);
        GuestAddr(self.arena.address(offset).0)
    }

    pub(crate) fn is_trap(&self, address: u64) -> bool {
        CacheAddr(address) == self.routines.trap
    }
}

//! The tracer's end of an arena.

use crate::error::{Error, Result};
use crate::os::limits::SpareDescriptor;
use crate::os::registers::{Call, Registers};
use crate::os::shared::SharedMemory;
use crate::os::{PAGE, procfs};
use crate::tracee::Tracee;
use events::GuestAddr;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use translate::{Arena, CacheAddr, Chunk, CodeCache, Reply, Routines, Slot, Table, Word};

pub(crate) struct Port {
    pub(crate) arena: Arena,
    pub(crate) routines: Routines,
    pub(crate) memory: SharedMemory,
}

impl Port {
    pub(crate) const STAGE_SIZE: usize = 44 << 10;

    /// Maps a new arena in the thread's process, over whatever is there. `empty_text` points to a zero byte.
    pub(crate) fn create(tracee: &mut Tracee, arena: Arena, empty_text: GuestAddr) -> Result<Self> {
        let failed = |error| Error::Host("share memory with the program", error);
        let _spare = SpareDescriptor::lend(tracee.tid);
        let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
        let fd = tracee.require(
            "share memory with the program",
            Call::new(libc::SYS_memfd_create, &[empty_text.0, flags.into()]),
        )?;
        let file = procfs::descriptor(tracee.tid, fd as i32).open_for_writing();
        let port = file.and_then(|file| Self::fill(&file, arena)).map_err(failed)?;

        // The code goes first: after a fork, it replaces the gadget that these very calls run from.
        let parts = [(Arena::CODE, libc::PROT_EXEC), (0..Arena::CODE.start, libc::PROT_WRITE)];
        for (part, protection) in parts {
            let (protection, flags) =
                ((libc::PROT_READ | protection) as u64, (libc::MAP_SHARED | libc::MAP_FIXED) as u64);
            let args = [arena.address(part.start).0, part.len() as u64, protection, flags, fd, part.start as u64];
            tracee.require("map the code cache", Call::new(libc::SYS_mmap, &args))?;
        }
        tracee.gadget = port.routines.gadget;
        for offset in (0..Chunk::COUNT).map(|count| Chunk(count).offset() + Chunk::SIZE).chain([Arena::TOUCHES.end]) {
            let guard = arena.address(offset);
            tracee.require("map the code cache", Call::new(libc::SYS_mprotect, &[guard.0, PAGE, 0]))?;
        }
        tracee.inject(Call::new(libc::SYS_close, &[fd]))?;
        Ok(port)
    }

    fn fill(file: &File, arena: Arena) -> io::Result<Self> {
        let (memory, (routines, code)) = (SharedMemory::map(file, Arena::SIZE)?, Routines::assemble(arena));
        memory.write(Arena::CODE.start, &code);
        // Through the file, which spares a page fault for each of the tables' pages.
        for table in [Table::Jumps, Table::Returns] {
            let entries = CodeCache::empty_entry(&routines, table).0.to_le_bytes().repeat(4096);
            for offset in (0..Arena::TABLE_SIZE).step_by(entries.len()) {
                file.write_all_at(&entries, (table.offset() + offset) as u64)?;
            }
        }
        Ok(Self { arena, routines, memory })
    }

    pub(crate) fn get(&self, slot: Slot) -> u64 {
        self.memory.load(slot.offset())
    }

    pub(crate) fn set(&self, slot: Slot, value: u64) {
        self.memory.store(slot.offset(), value);
    }

    pub(crate) fn word(&self, word: Word) -> u64 {
        self.memory.load(word.offset())
    }

    pub(crate) fn set_word(&self, word: Word, value: u64) {
        self.memory.store(word.offset(), value);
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

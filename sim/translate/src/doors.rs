//! The ways into a trace, and the branches that wait for them.

use crate::assembler::{Assembler, at, sum};
use crate::routines::leave_for;
use crate::{Arena, CacheAddr, Host, Mode, Reason, Routines, Slot, Table};
use events::GuestAddr;
use iced_x86::Register::{CL, ECX, R9, R10, RCX, RSP};
use iced_x86::{Code, Instruction};
use rustc_hash::FxHashMap;

/// What a trace is translated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) address: GuestAddr,
    pub(crate) variant: Variant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Variant {
    Normal,
    /// Entered with a stack pointer that may have risen since it was last examined.
    MidBlock,
    /// A copy of a linker stub for one caller, so that its indirect jump has one target and its cost one owner.
    StubFor(u32),
}

impl Key {
    pub(crate) fn normal(address: GuestAddr) -> Self {
        Self { address, variant: Variant::Normal }
    }
}

/// Each door does something and goes on through the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Door {
    /// The trace itself.
    Body,
    /// Leaves if the budget is spent.
    Checked,
    /// Replaces the return address of a `call` in translated code by the program's, which is in `r10`.
    Call,
}

impl Door {
    pub(crate) const ALL: [Self; 3] = [Self::Body, Self::Checked, Self::Call];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EntryId(pub(crate) u32);

/// Addresses are offsets in the arena, to keep entries small.
#[derive(Clone, Copy)]
enum DoorState {
    Unused,
    /// Branches lead to `stub`, which leaves for the tracer.
    Awaited {
        stub: u32,
        newest: u32,
    },
    Open(u32),
}

struct Entry {
    key: Key,
    doors: [DoorState; 3],
}

/// A branch to an awaited door, in a list of such.
struct Link {
    at: u32,
    older: u32,
    code: Code,
}

const NO_LINK: u32 = u32::MAX;

/// The code being assembled, and all that leads from one trace to another.
pub(crate) struct Doors {
    pub(crate) code: Assembler,
    /// Code that seldom runs.
    pub(crate) side: Assembler,
    pub(crate) routines: Routines,
    pub(crate) mode: Mode,
    patcher: Assembler,
    ids: FxHashMap<Key, EntryId>,
    entries: Vec<Entry>,
    links: Vec<Link>,
    /// Branches to rewrite once the code that holds them has been written.
    patches: Vec<(CacheAddr, Code, CacheAddr)>,
    /// The newest landing behind each table entry. The arena's copy is the program's to scribble on.
    landings: FxHashMap<(Table, u16), CacheAddr>,
    new_landings: Vec<(CacheAddr, CacheAddr)>,
}

impl Doors {
    pub(crate) fn new(arena: Arena, routines: Routines, mode: Mode) -> Self {
        Self {
            code: Assembler::new(arena, Arena::TRACES),
            side: Assembler::new(arena, Arena::SIDE),
            routines,
            mode,
            patcher: Assembler::new(arena, 0),
            ids: FxHashMap::default(),
            entries: Vec::new(),
            links: Vec::new(),
            patches: Vec::new(),
            landings: FxHashMap::default(),
            new_landings: Vec::new(),
        }
    }

    pub(crate) fn entry(&mut self, key: Key) -> EntryId {
        *self.ids.entry(key).or_insert_with(|| {
            self.entries.push(Entry { key, doors: [DoorState::Unused; 3] });
            EntryId(self.entries.len() as u32 - 1)
        })
    }

    pub(crate) fn key(&self, entry: EntryId) -> Option<Key> {
        self.entries.get(entry.0 as usize).map(|entry| entry.key)
    }

    /// Without a budget there is nothing to check.
    pub(crate) fn effective(&self, door: Door) -> Door {
        if door == Door::Checked && !self.mode.budget { Door::Body } else { door }
    }

    pub(crate) fn address(&self, entry: EntryId, door: Door) -> Option<CacheAddr> {
        match self.entries[entry.0 as usize].doors[self.effective(door) as usize] {
            DoorState::Open(offset) => Some(self.code.arena.address(offset as usize)),
            _ => None,
        }
    }

    /// Appends a branch to a door, which need not exist yet.
    pub(crate) fn branch(&mut self, code: Code, entry: EntryId, door: Door) {
        let door = self.effective(door);
        let (stub, older) = match self.entries[entry.0 as usize].doors[door as usize] {
            DoorState::Open(offset) => return self.code.branch(code, self.code.arena.address(offset as usize)),
            DoorState::Awaited { stub, newest } => (stub, newest),
            DoorState::Unused => {
                let stub = self.stub(entry, door);
                (self.offset(stub), NO_LINK)
            }
        };
        self.entries[entry.0 as usize].doors[door as usize] =
            DoorState::Awaited { stub, newest: self.links.len() as u32 };
        self.links.push(Link { at: self.offset(self.code.here()), older, code });
        self.code.branch(code, self.code.arena.address(stub as usize));
    }

    /// Code that asks the tracer for a door.
    pub(crate) fn stub(&mut self, entry: EntryId, door: Door) -> CacheAddr {
        let stub = self.side.here();
        if door == Door::Call {
            self.side.store(at(RSP, 0), R10);
        }
        leave_for(&mut self.side, Reason::link(entry, door), self.routines.leave);
        stub
    }

    /// Declares that a door is at the current address.
    pub(crate) fn open(&mut self, entry: EntryId, door: Door) {
        let (here, offset) = (self.code.here(), self.offset(self.code.here()));
        let state = &mut self.entries[entry.0 as usize].doors[door as usize];
        if let DoorState::Awaited { mut newest, .. } = std::mem::replace(state, DoorState::Open(offset)) {
            while let Some(link) = self.links.get(newest as usize) {
                self.patches.push((self.code.arena.address(link.at as usize), link.code, here));
                newest = link.older;
            }
        }
    }

    /// Appends `door` and those behind it, short of the body. Nothing may fall into it.
    pub(crate) fn prefix(&mut self, entry: EntryId, door: Door) {
        let expired = self.expiry(entry);
        if door == Door::Call {
            self.open(entry, Door::Call);
            self.code.store(at(RSP, 0), R10);
        }
        self.check(entry, expired);
    }

    /// Appends the place that indirect branches to an entry reach through `table`, and the check of the budget.
    /// It compares without the flags, and passes other targets on to the landing that it displaces.
    pub(crate) fn landing(&mut self, entry: EntryId, table: Table) {
        let (target, here) = (self.entries[entry.0 as usize].key.address, self.code.here());
        let displaced = self.landings.insert((table, target.0 as u16), here);
        let slot = self.code.arena.address(table.offset() + usize::from(target.0 as u16) * 8);
        self.new_landings.push((slot, here));
        if table == Table::Returns {
            self.code.store(at(RSP, -8), R10);
        }
        match i32::try_from(target.0) {
            Ok(low) => self.code.lea(RCX, at(R10, -i64::from(low))),
            Err(_) => {
                self.code.constant(RCX, target.0.wrapping_neg());
                self.code.lea(RCX, sum(RCX, R10, 0));
            }
        }
        let matches = self.code.forward(Code::Jrcxz_rel8_64);
        self.code.jump(displaced.unwrap_or(self.routines.misses[table as usize]));
        let expired = self.expiry(entry);
        self.code.bind(matches);
        self.code.restore(RCX, Slot::Spill(RCX));
        self.check(entry, expired);
    }

    /// Overwrites five bytes with a jump, at the next commit.
    pub(crate) fn redirect(&mut self, from: CacheAddr, to: CacheAddr) {
        self.patches.push((from, Code::Jmp_rel32_64, to));
    }

    /// Writes everything to the arena.
    pub(crate) fn commit(&mut self, host: &mut dyn Host) {
        self.code.commit(host);
        self.side.commit(host);
        for (at, code, target) in self.patches.drain(..) {
            self.patcher.seek(at);
            self.patcher.branch(code, target);
            self.patcher.commit(host);
        }
        for (slot, landing) in self.new_landings.drain(..) {
            host.write(slot, &landing.0.to_le_bytes());
        }
    }

    /// Empties the tables of the landings in this code.
    pub(crate) fn clear_tables(&self, host: &mut dyn Host) {
        for &(table, index) in self.landings.keys() {
            let slot = self.code.arena.address(table.offset() + usize::from(index) * 8);
            host.write(slot, &self.routines.misses[table as usize].0.to_le_bytes());
        }
    }

    /// Appends the way out for a spent budget, which has to be within a short branch of its check.
    fn expiry(&mut self, entry: EntryId) -> Option<CacheAddr> {
        self.mode.budget.then(|| {
            let start = self.code.here();
            self.code.mov(RCX, R10);
            leave_for(&mut self.code, Reason::link(entry, Door::Checked), self.routines.stop(&self.mode));
            start
        })
    }

    /// The budget is spent when its top byte is zero.
    fn check(&mut self, entry: EntryId, expired: Option<CacheAddr>) {
        let Some(expired) = expired else {
            return;
        };
        self.open(entry, Door::Checked);
        self.code.mov(R10, RCX);
        self.code.mov(RCX, R9);
        self.code.emit(Instruction::with1(Code::Bswap_r64, RCX));
        self.code.emit(Instruction::with2(Code::Movzx_r32_rm8, ECX, CL));
        self.code.branch(Code::Jrcxz_rel8_64, expired);
        self.code.mov(RCX, R10);
    }

    fn offset(&self, address: CacheAddr) -> u32 {
        self.code.arena.offset(address).expect("code is in the arena") as u32
    }
}

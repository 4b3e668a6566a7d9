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
    has_landing: bool,
}

/// The ways into a trace that is being replaced.
#[derive(Clone, Copy)]
pub(crate) struct Abandoned {
    pub(crate) body: CacheAddr,
    pub(crate) is_called: bool,
    pub(crate) has_landing: bool,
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
    /// The newest landing behind each entry for jumps. The arena's copy is the program's to scribble on.
    landings: FxHashMap<u16, CacheAddr>,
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
            self.entries.push(Entry { key, doors: [DoorState::Unused; 3], has_landing: false });
            EntryId(self.entries.len() as u32 - 1)
        })
    }

    pub(crate) fn find(&self, key: Key) -> Option<EntryId> {
        self.ids.get(&key).copied()
    }

    /// Forgets the doors of an entry that has a body, so that it can have new ones. The old ones go on working.
    pub(crate) fn abandon(&mut self, entry: EntryId) -> Option<Abandoned> {
        let (body, is_called) = (self.address(entry, Door::Body)?, self.address(entry, Door::Call).is_some());
        let Entry { doors, has_landing, .. } = &mut self.entries[entry.0 as usize];
        doors.iter_mut().filter(|door| matches!(door, DoorState::Open(_))).for_each(|door| *door = DoorState::Unused);
        Some(Abandoned { body, is_called, has_landing: *has_landing })
    }

    /// Whether branches wait for a door.
    pub(crate) fn is_awaited(&self, entry: EntryId, door: Door) -> bool {
        matches!(self.entries[entry.0 as usize].doors[door as usize], DoorState::Awaited { .. })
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
        let target = self.link(self.code.here(), code, entry, door);
        self.code.branch(code, target);
    }

    /// The same by way of side code, which `work` appends.
    pub(crate) fn branch_aside(&mut self, code: Code, entry: EntryId, door: Door, work: impl FnOnce(&mut Assembler)) {
        self.expect(entry, door);
        self.code.branch(code, self.side.here());
        work(&mut self.side);
        let target = self.link(self.side.here(), Code::Jmp_rel32_64, entry, door);
        self.side.jump(target);
    }

    /// Makes sure that a branch to a door has somewhere to go.
    #[inline]
    fn expect(&mut self, entry: EntryId, door: Door) {
        let door = self.effective(door);
        if matches!(self.entries[entry.0 as usize].doors[door as usize], DoorState::Unused) {
            let stub = self.stub(entry, door);
            self.entries[entry.0 as usize].doors[door as usize] =
                DoorState::Awaited { stub: self.offset(stub), newest: NO_LINK };
        }
    }

    /// Where the branch at `from` leads for now. If that is not the door itself, it is patched when the door opens.
    #[inline]
    fn link(&mut self, from: CacheAddr, code: Code, entry: EntryId, door: Door) -> CacheAddr {
        self.expect(entry, door);
        let (at, door) = (self.offset(from), self.effective(door));
        let offset = match &mut self.entries[entry.0 as usize].doors[door as usize] {
            DoorState::Open(offset) => *offset,
            DoorState::Awaited { stub, newest } => {
                let older = std::mem::replace(newest, self.links.len() as u32);
                self.links.push(Link { at, older, code });
                *stub
            }
            DoorState::Unused => unreachable!("the door is expected"),
        };
        self.code.arena.address(offset as usize)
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

    /// Appends the place that indirect jumps to an entry reach. It passes others on to the landing that it displaces.
    pub(crate) fn jump_landing(&mut self, entry: EntryId) {
        let (key, here) = (self.entries[entry.0 as usize].key.address.0 as u16, self.code.here());
        let displaced = self.landings.insert(key, here);
        self.entries[entry.0 as usize].has_landing = true;
        self.new_landings.push((self.jump_entry(key), here));
        self.landing(entry, displaced.unwrap_or(self.routines.misses[Table::Jumps as usize]));
    }

    /// Appends the place that a call comes back to. It first puts the program's return address back under the stack.
    pub(crate) fn return_landing(&mut self, entry: EntryId) {
        self.code.store(at(RSP, -8), R10);
        self.landing(entry, self.routines.misses[Table::Returns as usize]);
    }

    fn jump_entry(&self, key: u16) -> CacheAddr {
        self.code.arena.address(Table::Jumps.offset() + usize::from(key) * 8)
    }

    /// Appends a comparison, without the flags, of `r10` and the entry's address, and then the check of the budget.
    fn landing(&mut self, entry: EntryId, otherwise: CacheAddr) {
        let target = self.entries[entry.0 as usize].key.address;
        match i32::try_from(target.0) {
            Ok(low) => self.code.lea(RCX, at(R10, -i64::from(low))),
            Err(_) => {
                self.code.constant(RCX, target.0.wrapping_neg());
                self.code.lea(RCX, sum(RCX, R10, 0));
            }
        }
        let matches = self.code.forward(Code::Jrcxz_rel8_64);
        self.code.jump(otherwise);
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
        let [no_jump, no_return] = self.routines.misses.map(|miss| miss.0.to_le_bytes());
        self.landings.keys().for_each(|&key| host.write(self.jump_entry(key), &no_jump));
        if !self.entries.is_empty() {
            host.write(self.code.arena.address(Table::Returns.offset()), &no_return.repeat(Arena::TABLE_SIZE / 8));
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

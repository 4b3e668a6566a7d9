//! Links traces: their entry points, and the branches that wait for them.
//!
//! A *head* is an address at which a trace starts, whether or not that trace has been translated yet. A *landing pad*
//! is the code that an indirect branch reaches first, which checks that the branch was meant for its head.

use crate::assembler::{Assembler, at, sum};
use crate::routines::leave_for;
use crate::{Arena, CacheAddr, Environment, Mode, Reason, Routines, Slot, Table};
use events::GuestAddr;
use iced_x86::Register::{CL, ECX, R9, R10, RCX, RSP};
use iced_x86::{Code, Instruction};
use rustc_hash::FxHashMap;
use std::num::NonZeroU32;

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

/// Each entry point does something and goes on through the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EntryPoint {
    /// The trace itself.
    Body,
    /// Leaves if the budget is spent.
    Checked,
    /// Replaces the return address of a `call` in translated code by the program's, which is in `r10`.
    Call,
}

impl EntryPoint {
    pub(crate) const ALL: [Self; 3] = [Self::Body, Self::Checked, Self::Call];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HeadId(pub(crate) u32);

/// Addresses are offsets in the arena, to keep this small.
#[derive(Clone, Copy)]
enum EntryState {
    Unused,
    /// Branches lead to `stub`, which leaves for the tracer.
    Awaited {
        stub: u32,
        newest: u32,
    },
    Open(u32),
}

#[derive(Clone)]
struct Head {
    key: Key,
    entries: [EntryState; 3],
    /// The stub that its body leads to whenever it is stale.
    body_stub: Option<NonZeroU32>,
    has_landing: bool,
}

/// The ways into a trace that is being replaced.
#[derive(Clone, Copy)]
pub(crate) struct Abandoned {
    pub(crate) body: CacheAddr,
    pub(crate) is_called: bool,
    pub(crate) has_landing: bool,
}

/// A branch to an awaited entry point, in a list of such.
#[derive(Clone)]
struct Link {
    at: u32,
    older: u32,
    code: Code,
}

const NO_LINK: u32 = u32::MAX;

/// The code being assembled, and all that leads from one trace to another.
#[derive(Clone)]
pub(crate) struct Linker {
    pub(crate) code: Assembler,
    /// Code that seldom runs.
    pub(crate) side: Assembler,
    pub(crate) routines: Routines,
    pub(crate) mode: Mode,
    patcher: Assembler,
    ids: FxHashMap<Key, HeadId>,
    heads: Vec<Head>,
    links: Vec<Link>,
    /// Branches to rewrite once the code that holds them has been written.
    patches: Vec<(CacheAddr, Code, CacheAddr)>,
    /// The newest landing pad behind each entry for jumps. The arena's copy is the program's to scribble on.
    landings: FxHashMap<u16, CacheAddr>,
    new_landings: Vec<(CacheAddr, CacheAddr)>,
}

impl Linker {
    pub(crate) fn new(arena: Arena, routines: Routines, mode: Mode) -> Self {
        Self {
            code: Assembler::new(arena, Arena::TRACES),
            side: Assembler::new(arena, Arena::SIDE),
            routines,
            mode,
            patcher: Assembler::new(arena, 0),
            ids: FxHashMap::default(),
            heads: Vec::new(),
            links: Vec::new(),
            patches: Vec::new(),
            landings: FxHashMap::default(),
            new_landings: Vec::new(),
        }
    }

    pub(crate) fn head(&mut self, key: Key) -> HeadId {
        *self.ids.entry(key).or_insert_with(|| {
            self.heads.push(Head { key, entries: [EntryState::Unused; 3], body_stub: None, has_landing: false });
            HeadId(self.heads.len() as u32 - 1)
        })
    }

    pub(crate) fn find(&self, key: Key) -> Option<HeadId> {
        self.ids.get(&key).copied()
    }

    /// Forgets the entry points of a head that has a body, so that it can have new ones. The old ones go on working.
    pub(crate) fn abandon(&mut self, head: HeadId) -> Option<Abandoned> {
        let (body, is_called) = (self.address(head, EntryPoint::Body)?, self.address(head, EntryPoint::Call).is_some());
        let Head { entries, has_landing, .. } = &mut self.heads[head.0 as usize];
        entries
            .iter_mut()
            .filter(|entry| matches!(entry, EntryState::Open(_)))
            .for_each(|entry| *entry = EntryState::Unused);
        Some(Abandoned { body, is_called, has_landing: *has_landing })
    }

    /// Whether branches wait for an entry point.
    pub(crate) fn is_awaited(&self, head: HeadId, entry: EntryPoint) -> bool {
        matches!(self.heads[head.0 as usize].entries[entry as usize], EntryState::Awaited { .. })
    }

    pub(crate) fn key(&self, head: HeadId) -> Option<Key> {
        self.heads.get(head.0 as usize).map(|head| head.key)
    }

    /// Without a budget there is nothing to check.
    pub(crate) fn effective(&self, entry: EntryPoint) -> EntryPoint {
        if entry == EntryPoint::Checked && !self.mode.budget { EntryPoint::Body } else { entry }
    }

    pub(crate) fn address(&self, head: HeadId, entry: EntryPoint) -> Option<CacheAddr> {
        match self.heads[head.0 as usize].entries[self.effective(entry) as usize] {
            EntryState::Open(offset) => Some(self.code.arena.address(offset as usize)),
            _ => None,
        }
    }

    /// Appends a branch to an entry point, which need not exist yet.
    pub(crate) fn branch(&mut self, code: Code, head: HeadId, entry: EntryPoint) {
        let target = self.link(self.code.here(), code, head, entry);
        self.code.branch(code, target);
    }

    /// The same by way of side code, which `work` appends.
    pub(crate) fn branch_aside(
        &mut self,
        code: Code,
        head: HeadId,
        entry: EntryPoint,
        work: impl FnOnce(&mut Assembler),
    ) {
        self.expect(head, entry);
        self.code.branch(code, self.side.here());
        work(&mut self.side);
        let target = self.link(self.side.here(), Code::Jmp_rel32_64, head, entry);
        self.side.jump(target);
    }

    /// Makes sure that a branch to an entry point has somewhere to go.
    #[inline]
    fn expect(&mut self, head: HeadId, entry: EntryPoint) {
        let entry = self.effective(entry);
        if matches!(self.heads[head.0 as usize].entries[entry as usize], EntryState::Unused) {
            let stub = self.stub(head, entry);
            self.heads[head.0 as usize].entries[entry as usize] =
                EntryState::Awaited { stub: self.offset(stub), newest: NO_LINK };
        }
    }

    /// Where the branch at `from` leads for now. If that is a stub, it is patched when the entry point opens.
    #[inline]
    fn link(&mut self, from: CacheAddr, code: Code, head: HeadId, entry: EntryPoint) -> CacheAddr {
        self.expect(head, entry);
        let (at, entry) = (self.offset(from), self.effective(entry));
        let offset = match &mut self.heads[head.0 as usize].entries[entry as usize] {
            EntryState::Open(offset) => *offset,
            EntryState::Awaited { stub, newest } => {
                let older = std::mem::replace(newest, self.links.len() as u32);
                self.links.push(Link { at, older, code });
                *stub
            }
            EntryState::Unused => unreachable!("the entry point is expected"),
        };
        self.code.arena.address(offset as usize)
    }

    /// Code that asks the tracer for an entry point.
    pub(crate) fn stub(&mut self, head: HeadId, entry: EntryPoint) -> CacheAddr {
        let stub = self.side.here();
        if entry == EntryPoint::Call {
            self.side.store(at(RSP, 0), R10);
        }
        leave_for(&mut self.side, Reason::link(head, entry), self.routines.leave);
        stub
    }

    /// The same for the body, but made only once.
    pub(crate) fn body_stub(&mut self, head: HeadId) -> CacheAddr {
        if let Some(offset) = self.heads[head.0 as usize].body_stub {
            return self.code.arena.address(offset.get() as usize);
        }
        let stub = self.stub(head, EntryPoint::Body);
        self.heads[head.0 as usize].body_stub = NonZeroU32::new(self.offset(stub));
        stub
    }

    /// Declares that an entry point is at the current address.
    pub(crate) fn open(&mut self, head: HeadId, entry: EntryPoint) {
        let (here, offset) = (self.code.here(), self.offset(self.code.here()));
        let state = &mut self.heads[head.0 as usize].entries[entry as usize];
        if let EntryState::Awaited { mut newest, .. } = std::mem::replace(state, EntryState::Open(offset)) {
            while let Some(link) = self.links.get(newest as usize) {
                self.patches.push((self.code.arena.address(link.at as usize), link.code, here));
                newest = link.older;
            }
        }
    }

    /// Appends `entry point` and those behind it, short of the body. Nothing may fall into it.
    pub(crate) fn prefix(&mut self, head: HeadId, entry: EntryPoint) {
        let expired = self.budget_exit(head);
        if entry == EntryPoint::Call {
            self.open(head, EntryPoint::Call);
            self.code.store(at(RSP, 0), R10);
        }
        self.check(head, expired);
    }

    /// Appends the place that indirect jumps to a head reach. It passes others on to the landing pad that it displaces.
    pub(crate) fn jump_landing(&mut self, head: HeadId) {
        let (key, here) = (self.heads[head.0 as usize].key.address.0 as u16, self.code.here());
        let displaced = self.landings.insert(key, here);
        self.heads[head.0 as usize].has_landing = true;
        self.new_landings.push((self.jump_entry(key), here));
        self.landing(head, displaced.unwrap_or(self.routines.misses[Table::Jumps as usize]));
    }

    /// Appends the place that a call comes back to. It first puts the program's return address back under the stack.
    pub(crate) fn return_landing(&mut self, head: HeadId) {
        self.code.store(at(RSP, -8), R10);
        self.landing(head, self.routines.misses[Table::Returns as usize]);
    }

    fn jump_entry(&self, key: u16) -> CacheAddr {
        self.code.arena.address(Table::Jumps.offset() + usize::from(key) * 8)
    }

    /// Appends a comparison, without the flags, of `r10` and the head's address, and then the check of the budget.
    fn landing(&mut self, head: HeadId, otherwise: CacheAddr) {
        let target = self.heads[head.0 as usize].key.address;
        match i32::try_from(target.0) {
            Ok(low) => self.code.lea(RCX, at(R10, -i64::from(low))),
            Err(_) => {
                self.code.constant(RCX, target.0.wrapping_neg());
                self.code.lea(RCX, sum(RCX, R10, 0));
            }
        }
        let matches = self.code.forward(Code::Jrcxz_rel8_64);
        self.code.jump(otherwise);
        let expired = self.budget_exit(head);
        self.code.bind(matches);
        self.code.restore(RCX, Slot::Spill(RCX));
        self.check(head, expired);
    }

    /// Overwrites five bytes with a jump, at the next commit.
    pub(crate) fn redirect(&mut self, from: CacheAddr, to: CacheAddr) {
        self.patches.push((from, Code::Jmp_rel32_64, to));
    }

    /// Writes everything to the arena.
    pub(crate) fn commit(&mut self, environment: &mut dyn Environment) {
        self.code.commit(environment);
        self.side.commit(environment);
        for (at, code, target) in self.patches.drain(..) {
            self.patcher.seek(at);
            self.patcher.branch(code, target);
            self.patcher.commit(environment);
        }
        for (slot, landing) in self.new_landings.drain(..) {
            environment.write(slot, &landing.0.to_le_bytes());
        }
    }

    /// Enters the landing pads for jumps in an empty table.
    pub(crate) fn fill_table(&self, environment: &mut dyn Environment) {
        self.landings.iter().for_each(|(&key, pad)| environment.write(self.jump_entry(key), &pad.0.to_le_bytes()));
    }

    /// Empties the tables of the landing pads in this code.
    pub(crate) fn clear_tables(&self, environment: &mut dyn Environment) {
        let [no_jump, no_return] = self.routines.misses.map(|miss| miss.0.to_le_bytes());
        self.landings.keys().for_each(|&key| environment.write(self.jump_entry(key), &no_jump));
        if !self.heads.is_empty() {
            environment
                .write(self.code.arena.address(Table::Returns.offset()), &no_return.repeat(Arena::TABLE_SIZE / 8));
        }
    }

    /// Appends the way out for a spent budget, which has to be within a short branch of its check.
    fn budget_exit(&mut self, head: HeadId) -> Option<CacheAddr> {
        self.mode.budget.then(|| {
            let start = self.code.here();
            self.code.mov(RCX, R10);
            leave_for(&mut self.code, Reason::link(head, EntryPoint::Checked), self.routines.stop(&self.mode));
            start
        })
    }

    /// The budget is spent when its top byte is zero.
    fn check(&mut self, head: HeadId, expired: Option<CacheAddr>) {
        let Some(expired) = expired else {
            return;
        };
        self.open(head, EntryPoint::Checked);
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

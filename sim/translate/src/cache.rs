//! The code cache: translates on demand, and forgets code that has changed.

use crate::assembler::Assembler;
use crate::doors::{Door, Doors, EntryId, Key, Variant};
use crate::emit::{Emitter, Progress};
use crate::plan::{Brief, Guide, Plan};
use crate::recovery::{Recovery, RecoveryMap};
use crate::{Arena, CacheAddr, Host, Mode, Routines, Table};
use bitvec::vec::BitVec;
use events::{GuestAddr, Survey, Tag, Trace};
use isa::Describer;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Range;

/// Traces that one request may lay out end to end, each running into the next.
const MAX_CHAIN: usize = 6;
/// More than one request can emit.
const HEADROOM: usize = 4 << 20;
/// Keeps the observer's tables, and ours, in proportion when a program rewrites its code without end.
const MAX_EXITS: usize = 2_000_000;
const PAGE_SHIFT: u32 = 12;

/// Why translated code has left for the tracer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// A direct branch needs code that is not there yet, or the budget is spent.
    Link(u32),
    /// The program's code has changed under a trace.
    Stale(u32),
    /// The next instruction is the tracer's to run.
    Interpret(u32),
    /// The indirect branch to the address in `r10` has no landing.
    Lookup,
    /// A system call needs the tracer. Its record is in the stream.
    SystemCall,
}

impl Reason {
    pub(crate) fn link(entry: EntryId, door: Door) -> Self {
        Self::Link(entry.0 << 2 | door as u32)
    }

    pub(crate) fn encode(self) -> u32 {
        match self {
            Self::Link(door) => door << 3,
            Self::Stale(entry) => entry << 3 | 1,
            Self::Interpret(entry) => entry << 3 | 2,
            Self::Lookup => 3,
            Self::SystemCall => 4,
        }
    }

    /// Reads [`crate::Slot::Reason`].
    pub fn decode(word: u32) -> Option<Self> {
        match word & 7 {
            0 => Some(Self::Link(word >> 3)),
            1 => Some(Self::Stale(word >> 3)),
            2 => Some(Self::Interpret(word >> 3)),
            3 => Some(Self::Lookup),
            4 => Some(Self::SystemCall),
            _ => None,
        }
    }
}

/// How a thread has come to its next instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// In no way that calls for a test of the budget. The stack pointer may have risen unseen.
    MidBlock,
    /// By a forward jump, or a branch not taken.
    Branch,
    /// By a call, a return, an indirect or backward jump, or a system call: the places where a thread is preempted.
    Preemptible,
}

/// Where a thread is about to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Destination {
    /// The program's next instruction.
    pub address: GuestAddr,
    /// How it got there.
    pub arrival: Arrival,
}

/// All translated code of one process, in one [`Mode`].
pub struct CodeCache {
    doors: Doors,
    recovery: RecoveryMap,
    /// The entries translated from each page.
    pages: BTreeMap<u64, SmallVec<[EntryId; 4]>>,
    /// Entries whose body has been overwritten by a jump to the tracer.
    stale: BitVec,
    /// Entries whose trace follows the way that branches usually go, as `guide` tells.
    guided: BitVec,
    guide: Guide,
    exits: usize,
    describer: Describer,
    plan: Plan,
    instructions: Vec<events::Instruction>,
    tags: Vec<Tag>,
    targets: Vec<(EntryId, Door)>,
    /// See [`Self::is_sifting`].
    sifting: Option<Range<CacheAddr>>,
}

impl CodeCache {
    /// An empty cache. Every entry of the arena's tables must be [`Self::empty_entry`]. A sieve needs a
    /// [`Self::flush`] before it can run.
    pub fn new(arena: Arena, routines: Routines, mode: Mode) -> Self {
        Self {
            doors: Doors::new(arena, routines, mode),
            recovery: RecoveryMap::default(),
            pages: BTreeMap::new(),
            stale: BitVec::new(),
            guided: BitVec::new(),
            guide: Guide::default(),
            exits: 0,
            describer: Describer::default(),
            plan: Plan::new(arena),
            instructions: Vec::new(),
            tags: Vec::new(),
            targets: Vec::new(),
            sifting: None,
        }
    }

    /// What a table holds where it has no landing.
    pub fn empty_entry(routines: &Routines, table: Table) -> CacheAddr {
        routines.misses[table as usize]
    }

    /// Drops all code, and goes on in `mode`. No thread may be in a trace.
    pub fn flush(&mut self, mode: Mode, host: &mut dyn Host) {
        self.doors.clear_tables(host);
        *self = Self::new(self.doors.code.arena, self.doors.routines.clone(), mode);
        if let (Some(sieve), Some(list)) = (mode.layout.sieve, mode.list_register()) {
            let mut code = Assembler::new(self.doors.code.arena, Arena::SIEVE);
            self.sifting = Some(crate::sieve::assemble(&mut code, sieve, list, self.doors.routines.leave));
            assert!(code.here() <= self.doors.code.here(), "the sieve's routine fits before the traces");
            code.commit(host);
        }
    }

    /// Whether a thread at `code` is in the sieve, and will leave for the tracer if [`crate::SieveWord::Limit`] is 0.
    pub fn is_sifting(&self, code: CacheAddr) -> bool {
        self.sifting.as_ref().is_some_and(|routine| routine.contains(&code))
    }

    /// What the code does.
    pub fn mode(&self) -> Mode {
        self.doors.mode
    }

    /// How many bytes of [`Arena::CODE`] the code that runs often takes.
    pub fn size(&self) -> usize {
        (self.doors.code.here().0 - self.doors.code.arena.address(Arena::CODE.start).0) as usize
    }

    /// Whether the cache has to be flushed before it translates more.
    pub fn is_full(&self) -> bool {
        let arena = self.doors.code.arena;
        self.exits > MAX_EXITS
            || self.doors.code.here() > arena.address(Arena::SIDE - HEADROOM)
            || self.doors.side.here() > arena.address(Arena::SIZE - HEADROOM)
    }

    /// Where a thread that left for `reason` was going. `None` for a system call, or a reason that cannot be.
    pub fn destination(&self, reason: Reason, scratch: GuestAddr) -> Option<Destination> {
        let (key, door) = match reason {
            Reason::Link(link) => (self.doors.key(EntryId(link >> 2))?, *Door::ALL.get(link as usize & 3)?),
            Reason::Stale(entry) | Reason::Interpret(entry) => (self.doors.key(EntryId(entry))?, Door::Body),
            Reason::Lookup => (Key::normal(scratch), Door::Checked),
            Reason::SystemCall => return None,
        };
        let arrival = match (door, key.variant) {
            (Door::Body, Variant::MidBlock) => Arrival::MidBlock,
            (Door::Body, _) => Arrival::Branch,
            _ => Arrival::Preemptible,
        };
        Some(Destination { address: key.address, arrival })
    }

    /// Supplies what `reason` found missing, and up to `ahead` more pieces that may be needed next. Returns where the
    /// thread goes on, past any test of the budget. `reason` must have this `destination`.
    pub fn serve(&mut self, reason: Reason, destination: Destination, ahead: usize, host: &mut dyn Host) -> CacheAddr {
        self.targets.clear();
        let entry = match reason {
            Reason::Link(link) => {
                self.supply(EntryId(link >> 2), Door::ALL[link as usize & 3], host);
                EntryId(link >> 2)
            }
            Reason::Stale(entry) => {
                self.forget(EntryId(entry));
                self.supply(EntryId(entry), Door::Body, host);
                EntryId(entry)
            }
            Reason::Lookup => {
                let entry = self.doors.entry(Key::normal(destination.address));
                self.doors.jump_landing(entry);
                self.run_into(entry, host);
                entry
            }
            Reason::Interpret(_) | Reason::SystemCall => return self.enter(destination, host),
        };
        self.translate_ahead(ahead, host);
        self.doors.commit(host);
        self.doors.address(entry, Door::Body).expect("the entry has been translated")
    }

    /// The code for `destination`, past any test of the budget.
    pub fn enter(&mut self, destination: Destination, host: &mut dyn Host) -> CacheAddr {
        let mid_block = destination.arrival == Arrival::MidBlock && self.mode().layout.stack;
        let variant = if mid_block { Variant::MidBlock } else { Variant::Normal };
        let entry = self.doors.entry(Key { address: destination.address, variant });
        self.serve(Reason::link(entry, Door::Body), destination, 0, host)
    }

    /// How many exits have been defined.
    pub fn exits(&self) -> usize {
        self.exits
    }

    /// Translates busy traces again, along their usual paths and next to each other. A thread may be stopped in a
    /// trace, at a store to the stream.
    pub fn straighten(&mut self, survey: Survey, host: &mut dyn Host) {
        self.guide = survey.branches.into_iter().collect();
        let variants = |address| [Variant::Normal, Variant::MidBlock].map(|variant| Key { address, variant });
        let mut old = Vec::new();
        for key in survey.busy.into_iter().flat_map(variants) {
            if let Some(entry) = self.doors.find(key).filter(|&it| !self.needs_body(it) && !has(&self.guided, it)) {
                set(&mut self.guided, entry, true);
                old.extend(self.doors.abandon(entry).map(|ways| (entry, ways)));
            }
        }
        // Those that are entered by a door go first, so that the others can follow whatever runs into them.
        for &(entry, ways) in &old {
            self.supply_if(ways.is_called, entry, Door::Call, host);
            if ways.has_landing && !self.is_full() {
                self.doors.jump_landing(entry);
                self.run_into(entry, host);
            }
        }
        old.iter().for_each(|&(entry, _)| self.supply_if(true, entry, Door::Body, host));
        for (entry, ways) in old {
            for door in [Door::Checked, Door::Call] {
                self.supply_if(self.doors.is_awaited(entry, door), entry, door, host);
            }
            let body = self.doors.address(entry, Door::Body).unwrap_or_else(|| self.doors.stub(entry, Door::Body));
            self.doors.redirect(ways.body, body);
        }
        self.doors.commit(host);
    }

    fn supply_if(&mut self, is_wanted: bool, entry: EntryId, door: Door, host: &mut dyn Host) {
        if is_wanted && !self.is_full() {
            self.supply(entry, door, host);
        }
    }

    /// Forgets what was translated from `range`.
    pub fn invalidate(&mut self, range: Range<GuestAddr>, host: &mut dyn Host) {
        let pages = range.start.0 >> PAGE_SHIFT..range.end.0.div_ceil(1 << PAGE_SHIFT);
        let entries: Vec<_> = self.pages.extract_if(pages, |_, _| true).flat_map(|(_, entries)| entries).collect();
        entries.into_iter().for_each(|entry| self.forget(entry));
        self.doors.commit(host);
    }

    /// The program's state at `code`, if it is known there.
    pub fn recover(&self, code: CacheAddr) -> Option<Recovery> {
        self.recovery.find(code)
    }

    fn is_stale(&self, entry: EntryId) -> bool {
        has(&self.stale, entry)
    }

    fn needs_body(&self, entry: EntryId) -> bool {
        self.doors.address(entry, Door::Body).is_none() || self.is_stale(entry)
    }

    /// The first body of an entry stays the place that branches lead to, so chains of jumps do not grow.
    fn forget(&mut self, entry: EntryId) {
        if let Some(body) = self.doors.address(entry, Door::Body).filter(|_| !self.is_stale(entry)) {
            let stub = self.doors.stub(entry, Door::Body);
            self.doors.redirect(body, stub);
            set(&mut self.stale, entry, true);
        }
    }

    /// Makes sure of a door and of the body behind it.
    fn supply(&mut self, entry: EntryId, door: Door, host: &mut dyn Host) {
        let has_door = self.doors.address(entry, door).is_some();
        if has_door && !self.needs_body(entry) {
            return;
        }
        if !has_door {
            self.doors.prefix(entry, door);
        }
        self.run_into(entry, host);
    }

    /// Ends the code with the entry's body, or a jump to it.
    fn run_into(&mut self, first: EntryId, host: &mut dyn Host) {
        let mut entry = first;
        for _ in 0..MAX_CHAIN {
            if !self.needs_body(entry) {
                break;
            }
            match self.translate(entry, host) {
                Some(next) => entry = next,
                None => return,
            }
        }
        self.targets.push((entry, Door::Body));
        self.doors.branch(iced_x86::Code::Jmp_rel32_64, entry, Door::Body);
    }

    fn translate_ahead(&mut self, mut allowance: usize, host: &mut dyn Host) {
        let mut next = 0;
        while let Some(&(entry, door)) = self.targets.get(next).filter(|_| allowance > 0) {
            allowance -= usize::from(self.needs_body(entry));
            self.supply(entry, door, host);
            next += 1;
        }
    }

    fn translate(&mut self, entry: EntryId, host: &mut dyn Host) -> Option<EntryId> {
        let (key, mode) = (self.doors.key(entry).expect("entries are never removed"), self.mode());
        let (mid_block, guide) = (key.variant == Variant::MidBlock, has(&self.guided, entry).then_some(&self.guide));
        self.plan.make(Brief { start: key.address, mid_block, mode: &mode, guide }, &mut self.describer, host);
        self.define(host);
        let guide = has(&self.guided, entry).then_some(&self.guide);
        let Range { start: first, end } = self.plan.extent;
        for page in first.0 >> PAGE_SHIFT..=first.0.max(end.0.saturating_sub(1)) >> PAGE_SHIFT {
            let entries = self.pages.entry(page).or_default();
            if !self.plan.volatile || !entries.contains(&entry) {
                entries.push(entry);
            }
        }
        match self.doors.address(entry, Door::Body) {
            Some(first_body) => {
                self.doors.redirect(first_body, self.doors.code.here());
                set(&mut self.stale, entry, false);
            }
            None => self.doors.open(entry, Door::Body),
        }
        let emitter = Emitter {
            plan: &self.plan,
            guide,
            tags: &self.tags,
            doors: &mut self.doors,
            recovery: &mut self.recovery,
            targets: &mut self.targets,
            host,
            progress: Progress::start(&mode),
        };
        emitter.trace(entry)
    }

    fn define(&mut self, host: &mut dyn Host) {
        self.tags.clear();
        self.exits += self.plan.exits.len().max(1);
        if !self.plan.steps.is_empty() {
            self.instructions.clear();
            self.instructions.extend(self.plan.steps.iter().map(|step| step.event));
            host.define(Trace { instructions: &self.instructions, exits: &self.plan.exits }, &mut self.tags);
        }
    }
}

fn has(marks: &BitVec, entry: EntryId) -> bool {
    marks.get(entry.0 as usize).is_some_and(|mark| *mark)
}

fn set(marks: &mut BitVec, entry: EntryId, mark: bool) {
    marks.resize(marks.len().max(entry.0 as usize + 1), false);
    marks.set(entry.0 as usize, mark);
}

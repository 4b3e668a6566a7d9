//! The code cache: translates on demand, and forgets code that has changed.

use crate::assembler::Assembler;
use crate::emit::{Emitter, Progress};
use crate::linker::{EntryPoint, HeadId, Key, Linker, Variant};
use crate::origins::{HeadSet, Origins, Suspended};
use crate::plan::{Guide, Plan, Request};
use crate::recovery::{Recovery, RecoveryMap};
use crate::{Arena, CacheAddr, Environment, Mode, Routines, Table};
use events::{GuestAddr, Survey, Tag, Trace};
use isa::Describer;
use std::ops::Range;

/// Traces that one request may lay out end to end, each running into the next.
const MAX_CHAIN: usize = 6;
/// More than one request can emit.
const HEADROOM: usize = 4 << 20;
/// Keeps the observer's tables, and ours, in proportion when a program rewrites its code without end.
const MAX_EXITS: usize = 2_000_000;

/// Why translated code has left for the tracer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// A direct branch needs code that is not there yet, or the budget is spent.
    Link(u32),
    /// The program's code has changed under a trace.
    Stale(u32),
    /// The next instruction is the tracer's to run.
    Interpret(u32),
    /// The indirect branch to the address in `r10` has no landing pad.
    Lookup,
    /// A system call needs the tracer. Its record is in the stream.
    SystemCall,
}

impl Reason {
    pub(crate) fn link(head: HeadId, entry: EntryPoint) -> Self {
        Self::Link(head.0 << 2 | entry as u32)
    }

    pub(crate) fn encode(self) -> u32 {
        match self {
            Self::Link(entry) => entry << 3,
            Self::Stale(head) => head << 3 | 1,
            Self::Interpret(head) => head << 3 | 2,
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
    linker: Linker,
    recovery: RecoveryMap,
    origins: Origins,
    /// Heads whose trace follows the way that branches usually go, as `guide` tells.
    guided: HeadSet,
    guide: Guide,
    exits: usize,
    describer: Describer,
    plan: Plan,
    instructions: Vec<events::Instruction>,
    tags: Vec<Tag>,
    targets: Vec<(HeadId, EntryPoint)>,
    /// See [`Self::is_sifting`].
    sieve_routine: Option<Range<CacheAddr>>,
}

impl CodeCache {
    /// An empty cache. Every entry of the arena's tables must be [`Self::empty_entry`]. A sieve needs a
    /// [`Self::flush`] before it can run.
    pub fn new(arena: Arena, routines: Routines, mode: Mode) -> Self {
        Self {
            linker: Linker::new(arena, routines, mode),
            recovery: RecoveryMap::default(),
            origins: Origins::default(),
            guided: HeadSet::default(),
            guide: Guide::default(),
            exits: 0,
            describer: Describer::default(),
            plan: Plan::new(arena),
            instructions: Vec::new(),
            tags: Vec::new(),
            targets: Vec::new(),
            sieve_routine: None,
        }
    }

    /// What a table holds where it has no landing pad.
    pub fn empty_entry(routines: &Routines, table: Table) -> CacheAddr {
        routines.misses[table as usize]
    }

    /// Drops all code, and goes on in `mode`. No thread may be in a trace.
    pub fn flush(&mut self, mode: Mode, environment: &mut dyn Environment) {
        self.linker.clear_tables(environment);
        *self = Self::new(self.linker.code.arena, self.linker.routines.clone(), mode);
        if let (Some(sieve), Some(list)) = (mode.layout.sieve, mode.list_register()) {
            let mut code = Assembler::new(self.linker.code.arena, Arena::SIEVE);
            self.sieve_routine = Some(crate::sieve::assemble(&mut code, sieve, list, self.linker.routines.leave));
            assert!(code.here() <= self.linker.code.here(), "the sieve's routine fits before the traces");
            code.commit(environment);
        }
    }

    /// Whether a thread at `code` is in the sieve, and will leave for the tracer if [`crate::SieveWord::Limit`] is 0.
    pub fn is_sifting(&self, code: CacheAddr) -> bool {
        self.sieve_routine.as_ref().is_some_and(|routine| routine.contains(&code))
    }

    /// What the code does.
    pub fn mode(&self) -> Mode {
        self.linker.mode
    }

    /// How many bytes of [`Arena::CODE`] the code that runs often takes.
    pub fn size(&self) -> usize {
        (self.linker.code.here().0 - self.linker.code.arena.address(Arena::CODE.start).0) as usize
    }

    /// Whether the cache has to be flushed before it translates more.
    pub fn is_full(&self) -> bool {
        let arena = self.linker.code.arena;
        self.exits > MAX_EXITS
            || self.linker.code.here() > arena.address(Arena::SIDE - HEADROOM)
            || self.linker.side.here() > arena.address(Arena::SIZE - HEADROOM)
    }

    /// Where a thread that left for `reason` was going. `None` for a system call, or a reason that cannot be.
    pub fn destination(&self, reason: Reason, scratch: GuestAddr) -> Option<Destination> {
        let (key, entry) = match reason {
            Reason::Link(link) => (self.linker.key(HeadId(link >> 2))?, *EntryPoint::ALL.get(link as usize & 3)?),
            Reason::Stale(head) | Reason::Interpret(head) => (self.linker.key(HeadId(head))?, EntryPoint::Body),
            Reason::Lookup => (Key::normal(scratch), EntryPoint::Checked),
            Reason::SystemCall => return None,
        };
        let arrival = match (entry, key.variant) {
            (EntryPoint::Body, Variant::MidBlock) => Arrival::MidBlock,
            (EntryPoint::Body, _) => Arrival::Branch,
            _ => Arrival::Preemptible,
        };
        Some(Destination { address: key.address, arrival })
    }

    /// Supplies what `reason` found missing, and up to `ahead` more pieces that may be needed next. Returns where the
    /// thread goes on, past any test of the budget. `reason` must have this `destination`.
    pub fn serve(
        &mut self,
        reason: Reason,
        destination: Destination,
        ahead: usize,
        environment: &mut dyn Environment,
    ) -> CacheAddr {
        self.targets.clear();
        let head = match reason {
            Reason::Link(link) => {
                self.supply(HeadId(link >> 2), EntryPoint::ALL[link as usize & 3], environment);
                HeadId(link >> 2)
            }
            Reason::Stale(head) => {
                self.origins.forget(HeadId(head), &mut self.linker);
                self.supply(HeadId(head), EntryPoint::Body, environment);
                HeadId(head)
            }
            Reason::Lookup => {
                let head = self.linker.head(Key::normal(destination.address));
                self.linker.jump_landing(head);
                self.run_into(head, environment);
                head
            }
            Reason::Interpret(_) | Reason::SystemCall => return self.enter(destination, environment),
        };
        self.translate_ahead(ahead, environment);
        self.linker.commit(environment);
        self.linker.address(head, EntryPoint::Body).expect("the head has been translated")
    }

    /// The code for `destination`, past any test of the budget.
    pub fn enter(&mut self, destination: Destination, environment: &mut dyn Environment) -> CacheAddr {
        let mid_block = destination.arrival == Arrival::MidBlock && self.mode().layout.stack;
        let variant = if mid_block { Variant::MidBlock } else { Variant::Normal };
        let head = self.linker.head(Key { address: destination.address, variant });
        self.serve(Reason::link(head, EntryPoint::Body), destination, 0, environment)
    }

    /// How many exits have been defined.
    pub fn exits(&self) -> usize {
        self.exits
    }

    /// Translates busy traces again, along their usual paths and next to each other. A thread may be stopped in a
    /// trace, at a store to the stream.
    pub fn straighten(&mut self, survey: Survey, environment: &mut dyn Environment) {
        self.guide = survey.branches.into_iter().collect();
        let variants = |address| [Variant::Normal, Variant::MidBlock].map(|variant| Key { address, variant });
        let mut old = Vec::new();
        for key in survey.busy.into_iter().flat_map(variants) {
            if let Some(head) = self.linker.find(key).filter(|&it| !self.needs_body(it) && !self.guided.has(it)) {
                self.guided.set(head, true);
                old.extend(self.linker.abandon(head).map(|ways| (head, ways)));
            }
        }
        // Those that are entered by an entry point go first, so that the others can follow whatever runs into them.
        for &(head, ways) in &old {
            self.supply_if(ways.is_called, head, EntryPoint::Call, environment);
            if ways.has_landing && !self.is_full() {
                self.linker.jump_landing(head);
                self.run_into(head, environment);
            }
        }
        old.iter().for_each(|&(head, _)| self.supply_if(true, head, EntryPoint::Body, environment));
        for (head, ways) in old {
            for entry in [EntryPoint::Checked, EntryPoint::Call] {
                self.supply_if(self.linker.is_awaited(head, entry), head, entry, environment);
            }
            let body =
                self.linker.address(head, EntryPoint::Body).unwrap_or_else(|| self.linker.stub(head, EntryPoint::Body));
            self.linker.redirect(ways.body, body);
        }
        self.linker.commit(environment);
    }

    fn supply_if(&mut self, is_wanted: bool, head: HeadId, entry: EntryPoint, environment: &mut dyn Environment) {
        if is_wanted && !self.is_full() {
            self.supply(head, entry, environment);
        }
    }

    /// Forgets what was translated from `range`.
    pub fn invalidate(&mut self, range: Range<GuestAddr>, environment: &mut dyn Environment) {
        self.origins.forget_range(&range, &mut self.linker);
        self.linker.commit(environment);
    }

    /// Forgets all code, for another process that takes the arena over. Returns what was translated from each of
    /// `ranges`. One that is marked is left as it is, and must be revived before anything runs. `read` gives the bytes
    /// at an address.
    #[doc(hidden)]
    pub fn suspend(
        &mut self,
        ranges: &[(Range<GuestAddr>, bool)],
        read: impl Fn(CacheAddr) -> [u8; 5],
        environment: &mut dyn Environment,
    ) -> Vec<Suspended> {
        let suspended = self.origins.suspend(ranges, read, &mut self.linker);
        self.linker.commit(environment);
        suspended
    }

    /// Brings back code whose range holds the same bytes again. There must have been no flush since.
    #[doc(hidden)]
    pub fn revive(&mut self, code: Suspended, environment: &mut dyn Environment) {
        self.origins.revive(code, &self.linker, environment);
    }

    /// Whether the code at `address` has been translated.
    #[doc(hidden)]
    pub fn has_trace(&self, address: GuestAddr) -> bool {
        self.linker.find(Key::normal(address)).is_some_and(|head| !self.needs_body(head))
    }

    /// The same cache in another arena, which is at the same place and whose tables are empty. `copy` must copy a part
    /// of this arena to that one. What is busy there, and which way its branches go, is found anew.
    #[doc(hidden)]
    pub fn duplicate(&self, mut copy: impl FnMut(Range<usize>), environment: &mut dyn Environment) -> Self {
        let Linker { code, side, routines, mode, .. } = &self.linker;
        for (start, end) in [(Arena::SIEVE, code.here()), (Arena::SIDE, side.here())] {
            copy(start..code.arena.offset(end).expect("code is in the arena"));
        }
        self.linker.fill_table(environment);
        Self {
            linker: self.linker.clone(),
            recovery: self.recovery.clone(),
            origins: self.origins.clone(),
            exits: self.exits,
            sieve_routine: self.sieve_routine.clone(),
            ..Self::new(code.arena, routines.clone(), *mode)
        }
    }

    /// The program's state at `code`, if it is known there.
    pub fn recover(&self, code: CacheAddr) -> Option<Recovery> {
        self.recovery.find(code)
    }

    fn needs_body(&self, head: HeadId) -> bool {
        self.linker.address(head, EntryPoint::Body).is_none() || self.origins.stale.has(head)
    }

    /// Makes sure of an entry point and of the body behind it.
    fn supply(&mut self, head: HeadId, entry: EntryPoint, environment: &mut dyn Environment) {
        let has_entry = self.linker.address(head, entry).is_some();
        if has_entry && !self.needs_body(head) {
            return;
        }
        if !has_entry {
            self.linker.prefix(head, entry);
        }
        self.run_into(head, environment);
    }

    /// Ends the code with the head's body, or a jump to it.
    fn run_into(&mut self, first: HeadId, environment: &mut dyn Environment) {
        let mut head = first;
        for _ in 0..MAX_CHAIN {
            if !self.needs_body(head) {
                break;
            }
            match self.translate(head, environment) {
                Some(next) => head = next,
                None => return,
            }
        }
        self.targets.push((head, EntryPoint::Body));
        self.linker.branch(iced_x86::Code::Jmp_rel32_64, head, EntryPoint::Body);
    }

    fn translate_ahead(&mut self, mut allowance: usize, environment: &mut dyn Environment) {
        let mut next = 0;
        while let Some(&(head, entry)) = self.targets.get(next).filter(|_| allowance > 0) {
            allowance -= usize::from(self.needs_body(head));
            self.supply(head, entry, environment);
            next += 1;
        }
    }

    fn translate(&mut self, head: HeadId, environment: &mut dyn Environment) -> Option<HeadId> {
        let (key, mode) = (self.linker.key(head).expect("heads are never removed"), self.mode());
        let (mid_block, guide) = (key.variant == Variant::MidBlock, self.guided.has(head).then_some(&self.guide));
        self.plan.make(Request { start: key.address, mid_block, mode: &mode, guide }, &mut self.describer, environment);
        self.define(environment);
        let guide = self.guided.has(head).then_some(&self.guide);
        for code in [&self.plan.extent].into_iter().chain(&self.plan.stub) {
            self.origins.add(head, code.clone(), self.plan.volatile);
        }
        match self.linker.address(head, EntryPoint::Body) {
            Some(first_body) => {
                self.linker.redirect(first_body, self.linker.code.here());
                self.origins.stale.set(head, false);
            }
            None => self.linker.open(head, EntryPoint::Body),
        }
        let emitter = Emitter {
            plan: &self.plan,
            guide,
            tags: &self.tags,
            linker: &mut self.linker,
            recovery: &mut self.recovery,
            targets: &mut self.targets,
            environment,
            progress: Progress::start(&mode),
        };
        emitter.trace(head)
    }

    fn define(&mut self, environment: &mut dyn Environment) {
        self.tags.clear();
        self.exits += self.plan.exits.len().max(1);
        if !self.plan.steps.is_empty() {
            if self.mode().layout.addresses {
                let code: Vec<_> = self.plan.steps.iter().map(|step| self.plan.bytes(step)).collect();
                environment.code_of_next_trace(&code.concat());
            }
            self.instructions.clear();
            self.instructions.extend(self.plan.steps.iter().map(|step| step.event));
            environment.define(Trace { instructions: &self.instructions, exits: &self.plan.exits }, &mut self.tags);
        }
    }
}

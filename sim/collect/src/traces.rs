//! The traces defined since the last restart, stored compactly, and the meaning of tags.

use crate::catalog::Catalog;
use crate::columns::{Columns, Side};
use callgraph::{Code, Home, Place};
use events::{Branch, GuestAddr, Layout, MAX_PAYLOAD_WORDS, StringOp, Tag, Trace, Transfer, VectorOp};
use rustc_hash::FxHashMap;

/// The most instructions in a trace.
pub const LONGEST_TRACE: usize = 1 << 10;

// A tag is the exit's index, the words in its payload, and its kind, so that a record can be skipped and dispatched
// without a look at any table.
const KIND_BITS: u32 = 3;
const WORDS_BITS: u32 = 6;
const MOST_EXITS: usize = 1 << (u32::BITS - KIND_BITS - WORDS_BITS);

/// Why the stream cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StreamError {
    #[error(
        "the event stream is damaged ({0}). The program has probably written through a wild pointer into rgrind's \
         memory; fix that, or use --engine=step"
    )]
    Damaged(&'static str),
    #[error("the engine defined a trace that cannot be counted ({0}). This is a bug in rgrind; try --engine=step")]
    Definition(&'static str),
}

/// What the inner loop must do after counting a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Plain,
    Call,
    Return,
    Examine,
    TailCall,
    IndirectCall,
    IndirectJump,
    /// A repeated string or vector instruction, whose cost is in its payload.
    Variable,
}

#[inline(always)]
pub fn kind_of(tag: u32) -> Kind {
    match tag % (1 << KIND_BITS) {
        0 => Kind::Plain,
        1 => Kind::Call,
        2 => Kind::Return,
        3 => Kind::Examine,
        4 => Kind::TailCall,
        5 => Kind::IndirectCall,
        6 => Kind::IndirectJump,
        _ => Kind::Variable,
    }
}

#[inline(always)]
pub fn words_of(tag: u32) -> usize {
    (tag >> KIND_BITS) as usize % (1 << WORDS_BITS)
}

#[inline(always)]
pub fn exit_of(tag: u32) -> usize {
    (tag >> (KIND_BITS + WORDS_BITS)) as usize
}

/// The 64-bit word in two units.
#[inline(always)]
pub fn word([low, high]: [u32; 2]) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

/// How control leaves a trace. "Indirect" is any transfer whose target only the next record tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The trace was cut short, on its own path.
    Prefix,
    Next,
    Boundary,
    Local,
    LocalJump,
    TailCall,
    IndirectJump,
    Call,
    IndirectCall,
    Return,
    Repeat,
    Vector,
}

impl Flow {
    fn kind(self, layout: Layout) -> Kind {
        match self {
            Self::Repeat | Self::Vector => Kind::Variable,
            _ if !layout.stack => Kind::Plain,
            Self::Prefix | Self::Next | Self::Local => Kind::Plain,
            Self::Boundary | Self::LocalJump => Kind::Examine,
            Self::TailCall => Kind::TailCall,
            Self::IndirectJump => Kind::IndirectJump,
            Self::Call => Kind::Call,
            Self::IndirectCall => Kind::IndirectCall,
            Self::Return => Kind::Return,
        }
    }
}

/// One instruction.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// From the start of its trace.
    pub offset: i32,
    pub length: u8,
    /// Of its accesses; 0 for none.
    sizes: [u8; 2],
    flags: u8,
}

impl Step {
    /// Shifted left by the access's index.
    const WRITES: u8 = 1;
    const ATOMIC: u8 = 4;
    const CONDITIONAL: u8 = 8;
    const INDIRECT: u8 = 16;
    const FOLLOWED: u8 = 32;

    fn new(instruction: &events::Instruction, offset: i32, columns: &Columns) -> Self {
        let mut step = Self { offset, length: instruction.length.max(1), sizes: [0; 2], flags: 0 };
        for (index, access) in instruction.accesses.iter().flatten().enumerate() {
            step.sizes[index] = access.size.max(1);
            step.flags |= (u8::from(columns.side(access.kind) == Side::Write) * Self::WRITES) << index;
        }
        step.flags |= (u8::from(instruction.atomic) * Self::ATOMIC)
            | (u8::from(instruction.branch == Branch::Conditional) * Self::CONDITIONAL)
            | (u8::from(instruction.branch == Branch::Indirect) * Self::INDIRECT)
            | (u8::from(instruction.followed) * Self::FOLLOWED);
        step
    }

    /// The side and size of each data access.
    #[inline]
    pub fn accesses(self) -> impl Iterator<Item = (Side, u8)> {
        let side = move |index: usize| if self.flags & Self::WRITES << index == 0 { Side::Read } else { Side::Write };
        (0..2).take_while(move |&index| self.sizes[index] != 0).map(move |index| (side(index), self.sizes[index]))
    }

    #[inline]
    pub fn is_atomic(self) -> bool {
        self.flags & Self::ATOMIC != 0
    }

    #[inline]
    pub fn is_conditional(self) -> bool {
        self.flags & Self::CONDITIONAL != 0
    }

    #[inline]
    pub fn is_indirect(self) -> bool {
        self.flags & Self::INDIRECT != 0
    }

    #[inline]
    pub fn is_followed(self) -> bool {
        self.flags & Self::FOLLOWED != 0
    }

    /// Adds all that `times` executions of it count for certain.
    #[inline]
    pub fn add_fixed_costs(self, columns: &Columns, row: &mut [u64], times: u64) {
        row[crate::columns::INSTRUCTIONS] += times;
        if row.len() > 1 {
            self.accesses().for_each(|(side, _)| columns.accesses[side as usize].add(row, times));
            columns.conditional[0].add(row, times * u64::from(self.is_conditional()));
            columns.indirect[0].add(row, times * u64::from(self.is_indirect()));
            columns.bus.add(row, times * u64::from(self.is_atomic()));
        }
    }
}

/// Where a trace starts.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub place: Place,
    pub address: GuestAddr,
    first_step: u32,
    steps: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub trace: u32,
    /// A direct target, from the start of the trace; an index of `variable`; or the home of an indirect jump.
    operand: i32,
    /// The home of the trace's start, once the exit has been taken.
    home: Home,
    pub retired: u16,
    words: u8,
    pub flow: Flow,
}

/// What a [`Kind::Variable`] instruction does.
#[derive(Clone, Copy, Debug)]
pub enum Variable {
    Repeat(StringOp),
    Vector(VectorOp),
}

/// The instructions that lead to an exit.
#[derive(Clone, Copy, Debug)]
pub struct Path<'a> {
    pub start: &'a Start,
    pub exit: &'a Exit,
    pub steps: &'a [Step],
    /// The trace's instruction after them.
    next: Option<&'a Step>,
}

impl Path<'_> {
    #[inline]
    pub fn place(&self, index: usize) -> Place {
        self.start.place.offset(self.steps[index].offset)
    }

    #[inline]
    pub fn address(&self, index: usize) -> GuestAddr {
        self.start.address + i64::from(self.steps[index].offset) as u64
    }

    #[inline]
    pub fn last(&self) -> usize {
        self.steps.len() - 1
    }

    /// The target of the exit, if it is direct.
    #[inline]
    pub fn target(&self) -> Option<Place> {
        let is_direct = matches!(self.exit.flow, Flow::Local | Flow::LocalJump | Flow::TailCall | Flow::Call);
        is_direct.then(|| self.start.place.offset(self.exit.operand))
    }

    /// Whether an instruction did not go on to the one after it in memory.
    #[inline]
    pub fn is_taken(&self, index: usize) -> bool {
        match self.exit.flow {
            _ if index < self.last() => self.steps[index].is_followed(),
            Flow::Prefix => self.steps[index].is_followed(),
            Flow::Next | Flow::Boundary | Flow::Repeat | Flow::Vector => false,
            _ => true,
        }
    }

    /// Where an instruction led, if it is a direct local jump that was taken.
    pub fn jump_target(&self, index: usize) -> Option<Place> {
        let on_path = self.steps.get(index + 1).or(self.next.filter(|_| self.exit.flow == Flow::Prefix));
        match on_path {
            Some(next) => self.steps[index].is_followed().then(|| self.start.place.offset(next.offset)),
            None => self.target().filter(|_| matches!(self.exit.flow, Flow::Local | Flow::LocalJump)),
        }
    }

    /// Whether an instruction is a jump, call or return, taken or not.
    #[inline]
    pub fn ends_block(&self, index: usize) -> bool {
        self.steps[index].is_conditional() || self.is_taken(index)
    }

    pub fn blocks(&self) -> u64 {
        (0..self.steps.len()).filter(|&index| self.ends_block(index)).count() as u64
    }
}

/// A record whose tag is valid and whose payload is all there.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub tag: u32,
    pub payload: &'a [[u32; 2]],
    /// The unit after it.
    pub end: usize,
}

impl Record<'_> {
    #[inline]
    pub fn exit(&self) -> usize {
        exit_of(self.tag)
    }

    /// The last `N` words of the payload.
    #[inline]
    pub fn last_words<const N: usize>(&self) -> [u64; N] {
        self.payload.last_chunk().map_or([0; N], |words| words.map(word))
    }
}

#[derive(Debug, Default)]
pub struct Traces {
    layout: Layout,
    starts: Vec<Start>,
    steps: Vec<Step>,
    exits: Vec<Exit>,
    variable: Vec<Variable>,
    prefixes: FxHashMap<(u32, u16), Tag>,
    longest: usize,
    /// What was wrong with a definition.
    flaw: Option<&'static str>,
}

/// No code has this home.
const UNKNOWN_HOME: Home = Home(0);

impl Traces {
    pub fn new(layout: Layout) -> Self {
        // The first exit has no valid tag, so that zeroed memory is not a record.
        let unused = Exit { trace: 0, operand: 0, home: UNKNOWN_HOME, retired: 0, words: 1, flow: Flow::Next };
        Self { layout, exits: vec![unused], longest: 1, ..Self::default() }
    }

    #[inline]
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The most instructions that a record other than a repeat stands for.
    pub fn longest(&self) -> u64 {
        self.longest as u64
    }

    pub fn exit_count(&self) -> usize {
        self.exits.len()
    }

    pub fn define(&mut self, trace: Trace<'_>, catalog: &mut Catalog, columns: &Columns, tags: &mut Vec<Tag>) {
        let address = trace.instructions.first().map_or(GuestAddr(0), |first| first.address);
        let (first_step, steps) = (self.steps.len() as u32, trace.instructions.len() as u32);
        let start = Start { place: catalog.place(address), address, first_step, steps };
        self.require(trace.instructions.len() <= LONGEST_TRACE, "too many instructions");
        self.longest = self.longest.max(trace.instructions.len());
        for instruction in trace.instructions {
            let offset = i32::try_from((instruction.address - address) as i64);
            self.require(offset.is_ok(), "its instructions are too far apart");
            self.steps.push(Step::new(instruction, offset.unwrap_or(0), columns));
        }
        self.starts.push(start);
        let (mut counted, mut addresses) = (0, 0);
        for exit in trace.exits {
            let retired = usize::from(exit.retired);
            let Some(run) = trace.instructions.get(counted..retired).filter(|_| retired > 0) else {
                self.require(false, "an exit is out of place");
                tags.push(Tag(0));
                continue;
            };
            if self.layout.addresses {
                addresses += run.iter().flat_map(|instruction| instruction.accesses).flatten().count();
            }
            counted = retired;
            let site = start.place.offset(self.steps[first_step as usize + retired - 1].offset);
            let (flow, operand) = self.classify(exit.transfer, &start, site, catalog);
            let words = addresses + self.layout.transfer_words(exit.transfer);
            tags.push(self.add_exit(self.starts.len() as u32 - 1, exit.retired, words, flow, operand));
        }
    }

    fn classify(&mut self, transfer: Transfer, start: &Start, site: Place, catalog: &mut Catalog) -> (Flow, i32) {
        let offset = |target: GuestAddr| i32::try_from((target - start.address) as i64).ok();
        // A target in another object is left to the next record, since it may be mapped anew before the jump.
        let direct = |target: Option<GuestAddr>| {
            let (offset, place) = (offset(target?)?, catalog.place(target?));
            (start.place.offset(offset) == place).then_some((offset, place))
        };
        match transfer {
            Transfer::Next => (Flow::Next, 0),
            Transfer::Boundary => (Flow::Boundary, 0),
            Transfer::Return => (Flow::Return, 0),
            Transfer::Local(target) => (Flow::Local, offset(target).unwrap_or(0)),
            Transfer::Call(target) => direct(target).map_or((Flow::IndirectCall, 0), |(at, _)| (Flow::Call, at)),
            Transfer::Jump(target) => match direct(target) {
                Some((at, place)) if self.layout.stack && catalog.is_tail_call(site, place) => (Flow::TailCall, at),
                Some((at, _)) => (Flow::LocalJump, at),
                None => (Flow::IndirectJump, -1),
            },
            Transfer::Repeat(op) => (Flow::Repeat, self.add_variable(Variable::Repeat(op))),
            Transfer::Vector(op) => (Flow::Vector, self.add_variable(Variable::Vector(op))),
        }
    }

    fn add_variable(&mut self, variable: Variable) -> i32 {
        self.variable.push(variable);
        self.variable.len() as i32 - 1
    }

    pub fn define_prefix(&mut self, of: Tag, retired: u16) -> Tag {
        let trace = self.is_valid(of.0).then(|| self.exits[exit_of(of.0)].trace);
        let Some(trace) = trace.filter(|&it| (1..=self.starts[it as usize].steps).contains(&retired.into())) else {
            self.require(false, "a prefix is out of place");
            return Tag(0);
        };
        if let Some(&tag) = self.prefixes.get(&(trace, retired)) {
            return tag;
        }
        let steps = &self.steps[self.starts[trace as usize].first_step as usize..][..retired.into()];
        let words = if self.layout.addresses { steps.iter().flat_map(|step| step.accesses()).count() } else { 0 };
        let tag = self.add_exit(trace, retired, words, Flow::Prefix, 0);
        *self.prefixes.entry((trace, retired)).or_insert(tag)
    }

    fn add_exit(&mut self, trace: u32, retired: u16, words: usize, flow: Flow, operand: i32) -> Tag {
        self.require(words <= MAX_PAYLOAD_WORDS, "a payload is too long");
        self.require(self.exits.len() < MOST_EXITS, "too many exits");
        self.exits.push(Exit { trace, operand, home: UNKNOWN_HOME, retired, words: words as u8, flow });
        Tag(self.tag(self.exits.len() - 1))
    }

    #[inline]
    fn tag(&self, index: usize) -> u32 {
        let exit = &self.exits[index];
        ((index as u32) << WORDS_BITS | u32::from(exit.words)) << KIND_BITS | exit.flow.kind(self.layout) as u32
    }

    fn require(&mut self, condition: bool, flaw: &'static str) {
        if !condition {
            self.flaw = Some(flaw);
        }
    }

    /// Fails if a definition was beyond the limits.
    pub fn check(&self) -> Result<(), StreamError> {
        self.flaw.map_or(Ok(()), |flaw| Err(StreamError::Definition(flaw)))
    }

    #[inline]
    fn is_valid(&self, tag: u32) -> bool {
        (1..self.exits.len()).contains(&exit_of(tag)) && self.tag(exit_of(tag)) == tag
    }

    /// The record that begins at unit `at`.
    #[inline]
    pub fn record<'a>(&self, units: &'a [u32], at: usize) -> Result<Record<'a>, StreamError> {
        let tag = units.get(at).copied().filter(|&tag| self.is_valid(tag));
        let tag = tag.ok_or(StreamError::Damaged("a record has an unknown tag"))?;
        let start = at + self.layout.header_units();
        let end = start + 2 * words_of(tag);
        let payload = units.get(start..end).ok_or(StreamError::Damaged("a record is cut short"))?;
        Ok(Record { tag, payload: payload.as_chunks().0, end })
    }

    /// Passes the records at the start of `units` that are only a tag. Returns their number and their instructions.
    pub fn skip_bare_records(&self, units: &[u32]) -> (usize, u64) {
        let bare = if self.layout.addresses { &[] } else { units };
        let exits = bare.iter().map_while(|&tag| self.exits.get(exit_of(tag)).filter(|exit| exit.words == 0));
        exits.fold((0, 0), |(records, instructions), exit| (records + 1, instructions + u64::from(exit.retired)))
    }

    /// The path to a valid exit.
    #[inline]
    pub fn path(&self, exit: usize) -> Path<'_> {
        let exit = &self.exits[exit];
        let start = &self.starts[exit.trace as usize];
        let (steps, rest) = self.steps[start.first_step as usize..].split_at(exit.retired.into());
        Path { start, exit, steps, next: rest.first().filter(|_| u32::from(exit.retired) < start.steps) }
    }

    #[inline]
    pub fn exit(&self, exit: usize) -> &Exit {
        &self.exits[exit]
    }

    /// Where the trace of a tag starts. A bad tag gives `None` or nonsense.
    #[inline(always)]
    pub fn start_of(&self, tag: u32) -> Option<&Start> {
        self.starts.get(self.exits.get(exit_of(tag))?.trace as usize)
    }

    pub fn variable(&self, exit: usize) -> Variable {
        self.variable[self.exits[exit].operand as usize]
    }

    /// Notes that an exit has been taken, which lets [`Self::stays_home`] say yes for it.
    pub fn find_homes(&mut self, exit: usize, code: &mut impl Code) {
        if self.exits[exit].home == UNKNOWN_HOME {
            let path = self.path(exit);
            let (start, site) = (path.start.place, path.place(path.last()));
            let exit = &mut self.exits[exit];
            exit.home = code.home(start);
            if exit.flow == Flow::IndirectJump {
                exit.operand = code.home(site).0 as i32;
            }
        }
    }

    /// Whether an indirect jump is known to have led to code with its own home, given the next tag.
    #[inline(always)]
    pub fn stays_home(&self, jump: u32, next: u32) -> bool {
        let (jump, next) = (self.exits.get(exit_of(jump)), self.exits.get(exit_of(next)));
        jump.zip(next).is_some_and(|(jump, next)| jump.operand as u32 == next.home.0)
    }
}

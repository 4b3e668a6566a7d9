//! The traces defined since the last restart, stored compactly.

use super::catalog::Catalog;
use super::instruction::{Instruction, Side};
use super::path::{Exit, Flow, Path, Start};
use super::record::{self, Record, StreamError, exit_of, words_of};
use crate::options::Attribution;
use callgraph::{Code, Place};
use events::{GuestAddr, Layout, MAX_PAYLOAD_WORDS, StringOp, Tag, Trace, Transfer, VectorOp};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The most instructions in a trace.
pub const LONGEST_TRACE: usize = 1 << 10;

/// What a [`record::Kind::Variable`] instruction does.
#[derive(Clone, Copy, Debug)]
pub enum Variable {
    Repeat(StringOp),
    Vector(VectorOp),
}

#[derive(Clone, Debug, Default)]
pub struct Traces {
    layout: Layout,
    starts: Vec<Start>,
    instructions: Vec<Instruction>,
    exits: Vec<Exit>,
    /// The basic blocks on the path to each exit.
    blocks: Vec<u16>,
    variable: Vec<Variable>,
    prefixes: FxHashMap<(u32, u16), Tag>,
    /// The bytes of the instructions, if a model needs them, and where those of each trace begin.
    code: Vec<u8>,
    code_starts: Vec<usize>,
    longest: usize,
    starts_taken: usize,
    /// How many of the traces an earlier process has defined.
    inherited: usize,
    /// What was wrong with a definition.
    flaw: Option<&'static str>,
}

impl Traces {
    pub fn new(layout: Layout) -> Self {
        // The first exit has no valid tag, so that zeroed memory is not a record.
        let unused = Exit { trace: 0, operand: 0, retired: 0, words: 1, flow: Flow::Next };
        Self { layout, exits: vec![unused], blocks: vec![0], longest: 1, ..Self::default() }
    }

    /// The same traces for another process, which numbers its objects in its own way.
    pub fn inherited(self) -> Self {
        Self { inherited: self.starts.len(), starts_taken: self.starts.len(), ..self }
    }

    /// Gives the inherited traces in `range` their places in this process.
    pub fn place_inherited(&mut self, range: Range<GuestAddr>, catalog: &Catalog) {
        let first = catalog.objects.place(range.start);
        for start in self.starts[..self.inherited].iter_mut().filter(|start| range.contains(&start.address)) {
            start.place = Place::new(first.object(), first.address() + (start.address - range.start));
        }
    }

    #[inline]
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The most instructions that a record other than a repeat stands for.
    pub fn longest(&self) -> u64 {
        self.longest as u64
    }

    pub fn trace_count(&self) -> usize {
        self.starts.len()
    }

    /// Where the traces start that were defined since the last call.
    pub fn take_new_starts(&mut self) -> impl Iterator<Item = Place> {
        let new = std::mem::replace(&mut self.starts_taken, self.starts.len())..;
        self.starts[new].iter().map(|start| start.place)
    }

    pub fn exit_count(&self) -> usize {
        self.exits.len()
    }

    /// Keeps the bytes of the trace that is defined next.
    pub fn add_code(&mut self, code: &[u8]) {
        self.code_starts.resize(self.starts.len() + 1, self.code.len());
        self.code.extend_from_slice(code);
    }

    /// The bytes of a path's instructions and then some, if the engine has given them.
    pub fn code(&self, path: &Path) -> &[u8] {
        self.code_starts.get(path.exit.trace as usize).map_or(&[], |&start| &self.code[start..])
    }

    pub fn define(&mut self, trace: Trace<'_>, catalog: &mut Catalog, tags: &mut Vec<Tag>) {
        let address = trace.instructions.first().map_or(GuestAddr(0), |first| first.address);
        catalog.setup.more.runtime.inspect(|&runtime| catalog.objects.note_announcement(address, runtime));
        let (first, length) = (self.instructions.len() as u32, trace.instructions.len() as u32);
        let start = Start { place: catalog.objects.place(address), address, first, length };
        self.require(trace.instructions.len() <= LONGEST_TRACE, "too many instructions");
        self.longest = self.longest.max(trace.instructions.len());
        let modify = if catalog.setup.options.attribution == Attribution::Calls { Side::Write } else { Side::Read };
        for instruction in trace.instructions {
            let offset = i32::try_from((instruction.address - address) as i64);
            self.require(offset.is_ok(), "its instructions are too far apart");
            self.instructions.push(Instruction::new(instruction, offset.unwrap_or(0), modify));
        }
        self.starts.push(start);
        if self.layout.stack {
            self.fold_stub(trace, &start, catalog);
        }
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
            let site = start.place.offset(self.instructions[first as usize + retired - 1].offset);
            let (flow, operand) = self.classify(exit.transfer, &start, site, catalog);
            let carried = self.layout.carried(exit.transfer, || catalog.carried(address, exit.transfer));
            let words = addresses + self.layout.transfer_words_with(exit.transfer, carried);
            tags.push(self.add_exit(self.starts.len() as u32 - 1, exit.retired, words, flow, operand));
        }
    }

    /// See [`events::Observer::folds_stub`]. No local jump leads into a stub from outside.
    fn fold_stub(&mut self, trace: Trace<'_>, start: &Start, catalog: &Catalog) {
        let instructions = &mut self.instructions[start.first as usize..];
        let is_in_stub = |it: &Instruction| catalog.objects.is_stub(start.place.offset(it.offset));
        if trace.exits.last().is_some_and(|exit| exit.transfer == Transfer::Call(None))
            && let Some(call) = instructions.iter().rposition(|it| !is_in_stub(it))
            && instructions[call].is_followed()
        {
            instructions[call + 1..].iter_mut().for_each(Instruction::fold);
        }
    }

    fn classify(&mut self, transfer: Transfer, start: &Start, site: Place, catalog: &mut Catalog) -> (Flow, i32) {
        let offset = |target: GuestAddr| i32::try_from((target - start.address) as i64).ok();
        // A target in another object is left to the next record, since it may be mapped anew before the jump.
        let direct = |target: Option<GuestAddr>| {
            let (offset, place) = (offset(target?)?, catalog.objects.place(target?));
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
                None => (Flow::IndirectJump, 0),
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
        let Some(trace) = trace.filter(|&it| (1..=self.starts[it as usize].length).contains(&retired.into())) else {
            self.require(false, "a prefix is out of place");
            return Tag(0);
        };
        if let Some(&tag) = self.prefixes.get(&(trace, retired)) {
            return tag;
        }
        let instructions = &self.instructions[self.starts[trace as usize].first as usize..][..retired.into()];
        let words = if self.layout.addresses { instructions.iter().flat_map(|it| it.accesses()).count() } else { 0 };
        let tag = self.add_exit(trace, retired, words, Flow::Prefix, 0);
        *self.prefixes.entry((trace, retired)).or_insert(tag)
    }

    fn add_exit(&mut self, trace: u32, retired: u16, words: usize, flow: Flow, operand: i32) -> Tag {
        self.require(words <= MAX_PAYLOAD_WORDS, "a payload is too long");
        self.require(self.exits.len() < record::MOST_EXITS, "too many exits");
        self.exits.push(Exit { trace, operand, retired, words: words as u8, flow });
        self.blocks.push(self.path(self.exits.len() - 1).blocks() as u16);
        Tag(self.tag(self.exits.len() - 1))
    }

    #[inline]
    fn tag(&self, index: usize) -> u32 {
        let exit = &self.exits[index];
        record::tag(index, exit.words, exit.flow.kind(self.layout))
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

    /// Passes the records at the start of `units` that are only a tag. Returns their number and their instructions,
    /// and counts each exit in `taken`.
    pub fn skip_bare_records(&self, units: &[u32], taken: &mut Vec<u32>) -> (usize, u64) {
        taken.resize(self.exits.len(), 0);
        let (mut records, mut instructions) = (0, 0);
        for index in units.iter().map(|&tag| exit_of(tag)).take_while(|_| !self.layout.addresses) {
            let Some(exit) = self.exits.get(index).filter(|exit| exit.words == 0) else { break };
            taken[index] = taken[index].wrapping_add(1);
            (records, instructions) = (records + 1, instructions + u64::from(exit.retired));
        }
        (records, instructions)
    }

    /// The path to a valid exit.
    #[inline]
    pub fn path(&self, exit: usize) -> Path<'_> {
        let exit = &self.exits[exit];
        let start = &self.starts[exit.trace as usize];
        let (instructions, rest) = self.instructions[start.first as usize..].split_at(exit.retired.into());
        Path { start, exit, instructions, next: rest.first().filter(|_| u32::from(exit.retired) < start.length) }
    }

    #[inline]
    pub fn exit(&self, exit: usize) -> &Exit {
        &self.exits[exit]
    }

    /// The basic blocks on the path to a valid exit.
    #[inline]
    pub fn blocks(&self, exit: usize) -> u64 {
        self.blocks[exit].into()
    }

    /// Where the trace of a tag starts. A bad tag gives `None` or nonsense.
    #[inline(always)]
    pub fn start_of(&self, tag: u32) -> Option<&Start> {
        self.starts.get(self.exits.get(exit_of(tag))?.trace as usize)
    }

    pub fn variable(&self, exit: usize) -> Variable {
        self.variable[self.exits[exit].operand as usize]
    }
}

//! A trace up to one of its exits.

use super::instruction::Instruction;
use super::record::Kind;
use callgraph::Place;
use events::{GuestAddr, Layout};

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
    pub(super) fn kind(self, layout: Layout) -> Kind {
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

/// Where a trace starts.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub place: Place,
    pub address: GuestAddr,
    /// The index of its first instruction among those of all traces, and how many it has.
    pub(super) first: u32,
    pub(super) length: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub trace: u32,
    /// A direct target, from the start of the trace, or the index of a string or vector operation.
    pub(super) operand: i32,
    pub retired: u16,
    pub(super) words: u8,
    pub flow: Flow,
}

/// The instructions that lead to an exit.
#[derive(Clone, Copy, Debug)]
pub struct Path<'a> {
    pub start: &'a Start,
    pub exit: &'a Exit,
    pub instructions: &'a [Instruction],
    /// The trace's instruction after them.
    pub(super) next: Option<&'a Instruction>,
}

impl<'a> Path<'a> {
    /// The place that is charged for an instruction.
    #[inline]
    pub fn place(&self, mut index: usize) -> Place {
        while self.instructions[index].is_folded() {
            index -= 1;
        }
        self.start.place.offset(self.instructions[index].offset)
    }

    /// Each instruction, after its [place](Self::place).
    #[inline(always)]
    pub fn placed(self) -> impl ExactSizeIterator<Item = (Place, Instruction)> + use<'a> {
        let (start, mut offset) = (self.start.place, 0);
        self.instructions.iter().map(move |&instruction| {
            offset = if instruction.is_folded() { offset } else { instruction.offset };
            (start.offset(offset), instruction)
        })
    }

    #[inline]
    pub fn address(&self, index: usize) -> GuestAddr {
        self.start.address + i64::from(self.instructions[index].offset) as u64
    }

    #[inline]
    pub fn last(&self) -> usize {
        self.instructions.len() - 1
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
            _ if index < self.last() => self.instructions[index].is_followed(),
            Flow::Prefix => self.instructions[index].is_followed(),
            Flow::Next | Flow::Boundary | Flow::Repeat | Flow::Vector => false,
            _ => true,
        }
    }

    /// Where an instruction led, if it is a direct local jump that was taken.
    pub fn jump_target(&self, index: usize) -> Option<Place> {
        let on_path = self.instructions.get(index + 1).or(self.next.filter(|_| self.exit.flow == Flow::Prefix));
        match on_path {
            Some(next) if next.is_folded() => None,
            Some(next) => self.instructions[index].is_followed().then(|| self.start.place.offset(next.offset)),
            None => self.target().filter(|_| matches!(self.exit.flow, Flow::Local | Flow::LocalJump)),
        }
    }

    /// Whether an instruction is a jump, call or return, taken or not.
    #[inline]
    pub fn ends_block(&self, index: usize) -> bool {
        self.instructions[index].is_conditional() || self.is_taken(index)
    }

    pub fn blocks(&self) -> u64 {
        let earlier =
            self.instructions[..self.last()].iter().map(|it| u64::from(it.is_conditional() | it.is_followed()));
        earlier.sum::<u64>() + u64::from(self.ends_block(self.last()))
    }
}

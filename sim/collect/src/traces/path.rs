//! A trace up to one of its exits.

use super::{Exit, Flow, Start, Step};
use callgraph::Place;
use events::GuestAddr;

/// The instructions that lead to an exit.
#[derive(Clone, Copy, Debug)]
pub struct Path<'a> {
    pub start: &'a Start,
    pub exit: &'a Exit,
    pub steps: &'a [Step],
    /// The trace's instruction after them.
    pub(super) next: Option<&'a Step>,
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

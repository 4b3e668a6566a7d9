//! Runs of instructions, prepared once for the passes.

use crate::decode::{Control, Instruction, Slow};
use crate::op::Op;
use crate::parameters::LINE;
use crate::ports::Pressure;
use crate::predictor::Outlook;
use cachemodel::Address;

/// Operations are copied so many at a time.
pub const COPIED: usize = 16;

/// No path has more operations.
pub const MOST_OPS: usize = 4096;

/// What is done with one address of a record. The indices are within its path.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub op: u16,
    pub instruction: u16,
    /// Its size less 1.
    pub last_byte: u8,
    pub is_store: bool,
    /// For a load that is stored back: how many operations later. Otherwise 0.
    pub to_store: u8,
    /// The low bits of its instruction's address, by which the prefetcher knows it.
    pub label: u8,
}

/// Why a block ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// Only the path does. The block goes on in the next.
    Cut,
    /// With its line, or with a branch that needs no prediction.
    Plain,
    Conditional,
    /// With the entry of [`Paths::slow`] that has this index.
    Slow(u32),
}

/// Consecutive instructions that begin in one line. Where a block ends follows from its last instruction alone, so that
/// the cuts between paths make no difference.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub pressure: Pressure,
    /// Of its last instruction.
    pub address: Address,
    pub end: End,
    pub is_taken: bool,
    pub outlook: Outlook,
    pub first_instruction: u16,
    pub last_instruction: u16,
    pub first_op: u16,
    /// The operation before which its end counts.
    pub end_op: u16,
}

/// Names a run of instructions in [`Paths`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Path {
    pub(crate) first_op: u32,
    pub(crate) steps: Steps,
    pub(crate) ops: u16,
    /// Whether the core is to be told its target.
    pub ends_indirectly: bool,
}

impl Path {
    #[inline(always)]
    pub fn operations(self) -> u16 {
        self.ops
    }
}

/// Where the accesses and the blocks of a path are, each as a start and an end. It is copied as a whole.
pub type Steps = [u32; 4];

pub struct Paths {
    /// With [`COPIED`] spare ones at the end.
    pub(crate) ops: Vec<Op>,
    accesses: Vec<Access>,
    blocks: Vec<Block>,
    pub(crate) slow: Vec<Slow>,
}

impl Default for Paths {
    fn default() -> Self {
        Self { ops: vec![Op::IDLE; COPIED], accesses: Vec::new(), blocks: Vec::new(), slow: Vec::new() }
    }
}

impl Paths {
    /// Adds instructions, each with whether it is a branch that is taken. `each_op` is told which of them each operation
    /// belongs to.
    pub fn add(&mut self, run: impl Iterator<Item = (Instruction, bool)>, mut each_op: impl FnMut(u16)) -> Path {
        self.ops.truncate(self.ops.len() - COPIED);
        let [first_op, first_access, first_block] = [self.ops.len(), self.accesses.len(), self.blocks.len()];
        let mut ends_indirectly = false;
        for (index, (instruction, is_taken)) in (0..).zip(run) {
            let (Instruction { address, accesses, ops, .. }, op) = (instruction, (self.ops.len() - first_op) as u16);
            self.ops.extend(ops.into_iter().flatten().inspect(|_| each_op(index)));
            let (end_op, label) = ((self.ops.len() - first_op) as u16, address.0 as u8);
            for number in 1..=accesses.count {
                let stores = accesses.store > 0 && number == accesses.count;
                let is_store = stores && (number > 1 || accesses.load == 0);
                let (op, size) = if is_store { (end_op - 1, accesses.store) } else { (op, accesses.load) };
                let to_store = if stores { (end_op - 1 - op) as u8 } else { 0 };
                let last_byte = size.clamp(1, LINE as u8) - 1;
                self.accesses.push(Access { op, instruction: index, last_byte, is_store, to_store, label });
            }
            let mut block = self.block_of(&instruction, is_taken, index, op..end_op);
            if self.blocks.len() > first_block
                && let Some(begun) = self.blocks.pop_if(|block| block.end == End::Cut)
            {
                block.pressure.add(&begun.pressure);
                (block.first_instruction, block.first_op) = (begun.first_instruction, begun.first_op);
            }
            self.blocks.push(block);
            ends_indirectly = instruction.control == Control::Indirect;
        }
        let ops = (self.ops.len() - first_op) as u16;
        self.ops.extend([Op::IDLE; COPIED]);
        let steps = [first_access, self.accesses.len(), first_block, self.blocks.len()].map(|index| index as u32);
        Path { first_op: first_op as u32, steps, ops, ends_indirectly }
    }

    /// A block of one instruction.
    fn block_of(&mut self, instruction: &Instruction, is_taken: bool, index: u16, ops: std::ops::Range<u16>) -> Block {
        let Instruction { address, length, control, mut pressure, .. } = *instruction;
        let is_taken = control != Control::None && (is_taken || control != Control::Conditional);
        if is_taken {
            pressure.add_taken_branch();
        }
        let (end, end_op, outlook) = match (instruction.slow, control) {
            (Some(slow), _) => {
                self.slow.push(slow);
                let computation = ops.start + u16::from(instruction.ops[0].is_some());
                (End::Slow(self.slow.len() as u32 - 1), computation, Outlook::NEVER_SETTLED)
            }
            (_, Control::Conditional) => (End::Conditional, ops.end, Outlook::of_branch(is_taken)),
            _ if is_taken || address.0 % LINE + u64::from(length) >= LINE => (End::Plain, ops.end, Outlook::SETTLED),
            _ => (End::Cut, ops.end, Outlook::NEVER_SETTLED),
        };
        let (first_instruction, last_instruction, first_op) = (index, index, ops.start);
        Block { pressure, address, end, is_taken, outlook, first_instruction, last_instruction, first_op, end_op }
    }

    #[inline(always)]
    pub(crate) fn accesses(&self, steps: &Steps) -> &[Access] {
        &self.accesses[steps[0] as usize..steps[1] as usize]
    }

    #[inline(always)]
    pub(crate) fn blocks(&self, steps: &Steps) -> &[Block] {
        &self.blocks[steps[2] as usize..steps[3] as usize]
    }

    /// What the passes will read first of a path, for the host to prefetch.
    #[inline(always)]
    pub fn wanted_soon(&self, path: &Path) -> [*const u8; 3] {
        let block = self.blocks.as_ptr().wrapping_add(path.steps[2] as usize);
        [self.accesses.as_ptr().wrapping_add(path.steps[0] as usize).cast(), block.cast(), block.wrapping_add(2).cast()]
    }

    /// The address and the index of a path's last instruction.
    #[inline(always)]
    pub fn last_instruction(&self, path: Path) -> (Address, u16) {
        self.blocks(&path.steps).last().map_or((Address(0), 0), |block| (block.address, block.last_instruction))
    }
}

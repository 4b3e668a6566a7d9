//! The *fixed* costs of an instruction: the events that it causes every time, whatever the models find.

use crate::code::{Instruction, Path};
use crate::columns::{ColumnSet, Columns, INSTRUCTIONS};

/// The columns of `Dr` and `Dw`, if caches are simulated.
pub const READS: usize = 1;
pub const WRITES: usize = 2;

#[derive(Clone, Copy, Debug)]
pub struct FixedColumns {
    /// By [`crate::code::Side`].
    pub accesses: [ColumnSet; 3],
    conditional: ColumnSet,
    indirect: ColumnSet,
    atomic: ColumnSet,
}

impl FixedColumns {
    pub fn new(columns: &Columns) -> Self {
        let [conditional, indirect, atomic] = columns.find(["Bc", "Bi", "Ge"]);
        Self { accesses: columns.find(["Ir", "Dr", "Dw"]), conditional, indirect, atomic }
    }

    /// Whether any event of a [`PathCosts`] is counted.
    pub fn has_path_costs(&self) -> bool {
        !(self.conditional | self.indirect | self.atomic).is_empty()
    }

    /// Adds `times` executions of an instruction to a row.
    #[inline]
    pub fn add_instruction(&self, row: &mut [u64], instruction: Instruction, times: u64) {
        row[INSTRUCTIONS] += times;
        if row.len() > 1 {
            instruction.accesses().for_each(|(side, _)| self.accesses[side as usize].add(row, times));
            self.conditional.add(row, times * u64::from(instruction.is_conditional()));
            self.indirect.add(row, times * u64::from(instruction.is_indirect()));
            self.atomic.add(row, times * u64::from(instruction.is_atomic()));
        }
    }

    #[inline(always)]
    pub fn add_path(&self, row: &mut [u64], costs: PathCosts) {
        self.conditional.add(row, costs.conditional.into());
        self.indirect.add(row, costs.indirect.into());
        self.atomic.add(row, costs.atomic.into());
    }
}

/// What the path to an exit counts, beyond its instructions and accesses.
#[derive(Clone, Copy, Debug, Default)]
pub struct PathCosts {
    pub conditional: u16,
    pub indirect: u16,
    atomic: u16,
    pub blocks: u16,
}

impl PathCosts {
    pub fn of(path: &Path) -> Self {
        let count = |test: fn(_) -> bool| path.instructions.iter().filter(|&&it| test(it)).count() as u16;
        Self {
            conditional: count(Instruction::is_conditional),
            indirect: count(Instruction::is_indirect),
            atomic: count(Instruction::is_atomic),
            blocks: path.blocks() as u16,
        }
    }
}

//! What is kept of an instruction.

use crate::columns::{Columns, Side};
use events::Branch;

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

    pub(super) fn new(instruction: &events::Instruction, offset: i32, columns: &Columns) -> Self {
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

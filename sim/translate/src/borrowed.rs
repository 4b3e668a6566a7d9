//! Shares the borrowed registers between the program and the translator, within one trace.

use crate::assembler::Assembler;
use crate::{CursorPlace, Mode, Slot};
use iced_x86::Register::{self, R8, R9, R10, R11};
use isa::RegisterSet;

/// What a borrowed register is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Cursor,
    Budget,
    /// Where the next access is listed for the sieve.
    List,
}

impl Role {
    pub(crate) fn slot(self) -> Slot {
        [Slot::Cursor, Slot::Budget, Slot::List][self as usize]
    }

    /// The roles of a mode, each with the register that holds it between traces.
    pub(crate) fn homes(budget: bool, sieve: bool) -> impl Iterator<Item = (Self, Register)> + Clone {
        let roles = [Some(Self::Cursor), budget.then_some(Self::Budget), sieve.then_some(Self::List)];
        roles.into_iter().flatten().zip(REGISTERS.into_iter().skip(1))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Content {
    Role(Role),
    /// A copy of the program's value, which is also in its slot.
    Program,
    Nothing,
}

pub(crate) const REGISTERS: [Register; 4] = [R10, R11, R9, R8];

/// What each borrowed register holds at the current point. The value of a role that no register has is in its slot.
#[derive(Clone)]
pub(crate) struct Borrowed {
    contents: [Content; 4],
    /// The contents between traces.
    home: [Content; 4],
    count: usize,
}

impl Borrowed {
    /// The state between traces.
    pub(crate) fn at_home(mode: &Mode) -> Self {
        let mut home = [Content::Nothing; 4];
        for (role, register) in Role::homes(mode.budget, mode.layout.sieve.is_some()) {
            home[index_of(register)] = Content::Role(role);
        }
        Self { contents: home, home, count: mode.borrowed().len() }
    }

    /// Whether an instruction that uses these registers leaves one for [`Self::temporary`].
    pub(crate) fn has_spare(used: RegisterSet) -> bool {
        !used.contains(R10) || !used.contains(R11)
    }

    pub(crate) fn place(&self, role: Role) -> CursorPlace {
        self.holder(role).map_or(CursorPlace::Slot, |index| CursorPlace::Register(REGISTERS[index]))
    }

    /// Makes the registers in `used` the program's, with its values in those that are in `needed`.
    #[inline]
    pub(crate) fn lend(&mut self, code: &mut Assembler, used: RegisterSet, needed: RegisterSet) {
        for (index, register) in REGISTERS.into_iter().enumerate().take(self.count) {
            if used.contains(register) {
                self.vacate(code, index, used);
                if needed.contains(register) && self.contents[index] != Content::Program {
                    code.restore(register, Slot::Program(register));
                    self.contents[index] = Content::Program;
                }
            }
        }
    }

    /// Stores the registers that the program has just written.
    #[inline]
    pub(crate) fn written(&mut self, code: &mut Assembler, writes: RegisterSet) {
        for (index, register) in REGISTERS.into_iter().enumerate().take(self.count) {
            if writes.contains(register) {
                code.save(Slot::Program(register), register);
                self.contents[index] = Content::Program;
            }
        }
    }

    /// A register outside `keep` that the caller may overwrite.
    pub(crate) fn temporary(&mut self, code: &mut Assembler, keep: RegisterSet) -> Register {
        let index = self.free(keep).unwrap_or_else(|| {
            let index = (0..self.count).rfind(|&index| !keep.contains(REGISTERS[index]));
            let index = index.expect("instructions that need every borrowed register are not translated");
            self.vacate(code, index, RegisterSet::TRACKED);
            index
        });
        self.contents[index] = Content::Nothing;
        REGISTERS[index]
    }

    /// The register that holds `role`, which is loaded into one outside `keep` if need be.
    pub(crate) fn role(&mut self, code: &mut Assembler, role: Role, keep: RegisterSet) -> Register {
        if let Some(index) = self.holder(role) {
            return REGISTERS[index];
        }
        let register = self.temporary(code, keep);
        code.restore(register, role.slot());
        self.contents[index_of(register)] = Content::Role(role);
        register
    }

    /// Returns to the state between traces, but for `r10`. Leaves the registers in `keep` alone unless they are homes.
    #[inline]
    pub(crate) fn go_home(&mut self, code: &mut Assembler, keep: RegisterSet) {
        for (home, register) in REGISTERS.into_iter().enumerate().take(self.count) {
            if let Content::Role(role) = self.home[home]
                && self.contents[home] != self.home[home]
            {
                self.vacate(code, home, keep | RegisterSet::of(register));
                match self.holder(role) {
                    Some(index) => {
                        code.mov(register, REGISTERS[index]);
                        self.contents[index] = Content::Nothing;
                    }
                    None => code.restore(register, role.slot()),
                }
                self.contents[home] = Content::Role(role);
            }
        }
    }

    /// Makes `r10` free to overwrite, and leaves the registers in `keep` alone.
    pub(crate) fn claim_scratch(&mut self, code: &mut Assembler, keep: RegisterSet) {
        self.vacate(code, index_of(R10), keep | RegisterSet::of(R10));
        self.contents[index_of(R10)] = Content::Nothing;
    }

    fn holder(&self, role: Role) -> Option<usize> {
        self.contents[..self.count].iter().position(|&content| content == Content::Role(role))
    }

    fn free(&self, keep: RegisterSet) -> Option<usize> {
        (0..self.count)
            .find(|&index| !keep.contains(REGISTERS[index]) && !matches!(self.contents[index], Content::Role(_)))
    }

    /// Moves a role out of a register: to one outside `keep`, which costs no time, or else to its slot.
    fn vacate(&mut self, code: &mut Assembler, index: usize, keep: RegisterSet) {
        let Content::Role(role) = self.contents[index] else {
            return;
        };
        match self.free(keep) {
            Some(other) => {
                code.mov(REGISTERS[other], REGISTERS[index]);
                self.contents[other] = Content::Role(role);
            }
            None => code.save(role.slot(), REGISTERS[index]),
        }
        self.contents[index] = Content::Nothing;
    }
}

fn index_of(register: Register) -> usize {
    REGISTERS.iter().position(|&borrowed| borrowed == register).expect("only borrowed registers are tracked")
}

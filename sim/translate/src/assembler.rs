//! A thin layer over the encoder, for the few instruction forms that translated code adds.

use crate::{Arena, CacheAddr, Host, Slot};
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

/// A short forward branch whose target is not known yet.
#[must_use]
pub(crate) struct Label {
    at: CacheAddr,
    code: Code,
}

/// Appends code at a known address.
pub(crate) struct Assembler {
    pub(crate) arena: Arena,
    encoder: Encoder,
    /// The address of the first byte that is still in the encoder's buffer.
    start: CacheAddr,
    here: CacheAddr,
}

pub(crate) fn at(base: Register, displacement: i64) -> MemoryOperand {
    MemoryOperand::with_base_displ_size(base, displacement, u32::from(displacement != 0))
}

pub(crate) fn sum(base: Register, index: Register, displacement: i64) -> MemoryOperand {
    MemoryOperand::with_base_index_scale_displ_size(base, index, 1, displacement, u32::from(displacement != 0))
}

pub(crate) fn relative(address: u64) -> MemoryOperand {
    MemoryOperand::with_base_displ(Register::RIP, address as i64)
}

impl Assembler {
    pub(crate) fn new(arena: Arena, offset: usize) -> Self {
        let start = arena.address(offset);
        Self { arena, encoder: Encoder::new(64), start, here: start }
    }

    pub(crate) fn here(&self) -> CacheAddr {
        self.here
    }

    /// Goes on at another address. Nothing may be waiting to be written.
    pub(crate) fn seek(&mut self, address: CacheAddr) {
        debug_assert_eq!(self.start, self.here);
        (self.start, self.here) = (address, address);
    }

    /// Removes and returns what has been assembled.
    pub(crate) fn take(&mut self) -> Vec<u8> {
        self.start = self.here;
        self.encoder.take_buffer()
    }

    /// Writes what has been assembled to the arena.
    pub(crate) fn commit(&mut self, host: &mut dyn Host) {
        let start = self.start;
        let mut bytes = self.take();
        if !bytes.is_empty() {
            host.write(start, &bytes);
            bytes.clear();
        }
        self.encoder.set_buffer(bytes);
    }

    /// Appends an instruction of the program, unchanged.
    pub(crate) fn copy(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.encoder.write_u8(byte));
        self.here = self.here + bytes.len();
    }

    #[inline]
    pub(crate) fn emit(&mut self, instruction: Result<Instruction, IcedError>) {
        let length = instruction.and_then(|instruction| self.encoder.encode(&instruction, self.here.0));
        self.here = self.here + length.expect("the translator builds only valid instructions");
    }

    pub(crate) fn bare(&mut self, code: Code) {
        self.emit(Ok(Instruction::with(code)));
    }

    pub(crate) fn slot(&self, slot: Slot) -> MemoryOperand {
        relative(self.arena.slot(slot).0)
    }

    pub(crate) fn mov(&mut self, to: Register, from: Register) {
        self.emit(Instruction::with2(Code::Mov_r64_rm64, to, from));
    }

    pub(crate) fn load(&mut self, to: Register, from: MemoryOperand) {
        self.emit(Instruction::with2(Code::Mov_r64_rm64, to, from));
    }

    pub(crate) fn store(&mut self, to: MemoryOperand, from: Register) {
        self.emit(Instruction::with2(Code::Mov_rm64_r64, to, from));
    }

    pub(crate) fn store_u32(&mut self, to: MemoryOperand, value: u32) {
        self.emit(Instruction::with2(Code::Mov_rm32_imm32, to, value));
    }

    pub(crate) fn lea(&mut self, to: Register, address: MemoryOperand) {
        self.emit(Instruction::with2(Code::Lea_r64_m, to, address));
    }

    pub(crate) fn save(&mut self, slot: Slot, register: Register) {
        self.store(self.slot(slot), register);
    }

    pub(crate) fn restore(&mut self, register: Register, slot: Slot) {
        self.load(register, self.slot(slot));
    }

    /// Adds to a register and leaves the flags alone.
    pub(crate) fn add(&mut self, register: Register, amount: i64) {
        if amount != 0 {
            self.lea(register, at(register, amount));
        }
    }

    /// Loads a constant by the shortest instruction.
    pub(crate) fn constant(&mut self, register: Register, value: u64) {
        if let Ok(small) = u32::try_from(value) {
            self.emit(Instruction::with2(Code::Mov_r32_imm32, register.full_register32(), small));
        } else if self.arena.reaches(events::GuestAddr(value)) {
            self.lea(register, relative(value));
        } else {
            self.emit(Instruction::with2(Code::Mov_r64_imm64, register, value));
        }
    }

    pub(crate) fn branch(&mut self, code: Code, target: CacheAddr) {
        self.emit(Instruction::with_branch(code, target.0));
    }

    pub(crate) fn jump(&mut self, target: CacheAddr) {
        self.branch(Code::Jmp_rel32_64, target);
    }

    /// Appends a branch to the place where the label is later bound, which must be before the next commit.
    pub(crate) fn forward(&mut self, code: Code) -> Label {
        let at = self.here;
        self.branch(code, at);
        Label { at, code }
    }

    pub(crate) fn bind(&mut self, label: Label) {
        let (end, mut bytes) = (self.here, self.encoder.take_buffer());
        self.here = label.at;
        self.branch(label.code, end);
        let branch = self.encoder.take_buffer();
        bytes[(label.at.0 - self.start.0) as usize..][..branch.len()].copy_from_slice(&branch);
        self.encoder.set_buffer(bytes);
        self.here = end;
    }

    /// Puts the address of the table entry for the target in `r10`, divided by 8, in `rcx`, and returns the entry.
    pub(crate) fn table_entry(&mut self, table: crate::Table) -> MemoryOperand {
        self.constant(Register::RCX, self.arena.address(table.offset()).0 / 8);
        self.emit(Instruction::with2(Code::Mov_r16_rm16, Register::CX, Register::R10W));
        MemoryOperand::with_index_scale_displ_size(Register::RCX, 8, 0, 8)
    }

    /// Jumps to the translation of the address in `r10`. `rcx` must have been spilled.
    pub(crate) fn dispatch(&mut self) {
        let entry = self.table_entry(crate::Table::Jumps);
        self.emit(Instruction::with1(Code::Jmp_rm64, entry));
    }
}

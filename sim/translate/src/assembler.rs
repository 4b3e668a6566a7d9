//! A thin layer over the encoder, for the few instruction forms that translated code adds.

use crate::forms::{Form, Forms};
use crate::{Arena, CacheAddr, Host, Slot};
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};
use smallvec::SmallVec;

/// A forward branch whose target is not known yet.
#[must_use]
pub(crate) struct Label {
    at: CacheAddr,
    code: Code,
}

/// Appends code at a known address.
pub(crate) struct Assembler {
    pub(crate) arena: Arena,
    encoder: Encoder,
    forms: Forms,
    /// What has not been written to the arena yet, and where that belongs.
    bytes: Vec<u8>,
    start: CacheAddr,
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
        Self { arena, encoder: Encoder::new(64), forms: Forms::new(), bytes: Vec::new(), start: arena.address(offset) }
    }

    #[inline]
    pub(crate) fn here(&self) -> CacheAddr {
        self.start + self.bytes.len()
    }

    /// Goes on at another address. Nothing may be waiting to be written.
    pub(crate) fn seek(&mut self, address: CacheAddr) {
        debug_assert!(self.bytes.is_empty());
        self.start = address;
    }

    /// Removes and returns what has been assembled.
    pub(crate) fn take(&mut self) -> Vec<u8> {
        self.start = self.here();
        std::mem::take(&mut self.bytes)
    }

    /// Writes what has been assembled to the arena.
    pub(crate) fn commit(&mut self, host: &mut dyn Host) {
        if !self.bytes.is_empty() {
            host.write(self.start, &self.bytes);
            self.start = self.here();
            self.bytes.clear();
        }
    }

    /// Appends an instruction of the program, unchanged.
    #[inline]
    pub(crate) fn copy(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub(crate) fn emit(&mut self, instruction: Result<Instruction, IcedError>) {
        let here = self.here();
        self.encoder.set_buffer(std::mem::take(&mut self.bytes));
        let length = instruction.and_then(|instruction| self.encoder.encode(&instruction, here.0));
        length.expect("the translator builds only valid instructions");
        self.bytes = self.encoder.take_buffer();
    }

    /// Does what [`Self::emit`] would with `instruction`, which has this form and these constants.
    #[inline(always)]
    fn append(
        &mut self,
        form: Form,
        displacement: u64,
        immediate: u64,
        instruction: impl FnOnce() -> Result<Instruction, IcedError>,
    ) {
        let here = self.here();
        let pattern = self.forms.pattern(form, || example(instruction(), here));
        let origin = if form.base == Register::RIP { here.0 + u64::from(pattern.length) } else { 0 };
        push(&mut self.bytes, pattern.filled(displacement.wrapping_sub(origin), immediate), pattern.length.into());
    }

    #[inline(always)]
    fn with_memory(
        &mut self,
        code: Code,
        register: Register,
        memory: MemoryOperand,
        immediate: u32,
        instruction: impl FnOnce(Code) -> Result<Instruction, IcedError>,
    ) {
        let MemoryOperand { base, displacement, .. } = memory;
        let width = match displacement {
            _ if memory == relative(displacement as u64) => 0,
            _ if !base.is_gpr64() || memory != at(base, displacement) => return self.emit(instruction(code)),
            0 => 0,
            -128..128 => 1,
            _ => 4,
        };
        self.append(Form { code, register, base, width: Some(width) }, displacement as u64, immediate.into(), || {
            instruction(code)
        });
    }

    fn copy_register(&mut self, code: Code, to: Register, from: Register) {
        self.append(Form { code, register: to, base: from, width: None }, 0, 0, || Instruction::with2(code, to, from));
    }

    pub(crate) fn bare(&mut self, code: Code) {
        self.append(Form::of(code), 0, 0, || Ok(Instruction::with(code)));
    }

    pub(crate) fn slot(&self, slot: Slot) -> MemoryOperand {
        relative(self.arena.slot(slot).0)
    }

    pub(crate) fn mov(&mut self, to: Register, from: Register) {
        self.copy_register(Code::Mov_r64_rm64, to, from);
    }

    pub(crate) fn load(&mut self, to: Register, from: MemoryOperand) {
        self.with_memory(Code::Mov_r64_rm64, to, from, 0, |code| Instruction::with2(code, to, from));
    }

    pub(crate) fn store(&mut self, to: MemoryOperand, from: Register) {
        self.with_memory(Code::Mov_rm64_r64, from, to, 0, |code| Instruction::with2(code, to, from));
    }

    pub(crate) fn store_u32(&mut self, to: MemoryOperand, value: u32) {
        self.with_memory(Code::Mov_rm32_imm32, Register::None, to, value, |code| Instruction::with2(code, to, value));
    }

    pub(crate) fn store_u8(&mut self, to: MemoryOperand, value: u8) {
        let value = u32::from(value);
        self.with_memory(Code::Mov_rm8_imm8, Register::None, to, value, |code| Instruction::with2(code, to, value));
    }

    pub(crate) fn lea(&mut self, to: Register, address: MemoryOperand) {
        self.with_memory(Code::Lea_r64_m, to, address, 0, |code| Instruction::with2(code, to, address));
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
            let form = Form { register, ..Form::of(Code::Mov_r32_imm32) };
            self.append(form, 0, value, || Instruction::with2(form.code, register.full_register32(), small));
        } else if self.arena.reaches(events::GuestAddr(value)) {
            self.lea(register, relative(value));
        } else {
            let form = Form { register, ..Form::of(Code::Mov_r64_imm64) };
            self.append(form, 0, value, || Instruction::with2(form.code, register, value));
        }
    }

    pub(crate) fn branch(&mut self, code: Code, target: CacheAddr) {
        let here = self.here();
        let pattern = self.forms.pattern(Form::of(code), || example(Instruction::with_branch(code, here.0), here));
        let (length, distance) =
            (usize::from(pattern.length), target.0.wrapping_sub(here.0 + u64::from(pattern.length)));
        let is_short = length < 5;
        assert!(!is_short || i8::try_from(distance as i64).is_ok(), "a short branch reaches its target");
        push(&mut self.bytes, pattern.filled(0, distance), length);
    }

    pub(crate) fn jump(&mut self, target: CacheAddr) {
        self.branch(Code::Jmp_rel32_64, target);
    }

    /// Appends a branch to the place where the label is later bound, which must be before the next commit.
    pub(crate) fn forward(&mut self, code: Code) -> Label {
        let at = self.here();
        self.branch(code, at);
        Label { at, code }
    }

    pub(crate) fn bind(&mut self, label: Label) {
        let (target, place) = (self.here(), (label.at.0 - self.start.0) as usize);
        let later: SmallVec<[u8; 64]> = self.bytes.drain(place..).collect();
        self.branch(label.code, target);
        self.bytes.extend_from_slice(&later[self.bytes.len() - place..]);
    }

    /// Puts the address of the table entry for the target in `r10`, divided by 8, in `rcx`, and returns the entry.
    pub(crate) fn table_entry(&mut self, table: crate::Table) -> MemoryOperand {
        self.constant(Register::RCX, self.arena.address(table.offset()).0 / 8);
        self.copy_register(Code::Mov_r16_rm16, Register::CX, Register::R10W);
        MemoryOperand::with_index_scale_displ_size(Register::RCX, 8, 0, 8)
    }

    /// Jumps to the translation of the address in `r10`. `rcx` must have been spilled.
    pub(crate) fn dispatch(&mut self) {
        let entry = self.table_entry(crate::Table::Jumps);
        self.emit(Instruction::with1(Code::Jmp_rm64, entry));
    }
}

fn example(instruction: Result<Instruction, IcedError>, address: CacheAddr) -> (Instruction, u64) {
    (instruction.expect("the translator builds only valid instructions"), address.0)
}

/// A copy of constant size needs no call.
#[inline(always)]
fn push<const N: usize>(bytes: &mut Vec<u8>, padded: [u8; N], length: usize) {
    let end = bytes.len() + length;
    bytes.extend_from_slice(&padded);
    bytes.truncate(end);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remembered_forms_give_the_encoders_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        let arena = Arena::at(events::GuestAddr(0x7fc0_0000_0000));
        let [mut quick, mut plain] = [(); 2].map(|()| Assembler::new(arena, Arena::TRACES));
        for _ in 0..20_000 {
            let [register, base] = [(); 2].map(|()| Register::RAX + random.u32(..16));
            let (number, near) =
                (i64::from(random.i32(..) >> random.u32(..32)), arena.address(random.usize(..Arena::SIZE)));
            let memory = random.choice([at(base, number), relative(near.0), sum(base, Register::RCX, number)]).unwrap();
            let branch = random.choice([Code::Jmp_rel32_64, Code::Call_rel32_64, Code::Jne_rel32_64]).unwrap();
            quick.load(register, memory);
            plain.emit(Instruction::with2(Code::Mov_r64_rm64, register, memory));
            quick.store(memory, register);
            plain.emit(Instruction::with2(Code::Mov_rm64_r64, memory, register));
            quick.store_u32(memory, number as u32);
            plain.emit(Instruction::with2(Code::Mov_rm32_imm32, memory, number as u32));
            quick.lea(register, memory);
            plain.emit(Instruction::with2(Code::Lea_r64_m, register, memory));
            quick.mov(register, base);
            plain.emit(Instruction::with2(Code::Mov_r64_rm64, register, base));
            quick.constant(register, number as u64 | 1 << 63);
            plain.emit(Instruction::with2(Code::Mov_r64_imm64, register, number as u64 | 1 << 63));
            quick.constant(register, u64::from(number as u32));
            plain.emit(Instruction::with2(Code::Mov_r32_imm32, register.full_register32(), number as u32));
            let label = quick.forward(Code::Jrcxz_rel8_64);
            quick.branch(branch, near);
            quick.bind(label);
            plain.emit(Instruction::with_branch(Code::Jrcxz_rel8_64, quick.here().0));
            plain.emit(Instruction::with_branch(branch, near.0));
            assert_eq!(quick.take(), plain.take(), "{register:?} and {memory:?}");
        }
    }
}

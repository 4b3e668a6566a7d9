//! A thin layer over the encoder, for the few instruction forms that translated code adds.

use crate::forms::{Form, Forms};
use crate::{Arena, CacheAddr, Environment, Slot, Table};
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};
use smallvec::SmallVec;

/// A forward branch whose target is not known yet.
#[must_use]
pub(crate) struct Label {
    at: CacheAddr,
    code: Code,
}

/// A store of an address that is not known yet.
#[must_use]
pub(crate) struct Blank {
    at: CacheAddr,
    to: MemoryOperand,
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

impl Clone for Assembler {
    fn clone(&self) -> Self {
        Self { bytes: self.bytes.clone(), start: self.start, ..Self::new(self.arena, 0) }
    }
}

pub(crate) fn at(base: Register, displacement: i64) -> MemoryOperand {
    MemoryOperand::with_base_displ_size(base, displacement, u32::from(displacement != 0))
}

pub(crate) fn sum(base: Register, index: Register, displacement: i64) -> MemoryOperand {
    MemoryOperand::with_base_index_scale_displ_size(base, index, 1, displacement, u32::from(displacement != 0))
}

fn eightfold(index: Register) -> MemoryOperand {
    MemoryOperand::with_index_scale_displ_size(index, 8, 0, 8)
}

pub(crate) fn relative(address: u64) -> MemoryOperand {
    MemoryOperand::with_base_displ(Register::RIP, address as i64)
}

impl Assembler {
    pub(crate) fn new(arena: Arena, offset: usize) -> Self {
        Self {
            arena,
            encoder: Encoder::new(64),
            forms: Forms::default(),
            bytes: Vec::new(),
            start: arena.address(offset),
        }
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
    pub(crate) fn commit(&mut self, environment: &mut dyn Environment) {
        if !self.bytes.is_empty() {
            environment.write(self.start, &self.bytes);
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
        let MemoryOperand { base, index, scale, displacement, displ_size, segment_prefix, .. } = memory;
        let width = match displacement {
            _ if segment_prefix != Register::None => return self.emit(instruction(code)),
            _ if base == Register::RIP => 0,
            _ if displ_size > 1 => 4,
            0 if displ_size == 0 => 0,
            -128..128 => 1,
            _ => 4,
        };
        let form = Form { code, register, base, index, scale: scale as u8, width: Some(width) };
        self.append(form, displacement as u64, immediate.into(), || instruction(code));
    }

    fn copy_register(&mut self, code: Code, to: Register, from: Register) {
        self.append(Form { register: to, base: from, ..Form::of(code) }, 0, 0, || Instruction::with2(code, to, from));
    }

    pub(crate) fn bare(&mut self, code: Code) {
        self.append(Form::of(code), 0, 0, || Ok(Instruction::with(code)));
    }

    pub(crate) fn slot(&self, slot: Slot) -> MemoryOperand {
        relative(self.arena.slot(slot).0)
    }

    pub(crate) fn word(&self, word: crate::Word) -> MemoryOperand {
        relative(self.arena.address(word.offset()).0)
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
        let target = self.here();
        self.rewrite(label.at, |code| code.branch(label.code, target));
    }

    /// Appends a store of the place where the blank is later filled, which must be before the next commit. The word at
    /// `to` must hold some address of code already.
    pub(crate) fn store_address_later(&mut self, to: MemoryOperand) -> Blank {
        let at = self.here();
        self.store_address(to, at);
        Blank { at, to }
    }

    pub(crate) fn fill(&mut self, blank: Blank) {
        let address = self.here();
        self.rewrite(blank.at, |code| code.store_address(blank.to, address));
    }

    fn store_address(&mut self, to: MemoryOperand, address: CacheAddr) {
        self.store_u32(to, address.0 as u32);
        let [first, last] = [Arena::CODE.start, Arena::CODE.end - 1].map(|offset| self.arena.address(offset).0);
        if first >> 32 != last >> 32 {
            self.store_u32(MemoryOperand { displacement: to.displacement + 4, ..to }, (address.0 >> 32) as u32);
        }
    }

    /// Replaces the code at `at` by as many bytes of other code.
    #[inline]
    fn rewrite(&mut self, at: CacheAddr, write: impl FnOnce(&mut Self)) {
        let place = (at.0 - self.start.0) as usize;
        let later: SmallVec<[u8; 64]> = SmallVec::from_slice(&self.bytes[place..]);
        self.bytes.truncate(place);
        write(self);
        self.bytes.extend_from_slice(&later[self.bytes.len() - place..]);
    }

    /// Returns the table's entry for the current key. `index` gets an eighth of its address.
    pub(crate) fn table_entry(&mut self, table: Table, index: Register) -> MemoryOperand {
        let key = if table == Table::Jumps { Register::R10W } else { Register::SP };
        self.constant(index, self.arena.address(table.offset()).0 / 8);
        self.copy_register(Code::Mov_r16_rm16, Register::AX + index.number() as u32, key);
        eightfold(index)
    }

    /// Appends an instruction whose only operand is in memory.
    pub(crate) fn on_memory(&mut self, code: Code, memory: MemoryOperand) {
        self.with_memory(code, Register::None, memory, 0, |code| Instruction::with1(code, memory));
    }

    /// Appends an instruction whose only operand is a register.
    pub(crate) fn on_register(&mut self, code: Code, register: Register) {
        self.append(Form { register, ..Form::of(code) }, 0, 0, || Instruction::with1(code, register));
    }

    /// Jumps to the translation of the address in `r10`. `rcx` must have been spilled.
    pub(crate) fn dispatch(&mut self) {
        let entry = self.table_entry(Table::Jumps, Register::RCX);
        self.on_memory(Code::Jmp_rm64, entry);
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
            let (index, scale) = (Register::RSI + random.u32(..10), 1 << random.u32(..4));
            let scaled = |base, size| MemoryOperand::with_base_index_scale_displ_size(base, index, scale, number, size);
            let forms = [at(base, number), relative(near.0), sum(base, index, number), eightfold(index)];
            let memory = random.choice([&forms[..], &[scaled(base, 1), scaled(Register::None, 8)]].concat()).unwrap();
            let branch = random.choice([Code::Jmp_rel32_64, Code::Call_rel32_64, Code::Jne_rel32_64]).unwrap();
            quick.load(register, memory);
            plain.emit(Instruction::with2(Code::Mov_r64_rm64, register, memory));
            quick.store(memory, register);
            plain.emit(Instruction::with2(Code::Mov_rm64_r64, memory, register));
            quick.store_u32(memory, number as u32);
            plain.emit(Instruction::with2(Code::Mov_rm32_imm32, memory, number as u32));
            quick.store_u8(memory, number as u8);
            plain.emit(Instruction::with2(Code::Mov_rm8_imm8, memory, u32::from(number as u8)));
            quick.on_memory(Code::Push_rm64, memory);
            plain.emit(Instruction::with1(Code::Push_rm64, memory));
            quick.on_register(Code::Pop_r64, register);
            plain.emit(Instruction::with1(Code::Pop_r64, register));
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

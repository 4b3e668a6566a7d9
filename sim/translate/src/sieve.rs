//! The D1 that runs in the program's own process: the layout of its tables, and the routine that runs it.
//!
//! Translated code lists each access as a [`Touch`] in a buffer small enough to stay in its core's cache. Now and
//! then it jumps to the routine, which takes the list through the cache and appends a *batch* to a ring: a header,
//! then the [`events::Miss`]es. The tracer can do the same for what is left when a thread stops.
//!
//! Lines stay in their ways, each with the time of its last use, and a table of hints says where a line was last
//! seen. So a hit takes one comparison and one store, whichever way it is in.

use crate::assembler::{Assembler, Label, at, sum};
use crate::routines::{general_registers, restore_flags, save_flags};
use crate::{Arena, CacheAddr, SieveWord, Slot};
use events::{GuestAddr, Sieve, Touch};
use iced_x86::Code::*;
use iced_x86::Register::{self, *};
use iced_x86::{Instruction, MemoryOperand};
use std::ops::Range;

/// The tables of one sieve. Both are indexed in units of their words.
///
/// - A hint is 16 bits: the index of a way. The low bits of a line's number choose it.
/// - A way is two 64-bit words: a [key](Self::key), and a stamp, which is a time plus the way's own index.
#[derive(Clone, Copy, Debug)]
pub struct SieveTables(pub Sieve);

impl SieveTables {
    /// The number of hints. Lines that share one are in the same set.
    pub const HINTS: usize = 2 * Sieve::MOST_LINES;
    /// The offset in the arena of the hints.
    pub const HINTS_AT: usize = Arena::SIEVE_TABLES.start;
    /// The offset in the arena of the ways.
    pub const WAYS_AT: usize = Self::HINTS_AT + 2 * Self::HINTS;
    /// The step of the clock, which leaves room for the index of any way. Stamps are compared by their difference.
    pub const TICK: u64 = 2 * Sieve::MOST_LINES as u64;
    /// The key of an empty way: that of an address which cannot exist.
    pub const EMPTY: u64 = 1 << (Touch::ADDRESS_BITS - 1);
    /// The bytes of a miss, and of the header of a batch: its length in bytes, then the byte of the stream
    /// up to which the misses of records are known.
    pub const ENTRY: usize = 12;
    /// Batches begin within this many bytes of [`Arena::MISSES`], and may run on past them.
    pub const RING: usize = 2 << 20;
    /// The most bytes of a batch: a full buffer, and then a string with two operands of twice the capacity.
    pub const LONGEST_BATCH: usize =
        Self::ENTRY * ((Arena::TOUCHES.end - Arena::TOUCHES.start) / 8 + 4 * Sieve::MOST_LINES + 256);

    /// Multiplying a touch by this adds the low byte of its address to its size.
    const FOLD: u64 = 1 << Touch::ADDRESS_BITS | 1;
    const BIAS: u64 = 7 << Touch::ADDRESS_BITS;

    /// What a way holds for the line of `address`.
    ///
    /// A touch times `FOLD`, less the key, has its offset in the line in the low bits, and that of its last byte in
    /// the top byte. One test thus finds both that it is in this line and that it stays there.
    pub fn key(self, address: GuestAddr) -> u64 {
        (address.0 & self.line_mask()).wrapping_mul(Self::FOLD).wrapping_sub(Self::BIAS)
    }

    /// The index of the hint for `address`.
    pub fn hint(self, address: GuestAddr) -> usize {
        (address.0 / self.0.line_size()) as usize % Self::HINTS
    }

    /// The index of each way in the set of a hint.
    pub fn set(self, hint: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.0.ways()).map(move |way| 2 * (hint % self.0.sets() * self.0.ways() + way))
    }

    fn line_mask(self) -> u64 {
        (1 << Touch::ADDRESS_BITS) - self.0.line_size()
    }
}

const _: () = assert!(SieveTables::RING + SieveTables::LONGEST_BATCH <= Arena::MISSES.end - Arena::MISSES.start);
const _: () = assert!(SieveTables::WAYS_AT + 16 * Sieve::MOST_LINES <= Arena::SIEVE_TABLES.end);

/// How many touches one round of the inner loop takes.
const UNROLLED: i64 = 8;
const TICK: i64 = SieveTables::TICK as i64;

// The routine's registers. `rax`, `rbx`, `rcx`, `rdx` and `r9` are scratch.
const TABLES: Register = RBP;
/// After the current touch.
const IN: Register = RSI;
const OUT: Register = RDI;
/// `OUT`, or the entry after it once the current touch has missed.
const NEXT_OUT: Register = R10;
/// What turns `IN` into eight times the current position.
const TO_POSITION: Register = R11;
const NOW: Register = R12;
const TOUCH: Register = R15;
const FOLD: Register = R13;
const LINE_MASK: Register = R8;
const HIT_MASK: Register = R14;
/// The bytes of a string that are done. By then `HIT_MASK` is not needed.
const DONE: Register = R14;

/// Appends the routine. It takes the program's `rcx` in `r10` and where to go on in `rcx`, and keeps all else but
/// `list`, the cursor of the buffer. If the ring has no room for another batch, it goes to `leave` instead.
///
/// Returns the part that has yet to look at the room.
pub(crate) fn assemble(code: &mut Assembler, sieve: Sieve, list: Register, leave: CacheAddr) -> Range<CacheAddr> {
    code.store_u32(at(list, 4), u32::from(Touch::NOTHING) << 24);
    let start = code.here();
    let mut routine = Routine { code, tables: SieveTables(sieve) };
    routine.begin();
    routine.run_list(list);
    routine.string();
    routine.publish();
    let working = start..routine.code.here();
    routine.end(list, leave);
    working
}

struct Routine<'a> {
    code: &'a mut Assembler,
    tables: SieveTables,
}

/// Appends an instruction with two operands.
macro_rules! op {
    ($routine:ident, $code:expr, $first:expr, $second:expr) => {{
        let instruction = Instruction::with2($code, $first, $second);
        $routine.code.emit(instruction)
    }};
}

fn saved_registers() -> impl Iterator<Item = Register> {
    general_registers().filter(|register| ![RAX, RCX, RSP].contains(register))
}

/// A word of the way whose index is in `rcx`.
fn way(word: i64) -> MemoryOperand {
    let displacement = (SieveTables::WAYS_AT - SieveTables::HINTS_AT) as i64 + 8 * word;
    MemoryOperand::with_base_index_scale_displ_size(TABLES, RCX, 8, displacement, 1)
}

/// The hint whose index is in `rdx`.
fn hint() -> MemoryOperand {
    MemoryOperand::with_base_index_scale(TABLES, RDX, 2)
}

impl Routine<'_> {
    fn word(&self, word: SieveWord) -> MemoryOperand {
        self.code.slot(Slot::Sieve(word))
    }

    fn load(&mut self, register: Register, word: SieveWord) {
        self.code.restore(register, Slot::Sieve(word));
    }

    fn store(&mut self, word: SieveWord, register: Register) {
        self.code.save(Slot::Sieve(word), register);
    }

    fn line_size(&self) -> i32 {
        self.tables.0.line_size() as i32
    }

    fn begin(&mut self) {
        self.code.save(Slot::ResumeAt, RCX);
        saved_registers().for_each(|register| self.code.save(Slot::Spill(register), register));
        save_flags(self.code);
        self.code.save(Slot::Flags, RAX);
        let offsets = (self.tables.0.line_size() - 1) * SieveTables::FOLD;
        let [tables, buffer] = [SieveTables::HINTS_AT, Arena::TOUCHES.start].map(|it| self.code.arena.address(it).0);
        for (register, value) in [
            (TABLES, tables),
            (IN, buffer),
            (FOLD, SieveTables::FOLD),
            (RAX, SieveTables::BIAS),
            (LINE_MASK, self.tables.line_mask()),
            (HIT_MASK, !offsets),
        ] {
            self.code.constant(register, value);
        }
        self.store(SieveWord::Bias, RAX);
        self.load(NOW, SieveWord::Clock);
        self.load(TO_POSITION, SieveWord::Position);
        self.code.lea(TO_POSITION, MemoryOperand::with_index_scale_displ_size(TO_POSITION, 8, -8, 8));
        op!(self, Sub_r64_rm64, TO_POSITION, IN);
        self.header(OUT);
        self.code.add(OUT, SieveTables::ENTRY as i64);
        self.code.mov(NEXT_OUT, OUT);
    }

    /// Loads the address of this batch's header.
    fn header(&mut self, register: Register) {
        self.load(register, SieveWord::Written);
        op!(self, And_rm64_imm32, register, SieveTables::RING as i32 - 1);
        self.code.lea(register, sum(TABLES, register, (Arena::MISSES.start - SieveTables::HINTS_AT) as i64));
    }

    /// Takes the buffer through the cache. The word that ends it never hits, so the loop has no other test.
    fn run_list(&mut self, list: Register) {
        let top = self.code.here();
        let exits: Vec<Label> = (0..UNROLLED).map(|index| self.try_hit(index)).collect();
        self.advance(UNROLLED);
        self.code.jump(top);
        let mut to_slow = Vec::new();
        for (index, exit) in exits.into_iter().enumerate().rev() {
            self.code.bind(exit);
            self.advance(index as i64 + 1);
            to_slow.extend((index > 0).then(|| self.code.forward(Jmp_rel32_64)));
        }
        to_slow.into_iter().for_each(|label| self.code.bind(label));
        op!(self, Cmp_rm8_imm8, at(IN, -1), u32::from(Touch::NOTHING));
        let nothing = self.code.forward(Je_rel32_64);
        self.code.load(TOUCH, at(IN, -8));
        // What `try_hit` has left is as good as a probe.
        self.touch();
        self.code.jump(top);
        self.code.bind(nothing);
        op!(self, Cmp_r64_rm64, IN, self.code.slot(Slot::Spill(list)));
        self.code.branch(Jbe_rel32_64, top);
    }

    fn advance(&mut self, accesses: i64) {
        self.code.add(IN, 8 * accesses);
        self.code.add(NOW, TICK * accesses);
    }

    /// Stamps the way of a touch that its hint finds, and leaves by the label for any other.
    fn try_hit(&mut self, index: i64) -> Label {
        self.code.load(RAX, at(IN, 8 * index));
        self.look_up(EAX);
        op!(self, Imul_r64_rm64, RAX, FOLD);
        op!(self, Sub_r64_rm64, RAX, way(0));
        op!(self, Test_rm64_r64, RAX, HIT_MASK);
        let exit = self.code.forward(Jne_rel32_64);
        self.stamp(index + 1);
        exit
    }

    /// Puts the index of an address's hint in `rdx`, and the hint in `rcx`.
    fn look_up(&mut self, address: Register) {
        let unused_bits = u32::BITS - SieveTables::HINTS.ilog2();
        let to_top = 1i32 << (unused_bits - self.line_size().ilog2());
        self.code.emit(Instruction::with3(Imul_r32_rm32_imm32, EDX, address, to_top));
        op!(self, Shr_rm32_imm8, EDX, unused_bits);
        op!(self, Movzx_r32_rm16, ECX, hint());
    }

    fn stamp(&mut self, ticks: i64) {
        self.code.lea(RBX, sum(NOW, RCX, TICK * ticks));
        self.code.store(way(1), RBX);
    }

    /// Looks up the address `offset` bytes after `TOUCH`. The address bits of `rax` then say how far it is from the line
    /// of the hinted way.
    fn probe(&mut self, offset: i32) {
        self.code.lea(RAX, at(TOUCH, offset.into()));
        self.look_up(EAX);
        op!(self, Sub_r64_rm64, RAX, way(0));
    }

    /// Makes the access in `TOUCH`, which has been probed, and lists it if it misses. Its two lines are in two sets, and
    /// share one time.
    fn touch(&mut self) {
        self.line(0);
        self.code.mov(RAX, TOUCH);
        op!(self, Sar_rm64_imm8, RAX, Touch::ADDRESS_BITS);
        self.code.lea(RAX, sum(RAX, TOUCH, 7));
        op!(self, Xor_r64_rm64, RAX, TOUCH);
        op!(self, Test_EAX_imm32, EAX, self.line_size());
        let one_line = self.code.forward(Je_rel32_64);
        self.probe(self.line_size());
        self.line(self.line_size());
        self.code.bind(one_line);
        self.code.mov(OUT, NEXT_OUT);
    }

    fn position(&mut self, register: Register) {
        self.code.lea(register, sum(IN, TO_POSITION, 0));
        op!(self, Shr_rm64_imm8, register, 3);
    }

    /// Accesses the line that has been probed with this `offset`.
    fn line(&mut self, offset: i32) {
        op!(self, Test_rm64_r64, RAX, LINE_MASK);
        let hinted = self.code.forward(Je_rel32_64);
        self.code.mov(RBX, RAX);
        self.code.lea(RAX, at(TOUCH, offset.into()));
        op!(self, And_r64_rm64, RAX, LINE_MASK);
        op!(self, Imul_r64_rm64, RAX, FOLD);
        op!(self, Sub_r64_rm64, RAX, self.word(SieveWord::Bias));

        // A line loses its hint only to a newer one, which outlasts it. Unless that is still there, this is a miss.
        self.first_way();
        op!(self, Test_rm32_imm32, EBX, (SieveTables::HINTS as i32 - 1) * self.line_size());
        let absent = self.code.forward(Jne_rel32_64);
        let mut found = Vec::new();
        for _ in 0..self.tables.0.ways() {
            op!(self, Cmp_r64_rm64, RAX, way(0));
            found.push(self.code.forward(Je_rel32_64));
            self.code.add(RCX, 2);
        }
        self.first_way();
        self.code.bind(absent);
        self.replace_oldest();
        self.list_miss();

        found.into_iter().for_each(|label| self.code.bind(label));
        op!(self, Mov_rm16_r16, hint(), CX);
        self.code.bind(hinted);
        self.stamp(0);
    }

    /// Puts the index of the first way of the set in `rcx`.
    fn first_way(&mut self) {
        self.code.mov(RCX, RDX);
        op!(self, And_rm32_imm32, ECX, self.tables.0.sets() as i32 - 1);
        self.code.emit(Instruction::with3(Imul_r32_rm32_imm8, ECX, ECX, 2 * self.tables.0.ways() as i32));
    }

    /// Puts the key in `rax` in the oldest way of the set at `rcx`, and that way in `rcx`.
    fn replace_oldest(&mut self) {
        self.code.lea(RBX, way(1));
        // Even and odd ways apart, which halves the wait.
        for (way, oldest) in (0..self.tables.0.ways() as i64).zip([RCX, R9].into_iter().cycle()) {
            if way < 2 {
                self.code.load(oldest, at(RBX, 16 * way));
            } else {
                op!(self, Cmp_r64_rm64, oldest, at(RBX, 16 * way));
                op!(self, Cmovns_r64_rm64, oldest, at(RBX, 16 * way));
            }
        }
        op!(self, Cmp_r64_rm64, RCX, R9);
        op!(self, Cmovns_r64_rm64, RCX, R9);
        op!(self, And_rm32_imm32, ECX, TICK as i32 - 1);
        self.code.store(way(0), RAX);
    }

    /// If both lines of a touch miss, the second writes the same entry again.
    fn list_miss(&mut self) {
        self.position(RAX);
        op!(self, Mov_rm32_r32, at(OUT, 0), EAX);
        self.code.store(at(OUT, 4), TOUCH);
        self.code.lea(NEXT_OUT, at(OUT, SieveTables::ENTRY as i64));
    }

    /// Makes the accesses of the string instruction that has just run, if there is one. Of a long string it takes the
    /// head and, unreported, as much of the tail; see [`Sieve::head_of_long_string`].
    fn string(&mut self) {
        use SieveWord::{Backwards, Element, Length, Reported, Stop};
        let head = self.tables.0.size() as i32;
        op!(self, Cmp_rm64_imm8, self.word(Element), 0);
        let none = self.code.forward(Je_rel32_64);
        self.measure_string();
        self.code.constant(RCX, head as u64);
        op!(self, Cmp_rm64_imm32, RAX, 2 * head);
        op!(self, Cmova_r64_rm64, RAX, RCX);
        self.code.constant(DONE, 0);

        let part = self.code.here();
        self.store(Stop, RAX);
        let round = self.code.here();
        op!(self, Cmp_r64_rm64, DONE, self.word(Stop));
        let stopped = self.code.forward(Jae_rel32_64);
        for (operand, step) in [(SieveWord::First, 8), (SieveWord::Second, -8)] {
            self.code.mov(TOUCH, DONE);
            op!(self, Xor_r64_rm64, TOUCH, self.word(Backwards));
            op!(self, Sub_r64_rm64, TOUCH, self.word(Backwards));
            op!(self, Add_r64_rm64, TOUCH, self.word(operand));
            self.code.add(NOW, TICK);
            self.probe(0);
            self.touch();
            self.code.add(IN, step);
        }
        self.pass_rounds();
        self.code.jump(round);

        self.code.bind(stopped);
        self.load(RAX, Length);
        op!(self, Cmp_r64_rm64, RAX, self.word(Stop));
        let finished = self.code.forward(Je_rel32_64);
        self.store(Reported, OUT);
        self.code.lea(DONE, at(RAX, -i64::from(head)));
        self.code.jump(part);

        self.code.bind(finished);
        op!(self, Cmp_rm64_imm32, RAX, 2 * head);
        op!(self, Cmova_r64_rm64, OUT, self.word(Reported));
        self.code.add(IN, 8 * Sieve::STRING_POSITIONS as i64);
        op!(self, Mov_rm64_imm32, self.word(Element), 0);
        self.code.bind(none);
    }

    /// Finds the direction and the length, which stays in `rax`, and turns the two operands into touches.
    fn measure_string(&mut self) {
        self.load(RAX, SieveWord::Length);
        op!(self, Sub_r64_rm64, RAX, self.word(SieveWord::Second));
        self.code.bare(Cqo);
        op!(self, Xor_r64_rm64, RAX, RDX);
        op!(self, Sub_r64_rm64, RAX, RDX);
        self.store(SieveWord::Length, RAX);
        self.store(SieveWord::Backwards, RDX);
        self.load(RCX, SieveWord::Element);
        self.code.add(RCX, Touch::top_byte(0).into());
        op!(self, Shl_rm64_imm8, RCX, Touch::ADDRESS_BITS);
        op!(self, Add_rm64_r64, self.word(SieveWord::First), RCX);
        op!(self, Add_rm64_r64, self.word(SieveWord::Second), RCX);
    }

    /// Moves on by one round, and going forwards by all others in the same lines, which would hit and change nothing.
    fn pass_rounds(&mut self) {
        for (offset, operand) in [(RAX, SieveWord::First), (RBX, SieveWord::Second)] {
            self.load(offset, operand);
            op!(self, Add_r64_rm64, offset, DONE);
            op!(self, And_rm64_imm32, offset, self.line_size() - 1);
        }
        op!(self, Cmp_r64_rm64, RAX, RBX);
        op!(self, Cmova_r64_rm64, RBX, RAX);
        self.code.constant(RAX, self.tables.0.line_size());
        op!(self, Sub_r64_rm64, RAX, RBX);
        self.load(RCX, SieveWord::Element);
        self.code.mov(RDX, RCX);
        self.code.emit(Instruction::with1(Neg_rm64, RDX));
        op!(self, And_r64_rm64, RAX, RDX);
        op!(self, Cmove_r64_rm64, RAX, RCX);
        op!(self, Cmp_rm64_imm8, self.word(SieveWord::Backwards), 0);
        op!(self, Cmovne_r64_rm64, RAX, RCX);
        op!(self, Add_r64_rm64, DONE, RAX);
    }

    /// Completes the batch, and leaves the bytes ever written in `OUT`.
    fn publish(&mut self) {
        self.position(RAX);
        self.store(SieveWord::Position, RAX);
        self.store(SieveWord::Clock, NOW);
        self.header(RBX);
        op!(self, Sub_r64_rm64, OUT, RBX);
        op!(self, Mov_rm32_r32, at(RBX, 0), OUT.full_register32());
        self.code.restore(RAX, Slot::Spill(R11));
        op!(self, Add_r64_rm64, RAX, self.code.slot(Slot::Origin));
        self.code.store(at(RBX, 4), RAX);
        self.store(SieveWord::Horizon, RAX);
        op!(self, Add_r64_rm64, OUT, self.word(SieveWord::Written));
        self.store(SieveWord::Written, OUT);
    }

    fn end(&mut self, list: Register, leave: CacheAddr) {
        op!(self, Cmp_r64_rm64, OUT, self.word(SieveWord::Limit));
        self.code.constant(RAX, leave.0);
        op!(self, Cmovb_r64_rm64, RAX, self.code.slot(Slot::ResumeAt));
        self.code.save(Slot::ResumeAt, RAX);
        self.code.restore(RAX, Slot::Flags);
        restore_flags(self.code);
        saved_registers().for_each(|register| self.code.restore(register, Slot::Spill(register)));
        self.code.constant(list, self.code.arena.address(Arena::TOUCHES.start).0);
        self.code.mov(RCX, R10);
        self.code.emit(Instruction::with1(Jmp_rm64, self.code.slot(Slot::ResumeAt)));
    }
}

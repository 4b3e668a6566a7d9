//! Writes random assembly programs whose every register and flag is live everywhere.

use fastrand::Rng;

const FUNCTIONS: usize = 6;
const CONDITIONS: [&str; 16] = ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"];

/// A general register, by its names for 8, 4, 2 and 1 bytes.
pub type Register = [&'static str; 4];

/// The first four are those that the translator borrows.
const REGISTERS: [Register; 15] = [
    ["rcx", "ecx", "cx", "cl"],
    ["r9", "r9d", "r9w", "r9b"],
    ["r10", "r10d", "r10w", "r10b"],
    ["r11", "r11d", "r11w", "r11b"],
    ["rax", "eax", "ax", "al"],
    ["rbx", "ebx", "bx", "bl"],
    ["rdx", "edx", "dx", "dl"],
    ["rsi", "esi", "si", "sil"],
    ["rdi", "edi", "di", "dil"],
    ["rbp", "ebp", "bp", "bpl"],
    ["r8", "r8d", "r8w", "r8b"],
    ["r12", "r12d", "r12w", "r12b"],
    ["r13", "r13d", "r13w", "r13b"],
    ["r14", "r14d", "r14w", "r14b"],
    ["r15", "r15d", "r15w", "r15b"],
];

/// Appends instructions, separated by semicolons, in the manner of `format!`.
macro_rules! emit {
    ($writer:expr, $($text:tt)*) => {{
        let line = format!($($text)*);
        $writer.text.push_str(&line.replace("; ", "\n"));
        $writer.text.push('\n');
    }};
}
pub(super) use emit;

/// The program for a seed. It repeats its functions `rounds` times, in a writable copy if `is_copied`.
pub fn generate(seed: u64, rounds: u32, is_copied: bool) -> String {
    let mut writer = Writer { rng: Rng::with_seed(seed), text: String::new(), labels: 0, function: 0, depth: 0 };
    (0..FUNCTIONS).for_each(|index| writer.function(index));
    // Long runs would spend their time in the delivery of signals otherwise.
    let interval = writer.rng.u32(2..6) + rounds;
    let settings = format!("ROUNDS = {rounds}\nCOPIED = {}\nINTERVAL = {interval}\n", u8::from(is_copied));
    settings + &include_str!("frame.s").replace("# FUNCTIONS", &writer.text)
}

pub struct Writer {
    pub rng: Rng,
    pub text: String,
    labels: u32,
    function: usize,
    depth: u32,
}

impl Writer {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn condition(&mut self) -> &'static str {
        self.pick(&CONDITIONS)
    }

    pub fn register(&mut self) -> Register {
        let count = self.pick(&[4, REGISTERS.len()]);
        self.pick(&REGISTERS[..count])
    }

    /// Two different registers that may be overwritten, as their values are now in the hash.
    pub fn scratch_pair(&mut self) -> [Register; 2] {
        let first = self.scratch();
        let second = std::iter::repeat_with(|| self.register()).find(|&other| other != first).unwrap();
        emit!(self, "absorb {}", second[0]);
        [first, second]
    }

    pub fn scratch(&mut self) -> Register {
        let register = self.register();
        emit!(self, "absorb {}", register[0]);
        register
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!(".L{}", self.labels)
    }

    /// A function calls only later ones, so every program ends.
    fn function(&mut self, index: usize) {
        self.function = index;
        emit!(self, "function f{index}");
        (0..24).for_each(|_| self.statement());
        match self.callee() {
            Some(_) if index == 0 || self.rng.bool() => {
                let condition = self.condition();
                emit!(self, "j{condition} f{0}; jmp f{0}", index + 1);
            }
            Some(callee) => self.branch_to(&callee, "jmp"),
            None => emit!(self, "ret"),
        }
        emit!(self, ".size f{index}, . - f{index}");
    }

    fn callee(&mut self) -> Option<String> {
        (self.function + 1 < FUNCTIONS).then(|| format!("f{}", self.rng.usize(self.function + 1..FUNCTIONS)))
    }

    fn statements(&mut self) {
        self.depth += 1;
        (0..self.rng.u32(1..4)).for_each(|_| self.statement());
        self.depth -= 1;
    }

    fn statement(&mut self) {
        match self.rng.u32(..if self.depth < 2 { 28 } else { 18 }) {
            0..=11 => self.leaf(),
            12 | 13 => self.stack(),
            14 => self.red_zone(),
            15 => self.own_address(),
            16 => emit!(self, "call fold"),
            17 => self.tight_loop(),
            18..=22 => self.conditional(),
            23..=25 => self.counted_loop(),
            _ => self.call(),
        }
    }

    /// Something that leaves the stack and the red zone alone.
    fn leaf(&mut self) {
        match self.rng.u32(..24) {
            0..=4 => self.arithmetic(),
            5..=13 => self.memory(),
            14 | 15 => self.string(),
            16 => self.vector(),
            17 => self.lanes(),
            18 => self.save_state(),
            // Faults take a thousand times longer than the rest, so they keep to the function that runs least.
            19 | 20 if self.function == 0 => {
                let register = self.register()[0];
                emit!(self, "mov {register}, [0]");
            }
            _ => {
                let next = self.label();
                self.branch_to(&next, "jmp");
                emit!(self, "ud2; {next}:");
            }
        }
    }

    /// A jump or call that is direct, or goes through a register or memory.
    fn branch_to(&mut self, target: &str, mnemonic: &str) {
        if self.rng.u32(..4) == 0 {
            return emit!(self, "{mnemonic} {target}");
        }
        let (register, pad, after) = (self.scratch()[0], self.label(), self.label());
        match self.rng.u32(..4) {
            0 => {
                emit!(self, "lea {register}, [rip + {pad}]; {mnemonic} {register}; jmp {after}");
                emit!(self, "{pad}: mov {register}, 7; jmp {target}; {after}:");
            }
            form => {
                emit!(self, "lea {register}, [rip + {target}]; mov [POINTER], {register}; mov {register}, POINTER - 8");
                let operands = [format!("[{register} + 8]"), "[POINTER]".into(), "fs:[POINTER - DATA - 0x1000]".into()];
                emit!(self, "{mnemonic} qword ptr {}", operands[form as usize - 1]);
            }
        }
    }

    fn call(&mut self) {
        match self.callee().filter(|_| self.depth == 0) {
            Some(callee) => self.branch_to(&callee, "call"),
            None => {
                let (inner, after, register) = (self.label(), self.label(), self.register()[0]);
                emit!(self, "push {register}; call {inner}; jmp {after}; {inner}:");
                self.statements();
                emit!(self, "ret 8; {after}:");
            }
        }
    }

    fn conditional(&mut self) {
        let (taken, after, condition) = (self.label(), self.label(), self.condition());
        match self.rng.u32(..5) {
            0 => {
                let (near, mnemonic) = (self.label(), self.pick(&["jrcxz", "jecxz", "loop", "loope", "loopne"]));
                let count = self.pick(&[0, 1, 2, 1u64 << 32]);
                emit!(self, "absorb rcx; mov rcx, {count}; {mnemonic} {near}; jmp {taken}; {near}:");
            }
            _ => emit!(self, "j{condition} {taken}"),
        }
        self.statements();
        if self.rng.bool() {
            emit!(self, "jmp {after}");
        }
        emit!(self, "{taken}:");
        self.statements();
        emit!(self, "{after}:");
    }

    fn counted_loop(&mut self) {
        let (top, after, count) = (self.label(), self.label(), self.rng.u32(1..4));
        emit!(self, "absorb rcx; mov ecx, {count}; {top}: push rcx");
        self.statements();
        emit!(self, "absorb rcx; pop rcx; lea rcx, [rcx - 1]; jrcxz {after}; jmp {top}; {after}:");
    }

    /// One block that branches to itself, with the carry flag live around it.
    fn tight_loop(&mut self) {
        let ([[counter, ..], [sum, ..]], top, count) = (self.scratch_pair(), self.label(), self.rng.u32(1..40));
        let scale = self.pick(&[1, 4, 8]);
        emit!(self, "mov {counter}, {count}; {top}: adc {sum}, [DATA + {counter} * {scale}]");
        emit!(self, "mov [DATA + 0x800 + {counter} * 8], {sum}; dec {counter}; jnz {top}");
    }

    fn stack(&mut self) {
        let (first, second) = (self.register(), self.register());
        match self.rng.u32(..7) {
            0 => emit!(self, "push {}; pop {}", first[0], second[0]),
            1 => emit!(self, "push {}; pop {}", first[2], second[2]),
            2 => emit!(self, "pushfq; add {0}, [rsp]; popfq", first[0]),
            3 => emit!(self, "enter 24, 0; mov [rsp], {}; leave", first[0]),
            4 => emit!(self, "xchg rsp, {0}; jmp 1f; 1: xchg rsp, {0}", self.stack_pointer()),
            form => {
                let operand = self.operand(8);
                match form {
                    5 => emit!(self, "push {operand}; pop {}", first[0]),
                    _ => emit!(self, "push {}; pop {operand}", first[0]),
                }
            }
        }
    }

    /// A register that points to another stack, where a signal can be delivered.
    fn stack_pointer(&mut self) -> &'static str {
        let register = self.scratch()[0];
        emit!(self, "mov {register}, STACK - 0x10000");
        register
    }

    fn red_zone(&mut self) {
        let (first, second, depth) = (self.register()[0], self.register()[0], self.pick(&[8, 16, 24, 120, 128]));
        emit!(self, "mov [rsp - {depth}], {first}");
        (0..3).for_each(|_| self.leaf());
        emit!(self, "adc {second}, [rsp - {depth}]");
    }

    /// Instructions that reveal where they are must reveal the program's own address.
    fn own_address(&mut self) {
        let ([[found, ..], [known, ..]], here) = (self.scratch_pair(), self.label());
        match self.rng.u32(..3) {
            0 => emit!(self, "call {here}; {here}: pop {found}"),
            1 => emit!(self, "lea {found}, [rip + {here}]; push {found}; ret; {here}:"),
            _ => {
                // Closing -1, or yielding.
                let number = self.pick(&[3, 24]);
                emit!(self, "absorb rcx; absorb r11; mov eax, {number}; mov edi, -1; syscall; {here}:");
                emit!(self, "absorb r11; mov [POINTER], rcx; mov ecx, 0; mov {found}, [POINTER]");
            }
        }
        emit!(self, "lea {known}, [rip + {here}]; sub {found}, {known}; mov {known}, {found}; cmp rax, rbx");
    }
}

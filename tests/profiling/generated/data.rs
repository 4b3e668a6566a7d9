//! The instructions of a generated program that compute and touch memory.
//!
//! Flags that an instruction leaves undefined are overwritten at once, as nothing obliges two runs to agree on them.

use super::program::{Writer, emit};

const BINARY: [&str; 8] = ["add", "adc", "sub", "sbb", "cmp", "xor", "or", "mov"];

impl Writer {
    /// An index into a register's names, and the size that it stands for.
    fn width(&mut self) -> (usize, u32) {
        self.pick(&[(0, 8), (0, 8), (1, 4), (2, 2), (3, 1)])
    }

    /// An offset into either data area. Many cross a cache line, and many conflict in a small cache.
    fn offset(&mut self) -> u32 {
        0x400 * self.rng.u32(1..8) + 64 * self.rng.u32(..3) + self.pick(&[0, 0, 8, 33, 57, 61, 63])
    }

    pub fn arithmetic(&mut self) {
        let (first, second, (width, _), condition) = (self.register(), self.register(), self.width(), self.condition());
        let ([a, ..], [b, ..], value) = (first, second, self.rng.i32(..));
        match self.rng.u32(..10) {
            0 => emit!(self, "cmov{condition} {a}, {b}; set{condition} {}", second[3]),
            1 => emit!(self, "lea {a}, [{a} + {b} * 4 + {value}]"),
            2 => emit!(self, "imul {a}, {b}, {value}; rol {b}, cl; add {a}, {b}"),
            3 => emit!(self, "{} {}", self.pick(&["inc", "dec", "neg", "not"]), first[width]),
            4 => emit!(self, "{} {}, {}", self.pick(&["xchg", "xadd", "cmpxchg"]), first[width], second[width]),
            5 => emit!(self, "{}", self.pick(&["cmc", "stc", "lahf", "sahf", "cqo", "pause", "endbr64"])),
            6 => emit!(self, "mulx {a}, {b}, {a}; shlx {b}, {a}, {b}"),
            _ => emit!(self, "{} {}, {}", self.pick(&BINARY), first[width], second[width]),
        }
    }

    /// Prepares registers for a memory operand of any form, and returns it.
    pub fn operand(&mut self, size: u32) -> String {
        let offset = if size == 16 { self.offset() & !15 } else { self.offset() };
        let (area, scale, shift) = (self.pick(&["DATA", "HIGH"]), self.pick(&[1, 2, 4, 8]), self.rng.i32(-300..300));
        let address = match self.rng.u32(..12) {
            0 => format!("[DATA + {offset}]"),
            1 | 2 => format!("[rip + local + {}]", offset % 0x100),
            3 => format!("{}:[{offset} - 0x1000]", self.pick(&["fs", "gs"])),
            4 => {
                let [base, ..] = self.scratch();
                emit!(self, "mov {base}, {offset} - 0x1000 - {shift}");
                format!("{}:[{base} + {shift}]", self.pick(&["fs", "gs"]))
            }
            5 => {
                let [base, low, ..] = self.scratch();
                emit!(self, "mov {base}, 0x7700000000 + DATA + {offset} - {shift}");
                format!("[{low} + {shift}]")
            }
            6 => {
                let [index, ..] = self.scratch();
                emit!(self, "mov {index}, rsp; not {index}; lea {index}, [{index} + DATA + {offset} + 1]");
                format!("[rsp + {index}]")
            }
            7 => {
                let [index, ..] = self.scratch();
                emit!(self, "mov {index}, {shift}");
                format!("[{index} * {scale} + DATA + {offset} - {}]", shift * scale)
            }
            8 | 9 => {
                let [[base, ..], [index, ..]] = self.scratch_pair();
                emit!(self, "mov {index}, {shift}; mov {base}, {area} + {offset} - {} - 24", shift * scale);
                format!("[{base} + {index} * {scale} + 24]")
            }
            _ => {
                let [base, ..] = self.scratch();
                emit!(self, "mov {base}, {area} + {offset}");
                format!("[{base}]")
            }
        };
        let kinds = [(1, "byte"), (2, "word"), (4, "dword"), (8, "qword"), (16, "xmmword"), (32, "ymmword")];
        format!("{} ptr {address}", kinds.iter().find(|kind| kind.0 == size).unwrap().1)
    }

    pub fn memory(&mut self) {
        if self.rng.u32(..3) == 0 {
            return self.unusual_memory();
        }
        let (width, size) = self.width();
        let (operand, register, mnemonic) = (self.operand(size), self.register()[width], self.pick(&BINARY));
        match self.rng.u32(..7) {
            0 | 1 => emit!(self, "{mnemonic} {register}, {operand}"),
            2 | 3 => emit!(self, "{mnemonic} {operand}, {register}"),
            4 => emit!(self, "{mnemonic} {operand}, {}", self.rng.i32(..) >> (32 - 8 * size.min(4))),
            5 => emit!(self, "{} {operand}, {register}", self.pick(&["lock xadd", "xchg", "lock cmpxchg", "lock sbb"])),
            _ => emit!(self, "inc {operand}; mov {operand}, 3; {mnemonic} {register}, {operand}"),
        }
    }

    fn unusual_memory(&mut self) {
        let ([register, _, _, low], condition, offset) = (self.register(), self.condition(), self.offset());
        match self.rng.u32(..9) {
            0 => emit!(self, "cmov{condition} {register}, {}", self.operand(8)),
            1 => emit!(self, "set{condition} {}", self.operand(1)),
            2 => emit!(self, "mul {}; add rax, rdx", self.operand(8)),
            3 => emit!(self, "lock cmpxchg16b {}", self.operand(16)),
            4 => emit!(self, "fild {}; fistp qword ptr [DATA + {offset}]", self.operand(4)),
            5 => emit!(self, "add {}, [rip + local + {}]", self.pick(&["ah", "ch", "dh"]), offset % 0x100),
            6 => emit!(self, "absorb rbx; mov ebx, DATA + {offset}; xlatb; movabs [HIGH + {offset}], rax"),
            7 => emit!(self, "prefetcht0 {}; movbe {register}, [DATA + {offset}]", self.operand(1)),
            _ => emit!(self, "movsx {register}, {low}; btc [DATA + {offset}], {register}; adc {register}, rax"),
        }
    }

    pub fn string(&mut self) {
        let (from, to, count) = (self.offset(), self.offset(), self.pick(&[0, 1, 2, 3, 9, 20, 70]));
        let operation = self.pick(&["rep movs", "rep stos", "repe cmps", "repne scas", "rep lods", "movs", "cmps"]);
        let (size, direction) = (self.pick(&["b", "w", "d", "q"]), self.pick(&["cld", "std"]));
        let (prefix, area) = self.pick(&[("", "DATA"), ("", "DATA"), ("", "HIGH"), ("addr32 ", "DATA")]);
        emit!(self, "absorb rsi; absorb rdi; absorb rcx; mov esi, DATA + {from}; mov rdi, {area} + {to}");
        emit!(self, "mov ecx, {count}; {direction}; {prefix}{operation}{size}; cld");
    }

    pub fn vector(&mut self) {
        let (register, number) = (self.register()[0], self.rng.u32(..3));
        emit!(self, "vpinsrq xmm{number}, xmm{number}, {register}, 1");
        match self.rng.u32(..4) {
            0 => emit!(self, "vmovdqu {}, ymm{number}", self.operand(32)),
            1 => emit!(self, "vpaddq ymm{number}, ymm0, {}", self.operand(32)),
            2 => emit!(self, "pshufd xmm{number}, {}, 27", self.operand(16)),
            _ => emit!(self, "vpbroadcastw ymm{number}, {}", self.operand(2)),
        }
    }

    /// Gathers and masked moves, with a mask that depends on the data.
    pub fn lanes(&mut self) {
        let ([base, low, ..], offset) = (self.scratch(), self.offset());
        emit!(self, "vmovd xmm3, {low}; vpmovsxbd ymm3, xmm3; vpxor ymm3, ymm3, ymm1; vpsrld ymm4, ymm3, 24");
        emit!(self, "mov {base}, HIGH + {offset}");
        match self.rng.u32(..5) {
            0 => emit!(self, "vpgatherdd ymm0, [{base} + ymm4 * 4], ymm3"),
            1 => emit!(self, "vpgatherdq ymm2, [{base} + xmm4 * 2 + 8], ymm3"),
            2 => emit!(self, "vpmaskmovd ymm1, ymm3, {}", self.operand(32)),
            3 => emit!(self, "vmaskmovpd {}, ymm3, ymm0", self.operand(32)),
            _ => emit!(self, "absorb rdi; mov edi, DATA + {offset}; maskmovdqu xmm0, xmm3"),
        }
    }

    pub fn save_state(&mut self) {
        let ([base, ..], kind, mask) = (self.scratch(), self.pick(&["x", "x", "fx"]), self.pick(&[3, 7, 0xff]));
        let base = if ["rax", "rdx"].contains(&base) { "r11" } else { base };
        emit!(self, "absorb rax; absorb rdx; mov eax, {mask}; mov edx, 0; mov {base}, SAVED");
        emit!(self, "{kind}save [{base}]; pcmpeqb xmm0, xmm0; {kind}rstor [{base}]");
    }
}

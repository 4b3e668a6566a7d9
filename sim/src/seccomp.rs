//! The program's seccomp filters, which the tracer applies itself to the calls that reach it.
//!
//! The kernel never sees a call that the tracer answers, and sees some others changed. So the tracer judges the call as
//! the program made it. What the filters allow, and what the tracer needs for itself, is then made from
//! [`EXEMPT_ADDRESS`], which a rule put in front of each filter allows. Anything else goes to the kernel as it was.

use crate::os::memory::to_bytes;
use crate::os::registers::Call;
use events::GuestAddr;
use libc::*;
use std::rc::Rc;

/// In the kernel's half of the addresses, where no program can execute.
pub(crate) const EXEMPT_ADDRESS: GuestAddr = GuestAddr(0xffff_f267_7269_6e64);
const AUDIT_ARCH_X86_64: u64 = 0xc000_003e;

/// A classic BPF instruction: 16 bits of operation, two jump distances of 8, and an operand of 32.
#[derive(Clone, Copy)]
pub(crate) struct Instruction(pub(crate) u64);

impl Instruction {
    const fn new(operation: u32, otherwise: u8, operand: u32) -> Self {
        Self(operation as u64 | (otherwise as u64) << 24 | (operand as u64) << 32)
    }
}

/// The filter to give the kernel in place of the program's.
pub(crate) fn with_exemption(filter: &[Instruction]) -> Vec<u8> {
    const LOAD: u32 = BPF_LD | BPF_W | BPF_ABS;
    const IF_EQUAL: u32 = BPF_JMP | BPF_JEQ | BPF_K;
    let exemption = [
        Instruction::new(LOAD, 0, 8),
        Instruction::new(IF_EQUAL, 3, EXEMPT_ADDRESS.0 as u32),
        Instruction::new(LOAD, 0, 12),
        Instruction::new(IF_EQUAL, 1, (EXEMPT_ADDRESS.0 >> 32) as u32),
        Instruction::new(BPF_RET | BPF_K, 0, SECCOMP_RET_ALLOW),
        Instruction::new(BPF_LD | BPF_IMM, 0, 0),
    ];
    let fits = !filter.is_empty() && filter.len() + exemption.len() <= BPF_MAXINSNS as usize;
    let instructions = exemption.iter().filter(|_| fits).chain(filter);
    to_bytes(&instructions.map(|instruction| instruction.0).collect::<Vec<_>>())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Allow,
    /// A supervisor is asked, and may let the call go on.
    Ask,
    /// The call fails, raises a signal, or kills the process.
    Refuse,
    KillThread,
    /// Strict mode, which the kernel is not told of, forbids the call.
    Forbid,
}

/// The filters of one thread.
#[derive(Clone, Default)]
pub(crate) struct Filters {
    programs: Vec<Rc<[Instruction]>>,
    pub(crate) is_strict: bool,
}

impl Filters {
    pub(crate) fn is_empty(&self) -> bool {
        self.programs.is_empty() && !self.is_strict
    }

    /// Adds a filter that the kernel has accepted.
    pub(crate) fn add(&mut self, filter: Vec<Instruction>) {
        self.programs.push(filter.into());
    }

    /// `after` is the address after the `syscall` instruction.
    pub(crate) fn judge(&self, call: Call, after: GuestAddr) -> Verdict {
        if self.is_strict && ![SYS_read, SYS_write, SYS_exit, SYS_rt_sigreturn].contains(&call.number) {
            return Verdict::Forbid;
        }
        let mut data = [call.number as u32 as u64 | AUDIT_ARCH_X86_64 << 32, after.0, 0, 0, 0, 0, 0, 0];
        data[2..].copy_from_slice(&call.args);
        // The most severe action wins, which is the least as a signed number.
        let actions = self.programs.iter().map(|filter| (evaluate(filter, &data) & SECCOMP_RET_ACTION_FULL) as i32);
        match actions.min().map_or(SECCOMP_RET_ALLOW, |action| action as u32) {
            SECCOMP_RET_ALLOW | SECCOMP_RET_LOG => Verdict::Allow,
            SECCOMP_RET_USER_NOTIF => Verdict::Ask,
            SECCOMP_RET_KILL_THREAD => Verdict::KillThread,
            _ => Verdict::Refuse,
        }
    }
}

/// Runs a filter on a `seccomp_data`. The kernel has checked its operations, offsets and jumps.
fn evaluate(filter: &[Instruction], data: &[u64; 8]) -> u32 {
    const TO_ACCUMULATOR: u32 = 0x80;
    const RETURN_ACCUMULATOR: u32 = 0x10;
    let (mut a, mut x, mut scratch, mut next) = (0u32, 0u32, [0u32; 16], 0);
    while let Some(&Instruction(bits)) = filter.get(next) {
        let (code, k) = (bits as u32 & 0xffff, (bits >> 32) as u32);
        let operand = if code & BPF_X != 0 { x } else { k };
        let loaded = match code & 0xe0 {
            BPF_ABS => (data[k as usize / 8 % 8] >> (k % 8 * 8)) as u32,
            BPF_MEM => scratch[k as usize % 16],
            BPF_LEN => size_of_val(data) as u32,
            _ => k,
        };
        next += 1;
        match (code & 7, code & 0xf0) {
            (BPF_LD, _) => a = loaded,
            (BPF_LDX, _) => x = loaded,
            (BPF_ST, _) => scratch[k as usize % 16] = a,
            (BPF_STX, _) => scratch[k as usize % 16] = x,
            (BPF_ALU, BPF_DIV) if operand == 0 => return 0,
            (BPF_ALU, operation) => a = calculate(operation, a, operand),
            (BPF_JMP, BPF_JA) => next += k as usize,
            (BPF_JMP, test) => {
                let holds = [a == operand, a > operand, a >= operand, a & operand != 0][(test as usize / 16 + 3) % 4];
                next += usize::from((bits >> if holds { 16 } else { 24 }) as u8);
            }
            (BPF_RET, source) => return if source == RETURN_ACCUMULATOR { a } else { k },
            (_, TO_ACCUMULATOR) => a = x,
            _ => x = a,
        }
    }
    0
}

fn calculate(operation: u32, a: u32, operand: u32) -> u32 {
    match operation {
        BPF_ADD => a.wrapping_add(operand),
        BPF_SUB => a.wrapping_sub(operand),
        BPF_MUL => a.wrapping_mul(operand),
        BPF_DIV => a / operand,
        BPF_OR => a | operand,
        BPF_AND => a & operand,
        BPF_XOR => a ^ operand,
        BPF_LSH => a.wrapping_shl(operand),
        BPF_RSH => a.wrapping_shr(operand),
        _ => a.wrapping_neg(),
    }
}

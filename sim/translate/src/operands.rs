//! Computes the program's addresses, and moves its `rip`-relative operands.

use crate::assembler::{Assembler, at, relative, sum};
use crate::borrowed::Borrowed;
use crate::{Arena, Slot};
use events::GuestAddr;
use iced_x86::{Code, Instruction, MemoryOperand, Register};
use isa::{Decoded, Operand, RegisterSet};

/// Returns a register that holds the operand's address: one of the program's if that will do.
pub(crate) fn address(code: &mut Assembler, borrowed: &mut Borrowed, operand: &Operand) -> Register {
    let (used, displacement) = (operand.registers(), operand.displacement);
    borrowed.lend(code, used, used);
    if operand.base.is_gpr64() && operand.index == Register::None && displacement == 0 && operand.segment.is_none() {
        return operand.base;
    }
    let result = borrowed.temporary(code, if operand.segment.is_some() { used } else { RegisterSet::EMPTY });
    let scale = u32::from(operand.scale);
    if let Some(segment) = operand.segment {
        code.restore(result, Slot::Base(segment));
        if operand.base != Register::None {
            code.lea(result, sum(operand.base, result, 0));
        }
        // Only `mov` with `rax` has a 64-bit displacement, and no register. The halves are then added in turn.
        let low = i64::from(displacement as i32);
        code.lea(result, MemoryOperand::with_base_index_scale_displ_size(result, operand.index, scale, low, 1));
        if low != displacement {
            code.save(Slot::Spill(Register::RCX), Register::RCX);
            code.constant(Register::RCX, displacement.wrapping_sub(low) as u64);
            code.lea(result, sum(result, Register::RCX, 0));
            code.restore(Register::RCX, Slot::Spill(Register::RCX));
        }
    } else if used == RegisterSet::EMPTY {
        code.constant(result, if operand.narrow { u64::from(displacement as u32) } else { displacement as u64 });
    } else {
        let size = match (operand.base, operand.narrow) {
            (Register::None, true) => 4,
            (Register::None, false) => 8,
            _ => u32::from(displacement != 0),
        };
        let memory =
            MemoryOperand::with_base_index_scale_displ_size(operand.base, operand.index, scale, displacement, size);
        if operand.narrow {
            code.emit(Instruction::with2(Code::Lea_r32_m, result.full_register32(), memory));
        } else {
            code.lea(result, memory);
        }
    }
    result
}

/// The memory operand of `raw`, in a form that means the same in the arena. `used` must have been lent.
pub(crate) fn moved(
    code: &mut Assembler,
    borrowed: &mut Borrowed,
    raw: &Instruction,
    used: RegisterSet,
) -> MemoryOperand {
    let (segment, target) = (raw.segment_prefix(), raw.memory_displacement64());
    let mut memory = if !raw.is_ip_rel_memory_operand() {
        let (scale, size) = (raw.memory_index_scale(), raw.memory_displ_size());
        MemoryOperand::with_base_index_scale_displ_size(
            raw.memory_base(),
            raw.memory_index(),
            scale,
            target as i64,
            size,
        )
    } else if code.arena.reaches(GuestAddr(target)) {
        relative(target)
    } else if i32::try_from(target).is_ok() {
        MemoryOperand::with_displ(target, 8)
    } else {
        let base = borrowed.temporary(code, used);
        code.constant(base, target);
        at(base, 0)
    };
    memory.segment_prefix = segment;
    memory
}

/// `raw` with another memory operand.
pub(crate) fn with_memory(mut raw: Instruction, memory: MemoryOperand) -> Instruction {
    raw.set_memory_base(memory.base);
    raw.set_memory_index(memory.index);
    raw.set_memory_index_scale(memory.scale);
    raw.set_memory_displacement64(memory.displacement as u64);
    raw.set_memory_displ_size(memory.displ_size);
    raw.set_segment_prefix(memory.segment_prefix);
    raw
}

/// Whether [`moved`] can give `step` an operand. A spare register needs a prefix that rules out `ah` and its kin.
pub(crate) fn is_movable(step: &Decoded, arena: Arena) -> bool {
    let (raw, target) = (&step.raw, step.raw.memory_displacement64());
    let high_byte =
        || (0..raw.op_count()).any(|operand| (Register::AH..=Register::BH).contains(&raw.op_register(operand)));
    match raw.memory_base() {
        Register::EIP => false,
        Register::RIP if arena.reaches(GuestAddr(target)) || i32::try_from(target).is_ok() => true,
        Register::RIP => Borrowed::has_spare(step.reads | step.writes) && !high_byte(),
        _ => true,
    }
}

//! From the decoder's view of an instruction to ours.

use crate::{Decoded, Detail, Kind, Operand, Query, RegisterSet, Vector};
use events::{Access, AccessKind, Branch, GuestAddr, StringOp, VectorOp};
use iced_x86::{
    Code, FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic as M, OpAccess, OpKind, Register,
    UsedMemory,
};

/// Fills in a default description that has only its `raw`.
#[inline]
pub(crate) fn describe(decoded: &mut Decoded, factory: &mut InstructionInfoFactory, detail: Detail) {
    let raw = &decoded.raw;
    decoded.kind = kind(raw);
    (decoded.event.address, decoded.event.length) = (GuestAddr(raw.ip()), raw.len() as u8);
    decoded.event.branch = match decoded.kind {
        Kind::Conditional(_) => Branch::Conditional,
        Kind::Jump(None) | Kind::Call(None) => Branch::Indirect,
        _ => Branch::None,
    };
    // The full analysis is slow, and most instructions have nothing for it to find.
    let is_brief = detail == Detail::WithoutAccesses && decoded.kind != Kind::SaveState;
    let is_ordinary = is_brief && !raw.has_lock_prefix() && raw.mnemonic() != M::Xchg;
    let is_push_or_pop = matches!(raw.code(), Code::Push_r64 | Code::Pop_r64 | Code::Call_rel32_64 | Code::Retnq);
    let is_stack = raw.is_stack_instruction();
    if (is_stack && !(is_ordinary && is_push_or_pop))
        || (0..raw.op_count()).any(|it| needs_analysis(raw, it, detail, is_ordinary))
    {
        let info = factory.info(raw);
        describe_registers(decoded, info);
        describe_memory(decoded, info);
    } else if is_stack {
        decoded.stack_change = Some(raw.stack_pointer_increment());
    }
}

#[inline]
fn needs_analysis(raw: &Instruction, operand: u32, detail: Detail, is_ordinary: bool) -> bool {
    let is_tracked = |register| match RegisterSet::of(register).tracked() {
        RegisterSet::EMPTY => false,
        tracked => detail == Detail::Full || !tracked.contains(Register::R8),
    };
    match raw.op_kind(operand) {
        OpKind::Register => is_tracked(raw.op_register(operand)),
        OpKind::Memory if is_ordinary => {
            [raw.memory_base(), raw.memory_index()].into_iter().any(|it| it != Register::RSP && is_tracked(it))
        }
        kind => kind >= OpKind::MemorySegSI,
    }
}

fn kind(raw: &Instruction) -> Kind {
    let target = || GuestAddr(raw.near_branch64());
    match (raw.flow_control(), raw.code()) {
        (FlowControl::Next, _) => straight_kind(raw),
        (FlowControl::ConditionalBranch, _) if raw.op0_kind() == OpKind::NearBranch64 => Kind::Conditional(target()),
        (_, Code::Jmp_rel8_64 | Code::Jmp_rel32_64) => Kind::Jump(Some(target())),
        (_, Code::Jmp_rm64) => Kind::Jump(None),
        (_, Code::Call_rel32_64) => Kind::Call(Some(target())),
        (_, Code::Call_rm64) => Kind::Call(None),
        (_, Code::Retnq | Code::Retnq_imm16) => Kind::Return,
        (_, Code::Syscall) => Kind::SystemCall,
        _ => Kind::Unusual,
    }
}

fn straight_kind(raw: &Instruction) -> Kind {
    match raw.mnemonic() {
        M::Cpuid => Kind::Query(Query::Cpuid),
        M::Xgetbv => Kind::Query(Query::ControlRegister),
        M::Rdtsc => Kind::Query(Query::TimeStamp),
        M::Rdtscp => Kind::Query(Query::TimeStampAndProcessor),
        M::Rdpid => Kind::Query(Query::Processor),
        M::Rdrand | M::Rdseed => Kind::Query(Query::Random),
        M::Pause => Kind::Pause,
        M::Popf | M::Popfq => Kind::PopFlags,
        M::Xsave | M::Xsave64 | M::Xsaveopt | M::Xsaveopt64 | M::Xsavec | M::Xsavec64 | M::Xrstor | M::Xrstor64 => {
            Kind::SaveState
        }
        // These change a segment base, which the tracer has to know, or are privileged.
        M::Wrfsbase | M::Wrgsbase | M::Lfs | M::Lgs | M::Lss | M::Hlt => Kind::Unusual,
        M::Insb | M::Insw | M::Insd | M::Outsb | M::Outsw | M::Outsd => Kind::Unusual,
        M::Mov | M::Pop if raw.op0_kind() == OpKind::Register && raw.op0_register().is_segment_register() => {
            Kind::Unusual
        }
        _ => Kind::Plain,
    }
}

fn describe_registers(decoded: &mut Decoded, info: &InstructionInfo) {
    for used in info.used_registers() {
        let register = RegisterSet::of(used.register()).tracked();
        let replaced = used.access() == OpAccess::Write && used.register().size() >= 4;
        if !replaced {
            decoded.reads = decoded.reads | register;
        }
        if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
            decoded.writes = decoded.writes | register;
        }
    }
    if decoded.writes.contains(Register::RSP) {
        decoded.stack_change = stack_change(&decoded.raw);
    }
}

fn stack_change(raw: &Instruction) -> Option<i32> {
    let names_rsp = raw.op0_kind() == OpKind::Register && raw.op0_register().full_register() == Register::RSP;
    match raw.code() {
        Code::Add_rm64_imm8 | Code::Add_rm64_imm32 => Some(raw.immediate(1) as i32),
        Code::Sub_rm64_imm8 | Code::Sub_rm64_imm32 => (raw.immediate(1) as i32).checked_neg(),
        _ => Some(raw.stack_pointer_increment()).filter(|&change| change != 0 && !names_rsp),
    }
}

fn describe_memory(decoded: &mut Decoded, info: &InstructionInfo) {
    let raw = &decoded.raw;
    let accesses = || info.used_memory().iter().filter_map(|memory| Some((access(raw, memory)?, memory)));
    let Some((first, memory)) = accesses().next() else {
        return;
    };
    let repeated = raw.has_rep_prefix() || raw.has_repne_prefix();
    if raw.is_string_instruction() && repeated && decoded.kind == Kind::Plain {
        decoded.kind = Kind::Repeat(string_op(raw));
    } else if let Some(vector) = vector(raw, first.kind, memory) {
        decoded.kind = Kind::Vector(vector);
    } else {
        let reads = accesses().filter(|(access, _)| access.kind == AccessKind::Read);
        let writes = accesses().filter(|(access, _)| access.kind != AccessKind::Read);
        for (slot, (access, memory)) in reads.chain(writes).take(2).enumerate() {
            decoded.event.accesses[slot] = Some(access);
            decoded.operands[slot] = Some(Operand::of(memory));
        }
        decoded.event.atomic = raw.has_lock_prefix() || raw.mnemonic() == M::Xchg;
    }
}

fn access(raw: &Instruction, memory: &UsedMemory) -> Option<Access> {
    let kind = match (raw.mnemonic(), memory.access()) {
        (M::Clflush | M::Clflushopt | M::Clwb | M::Cldemote, _) | (_, OpAccess::None | OpAccess::NoMemAccess) => {
            return None;
        }
        (_, OpAccess::Read | OpAccess::CondRead) => AccessKind::Read,
        (_, OpAccess::Write | OpAccess::CondWrite) => AccessKind::Write,
        _ if raw.is_save_restore_instruction() => AccessKind::Write,
        _ => AccessKind::Modify,
    };
    let size = u8::try_from(memory.memory_size().size()).ok().filter(|&size| size != 0);
    Some(Access { kind, size: size.unwrap_or(u8::MAX) })
}

fn string_op(raw: &Instruction) -> StringOp {
    let has = |wide: OpKind, narrow: OpKind| raw.op_kinds().any(|kind| kind == wide || kind == narrow);
    let compares = raw.rflags_written() != 0;
    let destination = if compares { AccessKind::Read } else { AccessKind::Write };
    StringOp {
        size: raw.memory_size().size() as u8,
        reads_source: has(OpKind::MemorySegRSI, OpKind::MemorySegESI),
        destination: has(OpKind::MemoryESRDI, OpKind::MemoryESEDI).then_some(destination),
        while_zero: compares.then_some(!raw.has_repne_prefix()),
        narrow: has(OpKind::MemorySegESI, OpKind::MemoryESEDI),
    }
}

fn vector(raw: &Instruction, kind: AccessKind, memory: &UsedMemory) -> Option<Vector> {
    let base = Operand::of(memory);
    if let Some(wide_indices) = raw.vsib() {
        let (size, index_size) = (raw.memory_size().size(), if wide_indices { 8 } else { 4 });
        let data = if raw.op0_kind() == OpKind::Register { raw.op0_register() } else { raw.op1_register() };
        let op = VectorOp {
            access: Access { kind, size: size as u8 },
            lanes: (data.size() / size).min(raw.memory_index().size() / index_size) as u8,
            index_size: index_size as u8,
            scale: raw.memory_index_scale() as u8,
            bit_mask: raw.has_op_mask(),
            interrupted: false,
        };
        let mask = if op.bit_mask { raw.op_mask() } else { raw.op2_register() };
        return Some(Vector { op, base, indices: Some(raw.memory_index()), mask });
    }
    let size = match raw.mnemonic() {
        M::Vmaskmovps | M::Vpmaskmovd => 4,
        M::Vmaskmovpd | M::Vpmaskmovq => 8,
        _ => return None,
    };
    let mask = raw.op1_register();
    let lanes = mask.size() as u8 / size;
    let op =
        VectorOp { access: Access { kind, size }, lanes, index_size: 0, scale: 1, bit_mask: false, interrupted: false };
    Some(Vector { op, base, indices: None, mask })
}

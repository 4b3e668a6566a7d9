//! What the core needs to know of an instruction.

use crate::parameters::{RENAMED, WIDTH};
use crate::timings::{Timings, Unit};
use cachemodel::Address;
use iced_x86::{
    DecoderOptions, FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic as M, OpAccess, OpKind,
    Register, RflagsBits,
};

/// A place in the core's table of when each register is ready: a register at its full width, or one of the below.
pub type Value = u8;

/// No instruction writes it, so it is always ready.
const CONSTANT: Value = Register::None as Value;
/// No instruction reads it.
const DISCARDED: Value = Register::AL as Value;
const CARRY: Value = Register::CL as Value;
const OTHER_FLAGS: Value = Register::DL as Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    None,
    Conditional,
    Jump,
    Call,
    Return,
}

/// The data accesses of an instruction, as its record has their addresses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Accesses {
    pub count: u8,
    /// The bytes that it loads from the first address, or 0.
    pub load: u8,
    /// The bytes that it stores at the last, or 0.
    pub store: u8,
}

/// One instruction.
#[derive(Clone, Copy, Debug)]
pub struct Op {
    pub(crate) address: Address,
    pub(crate) inputs: [Value; 3],
    pub(crate) outputs: [Value; 3],
    /// The registers of its addresses.
    pub(crate) pointers: [Value; 2],
    pub(crate) accesses: Accesses,
    pub(crate) micro_ops: u8,
    /// In slots.
    pub(crate) latency: u16,
    pub(crate) unit: Unit,
    pub(crate) interval: u8,
    pub(crate) control: Control,
    /// Whether a conditional branch after it shares its micro-operation.
    pub(crate) fuses: bool,
    /// Whether its trace goes on at its target.
    pub(crate) is_followed: bool,
}

impl Op {
    /// Fills a place that is never run.
    pub const BLANK: Self = Self {
        address: Address(0),
        inputs: [CONSTANT; 3],
        outputs: [DISCARDED; 3],
        pointers: [CONSTANT; 2],
        accesses: Accesses { count: 0, load: 0, store: 0 },
        micro_ops: 1,
        latency: 0,
        unit: Unit::Any,
        interval: 0,
        control: Control::None,
        fuses: false,
        is_followed: false,
    };

    pub fn address(&self) -> Address {
        self.address
    }
}

/// Makes [`Op`]s.
pub struct Decoder {
    info: InstructionInfoFactory,
    timings: Timings,
}

impl Default for Decoder {
    fn default() -> Self {
        Self { info: InstructionInfoFactory::new(), timings: Timings::default() }
    }
}

impl Decoder {
    /// The instruction that `code` begins with.
    pub fn decode(&mut self, code: &[u8], address: Address, accesses: Accesses, is_followed: bool) -> Op {
        let raw = iced_x86::Decoder::with_ip(64, code, address.0, DecoderOptions::NONE).decode();
        let (is_zeroing, control) = (is_zeroing(&raw), control(&raw));
        let timing = if is_zeroing { RENAMED } else { self.timings.of(&raw) };
        let is_modifying = accesses.load > 0 && accesses.store > 0;
        let mut op = Op {
            address,
            accesses,
            micro_ops: timing.micro_ops + u8::from(is_modifying),
            latency: if control == Control::None { u16::from(timing.latency) * WIDTH as u16 } else { 0 },
            unit: timing.unit,
            interval: timing.interval,
            control,
            fuses: matches!(raw.mnemonic(), M::Cmp | M::Test | M::Add | M::Sub | M::And | M::Inc | M::Dec)
                && !is_modifying,
            is_followed,
            ..Op::BLANK
        };
        let Values { inputs, outputs, pointers } = Values::of(&raw, self.info.info(&raw));
        op.inputs.iter_mut().zip(inputs).filter(|_| !is_zeroing).for_each(|(place, value)| *place = value);
        op.outputs.iter_mut().zip(outputs).for_each(|(place, value)| *place = value);
        op.pointers.iter_mut().zip(pointers).for_each(|(place, value)| *place = value);
        op
    }
}

fn control(raw: &Instruction) -> Control {
    match raw.flow_control() {
        _ if raw.mnemonic() == M::Syscall => Control::None,
        FlowControl::ConditionalBranch => Control::Conditional,
        FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => Control::Jump,
        FlowControl::Call | FlowControl::IndirectCall => Control::Call,
        FlowControl::Return => Control::Return,
        _ => Control::None,
    }
}

/// Whether it writes zero whatever its operands hold.
fn is_zeroing(raw: &Instruction) -> bool {
    use M::{Pxor, Sub, Vpxor, Vxorpd, Vxorps, Xor, Xorpd, Xorps};
    matches!(raw.mnemonic(), Xor | Sub | Pxor | Xorps | Xorpd | Vpxor | Vxorps | Vxorpd)
        && raw.op_kinds().all(|kind| kind == OpKind::Register)
        && raw.op_register(raw.op_count() - 2) == raw.op_register(raw.op_count() - 1)
        && raw.op0_register().size() >= 4
}

#[derive(Default)]
struct Values {
    inputs: Vec<Value>,
    outputs: Vec<Value>,
    pointers: Vec<Value>,
}

impl Values {
    fn of(raw: &Instruction, info: &InstructionInfo) -> Self {
        let (mut values, value) = (Self::default(), |register: Register| register.full_register() as Value);
        let pointers = info.used_memory().iter().flat_map(|memory| [memory.base(), memory.index()]);
        let mut pointers: Vec<_> = pointers.filter(|&it| it != Register::None).map(value).collect();
        values.pointers.clone_from(&pointers);
        // A hint waits for nothing, and a `vzeroupper` is no writer of every vector.
        let is_idle = matches!(raw.mnemonic(), M::Nop | M::Vzeroupper);
        for used in info.used_registers().iter().filter(|used| !used.register().is_segment_register() && !is_idle) {
            let (register, access) = (used.register(), used.access());
            // The core follows pushes and pops before they enter.
            if register == Register::RSP && raw.is_stack_instruction() && raw.mnemonic() != M::Leave {
                continue;
            } else if access == OpAccess::Read
                && let Some(place) = pointers.iter().position(|&pointer| pointer == value(register))
            {
                pointers.remove(place);
                continue;
            }
            let is_merged = register.is_gpr() && register.size() < 4;
            if access != OpAccess::Write || is_merged {
                values.inputs.push(value(register));
            }
            if !matches!(access, OpAccess::Read | OpAccess::CondRead) {
                values.outputs.push(value(register));
            }
        }
        values.inputs.dedup();
        values.outputs.dedup();
        let flags = |bits: u32| {
            let others = RflagsBits::ZF | RflagsBits::SF | RflagsBits::OF | RflagsBits::PF;
            [(others, OTHER_FLAGS), (RflagsBits::CF, CARRY)]
                .into_iter()
                .filter(move |it| bits & it.0 != 0)
                .map(|it| it.1)
        };
        values.inputs.extend(flags(raw.rflags_read()));
        values.outputs.extend(flags(raw.rflags_modified()));
        values
    }
}

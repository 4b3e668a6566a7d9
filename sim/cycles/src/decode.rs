//! What the core needs to know of an instruction.

use crate::op::{CONSTANT, DISCARDED, FLAGS, GENERAL, LOADED, OTHER, Op, RESULT, TARGET, VECTOR, Value};
use crate::parameters::{CONDITIONAL, L1_LATENCY, RENAMED};
use crate::ports::Pressure;
use crate::time::slots;
use crate::timings::{Timing, Timings, Unit};
use cachemodel::Address;
use iced_x86::{
    DecoderOptions, FlowControl, InstructionInfo, InstructionInfoFactory, Mnemonic as M, OpAccess, OpKind, Register,
    RflagsBits,
};
use smallvec::SmallVec;

type Values = SmallVec<[Value; 8]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    None,
    Conditional,
    /// A jump, call or return.
    Direct,
    Indirect,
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

/// A computation that the pipeline runs by itself, and not in its loop.
#[derive(Clone, Copy, Debug)]
pub struct Slow {
    pub op: Op,
    pub timing: Timing,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub(crate) address: Address,
    pub(crate) length: u8,
    pub(crate) control: Control,
    pub(crate) accesses: Accesses,
    /// Its load, its computation and its store.
    pub(crate) ops: [Option<Op>; 3],
    /// The whole of it as one operation, but with the registers of its addresses apart.
    pub(crate) whole: Slow,
    pub(crate) pointers: [Value; 2],
    /// A division, a lock or a fence, for which `ops` has an idle computation.
    pub(crate) slow: Option<Slow>,
    pub(crate) pressure: Pressure,
}

/// Makes [`Instruction`]s.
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
    pub fn decode(&mut self, code: &[u8], address: Address, accesses: Accesses) -> Instruction {
        let raw = iced_x86::Decoder::with_ip(64, code, address.0, DecoderOptions::NONE).decode();
        let (mut operands, control) = (Operands::of(&raw, self.info.info(&raw)), control(&raw));
        let timing = match control {
            Control::None if is_zeroing(&raw) => {
                operands.inputs.clear();
                RENAMED
            }
            Control::None => self.timings.of(&raw),
            Control::Conditional if operands.outputs.is_empty() => CONDITIONAL,
            _ => Timing { latency: 0, ..self.timings.of(&raw) },
        };
        if control == Control::Indirect {
            operands.outputs.push(TARGET);
        }
        let (loads, stores) = (accesses.load > 0, accesses.store > 0);
        let micro_ops = timing.micro_ops + u8::from(loads && stores);
        let whole = Op::new(padded(&operands.inputs, CONSTANT), padded(&operands.outputs, DISCARDED), 0);
        let pointers = padded(&operands.pointers, CONSTANT);
        let (mut ops, mut slow) = (operands.split(timing, loads, stores), None);
        if matches!(timing.unit, Unit::Divider | Unit::Lock | Unit::Serial) {
            slow = ops[1].replace(Op::IDLE).map(|op| Slow { op, timing });
        }
        ops.iter_mut().flatten().take(1).for_each(|first| first.micro_ops = micro_ops);
        let (whole, pressure) = (Slow { op: whole, timing }, Pressure::of(timing, micro_ops, loads, stores));
        Instruction { address, length: raw.len() as u8, control, accesses, ops, whole, pointers, slow, pressure }
    }
}

fn control(raw: &iced_x86::Instruction) -> Control {
    match raw.flow_control() {
        _ if raw.mnemonic() == M::Syscall => Control::None,
        FlowControl::ConditionalBranch => Control::Conditional,
        FlowControl::UnconditionalBranch | FlowControl::Call | FlowControl::Return => Control::Direct,
        FlowControl::IndirectBranch | FlowControl::IndirectCall => Control::Indirect,
        _ => Control::None,
    }
}

/// Whether it writes zero whatever its operands hold.
fn is_zeroing(raw: &iced_x86::Instruction) -> bool {
    use M::{Pxor, Sub, Vpxor, Vxorpd, Vxorps, Xor, Xorpd, Xorps};
    matches!(raw.mnemonic(), Xor | Sub | Pxor | Xorps | Xorpd | Vpxor | Vxorps | Vxorpd)
        && raw.op_kinds().all(|kind| kind == OpKind::Register)
        && raw.op_register(raw.op_count() - 2) == raw.op_register(raw.op_count() - 1)
        && raw.op0_register().size() >= 4
}

/// The first few.
fn padded<const N: usize>(values: &[Value], padding: Value) -> [Value; N] {
    std::array::from_fn(|index| values.get(index).copied().unwrap_or(padding))
}

fn value(register: Register) -> Value {
    let number = register.full_register().number() as Value;
    match register {
        _ if register.is_gpr() => GENERAL + number,
        _ if register.is_vector_register() => VECTOR + number,
        _ => OTHER + number,
    }
}

#[derive(Default)]
struct Operands {
    inputs: Values,
    outputs: Values,
    pointers: Values,
}

impl Operands {
    fn of(raw: &iced_x86::Instruction, info: &InstructionInfo) -> Self {
        let pointers = info.used_memory().iter().flat_map(|memory| [memory.base(), memory.index()]);
        let mut pointers: Values = pointers.filter(|&it| it != Register::None).map(value).collect();
        let mut operands = Self { pointers: pointers.clone(), ..Self::default() };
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
                operands.inputs.push(value(register));
            }
            if !matches!(access, OpAccess::Read | OpAccess::CondRead) {
                operands.outputs.push(value(register));
            }
        }
        operands.inputs.dedup();
        operands.outputs.dedup();
        let has_flags = |bits: u32| bits & !(RflagsBits::DF | RflagsBits::IF | RflagsBits::AC) != 0;
        operands.inputs.extend(has_flags(raw.rflags_read()).then_some(FLAGS));
        operands.outputs.extend(has_flags(raw.rflags_modified()).then_some(FLAGS));
        operands
    }

    /// The load, the computation and the store. A plain move needs no computation beside its load or store.
    fn split(self, timing: Timing, loads: bool, stores: bool) -> [Option<Op>; 3] {
        let (Self { mut inputs, mut outputs, pointers }, mut ops) = (self, [None; 3]);
        let ([base, index], moves) = (padded(&pointers, CONSTANT), timing.latency == 0);
        if loads {
            let is_all = moves && inputs.is_empty() && !stores;
            let loaded = if is_all { padded(&outputs, DISCARDED) } else { [LOADED, DISCARDED] };
            ops[0] = Some(Op::new([base, index, CONSTANT], loaded, slots(L1_LATENCY) as u8));
            if is_all {
                return ops;
            }
            inputs.insert(0, LOADED);
        }
        let mut data = inputs.first().copied().unwrap_or(CONSTANT);
        if timing != CONDITIONAL && !(stores && moves && outputs.is_empty() && inputs.len() <= 1) {
            if outputs.is_empty() {
                outputs.push(RESULT);
            }
            data = if outputs[0] == TARGET { CONSTANT } else { outputs[0] };
            let latency = slots(timing.latency.into()).min(u8::MAX.into()) as u8;
            ops[1] = Some(Op::new(padded(&inputs, CONSTANT), padded(&outputs, DISCARDED), latency));
        }
        ops[2] = stores.then_some(Op::new([base, index, data], [DISCARDED; 2], 0));
        ops
    }
}

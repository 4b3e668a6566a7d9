//! What an x86-64 instruction accesses and where it goes: the one description that both engines work from.

mod classify;
mod features;
mod operand;
mod registers;

pub use features::{Level, Portability};
pub use operand::{Operand, Segment};
pub use registers::RegisterSet;

use events::{Access, Branch, GuestAddr, StringOp, VectorOp};
use iced_x86::{Decoder, DecoderError, DecoderOptions, InstructionInfoFactory, Register};

/// The length of a client request, which is longer than any instruction.
pub const LONGEST: usize = 19;

/// One decoded instruction.
#[derive(Clone, Copy, Debug)]
pub struct Decoded {
    /// The decoder's view. For a client request, that of its last part.
    pub raw: iced_x86::Instruction,
    /// What observers are told.
    pub event: events::Instruction,
    /// How it has to be run.
    pub kind: Kind,
    /// Where each of `event.accesses` is, in terms of the registers before the instruction.
    pub operands: [Option<Operand>; 2],
    /// Those of [`RegisterSet::TRACKED`] whose old value matters.
    pub reads: RegisterSet,
    /// Those of [`RegisterSet::TRACKED`] that may change.
    pub writes: RegisterSet,
    /// What is added to the stack pointer, if that is a constant.
    pub stack_change: Option<i32>,
}

/// How an instruction has to be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Does the same wherever it lies.
    Plain,
    /// `jcc`, `jrcxz` or `loop`.
    Conditional(GuestAddr),
    /// A near jump.
    Jump(Option<GuestAddr>),
    /// A near call.
    Call(Option<GuestAddr>),
    /// A near return.
    Return,
    /// `syscall`.
    SystemCall,
    /// A string instruction with a `rep` prefix.
    Repeat(StringOp),
    /// A gather, scatter or masked move.
    Vector(Vector),
    /// `xsave` or a relative, whose effect depends on the state components that the processor has.
    SaveState,
    /// `popf`, which can turn on single-stepping.
    PopFlags,
    /// `pause`: the thread waits for another.
    Pause,
    /// Asks something of the machine.
    Query(Query),
    /// A client request.
    Request,
    /// Runs correctly only at its own address, or always faults.
    Unusual,
}

/// The parts of a gather, scatter or masked move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vector {
    /// What observers are told.
    pub op: VectorOp,
    /// The address without its vector index.
    pub base: Operand,
    /// The vector of indices, if there is one.
    pub indices: Option<Register>,
    /// The vector or mask register that selects lanes.
    pub mask: Register,
}

/// An instruction whose answer comes from the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    /// `cpuid`.
    Cpuid,
    /// `xgetbv`.
    ControlRegister,
    /// `rdtsc`.
    TimeStamp,
    /// `rdtscp`.
    TimeStampAndProcessor,
    /// `rdpid`.
    Processor,
    /// `rdrand` or `rdseed`.
    Random,
}

impl Default for Decoded {
    /// An instruction of no length, that does nothing.
    fn default() -> Self {
        let (address, branch, none) = (GuestAddr(0), Branch::None, RegisterSet::EMPTY);
        let event =
            events::Instruction { address, length: 0, accesses: [None; 2], atomic: false, branch, followed: false };
        let raw = iced_x86::Instruction::default();
        Self { raw, event, kind: Kind::Plain, operands: [None; 2], reads: none, writes: none, stack_change: Some(0) }
    }
}

impl Decoded {
    /// The address after the instruction.
    pub fn next(&self) -> GuestAddr {
        self.event.address + u64::from(self.event.length)
    }

    /// Whether it may write to memory.
    pub fn stores(&self) -> bool {
        let writes = |access: Access| access.kind != events::AccessKind::Read;
        match self.kind {
            Kind::Vector(vector) => writes(vector.op.access),
            _ => self.event.accesses.into_iter().flatten().any(writes),
        }
    }

    /// Whether every processor runs it, with the same result.
    pub fn portability(&self) -> Portability {
        features::portability(&self.raw)
    }
}

/// How much is wanted of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Everything.
    Full,
    /// Its accesses and operands may be left out, with its use of `rsp` and `r8`, and a [`Kind::Vector`] given as plain.
    WithoutAccesses,
}

/// Decodes and describes instructions.
pub struct Describer {
    info: InstructionInfoFactory,
}

impl Default for Describer {
    fn default() -> Self {
        Self { info: InstructionInfoFactory::new() }
    }
}

impl Describer {
    /// The instructions in `code`, which lies at `address`.
    pub fn read<'a>(&'a mut self, code: &'a [u8], address: GuestAddr, detail: Detail) -> Instructions<'a> {
        let decoder = Decoder::with_ip(64, code, address.0, DecoderOptions::NONE);
        Instructions { info: &mut self.info, decoder, code, detail }
    }
}

/// Consecutive instructions. Ends where the code does; invalid bytes are [`Kind::Unusual`].
pub struct Instructions<'a> {
    info: &'a mut InstructionInfoFactory,
    decoder: Decoder<'a>,
    code: &'a [u8],
    detail: Detail,
}

impl Instructions<'_> {
    /// Describes the next instruction in `decoded`, which is too large to move cheaply. Returns false at the end.
    #[inline]
    pub fn next_into(&mut self, decoded: &mut Decoded) -> bool {
        let (address, start) = (GuestAddr(self.decoder.ip()), self.decoder.position());
        *decoded = Decoded::default();
        self.decoder.decode_out(&mut decoded.raw);
        if self.decoder.last_error() == DecoderError::NoMoreBytes {
            return false;
        }
        if let Some(kind) = request_kind(&self.code[start..]) {
            while self.decoder.position() < start + LONGEST {
                self.decoder.decode_out(&mut decoded.raw);
            }
            (decoded.event.address, decoded.event.length, decoded.kind) = (address, LONGEST as u8, kind);
        } else {
            classify::describe(decoded, self.info, self.detail);
        }
        true
    }
}

impl Iterator for Instructions<'_> {
    type Item = Decoded;

    fn next(&mut self) -> Option<Decoded> {
        let mut decoded = Decoded::default();
        self.next_into(&mut decoded).then_some(decoded)
    }
}

/// Recognises four rotations of `rdi` by 128 bits in all, then an exchange of a register with itself.
#[inline]
fn request_kind(code: &[u8]) -> Option<Kind> {
    const PREAMBLE: &[u8] = b"\x48\xc1\xc7\x03\x48\xc1\xc7\x0d\x48\xc1\xc7\x3d\x48\xc1\xc7\x33\x48\x87";
    match code.strip_prefix(PREAMBLE)?.first()? {
        0xdb => Some(Kind::Request),
        // The other endings serve function wrapping. They do nothing, as natively, but count once.
        0xc9 | 0xd2 | 0xff => Some(Kind::Plain),
        _ => None,
    }
}

#[cfg(test)]
mod tests;

//! The step engine: decodes one instruction, lets the processor run it where it lies, and reports it.
//!
//! It is the judge of the translator, which also leaves its rare instructions to it.

use super::Stop;
use super::sieve::Leftovers;
use crate::Hazard;
use crate::error::Result;
use crate::os::ptrace::{self, Until};
use crate::os::registers::{RESUME_FLAG, Registers, TRAP_FLAG, ZERO_FLAG};
use crate::os::signal::Signal;
use crate::syscalls::Restart;
use crate::tracee::{Entry, HARMLESS};
use crate::world::Guest;
use events::{
    Exit, GuestAddr, GuestMemory, Instruction, Lanes, Request, Rounds, Sieve, StringOp, Tag, Touch, Trace, Transfer,
};
use iced_x86::{ConditionCode, Mnemonic};
use isa::{Decoded, Describer, Detail, Kind, Segment};
use rustc_hash::FxHashMap;
use schedule::Nanos;
use smallvec::SmallVec;
use std::ops::Range;
use translate::{Arrival, Mode};

const MOST_DEFINITIONS: usize = 1_000_000;
/// Instructions between two looks round by the tracer.
const BATCH: usize = 1000;

type Words = SmallVec<[u64; 16]>;
type Definitions = SmallVec<[(Instruction, Transfer, Tag); 2]>;

#[derive(Default)]
pub(crate) struct Stepper {
    describer: Describer,
    defined: FxHashMap<GuestAddr, Definitions>,
    definitions: usize,
}

impl Stepper {
    pub(crate) fn forget(&mut self, range: &Range<GuestAddr>) {
        self.defined.retain(|address, _| !range.contains(address));
    }

    pub(crate) fn is_full(&self) -> bool {
        self.definitions > MOST_DEFINITIONS
    }
}

impl Guest<'_, '_> {
    pub(super) fn run_stepping(&mut self, allowance: Option<Nanos>) -> Result<Stop> {
        // A signal comes before the next instruction, even if that is one which the processor is not given.
        if self.thread.tracee.signal().is_some() || self.thread.tracee.probe()? != Entry::Entered {
            return Ok(Stop::Pause);
        }
        let end = allowance.map(|left| self.world.scheduler.now() + left);
        for _ in 0..BATCH {
            if let Some(stop) = self.step()? {
                return Ok(stop);
            }
            self.sync()?;
            if self.thread.arrival == Arrival::Preemptible && end.is_some_and(|end| self.world.scheduler.now() >= end) {
                break;
            }
        }
        self.world.tick().map(|_| Stop::Pause)
    }

    pub(super) fn next_instruction(&mut self) -> Option<Decoded> {
        let (address, engine, mut bytes) =
            (self.thread.tracee.registers.pc(), &mut self.process.engine, [0; isa::LONGEST]);
        let length = engine.code.fetch(&self.process.space.borrow(), address, &mut bytes).length;
        engine.stepper.describer.read(&bytes[..length], address, Detail::Full).next()
    }

    /// Executes one instruction. Returns `None` if the next can follow at once.
    pub(super) fn step(&mut self) -> Result<Option<Stop>> {
        let (before, mode) = (self.thread.tracee.registers, self.process.engine.cache.mode());
        let Some(step) = self.next_instruction() else {
            // This faults, unless it is a call of the kernel's vsyscall page, which is not counted.
            return self.execute(None).map(|_| Some(Stop::Pause));
        };
        self.thread.arrival = Arrival::MidBlock;
        let stop = match step.kind {
            Kind::SystemCall => {
                self.report(&step, Transfer::Boundary, &before, Words::new())?;
                self.thread.tracee.registers.enter_kernel(step.next());
                (self.thread.arrival, self.process.engine.calls) =
                    (Arrival::Preemptible, self.process.engine.calls + 1);
                return Ok(Some(Stop::SystemCall(Restart::ALWAYS)));
            }
            Kind::Request => {
                self.report(&step, Transfer::Boundary, &before, Words::new())?;
                self.client_request()?;
                Some(Stop::Pause)
            }
            Kind::Query(query) if self.answers(query) => {
                self.report(&step, Transfer::Next, &before, Words::new())?;
                self.answer_query(query, &step)?;
                None
            }
            Kind::Pause => {
                self.report(&step, Transfer::Next, &before, Words::new())?;
                self.world.scheduler.give_way();
                Some(Stop::Pause)
            }
            Kind::Plain if usize::from(step.event.length) == isa::LONGEST => {
                self.report(&step, Transfer::Next, &before, Words::new()).map(|()| None)?
            }
            _ => return self.step_natively(&step, mode),
        };
        self.thread.tracee.registers.rip = step.next().0;
        Ok(stop)
    }

    fn client_request(&mut self) -> Result<()> {
        let memory = self.memory();
        if let Some([code, arguments @ ..]) = memory.words::<6>(GuestAddr(self.thread.tracee.registers.rax)) {
            let answer = self.process.observer.request(Request { code, arguments }, &memory)?;
            self.thread.tracee.registers.rdx = answer.unwrap_or(self.thread.tracee.registers.rdx);
        }
        Ok(())
    }

    fn step_natively(&mut self, step: &Decoded, mode: Mode) -> Result<Option<Stop>> {
        self.thread.tracee.stop()?;
        if self.thread.tracee.signal().is_some() {
            return Ok(Some(Stop::Pause));
        } else if step.kind == Kind::Unusual {
            self.repair_actions()?;
        }
        let before = self.thread.tracee.registers;
        let address =
            |operand: &isa::Operand| operand.address(|name| before.get(name), |segment| before.base(segment)).0;
        let mut words: Words =
            step.operands.iter().flatten().filter(|_| mode.layout.has_accesses()).map(address).collect();
        let transfer = match step.kind {
            Kind::Repeat(op) => self.repeat(step, op)?.map(|rounds| (words = rounds, Transfer::Repeat(op)).1),
            Kind::Vector(vector) if mode.layout.has_accesses() => {
                let lanes = self.lanes(&vector, GuestAddr(address(&vector.base)))?;
                if !self.execute_rounds(step)? {
                    return self.report_finished_lanes(step, lanes).map(|()| Some(Stop::Pause));
                }
                words = Words::from_slice(&lanes.0);
                Some(Transfer::Vector(vector.op))
            }
            Kind::Vector(_) => self.execute_rounds(step)?.then_some(Transfer::Next),
            Kind::SaveState if mode.fixed_cpu => self.save_fixed_state(step)?.then_some(Transfer::Next),
            _ => self.execute(Some(step))?.then(|| self.transfer_after(step, &before)),
        };
        if let Some(transfer) = transfer {
            let after = self.thread.tracee.registers;
            self.report(step, transfer, if matches!(transfer, Transfer::Call(_)) { &before } else { &after }, words)?;
        }
        let mode_changes = self.note_portability(step, mode) || step.kind == Kind::PopFlags;
        Ok((mode_changes || self.thread.tracee.signal().is_some()).then_some(Stop::Pause))
    }

    fn note_portability(&mut self, step: &Decoded, mode: Mode) -> bool {
        let portability = step.portability();
        let too_new =
            mode.watch_above.is_some_and(|level| portability.level > level) && self.thread.tracee.signal().is_none();
        let approximate = mode.watch_approximate && portability.approximate;
        let hazards = [too_new.then_some(Hazard::BeyondCpu), approximate.then_some(Hazard::VendorResult)];
        hazards.into_iter().flatten().for_each(|hazard| self.world.hazard(hazard));
        too_new || approximate
    }

    /// How an instruction that has just run passed control on.
    fn transfer_after(&mut self, step: &Decoded, before: &Registers) -> Transfer {
        let after = self.thread.tracee.registers;
        let (transfer, preemptible) = match step.kind {
            Kind::Conditional(_) if !is_taken(step, before, &after) => (Transfer::Boundary, false),
            Kind::Conditional(target) | Kind::Jump(Some(target)) => {
                (Transfer::Jump(Some(target)), target <= step.event.address)
            }
            Kind::Call(target) => (Transfer::Call(target), true),
            Kind::Return => (Transfer::Return, true),
            Kind::Jump(None) => (Transfer::Jump(None), true),
            _ if after.pc() != step.next() => (Transfer::Jump(None), true),
            _ => return Transfer::Next,
        };
        self.thread.arrival = if preemptible { Arrival::Preemptible } else { Arrival::Branch };
        transfer
    }

    /// Single-steps, and returns whether the instruction ran. If it did not, the thread holds a signal.
    fn execute(&mut self, step: Option<&Decoded>) -> Result<bool> {
        let (tracee, kind) = (&mut self.thread.tracee, step.map(|step| step.kind));
        let (before, memory) = (tracee.registers, tracee.memory());
        let mut trap_flag = before.eflags & TRAP_FLAG;
        tracee.stop()?;
        if tracee.signal().is_some() {
            return Ok(false);
        }
        tracee.settle()?;
        tracee.resume_with(before, Until::NextInstruction)?;
        let info = loop {
            match tracee.wait().map(|_| tracee.signal())? {
                Some(info) => break info,
                None => tracee.resume(Until::NextInstruction, None)?,
            }
        };
        let ran = info.signal() == Signal::TRAP && info.is_fault();
        let is_breakpoint =
            info.code == libc::SI_KERNEL || step.is_some_and(|step| step.raw.mnemonic() == Mnemonic::Int1);
        if ran && trap_flag == 0 && !is_breakpoint {
            tracee.absorb(Signal::TRAP);
        }
        tracee.registers = ptrace::registers(tracee.tid)?;
        // Stepping sets the trap flag, and `pushf` shows that.
        let mut flags = [0; 2];
        if ran && step.is_some_and(|step| matches!(step.raw.mnemonic(), Mnemonic::Pushf | Mnemonic::Pushfq)) {
            memory.read(tracee.registers.sp(), &mut flags);
            memory.write(
                tracee.registers.sp(),
                &(u16::from_le_bytes(flags) & !((TRAP_FLAG ^ trap_flag) as u16)).to_le_bytes(),
            );
        } else if ran && kind == Some(Kind::PopFlags) {
            memory.read(before.sp(), &mut flags);
            trap_flag = u64::from(u16::from_le_bytes(flags)) & TRAP_FLAG;
            // From here on the kernel would take its own trap flag for the program's, until resumed without it.
            tracee.inject(HARMLESS)?;
            tracee.probe()?;
        }
        tracee.registers.eflags = tracee.registers.eflags & !(TRAP_FLAG | RESUME_FLAG) | trap_flag;
        Ok(ran)
    }

    /// Steps an instruction that can stop part-way until it ends or the thread holds a signal. Returns whether it ended.
    fn execute_rounds(&mut self, step: &Decoded) -> Result<bool> {
        let is_done = |this: &Self| this.thread.tracee.registers.pc() != step.event.address;
        while self.execute(Some(step))? && !is_done(self) && self.thread.tracee.signal().is_none() {}
        Ok(is_done(self))
    }

    /// Returns the payload, unless nothing has happened.
    fn repeat(&mut self, step: &Decoded, op: StringOp) -> Result<Option<Words>> {
        let before = self.thread.tracee.registers;
        let finished = self.execute_rounds(step)?;
        let after = self.thread.tracee.registers;
        let base = Segment::of(step.raw.segment_prefix()).map_or(0, |segment| before.base(segment));
        let pointers = |registers: &Registers| [registers.rcx, registers.rsi.wrapping_add(base), registers.rdi];
        let ending = if finished { u8::from(after.eflags & ZERO_FLAG != 0) } else { Rounds::INTERRUPTED };
        let rest = [after.rcx, pointers(&after)[Rounds::moving_pointer(op)], ending.into()];
        Ok((finished || after.rcx != before.rcx).then(|| pointers(&before).into_iter().chain(rest).collect()))
    }

    fn save_fixed_state(&mut self, step: &Decoded) -> Result<bool> {
        let before = self.thread.tracee.registers;
        let operand = step.operands[0].expect("xsave has a memory operand");
        let mut masked = before;
        (masked.rax, masked.rdx) = (before.rax & Mode::FIXED_STATE, 0);
        // The registers of the mask may be part of the address, so only their low halves can be changed unseen.
        let address =
            |registers: &Registers| operand.address(|name| registers.get(name), |segment| registers.base(segment));
        if address(&masked) == address(&before) {
            self.thread.tracee.registers = masked;
        }
        let ran = self.execute(Some(step))?;
        (self.thread.tracee.registers.rax, self.thread.tracee.registers.rdx) = (before.rax, before.rdx);
        Ok(ran)
    }

    /// Gives the observer the record of one instruction, whose payload begins with `words`.
    pub(super) fn report(
        &mut self,
        step: &Decoded,
        transfer: Transfer,
        registers: &Registers,
        mut words: Words,
    ) -> Result<()> {
        let (engine, observer) = (&mut self.process.engine, &mut *self.process.observer);
        let layout = engine.cache.mode().layout;
        let accesses = layout.sieve.map(|sieve| take_accesses(step, transfer, sieve, &mut words));
        if transfer.examines_stack() {
            let values = [registers.rsp, registers.rdi, registers.rsi, registers.rdx, registers.rax];
            words.extend_from_slice(&values[..layout.transfer_words(transfer)]);
        }
        let known = engine.stepper.defined.entry(step.event.address).or_default();
        known.retain(|(instruction, ..)| *instruction == step.event);
        let tag = known.iter().find(|(_, exit, _)| *exit == transfer).map(|&(.., tag)| tag).unwrap_or_else(|| {
            let mut tags = Vec::new();
            observer.define(Trace { instructions: &[step.event], exits: &[Exit { retired: 1, transfer }] }, &mut tags);
            known.truncate(1);
            known.push((step.event, transfer, tags[0]));
            engine.stepper.definitions += 1;
            tags[0]
        });
        let mut record = SmallVec::<[u32; 32]>::from_elem(tag.0, layout.header_units());
        record.extend(words.into_iter().flat_map(|word| [word as u32, (word >> 32) as u32]));
        accesses.map_or(Ok(()), |accesses| engine.stream.sift(accesses, observer))?;
        engine.stream.drain(observer)?;
        observer.consume(&record, 1, 1).map(drop).map_err(Into::into)
    }
}

/// The accesses in the payload of one instruction, which keeps only what a record has beside a sieve.
fn take_accesses(step: &Decoded, transfer: Transfer, sieve: Sieve, words: &mut Words) -> Leftovers {
    let touches = match transfer {
        Transfer::Repeat(op) => {
            let string = words.first_chunk().map(|&payload| (op, Rounds::decode(op, payload)));
            return Leftovers { touches: Vec::new(), string };
        }
        Transfer::Vector(op) => {
            let lanes = words.first_chunk().into_iter().flat_map(|&payload| Lanes(payload).each_lane(op));
            lanes.map(|address| Touch::new(address, sieve.cut(op.access.size))).collect()
        }
        _ => {
            let accesses = words.drain(..).zip(step.event.accesses.into_iter().flatten());
            accesses.map(|(address, access)| Touch::new(Some(GuestAddr(address)), sieve.cut(access.size))).collect()
        }
    };
    Leftovers { touches, string: None }
}

/// Where the branch leads to the next instruction either way, only its condition tells.
fn is_taken(step: &Decoded, before: &Registers, after: &Registers) -> bool {
    if step.kind != Kind::Conditional(step.next()) {
        return after.pc() != step.next();
    }
    let flag = |bit: u32| before.eflags >> bit & 1 == 1;
    let (carry, parity, zero, sign, overflow) = (flag(0), flag(2), flag(6), flag(7), flag(11));
    let holds = match step.raw.condition_code() {
        ConditionCode::None => true,
        condition => {
            let number = condition as usize - ConditionCode::o as usize;
            let tests =
                [overflow, carry, zero, carry || zero, sign, parity, sign != overflow, zero || sign != overflow];
            tests[number / 2] != (number % 2 == 1)
        }
    };
    match step.raw.mnemonic() {
        Mnemonic::Jrcxz => after.rcx == 0,
        Mnemonic::Jecxz => after.rcx as u32 == 0,
        Mnemonic::Loop | Mnemonic::Loope | Mnemonic::Loopne => holds && after.rcx != 0,
        _ => holds,
    }
}

//! Reads single instructions, and gives the observer their records.

use super::lanes::lanes;
use super::sieve::Leftovers;
use crate::error::Result;
use crate::os::registers::Registers;
use crate::process::{Process, Thread};
use events::{Carried, Exit, GuestAddr, Instruction, Lanes, Rounds, Sieve, Tag, Touch, Trace, Transfer, VectorOp};
use isa::{Decoded, Describer, Detail, Kind};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

const MOST_DEFINITIONS: usize = 1_000_000;

pub(super) type Words = SmallVec<[u64; 16]>;
type Code = [u8; isa::LONGEST];
type Definitions = SmallVec<[((Instruction, Code), (Transfer, Option<Carried>), Tag); 2]>;

#[derive(Default)]
pub(crate) struct Stepper {
    describer: Describer,
    /// The bytes of the instruction that was read last, and then zeros.
    code: Code,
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

pub(super) struct Reporter<'a> {
    pub(super) thread: &'a mut Thread,
    pub(super) process: &'a mut Process,
}

impl Reporter<'_> {
    pub(super) fn next_instruction(&mut self) -> Option<Decoded> {
        let (address, engine, mut bytes) =
            (self.thread.tracee.registers.pc(), &mut self.process.engine, [0; isa::LONGEST]);
        let length = engine.code.fetch(&self.process.space.borrow(), address, &mut bytes).length;
        let step = engine.stepper.describer.read(&bytes[..length], address, Detail::Full).next()?;
        bytes[step.event.length.into()..].fill(0);
        engine.stepper.code = bytes;
        Some(step)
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
        let carried = layout.carried(transfer, || observer.carried(step.event.address, transfer));
        let values = [registers.rsp, registers.rdi, registers.rsi, registers.rdx, registers.rcx, registers.rax];
        words.extend(carried.into_iter().flat_map(|carried| carried.pick(values)));
        let known = engine.stepper.defined.entry(step.event.address).or_default();
        let code = engine.stepper.code;
        known.retain(|(instruction, ..)| *instruction == (step.event, code));
        let tag =
            known.iter().find(|(_, exit, _)| *exit == (transfer, carried)).map(|&(.., tag)| tag).unwrap_or_else(|| {
                let mut tags = Vec::new();
                if layout.addresses {
                    observer.code_of_next_trace(&code[..step.event.length.into()]);
                }
                observer
                    .define(Trace { instructions: &[step.event], exits: &[Exit { retired: 1, transfer }] }, &mut tags);
                known.truncate(1);
                known.push(((step.event, code), (transfer, carried), tags[0]));
                engine.stepper.definitions += 1;
                tags[0]
            });
        let mut record = SmallVec::<[u32; 32]>::from_elem(tag.0, layout.header_units());
        record.extend(words.into_iter().flat_map(|word| [word as u32, (word >> 32) as u32]));
        accesses.map_or(Ok(()), |accesses| engine.stream.sift(accesses, observer))?;
        engine.stream.drain(observer)?;
        observer.consume(&record, 1, 1).map(drop).map_err(Into::into)
    }

    /// A gather or scatter that a signal has cut short has cleared the mask of each lane that it has accessed, and
    /// will not access those again. `before` are the lanes with which it began.
    pub(super) fn report_finished_lanes(&mut self, step: &Decoded, mut before: Lanes) -> Result<()> {
        let Kind::Vector(vector) = step.kind else { return Ok(()) };
        let left = lanes(self.thread.id, &vector, GuestAddr(0))?;
        before.0.iter_mut().zip(left.0).skip(Lanes::MASK).for_each(|(mask, left)| *mask &= !left);
        if before.addresses(vector.op).next().is_none() {
            return Ok(());
        }
        let (transfer, registers) =
            (Transfer::Vector(VectorOp { interrupted: true, ..vector.op }), self.thread.tracee.registers);
        self.report(step, transfer, &registers, before.0[..].into())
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

//! Answers the instructions that ask something of the machine.

use crate::error::{Error, Result};
use crate::machine::{Machine, UPTIME, cpuid};
use crate::monitor::Monitor;
use crate::process::{Process, Thread};
use crate::timeline::Timeline;
use isa::{Decoded, Query};
use std::io::Read;
use translate::Mode;

pub(super) struct Queries<'a, 'w> {
    pub(super) thread: &'a mut Thread,
    pub(super) process: &'a mut Process,
    pub(super) machine: &'a Machine,
    pub(super) time: &'a mut Timeline,
    pub(super) monitor: &'a mut Monitor<'w>,
}

impl Queries<'_, '_> {
    pub(super) fn answers(&self, query: Query) -> bool {
        // There is one control register, and the processor knows how to fault for the others.
        let is_valid = query != Query::ControlRegister || self.thread.tracee.registers.rcx as u32 == 0;
        let faults =
            self.thread.traits.time_stamp_faults && matches!(query, Query::TimeStamp | Query::TimeStampAndProcessor);
        is_valid && !faults && self.process.engine.cache.mode().answers(query)
    }

    pub(super) fn answer_query(&mut self, query: Query, step: &Decoded) -> Result<()> {
        let mut registers = self.thread.tracee.registers;
        let processor = self.thread.traits.processor(self.machine);
        match query {
            Query::Cpuid => {
                let answer =
                    cpuid::answer(self.machine.cpu, processor as u32, registers.rax as u32, registers.rcx as u32);
                [registers.0.rax, registers.0.rbx, registers.0.rcx, registers.0.rdx] = answer.map(u64::from);
            }
            Query::ControlRegister => (registers.rax, registers.rdx) = (Mode::FIXED_STATE, 0),
            Query::TimeStamp | Query::TimeStampAndProcessor => {
                let stamp = self.time_stamp()?;
                (registers.rax, registers.rdx) = (stamp & u64::from(u32::MAX), stamp >> 32);
                if query == Query::TimeStampAndProcessor {
                    registers.rcx = processor;
                }
            }
            Query::Processor => *registers.at(step.raw.op0_register()) = processor,
            Query::Random => {
                const CARRY: u64 = 1;
                const ARITHMETIC_FLAGS: u64 = 0x8d5;
                let (name, value) = (step.raw.op0_register(), self.secure_word()?);
                let kept = if name.size() == 2 { registers.get(name.full_register()) & !0xffff } else { 0 };
                *registers.at(name.full_register()) = kept | value >> (64 - 8 * name.size());
                registers.eflags = registers.eflags & !ARITHMETIC_FLAGS | CARRY;
            }
        }
        self.thread.tracee.registers = registers;
        Ok(())
    }

    /// The virtual counter runs at 1 GHz.
    fn time_stamp(&mut self) -> Result<u64> {
        if !self.machine.virtual_clock {
            return Ok(crate::os::time_stamp());
        }
        self.process.engine.calls += 1;
        let now = self.process.clock(self.thread.id, self.time).now()?;
        self.process.engine.clock_reads.note(self.process.observer.instructions());
        Ok(self.process.observer.clock_read()?.apply((UPTIME + now).0))
    }

    fn secure_word(&mut self) -> Result<u64> {
        self.monitor.note_secrets(self.machine);
        if self.machine.seeded_secrets {
            return Ok(self.process.random.word());
        }
        let mut bytes = [0; 8];
        let read = std::fs::File::open("/dev/urandom").and_then(|mut source| source.read_exact(&mut bytes));
        read.map_err(|error| Error::Host("read /dev/urandom", error))?;
        Ok(u64::from_le_bytes(bytes))
    }
}

//! Finds the program's state when a signal or the tracer has stopped translated code just anywhere.

use super::Stop;
use super::handover::Handover;
use super::report::Reporter;
use crate::error::{Error, Result};
use crate::os::ptrace::{self, Until};
use crate::os::registers::{ALIGNMENT_FLAG, NO_CALL, RESUME_FLAG, Registers, TRAP_FLAG};
use crate::os::signal::{Signal, SignalInfo, SignalSet};
use crate::process::{Process, Thread};
use crate::syscalls::Restart;
use crate::tracee::State;
use events::{Lanes, Rounds};
use iced_x86::Register;
use translate::{Arrival, CacheAddr, CursorPlace, Reply, SieveWord, Slot};

/// More than the longest stretch of the translator's own instructions.
const MOST_STEPS: usize = 10_000;

pub(super) struct Recovery<'a> {
    pub(super) thread: &'a mut Thread,
    pub(super) process: &'a mut Process,
}

impl Recovery<'_> {
    fn handover(&mut self) -> Handover<'_> {
        Handover { thread: self.thread, process: self.process }
    }

    /// Steps on to a place where the program's state is known. The thread still holds its signal afterwards.
    pub(super) fn recover(&mut self, mut registers: Registers, untouched: Option<Registers>) -> Result<Stop> {
        let mut held = self.thread.tracee.signal();
        let is_ours = self.process.engine.cache.recover(CacheAddr(registers.rip)).is_none();
        if held.is_some_and(|info| info.signal() == Signal::TRAP && info.code == libc::TRAP_TRACE) {
            // The program has just set the trap flag. The step engine takes over until it is cleared.
            self.thread.tracee.absorb(Signal::TRAP);
            self.thread.tracee.registers.eflags |= TRAP_FLAG;
            held = None;
        } else if is_ours && held.is_some_and(|info| info.signal() == Signal::BUS && info.code == libc::BUS_ADRALN) {
            // The same for the alignment flag, since records are not aligned.
            self.thread.tracee.absorb(Signal::BUS);
            held = None;
        } else if let Some(fault) = held.filter(SignalInfo::is_fault) {
            if self.process.engine.port.routines.stores_clock(CacheAddr(registers.rip)) {
                // The program has given a bad pointer, for which the system call has an error.
                self.thread.tracee.absorb(fault.signal());
                return self.handover().leave(registers);
            }
            return self.recover_fault(fault, registers);
        } else {
            self.thread.tracee.reload_mask()?;
        }
        if untouched.is_some_and(|start| (start.rip, start.r11) == (registers.rip, registers.r11)) {
            return Ok(Stop::Pause);
        }
        let alignment = registers.eflags & ALIGNMENT_FLAG;
        registers.eflags &= !ALIGNMENT_FLAG;
        for _ in 0..MOST_STEPS {
            if let Some(stop) = self.recover_here(&mut registers)? {
                self.thread.tracee.state = held.map_or(State::Stopped, State::Signalled);
                self.thread.tracee.registers.eflags |= alignment;
                return Ok(stop);
            }
            registers = self.step_translated(registers)?;
        }
        Err(Error::Overwritten("its code").into())
    }

    fn recover_fault(&mut self, mut fault: SignalInfo, registers: Registers) -> Result<Stop> {
        let place = self
            .process
            .engine
            .cache
            .recover(CacheAddr(registers.rip))
            .ok_or(Error::Overwritten("its code or tables"))?;
        if fault.fields[0] == registers.rip {
            fault.fields[0] = place.address.0;
        }
        self.recover_at(place, registers)?;
        self.thread.tracee.state = State::Signalled(fault);
        Ok(Stop::Pause)
    }

    fn step_translated(&mut self, registers: Registers) -> Result<Registers> {
        self.thread.tracee.override_mask(SignalSet::ALL.without(Signal::TRAP).without(Signal::SEGV))?;
        let engine = &self.process.engine;
        // The sieve is too long to step through. Told that it has no room and no listener, it ends at the trap.
        let is_sifting = engine.cache.is_sifting(CacheAddr(registers.rip));
        let (until, stop) =
            if is_sifting { (Until::Signal, Signal::SEGV) } else { (Until::NextInstruction, Signal::TRAP) };
        if is_sifting {
            [Slot::Sieve(SieveWord::Limit), Slot::Patience].into_iter().for_each(|slot| engine.port.set(slot, 0));
        }
        self.thread.tracee.resume_with(registers, until)?;
        while self.thread.tracee.wait().map(|_| self.thread.tracee.signal().is_none_or(|info| !info.is_fault()))? {
            // Only `SIGSTOP` gets past the mask. The group stop that it begins is carried out later.
            let signal = self.thread.tracee.signal().map(|info| info.signal()).filter(|&signal| signal == Signal::STOP);
            self.thread.tracee.resume(until, signal)?;
        }
        let mut registers = ptrace::registers(self.thread.id)?;
        registers.eflags &= !RESUME_FLAG;
        if !self.handover().roll_at_guard(&mut registers)? && !self.handover().pass_list_guard(&mut registers)? {
            let is_astray = is_sifting && !self.process.engine.port.is_trap(registers.rip);
            if is_astray || self.thread.tracee.signal().is_some_and(|info| info.signal() != stop) {
                return Err(Error::Overwritten("its code or tables").into());
            }
            self.thread.tracee.absorb(stop);
        }
        Ok(registers)
    }

    /// Takes the program's state if it is known at `registers.rip`.
    fn recover_here(&mut self, registers: &mut Registers) -> Result<Option<Stop>> {
        let (port, mode) = (self.process.engine.port.clone(), self.process.engine.cache.mode());
        if port.routines.waiting.contains(&CacheAddr(registers.rip)) {
            *registers = port.frame(*registers);
            if !port.mailbox_is(Reply::Resume) {
                return self.handover().leave(*registers).map(Some);
            }
            port.reply(Reply::Taken);
        }
        let (at, call) = (CacheAddr(registers.rip), port.routines.passing_instruction(&mode));
        if let Some(place) = self.process.engine.cache.recover(at) {
            self.recover_at(place, *registers).map(|()| Some(Stop::Pause))
        } else if at == port.routines.leave || port.routines.stores_clock(at) {
            self.handover().leave(*registers).map(Some)
        } else if at == call || at == call + 2 {
            self.handover().end_stream(port.get(Slot::Cursor), CacheAddr(port.get(Slot::List)), None)?;
            let restart = Restart::of(registers.rax as i64).filter(|_| at != call && registers.orig_rax != NO_CALL);
            if restart.is_some() {
                registers.rax = registers.orig_rax;
            }
            let stop = self.handover().at_system_call(*registers, restart.unwrap_or(Restart::ALWAYS));
            Ok(Some(if at == call || restart.is_some() { stop } else { Stop::Pause }))
        } else {
            Ok(None)
        }
    }

    /// Cuts the record in progress down to the instructions that have run.
    fn recover_at(&mut self, place: translate::Recovery, mut registers: Registers) -> Result<()> {
        // The cursor is a header before the next record.
        let (port, header) =
            (self.process.engine.port.clone(), 4 * self.process.engine.cache.mode().layout.header_units());
        let [cursor, list] =
            [(place.cursor, Slot::Cursor), (place.list, Slot::List)].map(|(place, slot)| match place {
                CursorPlace::Register(register) => registers.get(register),
                CursorPlace::Slot => port.get(slot),
            });
        let mut string = None;
        let start = cursor.wrapping_sub(place.advance as u64);
        let record = port.arena.offset(CacheAddr(start)).filter(|&offset| offset < translate::Arena::STREAM.end);
        let record = record.ok_or(Error::Overwritten("the cursor"))?;
        let mut units = [[0; 2]; Lanes::WORDS];
        port.memory.read(record + header, units.as_flattened_mut());
        let payload = units.map(|[low, high]| u64::from(low) | u64::from(high) << 32);
        let cursor = if let Some(op) = place.repeat.filter(|_| payload[0] != registers.rcx) {
            let pointer = [registers.rcx, registers.rsi, registers.rdi][Rounds::moving_pointer(op)];
            let rest = [registers.rcx, pointer, Rounds::INTERRUPTED.into()];
            port.memory.write(record + header + 3 * 8, &crate::os::memory::to_bytes(&rest));
            string = Some((op, Rounds::decode(op, [payload[0], payload[1], payload[2], rest[0], rest[1], rest[2]])));
            cursor
        } else if place.retired > 0 {
            port.memory.write(record, &self.process.observer.define_prefix(place.tag, place.retired).0.to_le_bytes());
            start + 8 * place.words as u64
        } else {
            start - header as u64
        };
        self.handover().end_stream(cursor, CacheAddr(list.wrapping_sub(8 * place.unlisted as u64)), string)?;
        self.handover().give_back(&mut registers);
        if place.spilled {
            (registers.rax, registers.rdx) =
                (port.get(Slot::Spill(Register::RAX)), port.get(Slot::Spill(Register::RDX)));
        }
        registers.eflags &= !TRAP_FLAG | self.thread.tracee.registers.eflags;
        registers.rip = place.address.0;
        (self.thread.tracee.registers, self.thread.arrival) = (registers, Arrival::MidBlock);
        let may_have_lanes = place.retired == 0 && self.process.engine.cache.mode().layout.has_accesses();
        let mut reporter = Reporter { thread: self.thread, process: self.process };
        match may_have_lanes.then(|| reporter.next_instruction()).flatten() {
            Some(step) => reporter.report_finished_lanes(&step, Lanes(payload)),
            None => Ok(()),
        }
    }

    /// Keeps what a thread ran before it was killed. It cannot be stepped any more, so outside a known place the
    /// record in progress is left out.
    pub(super) fn salvage(&mut self) {
        let port = self.process.engine.port.clone();
        let (mut cursor, mut list) = (port.get(Slot::Published), None);
        if let Ok(mut registers) = ptrace::registers(self.thread.id) {
            if matches!(self.recover_here(&mut registers), Ok(Some(_))) {
                return;
            }
            let cache = &self.process.engine.cache;
            let list_register = cache.mode().list_register().filter(|_| !cache.is_sifting(CacheAddr(registers.rip)));
            (cursor, list) = (registers.r11, list_register.map(|list| CacheAddr(registers.get(list))));
        }
        self.process.engine.stream.end_near(CacheAddr(cursor), list, &mut *self.process.observer);
    }
}

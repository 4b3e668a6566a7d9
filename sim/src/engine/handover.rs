//! Takes a stopped thread over from translated code: at a guard page, or for good.

use super::Stop;
use super::sieve::Leftovers;
use crate::error::{Error, Result};
use crate::os::registers::{Registers, TRAP_FLAG};
use crate::os::signal::Signal;
use crate::process::{Process, Thread};
use crate::syscalls::Restart;
use events::{GuestAddr, GuestMemory, Rounds, StringOp};
use iced_x86::{Decoder, DecoderOptions, Register};
use translate::{Arrival, CacheAddr, Destination, Reason, Slot};

pub(super) struct Handover<'a> {
    pub(super) thread: &'a mut Thread,
    pub(super) process: &'a mut Process,
}

impl Handover<'_> {
    fn borrowed(&self) -> &'static [Register] {
        self.process.engine.cache.mode().borrowed()
    }

    /// If the thread has run into the stream's guard page, moves its cursor to the next chunk.
    pub(super) fn roll_at_guard(&mut self, registers: &mut Registers) -> Result<bool> {
        let Some(address) = self.fault_address() else { return Ok(false) };
        let Some(shift) = self.process.engine.stream.pass_guard(address, &mut *self.process.observer)? else {
            return Ok(false);
        };
        let cursor = self.faulting_cursor(registers)?;
        *registers.at(cursor) = registers.get(cursor).wrapping_add(shift);
        Ok(true)
    }

    /// The same for the sieve's buffer. The thread must then be stopped before it fills that again.
    pub(super) fn pass_list_guard(&mut self, registers: &mut Registers) -> Result<bool> {
        let at_guard = self.fault_address().zip(self.process.engine.stream.sifter.as_ref());
        if !at_guard.is_some_and(|(address, sifter)| sifter.is_guard(address)) {
            return Ok(false);
        }
        let cursor = self.faulting_cursor(registers)?;
        let shift = self.process.engine.stream.sifter.as_mut().map_or(0, |sifter| sifter.pass_guard());
        *registers.at(cursor) = registers.get(cursor).wrapping_add(shift);
        Ok(true)
    }

    fn fault_address(&self) -> Option<CacheAddr> {
        self.thread.tracee.signal().filter(|info| info.is_fault()).map(|info| CacheAddr(info.fields[0]))
    }

    /// Takes a fault at a guard page from the thread, and returns the register that led there.
    fn faulting_cursor(&mut self, registers: &Registers) -> Result<Register> {
        let mut store = [0; 15];
        self.thread.tracee.memory().read(registers.pc(), &mut store);
        let cursor = Decoder::new(64, &store, DecoderOptions::NONE).decode().memory_base();
        let is_ours = self.process.engine.cache.recover(CacheAddr(registers.rip)).is_none();
        if !is_ours || !self.borrowed().contains(&cursor) {
            return Err(Error::Overwritten("a guard page").into());
        }
        self.thread.tracee.absorb(Signal::SEGV);
        Ok(cursor)
    }

    /// Takes the program's state from a thread that has left translated code with these registers.
    pub(super) fn leave(&mut self, mut registers: Registers) -> Result<Stop> {
        let (_, destination) = self.process.engine.request(&registers)?;
        let list = self.process.engine.cache.mode().list_register().map_or(0, |list| registers.get(list));
        self.end_stream(registers.r11, CacheAddr(list), None)?;
        self.give_back(&mut registers);
        registers.eflags &= !TRAP_FLAG | self.thread.tracee.registers.eflags;
        let Some(destination) = destination else {
            return Ok(self.at_system_call(registers, Restart::ALWAYS));
        };
        registers.rip = destination.address.0;
        (self.thread.tracee.registers, self.thread.arrival) = (registers, destination.arrival);
        Ok(Stop::Pause)
    }

    pub(super) fn at_system_call(&mut self, mut registers: Registers, restart: Restart) -> Stop {
        registers.enter_kernel(GuestAddr(self.process.engine.port.get(Slot::AfterSystemCall)));
        (self.thread.tracee.registers, self.thread.arrival) = (registers, Arrival::Preemptible);
        Stop::SystemCall(restart)
    }

    /// With a sieve, its buffer ends at `list`, and `string` has run since.
    pub(super) fn end_stream(
        &mut self,
        cursor: u64,
        list: CacheAddr,
        string: Option<(StringOp, Rounds)>,
    ) -> Result<()> {
        let stream = &mut self.process.engine.stream;
        let touches = stream.sifter.as_ref().map_or(Some(Vec::new()), |sifter| sifter.listed(list));
        let touches = touches.ok_or(Error::Overwritten("the list of accesses"))?;
        stream.end_at(CacheAddr(cursor), Leftovers { touches, string }, &mut *self.process.observer)
    }

    /// Puts the program's values in the borrowed registers.
    pub(super) fn give_back(&self, registers: &mut Registers) {
        for &register in self.borrowed() {
            *registers.at(register) = self.process.engine.port.get(Slot::Program(register));
        }
    }
}

impl super::Engine {
    /// What a thread with these registers has left for, and unless that is a system call, where it was going.
    pub(super) fn request(&self, registers: &Registers) -> Result<(Reason, Option<Destination>)> {
        let reason = Reason::decode(self.port.get(Slot::Reason) as u32).ok_or(Error::Overwritten("a request"))?;
        match self.cache.destination(reason, GuestAddr(registers.r10)) {
            None if reason != Reason::SystemCall => Err(Error::Overwritten("a request").into()),
            destination => Ok((reason, destination)),
        }
    }
}

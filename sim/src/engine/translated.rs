//! Runs translated code, and serves it while feeding its records to the observer.

use super::Stop;
use super::patience::Patience;
use super::sieve::Leftovers;
use crate::error::{Error, Halt, Result};
use crate::os::ptrace::{self, Until};
use crate::os::registers::{RESUME_FLAG, Registers, TRAP_FLAG};
use crate::os::signal::{FAULTS, Signal, SignalSet};
use crate::os::{has_spare_core, procfs};
use crate::syscalls::{self, Restart};
use crate::tracee::State;
use crate::world::Guest;
use events::{GuestAddr, GuestMemory, Rounds, StringOp};
use iced_x86::{Decoder, DecoderOptions, Register};
use isa::Segment;
use schedule::Nanos;
use std::time::{Duration, Instant};
use translate::{Arena, Arrival, CacheAddr, Destination, Reason, Reply, Slot};

/// The budget of a thread that has no limit. Its top byte must be all ones.
const ENDLESS: u64 = 1 << 55;
/// More than any turn.
const WHOLE_TURN: u64 = 1 << 32;
/// Pieces to translate on a guess, when each request is a trap.
const AHEAD: usize = 24;

/// How long the tracer watches only the mailbox before it asks the kernel, in idle rounds; and how many of those a
/// round that consumes records is worth.
const ROUNDS_BETWEEN_LOOKS: u32 = 128;
const BUSY_ROUND: u32 = 4;
/// How long the tracer first sleeps once it has read all records. Busy code takes longer to fill the stream.
const NAP: Duration = Duration::from_micros(250);

enum Event {
    Request,
    /// The thread is in a ptrace stop.
    Stopped,
}

impl Guest<'_, '_> {
    /// With `passing`, the thread first makes its system call, which gives it that signal mask.
    pub(super) fn run_translated(&mut self, allowance: Option<Nanos>, passing: Option<SignalSet>) -> Result<Stop> {
        self.update_passes();
        let start = self.start_registers(allowance, passing.is_some());
        if !self.resume(start)? {
            return Ok(if passing.is_some() { Stop::SystemCall(Restart::ALWAYS) } else { Stop::Pause });
        }
        let stop = self.serve(passing.is_none().then_some(start), passing);
        if self.process.engine.port.get(Slot::Paused) != 0 {
            self.world.scheduler.give_way();
        }
        if matches!(stop, Err(Halt::Gone)) {
            self.salvage();
        }
        stop
    }

    fn update_passes(&mut self) {
        let conditions = self.conditions();
        let engine = &mut self.process.engine;
        if engine.conditions.replace(conditions) != Some(conditions) {
            let table: Vec<u8> = (0..syscalls::NUMBERS).map(|number| conditions.passes(number).into()).collect();
            engine.port.memory.write(Arena::PASSES.start, &table);
        }
    }

    fn borrowed(&self) -> &'static [Register] {
        self.process.engine.cache.mode().borrowed()
    }

    /// How far the cursor is before the next record.
    pub(super) fn header_bytes(&self) -> usize {
        4 * self.process.engine.cache.mode().layout.header_units()
    }

    /// The registers with which translated code takes over from the program's.
    fn start_registers(&mut self, allowance: Option<Nanos>, passing: bool) -> Registers {
        let (mut registers, mode) = (self.thread.tracee.registers, self.process.engine.cache.mode());
        let destination = Destination { address: registers.pc(), arrival: self.thread.arrival };
        let port = self.process.engine.port.clone();
        self.borrowed().iter().for_each(|&register| port.set(Slot::Program(register), registers.get(register)));
        [Segment::Fs, Segment::Gs]
            .into_iter()
            .for_each(|segment| port.set(Slot::Base(segment), registers.base(segment)));
        port.set(Slot::AfterSystemCall, registers.rip);
        port.set(Slot::PauseCost, if self.world.scheduler.is_contended() { WHOLE_TURN } else { 0 });
        port.set(Slot::Paused, 0);
        registers.r11 = self.process.engine.stream.cursor().0;
        if let Some(list) = mode.list_register() {
            *registers.at(list) = port.arena.address(Arena::TOUCHES.start).0;
        }
        if mode.budget {
            registers.r9 = allowance.map_or(ENDLESS, |left| left.0.min(ENDLESS)).wrapping_neg();
        }
        let entry = if passing {
            port.routines.pass(&mode)
        } else {
            self.process.with_cache(|cache, host| cache.enter(destination, host))
        };
        registers.rip = entry.0;
        registers
    }

    /// Lets translated code go on, unless the thread turns out to hold a signal.
    fn resume(&mut self, registers: Registers) -> Result<bool> {
        let port = &self.process.engine.port;
        if matches!(self.thread.tracee.state, State::Waiting(_)) {
            port.set_frame(&registers);
            port.reply(Reply::Resume);
            self.thread.tracee.state = State::Running;
            return Ok(true);
        }
        if self.thread.tracee.signal().is_some() {
            return Ok(false);
        }
        port.reply(Reply::Taken);
        self.repair_actions()?;
        self.thread.tracee.settle()?;
        self.thread.tracee.resume_with(registers, Until::Signal).map(|()| true)
    }

    /// `untouched` are the registers that the thread started with, for as long as it may not have moved.
    /// `new_mask` is what the system call that it starts with makes of its signal mask.
    fn serve(&mut self, mut untouched: Option<Registers>, mut new_mask: Option<SignalSet>) -> Result<Stop> {
        let port = self.process.engine.port.clone();
        loop {
            let event = self.next_event()?;
            let old_mask = self.thread.tracee.mask;
            self.thread.tracee.mask = new_mask.unwrap_or(old_mask);
            let made_call = new_mask.take();
            let registers = match event {
                Event::Request => port.frame(self.thread.tracee.registers),
                // An interruption is reported ahead of a fault that has already happened.
                Event::Stopped if self.thread.tracee.signal().is_none() && self.has_fault_pending() => {
                    (self.thread.tracee.mask, new_mask) = (old_mask, made_call);
                    self.thread.tracee.resume(Until::Signal, None)?;
                    continue;
                }
                Event::Stopped => {
                    let mut registers = ptrace::registers(self.tid())?;
                    registers.eflags &= !RESUME_FLAG;
                    if self.pass_list_guard(&mut registers)? {
                        return self.recover(registers, None);
                    } else if self.roll_at_guard(&mut registers)? {
                        if self.process.engine.stream.is_sieve_overdue() {
                            return self.recover(registers, None);
                        }
                        untouched = None;
                        self.process.straighten();
                        self.resume(registers)?;
                        self.process.engine.grow_huge_pages();
                        continue;
                    } else if !self.thread.tracee.signal().is_some_and(|info| info.is_fault())
                        || !port.is_trap(registers.rip)
                    {
                        return self.recover(registers, untouched);
                    }
                    if port.mailbox_is(Reply::Resume) {
                        // It gave up just before the answer came, and has not moved.
                        (self.thread.tracee.mask, new_mask) = (old_mask, made_call);
                        self.process.engine.patience.kept_waiting();
                        self.thread.tracee.absorb(Signal::SEGV);
                        self.resume(port.frame(registers))?;
                        continue;
                    }
                    // The trap leaves the number of polls in `rcx`.
                    if registers.rcx >= Patience::POLLS {
                        self.process.engine.patience.kept_waiting();
                    }
                    self.thread.tracee.absorb(Signal::SEGV);
                    port.frame(registers)
                }
            };
            untouched = None;
            if let Some(stop) = self.answer(registers)? {
                return Ok(stop);
            }
        }
    }

    fn has_fault_pending(&self) -> bool {
        procfs::signals(self.tid(), &["SigPnd"]).0 & SignalSet::of(&FAULTS).0 != 0
    }

    /// Consumes records until the thread needs something.
    fn next_event(&mut self) -> Result<Event> {
        let (port, mut nap) = (self.process.engine.port.clone(), None);
        let linger = self.process.engine.patience.listen().filter(|_| has_spare_core());
        let listens = linger.is_some();
        let (mut lingering, mut awake, mut rounds) =
            (linger.filter(|linger| !linger.is_zero()).map(|linger| Instant::now() + linger), true, 0u32);
        let mut vigil = lingering.map(|until| until + Patience::VIGIL);
        port.set(Slot::Patience, if listens { Patience::POLLS } else { 0 });
        loop {
            let engine = &mut self.process.engine;
            let has_posted = port.mailbox_is(Reply::Posted);
            if awake && listens && has_posted {
                port.reply(Reply::Taken);
                engine.patience.heard();
                self.thread.tracee.state = State::Waiting(port);
                return Ok(Event::Request);
            }
            engine.stream.catch_up();
            let (stream, observer) = (&mut engine.stream, &mut *self.process.observer);
            let busy =
                if lingering.is_some() { stream.consume_little(observer)? } else { stream.consume_some(observer)? };
            rounds += if busy { BUSY_ROUND } else { 1 };
            nap = if busy && has_spare_core() { Some(NAP) } else { nap };
            if (lingering.is_some() || (busy || vigil.is_some()) && !has_posted) && rounds < ROUNDS_BETWEEN_LOOKS {
                std::hint::spin_loop();
                continue;
            } else if self.thread.tracee.poll()?.is_some() {
                return Ok(Event::Stopped);
            }
            rounds = 0;
            self.process.survey();
            let ticked = self.world.tick()?;
            let layout_changed = self.process.observer.layout() != self.process.engine.cache.mode().layout;
            if ticked && (self.world.thread_count > 1 || layout_changed) || !self.world.effects.is_empty() {
                self.thread.tracee.interrupt()?;
            }
            if lingering.take_if(|until| Instant::now() >= *until).is_some() {
                self.process.engine.patience.lingered_in_vain();
            }
            vigil.take_if(|until| Instant::now() >= *until);
            awake = busy || lingering.is_some() || vigil.is_some();
            port.set(Slot::Patience, if awake && listens { Patience::POLLS } else { 0 });
            if !awake {
                self.world.sleep(nap.map(|nap| Instant::now() + nap));
                nap = nap.map(|nap| 2 * nap).filter(|&nap| nap <= 32 * NAP);
            }
        }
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

    /// Answers a request. Returns `None` if the thread runs again.
    fn answer(&mut self, mut registers: Registers) -> Result<Option<Stop>> {
        let engine = &mut self.process.engine;
        let (reason, destination) = engine.request(&registers)?;
        let spent = engine.cache.mode().budget && registers.r9 as i64 >= 0;
        let goes_on = |to: &Destination| !(engine.cache.is_full() || spent && to.arrival == Arrival::Preemptible);
        let Some(destination) = destination.filter(|to| goes_on(to) && !matches!(reason, Reason::Interpret(_))) else {
            let stop = self.leave(registers)?;
            let interprets = matches!(reason, Reason::Interpret(_));
            return Ok(Some(if interprets { self.step()?.unwrap_or(Stop::Pause) } else { stop }));
        };
        engine.stream.publish(CacheAddr(registers.r11));
        engine.stream.make_room_for_misses(&mut *self.process.observer)?;
        let ahead = if has_spare_core() && !engine.patience.is_exhausted() { 0 } else { AHEAD };
        self.process.straighten();
        registers.rip = self.process.with_cache(|cache, host| cache.serve(reason, destination, ahead, host)).0;
        self.resume(registers).map(|_| None)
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
    fn request(&self, registers: &Registers) -> Result<(Reason, Option<Destination>)> {
        let reason = Reason::decode(self.port.get(Slot::Reason) as u32).ok_or(Error::Overwritten("a request"))?;
        match self.cache.destination(reason, GuestAddr(registers.r10)) {
            None if reason != Reason::SystemCall => Err(Error::Overwritten("a request").into()),
            destination => Ok((reason, destination)),
        }
    }
}

//! Runs translated code, and serves it while feeding its records to the observer.

use super::Stop;
use super::handover::Handover;
use super::polling::Polling;
use super::recover::Recovery;
use crate::Hazard;
use crate::error::{Halt, Result};
use crate::monitor::Monitor;
use crate::os::ptrace::{self, Until};
use crate::os::registers::{RESUME_FLAG, Registers};
use crate::os::signal::{FAULTS, Signal, SignalSet};
use crate::os::{has_spare_core, offer_core, procfs};
use crate::process::{Process, Thread};
use crate::syscalls::{Conditions, Restart};
use crate::timeline::Timeline;
use crate::tracee::State;
use isa::Segment;
use schedule::Nanos;
use std::time::{Duration, Instant};
use translate::{Arena, Arrival, CacheAddr, Destination, Reason, Reply, Slot, Word};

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
/// The same just after it has resumed a thread, when even reading how far that has come would delay its next request.
const FIRST_ROUNDS: u32 = 512;
/// How long the tracer first sleeps once it has read all records. Busy code takes longer to fill the stream.
const NAP: Duration = Duration::from_micros(250);

/// The budget that a thread starts with.
pub(super) fn budget(allowance: Option<Nanos>) -> u64 {
    allowance.map_or(ENDLESS, |left| left.0.min(ENDLESS)).wrapping_neg()
}

enum Event {
    Request,
    /// The thread is in a ptrace stop.
    Stopped,
}

pub(super) struct Translated<'a, 'w> {
    pub(super) thread: &'a mut Thread,
    pub(super) process: &'a mut Process,
    pub(super) time: &'a mut Timeline,
    pub(super) monitor: &'a mut Monitor<'w>,
    pub(super) conditions: Conditions,
    pub(super) has_company: bool,
    /// Set if the thread has stopped at an instruction that it leaves to the step engine.
    pub(super) wants_step: bool,
}

impl Translated<'_, '_> {
    fn handover(&mut self) -> Handover<'_> {
        Handover { thread: self.thread, process: self.process }
    }

    fn recovery(&mut self) -> Recovery<'_> {
        Recovery { thread: self.thread, process: self.process }
    }

    /// With `passing`, the thread first makes its system call, which gives it that signal mask.
    pub(super) fn run(&mut self, allowance: Option<Nanos>, passing: Option<SignalSet>) -> Result<Stop> {
        if self.thread.tracee.is_filtered {
            self.process.engine.port.set_word(Word::Filtered, 1);
        }
        let start = self.start_registers(allowance, passing.is_some());
        if !self.resume(start)? {
            return Ok(if passing.is_some() { Stop::SystemCall(Restart::ALWAYS) } else { Stop::Pause });
        }
        let stop = self.serve(passing.is_none().then_some(start), passing);
        if self.process.engine.port.get(Slot::Paused) != 0 {
            self.time.scheduler.give_way();
        }
        if matches!(stop, Err(Halt::Gone)) {
            self.recovery().salvage();
        }
        stop
    }

    /// The registers with which translated code takes over from the program's.
    fn start_registers(&mut self, allowance: Option<Nanos>, passing: bool) -> Registers {
        let (mut registers, mode) = (self.thread.tracee.registers, self.process.engine.cache.mode());
        let destination = Destination { address: registers.pc(), arrival: self.thread.arrival };
        let port = self.process.engine.port.clone();
        mode.borrowed().iter().for_each(|&register| port.set(Slot::Program(register), registers.get(register)));
        [Segment::Fs, Segment::Gs]
            .into_iter()
            .for_each(|segment| port.set(Slot::Base(segment), registers.base(segment)));
        port.set(Slot::AfterSystemCall, registers.rip);
        port.set(Slot::PauseCost, if self.time.scheduler.is_contended() { WHOLE_TURN } else { 0 });
        port.set(Slot::Paused, 0);
        registers.r11 = self.process.engine.stream.cursor().0;
        if let Some(list) = mode.list_register() {
            *registers.at(list) = port.arena.address(Arena::TOUCHES.start).0;
        }
        if mode.budget {
            registers.r9 = budget(allowance);
        }
        let entry = if passing {
            port.routines.pass(&mode)
        } else {
            self.process.with_cache(|cache, environment| cache.enter(destination, environment))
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
        self.process.caller(&mut self.thread.tracee).stop(&self.process.traits.actions)?;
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
                    let mut registers = ptrace::registers(self.thread.id)?;
                    registers.eflags &= !RESUME_FLAG;
                    if self.handover().pass_list_guard(&mut registers)? {
                        return self.recovery().recover(registers, None);
                    } else if self.handover().roll_at_guard(&mut registers)? {
                        if self.process.engine.stream.is_sieve_overdue() {
                            return self.recovery().recover(registers, None);
                        }
                        untouched = None;
                        self.process.straighten();
                        self.resume(registers)?;
                        self.process.engine.grow_huge_pages();
                        continue;
                    } else if !self.thread.tracee.signal().is_some_and(|info| info.is_fault())
                        || !port.is_trap(registers.rip)
                    {
                        return self.recovery().recover(registers, untouched);
                    }
                    if port.mailbox_is(Reply::Resume) {
                        // It gave up just before the answer came, and has not moved.
                        (self.thread.tracee.mask, new_mask) = (old_mask, made_call);
                        self.process.engine.polling.kept_waiting();
                        self.thread.tracee.absorb(Signal::SEGV);
                        self.resume(port.frame(registers))?;
                        continue;
                    }
                    // The trap leaves the number of polls in `rcx`.
                    if registers.rcx >= Polling::POLLS {
                        self.process.engine.polling.kept_waiting();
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
        procfs::signals(self.thread.id, &["SigPnd"]).0 & SignalSet::of(&FAULTS).0 != 0
    }

    /// Consumes records until the thread needs something.
    fn next_event(&mut self) -> Result<Event> {
        // Threads that sleep in translated code are found by looking, so look soon where that is likely.
        let may_sleep = self.process.traits.has_user_faults || self.monitor.met.has(Hazard::OutsideWait);
        let (port, mut nap, mut looked_at) = (self.process.engine.port.clone(), may_sleep.then_some(NAP), None);
        let spin = self.process.engine.polling.listen().filter(|_| has_spare_core());
        let listens = spin.is_some();
        let (mut spinning, mut awake, mut rounds) =
            (spin.filter(|spin| !spin.is_zero()).map(|spin| Instant::now() + spin), true, 0u32);
        let mut expects_request = spinning.is_some() && self.process.engine.polling.is_convinced();
        let mut standby = spinning.map(|until| until + Polling::STANDBY);
        port.update(Slot::Patience, if listens { Polling::POLLS } else { 0 });
        loop {
            let engine = &mut self.process.engine;
            let has_posted = port.mailbox_is(Reply::Posted);
            if awake && listens && has_posted {
                port.take_request();
                engine.stream.prefetch();
                engine.polling.heard();
                self.thread.tracee.state = State::Waiting(port);
                return Ok(Event::Request);
            }
            if !expects_request {
                engine.stream.catch_up();
            }
            let (stream, observer) = (&mut engine.stream, &mut *self.process.observer);
            let busy =
                if spinning.is_some() { stream.consume_little(observer)? } else { stream.consume_some(observer)? };
            rounds += if busy { BUSY_ROUND } else { 1 };
            nap = if busy && has_spare_core() { Some(NAP) } else { nap };
            let most_rounds = if expects_request { FIRST_ROUNDS } else { ROUNDS_BETWEEN_LOOKS };
            if (spinning.is_some() || (busy || standby.is_some()) && !has_posted) && rounds < most_rounds {
                std::hint::spin_loop();
                continue;
            } else if self.thread.tracee.poll()?.is_some() {
                return Ok(Event::Stopped);
            }
            (rounds, expects_request) = (0, false);
            self.process.survey();
            let ticked = self.monitor.tick()?;
            let layout_changed = self.process.observer.layout() != self.process.engine.cache.mode().layout;
            let is_wanted = !self.monitor.effects.is_empty() || self.thread.tracee.group_stop.is_some();
            if ticked && (self.has_company || layout_changed) || is_wanted {
                self.thread.tracee.interrupt()?;
            }
            if spinning.take_if(|until| Instant::now() >= *until).is_some() {
                self.process.engine.polling.spun_in_vain();
            }
            standby.take_if(|until| Instant::now() >= *until);
            awake = busy || spinning.is_some() || standby.is_some();
            port.update(Slot::Patience, if awake && listens { Polling::POLLS } else { 0 });
            if awake {
                if !busy {
                    offer_core();
                }
                looked_at = None;
            } else {
                if let Some(earlier) = looked_at.replace(Instant::now()) {
                    self.look_for_sleep(earlier.elapsed())?;
                }
                self.monitor.sleep(nap.map(|nap| Instant::now() + nap));
                nap = nap.map(|nap| 2 * nap).filter(|&nap| nap <= 32 * NAP);
            }
        }
    }

    /// Deals with a thread that is asleep in the kernel, and was last looked at `interval` ago.
    fn look_for_sleep(&mut self, interval: Duration) -> Result<()> {
        let awaits_page = self.process.traits.has_user_faults && self.has_company;
        if !(awaits_page || self.conditions.lone && self.time.is_virtual) || !procfs::is_asleep(self.thread.id) {
            return Ok(());
        } else if awaits_page {
            self.wants_step = true;
            return self.thread.tracee.interrupt();
        }
        // It is alone in a call that has passed, such as a write to a full pipe, which an interruption would cut short.
        self.time.scheduler.advance(interval.into());
        super::clock::withdraw(&self.process.engine.port);
        self.monitor.hazard(Hazard::OutsideWait);
        Ok(())
    }

    /// Answers a request. Returns `None` if the thread runs again.
    fn answer(&mut self, mut registers: Registers) -> Result<Option<Stop>> {
        let engine = &mut self.process.engine;
        let (reason, destination) = engine.request(&registers)?;
        let spent = engine.cache.mode().budget && registers.r9 as i64 >= 0;
        let goes_on = |to: &Destination| !(engine.cache.is_full() || spent && to.arrival == Arrival::Preemptible);
        let Some(destination) = destination.filter(|to| goes_on(to) && !matches!(reason, Reason::Interpret(_))) else {
            self.wants_step = matches!(reason, Reason::Interpret(_));
            return self.handover().leave(registers).map(Some);
        };
        engine.stream.publish(CacheAddr(registers.r11));
        engine.stream.make_room_for_misses(&mut *self.process.observer)?;
        let ahead = if engine.is_polling() { 0 } else { AHEAD };
        self.process.straighten();
        registers.rip =
            self.process.with_cache(|cache, environment| cache.serve(reason, destination, ahead, environment)).0;
        self.resume(registers).map(|_| None)
    }
}

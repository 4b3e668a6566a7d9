//! Runs a thread's instructions, up to something that the tracer has to deal with.

mod clock;
mod code;
mod execute;
mod handover;
mod lanes;
mod native;
mod polling;
mod queries;
mod recover;
mod report;
mod sieve;
mod spares;
mod step;
mod stream;
mod translated;

pub(crate) use native::Breakpoints;
pub(crate) use spares::Spares;

use crate::Hazard;
use crate::error::{Error, Result};
use crate::machine::Machine;
use crate::monitor::Monitor;
use crate::os::has_spare_core;
use crate::os::memory::ForcedMemory;
use crate::os::registers::{ALIGNMENT_FLAG, TRAP_FLAG};
use crate::os::shared::HUGE_PAGE;
use crate::os::signal::SignalSet;
use crate::parked::Parked;
use crate::port::Port;
use crate::process::{Process, Thread};
use crate::syscalls::{Conditions, Passages, Restart};
use crate::timeline::Timeline;
use crate::tracee::{State, Tracee};
use clock::ClockReads;
use code::{Code, Surroundings};
use events::{GuestAddr, Observer, Survey};
use polling::Polling;
use report::Stepper;
use schedule::Nanos;
use spares::Sources;
use std::ops::Range;
use std::rc::Rc;
use step::Stepping;
use stream::Stream;
use translate::{Arena, CodeCache, Environment, Mode, Slot, Word};
use translated::Translated;

/// Why a thread has come back. Its registers are the program's, and it may hold a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    /// It has executed `syscall`, and the call has yet to be made or completed.
    SystemCall(Restart),

    /// It can go on once the tracer has had a look round.
    Pause,
}

/// The engines of one process.
pub(crate) struct Engine {
    pub(crate) port: Rc<Port>,
    /// While there are any, the process runs natively.
    pub(crate) breakpoints: Option<Breakpoints>,
    pub(crate) clock_reads: ClockReads,
    stream: Stream,
    code: Code,
    cache: CodeCache,
    sources: Sources,
    stepper: Stepper,
    polling: Polling,
    /// Whether the observer has been told the cache's layout.
    started: bool,
    /// What the arena's table of passing system calls was made for.
    conditions: Option<Conditions>,
    /// System calls and clock reads that translated code has not counted.
    calls: u64,
    /// How many pieces of translated code are in huge pages.
    huge_pages: usize,
    /// The observer's instructions at the last survey.
    surveyed_at: u64,
    /// One that has yet to be acted on.
    survey: Option<Survey>,
}

impl Engine {
    pub(crate) fn new(port: Rc<Port>, memory: ForcedMemory, breakpoints: Option<Breakpoints>) -> Self {
        Self {
            breakpoints,
            clock_reads: ClockReads::default(),
            stream: Stream::new(port.clone()),
            code: Code::new(memory),
            cache: CodeCache::new(port.arena, port.routines.clone(), Mode::default()),
            sources: Sources::default(),
            stepper: Stepper::default(),
            polling: Polling::default(),
            started: false,
            conditions: None,
            calls: 0,
            huge_pages: 0,
            surveyed_at: 0,
            survey: None,
            port,
        }
    }

    /// Gives a process that has the arena of `old` another, which is the `spare` one if that works.
    pub(crate) fn create(tracee: &mut Tracee, arena: Arena, old: &Self, spare: Option<Rc<Port>>) -> Result<Self> {
        tracee.while_reachable(|tracee| {
            let memory =
                ForcedMemory::open(tracee.tid).map_err(|error| Error::Host("read the program's memory", error))?;
            tracee.forced_memory = Some(memory.clone());
            let port = Port::create(tracee, arena, spare, |text| old.port.stage(text), old.is_polling())?;
            tracee.stop()?;
            let mut new = Self::new(port, memory, old.breakpoints.clone());
            new.stream.sifter = old.stream.sifter.as_ref().map(|sifter| sifter.copy_to(new.port.clone()));
            Ok(new)
        })
    }

    /// Writes as a debugger does, which also grows the stack.
    pub(crate) fn force_write(&self, address: GuestAddr, bytes: &[u8]) -> bool {
        self.code.memory.write(address, bytes).is_ok()
    }

    /// Moves one more piece of translated code to a huge page, once there is enough to repay the milliseconds that
    /// this can take. The thread need not wait for it.
    fn grow_huge_pages(&mut self) {
        const LARGE_CODE: usize = 3 * HUGE_PAGE;
        if self.cache.size() >= LARGE_CODE.max(self.huge_pages * HUGE_PAGE) {
            self.port.memory.use_huge_page(Arena::CODE.start + self.huge_pages * HUGE_PAGE);
            self.huge_pages += 1;
        }
    }

    /// Whether tracer and thread are likely to find each other awake.
    pub(crate) fn is_polling(&self) -> bool {
        has_spare_core() && !self.polling.is_exhausted()
    }

    pub(crate) fn drain(&mut self, observer: &mut dyn Observer) -> Result<()> {
        self.stream.drain(observer)
    }

    /// System calls and clock reads since the last time of asking.
    pub(crate) fn take_calls(&mut self) -> u64 {
        let passed = self.port.get(Slot::SystemCalls);
        self.port.set(Slot::SystemCalls, 0);
        passed.saturating_add(std::mem::take(&mut self.calls))
    }
}

impl Process {
    fn with_cache<T>(&mut self, work: impl FnOnce(&mut CodeCache, &mut dyn Environment) -> T) -> T {
        let (engine, space) = (&mut self.engine, &*self.space.borrow());
        work(
            &mut engine.cache,
            &mut Surroundings { code: &mut engine.code, space, port: &engine.port, observer: &mut *self.observer },
        )
    }

    /// Now and then, asks which code has become busy. A running thread is then wanted at the next guard page.
    fn survey(&mut self) {
        // A survey takes about as long for each exit as the program does for a few instructions.
        const INSTRUCTIONS_PER_EXIT: u64 = 600;
        let (engine, now) = (&mut self.engine, self.observer.instructions());
        let is_due = now - engine.surveyed_at > (INSTRUCTIONS_PER_EXIT * engine.cache.exits() as u64).max(now / 8);
        if is_due && engine.survey.is_none() {
            (engine.surveyed_at, engine.survey) = (now, Some(self.observer.survey()).filter(|it| !it.busy.is_empty()));
        }
        engine.stream.hold(engine.survey.is_some());
    }

    /// Has the code that a survey found busy translated again. See [`CodeCache::straighten`] for when it can be.
    fn straighten(&mut self) {
        if let Some(survey) = self.engine.survey.take() {
            self.with_cache(|cache, environment| cache.straighten(survey, environment));
            self.engine.stream.hold(false);
        }
    }

    /// Tells translated code which system calls it may make by itself.
    fn share_passages(&mut self, conditions: Conditions, passages: &mut Passages) {
        let (engine, descriptors) = (&mut self.engine, &mut self.traits.descriptors);
        let (earlier, mut changed) = (engine.conditions.replace(conditions), descriptors.take_changes());
        if conditions.none_parked {
            descriptors.end_period();
        }
        if earlier != Some(conditions) {
            engine.port.memory.write(Arena::PASSES.start, passages.under(conditions));
        }
        if earlier.is_none() {
            changed.extend(descriptors.all().map(|(fd, _)| fd));
        }
        for index in changed.into_iter().map(|fd| fd as usize % Arena::MARKS.len()) {
            // The kernel's default ceiling is 2²⁰ descriptors.
            let is_marked = (index..1 << 20).step_by(Arena::MARKS.len()).any(|fd| descriptors.get(fd as i32).is_some());
            engine.port.memory.write(Arena::MARKS.start + index, &[is_marked.into()]);
        }
    }

    /// The code in `range` has gone or changed.
    pub(crate) fn forget_code(&mut self, range: Range<GuestAddr>) {
        self.engine.code.forget(&range);
        self.engine.sources.forget(&range);
        self.engine.stepper.forget(&range);
        self.with_cache(|cache, environment| cache.invalidate(range, environment));
    }
}

/// Chooses the engine for a thread, and keeps the code cache fit for it.
pub(crate) struct Runner<'a, 'w> {
    pub(crate) thread: &'a mut Thread,
    pub(crate) process: &'a mut Process,
    pub(crate) machine: &'a Machine,
    pub(crate) time: &'a mut Timeline,
    pub(crate) monitor: &'a mut Monitor<'w>,
    pub(crate) spares: &'a Spares,
    pub(crate) parked: &'a Parked,
    pub(crate) passages: &'a mut Passages,
    pub(crate) engine_kind: crate::Engine,
    /// Whether the tree has another thread.
    pub(crate) has_company: bool,
    pub(crate) conditions: Conditions,
}

impl<'w> Runner<'_, 'w> {
    /// Runs the thread. After `allowance`, it stops at its next [`translate::Arrival::Preemptible`] instruction.
    pub(crate) fn run(&mut self, allowance: Option<Nanos>) -> Result<Stop> {
        if self.process.engine.breakpoints.is_some() {
            return native::run(self);
        }
        self.prepare(allowance)?;
        if self.can_pass() { self.run_translated(allowance, None) } else { self.stepping().run(allowance) }
    }

    /// Whether translated code can make the thread's system call itself, by [`Self::pass`].
    pub(crate) fn can_pass(&self) -> bool {
        let steps = self.engine_kind == crate::Engine::Step
            || self.thread.tracee.registers.eflags & (TRAP_FLAG | ALIGNMENT_FLAG) != 0;
        !steps && self.process.engine.breakpoints.is_none()
    }

    /// Has the thread poll the mailbox, if that is likely to be quick, so that it can make remote calls.
    pub(crate) fn listen(&mut self) -> Result<()> {
        let (engine, tracee) = (&self.process.engine, &self.thread.tracee);
        let is_stopped = matches!(tracee.state, State::Stopped | State::AtEntry) && tracee.group_stop.is_none();
        if is_stopped
            && self.can_pass()
            && !self.conditions.traced
            && has_spare_core()
            && !engine.polling.is_exhausted()
        {
            self.process.caller(&mut self.thread.tracee).stop(&self.process.traits.actions)?;
            crate::remote::listen(&mut self.thread.tracee, &engine.port)?;
        }
        Ok(())
    }

    /// Makes the thread's system call, which leaves it with this signal mask, and runs on.
    pub(crate) fn pass(&mut self, allowance: Option<Nanos>, mask: SignalSet) -> Result<Stop> {
        self.prepare(allowance)?;
        self.run_translated(allowance, Some(mask))
    }

    /// Executes one instruction, or reports the one that the thread has waited in.
    pub(crate) fn step(&mut self) -> Result<Stop> {
        Ok(self.stepping().step()?.unwrap_or(Stop::Pause))
    }

    fn stepping(&mut self) -> Stepping<'_, 'w> {
        let Self { thread, process, machine, time, monitor, has_company, .. } = self;
        Stepping { thread, process, machine, time, monitor, has_company: *has_company }
    }

    fn run_translated(&mut self, allowance: Option<Nanos>, passing: Option<SignalSet>) -> Result<Stop> {
        self.share_clock(allowance)?;
        self.process.share_passages(self.conditions, self.passages);
        let Self { thread, process, time, monitor, has_company, conditions, .. } = self;
        let (conditions, has_company) = (*conditions, *has_company);
        let mut translated = Translated { thread, process, time, monitor, conditions, has_company, wants_step: false };
        match translated.run(allowance, passing)? {
            Stop::Pause if translated.wants_step && translated.thread.tracee.signal().is_none() => self.step(),
            stop => Ok(stop),
        }
    }

    /// Whether translated code is to answer readings of the clock.
    fn shares_clock(&self) -> bool {
        let process = &*self.process;
        process.engine.clock_reads.are_frequent
            && !(self.conditions.traced || process.traits.has_user_faults || process.observer.watches_clock())
    }

    fn share_clock(&mut self, allowance: Option<Nanos>) -> Result<()> {
        if self.shares_clock() {
            self.process.clock(self.thread.id, self.time).sync()?;
            let (port, with_date) =
                (&self.process.engine.port, self.machine.fixed_date || self.monitor.met.has(Hazard::Date));
            clock::share(port, self.thread, self.time, translated::budget(allowance), with_date);
            port.set_word(Word::Processor, self.thread.traits.processor(self.machine));
        } else if self.process.engine.clock_reads.are_frequent {
            clock::withdraw(&self.process.engine.port);
        }
        Ok(())
    }

    fn wanted_mode(&self, allowance: Option<Nanos>) -> Mode {
        let (met, machine, engine) = (self.monitor.met, self.machine, &self.process.engine);
        // A process that has needed a budget once is likely to again, and a new one is about to open and close files.
        let expects_turns = engine.cache.mode().budget || !engine.started && self.parked.is_any_easily_woken();
        Mode {
            layout: self.process.observer.layout(),
            budget: allowance.is_some() || self.shares_clock() || expects_turns,
            fixed_cpu: machine.is_fixed(),
            virtual_clock: machine.virtual_clock,
            watch_above: machine.level().filter(|_| !met.has(Hazard::BeyondCpu)),
            watch_approximate: !met.has(Hazard::VendorResult),
        }
    }

    /// Starts the cache afresh if it is full or of the wrong kind.
    fn prepare(&mut self, allowance: Option<Nanos>) -> Result<()> {
        let (mode, engine) = (self.wanted_mode(allowance), &self.process.engine);
        if !engine.started || mode != engine.cache.mode() || engine.cache.is_full() || engine.stepper.is_full() {
            self.process.clock(self.thread.id, self.time).sync()?;
            self.process.with_cache(|cache, environment| cache.flush(mode, environment));
            self.process.engine.stream.restart(mode.layout);
            self.process.engine.stepper = Stepper::default();
            self.process.engine.sources.expect_nothing();
            self.process.engine.survey = None;
            self.process.observer.restart(mode.layout);
            if !std::mem::replace(&mut self.process.engine.started, true) {
                self.process.copy_spare(self.thread.tracee.registers.pc(), mode, self.spares);
            }
        } else if self.engine_kind == crate::Engine::Translate {
            self.process.survey();
            self.process.straighten();
        }
        Ok(())
    }
}

//! Runs a thread's instructions, up to something that the tracer has to deal with.

mod code;
mod lanes;
mod native;
mod patience;
mod queries;
mod recover;
mod sieve;
mod step;
mod stream;
mod translated;

pub(crate) use native::Breakpoints;

use crate::Hazard;
use crate::error::{Error, Result};
use crate::os::memory::ForcedMemory;
use crate::os::registers::{ALIGNMENT_FLAG, TRAP_FLAG};
use crate::os::shared::HUGE_PAGE;
use crate::os::signal::SignalSet;
use crate::port::Port;
use crate::process::Process;
use crate::syscalls::{Conditions, Restart};
use crate::tracee::Tracee;
use crate::world::Guest;
use code::{Code, Surroundings};
use events::{GuestAddr, Observer, Survey};
use patience::Patience;
use schedule::Nanos;
use std::ops::Range;
use std::rc::Rc;
use step::Stepper;
use stream::Stream;
use translate::{Arena, CodeCache, Host, Mode, Slot};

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
    stream: Stream,
    code: Code,
    cache: CodeCache,
    stepper: Stepper,
    patience: Patience,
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
    pub(crate) fn new(port: Port, memory: ForcedMemory, breakpoints: Option<Breakpoints>) -> Self {
        let port = Rc::new(port);
        Self {
            breakpoints,
            stream: Stream::new(port.clone()),
            code: Code::new(memory),
            cache: CodeCache::new(port.arena, port.routines.clone(), Mode::default()),
            stepper: Stepper::default(),
            patience: Patience::default(),
            started: false,
            conditions: None,
            calls: 0,
            huge_pages: 0,
            surveyed_at: 0,
            survey: None,
            port,
        }
    }

    /// Gives a process that has a gadget already a new arena. `empty_text` points to a zero byte.
    pub(crate) fn create(
        tracee: &mut Tracee,
        arena: Arena,
        empty_text: GuestAddr,
        breakpoints: Option<Breakpoints>,
    ) -> Result<Self> {
        let memory = ForcedMemory::open(tracee.tid).map_err(|error| Error::Host("read the program's memory", error))?;
        Ok(Self::new(Port::create(tracee, arena, empty_text)?, memory, breakpoints))
    }

    /// Takes over the contents of another engine's D1.
    pub(crate) fn with_sieve_of(mut self, other: &Self) -> Self {
        self.stream.sifter = other.stream.sifter.as_ref().map(|sifter| sifter.copy_to(self.port.clone()));
        self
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
    fn with_cache<T>(&mut self, work: impl FnOnce(&mut CodeCache, &mut dyn Host) -> T) -> T {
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
            self.with_cache(|cache, host| cache.straighten(survey, host));
            self.engine.stream.hold(false);
        }
    }

    /// The code in `range` has gone or changed.
    pub(crate) fn forget_code(&mut self, range: Range<GuestAddr>) {
        self.engine.code.forget();
        self.engine.stepper.forget(&range);
        self.with_cache(|cache, host| cache.invalidate(range, host));
    }
}

impl Guest<'_, '_> {
    /// Runs the thread. After `allowance`, it stops at its next [`translate::Arrival::Preemptible`] instruction.
    pub(crate) fn run(&mut self, allowance: Option<Nanos>) -> Result<Stop> {
        if self.process.engine.breakpoints.is_some() {
            return self.run_natively();
        }
        self.prepare(allowance)?;
        if self.can_pass() { self.run_translated(allowance, None) } else { self.run_stepping(allowance) }
    }

    /// Whether translated code can make the thread's system call itself, by [`Self::pass`].
    pub(crate) fn can_pass(&self) -> bool {
        let steps = self.world.config.engine == crate::Engine::Step
            || self.thread.tracee.registers.eflags & (TRAP_FLAG | ALIGNMENT_FLAG) != 0;
        !steps && self.process.engine.breakpoints.is_none()
    }

    /// Makes the thread's system call, which leaves it with this signal mask, and runs on.
    pub(crate) fn pass(&mut self, allowance: Option<Nanos>, mask: SignalSet) -> Result<Stop> {
        self.prepare(allowance)?;
        self.run_translated(allowance, Some(mask))
    }

    fn wanted_mode(&self, allowance: Option<Nanos>) -> Mode {
        let (world, machine) = (&self.world, &self.world.machine);
        Mode {
            layout: self.process.observer.layout(),
            // A process that has needed a budget once is likely to again.
            budget: allowance.is_some() || self.process.engine.cache.mode().budget,
            fixed_cpu: machine.is_fixed(),
            virtual_clock: machine.virtual_clock,
            watch_above: machine.level().filter(|_| !world.has_met(Hazard::BeyondCpu)),
            watch_approximate: !world.has_met(Hazard::VendorResult),
        }
    }

    /// Starts the cache afresh if it is full or of the wrong kind.
    fn prepare(&mut self, allowance: Option<Nanos>) -> Result<()> {
        let (mode, engine) = (self.wanted_mode(allowance), &self.process.engine);
        if !engine.started || mode != engine.cache.mode() || engine.cache.is_full() || engine.stepper.is_full() {
            self.sync()?;
            self.process.with_cache(|cache, host| cache.flush(mode, host));
            self.process.engine.stream.restart(mode.layout);
            self.process.engine.stepper = Stepper::default();
            (self.process.engine.started, self.process.engine.survey) = (true, None);
            self.process.observer.restart(mode.layout);
        } else if self.world.config.engine == crate::Engine::Translate {
            self.process.survey();
            self.process.straighten();
        }
        Ok(())
    }
}

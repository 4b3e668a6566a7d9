//! The step engine: decodes one instruction, lets the processor run it where it lies, and reports it.
//!
//! It is the judge of the translator, which also leaves its rare instructions to it.

use super::Stop;
use super::execute::Executor;
use super::lanes::lanes;
use super::queries::Queries;
use super::report::{Reporter, Words};
use crate::Hazard;
use crate::error::Result;
use crate::machine::Machine;
use crate::monitor::Monitor;
use crate::os::registers::Registers;
use crate::process::{Process, Thread};
use crate::syscalls::Restart;
use crate::timeline::Timeline;
use crate::tracee::Entry;
use events::{GuestAddr, Request, Transfer};
use iced_x86::{ConditionCode, Mnemonic};
use isa::{Decoded, Kind};
use schedule::Nanos;
use translate::{Arrival, Mode};

/// Instructions between two looks round by the tracer.
const BATCH: usize = 1000;

pub(super) struct Stepping<'a, 'w> {
    pub(super) thread: &'a mut Thread,
    pub(super) process: &'a mut Process,
    pub(super) machine: &'a Machine,
    pub(super) time: &'a mut Timeline,
    pub(super) monitor: &'a mut Monitor<'w>,
    pub(super) has_company: bool,
}

impl<'w> Stepping<'_, 'w> {
    fn reporter(&mut self) -> Reporter<'_> {
        Reporter { thread: self.thread, process: self.process }
    }

    fn executor(&mut self) -> Executor<'_> {
        Executor {
            tracee: &mut self.thread.tracee,
            may_await_page: self.process.traits.has_user_faults && self.has_company,
        }
    }

    fn queries(&mut self) -> Queries<'_, 'w> {
        Queries {
            thread: self.thread,
            process: self.process,
            machine: self.machine,
            time: self.time,
            monitor: self.monitor,
        }
    }

    pub(super) fn run(&mut self, allowance: Option<Nanos>) -> Result<Stop> {
        // A signal comes before the next instruction, even if that is one which the processor is not given.
        if self.thread.tracee.signal().is_some() || self.thread.tracee.probe()? != Entry::Entered {
            return Ok(Stop::Pause);
        }
        let end = allowance.map(|left| self.time.scheduler.now() + left);
        for _ in 0..BATCH {
            if let Some(stop) = self.step()? {
                return Ok(stop);
            }
            self.process.clock(self.thread.id, self.time).sync()?;
            if self.thread.arrival == Arrival::Preemptible && end.is_some_and(|end| self.time.scheduler.now() >= end) {
                break;
            }
        }
        self.monitor.tick().map(|_| Stop::Pause)
    }

    /// Executes one instruction. Returns `None` if the next can follow at once.
    pub(super) fn step(&mut self) -> Result<Option<Stop>> {
        let (before, mode) = (self.thread.tracee.registers, self.process.engine.cache.mode());
        let Some(step) = self.reporter().next_instruction() else {
            // This faults, unless it is a call of the kernel's vsyscall page, which is not counted.
            if self.executor().execute(None)? && before.pc() < crate::image::layout::END {
                let message =
                    "ran code in memory that rgrind does not know to be executable; those instructions are not counted";
                self.monitor.warn_once(self.process.id, message);
            }
            return Ok(Some(Stop::Pause));
        };
        self.thread.arrival = Arrival::MidBlock;
        let stop = match step.kind {
            Kind::SystemCall => {
                self.reporter().report(&step, Transfer::Boundary, &before, Words::new())?;
                self.thread.tracee.registers.enter_kernel(step.next());
                (self.thread.arrival, self.process.engine.calls) =
                    (Arrival::Preemptible, self.process.engine.calls + 1);
                return Ok(Some(Stop::SystemCall(Restart::ALWAYS)));
            }
            Kind::Request => {
                self.reporter().report(&step, Transfer::Boundary, &before, Words::new())?;
                self.client_request()?;
                Some(Stop::Pause)
            }
            Kind::Query(query) if self.queries().answers(query) => {
                self.reporter().report(&step, Transfer::Next, &before, Words::new())?;
                self.queries().answer_query(query, &step)?;
                None
            }
            Kind::Pause => {
                self.reporter().report(&step, Transfer::Next, &before, Words::new())?;
                self.time.scheduler.give_way();
                Some(Stop::Pause)
            }
            Kind::Plain if usize::from(step.event.length) == isa::LONGEST => {
                self.reporter().report(&step, Transfer::Next, &before, Words::new()).map(|()| None)?
            }
            _ => return self.step_natively(&step, mode),
        };
        self.thread.tracee.registers.rip = step.next().0;
        Ok(stop)
    }

    fn client_request(&mut self) -> Result<()> {
        let memory = self.thread.tracee.memory();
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
            self.process.caller(&mut self.thread.tracee).stop(&self.process.traits.actions)?;
        }
        let before = self.thread.tracee.registers;
        let address =
            |operand: &isa::Operand| operand.address(|name| before.get(name), |segment| before.base(segment)).0;
        let mut words: Words =
            step.operands.iter().flatten().filter(|_| mode.layout.has_accesses()).map(address).collect();
        let transfer = match step.kind {
            Kind::Repeat(op) => {
                self.executor().repeat(step, op)?.map(|rounds| (words = rounds, Transfer::Repeat(op)).1)
            }
            Kind::Vector(vector) if mode.layout.has_accesses() => {
                let lanes = lanes(self.thread.id, &vector, GuestAddr(address(&vector.base)))?;
                if !self.executor().execute_rounds(step)? {
                    return self.reporter().report_finished_lanes(step, lanes).map(|()| Some(Stop::Pause));
                }
                words = Words::from_slice(&lanes.0);
                Some(Transfer::Vector(vector.op))
            }
            Kind::Vector(_) => self.executor().execute_rounds(step)?.then_some(Transfer::Next),
            Kind::SaveState if mode.fixed_cpu => self.executor().save_fixed_state(step)?.then_some(Transfer::Next),
            _ => self.executor().execute(Some(step))?.then(|| self.transfer_after(step, &before)),
        };
        if let Some(transfer) = transfer {
            let after = self.thread.tracee.registers;
            self.reporter().report(
                step,
                transfer,
                if matches!(transfer, Transfer::Call(_)) { &before } else { &after },
                words,
            )?;
            if mode.layout.arguments && step.kind == Kind::Return && self.process.observer.inspects(step.event.address)
            {
                self.process.observer.inspect(&self.thread.tracee.memory());
            }
        }
        let mode_changes = self.note_portability(step, mode) || step.kind == Kind::PopFlags;
        let tracee = &self.thread.tracee;
        Ok((mode_changes || tracee.signal().is_some() || tracee.is_running()).then_some(Stop::Pause))
    }

    fn note_portability(&mut self, step: &Decoded, mode: Mode) -> bool {
        let portability = step.portability();
        let too_new =
            mode.watch_above.is_some_and(|level| portability.level > level) && self.thread.tracee.signal().is_none();
        let approximate = mode.watch_approximate && portability.approximate;
        let hazards = [too_new.then_some(Hazard::BeyondCpu), approximate.then_some(Hazard::VendorResult)];
        for hazard in hazards.into_iter().flatten() {
            if !self.monitor.met.has(hazard) {
                let (name, address) = (format!("{:?}", step.raw.mnemonic()).to_lowercase(), step.event.address);
                let place =
                    self.process.observer.locate(address).map(|(function, file)| format!(" in {function} ({file})"));
                self.monitor.hazard(hazard);
                self.monitor
                    .session
                    .hazardous_instruction(hazard, &format!("{name} at {address}{}", place.unwrap_or_default()));
            }
        }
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

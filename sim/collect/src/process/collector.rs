//! One process, from its start or its fork to its end.

use super::measured;
use super::reader::Reader;
use super::shared::Shared;
use super::simulation::Simulation;
use super::threads::Threads;
use crate::code::Traces;
use events::{Failure, Pid};
use std::ffi::OsString;
use std::rc::Rc;

pub struct Collector {
    pub sim: Simulation,
    pub threads: Threads,
    pub reader: Reader,
    /// How many stacks the program has announced by client requests.
    pub registered_stacks: u64,
}

impl Collector {
    pub fn new(shared: Rc<Shared>, pid: Pid, command: &[OsString]) -> Self {
        Self::of(Simulation::new(shared, pid, command_line(command)))
    }

    pub fn fork(&self, child: Pid) -> Self {
        Self::of(self.sim.fork(child))
    }

    fn of(sim: Simulation) -> Self {
        Self { threads: Threads::new(), reader: Reader::new(&sim), registered_stacks: 0, sim }
    }

    pub fn consume(&mut self, units: &[u32], stop: usize, known: usize) -> Result<usize, Failure> {
        measured::follow_gate(&mut self.sim);
        let result = self.reader.consume(&mut self.sim, &mut self.threads, units, stop, known);
        self.threads.measured.note_uncollected(&self.sim);
        result
    }

    /// Returns the traces that it had.
    pub fn restart(&mut self, traces: Traces) -> Traces {
        self.threads.restart();
        self.reader.restart();
        self.sim.restart(traces)
    }

    pub fn set_instrumenting(&mut self, on: bool) -> Result<(), Failure> {
        if std::mem::replace(&mut self.sim.instrumenting, on) && !on {
            self.close_and_flush()?;
            self.sim.models.stop();
        }
        Ok(())
    }

    pub fn exec(&mut self, command: &[OsString]) -> Result<(), Failure> {
        self.close_and_flush()?;
        let sim = &mut self.sim;
        if sim.shared.tracks_calls() {
            sim.dump("exec", None)?;
        }
        self.threads.exec(sim);
        sim.catalog.objects.exec(sim.parts.pid);
        sim.models.exec();
        sim.allocations.iter_mut().for_each(|allocations| allocations.exec());
        (sim.parts.command, sim.instrumenting) = (command_line(command), sim.shared.options().instr_atstart);
        Ok(())
    }

    /// What is said of the whole run goes into the last part of the process that ends last.
    pub fn finish(&mut self, ends_run: bool) -> Result<(), Failure> {
        self.close_and_flush()?;
        let descriptions = if ends_run { measured::descriptions(&self.sim.shared) } else { Vec::new() };
        self.sim.dump_last(descriptions)
    }

    /// Closes every call, and has the models charge what they have put off.
    fn close_and_flush(&mut self) -> Result<(), Failure> {
        self.threads.close_all(&mut self.sim)?;
        self.sim.each_model(|model, context| model.flush(context));
        Ok(())
    }
}

fn command_line(arguments: &[OsString]) -> String {
    arguments.iter().map(|argument| argument.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

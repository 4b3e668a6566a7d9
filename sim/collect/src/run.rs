//! The handles through which the owner of a run reaches it.

use crate::{Options, Output, Status};
use callgraph::profile::Event;
use events::{Failure, Observer, Pid};
use loader::Library;
use std::ffi::OsString;

/// The collectors of one process tree. Clones share them.
#[derive(Clone)]
pub struct Run;

impl Run {
    /// A run with no process yet.
    pub fn new(_options: Options, _library: Library, _output: Box<dyn Output>) -> Self {
        Self
    }

    /// The observer of the first process.
    pub fn observe(&self, _pid: Pid, _command: &[OsString]) -> Box<dyn Observer> {
        todo!()
    }

    /// What is counted, in the order of every list of costs.
    pub fn events(&self) -> Vec<Event> {
        todo!()
    }

    /// The sum of all parts so far, of all processes.
    pub fn totals(&self) -> Vec<u64> {
        todo!()
    }

    /// Instructions executed so far by all processes, whether collected or not.
    pub fn instructions(&self) -> u64 {
        todo!()
    }

    /// The processes that have not finished, oldest first.
    pub fn processes(&self) -> Vec<Process> {
        todo!()
    }

    /// Sentences for the end of the run: patterns that never matched, and why nothing was collected.
    pub fn warnings(&self) -> Vec<String> {
        todo!()
    }
}

/// One process of a run. Its methods must not be called from within its observer's.
#[derive(Clone)]
pub struct Process;

impl Process {
    /// Its id.
    pub fn pid(&self) -> Pid {
        todo!()
    }

    /// Its state as of the records consumed so far.
    pub fn status(&self) -> Status {
        todo!()
    }

    /// Ends the current part, with an optional label.
    pub fn dump(&self, _label: Option<&str>) -> Result<(), Failure> {
        todo!()
    }

    /// Clears the costs of the current part.
    pub fn zero(&self) {
        todo!()
    }

    /// Starts or stops all simulation.
    pub fn set_instrumenting(&self, _on: bool) -> Result<(), Failure> {
        todo!()
    }
}

//! One process's collector, shared between the engine that feeds it and the owner of the run.

use super::collector::Collector;
use super::{heap, measured, requests, status};
use crate::code::{Signature, Traces};
use crate::output::Status;
use events::{
    AccessKind, Failure, GuestAddr, GuestMemory, Layout, Mapping, Observer, Pid, Request, Skew, Survey, Tag,
    ThreadNumber, Trace,
};
use std::any::Any;
use std::cell::{RefCell, RefMut};
use std::ffi::OsString;
use std::ops::Range;
use std::rc::{Rc, Weak};
use std::time::Duration;

/// The processes of a run that have not finished, oldest first.
#[derive(Default)]
pub struct LiveProcesses(RefCell<Vec<(Pid, Weak<RefCell<Collector>>)>>);

impl LiveProcesses {
    pub fn add(self: &Rc<Self>, collector: Collector) -> Process {
        let (pid, collector) = (collector.sim.parts.pid, Rc::new(RefCell::new(collector)));
        self.0.borrow_mut().push((pid, Rc::downgrade(&collector)));
        Process { pid, collector, live: self.clone() }
    }

    pub fn list(self: &Rc<Self>) -> Vec<Process> {
        let process =
            |(pid, it): &(Pid, Weak<_>)| Some(Process { pid: *pid, collector: it.upgrade()?, live: self.clone() });
        self.0.borrow().iter().filter_map(process).collect()
    }

    /// Returns whether it was the last.
    fn remove(&self, process: &Process) -> bool {
        let mut live = self.0.borrow_mut();
        live.retain(|(_, other)| other.as_ptr() != Rc::as_ptr(&process.collector));
        live.is_empty()
    }
}

/// One process of a run. Its methods must not be called from within its observer's.
#[derive(Clone)]
pub struct Process {
    pid: Pid,
    collector: Rc<RefCell<Collector>>,
    live: Rc<LiveProcesses>,
}

impl Process {
    fn get(&self) -> RefMut<'_, Collector> {
        self.collector.borrow_mut()
    }

    /// Its id.
    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Its state as of the records consumed so far.
    pub fn status(&self) -> Status {
        status::status(&mut self.get())
    }

    /// Ends the current part, with an optional label.
    pub fn dump(&self, label: Option<&str>) -> Result<(), Failure> {
        self.get().sim.dump(&label.map_or_else(|| "dump".to_owned(), |label| format!("dump {label}")), None)
    }

    /// Clears the costs of the current part.
    pub fn zero(&self) {
        self.get().sim.zero(None);
    }

    /// Starts or stops all simulation.
    pub fn set_instrumenting(&self, on: bool) -> Result<(), Failure> {
        self.get().set_instrumenting(on)
    }
}

impl Observer for Process {
    fn layout(&self) -> Layout {
        self.get().sim.wanted_layout()
    }

    fn is_local_jump(&mut self, from: GuestAddr, to: GuestAddr) -> bool {
        let sim = &mut self.get().sim;
        sim.catalog.is_local_jump(from, to, sim.traces.layout().stack)
    }

    fn is_stub(&mut self, address: GuestAddr) -> bool {
        let sim = &self.get().sim;
        sim.traces.layout().stack && sim.catalog.objects.is_stub(sim.catalog.objects.place(address))
    }

    fn folds_stub(&mut self, call: GuestAddr, stub: GuestAddr) -> bool {
        let sim = &mut self.get().sim;
        sim.catalog.folds_stub(call, stub, sim.traces.layout().stack)
    }

    fn carried(&mut self, start: GuestAddr, transfer: events::Transfer) -> events::Carried {
        self.get().sim.catalog.carried(start, transfer)
    }

    fn inspects(&mut self, address: GuestAddr) -> bool {
        let catalog = &self.get().sim.catalog;
        catalog.signature(catalog.objects.place(address)).is_some_and(Signature::needs_memory)
    }

    fn code_of_next_trace(&mut self, code: &[u8]) {
        let sim = &mut self.get().sim;
        if sim.shared.setup.more.cycle_sim {
            sim.traces.add_code(code);
        }
    }

    fn define(&mut self, trace: Trace<'_>, tags: &mut Vec<Tag>) {
        let sim = &mut self.get().sim;
        sim.traces.define(trace, &mut sim.catalog, tags);
    }

    fn define_prefix(&mut self, exit: Tag, retired: u16) -> Tag {
        self.get().sim.traces.define_prefix(exit, retired)
    }

    fn consume(&mut self, units: &[u32], stop: usize, known: usize) -> Result<usize, Failure> {
        self.get().consume(units, stop, known)
    }

    fn foresee(&mut self, upcoming: *const u32) {
        self.get().reader.upcoming = Some(upcoming);
    }

    fn missed(&mut self, misses: &[[u32; 3]]) {
        let sim = &mut self.get().sim;
        if sim.is_active() {
            sim.models.iter().for_each(|model| model.sieve_missed(misses));
        }
    }

    fn survey(&mut self) -> Survey {
        let Collector { sim, reader, .. } = &mut *self.get();
        reader.survey(sim)
    }

    fn instructions(&self) -> u64 {
        self.get().sim.progress.executed
    }

    fn restart(&mut self, layout: Layout) {
        self.get().restart(Traces::new(layout));
    }

    fn take_traces(&mut self) -> Option<Box<dyn Any>> {
        Some(Box::new(self.get().restart(Traces::new(Layout::default()))))
    }

    fn copy_traces(&self, traces: &dyn Any) -> Option<Box<dyn Any>> {
        Some(Box::new(traces.downcast_ref::<Traces>()?.clone()))
    }

    fn restart_with(&mut self, traces: Box<dyn Any>) {
        let traces = traces.downcast::<Traces>().expect("the observers of a run are of one type");
        self.get().restart(traces.inherited());
    }

    fn reuse_traces(&mut self, range: Range<GuestAddr>) {
        let sim = &mut self.get().sim;
        sim.traces.place_inherited(range, &sim.catalog);
    }

    fn watches_mappings(&self) -> bool {
        let sim = &self.get().sim;
        sim.wanted_layout().arguments || sim.models.needs().mappings
    }

    fn mapped(&mut self, mapping: Mapping) {
        let sim = &mut self.get().sim;
        heap::mapped(sim, &mapping);
        sim.models.iter().for_each(|model| model.remapped(mapping.range.clone()));
        sim.catalog.objects.map(mapping, &sim.shared.setup.library);
    }

    fn unmapped(&mut self, range: Range<GuestAddr>) {
        let sim = &mut self.get().sim;
        sim.models.iter().for_each(|model| model.remapped(range.clone()));
        sim.catalog.objects.space.unmap(range);
    }

    fn entries(&mut self, pattern: &str, range: Range<GuestAddr>) -> Vec<GuestAddr> {
        self.get().sim.catalog.objects.entries(pattern, range)
    }

    fn thread_created(&mut self, thread: ThreadNumber, stack: GuestAddr) {
        let Collector { sim, threads, .. } = &mut *self.get();
        threads.create(sim, thread, stack);
    }

    fn thread_switched(&mut self, thread: ThreadNumber) {
        let Collector { sim, threads, .. } = &mut *self.get();
        threads.switch(sim, thread);
    }

    fn thread_runnable(&mut self, thread: ThreadNumber, is_runnable: bool) {
        self.get().sim.models.iter().for_each(|model| model.thread_runnable(thread, is_runnable));
    }

    fn thread_ended(&mut self, thread: ThreadNumber) -> Result<(), Failure> {
        let Collector { sim, threads, .. } = &mut *self.get();
        threads.end(sim, thread)
    }

    fn signal_entered(&mut self, resume: GuestAddr, stack: GuestAddr) -> Result<(), Failure> {
        let Collector { sim, threads, .. } = &mut *self.get();
        threads.enter_handler(sim, resume, stack)
    }

    fn signal_returned(&mut self) -> Result<(), Failure> {
        let Collector { sim, threads, .. } = &mut *self.get();
        threads.leave_handler(sim)
    }

    fn system_call(&mut self, wall: Duration, cpu: Duration) {
        let Collector { sim, threads, .. } = &mut *self.get();
        if let Some(place) = threads.running.reached.filter(|_| sim.is_active()) {
            sim.each_model(|model, context| model.system_call(place, wall, cpu, context));
        }
    }

    fn kernel_accessed(&mut self, buffer: Range<GuestAddr>, kind: AccessKind) {
        self.get().sim.models.iter().for_each(|model| model.kernel_accessed(buffer.clone(), kind));
    }

    fn inspect(&mut self, memory: &dyn GuestMemory) {
        heap::inspect(&mut self.get().sim, memory);
    }

    fn clock_read(&mut self) -> Result<Skew, Failure> {
        measured::clock_read(&mut self.get().sim)
    }

    fn watches_clock(&self) -> bool {
        let shared = &self.get().sim.shared;
        shared.gate.exists || !shared.options().collect_in.is_empty()
    }

    fn call_stack(&mut self) -> Vec<String> {
        status::call_stack(&mut self.get())
    }

    fn locate(&mut self, address: GuestAddr) -> Option<(String, String)> {
        Some(self.get().sim.catalog.objects.locate(address))
    }

    fn request(&mut self, request: Request, memory: &dyn GuestMemory) -> Result<Option<u64>, Failure> {
        requests::answer(&mut self.get(), request, memory)
    }

    fn fork(&mut self, child: Pid) -> Result<Box<dyn Observer>, Failure> {
        self.get().sim.parts.kinship.children += 1;
        Ok(Box::new(self.live.add(self.get().fork(child))))
    }

    fn exec(&mut self, command: &[OsString]) -> Result<(), Failure> {
        self.get().exec(command)
    }

    fn finish(&mut self) -> Result<(), Failure> {
        self.get().finish(self.live.remove(self))
    }
}

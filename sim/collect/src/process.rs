//! One process's collector, shared between the engine that feeds it and the owner of the run.

use crate::Status;
use crate::collector::Collector;
use events::{
    Failure, GuestAddr, GuestMemory, Layout, Mapping, Observer, Pid, Request, Skew, Survey, Tag, ThreadNumber, Trace,
};
use std::cell::{RefCell, RefMut};
use std::ffi::OsString;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

/// One process of a run. Its methods must not be called from within its observer's.
#[derive(Clone)]
pub struct Process {
    pid: Pid,
    collector: Rc<RefCell<Collector>>,
}

impl Process {
    pub(crate) fn new(pid: Pid, collector: Rc<RefCell<Collector>>) -> Self {
        Self { pid, collector }
    }

    /// Lists a new collector among the live processes of its run.
    pub(crate) fn enrol(collector: Collector) -> Self {
        let (pid, shared) = (collector.pid, collector.shared.clone());
        let collector = Rc::new(RefCell::new(collector));
        shared.live.borrow_mut().push((pid, Rc::downgrade(&collector)));
        Self { pid, collector }
    }

    fn get(&self) -> RefMut<'_, Collector> {
        self.collector.borrow_mut()
    }

    /// Its id.
    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Its state as of the records consumed so far.
    pub fn status(&self) -> Status {
        self.get().status()
    }

    /// Ends the current part, with an optional label.
    pub fn dump(&self, label: Option<&str>) -> Result<(), Failure> {
        self.get().dump(&label.map_or_else(|| "dump".to_owned(), |label| format!("dump {label}")), None)
    }

    /// Clears the costs of the current part.
    pub fn zero(&self) {
        self.get().zero(None);
    }

    /// Starts or stops all simulation.
    pub fn set_instrumenting(&self, on: bool) -> Result<(), Failure> {
        self.get().set_instrumenting(on)
    }
}

impl Observer for Process {
    fn layout(&self) -> Layout {
        self.get().wanted_layout()
    }

    fn is_local_jump(&mut self, from: GuestAddr, to: GuestAddr) -> bool {
        self.get().is_local_jump(from, to)
    }

    fn is_stub(&mut self, address: GuestAddr) -> bool {
        self.get().is_stub(address)
    }

    fn define(&mut self, trace: Trace<'_>, tags: &mut Vec<Tag>) {
        self.get().define(trace, tags);
    }

    fn define_prefix(&mut self, exit: Tag, retired: u16) -> Tag {
        self.get().define_prefix(exit, retired)
    }

    fn consume(&mut self, units: &[u32], stop: usize, known: usize) -> Result<usize, Failure> {
        self.get().consume(units, stop, known)
    }

    fn foresee(&mut self, upcoming: *const u32) {
        self.get().upcoming = Some(upcoming);
    }

    fn missed(&mut self, misses: &[[u32; 3]]) {
        self.get().missed(misses);
    }

    fn survey(&mut self) -> Survey {
        self.get().survey()
    }

    fn instructions(&self) -> u64 {
        self.get().executed
    }

    fn restart(&mut self, layout: Layout) {
        self.get().restart(layout);
    }

    fn mapped(&mut self, mapping: Mapping) {
        self.get().mapped(mapping);
    }

    fn unmapped(&mut self, range: Range<GuestAddr>) {
        self.get().unmapped(range);
    }

    fn entries(&mut self, pattern: &str, range: Range<GuestAddr>) -> Vec<GuestAddr> {
        self.get().entries(pattern, range)
    }

    fn thread_created(&mut self, thread: ThreadNumber, stack: GuestAddr) {
        self.get().create_thread(thread.0, stack);
    }

    fn thread_switched(&mut self, thread: ThreadNumber) {
        self.get().switch_thread(thread.0);
    }

    fn thread_ended(&mut self, thread: ThreadNumber) -> Result<(), Failure> {
        self.get().end_thread(thread.0)
    }

    fn signal_entered(&mut self, resume: GuestAddr, stack: GuestAddr) -> Result<(), Failure> {
        self.get().enter_handler(resume, stack)
    }

    fn signal_returned(&mut self) -> Result<(), Failure> {
        self.get().leave_handler()
    }

    fn system_call(&mut self, wall: Duration, cpu: Duration) {
        self.get().system_call(wall, cpu);
    }

    fn clock_read(&mut self) -> Result<Skew, Failure> {
        self.get().clock_read()
    }

    fn call_stack(&mut self) -> Vec<String> {
        self.get().call_stack()
    }

    fn locate(&mut self, address: GuestAddr) -> Option<(String, String)> {
        Some(self.get().locate(address))
    }

    fn request(&mut self, request: Request, memory: &dyn GuestMemory) -> Result<Option<u64>, Failure> {
        self.get().request(request, memory)
    }

    fn fork(&mut self, child: Pid) -> Result<Box<dyn Observer>, Failure> {
        Ok(Box::new(Self::enrol(self.get().fork(child))))
    }

    fn exec(&mut self, command: &[OsString]) -> Result<(), Failure> {
        self.get().exec(command)
    }

    fn finish(&mut self) -> Result<(), Failure> {
        let mut collector = self.get();
        collector.shared.live.borrow_mut().retain(|(_, live)| live.as_ptr() != Rc::as_ptr(&self.collector));
        collector.finish()
    }
}

//! Where each thread is between two records, and the transfers of control that the inner loop declines.

use super::heap;
use super::measured::Measured;
use super::simulation::Simulation;
use crate::code::{Flow, Kind, Path, Record, kind_of};
use crate::costs::ExitKey;
use crate::models::AllocatorCall;
use callgraph::{Action, Fired, Hop, Leap, Outcome, Payer, Place};
use events::{Failure, GuestAddr, ThreadNumber};
use std::collections::BTreeMap;

/// A transfer without its target.
#[derive(Clone, Copy, Debug)]
struct Departure {
    leap: Leap,
    site: Place,
    sp: u64,
    /// Its arguments or its result, if it enters or leaves an allocator. See [`events::Carried`].
    registers: [u64; 4],
    /// The slot in which its arc is worth keeping.
    slot: Option<ExitKey>,
}

/// What waits to learn where a thread goes on.
#[derive(Clone, Copy, Debug)]
enum Pending {
    Transfer(Departure),
    /// A signal handler, whose return address is at this stack pointer.
    Handler(u64),
}

/// What is known about a thread, beyond its open calls.
#[derive(Debug)]
pub struct Thread {
    number: ThreadNumber,
    pending: Option<Pending>,
    /// The last instruction that is known to be in the newest open call.
    pub reached: Option<Place>,
}

impl Thread {
    fn new(number: ThreadNumber) -> Self {
        Self { number, pending: None, reached: None }
    }

    /// Notes the last record of a batch.
    pub fn reach(&mut self, path: &Path) {
        let has_left = matches!(path.exit.flow, Flow::Return | Flow::IndirectCall | Flow::IndirectJump);
        self.reached = path.target().or((!has_left || self.pending.is_some()).then(|| path.place(path.last())));
    }
}

/// The threads of one process.
pub struct Threads {
    pub running: Thread,
    pub waiting: BTreeMap<ThreadNumber, Thread>,
    pub measured: Measured,
}

impl Threads {
    pub fn new() -> Self {
        Self { running: Thread::new(ThreadNumber(1)), waiting: BTreeMap::new(), measured: Measured::default() }
    }

    fn all(&mut self) -> impl Iterator<Item = &mut Thread> {
        self.waiting.values_mut().chain([&mut self.running])
    }

    pub fn restart(&mut self) {
        for thread in self.all() {
            if let Some(Pending::Transfer(departure)) = &mut thread.pending {
                departure.slot = None;
            }
        }
    }

    /// Leaves only the running thread. All calls must have been closed.
    pub fn exec(&mut self, sim: &mut Simulation) {
        let survivor = sim.costs.graph.running_thread().unwrap_or(1);
        for number in std::mem::take(&mut self.waiting).into_keys().map(|number| number.0).chain([survivor]) {
            sim.costs.graph.end_thread(&sim.catalog, number);
        }
        sim.costs.graph.switch_thread(survivor);
        self.running = Thread::new(ThreadNumber(survivor));
    }

    pub fn create(&mut self, sim: &mut Simulation, number: ThreadNumber, stack: GuestAddr) {
        sim.costs.graph.create_thread(number.0);
        self.waiting.insert(number, Thread::new(number));
        sim.models.iter().for_each(|model| model.thread_created(number, stack, &sim.catalog));
    }

    pub fn switch(&mut self, sim: &mut Simulation, number: ThreadNumber) {
        let running = sim.costs.graph.running_thread();
        if running != Some(number.0) {
            let next = self.waiting.remove(&number).unwrap_or_else(|| Thread::new(number));
            let last = std::mem::replace(&mut self.running, next);
            self.waiting.extend(running.map(|running| (ThreadNumber(running), last)));
            sim.costs.graph.switch_thread(number.0);
            sim.busy_threads.switch(number.0, sim.progress.executed);
            sim.models.iter().for_each(|model| model.thread_switched(number));
        }
    }

    pub fn end(&mut self, sim: &mut Simulation, number: ThreadNumber) -> Result<(), Failure> {
        self.waiting.remove(&number);
        sim.costs.graph.end_thread(&sim.catalog, number.0);
        self.act_on_triggers(sim, number, None)?;
        sim.models.iter().for_each(|model| model.forget_thread(number));
        sim.models.iter().for_each(|model| model.thread_ended(number));
        Ok(())
    }

    /// Closes every call of every thread.
    pub fn close_all(&mut self, sim: &mut Simulation) -> Result<(), Failure> {
        for thread in self.all() {
            *thread = Thread::new(thread.number);
            sim.models.iter().for_each(|model| model.forget_thread(thread.number));
        }
        sim.costs.graph.close_all(&sim.catalog);
        self.act_on_triggers(sim, self.running.number, None)
    }

    /// Follows the transfer of a record that has been counted, or leaves it pending.
    pub fn follow(&mut self, sim: &mut Simulation, record: Record) -> Result<(), Failure> {
        let leap = match kind_of(record.tag) {
            Kind::Plain | Kind::Variable => return Ok(()),
            Kind::Examine => Leap::Local,
            Kind::TailCall => Leap::Direct,
            Kind::IndirectJump => Leap::Indirect,
            Kind::Call | Kind::IndirectCall => Leap::Call,
            Kind::Return => Leap::Return,
        };
        let (sp, registers) = match (record.last_words::<5>(), sim.shared.setup.has_usual_registers(), leap) {
            ([sp, .., result], true, Leap::Return) | ([.., result, sp], false, Leap::Return) => (sp, [result; 4]),
            ([sp, arguments @ ..], true, _) | ([arguments @ .., sp], false, _) => (sp, arguments),
        };
        let path = sim.traces.path(record.exit());
        let site = path.place(path.last());
        let departure = Departure { leap, site, sp, registers, slot: Some(sim.costs.key(record.exit())) };
        match path.target().or((leap == Leap::Local).then_some(site)) {
            Some(target) => self.complete(sim, departure, target),
            // A return that closes a call does so at once, as it does in the inner loop.
            None if leap == Leap::Return && sim.costs.graph.is_newest_call_at(sp) => {
                self.complete(sim, departure, site)
            }
            None => {
                self.running.pending = Some(Pending::Transfer(departure));
                Ok(())
            }
        }
    }

    /// Finishes whatever was waiting for the record at unit `at`.
    #[inline]
    pub fn arrive_at_record(&mut self, sim: &mut Simulation, units: &[u32], at: usize) -> Result<(), Failure> {
        if self.running.pending.is_none() && !needs_root(sim) {
            return Ok(());
        }
        let place = sim.traces.path(sim.traces.record(units, at)?.exit()).start.place;
        self.arrive(sim, place)
    }

    fn arrive(&mut self, sim: &mut Simulation, place: Place) -> Result<(), Failure> {
        if needs_root(sim) {
            sim.costs.graph.start(&mut sim.catalog, place);
        }
        match self.running.pending.take() {
            Some(Pending::Transfer(departure)) => return self.complete(sim, departure, place),
            Some(Pending::Handler(sp)) => sim.costs.graph.enter_handler(&mut sim.catalog, place, sp),
            None => {}
        }
        Ok(())
    }

    fn complete(&mut self, sim: &mut Simulation, departure: Departure, target: Place) -> Result<(), Failure> {
        let (Departure { leap, site, sp, slot, .. }, costs) = (departure, &mut sim.costs);
        match (costs.graph.transfer(&mut sim.catalog, Hop { leap, site, target, sp }), &mut costs.jumps) {
            (Outcome::Opened(arc), _) => slot.into_iter().for_each(|key| costs.exits.link(key, arc)),
            (Outcome::Stayed, Some(jumps)) if leap == Leap::Indirect && costs.graph.is_collecting() => {
                jumps.add_taken(costs.graph.payer(), site, target, 1);
            }
            _ => {}
        }
        self.act_on_triggers(sim, self.running.number, Some(departure))
    }

    pub fn enter_handler(&mut self, sim: &mut Simulation, resume: GuestAddr, stack: GuestAddr) -> Result<(), Failure> {
        if sim.is_active() {
            sim.each_model(|model, context| model.resume(resume, context));
            self.arrive(sim, sim.catalog.objects.place(resume))?;
            self.running.pending = sim.traces.layout().stack.then_some(Pending::Handler(stack.0));
        }
        Ok(())
    }

    pub fn leave_handler(&mut self, sim: &mut Simulation) -> Result<(), Failure> {
        if !matches!(self.running.pending.take(), Some(Pending::Handler(_))) {
            sim.costs.graph.leave_handler(&sim.catalog);
        }
        self.act_on_triggers(sim, self.running.number, None)
    }

    /// `cause` is the transfer of `thread` that has fired them, if one has.
    fn act_on_triggers(
        &mut self,
        sim: &mut Simulation,
        thread: ThreadNumber,
        cause: Option<Departure>,
    ) -> Result<(), Failure> {
        while let Some(Fired { action, function, entered, partition }) = sim.costs.graph.next_fired() {
            let mut dump = |option| {
                let trigger = format!("{option}={}", sim.catalog.name(function));
                sim.dump(&trigger, Some(partition))
            };
            match action {
                Action::DumpBefore => dump("--dump-before")?,
                Action::DumpAfter => dump("--dump-after")?,
                Action::ZeroBefore => sim.zero(Some(partition)),
                _ => {
                    let (arguments, time) = (cause.map_or([0; 4], |it| it.registers), sim.progress.executed);
                    let result = cause.filter(|it| it.leap == Leap::Return).map(|_| arguments[0]);
                    heap::watched_call(sim, AllocatorCall { thread, function, entered, arguments, result, time });
                    self.measured.watched_call(sim, function, entered)?;
                }
            }
        }
        Ok(())
    }
}

/// Whether the running thread has yet to be given its first function.
fn needs_root(sim: &Simulation) -> bool {
    sim.costs.graph.payer() == Payer::NOBODY && sim.traces.layout().stack
}

//! Transfers of control on the general path, and what their triggers do.

use super::Collector;
use crate::data::{Allocation, Registers};
use crate::routes::Passage;
use crate::tallies::Key;
use crate::traces::{Flow, Kind, Path, Record, kind_of};
use callgraph::{Action, ArcId, Code, Fired, FunctionId, Hop, Landing, Leap, Payer, Place};
use events::{Failure, GuestAddr};

/// A transfer without its target.
#[derive(Clone, Copy, Debug)]
struct Departure {
    leap: Leap,
    site: Place,
    sp: u64,
    registers: Registers,
    /// The slot in which its arc is worth keeping.
    slot: Option<Key>,
}

/// What waits to learn where a thread goes on.
#[derive(Clone, Copy, Debug)]
enum Pending {
    Transfer(Departure),
    /// A signal handler, whose return address is at this stack pointer.
    Handler(u64),
}

/// What a collector knows about a thread, beyond its open calls.
#[derive(Debug, Default)]
pub struct ThreadState {
    pending: Option<Pending>,
    /// An indirect branch that has not been predicted, for want of its target.
    pub undecided_branch: Option<(GuestAddr, Place)>,
    /// The last instruction that is known to be in the newest open call.
    pub reached: Option<Place>,
    /// At the last transfer on the general path.
    registers: Registers,
    allocation: Option<Allocation>,
}

impl ThreadState {
    pub fn forget_traces(&mut self) {
        if let Some(Pending::Transfer(departure)) = &mut self.pending {
            departure.slot = None;
        }
    }

    pub fn watches_returns(&self) -> bool {
        self.allocation.as_ref().is_some_and(Allocation::watches_returns)
    }

    /// Notes the last record of a batch.
    pub fn reach(&mut self, path: &Path) {
        let has_left = matches!(path.exit.flow, Flow::Return | Flow::IndirectCall | Flow::IndirectJump);
        self.reached = path.target().or((!has_left || self.pending.is_some()).then(|| path.place(path.last())));
    }
}

impl Collector {
    /// Follows the transfer of a record that has been counted, or leaves it pending.
    pub(super) fn follow(&mut self, record: Record) -> Result<(), Failure> {
        let leap = match kind_of(record.tag) {
            Kind::Plain | Kind::Variable => return Ok(()),
            Kind::Examine => Leap::Local,
            Kind::TailCall => Leap::Direct,
            Kind::IndirectJump => Leap::Indirect,
            Kind::Call | Kind::IndirectCall => Leap::Call,
            Kind::Return => Leap::Return,
        };
        let [sp, registers @ ..] = match self.traces.layout().arguments {
            true => record.last_words(),
            false => [record.last_words::<1>()[0], 0, 0, 0, 0],
        };
        let path = self.traces.path(record.exit());
        let site = path.place(path.last());
        let departure = Departure { leap, site, sp, registers, slot: Some(self.key(record.exit())) };
        match path.target().or((leap == Leap::Local).then_some(site)) {
            Some(target) => self.complete(departure, target),
            // A return that closes a call does so at once, as it does in the inner loop.
            None if leap == Leap::Return && self.graph.is_newest_call_at(sp) => self.complete(departure, site),
            None => {
                self.thread.pending = Some(Pending::Transfer(departure));
                Ok(())
            }
        }
    }

    /// Notes for the inner loop where a record leads, if it is an indirect transfer that needs nothing more.
    pub(super) fn learn_route(&mut self, record: Record, next: u32) {
        let (kind, path) = (kind_of(record.tag), self.traces.path(record.exit()));
        let (Kind::IndirectJump | Kind::IndirectCall, Some(start)) = (kind, self.traces.start_of(next)) else { return };
        let (site, target) = (path.place(path.last()), start.place);
        let may_stay = kind == Kind::IndirectJump && self.jumps.is_none();
        let stays = may_stay && self.catalog.home(site) == self.catalog.home(target);
        if let Some(arc) = if stays { Some(ArcId::NONE) } else { self.graph.known_arc(site, target) } {
            self.routes.add(Passage { payer: self.graph.payer(), tag: record.tag, next }, arc);
        }
    }

    /// Finishes whatever was waiting for the record at unit `at`.
    #[inline]
    pub(super) fn arrive_at_record(&mut self, units: &[u32], at: usize) -> Result<(), Failure> {
        if self.thread.pending.is_none() && self.thread.undecided_branch.is_none() && !self.needs_root() {
            return Ok(());
        }
        let start = *self.traces.path(self.traces.record(units, at)?.exit()).start;
        self.arrive(start.address, start.place)
    }

    fn needs_root(&self) -> bool {
        self.graph.payer() == Payer::NOBODY && self.traces.layout().stack
    }

    fn arrive(&mut self, address: GuestAddr, place: Place) -> Result<(), Failure> {
        if let (Some((branch, site)), Some(branches)) = (self.thread.undecided_branch.take(), &mut self.branches)
            && branches.mispredicts_target(branch, address)
        {
            self.charge(site, self.shared.columns.indirect[1], 1);
        }
        if self.needs_root() {
            self.graph.start(&mut self.catalog, place);
        }
        match self.thread.pending.take() {
            Some(Pending::Transfer(departure)) => return self.complete(departure, place),
            Some(Pending::Handler(sp)) => self.graph.enter_handler(&mut self.catalog, place, sp),
            None => {}
        }
        Ok(())
    }

    fn complete(&mut self, departure: Departure, target: Place) -> Result<(), Failure> {
        let Departure { leap, site, sp, registers, slot } = departure;
        match (self.graph.transfer(&mut self.catalog, Hop { leap, site, target, sp }), &mut self.jumps) {
            (Landing::Opened(arc), _) => slot.into_iter().for_each(|key| self.tallies.link(key, arc)),
            (Landing::Stayed, Some(jumps)) if leap == Leap::Indirect && self.graph.is_collecting() => {
                jumps.add_taken(self.graph.payer(), site, target, 1);
            }
            _ => {}
        }
        self.thread.registers = registers;
        self.act_on_triggers()?;
        if let Some(allocation) = self.thread.allocation.as_mut().filter(|_| leap == Leap::Return) {
            allocation.inner_call_returned(registers);
        }
        Ok(())
    }

    pub fn enter_handler(&mut self, resume: GuestAddr, stack: GuestAddr) -> Result<(), Failure> {
        if self.is_active() {
            self.arrive(resume, self.catalog.place(resume))?;
            self.thread.pending = self.traces.layout().stack.then_some(Pending::Handler(stack.0));
        }
        Ok(())
    }

    pub fn leave_handler(&mut self) -> Result<(), Failure> {
        if !matches!(self.thread.pending.take(), Some(Pending::Handler(_))) {
            self.graph.leave_handler(&self.catalog);
        }
        self.act_on_triggers()
    }

    pub(super) fn act_on_triggers(&mut self) -> Result<(), Failure> {
        for Fired { action, function, entered, partition } in self.graph.take_fired() {
            let option = match action {
                Action::DumpBefore => "--dump-before",
                Action::DumpAfter => "--dump-after",
                Action::ZeroBefore => {
                    self.zero(Some(partition));
                    continue;
                }
                _ => {
                    self.watch_allocator(function, entered);
                    self.watch_function(function, entered)?;
                    continue;
                }
            };
            let trigger = format!("{option}={}", self.catalog.name(function));
            self.dump(&trigger, Some(partition))?;
        }
        Ok(())
    }

    fn watch_allocator(&mut self, function: FunctionId, entered: bool) {
        let (Some(data), Some(allocator)) = (&mut self.data, self.catalog.allocator(function)) else { return };
        if entered {
            self.thread.allocation = data.enter(allocator, self.thread.registers, &self.graph, &mut self.catalog);
        } else if let Some(allocation) = self.thread.allocation.take() {
            data.leave(allocation, self.thread.registers);
        }
    }
}

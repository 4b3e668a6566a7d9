//! The interface of every model.

use super::allocations::HeapChange;
use super::charges::Charges;
use crate::code::{Catalog, Kind, StreamError, Traces, kind_of};
use crate::columns::ColumnSet;
use crate::simd::Prefetcher;
use callgraph::profile::Profile;
use callgraph::{CallSite, Graph, Partition, Payer, Place};
use events::{AccessKind, GuestAddr, Lanes, Rounds, Sieve, StringOp, ThreadNumber, VectorOp};
use std::ops::Range;
use std::time::Duration;

/// Simulates something for one process. A model overrides only the methods that concern it.
#[expect(unused_variables, reason = "the default methods do nothing")]
pub trait Model {
    /// What it must be told. The answer may change only in [`Self::stop`] and [`Self::exec`].
    fn needs(&self) -> Needs;

    // The life of a process.

    /// The model of a child process, which has only the running thread, and no traces or costs.
    fn fork(&self) -> Box<dyn Model>;

    /// The program is being replaced.
    fn exec(&mut self) {}

    /// No trace or site so far will be used again.
    fn restart(&mut self) {}

    /// Instrumentation has been turned off.
    fn stop(&mut self) {}

    /// Charges whatever it has put off. Precedes [`Self::stop`], [`Self::exec`] and the end of the process.
    fn flush(&mut self, context: &mut Context<'_>) {}

    fn thread_created(&mut self, thread: ThreadNumber, stack: GuestAddr, catalog: &Catalog) {}

    /// Another thread runs from now on.
    fn thread_switched(&mut self, thread: ThreadNumber) {}

    /// See [`events::Observer::thread_runnable`].
    fn thread_runnable(&mut self, thread: ThreadNumber, is_runnable: bool) {}

    fn thread_ended(&mut self, thread: ThreadNumber) {}

    /// A thread has ended, or rgrind has lost track of where it is.
    fn forget_thread(&mut self, thread: ThreadNumber) {}

    /// Whatever was mapped in `range` is gone.
    fn remapped(&mut self, range: Range<GuestAddr>) {}

    // What the program executes.

    /// With [`Needs::records`]: lists the events of a batch, in the order of its records, and returns the unit after
    /// the last that it took. It stops at a record of [`Kind::Variable`]. Only the first model in the list
    /// may stop sooner.
    fn simulate(
        &mut self,
        batch: &Batch<'_>,
        out: &mut Charges,
        context: &mut Context<'_>,
    ) -> Result<usize, StreamError> {
        Ok(batch.range.end)
    }

    /// With [`Needs::sieve`]: see [`events::Observer::missed`].
    fn sieve_missed(&mut self, misses: &[[u32; 3]]) {}

    /// With [`Needs::records`]: the running thread's next instruction is at `address`. This tells the target of a last
    /// record that had no successor in [`Batch::known`].
    fn resume(&mut self, address: GuestAddr, context: &mut Context<'_>) {}

    /// A repeated string instruction has run some rounds, which may be billions.
    fn repeat(&mut self, instruction: Located, op: StringOp, rounds: &Rounds, context: &mut Context<'_>) {}

    /// A gather, scatter or masked move has run.
    fn vector(&mut self, instruction: Located, op: VectorOp, lanes: Lanes, context: &mut Context<'_>) {}

    /// The system call at `place` has taken so long.
    fn system_call(&mut self, place: Place, wall: Duration, cpu: Duration, context: &mut Context<'_>) {}

    /// With [`Needs::data_events`]: an earlier model's events for an access to `address` have been collected.
    fn data_events(&mut self, address: GuestAddr, events: ColumnSet, partition: Partition, catalog: &Catalog) {}

    /// With [`Needs::stretches`]: the call graph has passed some records, which have been simulated.
    fn passed(&mut self, stretch: &Stretch<'_>, context: &mut Context<'_>) -> Result<(), StreamError> {
        Ok(())
    }

    /// An allocator has made, resized or freed a block.
    fn heap_changed(&mut self, change: &HeapChange) {}

    /// The running thread has entered or left its outermost call of an allocator.
    fn in_allocator(&mut self, thread: ThreadNumber, is_inside: bool) {}

    /// See [`events::Observer::kernel_accessed`].
    fn kernel_accessed(&mut self, buffer: Range<GuestAddr>, kind: AccessKind) {}

    // The end of a part.

    /// Charges what is known only now that the part of one partition, or of all, ends. Precedes the next two.
    fn end_part(&mut self, only: Option<Partition>, executed: u64, context: &mut Context<'_>) {}

    /// How much of an event is sure to be charged then.
    fn outstanding(&self, column: usize) -> u64 {
        0
    }

    /// Adds to a profile anything but the costs of instructions, and forgets what it added.
    fn write(&mut self, partition: Partition, catalog: &mut Catalog, profile: &mut Profile) {}

    /// Forgets what it would have added for one partition, or for all.
    fn zero(&mut self, only: Option<Partition>) {}
}

/// What a model must be told.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// Every record.
    pub records: bool,
    /// The address of every data access, in those records.
    pub addresses: bool,
    /// In place of addresses, the misses of this D1.
    pub sieve: Option<Sieve>,
    /// The events that other models find for data accesses.
    pub data_events: bool,
    /// The records once more, in order with the changes of the heap.
    pub stretches: bool,
    /// Changes of the address space, in order with the records.
    pub mappings: bool,
}

/// Some consecutive records.
pub struct Batch<'a> {
    pub traces: &'a Traces,
    pub units: &'a [u32],
    /// Its records are those that begin here.
    pub range: Range<usize>,
    /// The records that begin before this unit are complete too, and may be looked at.
    pub known: usize,
    pub prefetchers: Prefetchers,
}

impl Batch<'_> {
    /// Whether its first record is of [`Kind::Variable`], and thus the only one that is taken.
    pub fn starts_with_variable(&self) -> bool {
        kind_of(self.units[self.range.start]) == Kind::Variable
    }
}

/// Consecutive records of one thread, between which no trigger has fired.
pub struct Stretch<'a> {
    pub traces: &'a Traces,
    pub units: &'a [u32],
    pub range: Range<usize>,
}

/// The tables in which a batch will be counted next, by exit and by site. They can outgrow the host's caches.
#[derive(Clone, Copy, Debug)]
pub struct Prefetchers {
    pub exits: Prefetcher<16>,
    pub sites: Prefetcher<16>,
}

/// An instruction and where it is.
#[derive(Clone, Copy, Debug)]
pub struct Located {
    pub place: Place,
    pub address: GuestAddr,
    pub length: u8,
}

/// Takes the costs that a model charges at once, and not through [`Charges`].
pub trait CostSink {
    fn graph(&self) -> &Graph;

    /// Charges the running function, if collection is on.
    fn charge(&mut self, place: Place, events: ColumnSet, amount: u64);

    /// Charges for something that `payer` did earlier. No call includes it, since that call may have ended.
    fn charge_late(&mut self, payer: Payer, place: Place, events: ColumnSet, amount: u64);

    /// The same for a site whose callers are known, and are charged too. Only for [`Model::end_part`].
    fn charge_site(&mut self, site: CallSite, costs: &[u64]);
}

/// The models that are told of the events of data accesses.
pub struct Listeners<'a> {
    pub(super) models: &'a mut [Box<dyn Model>],
    pub(super) catalog: &'a Catalog,
}

impl Listeners<'_> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.models.is_empty()
    }

    pub fn tell(&mut self, address: GuestAddr, events: ColumnSet, partition: Partition) {
        self.models.iter_mut().for_each(|model| model.data_events(address, events, partition, self.catalog));
    }
}

/// What a model can know of the running thread, and how it charges that thread at once.
pub struct Context<'a> {
    pub costs: &'a mut dyn CostSink,
    pub listeners: Listeners<'a>,
}

impl<'a> Context<'a> {
    pub fn catalog(&self) -> &'a Catalog {
        self.listeners.catalog
    }

    pub fn thread(&self) -> ThreadNumber {
        ThreadNumber(self.costs.graph().running_thread().unwrap_or_default())
    }

    /// Who pays for the running instruction, if collection is on.
    pub fn payer(&self) -> Option<Payer> {
        let graph = self.costs.graph();
        graph.is_collecting().then(|| graph.payer())
    }

    /// Charges one of each of some events. For a data access, `data` is what it touched.
    pub fn charge_access(&mut self, place: Place, events: ColumnSet, data: Option<GuestAddr>) {
        self.costs.charge(place, events, 1);
        if let Some(address) = data.filter(|_| !self.listeners.is_empty() && self.costs.graph().is_collecting()) {
            self.listeners.tell(address, events, self.costs.graph().partition());
        }
    }
}

//! Estimates how often lines would move between cores if the threads ran side by side, for `--sharing`.

mod listing;
mod rounds;

use super::accesses::{AccessPlans, pieces, string_ranges};
use super::allocations::HeapChange;
use super::charges::Charges;
use super::model::{Batch, Context, Located, Model, Needs, Stretch};
use super::owners::Owners;
use crate::code::{Catalog, Setup, StreamError};
use crate::columns::{ColumnSet, Columns, described};
use callgraph::profile::{Event, Profile};
use callgraph::{Partition, Place};
use events::{AccessKind, GuestAddr, Lanes, Rounds, StringOp, ThreadNumber, VectorOp};
use listing::Listing;
use rounds::{LINE, Move, Touch, Turns};
use std::collections::VecDeque;
use std::ops::Range;

pub fn events(setup: &Setup) -> Vec<Event> {
    let all = [
        ("FalseShare", "Line Moved Between Cores, Other Bytes"),
        ("TrueShare", "Line Moved Between Cores, Same Bytes"),
    ];
    if setup.more.sharing { described(all).into() } else { Vec::new() }
}

pub fn create(setup: &Setup, columns: &Columns) -> Option<Box<dyn Model>> {
    let columns = columns.find(["FalseShare", "TrueShare"]);
    setup.more.sharing.then(|| Box::new(Sharing { columns, ..Sharing::default() }) as _)
}

#[derive(Default)]
struct Sharing {
    /// By whether the sharing is true.
    columns: [ColumnSet; 2],
    turns: Turns,
    plans: AccessPlans,
    /// The moves of this batch, by the unit of their record. What a line holds is known once the call graph is there.
    unlisted: VecDeque<(usize, Move)>,
    owners: Owners,
    listing: Listing,
}

impl Sharing {
    fn list(&mut self, moved: &Move, context: &Context<'_>) {
        let graph = context.costs.graph();
        if graph.is_collecting() {
            self.listing.add(graph.partition(), moved, &mut self.owners, context.catalog());
        }
    }

    fn touch(&mut self, range: Range<GuestAddr>, kind: AccessKind, place: Place, context: &mut Context<'_>) {
        for piece in pieces(range, LINE) {
            if self.turns.is_alone() {
                return;
            } else if let Some(moved) =
                self.turns.touch(Touch::new(piece.start, piece.end - piece.start, kind), || place)
            {
                context.charge_access(place, self.columns[usize::from(moved.is_true)], Some(piece.start));
                self.list(&moved, context);
            }
        }
    }
}

impl Model for Sharing {
    fn needs(&self) -> Needs {
        Needs { records: true, addresses: true, stretches: true, ..Needs::default() }
    }

    fn fork(&self) -> Box<dyn Model> {
        Box::new(Self { columns: self.columns, owners: self.owners.clone(), ..Self::default() })
    }

    fn exec(&mut self) {
        self.turns.exec();
        self.owners.exec();
    }

    fn restart(&mut self) {
        self.plans = AccessPlans::default();
    }

    fn thread_created(&mut self, thread: ThreadNumber, stack: GuestAddr, catalog: &Catalog) {
        self.turns.create(thread);
        self.owners.add_stack(thread.0, stack, &catalog.objects.space);
    }

    fn thread_switched(&mut self, thread: ThreadNumber) {
        self.turns.switch(thread);
    }

    fn thread_runnable(&mut self, thread: ThreadNumber, is_runnable: bool) {
        self.turns.set_runnable(thread, is_runnable);
    }

    fn thread_ended(&mut self, thread: ThreadNumber) {
        self.turns.end(thread);
    }

    fn remapped(&mut self, range: Range<GuestAddr>) {
        self.owners.remapped(range);
    }

    fn heap_changed(&mut self, change: &HeapChange) {
        self.owners.heap_changed(change);
    }

    fn simulate(&mut self, batch: &Batch<'_>, out: &mut Charges, _: &mut Context<'_>) -> Result<usize, StreamError> {
        self.unlisted.clear();
        if self.turns.is_alone() {
            return self.plans.walk(batch.traces, batch.units, batch.range.clone(), |_| {});
        }
        self.plans.walk(batch.traces, batch.units, batch.range.clone(), |access| {
            let place = || batch.traces.path(access.exit).place(access.instruction.into());
            let (mut address, mut size) = (access.address, u64::from(access.size));
            while size > 0 {
                let within = size.min(LINE - address.0 % LINE);
                if let Some(moved) = self.turns.touch(Touch::new(address, within, access.kind), place) {
                    access.charge(self.columns[usize::from(moved.is_true)], batch.range.start, out);
                    self.unlisted.push_back((access.unit, moved));
                }
                (address, size) = (address + within, size - within);
            }
        })
    }

    fn passed(&mut self, stretch: &Stretch<'_>, context: &mut Context<'_>) -> Result<(), StreamError> {
        while let Some((_, moved)) = self.unlisted.pop_front_if(|(unit, _)| *unit < stretch.range.end) {
            self.list(&moved, context);
        }
        Ok(())
    }

    fn repeat(&mut self, instruction: Located, op: StringOp, rounds: &Rounds, context: &mut Context<'_>) {
        string_ranges(op, rounds).for_each(|(range, kind)| self.touch(range, kind, instruction.place, context));
    }

    fn vector(&mut self, instruction: Located, op: VectorOp, lanes: Lanes, context: &mut Context<'_>) {
        for lane in lanes.addresses(op) {
            self.touch(lane..lane + op.access.size.into(), op.access.kind, instruction.place, context);
        }
    }

    fn write(&mut self, partition: Partition, catalog: &mut Catalog, profile: &mut Profile) {
        profile.extras_mut().shared = self.listing.take(partition, &self.owners, catalog, profile);
    }

    fn zero(&mut self, only: Option<Partition>) {
        self.listing.clear(only);
    }
}

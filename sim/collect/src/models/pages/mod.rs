//! Counts the first touches of data pages, for `--page-sim`.

use super::accesses::{AccessPlans, pieces, string_ranges};
use super::charges::Charges;
use super::model::{Batch, Context, Located, Model, Needs};
use crate::code::{Setup, StreamError};
use crate::columns::{ColumnSet, Columns, described};
use callgraph::Place;
use callgraph::profile::Event;
use events::{GuestAddr, Lanes, Rounds, StringOp, VectorOp};
use std::collections::BTreeSet;
use std::ops::Range;

const PAGE: u64 = 4096;
const RECENT: usize = 1024;

pub fn events(setup: &Setup) -> Vec<Event> {
    if setup.more.page_sim { described([("Pages", "First Touch of a Data Page")]).into() } else { Vec::new() }
}

pub fn create(setup: &Setup, columns: &Columns) -> Option<Box<dyn Model>> {
    setup.more.page_sim.then(|| Pages::empty(columns.find(["Pages"])[0]))
}

/// The numbers of the pages that have been touched since they were mapped.
struct Touched {
    all: BTreeSet<u64>,
    /// Some of them, each in the place that its low bits pick.
    recent: Box<[u64; RECENT]>,
}

impl Default for Touched {
    fn default() -> Self {
        Self { all: BTreeSet::new(), recent: Box::new([u64::MAX; RECENT]) }
    }
}

impl Touched {
    /// Returns whether the page of `address` is new.
    #[inline(always)]
    fn insert(&mut self, address: GuestAddr) -> bool {
        let page = address.0 / PAGE;
        let recent = &mut self.recent[page as usize % RECENT];
        *recent != page && {
            *recent = page;
            self.all.insert(page)
        }
    }

    fn remove(&mut self, range: Range<GuestAddr>) {
        for page in self.all.extract_if(range.start.0.div_ceil(PAGE)..range.end.0.div_ceil(PAGE), |_| true) {
            self.recent[page as usize % RECENT] = u64::MAX;
        }
    }
}

struct Pages {
    column: ColumnSet,
    touched: Touched,
    plans: AccessPlans,
}

impl Pages {
    fn empty(column: ColumnSet) -> Box<dyn Model> {
        Box::new(Self { column, touched: Touched::default(), plans: AccessPlans::default() })
    }

    fn touch(&mut self, range: Range<GuestAddr>, place: Place, context: &mut Context<'_>) {
        for piece in pieces(range, PAGE).filter(|piece| self.touched.insert(piece.start)) {
            context.charge_access(place, self.column, Some(piece.start));
        }
    }
}

impl Model for Pages {
    fn needs(&self) -> Needs {
        Needs { records: true, addresses: true, mappings: true, ..Needs::default() }
    }

    /// A child has to copy or map each page that it uses.
    fn fork(&self) -> Box<dyn Model> {
        Self::empty(self.column)
    }

    fn exec(&mut self) {
        self.touched = Touched::default();
    }

    fn restart(&mut self) {
        self.plans = AccessPlans::default();
    }

    fn remapped(&mut self, range: Range<GuestAddr>) {
        self.touched.remove(range);
    }

    fn simulate(&mut self, batch: &Batch<'_>, out: &mut Charges, _: &mut Context<'_>) -> Result<usize, StreamError> {
        self.plans.walk(batch.traces, batch.units, batch.range.clone(), |access| {
            for address in [access.address, access.address + u64::from(access.size - 1)] {
                if self.touched.insert(address) {
                    access.charge(self.column, batch.range.start, out);
                }
            }
        })
    }

    fn repeat(&mut self, instruction: Located, op: StringOp, rounds: &Rounds, context: &mut Context<'_>) {
        string_ranges(op, rounds).for_each(|(range, _)| self.touch(range, instruction.place, context));
    }

    fn vector(&mut self, instruction: Located, op: VectorOp, lanes: Lanes, context: &mut Context<'_>) {
        lanes.addresses(op).for_each(|at| self.touch(at..at + op.access.size.into(), instruction.place, context));
    }
}

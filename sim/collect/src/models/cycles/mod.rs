//! Takes the records through the core of the crate `cycles`, for `--cycle-sim`.

mod ledgers;
mod plans;

use super::charges::Charges;
use super::model::{Batch, Context, Located, Model, Needs};
use crate::code::{Catalog, Kind, Setup, StreamError, Traces, kind_of, words_of};
use crate::columns::{ColumnSet, Columns, described};
use crate::simd::with_simd;
use cachemodel::{Address, Span};
use callgraph::caveat::CYCLE_MODEL;
use callgraph::profile::{Event, Profile};
use callgraph::{Partition, Place};
use cycles::{Core, IndirectBranch, Op};
use events::{AccessKind, GuestAddr, Lanes, Rounds, StringOp, ThreadNumber, VectorOp};
use ledgers::{AtOnce, Queued};
use plans::Plans;
use rustc_hash::FxHashMap;

/// The sum, and then an event for each [`cycles::Cause`], in that order.
const EVENTS: [(&str, &str); 6] = [
    ("Cy", "Estimated Cycles"),
    ("CyIssue", "Cycles for Issue Width and Busy Units"),
    ("CyChain", "Cycles in Dependency Chains"),
    ("CyMemory", "Cycles Waiting for Memory"),
    ("CyBranch", "Cycles Lost to Mispredictions"),
    ("CyFetch", "Cycles Waiting for Instructions"),
];

pub fn events(setup: &Setup) -> Vec<Event> {
    if setup.more.cycle_sim { described(EVENTS).into() } else { Vec::new() }
}

pub fn create(setup: &Setup, columns: &Columns) -> Option<Box<dyn Model>> {
    let [sum, causes @ ..] = columns.find(EVENTS.map(|(name, _)| name));
    setup.more.cycle_sim.then(|| Box::new(Cycles::new(causes.map(|cause| sum | cause), Box::default())) as _)
}

struct Cycles {
    /// What a cycle of each cause counts for.
    columns: [ColumnSet; 5],
    core: Box<Core>,
    plans: Plans,
    /// The string or vector instruction whose record comes next.
    variable: Op,
    /// The indirect branch that a thread last ran, while its target is unknown.
    undecided: FxHashMap<ThreadNumber, (IndirectBranch, Place)>,
}

impl Cycles {
    fn new(columns: [ColumnSet; 5], core: Box<Core>) -> Self {
        Self { columns, core, plans: Plans::default(), variable: Op::BLANK, undecided: FxHashMap::default() }
    }

    #[inline(always)]
    fn run(&mut self, batch: &Batch<'_>, out: &mut Charges, thread: ThreadNumber) -> Result<usize, StreamError> {
        let (traces, units, mut at): (&Traces, _, _) = (batch.traces, batch.units, batch.range.start);
        let mut ledger = Queued::new(&mut out.cycles);
        while let Some(&tag) = units[..batch.range.end].get(at) {
            let end = at + 2 + 2 * words_of(tag);
            let (Some(plan), Some(payload)) = (self.plans.get(tag), units.get(at + 2..end)) else {
                self.plans.make(traces, traces.record(units, at)?.tag, &mut out.sites);
                continue;
            };
            let ops = self.plans.ops(plan);
            if kind_of(tag) == Kind::Variable {
                self.variable = ops[0];
                break;
            }
            ledger.begin_record(plan, at - batch.range.start);
            self.core.run(ops, plan.ends_taken, payload.as_chunks().0, &mut ledger);
            if plan.ends_indirectly {
                let (last, next) = (ops.len() - 1, units[..batch.known].get(end));
                let branch = self.core.indirect_branch(&ops[last]);
                match next.and_then(|&next| self.plans.start(next, traces)) {
                    Some(target) => self.core.arrive(branch, target, last, &mut ledger),
                    None => _ = self.undecided.insert(thread, (branch, out.sites.place(plan.site(last), traces))),
                }
            }
            at = end;
        }
        out.cycles_waiting = 0..ledger.length();
        Ok(at)
    }
}

impl Model for Cycles {
    fn needs(&self) -> Needs {
        Needs { records: true, addresses: true, ..Needs::default() }
    }

    fn fork(&self) -> Box<dyn Model> {
        Box::new(Self::new(self.columns, self.core.clone()))
    }

    fn exec(&mut self) {
        self.stop();
    }

    fn restart(&mut self) {
        self.plans = Plans::default();
    }

    fn stop(&mut self) {
        *self = Self::new(self.columns, Box::default());
    }

    fn forget_thread(&mut self, thread: ThreadNumber) {
        self.undecided.remove(&thread);
    }

    fn simulate(
        &mut self,
        batch: &Batch<'_>,
        out: &mut Charges,
        context: &mut Context<'_>,
    ) -> Result<usize, StreamError> {
        with_simd!(fearless_simd::Level::new(), self.run(batch, out, context.thread()))
    }

    fn resume(&mut self, address: GuestAddr, context: &mut Context<'_>) {
        if let Some((branch, place)) = self.undecided.remove(&context.thread()) {
            self.core.arrive(branch, Address(address.0), 0, &mut AtOnce { columns: &self.columns, place, context });
        }
    }

    fn repeat(&mut self, Located { place, .. }: Located, op: StringOp, rounds: &Rounds, context: &mut Context<'_>) {
        let operands = [op.reads_source.then_some(rounds.source), op.destination.map(|_| rounds.destination)];
        let operands: Vec<_> = operands.into_iter().flatten().map(|first| Address(first.0)).collect();
        let (extent, kind) =
            ((rounds.count, op.size, rounds.stride), (op.while_zero.is_some(), rounds.ran_out || rounds.stopped));
        self.core.run_string(
            &self.variable,
            extent,
            &operands,
            kind,
            &mut AtOnce { columns: &self.columns, place, context },
        );
    }

    fn vector(&mut self, Located { place, .. }: Located, op: VectorOp, lanes: Lanes, context: &mut Context<'_>) {
        let lanes = lanes.addresses(op).map(|lane| Span::new(Address(lane.0), op.access.size.max(1)));
        let ledger = &mut AtOnce { columns: &self.columns, place, context };
        self.core.run_lanes(&self.variable, lanes, op.access.kind != AccessKind::Read, ledger);
    }

    fn write(&mut self, _: Partition, _: &mut Catalog, profile: &mut Profile) {
        profile.header.descriptions.push((CYCLE_MODEL.into(), cycles::VERSION.into()));
    }
}

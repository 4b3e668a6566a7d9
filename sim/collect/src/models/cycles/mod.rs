//! Takes the records through the core of the crate `cycles`, for `--cycle-sim`.

mod plans;

use super::charges::Charges;
use super::cycle_charges::CostedRecord;
use super::model::{Batch, Context, Located, Model, Needs};
use crate::code::{Catalog, Kind, Setup, StreamError, Traces, Variable, exit_of, kind_of, words_of};
use crate::columns::{ColumnSet, Columns, described};
use crate::simd::{prefetch, with_simd};
use cachemodel::Address;
use callgraph::caveat::CYCLE_MODEL;
use callgraph::profile::{Event, Profile};
use callgraph::{Partition, Place};
use cycles::{Cause, Core, Instruction, Ledger, Origin, StringRounds};
use events::{AccessKind, GuestAddr, Lanes, Rounds, StringOp, ThreadNumber, VectorOp};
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
    variable: Option<Instruction>,
    /// All its rounds. They run at once, since a timeline must not change their cost by dividing them.
    rounds: Option<Rounds>,
    /// The indirect branch that a thread last ran, while its target is unknown.
    undecided: FxHashMap<ThreadNumber, (Address, Place)>,
}

impl Cycles {
    fn new(columns: [ColumnSet; 5], core: Box<Core>) -> Self {
        Self { columns, core, plans: Plans::default(), variable: None, rounds: None, undecided: FxHashMap::default() }
    }

    /// Hands the records to the core.
    #[inline(always)]
    fn add(&mut self, batch: &Batch<'_>, out: &mut Charges, thread: ThreadNumber) -> Result<usize, StreamError> {
        let (traces, units, mut at): (&Traces, _, _) = (batch.traces, batch.units, batch.range.start);
        let mut undecided = None;
        while let Some(&tag) = units[..batch.range.end].get(at) {
            let end = at + 2 + 2 * words_of(tag);
            let Some(plan) = self.plans.get(tag).filter(|_| end <= units.len()) else {
                let record = traces.record(units, at)?;
                if kind_of(tag) == Kind::Variable {
                    self.variable = Some(self.plans.variable(traces, tag));
                    if let Variable::Repeat(op) = traces.variable(record.exit()) {
                        self.rounds = Some(record.rounds(op)?);
                    }
                    break;
                }
                self.plans.make(traces, tag, &mut out.sites);
                continue;
            };
            let (paths, path, offset) = (&self.plans.paths, &plan.path, (at - batch.range.start) as u16);
            let (exit, first_site, operations) = (exit_of(tag) as u32, plan.first_site, path.operations());
            out.cycles.records.push(CostedRecord { exit, first_site, operations, offset });
            for wanted in paths.wanted_soon(path) {
                prefetch(wanted);
            }
            let mut target = None;
            if path.ends_indirectly {
                let next = units[..batch.known].get(end).and_then(|&next| traces.start_of(next));
                target = next.map(|next| Address(next.address.0));
                if target.is_none() {
                    undecided = Some(tag);
                }
            }
            self.core.add(paths, path, offset / 2 + 1, target);
            at = end;
        }
        if let Some((tag, plan)) = undecided.and_then(|tag| Some((tag, self.plans.get(tag)?))) {
            let (branch, index) = self.plans.paths.last_instruction(plan.path);
            self.undecided.insert(thread, (branch, traces.path(exit_of(tag)).place(index.into())));
        }
        Ok(at)
    }
}

/// Charges the running function for one instruction.
struct AtOnce<'a, 'c> {
    columns: &'a [ColumnSet; 5],
    place: Place,
    context: &'a mut Context<'c>,
}

impl Ledger for AtOnce<'_, '_> {
    fn charge(&mut self, _: Origin, cause: Cause, cycles: u64) {
        self.context.costs.charge(self.place, self.columns[cause as usize], cycles);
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
        let level = fearless_simd::Level::new();
        let end = with_simd!(level, self.add(batch, out, context.thread()));
        let paths = &self.plans.paths;
        with_simd!(level, self.core.pass_data(paths, batch.units[batch.range.start..].as_chunks().0));
        with_simd!(level, self.core.pass_code(paths));
        with_simd!(level, self.core.run(paths, &mut out.cycles.costs, &mut out.cycles.stalls));
        end
    }

    fn resume(&mut self, address: GuestAddr, context: &mut Context<'_>) {
        if let Some((branch, place)) = self.undecided.remove(&context.thread()) {
            self.core.run_target(branch, Address(address.0), &mut AtOnce { columns: &self.columns, place, context });
        }
    }

    fn repeat(&mut self, Located { place, .. }: Located, op: StringOp, _: &Rounds, context: &mut Context<'_>) {
        let (Some(instruction), Some(rounds)) = (&self.variable, self.rounds.take()) else { return };
        let operands = [op.reads_source.then_some(rounds.source), op.destination.map(|_| rounds.destination)];
        let (operands, count, stride) =
            (operands.map(|it| it.map(|first| Address(first.0))), rounds.count, rounds.stride);
        let (compares, ends) = (op.while_zero.is_some(), rounds.ran_out || rounds.stopped);
        let rounds = StringRounds { operands, count, size: op.size, stride, compares, ends };
        self.core.run_string(instruction, rounds, &mut AtOnce { columns: &self.columns, place, context });
    }

    fn vector(&mut self, Located { place, .. }: Located, op: VectorOp, lanes: Lanes, context: &mut Context<'_>) {
        if let Some(instruction) = &self.variable {
            let (lanes, stores) = (lanes.addresses(op).map(|lane| Address(lane.0)), op.access.kind != AccessKind::Read);
            self.core.run_lanes(instruction, lanes, stores, &mut AtOnce { columns: &self.columns, place, context });
        }
    }

    fn write(&mut self, _: Partition, _: &mut Catalog, profile: &mut Profile) {
        profile.header.descriptions.push((CYCLE_MODEL.into(), cycles::VERSION.into()));
    }
}

//! Predicts branches, for `--branch-sim`.

mod plans;

use super::charges::{Charge, Charges};
use super::model::{Batch, Context, Located, Model, Needs};
use crate::code::{Kind, StreamError, kind_of, words_of};
use crate::columns::{ColumnSet, Columns, plain};
use crate::options::Options;
use cachemodel::{Address, ConditionalPredictor, IndirectPredictor};
use callgraph::Place;
use callgraph::profile::Event;
use events::{GuestAddr, Rounds, StringOp, ThreadNumber};
use plans::{Outcome, Plans};
use rustc_hash::FxHashMap;

/// Rounds of a string instruction after which the history and counters no longer change.
const ROUNDS_TO_SETTLE: u64 = 16;

pub fn events(options: &Options) -> Vec<Event> {
    if options.branch_sim { plain(["Bc", "Bcm", "Bi", "Bim"]).into() } else { Vec::new() }
}

pub fn create(options: &Options, columns: &Columns) -> Option<Box<dyn Model>> {
    let [conditional, conditional_missed, indirect_missed] = columns.find(["Bc", "Bcm", "Bim"]);
    let columns = BranchColumns { conditional, conditional_missed, indirect_missed };
    options.branch_sim.then(|| Box::new(Branches { columns, ..Branches::default() }) as _)
}

#[derive(Clone, Copy, Debug, Default)]
struct BranchColumns {
    conditional: ColumnSet,
    conditional_missed: ColumnSet,
    indirect_missed: ColumnSet,
}

#[derive(Debug, Default)]
struct Branches {
    columns: BranchColumns,
    conditional: ConditionalPredictor,
    indirect: IndirectPredictor,
    plans: Plans,
    /// The indirect branch that a thread last ran, while its target is unknown.
    undecided: FxHashMap<ThreadNumber, (GuestAddr, Place)>,
}

impl Model for Branches {
    fn needs(&self) -> Needs {
        Needs { records: true, ..Needs::default() }
    }

    fn fork(&self) -> Box<dyn Model> {
        let (conditional, indirect) = (self.conditional.clone(), self.indirect.clone());
        Box::new(Self { columns: self.columns, conditional, indirect, ..Self::default() })
    }

    fn exec(&mut self) {
        *self = Self { columns: self.columns, ..Self::default() };
    }

    fn restart(&mut self) {
        self.plans = Plans::default();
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
        let Batch { traces, units, ref range, known, .. } = *batch;
        let (mut at, header) = (range.start, traces.layout().header_units());
        while at < range.end && kind_of(units[at]) != Kind::Variable {
            let (tag, offset) = (units[at], at - range.start);
            let plan = match self.plans.get(tag) {
                Some(plan) => plan,
                None => self.plans.make(traces, traces.record(units, at)?.tag, &mut out.sites),
            };
            for &Outcome { address, site, taken } in self.plans.outcomes(plan) {
                if self.conditional.mispredicts(address, taken) {
                    out.push(Charge::new(self.columns.conditional_missed, site, offset));
                }
            }
            at += header + 2 * words_of(tag);
            if let Some((site, address)) = plan.indirect {
                if at >= known {
                    self.undecided.insert(context.thread(), (address, out.sites.place(site, traces)));
                } else if let Some(next) = traces.start_of(units[at])
                    && self.indirect.mispredicts(Address(address.0), Address(next.address.0))
                {
                    out.push(Charge::new(self.columns.indirect_missed, site, offset));
                }
            }
        }
        Ok(at)
    }

    fn resume(&mut self, address: GuestAddr, context: &mut Context<'_>) {
        if let Some((branch, place)) = self.undecided.remove(&context.thread())
            && self.indirect.mispredicts(Address(branch.0), Address(address.0))
        {
            context.costs.charge(place, self.columns.indirect_missed, 1);
        }
    }

    /// Predicts the tests within the instruction.
    fn repeat(&mut self, instruction: Located, op: StringOp, rounds: &Rounds, context: &mut Context<'_>) {
        let compares = op.while_zero.is_some();
        // One that compares tests its count, which is taken at zero, and then the flag, which is taken to go on.
        let (going_on, ending): (&[bool], &[bool]) = match (compares, rounds.stopped) {
            (true, true) => (&[false, true], &[false, false]),
            (true, false) => (&[false, true], &[true]),
            (false, _) => (&[true], &[false]),
        };
        let ending = if rounds.stopped || rounds.ran_out { ending } else { &[] };
        let (full_rounds, address) = (rounds.count - u64::from(rounds.stopped), Address(instruction.address.0));
        let simulated = (0..full_rounds.min(ROUNDS_TO_SETTLE)).flat_map(|_| going_on).chain(ending);
        let missed = simulated.filter(|&&taken| self.conditional.mispredicts(address, taken)).count();
        let tests = full_rounds * going_on.len() as u64 + ending.len() as u64;
        context.costs.charge(instruction.place, self.columns.conditional, tests);
        context.costs.charge(instruction.place, self.columns.conditional_missed, missed as u64);
    }
}

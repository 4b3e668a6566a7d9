//! Runs the branch predictors over records.

use crate::charges::{Charge, Charges};
use crate::columns::Columns;
use crate::traces::{Kind, Path, StreamError, Traces, exit_of, kind_of, words_of};
use cachemodel::{Address, ConditionalPredictor, IndirectPredictor};
use events::{GuestAddr, Rounds, StringOp};

/// Rounds of a string instruction after which the history and counters no longer change.
const ROUNDS_TO_SETTLE: u64 = 16;

/// A conditional branch on the path to an exit.
#[derive(Clone, Copy, Debug)]
struct Outcome {
    address: Address,
    instruction: u16,
    taken: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Plan {
    /// The tag that it was made for, or 0.
    tag: u32,
    first: u32,
    outcomes: u16,
    /// Its last instruction and that one's address, if it is an indirect branch.
    indirect: Option<(u16, GuestAddr)>,
}

#[derive(Debug, Default)]
pub struct Branches {
    conditional: ConditionalPredictor,
    indirect: IndirectPredictor,
    plans: Vec<Plan>,
    outcomes: Vec<Outcome>,
}

/// How far a pass got.
#[derive(Clone, Copy, Debug)]
pub struct Predicted {
    /// The unit after the last record.
    pub end: usize,
    /// The exit of that record, if it is an indirect branch whose target has not arrived yet.
    pub undecided: Option<usize>,
}

impl Branches {
    /// The same predictors, for other traces.
    pub fn without_plans(&self) -> Self {
        Self { conditional: self.conditional.clone(), indirect: self.indirect.clone(), ..Self::default() }
    }

    /// Predicts the records that begin in `batch`, up to the first of [`Kind::Variable`]. Those that begin before
    /// `known` tell the targets of indirect branches.
    pub fn predict(
        &mut self,
        (traces, columns): (&Traces, &Columns),
        units: &[u32],
        batch: std::ops::Range<usize>,
        known: usize,
        charges: &mut Charges,
    ) -> Result<Predicted, StreamError> {
        let (mut at, mut undecided) = (batch.start, None);
        let header = traces.layout().header_units();
        while at < batch.end && kind_of(units[at]) != Kind::Variable {
            let (tag, unit, exit) = (units[at], at as u32, exit_of(units[at]) as u32);
            let plan = match self.plans.get(exit_of(tag)) {
                Some(&plan) if plan.tag == tag && tag != 0 => plan,
                _ => self.plan(traces, traces.record(units, at)?.tag),
            };
            for &Outcome { address, instruction, taken } in
                &self.outcomes[plan.first as usize..][..plan.outcomes.into()]
            {
                if self.conditional.mispredicts(address, taken) {
                    charges.push(Charge { unit, exit, instruction, columns: columns.conditional[1], data: None });
                }
            }
            at += header + 2 * words_of(tag);
            if let Some((instruction, address)) = plan.indirect {
                if at >= known {
                    undecided = Some(exit_of(tag));
                } else if let Some(next) = traces.start_of(units[at])
                    && self.mispredicts_target(address, next.address)
                {
                    charges.push(Charge { unit, exit, instruction, columns: columns.indirect[1], data: None });
                }
            }
        }
        Ok(Predicted { end: at, undecided })
    }

    #[cold]
    fn plan(&mut self, traces: &Traces, tag: u32) -> Plan {
        let path: Path = traces.path(exit_of(tag));
        let first = self.outcomes.len();
        self.outcomes.extend((0..path.steps.len()).filter(|&index| path.steps[index].is_conditional()).map(|index| {
            Outcome { address: Address(path.address(index).0), instruction: index as u16, taken: path.is_taken(index) }
        }));
        let outcomes = (self.outcomes.len() - first) as u16;
        let indirect = path.steps[path.last()].is_indirect().then(|| (path.last() as u16, path.address(path.last())));
        let plan = Plan { tag, first: first as u32, outcomes, indirect };
        self.plans.resize(traces.exit_count(), Plan::default());
        self.plans[exit_of(tag)] = plan;
        plan
    }

    pub fn mispredicts_target(&mut self, branch: GuestAddr, target: GuestAddr) -> bool {
        self.indirect.mispredicts(Address(branch.0), Address(target.0))
    }

    /// Predicts the tests within a repeated string instruction. Returns how many there were, and how many were
    /// mispredicted.
    pub fn repeat(&mut self, address: GuestAddr, op: StringOp, rounds: &Rounds) -> [u64; 2] {
        let compares = op.while_zero.is_some();
        // One that compares tests its count, which is taken at zero, and then the flag, which is taken to go on.
        let (going_on, ending): (&[bool], &[bool]) = match (compares, rounds.stopped) {
            (true, true) => (&[false, true], &[false, false]),
            (true, false) => (&[false, true], &[true]),
            (false, _) => (&[true], &[false]),
        };
        let ending = if rounds.stopped || rounds.ran_out { ending } else { &[] };
        let full_rounds = rounds.count - u64::from(rounds.stopped);
        let simulated = (0..full_rounds.min(ROUNDS_TO_SETTLE)).flat_map(|_| going_on).chain(ending);
        let missed = simulated.filter(|&&taken| self.conditional.mispredicts(Address(address.0), taken)).count();
        [full_rounds * going_on.len() as u64 + ending.len() as u64, missed as u64]
    }
}

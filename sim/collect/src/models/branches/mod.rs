//! Predicts branches, for `--branch-sim`.

mod plans;
mod window;

use super::charges::{Charge, Charges};
use super::model::{Batch, Context, Located, Model, Needs};
use crate::code::{Kind, Setup, StreamError, kind_of, words_of};
use crate::columns::{ColumnSet, Columns, plain};
use crate::simd::with_simd;
use cachemodel::{Address, ConditionalPredictor, IndirectPredictor};
use callgraph::Place;
use callgraph::profile::Event;
use events::{GuestAddr, Rounds, StringOp, ThreadNumber};
use plans::Plans;
use rustc_hash::FxHashMap;
use std::hint::select_unpredictable;
use window::{ROOM, Window};

/// Rounds of a string instruction after which the history and counters no longer change.
const ROUNDS_TO_SETTLE: u64 = 16;

pub fn events(Setup { options, .. }: &Setup) -> Vec<Event> {
    if options.branch_sim { plain(["Bc", "Bcm", "Bi", "Bim"]).into() } else { Vec::new() }
}

pub fn create(Setup { options, .. }: &Setup, columns: &Columns) -> Option<Box<dyn Model>> {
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
    /// Made for the first batch.
    window: Option<Box<Window>>,
    /// The indirect branch that a thread last ran, while its target is unknown.
    undecided: FxHashMap<ThreadNumber, (Address, Place)>,
}

impl Branches {
    /// Lists the mispredictions of a window, in the order of its records.
    #[inline(always)]
    fn predict(&mut self, window: &Window, batch: &Batch<'_>, out: &mut Charges, context: &Context<'_>) {
        let (units, plans) = (&batch.units[batch.range.start..batch.known], &self.plans);
        let (header, mut missed) = (batch.traces.layout().header_units(), [0; ROOM]);
        let count = self.conditional.run(&window.outcomes[..window.conditionals], &mut missed);
        let (conditional, indirect) = missed.split_at_mut(count);
        let mut indirects = 0;
        for &offset in &window.indirect_offsets[..window.indirects] {
            let tag = units[usize::from(offset)];
            let plan = plans.of(tag);
            let Some(&next) = units.get(usize::from(offset) + header + 2 * words_of(tag)) else {
                let place = out.sites.place(plan.site(plan.conditionals), batch.traces);
                self.undecided.insert(context.thread(), (plan.indirect_address(), place));
                break;
            };
            let Some(target) = plans.start(next, batch.traces) else { continue };
            indirect[indirects] = offset;
            indirects += usize::from(self.indirect.mispredicts(plan.indirect_address(), Address(target.0)));
        }

        let (mut conditional, mut indirect) = (&*conditional, &indirect[..indirects]);
        let columns = [self.columns.conditional_missed, self.columns.indirect_missed];
        for charge in out.room(count + indirects) {
            let index = conditional.first().map_or(0, |&index| usize::from(index));
            let offsets = [conditional.first().map(|_| &window.offsets[index]), indirect.first()];
            let [first, second] = offsets.map(|offset| offset.copied().unwrap_or(u16::MAX));
            let (offset, is_indirect) = (usize::from(first.min(second)), second < first);
            let plan = plans.of(units[offset]);
            let site = plan.site(select_unpredictable(is_indirect, plan.conditionals, window.ordinals[index]));
            batch.prefetchers.sites.prefetch(site.0 as usize);
            *charge = Charge::new(columns[usize::from(is_indirect)], site, offset);
            (conditional, indirect) =
                (&conditional[usize::from(!is_indirect)..], &indirect[usize::from(is_indirect)..]);
        }
        out.filled(count + indirects);
    }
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
        let (mut window, simd) = (self.window.take().unwrap_or_else(Window::new), fearless_simd::Level::new());
        let (units, mut offset) = (&batch.units[batch.range.clone()], 0);
        while units.get(offset).is_some_and(|&tag| kind_of(tag) != Kind::Variable) {
            offset = with_simd!(simd, window.fill(batch, offset, &mut self.plans, &mut out.sites))?;
            with_simd!(simd, self.predict(&window, batch, out, context));
        }
        self.window = Some(window);
        Ok(batch.range.start + offset)
    }

    fn resume(&mut self, address: GuestAddr, context: &mut Context<'_>) {
        if let Some((branch, place)) = self.undecided.remove(&context.thread())
            && self.indirect.mispredicts(branch, Address(address.0))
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

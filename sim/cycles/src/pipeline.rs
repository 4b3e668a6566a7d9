//! When each operation enters, has its result, and retires.

use crate::ledger::Cost;
use crate::op::{Op, VALUES, Value};
use crate::parameters::WINDOW;
use crate::time::{Slots, later};

#[derive(Clone, Debug)]
pub struct Pipeline {
    /// When the newest operation entered, and when it retired.
    pub entered: Slots,
    pub retired: Slots,
    /// When each [`Value`] is ready.
    pub values: [Slots; VALUES],
    /// When the latest operations retire, as a ring, and the oldest of them.
    window: [Slots; WINDOW],
    oldest: usize,
    cost: Cost,
}

impl Default for Pipeline {
    fn default() -> Self {
        Self { entered: 0, retired: 0, values: [0; VALUES], window: [0; WINDOW], oldest: 0, cost: Cost::default() }
    }
}

impl Pipeline {
    /// Runs operations that have no incident between them, and gives each its cost.
    #[inline(always)]
    pub fn run(&mut self, mut ops: &[Op], mut costs: &mut [Cost]) {
        let Self { mut entered, mut retired, mut cost, .. } = *self;
        loop {
            let (window, values) = (&mut self.window[self.oldest..], &mut self.values);
            let count = window.len().min(ops.len());
            for ((op, out), oldest) in ops.iter().zip(&mut *costs).zip(window) {
                let micro_ops = Slots::from(op.micro_ops);
                entered = later(entered + micro_ops, *oldest);
                let done = ready(values, op, entered) + Slots::from(op.latency);
                finish(values, op, done);
                let issued = retired + micro_ops;
                retired = later(issued, done);
                cost = cost.then(micro_ops, retired - issued);
                (*oldest, *out) = (retired, cost);
            }
            self.oldest += count;
            if self.oldest < WINDOW {
                break;
            }
            (self.oldest, cost, ops, costs) = (0, cost.drifted(), &ops[count..], &mut costs[count..]);
        }
        (self.entered, self.retired, self.cost) = (entered, retired, cost);
    }

    /// When an operation enters if it is the next.
    #[inline(always)]
    pub fn entry(&self, op: &Op) -> Slots {
        (self.entered + Slots::from(op.micro_ops)).max(self.window[self.oldest])
    }

    /// When all its inputs are ready.
    #[inline(always)]
    pub fn ready(&self, op: &Op) -> Slots {
        ready(&self.values, op, 0)
    }

    /// When the registers of an address are ready.
    #[inline(always)]
    pub fn has_address(&self, [base, index]: [Value; 2]) -> Slots {
        self.values[usize::from(base)].max(self.values[usize::from(index)])
    }

    pub fn finish(&mut self, op: &Op, done: Slots) {
        finish(&mut self.values, op, done);
    }
}

#[inline(always)]
fn ready(values: &[Slots; VALUES], op: &Op, entered: Slots) -> Slots {
    let third = later(values[usize::from(op.third_input) % VALUES], entered);
    later(later(third, values[usize::from(op.second_input)]), values[usize::from(op.first_input)])
}

#[inline(always)]
fn finish(values: &mut [Slots; VALUES], op: &Op, done: Slots) {
    values[usize::from(op.first_output)] = done;
    values[usize::from(op.second_output)] = done;
}

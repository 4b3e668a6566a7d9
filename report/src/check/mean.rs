//! The profile of one iteration, from that of several.

use callgraph::memory::HeapFigures;
use callgraph::profile::{Costs, Profile};

/// Divides a series of costs, and carries each remainder on to the next, so that their sum is divided exactly.
struct Divider {
    /// For each event. A peak does not grow with the iterations.
    divisors: Vec<u64>,
    remainders: Vec<u64>,
}

impl Divider {
    fn divide(&mut self, costs: &mut Costs) {
        for ((cost, remainder), divisor) in costs.iter_mut().zip(&mut self.remainders).zip(&self.divisors) {
            (*cost, *remainder) = ((*cost + *remainder) / divisor, (*cost + *remainder) % divisor);
        }
    }
}

/// Divides every cost and count of `profile` by `iterations`.
pub fn divide(profile: &mut Profile, iterations: u64) {
    let divisors: Vec<_> =
        profile.events.iter().map(|it| if it.name == "PeakBytes" { 1 } else { iterations }).collect();
    let divider = || Divider { divisors: divisors.clone(), remainders: vec![0; divisors.len()] };
    let (mut lines, mut stacks, mut data) = (divider(), divider(), divider());
    for function in &mut profile.functions {
        function.lines.iter_mut().for_each(|line| lines.divide(&mut line.costs));
        for call in &mut function.calls {
            divider().divide(&mut call.costs);
            call.count /= iterations;
        }
        for jump in &mut function.jumps {
            (jump.taken, jump.executed) = (jump.taken / iterations, jump.executed.map(|count| count / iterations));
        }
    }
    profile.stacks.iter_mut().for_each(|stack| stacks.divide(&mut stack.costs));
    profile.data.iter_mut().for_each(|piece| data.divide(&mut piece.costs));
    profile.timeline = None;
    let extras = profile.extras_mut();
    for HeapFigures { total, at_end, short_lived, grown, .. } in extras.heap.stacks.iter_mut().map(|it| &mut it.figures)
    {
        for amount in [total, at_end, short_lived, grown] {
            (amount.bytes, amount.blocks) = (amount.bytes / iterations, amount.blocks / iterations);
        }
    }
    for it in &mut extras.shared {
        (it.false_shares, it.true_shares) = (it.false_shares / iterations, it.true_shares / iterations);
    }
}

//! The profile of one iteration, from that of several.

use callgraph::profile::{Costs, Profile};

/// Divides a series of costs, and carries each remainder on to the next, so that their sum is divided exactly.
struct Divider {
    divisor: u64,
    remainders: Vec<u64>,
}

impl Divider {
    fn divide(&mut self, costs: &mut Costs) {
        for (cost, remainder) in costs.iter_mut().zip(&mut self.remainders) {
            (*cost, *remainder) = ((*cost + *remainder) / self.divisor, (*cost + *remainder) % self.divisor);
        }
    }
}

/// Divides every cost and count of `profile` by `iterations`.
pub fn divide(profile: &mut Profile, iterations: u64) {
    let events = profile.events.len();
    let divider = || Divider { divisor: iterations, remainders: vec![0; events] };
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
}

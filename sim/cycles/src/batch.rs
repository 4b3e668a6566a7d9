//! The operations and incidents that the passes hand to each other.

use crate::back_end::{Account, BackEnd};
use crate::incident::{CodeIncident, DataIncident, Incident};
use crate::ledger::{Cost, Ledger, Origin};
use crate::op::Op;
use crate::path::{COPIED, MOST_OPS, Path, Paths, Steps};
use cachemodel::Address;

/// One run of a path.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub steps: Steps,
    /// Of the indirect branch with which it ends, or 0.
    pub target: Address,
    /// Where in the batch its operations begin, and its addresses.
    pub first_op: u32,
    pub first_word: u16,
    index: u16,
}

impl Run {
    /// `op` and `instruction` are indices in the path.
    #[inline(always)]
    pub fn incident<K>(&self, op: u16, instruction: u16, kind: K) -> Incident<K> {
        Incident { op: self.first_op + u32::from(op), origin: Origin { path: self.index, instruction }, kind }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub runs: Vec<Run>,
    /// Only the first `length` count. The rest is room.
    pub ops: Vec<Op>,
    length: usize,
    pub code: Vec<Incident<CodeIncident>>,
    pub data: Vec<Incident<DataIncident>>,
}

impl Batch {
    #[inline(always)]
    pub fn push(&mut self, paths: &Paths, path: &Path, first_word: u16, target: Address) {
        let (first_op, index) = (self.length as u32, self.runs.len() as u16);
        self.runs.push(Run { steps: path.steps, target, first_op, first_word, index });
        if self.ops.len() < self.length + MOST_OPS {
            self.ops.resize(2 * (self.length + MOST_OPS), Op::IDLE);
        }
        let (source, target) = (&paths.ops[path.first_op as usize..], &mut self.ops[self.length..]);
        // A constant length spares most paths a loop whose end the host cannot predict.
        let chunks = source.as_chunks::<COPIED>().0.iter().zip(target.as_chunks_mut().0);
        let mut left = usize::from(path.ops);
        for (source, target) in chunks {
            *target = *source;
            left = left.saturating_sub(COPIED);
            if left == 0 {
                break;
            }
        }
        self.length += usize::from(path.ops);
    }

    /// Runs and forgets all of it. `costs` gets one for each operation, and then at least a chunk of spare ones.
    #[inline(always)]
    pub fn run(&mut self, back_end: &mut BackEnd, paths: &Paths, costs: &mut Vec<Cost>, ledger: &mut impl Ledger) {
        let length = std::mem::take(&mut self.length);
        costs.resize(costs.len().max(length + Cost::CHUNK), Cost::default());
        let (mut code, mut data, mut done) = (&self.code[..], &self.data[..], 0);
        loop {
            let next_code = code.first().map_or(usize::MAX, |incident| incident.op as usize);
            let next_data = data.first().map_or(usize::MAX, |incident| incident.op as usize);
            let end = next_code.min(next_data).min(length);
            back_end.pipeline.run(&self.ops[done..end], &mut costs[done..end]);
            done = end;
            if next_code == end
                && let Some(incident) = code.split_off_first()
            {
                back_end.meet(incident.kind, &self.ops[end], &paths.slow, &mut Account(incident.origin, ledger));
            } else if let Some(incident) = data.split_off_first() {
                back_end.meet_data(incident.kind, &mut self.ops[end], &mut Account(incident.origin, ledger));
            } else {
                break;
            }
        }
        self.runs.clear();
        self.code.clear();
        self.data.clear();
    }
}

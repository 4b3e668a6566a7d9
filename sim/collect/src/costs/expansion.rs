//! Works out the cost of each instruction from the counts of the exits behind it.

use super::exits::ExitCount;
use super::fixed::FixedColumns;
use super::jumps::Jumps;
use super::table::CostRows;
use crate::code::Traces;

pub struct Expansion<'a> {
    traces: &'a Traces,
    fixed: &'a FixedColumns,
    /// If they are wanted.
    jumps: Option<&'a mut Jumps>,
    /// How often the current trace was left after each instruction. All zero between traces.
    left: Vec<u64>,
}

impl<'a> Expansion<'a> {
    pub fn new(traces: &'a Traces, fixed: &'a FixedColumns, jumps: Option<&'a mut Jumps>) -> Self {
        Self { traces, fixed, jumps, left: vec![0; traces.longest() as usize] }
    }

    /// Adds the fixed costs of each instruction that collected counts stand for, and their jumps. It is quickest if
    /// the counts of each payer are in the order of their exits.
    pub fn add(&mut self, counts: &[ExitCount], rows: &mut impl CostRows) {
        let (traces, fixed) = (self.traces, self.fixed);
        let exit = |taken: &ExitCount| traces.exit(taken.key.exit as usize);
        for same in counts.chunk_by(|a, b| a.key.payer == b.key.payer && exit(a).trace == exit(b).trace) {
            let (payer, mut longest, mut running) = (same[0].key.payer, &same[0], 0);
            for taken in same {
                self.left[usize::from(exit(taken).retired) - 1] += taken.count;
                running += taken.count;
                longest = std::cmp::max_by_key(longest, taken, |it| exit(it).retired);
            }
            let executions =
                traces.path(longest.key.exit as usize).placed().zip(&mut self.left).map(|((place, it), left)| {
                    let times = running;
                    running -= std::mem::take(left);
                    (place, (it, times))
                });
            rows.add_all(payer, executions, |row, (instruction, times)| fixed.add_instruction(row, instruction, times));
            if let Some(jumps) = &mut self.jumps {
                for (path, count) in same.iter().map(|taken| (traces.path(taken.key.exit as usize), taken.count)) {
                    (0..path.instructions.len()).for_each(|index| jumps.add_instruction(payer, &path, index, count));
                }
            }
        }
    }
}

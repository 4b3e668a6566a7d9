//! The counts of `--collect-jumps`.

use crate::code::Path;
use callgraph::{Payer, Place};
use rustc_hash::FxHashMap;

/// A jump that was taken.
#[derive(Clone, Copy, Debug)]
pub struct Jump {
    pub payer: Payer,
    pub site: Place,
    pub target: Place,
    pub taken: u64,
    pub executed: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Jumps {
    taken: FxHashMap<(Payer, Place, Place), u64>,
    /// Of conditional jumps.
    executed: FxHashMap<(Payer, Place), u64>,
}

impl Jumps {
    /// Counts one instruction of a path, if it is a direct jump.
    pub fn add_instruction(&mut self, payer: Payer, path: &Path, index: usize, times: u64) {
        if path.instructions[index].is_conditional() {
            self.add_executed(payer, path.place(index), times);
        }
        if let Some(target) = path.jump_target(index) {
            self.add_taken(payer, path.place(index), target, times);
        }
    }

    pub fn add_executed(&mut self, payer: Payer, site: Place, times: u64) {
        *self.executed.entry((payer, site)).or_default() += times;
    }

    pub fn add_taken(&mut self, payer: Payer, site: Place, target: Place, times: u64) {
        *self.taken.entry((payer, site, target)).or_default() += times;
    }

    /// Takes the jumps of the chosen payers.
    pub fn drain(&mut self, chosen: impl Fn(Payer) -> bool) -> Vec<Jump> {
        let taken = self.taken.extract_if(|&(payer, ..), _| chosen(payer));
        let executed = |payer, site| self.executed.get(&(payer, site)).copied();
        let jump =
            |((payer, site, target), taken)| Jump { payer, site, target, taken, executed: executed(payer, site) };
        let mut jumps: Vec<_> = taken.map(jump).collect();
        jumps.sort_unstable_by_key(|jump| (jump.payer, jump.site, jump.target));
        self.executed.retain(|&(payer, _), _| !chosen(payer));
        jumps
    }
}

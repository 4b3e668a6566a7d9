//! Notices when the cost of a measured function is not what its reader would take it for.
//!
//! A *measured* function is one that `--collect-in` or `--collect-during` names.

use callgraph::caveat::Caveats;

/// What happened around the measured functions of a run.
#[derive(Debug, Default)]
pub struct Coverage {
    /// Their open activations.
    open: u32,
    has_run: bool,
    /// Clock reads since the last activation ended. They count once another begins, as in a harness's loop.
    reads_between: u64,
    pub caveats: Caveats,
}

impl Coverage {
    pub fn enter(&mut self) {
        (self.open, self.has_run) = (self.open + 1, true);
        self.caveats.clock_reads += std::mem::take(&mut self.reads_between);
    }

    pub fn leave(&mut self) {
        self.open -= 1;
    }

    pub fn clock_read(&mut self) {
        if self.open > 0 {
            self.caveats.clock_reads += 1;
        } else if self.has_run {
            self.reads_between += 1;
        }
    }

    /// Takes instructions that ran uncollected, for want of a measured function on their own stack.
    pub fn missed(&mut self, instructions: u64) {
        if self.open > 0 {
            self.caveats.left_out += instructions;
        }
    }
}

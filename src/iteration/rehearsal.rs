//! Learns from a cold iteration which clock reads enclose the timed code, and finds them again in the next.

use super::{Signature, not_found};
use report::check::Finding;

/// One of the clock reads of an iteration: the stack that makes it, and how often that stack has read before.
#[derive(Clone, Copy, Debug)]
struct Mark {
    signature: Signature,
    earlier: usize,
}

impl Mark {
    fn new(reads: &[Signature], index: usize) -> Self {
        Self { signature: reads[index], earlier: reads[..index].iter().filter(|&&read| read == reads[index]).count() }
    }

    /// Takes a read of the warm iteration, and tells whether it is the marked one.
    fn is_reached(&mut self, read: Signature) -> bool {
        read == self.signature && self.earlier.checked_sub(1).map(|left| self.earlier = left).is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Progress {
    Before,
    Timed,
    After,
}

/// The warm iteration.
#[derive(Debug)]
pub struct Replay {
    start: Mark,
    end: Mark,
    progress: Progress,
}

impl Replay {
    /// `start` and `end` index the `reads` of the cold iteration.
    pub fn new(reads: &[Signature], start: usize, end: usize) -> Self {
        Self { start: Mark::new(reads, start), end: Mark::new(reads, end), progress: Progress::Before }
    }

    pub fn read(&mut self, signature: Signature) {
        let (starts, ends) = (self.start.is_reached(signature), self.end.is_reached(signature));
        self.progress = match self.progress {
            Progress::Before if starts => Progress::Timed,
            Progress::Timed if ends => Progress::After,
            same => same,
        };
    }

    pub fn is_timed(&self) -> bool {
        self.progress == Progress::Timed
    }

    pub fn is_over(&self) -> bool {
        self.progress == Progress::After
    }

    pub fn finding(&self) -> Finding {
        match self.progress {
            Progress::After => Finding::default(),
            _ => not_found("its second iteration was not timed at the same places as its first, or never ran"),
        }
    }
}

//! libtest's `Bencher::iter` is inlined, so only the pattern of its clock reads gives it away.
//!
//! It times one iteration, reads the clock once more, and then times 50 samples in a loop. A sample has as many
//! iterations as fit in a millisecond. So the first sample starts with the third of three adjacent reads from new
//! places, and the second sample starts when that place reads again. The second is the one that is collected.

use super::{ADJACENT, Measured, Signature, ThreadId, not_found, timing};
use collect::{EventKind, OpenCall, Reaction, Selector, ThreadEvent};
use events::{Failure, Skew};
use report::check::Finding;
use std::collections::HashMap;

const MILLISECOND: i64 = 1_000_000;

#[derive(Clone, Copy, Debug)]
struct Read {
    place: Signature,
    /// The functions on its stack, without the instructions that they have reached.
    functions: Signature,
    executed: u64,
    is_new: bool,
    /// Whether it closely follows the read before it.
    is_adjacent: bool,
}

#[derive(Clone, Copy, Debug, Default)]
enum Phase {
    #[default]
    Searching,
    /// The second sample, until a read from this place.
    Timed(Signature),
    Over,
}

#[derive(Debug, Default)]
pub struct Libtest {
    phase: Phase,
    /// Benchmarks run in the main thread, which is the first to read the clock.
    thread: Option<ThreadId>,
    /// The last two reads, the newest first.
    recent: [Option<Read>; 2],
    /// Each place that has read. For one that may start a sample, the functions of the read that would end it.
    places: HashMap<Signature, Option<Signature>>,
}

impl Libtest {
    fn search(&mut self, stack: &[OpenCall], executed: u64) -> Skew {
        let (place, functions) = (Signature::of(stack), Signature::of(stack.iter().map(|call| &call.function)));
        let [last, before_last] = self.recent;
        let is_adjacent = last.is_some_and(|last| executed - last.executed < ADJACENT);
        let known = self.places.get(&place).copied();
        self.recent = [Some(Read { place, functions, executed, is_new: known.is_none(), is_adjacent }), last];

        if let Some(ending) = known {
            if let Some(end) = last.filter(|last| is_adjacent && last.is_new && Some(last.functions) == ending) {
                self.phase = Phase::Timed(end.place);
            }
            return Skew::default();
        }
        let follows_two = is_adjacent && last.is_some_and(|last| last.is_new && last.is_adjacent);
        self.places.insert(place, before_last.filter(|read| follows_two && read.is_new).map(|read| read.functions));
        // Each new place is a millisecond ahead of the one before, so the first iteration seems to take at least that.
        Skew(self.places.len() as i64 * MILLISECOND)
    }
}

impl Selector for Libtest {
    fn functions(&self) -> Vec<String> {
        Vec::new()
    }

    fn observe(&mut self, event: &ThreadEvent) -> Result<Reaction, Failure> {
        let (was_timed, mut skew) = (matches!(self.phase, Phase::Timed(_)), Skew::default());
        if let EventKind::ClockRead(stack) = &event.kind
            && *self.thread.get_or_insert(event.thread) == event.thread
        {
            match self.phase {
                Phase::Searching => skew = self.search(stack, event.executed),
                Phase::Timed(end) if end != Signature::of(stack) => {}
                Phase::Timed(_) | Phase::Over => {
                    self.phase = Phase::Over;
                    return Err(Measured.into());
                }
            }
        }
        Ok(Reaction { skew, ..timing(was_timed, matches!(self.phase, Phase::Timed(_))) })
    }

    fn descriptions(&self) -> Vec<(String, String)> {
        match self.phase {
            Phase::Over => Finding::default(),
            _ => not_found("libtest timed no sample of it; does it call `Bencher::iter`?"),
        }
        .descriptions()
    }
}

//! divan calls `sync_impl` just before it reads the clock to start a sample, and just after it has read it to end one.
//!
//! Its command line overrides a benchmark's settings, so it takes two samples of one iteration with no skew.

use super::rehearsal::Replay;
use super::{Signature, not_found, timing};
use collect::{EventKind, Reaction, Selector, ThreadEvent};
use events::Failure;

#[derive(Debug, Default)]
pub struct Divan {
    thread: Option<super::ThreadId>,
    /// The calls of `sync_impl` that have returned. A sample is under way after the first and the third.
    calls: u32,
    cold_reads: Vec<Signature>,
    warm: Option<Replay>,
}

impl Selector for Divan {
    fn functions(&self) -> Vec<String> {
        vec!["*divan*::sync_impl".into()]
    }

    fn observe(&mut self, event: &ThreadEvent) -> Result<Reaction, Failure> {
        let was_timed = self.warm.as_ref().is_some_and(Replay::is_timed);
        match (&event.kind, self.calls) {
            _ if self.thread.is_some_and(|thread| thread != event.thread) => {}
            (EventKind::Left(_), calls) => {
                (self.thread, self.calls) = (Some(event.thread), calls + 1);
                if let (1, reads @ [_, .., _]) = (calls, self.cold_reads.as_slice()) {
                    self.warm = Some(Replay::new(reads, 0, reads.len() - 1));
                }
            }
            (EventKind::ClockRead(stack), 1) => self.cold_reads.push(Signature::of(stack)),
            (EventKind::ClockRead(stack), 3) => self.warm.iter_mut().for_each(|warm| warm.read(Signature::of(stack))),
            _ => {}
        }
        Ok(timing(was_timed, self.warm.as_ref().is_some_and(Replay::is_timed)))
    }

    fn descriptions(&self) -> Vec<(String, String)> {
        let finding = match &self.warm {
            _ if self.calls > 4 => not_found("several benchmarks have its name; rename all but one"),
            Some(warm) => warm.finding(),
            None => not_found("divan took no sample of it; does it call one of `Bencher`'s `bench` functions?"),
        };
        finding.descriptions()
    }
}

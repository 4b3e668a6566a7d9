//! Consuming a long stretch of records on two threads.
//!
//! The first level of the caches needs nothing from the call graph, so a second thread runs it ahead, and sends its
//! misses piece by piece. It lives no longer than the call, so nothing else need know of it.

use super::Collector;
use crate::columns::Columns;
use crate::memory::{Findings, Scout, Server};
use crate::traces::{StreamError, Traces};
use events::Failure;
use std::ops::Range;
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::thread;

/// Fewer units are not worth starting a thread.
pub const LONG_STRETCH: usize = 1 << 14;
const PIECE: usize = 1 << 13;
const PIECES_AHEAD: usize = 32;
/// How often to look for the next piece before sleeping, which would cost both threads a good part of a piece.
const POLLS: usize = 200;

/// The unit after some records, and their misses.
type Piece = Result<(usize, Findings), StreamError>;

impl Collector {
    /// Consumes records from the start of `range`, perhaps none. Returns the unit after them.
    pub(super) fn consume_in_pipeline(&mut self, units: &[u32], range: Range<usize>) -> Result<usize, Failure> {
        let options = self.options();
        if options.branch_sim || options.timeline.is_some() || options.dump_every_bb.is_some() {
            return Ok(range.start);
        }
        let (mut memory, traces, shared) = (self.memory.take(), self.traces.clone(), self.shared.clone());
        let (tables, start) = ((&*traces, &shared.columns), range.start);
        let end = memory.as_mut().and_then(|memory| memory.halves()).map_or(Ok(start), |(scout, server)| {
            thread::scope(|scope| {
                let (sender, pieces) = sync_channel(PIECES_AHEAD);
                // If there can be no thread, there are no pieces either.
                let _ = thread::Builder::new().spawn_scoped(scope, || scan(scout, tables, units, range, sender));
                self.follow_scout(pieces, server, units, start)
            })
        });
        self.memory = memory;
        end
    }

    fn follow_scout(
        &mut self,
        pieces: Receiver<Piece>,
        mut server: Server<'_>,
        units: &[u32],
        mut at: usize,
    ) -> Result<usize, Failure> {
        while let Some(piece) = receive(&pieces) {
            let (end, found) = piece?;
            self.charges.clear();
            server.serve(&found, units, &self.shared.columns, &mut self.charges);
            at = self.attribute(units, at..end, end)?;
        }
        Ok(at)
    }
}

fn scan(
    mut scout: Scout<'_>,
    tables: (&Traces, &Columns),
    units: &[u32],
    mut range: Range<usize>,
    out: SyncSender<Piece>,
) {
    let mut expected = 0;
    while !range.is_empty() {
        let mut found = Findings { misses: Vec::with_capacity(expected), ..Findings::default() };
        match scout.scan(tables, units, range.start..range.end.min(range.start + PIECE), &mut found) {
            Ok(end) if end == range.start => return,
            Ok(end) => (range.start, expected) = (end, found.misses.len() * 5 / 4),
            Err(error) => return drop(out.send(Err(error))),
        }
        if out.send(Ok((range.start, found))).is_err() {
            return;
        }
    }
}

fn receive(pieces: &Receiver<Piece>) -> Option<Piece> {
    for _ in 0..POLLS {
        match pieces.try_recv() {
            Err(TryRecvError::Empty) => thread::yield_now(),
            other => return other.ok(),
        }
    }
    pieces.recv().ok()
}

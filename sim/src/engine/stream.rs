//! Reads the records that translated code writes.
//!
//! The stream is a ring of [`Chunk`]s. Busy code moves from one to the next by itself, as far as it has been given
//! room. Otherwise a record runs into the guard page, and the tracer moves the cursor, so that the code never knows.
//!
//! With a sieve, records are read only as far as it has processed their accesses, which is a position in the stream.

use super::sieve::{Leftovers, Sifter};
use crate::error::{Error, Result};
use crate::port::Port;
use events::{Layout, Observer, Rounds};
use std::rc::Rc;
use translate::{CacheAddr, Chunk, SieveWord, Slot};

const BODY: usize = Chunk::BODY;
const LONGEST_RECORD: usize = Chunk::LONGEST_RECORD;
/// Small enough to stay in the first-level cache, and to keep a waiting thread waiting only microseconds.
const SLICE: usize = 16 << 10;
/// How much the observer can use of what follows a slice.
const GLIMPSE: usize = 12;
/// For when a request is expected at any moment.
const SLIVER: usize = 1 << 10;

pub(crate) struct Stream {
    port: Rc<Port>,
    /// How far the cursor is before the next record.
    header: usize,
    reading: Chunk,
    writing: Chunk,
    /// The last chunk that translated code may have entered by itself.
    offered: Chunk,
    /// Whether the thread is wanted at the next guard page.
    is_held: bool,
    /// The offset of the next record to read.
    position: usize,
    /// Records that begin before this offset of the chunk being written are complete. While no thread runs, it is
    /// where the next one goes.
    complete: usize,
    slice: Vec<u32>,
    pub(crate) sifter: Option<Sifter>,
}

impl Stream {
    pub(crate) fn new(port: Rc<Port>) -> Self {
        let (reading, writing, offered, slice, sifter) = Default::default();
        Self { port, header: 4, reading, writing, offered, is_held: false, position: 0, complete: 0, slice, sifter }
    }

    /// Goes on with this layout. A sieve keeps its contents if it is the same. The stream must have been drained.
    pub(crate) fn restart(&mut self, layout: Layout) {
        let kept = self.sifter.take().filter(|sifter| Some(sifter.sieve()) == layout.sieve);
        self.sifter = kept.or_else(|| Some(Sifter::new(self.port.clone(), layout.sieve?)));
        self.sifter.iter().for_each(|sifter| sifter.set(SieveWord::Position, 0));
        self.header = 4 * layout.header_units();
        self.rewind();
    }

    /// Starting over keeps the pages in use few and warm.
    fn rewind(&mut self) {
        (self.reading, self.offered, self.position, self.complete) = Default::default();
        self.sifter.iter_mut().for_each(Sifter::rewind);
        self.enter(Chunk(0));
    }

    /// Tells translated code, which is not running, that it writes to `chunk`.
    fn enter(&mut self, chunk: Chunk) {
        let (port, start) = (&self.port, self.port.arena.address(chunk.offset()));
        port.update(Slot::Origin, ((chunk.position() + self.header) as u64).wrapping_sub(start.0));
        port.update(Slot::Threshold, port.arena.address(chunk.threshold()).0);
        [Slot::Mark, Slot::Published].into_iter().for_each(|slot| port.update(slot, 0));
        (self.writing, self.offered, self.is_held) = (chunk, chunk, false);
        self.offer_room();
        if self.offered == chunk {
            self.port.update(Slot::Room, 0);
        }
    }

    fn offer_room(&mut self) {
        // A chunk can be freed only once the sieve has passed it; see `is_sieve_overdue`.
        let sifted = self.sifter.as_ref().map_or(usize::MAX, |sifter| sifter.written_up_to() / BODY + 1);
        let last = Chunk(sifted.min(self.reading.0 + Chunk::COUNT - 1));
        if last > self.offered {
            self.offered = last;
            self.announce_room();
        }
    }

    /// Has a running thread stop at the next guard page, or lets it pass again.
    pub(crate) fn hold(&mut self, is_held: bool) {
        if std::mem::replace(&mut self.is_held, is_held) != is_held {
            self.announce_room();
        }
    }

    fn announce_room(&self) {
        self.port.update(Slot::Room, if self.is_held { 0 } else { (self.offered.position() + Chunk::TAIL) as u64 });
    }

    /// Has the host fetch the next records.
    pub(crate) fn prefetch(&self) {
        let next = self.reading.offset() + self.position;
        [next, next + 64].into_iter().for_each(|offset| self.port.memory.prefetch(offset));
    }

    /// The cursor for a thread that is about to run.
    pub(crate) fn cursor(&self) -> CacheAddr {
        self.port.arena.address(self.writing.offset() + self.complete - self.header)
    }

    /// The position after all that is known to be complete.
    fn written(&self) -> usize {
        self.writing.position() + self.complete
    }

    /// The offset in `chunk` of the record after `cursor`.
    fn offset(&self, chunk: Chunk, cursor: CacheAddr) -> Option<usize> {
        let offset = (self.port.arena.offset(cursor)? + self.header).checked_sub(chunk.offset());
        offset.filter(|&offset| offset <= Chunk::SIZE + LONGEST_RECORD && offset.is_multiple_of(4))
    }

    /// Learns how far the thread has come, which may be into another chunk.
    pub(crate) fn catch_up(&mut self) {
        let cursor = CacheAddr(self.port.get(Slot::Published));
        let mut later = (self.writing.0 + 1..=self.offered.0).map(Chunk);
        if let Some(chunk) = later.find(|&chunk| self.offset(chunk, cursor).is_some()) {
            (self.writing, self.complete) = (chunk, 0);
        }
        self.pass(cursor);
    }

    /// A stale or wild cursor is ignored.
    fn pass(&mut self, cursor: CacheAddr) {
        self.complete = self.complete.max(self.offset(self.writing, cursor).unwrap_or(0));
    }

    /// A thread that will go on has completed the records before `cursor`.
    pub(crate) fn publish(&mut self, cursor: CacheAddr) {
        self.catch_up();
        self.pass(cursor);
    }

    /// The thread has stopped with this cursor.
    pub(crate) fn end_at(&mut self, cursor: CacheAddr, rest: Leftovers, observer: &mut dyn Observer) -> Result<()> {
        self.catch_up();
        let end = self.offset(self.writing, cursor).filter(|&end| end >= self.complete);
        self.complete = end.ok_or(Error::Overwritten("the cursor"))?;
        self.sift(rest, observer)?;
        if self.complete >= BODY { self.roll(observer).map(drop) } else { Ok(()) }
    }

    /// If there is a sieve, takes the last accesses of the complete records through it.
    pub(crate) fn sift(&mut self, rest: Leftovers, observer: &mut dyn Observer) -> Result<()> {
        let processed_up_to = self.written();
        if let Some(sifter) = &mut self.sifter {
            sifter.sift(rest, processed_up_to);
        }
        self.make_room_for_misses(observer)
    }

    /// Reads on until a thread can be let back into the sieve.
    pub(crate) fn make_room_for_misses(&mut self, observer: &mut dyn Observer) -> Result<()> {
        if self.sifter.as_ref().is_some_and(Sifter::is_full) {
            while self.sifter.as_ref().is_some_and(Sifter::is_crowded) {
                self.consume_some(observer)?;
            }
        }
        self.sifter.iter().for_each(Sifter::allow);
        Ok(())
    }

    /// Whether the sieve has not run since before the last chunk. The next could then not be freed.
    pub(crate) fn is_sieve_overdue(&self) -> bool {
        self.sifter.as_ref().is_some_and(|sifter| sifter.written_up_to() + BODY < self.writing.position())
    }

    /// The thread has died, perhaps with this cursor. Keeps the records that are surely complete.
    /// With a sieve, they need its buffer, whose cursor is perhaps at `list`.
    pub(crate) fn end_near(&mut self, cursor: CacheAddr, list: Option<CacheAddr>, observer: &mut dyn Observer) {
        let margin = if observer.layout().addresses { LONGEST_RECORD } else { 8 * (1 + Rounds::WORDS) };
        self.publish(CacheAddr(cursor.0.wrapping_sub((margin + self.header) as u64)));
        if let Some(touches) = self.sifter.as_ref().zip(list).and_then(|(sifter, list)| sifter.listed(list)) {
            _ = self.sift(Leftovers { touches, string: None }, observer);
        }
        while matches!(self.consume_some(observer), Ok(true)) {}
        (self.reading, self.complete) = (self.writing, self.position.min(BODY));
        self.position = self.complete;
        self.enter(self.writing);
    }

    /// If a thread's store to `address` has met the guard page, goes on in the next chunk, and returns what to add to
    /// the cursor.
    pub(crate) fn pass_guard(&mut self, address: CacheAddr, observer: &mut dyn Observer) -> Result<Option<u64>> {
        self.catch_up();
        let guard = self.port.arena.address(self.writing.offset() + Chunk::SIZE);
        if !(guard..guard + LONGEST_RECORD * 2).contains(&address) {
            return Ok(None);
        }
        self.complete = self.complete.max(Chunk::SIZE - 2 * LONGEST_RECORD);
        self.roll(observer).map(Some)
    }

    fn roll(&mut self, observer: &mut dyn Observer) -> Result<u64> {
        let in_use = |stream: &Self| stream.writing.0 + 1 - stream.reading.0;
        if in_use(self) == Chunk::COUNT {
            // With two chunks free, it will be long before the thread stops again.
            while in_use(self) > 1 && self.consume(observer, SLICE)? {}
            if in_use(self) == Chunk::COUNT {
                return Err(Error::Overwritten("the list of misses").into());
            }
        }
        let (from, to) = (self.writing.offset() + BODY, self.writing.next().offset());
        self.port.memory.copy_within(from, to, Chunk::TAIL);
        self.complete -= BODY;
        self.enter(self.writing.next());
        Ok(to.wrapping_sub(from) as u64)
    }

    /// Feeds the observer a slice, and returns whether there was anything to do.
    pub(crate) fn consume_some(&mut self, observer: &mut dyn Observer) -> Result<bool> {
        self.consume(observer, SLICE)
    }

    /// The same with much less.
    pub(crate) fn consume_little(&mut self, observer: &mut dyn Observer) -> Result<bool> {
        self.consume(observer, SLIVER)
    }

    fn consume(&mut self, observer: &mut dyn Observer, most: usize) -> Result<bool> {
        if self.reading < self.writing && self.position >= BODY {
            (self.reading, self.position) = (self.reading.next(), self.position - BODY);
            self.offer_room();
            return Ok(true);
        }
        let processed_up_to = self.sifter.as_ref().map_or(self.written(), Sifter::processed_up_to);
        let known = processed_up_to.saturating_sub(self.reading.position()).min(BODY + GLIMPSE);
        // The last records that are known cost more, so they wait for any that follow.
        let has_plenty = self.position + GLIMPSE < known;
        let furthest = self.offered.position() + Chunk::SIZE + LONGEST_RECORD;
        if let Some(sifter) = self.sifter.as_mut().filter(|_| !has_plenty)
            && sifter.deliver(furthest, observer)?
        {
            self.offer_room();
            return Ok(true);
        }
        let limit = if has_plenty { known - GLIMPSE } else { known.min(BODY) };
        if self.position >= limit {
            return Ok(false);
        }
        let length = most.min(limit - self.position);
        if self.reading.position() + self.position + 2 * length <= self.written() {
            observer.foresee(self.port.memory.pointer(self.reading.offset() + self.position + length));
        }
        let known = (length + GLIMPSE).min(known - self.position);
        self.position += 4 * observer.consume(self.copy_slice(length + LONGEST_RECORD), length / 4, known / 4)?;
        Ok(true)
    }

    /// Once the cursor has moved on, what follows the body is written in the next chunk only.
    fn copy_slice(&mut self, bytes: usize) -> &[u32] {
        self.slice.resize(self.slice.len().max(bytes / 4), 0);
        let in_chunk = if self.reading < self.writing { bytes.min(BODY - self.position) } else { bytes };
        let (first, second) = self.slice[..bytes / 4].split_at_mut(in_chunk / 4);
        self.port.memory.read(self.reading.offset() + self.position, first);
        self.port.memory.read(self.reading.next().offset(), second);
        &self.slice[..bytes / 4]
    }

    /// Feeds the observer everything. No thread may be running.
    pub(crate) fn drain(&mut self, observer: &mut dyn Observer) -> Result<()> {
        while self.consume_some(observer)? {}
        if self.position != self.complete {
            return Err(Error::Overwritten("a record").into());
        }
        self.rewind();
        Ok(())
    }
}

//! Reads the records that translated code writes.
//!
//! The stream is a ring of chunks. When a record runs into a chunk's guard page, the chunk's tail is copied to the
//! start of the next and the cursor moved with it, so the code never knows. Records that begin in a tail are read
//! from the copy.
//!
//! With a sieve, records are read only as far as its horizon. That counts bytes of the chunks' bodies, end to end.

use super::sieve::{Leftovers, Sifter};
use crate::error::{Error, Result};
use crate::os::has_spare_core;
use crate::port::{CHUNK, CHUNKS, Port, chunk_offset};
use events::{MAX_PAYLOAD_WORDS, Observer, Rounds, Sieve};
use std::rc::Rc;
use translate::{CacheAddr, SieveWord};

const LONGEST_RECORD: usize = 8 + 8 * MAX_PAYLOAD_WORDS;
const TAIL: usize = 4 * LONGEST_RECORD;
const BODY: usize = CHUNK - TAIL;
/// Small enough to stay in the first-level cache, and to keep a waiting thread waiting only microseconds.
const SLICE: usize = 16 << 10;
/// How much the observer can use of what follows a slice.
const GLIMPSE: usize = 12;
/// For when a request is expected at any moment.
const SLIVER: usize = 1 << 10;

pub(crate) struct Stream {
    port: Rc<Port>,
    /// The chunks being read and written, counted from the start.
    reading: usize,
    writing: usize,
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
        Self { port, reading: 0, writing: 0, position: 0, complete: 0, slice: Vec::new(), sifter: None }
    }

    /// Goes on with this sieve, which keeps its contents if it is the same. The stream must have been drained.
    pub(crate) fn restart(&mut self, sieve: Option<Sieve>) {
        let kept = self.sifter.take().filter(|sifter| Some(sifter.sieve()) == sieve);
        self.sifter = kept.or_else(|| Some(Sifter::new(self.port.clone(), sieve?)));
        self.sifter.iter().for_each(|sifter| sifter.set(SieveWord::Position, 0));
        self.rewind();
    }

    /// Starting over keeps the pages in use few and warm.
    fn rewind(&mut self) {
        (self.reading, self.writing, self.position, self.complete) = (0, 0, 0, 0);
        self.sifter.iter_mut().for_each(Sifter::rewind);
        self.set_origin();
    }

    fn set_origin(&self) {
        // The cursor is one unit before the next record.
        let first_cursor = self.port.arena.address(chunk_offset(self.writing)).0 - 4;
        let origin = ((self.writing * BODY) as u64).wrapping_sub(first_cursor);
        self.sifter.iter().for_each(|sifter| sifter.set(SieveWord::Origin, origin));
    }

    /// Where the next record goes.
    pub(crate) fn end(&self) -> CacheAddr {
        self.port.arena.address(chunk_offset(self.writing) + self.complete)
    }

    fn offset(&self, address: CacheAddr) -> Option<usize> {
        let offset = self.port.arena.offset(address)?.checked_sub(chunk_offset(self.writing));
        offset.filter(|&offset| offset <= CHUNK + LONGEST_RECORD && offset.is_multiple_of(4))
    }

    /// A running thread has completed the records before `address`. A stale or wild address is ignored.
    pub(crate) fn publish(&mut self, address: CacheAddr) {
        self.complete = self.complete.max(self.offset(address).unwrap_or(0));
    }

    /// The thread has stopped, and its next record goes at `address`.
    pub(crate) fn end_at(&mut self, address: CacheAddr, rest: Leftovers, observer: &mut dyn Observer) -> Result<()> {
        let end = self.offset(address).filter(|&end| end >= self.complete).ok_or(Error::Overwritten("the cursor"))?;
        self.complete = end;
        self.sift(rest, observer)?;
        if end >= BODY { self.roll(observer).map(drop) } else { Ok(()) }
    }

    /// If there is a sieve, takes the last accesses of the complete records through it.
    pub(crate) fn sift(&mut self, rest: Leftovers, observer: &mut dyn Observer) -> Result<()> {
        if let Some(sifter) = &mut self.sifter {
            sifter.sift(rest, self.writing * BODY + self.complete);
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
        self.sifter.as_ref().is_some_and(|sifter| sifter.written_horizon() + BODY < self.writing * BODY)
    }

    /// The thread has died with its cursor perhaps at `address`. Keeps the records that are surely complete.
    /// With a sieve, they need its buffer, whose cursor is perhaps at `list`.
    pub(crate) fn end_near(&mut self, address: CacheAddr, list: Option<CacheAddr>, observer: &mut dyn Observer) {
        let margin = if observer.layout().addresses { LONGEST_RECORD } else { 8 * (1 + Rounds::WORDS) };
        self.publish(CacheAddr(address.0.wrapping_sub(margin as u64)));
        if let Some(touches) = self.sifter.as_ref().zip(list).and_then(|(sifter, list)| sifter.listed(list)) {
            _ = self.sift(Leftovers { touches, string: None }, observer);
        }
        while matches!(self.consume_some(observer), Ok(true)) {}
        (self.reading, self.complete) = (self.writing, self.position.min(BODY));
        self.position = self.complete;
    }

    pub(crate) fn is_guard(&self, address: CacheAddr) -> bool {
        let guard = self.port.arena.address(chunk_offset(self.writing) + CHUNK);
        (guard..guard + LONGEST_RECORD * 2).contains(&address)
    }

    /// Goes on in the next chunk, and returns what to add to the cursor.
    pub(crate) fn roll(&mut self, observer: &mut dyn Observer) -> Result<u64> {
        // The program's core is idle until there is room, and an observer of addresses can use it on a long stretch.
        let most = if has_spare_core() && observer.layout().addresses { BODY } else { SLICE };
        while self.writing + 1 - self.reading >= CHUNKS {
            if !self.consume(observer, most)? {
                return Err(Error::Overwritten("the list of misses").into());
            }
        }
        let (from, to) = (chunk_offset(self.writing) + BODY, chunk_offset(self.writing + 1));
        self.port.memory.copy_within(from, to, TAIL);
        self.writing += 1;
        self.complete = self.complete.saturating_sub(BODY);
        self.set_origin();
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
        let finished = self.reading < self.writing;
        if finished && self.position >= BODY {
            (self.reading, self.position) = (self.reading + 1, self.position - BODY);
            return Ok(true);
        }
        let known = (BODY + GLIMPSE).min(match &self.sifter {
            Some(sifter) => sifter.horizon().saturating_sub(self.reading * BODY),
            None if finished => CHUNK,
            None => self.complete,
        });
        // The last records that are known cost more, so they wait for any that follow.
        let has_plenty = self.position + GLIMPSE < known;
        if let Some(sifter) = self.sifter.as_mut().filter(|_| !has_plenty)
            && sifter.deliver(self.writing * BODY + CHUNK + LONGEST_RECORD, observer)?
        {
            return Ok(true);
        }
        let limit = if has_plenty { known - GLIMPSE } else { known.min(BODY) };
        if self.position >= limit {
            return Ok(false);
        }
        let length = most.min(limit - self.position);
        let count = (length + LONGEST_RECORD) / 4;
        self.slice.resize(self.slice.len().max(count), 0);
        let units = &mut self.slice[..count];
        self.port.memory.read(chunk_offset(self.reading) + self.position, units);
        self.position += 4 * observer.consume(units, length / 4, (length + GLIMPSE).min(known - self.position) / 4)?;
        Ok(true)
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

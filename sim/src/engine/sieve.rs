//! The tracer's end of the sieve; see [`SieveTables`].
//!
//! It reads the batches that translated code has written. For a thread that is stopped, it also does that code's
//! work on the same tables.

use crate::error::{Error, Result};
use crate::os::memory::to_bytes;
use crate::port::Port;
use events::{GuestAddr, Miss, Observer, Rounds, Sieve, StringOp, Touch};
use std::ops::Range;
use std::rc::Rc;
use translate::{Arena, CacheAddr, SieveTables, SieveWord, Slot};

/// How far a thread may write ahead of the reader, and still have room for any batch.
const AHEAD: u64 = (SieveTables::RING - SieveTables::LONGEST_BATCH) as u64;
/// A thread that has run out of room waits for this much, so that it does not stop again at once.
const FRESH_ROOM: u64 = 128 << 10;
/// More than the bytes that one instruction lists.
const UNFINISHED: usize = 256;

/// Accesses that a stopped thread has made, and that have not been sifted.
#[derive(Default)]
pub(crate) struct Leftovers {
    pub(crate) touches: Vec<Touch>,
    /// A string instruction that ran after them.
    pub(crate) string: Option<(StringOp, Rounds)>,
}

pub(crate) struct Sifter {
    port: Rc<Port>,
    tables: SieveTables,
    /// How many bytes of batches have ever been read.
    read: u64,
    /// The misses of records that begin before this byte of the stream have been delivered.
    processed_up_to: usize,
    batch: Vec<u32>,
}

impl Sifter {
    /// An empty cache.
    pub(crate) fn new(port: Rc<Port>, sieve: Sieve) -> Self {
        let ways = (0..sieve.sets() * sieve.ways()).flat_map(|way| [SieveTables::EMPTY, 2 * way as u64]);
        port.memory.write(SieveTables::HINTS_AT, &[0; 2 * SieveTables::HINTS]);
        port.memory.write(SieveTables::WAYS_AT, &to_bytes(&ways.collect::<Vec<_>>()));
        port.set(Slot::Sieve(SieveWord::Clock), 0);
        Self { port, tables: SieveTables(sieve), read: 0, processed_up_to: 0, batch: Vec::new() }
    }

    /// The same cache in another arena.
    pub(crate) fn copy_to(&self, port: Rc<Port>) -> Self {
        let ways = 16 * self.sieve().sets() * self.sieve().ways();
        let mut units = vec![0; (SieveTables::WAYS_AT - SieveTables::HINTS_AT + ways) / 4];
        self.port.memory.read(SieveTables::HINTS_AT, &mut units);
        port.memory.write(SieveTables::HINTS_AT, &units.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>());
        port.set(Slot::Sieve(SieveWord::Clock), self.get(SieveWord::Clock));
        Self { port, tables: self.tables, read: 0, processed_up_to: 0, batch: Vec::new() }
    }

    pub(crate) fn sieve(&self) -> Sieve {
        self.tables.0
    }

    fn get(&self, word: SieveWord) -> u64 {
        self.port.get(Slot::Sieve(word))
    }

    pub(crate) fn set(&self, word: SieveWord, value: u64) {
        self.port.set(Slot::Sieve(word), value);
    }

    /// The stream and the ring begin again. All that was in them has been read.
    pub(crate) fn rewind(&mut self) {
        (self.read, self.processed_up_to) = (0, 0);
        self.set(SieveWord::Written, 0);
        self.set(SieveWord::Horizon, 0);
        self.allow();
    }

    /// Tells translated code how far it may write.
    pub(crate) fn allow(&self) {
        self.set(SieveWord::Limit, self.read + AHEAD);
    }

    pub(crate) fn processed_up_to(&self) -> usize {
        self.processed_up_to
    }

    /// How far the stream will have been processed after the batches written so far.
    pub(crate) fn written_up_to(&self) -> usize {
        self.get(SieveWord::Horizon) as usize
    }

    fn unread(&self) -> u64 {
        self.get(SieveWord::Written).wrapping_sub(self.read)
    }

    /// Whether a thread cannot go on until batches have been read.
    pub(crate) fn is_full(&self) -> bool {
        self.unread() >= AHEAD
    }

    /// Whether it would soon be full again.
    pub(crate) fn is_crowded(&self) -> bool {
        self.unread() >= AHEAD - FRESH_ROOM
    }

    /// Gives the observer the next batch, if there is one. It cannot reach past `end`.
    pub(crate) fn deliver(&mut self, end: usize, observer: &mut dyn Observer) -> Result<bool> {
        let unread = self.unread();
        if unread == 0 {
            return Ok(false);
        }
        let (start, mut header) = (ring_offset(self.read), [0; 3]);
        self.port.memory.read(start, &mut header);
        let (length, processed_up_to) = (header[0] as usize, header[1] as usize | (header[2] as usize) << 32);
        let is_whole = length.is_multiple_of(SieveTables::ENTRY) && length as u64 <= unread;
        if !is_whole || !(1..=SieveTables::LONGEST_BATCH).contains(&length) || processed_up_to > end {
            return Err(Error::Overwritten("the list of misses").into());
        }
        let units = (length - SieveTables::ENTRY) / 4;
        self.batch.resize(self.batch.len().max(units), 0);
        self.port.memory.read(start + SieveTables::ENTRY, &mut self.batch[..units]);
        observer.missed(self.batch[..units].as_chunks().0);
        (self.read, self.processed_up_to) = (self.read + length as u64, self.processed_up_to.max(processed_up_to));
        self.allow();
        Ok(true)
    }

    /// The accesses in the buffer, if its cursor can be at `end`.
    pub(crate) fn listed(&self, end: CacheAddr) -> Option<Vec<Touch>> {
        let Range { start, end: guard } = Arena::TOUCHES;
        let end = self.port.arena.offset(end).filter(|end| (start..=guard).contains(end) && end.is_multiple_of(8))?;
        Some((start..end).step_by(8).map(|offset| Touch(self.port.memory.load(offset))).collect())
    }

    pub(crate) fn is_guard(&self, address: CacheAddr) -> bool {
        let guard = self.port.arena.address(Arena::TOUCHES.end);
        (guard..guard + UNFINISHED).contains(&address)
    }

    /// Makes room in a buffer that has reached its guard page, and returns what to add to its cursor.
    pub(crate) fn pass_guard(&mut self) -> u64 {
        let kept = Arena::TOUCHES.end - UNFINISHED;
        let touches = self.listed(self.port.arena.address(kept)).unwrap_or_default();
        self.sift(Leftovers { touches, string: None }, self.written_up_to());
        self.port.memory.copy_within(kept, Arena::TOUCHES.start, UNFINISHED);
        Arena::TOUCHES.start.wrapping_sub(kept) as u64
    }

    /// Appends a batch, as translated code would have.
    pub(crate) fn sift(&mut self, Leftovers { touches, string }: Leftovers, processed_up_to: usize) {
        if touches.is_empty() && string.is_none() && processed_up_to == self.written_up_to() {
            return;
        }
        let mut cache = Cache { port: &self.port, tables: self.tables, now: self.get(SieveWord::Clock) };
        let (mut position, mut misses) = (self.get(SieveWord::Position) as u32, Vec::new());
        for touch in touches {
            if !touch.is_nothing() && !cache.access(touch) {
                misses.push(Miss { position, touch });
            }
            position = position.wrapping_add(1);
        }
        if let Some((op, rounds)) = string {
            cache.string(op, &rounds, position, &mut misses);
            position = position.wrapping_add(Sieve::STRING_POSITIONS as u32);
        }
        let header =
            [((1 + misses.len()) * SieveTables::ENTRY) as u32, processed_up_to as u32, (processed_up_to >> 32) as u32];
        let units = header.into_iter().chain(misses.into_iter().flat_map(Miss::encode));
        let (bytes, written) = (units.flat_map(u32::to_le_bytes).collect::<Vec<_>>(), self.get(SieveWord::Written));
        self.port.memory.write(ring_offset(written), &bytes);
        self.set(SieveWord::Clock, cache.now);
        self.set(SieveWord::Position, position.into());
        self.set(SieveWord::Horizon, processed_up_to as u64);
        self.set(SieveWord::Written, written.wrapping_add(bytes.len() as u64));
    }
}

fn ring_offset(bytes: u64) -> usize {
    Arena::MISSES.start + bytes as usize % SieveTables::RING
}

/// The cache itself, in the arena.
struct Cache<'a> {
    port: &'a Port,
    tables: SieveTables,
    now: u64,
}

impl Cache<'_> {
    /// Returns whether it hit.
    fn access(&mut self, touch: Touch) -> bool {
        self.now = self.now.wrapping_add(SieveTables::TICK);
        let (first, last) = (touch.address(), touch.address() + u64::from(touch.size().max(1) - 1));
        let hit = self.line(first);
        if self.tables.key(first) == self.tables.key(last) { hit } else { self.line(last) & hit }
    }

    fn line(&mut self, address: GuestAddr) -> bool {
        let (memory, key, hint) = (&self.port.memory, self.tables.key(address), self.tables.hint(address));
        let [key_at, stamp_at] = [0, 1].map(|word| move |way: usize| SieveTables::WAYS_AT + 8 * (way + word));
        let set = self.tables.set(hint);
        let found = set.clone().find(|&way| memory.load(key_at(way)) == key);
        let age = |&way: &usize| memory.load(stamp_at(way)).wrapping_sub(self.now) as i64;
        let way = found.or_else(|| set.min_by_key(age)).expect("a set has ways");
        memory.store(key_at(way), key);
        memory.store(stamp_at(way), self.now.wrapping_add(way as u64));
        memory.write(SieveTables::HINTS_AT + 2 * hint, &(way as u16).to_le_bytes());
        found.is_some()
    }

    fn string(&mut self, op: StringOp, rounds: &Rounds, position: u32, misses: &mut Vec<Miss>) {
        let operands = [op.reads_source.then_some(rounds.source), op.destination.map(|_| rounds.destination)];
        let head = self.tables.0.head_of_long_string(op, rounds);
        let reported = head.unwrap_or(rounds.count);
        for round in (0..reported).chain(rounds.count - head.unwrap_or(0)..rounds.count) {
            for (ordinal, first) in (0..).zip(operands.into_iter().flatten()) {
                let touch = Touch::new(Some(first + rounds.stride.wrapping_mul(round)), op.size);
                if !self.access(touch) && round < reported {
                    misses.push(Miss { position: position.wrapping_add(ordinal), touch });
                }
            }
        }
    }
}

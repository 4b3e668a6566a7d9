//! What each thread has done to each line while others could have run beside it.
//!
//! Threads take turns, and a *span* is a part of a turn in which no other thread is woken. A thread's *rivals* are the
//! spans that ran while it waited for nothing but its turn. An access moves its line if a rival wrote to that line, or
//! if it writes and a rival touched the line at all: but no more often than the rivals did so.

use callgraph::Place;
use events::{AccessKind, GuestAddr, ThreadNumber};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

pub const LINE: u64 = 64;

/// An access within one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Touch {
    /// The address of the line.
    pub line: GuestAddr,
    /// A bit for each byte.
    pub bytes: u64,
    pub writes: bool,
}

impl Touch {
    #[inline(always)]
    pub fn new(address: GuestAddr, size: u64, kind: AccessKind) -> Self {
        let (line, bytes) = (GuestAddr(address.0 & !(LINE - 1)), u64::MAX >> (LINE - size) << (address.0 % LINE));
        Self { line, bytes, writes: kind != AccessKind::Read }
    }
}

/// A thread's instruction, and what it touched.
pub type Party = (ThreadNumber, Place, Touch);

/// An access that moves its line.
#[derive(Clone, Debug)]
pub struct Move {
    pub party: Party,
    pub is_true: bool,
    /// For the first move of a line in a turn: each rival's first read and first write.
    pub rivals: Vec<Party>,
}

/// The reads and the writes of one line.
#[derive(Clone, Copy, Debug, Default)]
struct Use {
    bytes: [u64; 2],
    counts: [u64; 2],
}

impl Use {
    #[inline(always)]
    fn add(&mut self, side: usize, bytes: u64, count: u64) {
        self.bytes[side] |= bytes;
        self.counts[side] += count;
    }
}

/// What a span has done to a line.
#[derive(Clone, Copy, Debug, Default)]
struct Record {
    own: Use,
    /// Its first read and its first write, with their bytes.
    firsts: [(Place, u64); 2],
    /// What its rivals did, and how many of this turn's reads and writes have moved the line.
    rivals: Use,
    moves: [u64; 2],
}

#[derive(Debug)]
struct Span {
    number: u64,
    thread: ThreadNumber,
    lines: FxHashMap<GuestAddr, Record>,
}

/// The spans that can still be a thread's rivals.
#[derive(Debug)]
pub struct Turns {
    running: Span,
    earlier: VecDeque<Span>,
    /// The first span of this turn, and the first that can be its rival.
    turn: u64,
    first_rival: u64,
    /// For each other thread that could run: the first span that can be its rival.
    waiting: FxHashMap<ThreadNumber, u64>,
    is_runnable: bool,
    creators: FxHashMap<ThreadNumber, ThreadNumber>,
    /// Ended threads, with their creators. What those do next most likely follows a join.
    joined: Vec<(ThreadNumber, ThreadNumber)>,
}

impl Default for Turns {
    fn default() -> Self {
        let (earlier, waiting, creators, joined) = Default::default();
        let running = Span { number: 0, thread: ThreadNumber(1), lines: FxHashMap::default() };
        Self { running, earlier, turn: 0, first_rival: 0, waiting, is_runnable: true, creators, joined }
    }
}

impl Turns {
    /// Whether the running thread has no rivals, and is none.
    pub fn is_alone(&self) -> bool {
        self.waiting.is_empty() && self.first_rival == self.turn
    }

    pub fn exec(&mut self) {
        let thread = self.running.thread;
        *self = Self::default();
        self.running.thread = thread;
    }

    pub fn create(&mut self, thread: ThreadNumber) {
        self.creators.insert(thread, self.running.thread);
        self.set_runnable(thread, true);
    }

    pub fn end(&mut self, thread: ThreadNumber) {
        self.joined.extend(self.creators.remove(&thread).map(|creator| (thread, creator)));
        self.set_runnable(thread, false);
    }

    pub fn set_runnable(&mut self, thread: ThreadNumber, is_runnable: bool) {
        if thread == self.running.thread {
            self.is_runnable = is_runnable;
        } else if !is_runnable {
            self.waiting.remove(&thread);
        } else if !self.waiting.contains_key(&thread) {
            self.begin_span(self.running.thread);
            self.waiting.insert(thread, self.running.number);
        }
    }

    pub fn switch(&mut self, thread: ThreadNumber) {
        let last = self.running.thread;
        if thread == last {
            return;
        }
        self.begin_span(thread);
        self.turn = self.running.number;
        self.waiting.extend(std::mem::replace(&mut self.is_runnable, true).then_some((last, self.turn)));
        self.first_rival = self.waiting.remove(&thread).unwrap_or(self.turn);
        let oldest = self.waiting.values().copied().fold(self.first_rival, u64::min);
        while self.earlier.pop_front_if(|span| span.number < oldest).is_some() {}
        self.joined.retain(|&(ended, _)| self.earlier.iter().any(|span| span.thread == ended));
    }

    fn begin_span(&mut self, thread: ThreadNumber) {
        let next = Span { number: self.running.number + 1, thread, lines: FxHashMap::default() };
        let last = std::mem::replace(&mut self.running, next);
        self.earlier.extend((!last.lines.is_empty()).then_some(last));
    }

    /// The instruction at `place` in the running thread makes an access.
    #[inline(always)]
    pub fn touch(&mut self, touch: Touch, place: impl Fn() -> Place) -> Option<Move> {
        let record = match self.running.lines.get_mut(&touch.line) {
            Some(record) => record,
            None => self.first_touch(touch.line),
        };
        let (side, rivals) = (usize::from(touch.writes), record.rivals);
        if record.own.counts[side] == 0 {
            record.firsts[side] = (place(), touch.bytes);
        }
        record.own.add(side, touch.bytes, 1);
        let moved = record.moves[0] + record.moves[1];
        if moved >= rivals.counts[0] + rivals.counts[1] || !touch.writes && record.moves[0] >= rivals.counts[1] {
            return None;
        }
        record.moves[side] += 1;
        let conflicting = rivals.bytes[1] | if touch.writes { rivals.bytes[0] } else { 0 };
        let rivals = if moved == 0 { self.parties(touch.line) } else { Vec::new() };
        Some(Move { party: (self.running.thread, place(), touch), is_true: conflicting & touch.bytes != 0, rivals })
    }

    fn rivals(&self, line: GuestAddr) -> impl Iterator<Item = (ThreadNumber, &Record)> {
        let is_rival = |span: &&Span| {
            (self.first_rival..self.turn).contains(&span.number)
                && !self.joined.contains(&(span.thread, self.running.thread))
        };
        self.earlier.iter().filter(is_rival).filter_map(move |span| Some((span.thread, span.lines.get(&line)?)))
    }

    #[inline(never)]
    fn first_touch(&mut self, line: GuestAddr) -> &mut Record {
        let mut record = Record::default();
        for (_, Record { own, .. }) in self.rivals(line) {
            (0..2).for_each(|side| record.rivals.add(side, own.bytes[side], own.counts[side]));
        }
        let mut same_turn = self.earlier.iter().rev().take_while(|span| span.number >= self.turn);
        record.moves = same_turn.find_map(|span| span.lines.get(&line)).map_or([0; 2], |earlier| earlier.moves);
        self.running.lines.entry(line).or_insert(record)
    }

    #[cold]
    fn parties(&self, line: GuestAddr) -> Vec<Party> {
        let firsts = self.rivals(line).flat_map(|(thread, record)| {
            let party = move |((place, bytes), writes)| (thread, place, Touch { line, bytes, writes });
            record.firsts.into_iter().zip([false, true]).map(party)
        });
        firsts.filter(|(.., touch)| touch.bytes != 0).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One access or one change of the schedule, in the order in which they happened.
    #[derive(Clone, Copy, PartialEq)]
    enum Step {
        Touched(ThreadNumber, Touch, bool),
        /// From here on the thread waits for nothing but its turn.
        Waits(ThreadNumber),
        Begins,
    }

    /// Whether the touch moves its line, and then whether the sharing is true, from the whole history.
    fn naive(history: &[Step], thread: ThreadNumber, touch: Touch) -> Option<bool> {
        let turn = history.iter().rposition(|&step| step == Step::Begins)?;
        let waited = history[..turn].iter().rposition(|&step| step == Step::Waits(thread))?;
        let on_line = |steps: &[Step]| {
            let touched = |step: &Step| if let Step::Touched(_, it, moved) = *step { Some((it, moved)) } else { None };
            steps.iter().filter_map(touched).filter(|it| it.0.line == touch.line).collect::<Vec<_>>()
        };
        let (rivals, own) = (on_line(&history[waited..turn]), on_line(&history[turn..]));
        let has_moves_left = own.iter().filter(|it| it.1).count() < rivals.len();
        let read_moves = own.iter().filter(|it| it.1 && !it.0.writes).count();
        let is_stale = touch.writes || read_moves < rivals.iter().filter(|it| it.0.writes).count();
        let overlaps = rivals.iter().any(|(it, _)| (it.writes || touch.writes) && it.bytes & touch.bytes != 0);
        (has_moves_left && is_stale).then_some(overlaps)
    }

    #[test]
    fn the_spans_agree_with_the_whole_history() {
        let (mut rng, mut seen) = (fastrand::Rng::with_seed(20), [0; 3]);
        for _ in 0..30 {
            let (mut turns, mut history, mut queue) = (Turns::default(), Vec::new(), VecDeque::new());
            let mut running = ThreadNumber(1);
            for _ in 0..1500 {
                let other = ThreadNumber(rng.u32(1..5));
                match rng.u8(..30) {
                    0 if other != running && !queue.contains(&other) => {
                        turns.set_runnable(other, true);
                        queue.push_back(other);
                        history.push(Step::Waits(other));
                    }
                    choice @ 1..3 if !queue.is_empty() => {
                        turns.set_runnable(running, choice == 1);
                        queue.extend((choice == 1).then_some(running));
                        history.extend([Step::Waits(running), Step::Begins]);
                        running = queue.pop_front().unwrap();
                        turns.switch(running);
                    }
                    _ => {
                        let kind = if rng.u8(..3) == 0 { AccessKind::Write } else { AccessKind::Read };
                        let touch = Touch::new(GuestAddr(8 * rng.u64(..16)), 1 << rng.u8(..4), kind);
                        let found = (!turns.is_alone()).then(|| turns.touch(touch, Place::default)).flatten();
                        let found = found.map(|moved| moved.is_true);
                        assert_eq!(found, naive(&history, running, touch));
                        history.push(Step::Touched(running, touch, found.is_some()));
                        seen[found.map_or(2, usize::from)] += 1;
                    }
                }
            }
        }
        assert!(seen.iter().all(|&count| count > 1000), "{seen:?}");
    }
}

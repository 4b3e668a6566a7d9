//! The deterministic scheduler and virtual clock of rgrind. Pure: every decision follows from the calls made.

mod alarms;
mod random;
mod time;

pub use alarms::{AlarmId, Alarms};
pub use random::Random;
pub use time::Nanos;

use std::collections::{HashSet, VecDeque};
use std::hash::Hash;

/// The mean length of a turn. A switch costs about as much as 100,000 instructions, and a thread that spins
/// without `pause` wastes its whole turn.
const QUANTUM: u64 = 400_000;

/// Round-robin over the threads `T` that can run, with the virtual clock.
pub struct Scheduler<T> {
    now: Nanos,
    current: Option<T>,
    queue: VecDeque<T>,
    queued: HashSet<T>,
    /// A turn is timed only from the moment that it matters, so a lone thread need not count instructions.
    turn_ends: Option<Nanos>,
    random: Random,
    /// The threads that have been woken or blocked, once someone has asked for them.
    changes: Option<Vec<T>>,
}

impl<T: Copy + Eq + Hash> Scheduler<T> {
    /// A scheduler with no threads. The seed varies the length of turns.
    pub fn new(seed: u64) -> Self {
        let (queue, queued) = Default::default();
        let random = Random::new(seed, 0);
        Self { now: Nanos::ZERO, current: None, queue, queued, turn_ends: None, random, changes: None }
    }

    /// Virtual time since the start.
    pub fn now(&self) -> Nanos {
        self.now
    }

    /// Lets time pass.
    pub fn advance(&mut self, by: Nanos) {
        self.now = self.now + by;
    }

    /// The thread whose turn it is, if any can run.
    pub fn pick(&mut self) -> Option<T> {
        if self.current.is_none() {
            self.current = self.queue.pop_front().filter(|thread| self.queued.remove(thread));
            self.turn_ends = None;
        }
        self.current
    }

    /// Whether a thread is waiting for its turn.
    pub fn is_contended(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Whether a thread is running or waiting for its turn.
    pub fn is_runnable(&self, thread: T) -> bool {
        self.current == Some(thread) || self.queued.contains(&thread)
    }

    /// Makes a thread runnable, after those that already are.
    pub fn wake(&mut self, thread: T) {
        if self.current != Some(thread) && self.queued.insert(thread) {
            self.queue.push_back(thread);
            self.changes.iter_mut().for_each(|changes| changes.push(thread));
        }
    }

    /// The threads that may have begun or ceased to be runnable since the last call, in that order.
    #[doc(hidden)]
    pub fn take_changes(&mut self) -> Vec<T> {
        self.changes.replace(Vec::new()).unwrap_or_default()
    }

    /// Takes a thread off the schedule until it is woken.
    pub fn block(&mut self, thread: T) {
        if self.changes.is_some() && self.is_runnable(thread) {
            self.changes.iter_mut().for_each(|changes| changes.push(thread));
        }
        if self.current == Some(thread) {
            self.current = None;
        } else if self.queued.remove(&thread) {
            self.queue.retain(|&queued| queued != thread);
        }
    }

    /// Sends the current thread to the back of the queue.
    pub fn end_turn(&mut self) {
        if let Some(thread) = self.current.take() {
            self.wake(thread);
        }
    }

    /// Leaves nothing of the current turn, if another thread waits for its own.
    pub fn give_way(&mut self) {
        if self.is_contended() {
            self.turn_ends = Some(Nanos::ZERO);
        }
    }

    /// What is left of the current turn, which is timed from now on if it was not.
    pub fn turn_left(&mut self) -> Nanos {
        let (now, random) = (self.now, &mut self.random);
        // Varied lengths keep turns from falling into step with a loop of the program.
        *self.turn_ends.get_or_insert_with(|| now + Nanos(QUANTUM * 3 / 4 + random.word() % (QUANTUM / 2))) - now
    }
}

#[cfg(test)]
mod tests;

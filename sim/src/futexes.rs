//! The queues of emulated futexes.

use crate::os::Tid;
use crate::space::FileId;
use events::GuestAddr;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// What makes two futex words the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    /// An address in the address space of this identity.
    Private(usize, GuestAddr),
    /// An offset in shared memory.
    Shared(FileId, u64),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sleeper {
    pub(crate) thread: Tid,
    pub(crate) address: GuestAddr,
    /// The word's value when the thread went to sleep.
    pub(crate) value: u32,
    pub(crate) bitset: u32,
    /// Whether it waits to be handed a priority-inheritance lock.
    pub(crate) wants_lock: bool,
}

#[derive(Default)]
pub(crate) struct Futexes {
    queues: FxHashMap<Key, VecDeque<Sleeper>>,
    /// Where each sleeper is queued, and the how-manieth sleeper it was.
    places: FxHashMap<Tid, (Key, u64)>,
    sleeps: u64,
}

impl Futexes {
    pub(crate) fn add(&mut self, key: Key, sleeper: Sleeper) {
        self.sleeps += 1;
        self.places.insert(sleeper.thread, (key, self.sleeps));
        self.queues.entry(key).or_default().push_back(sleeper);
    }

    pub(crate) fn is_asleep(&self, thread: Tid) -> bool {
        self.places.contains_key(&thread)
    }

    pub(crate) fn is_awaited(&self, key: Key) -> bool {
        self.queues.contains_key(&key)
    }

    /// Removes and returns the oldest sleepers that `wanted` accepts, up to `count`.
    pub(crate) fn take(&mut self, key: Key, count: usize, wanted: impl Fn(&Sleeper) -> bool) -> Vec<Sleeper> {
        let (mut taken, Some(queue)) = (Vec::new(), self.queues.get_mut(&key)) else {
            return Vec::new();
        };
        let mut index = 0;
        while taken.len() < count && index < queue.len() {
            if wanted(&queue[index]) {
                taken.extend(queue.remove(index));
            } else {
                index += 1;
            }
        }
        if queue.is_empty() {
            self.queues.remove(&key);
        }
        for sleeper in &taken {
            self.places.remove(&sleeper.thread);
        }
        taken
    }

    pub(crate) fn remove(&mut self, thread: Tid) {
        if let Some(&(key, _)) = self.places.get(&thread) {
            self.take(key, 1, |sleeper| sleeper.thread == thread);
        }
    }

    /// The sleepers that `wanted` accepts, oldest first.
    pub(crate) fn find(&self, wanted: impl Fn(Key, &Sleeper) -> bool) -> Vec<(Key, Sleeper)> {
        let all = self.queues.iter().flat_map(|(&key, queue)| queue.iter().map(move |&sleeper| (key, sleeper)));
        let mut found: Vec<_> = all.filter(|(key, sleeper)| wanted(*key, sleeper)).collect();
        found.sort_by_key(|(_, sleeper)| self.places[&sleeper.thread].1);
        found
    }
}

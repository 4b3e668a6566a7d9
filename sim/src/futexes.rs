//! The queues of emulated futexes.

use crate::os::Tid;
use crate::os::memory::Memory;
use crate::space::{Content, FileId, Region, Space};
use events::GuestAddr;
use libc::{FUTEX_OWNER_DIED, FUTEX_TID_MASK, FUTEX_WAITERS};
use rustc_hash::FxHashMap;
use schedule::Scheduler;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

/// What makes two futex words the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    /// An address in the address space of this identity.
    Private(usize, GuestAddr),
    /// An offset in shared memory.
    Shared(FileId, u64),
}

impl Key {
    pub(crate) fn of(space: &Rc<RefCell<Space>>, address: GuestAddr, private: bool) -> Self {
        match space.borrow().find(address).filter(|(_, region)| region.shared && !private) {
            Some((_, Region { content: Content::File(file, origin), .. })) => Self::Shared(file.id, address - *origin),
            _ => Self::Private(Rc::as_ptr(space) as usize, address),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Sleeper {
    pub(crate) thread: Tid,
    /// What it writes in the word of a lock that it owns.
    pub(crate) id: u32,
    pub(crate) memory: Memory,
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

    fn is_awaited(&self, key: Key) -> bool {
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

    pub(crate) fn wake(&mut self, key: Key, count: usize, bitset: u32, scheduler: &mut Scheduler<Tid>) -> usize {
        let woken = self.take(key, count, |sleeper| sleeper.bitset & bitset != 0 && !sleeper.wants_lock);
        woken.iter().for_each(|sleeper| scheduler.wake(sleeper.thread));
        woken.len()
    }

    /// Gives a free lock, whose word is `word`, to the thread that has waited longest.
    pub(crate) fn hand_over(&mut self, key: Key, word: u32, scheduler: &mut Scheduler<Tid>) {
        if let Some(next) = self.take(key, 1, |sleeper| sleeper.wants_lock).first() {
            next.memory.write_u32(next.address, self.lock_word(key, next.id, word));
            scheduler.wake(next.thread);
        }
    }

    pub(crate) fn lock_word(&self, key: Key, owner: u32, old: u32) -> u32 {
        owner | old & FUTEX_OWNER_DIED | if self.is_awaited(key) { FUTEX_WAITERS } else { 0 }
    }

    /// Passes on the locks of a thread that has ended, and whose id in their words was `owner`. The kernel has marked
    /// the robust ones, but found nobody waiting.
    pub(crate) fn release_locks_of(&mut self, owner: u32, scheduler: &mut Scheduler<Tid>) {
        for (key, sleeper) in self.find(|_, sleeper| sleeper.wants_lock || sleeper.value & FUTEX_WAITERS != 0) {
            let Some(word) = sleeper.memory.u32(sleeper.address) else { continue };
            if sleeper.wants_lock && [0, owner].contains(&(word & FUTEX_TID_MASK)) {
                self.hand_over(key, word | FUTEX_OWNER_DIED, scheduler);
            } else if word & !FUTEX_WAITERS == FUTEX_OWNER_DIED && word != sleeper.value {
                self.wake(key, 1, u32::MAX, scheduler);
            }
        }
    }

    /// Wakes the sleepers on named shared memory whose word has changed with no wake that the tracer could see, as
    /// when an outsider has changed it. Returns whether there were any.
    pub(crate) fn wake_changed(&mut self, scheduler: &mut Scheduler<Tid>) -> bool {
        let mut any = false;
        for (key, sleeper) in self.find(|key, _| matches!(key, Key::Shared(file, _) if file.device != 0)) {
            match sleeper.memory.u32(sleeper.address) {
                Some(word) if sleeper.wants_lock && word & FUTEX_TID_MASK == 0 => self.hand_over(key, word, scheduler),
                Some(word) if !sleeper.wants_lock && word != sleeper.value => {
                    self.remove(sleeper.thread);
                    scheduler.wake(sleeper.thread);
                }
                _ => continue,
            }
            any = true;
        }
        any
    }

    /// The sleepers that `wanted` accepts, oldest first.
    fn find(&self, wanted: impl Fn(Key, &Sleeper) -> bool) -> Vec<(Key, Sleeper)> {
        let all = self.queues.iter().flat_map(|(&key, queue)| queue.iter().map(move |sleeper| (key, sleeper)));
        let mut found: Vec<_> = all.filter(|(key, it)| wanted(*key, it)).map(|(key, it)| (key, it.clone())).collect();
        found.sort_by_key(|(_, sleeper)| self.places[&sleeper.thread].1);
        found
    }
}

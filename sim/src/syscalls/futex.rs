//! Futexes, emulated so that who wakes depends only on the schedule.

use super::clocks::read_time;
use super::{Outcome, Pending, Restart, Wait, fail};
use crate::error::Result;
use crate::futexes::{Key, Sleeper};
use crate::os::memory::Memory;
use crate::os::registers::Call;
use crate::os::{Tid, procfs};
use crate::space::Content;
use crate::timers::ClockId;
use crate::world::{Guest, Purpose, World};
use events::GuestAddr;
use libc::*;
use schedule::Nanos;
use std::rc::Rc;

const ANY: u32 = u32::MAX;

/// A timeout argument: absent, relative, or a reading of a clock.
type Timeout = Option<(GuestAddr, Option<ClockId>)>;

impl Guest<'_, '_> {
    pub(super) fn futex(&mut self, call: Call) -> Result<Outcome> {
        let (address, operation, value, third) =
            (call.address(0), call.int(1), call.args[2] as u32, call.args[5] as u32);
        if !address.0.is_multiple_of(4) {
            return fail(EINVAL);
        }
        let key = |guest: &Self, address| guest.futex_key(address, operation & FUTEX_PRIVATE_FLAG != 0);
        let (first, second) = (key(self, address), key(self, call.address(4)));
        let clock = if operation & FUTEX_CLOCK_REALTIME != 0 { ClockId::Date } else { ClockId::Uptime };
        let timeout = |clock| call.pointer(3).map(|time| (time, clock));
        let sleeper = Sleeper { thread: self.tid(), address, value, bitset: ANY, wants_lock: false };
        let count = |argument: u64| (argument as i32).max(1) as usize;
        let woken = match operation & FUTEX_CMD_MASK {
            FUTEX_WAIT_BITSET | FUTEX_WAKE_BITSET if third == 0 => return fail(EINVAL),
            FUTEX_WAIT => return self.futex_wait(first, sleeper, timeout(None)),
            FUTEX_WAIT_BITSET => {
                return self.futex_wait(first, Sleeper { bitset: third, ..sleeper }, timeout(Some(clock)));
            }
            FUTEX_LOCK_PI => return self.lock(first, sleeper, Some(timeout(Some(ClockId::Date)))),
            FUTEX_LOCK_PI2 => return self.lock(first, sleeper, Some(timeout(Some(clock)))),
            FUTEX_TRYLOCK_PI => return self.lock(first, sleeper, None),
            FUTEX_UNLOCK_PI => return self.unlock(first, address),
            FUTEX_WAKE => self.world.wake_futex(first, count(call.args[2]), ANY),
            FUTEX_WAKE_BITSET => self.world.wake_futex(first, count(call.args[2]), third),
            FUTEX_CMP_REQUEUE if self.memory().u32(address) != Some(third) => return fail(EAGAIN),
            FUTEX_REQUEUE | FUTEX_CMP_REQUEUE => {
                let woken = self.world.wake_futex(first, value as usize, ANY);
                let moved = self.world.futexes.take(first, call.args[3] as u32 as usize, |_| true);
                moved.iter().for_each(|&sleeper| self.world.futexes.add(second, sleeper));
                woken + moved.len()
            }
            FUTEX_WAKE_OP => {
                let Some(holds) = operate(self.memory(), call.address(4), third) else { return fail(EFAULT) };
                let woken = self.world.wake_futex(first, count(call.args[2]), ANY);
                woken + if holds { self.world.wake_futex(second, count(call.args[3]), ANY) } else { 0 }
            }
            _ => return fail(ENOSYS),
        };
        // A process outside the tree may be waiting in the kernel.
        let outside = if woken == 0 && matches!(first, Key::Shared(..)) && operation == FUTEX_WAKE {
            self.inject(call)?
        } else {
            0
        };
        Ok(Outcome::Done(woken as i64 + outside))
    }

    pub(crate) fn futex_key(&self, address: GuestAddr, private: bool) -> Key {
        match self.process.space.borrow().find(address).filter(|(_, region)| region.shared && !private) {
            Some((start, crate::space::Region { content: Content::File(file, offset), .. })) => {
                Key::Shared(file.id, offset + (address - start))
            }
            _ => Key::Private(Rc::as_ptr(&self.process.space) as usize, address),
        }
    }

    fn futex_wait(&mut self, key: Key, sleeper: Sleeper, timeout: Timeout) -> Result<Outcome> {
        match self.memory().u32(sleeper.address) {
            None => fail(EFAULT),
            Some(value) if value != sleeper.value => fail(EAGAIN),
            _ => self.futex_sleep(
                key,
                sleeper,
                timeout,
                if timeout.is_some() { Restart::NEVER } else { Restart::IF_ASKED },
            ),
        }
    }

    fn futex_sleep(&mut self, key: Key, sleeper: Sleeper, timeout: Timeout, restart: Restart) -> Result<Outcome> {
        self.sync()?;
        let mut alarm = None;
        if let Some((address, clock)) = timeout {
            let now = clock.map_or(Ok(Nanos::ZERO), |clock| self.clock_reading(clock))?;
            match read_time(self.memory(), address, Nanos(1)) {
                Ok(time) => alarm = Some(self.world.set_alarm(time - now, Purpose::Timeout(self.tid()))),
                Err(errno) => return fail(errno),
            }
        }
        self.world.futexes.add(key, sleeper);
        Ok(Outcome::Blocked(Pending { wait: Wait::Futex, alarm, restart }))
    }

    /// Takes a priority-inheritance lock. Without `patience`, only tries.
    fn lock(&mut self, key: Key, sleeper: Sleeper, patience: Option<Timeout>) -> Result<Outcome> {
        let (memory, address) = (self.memory(), sleeper.address);
        let Some(word) = memory.u32(address) else { return fail(EFAULT) };
        let owner = Tid::from_raw((word & FUTEX_TID_MASK) as i32);
        match patience {
            _ if owner.as_raw() == 0 => {
                memory.write_u32(address, self.world.lock_word(key, self.tid(), word));
                Ok(Outcome::Done(0))
            }
            _ if owner == self.tid() => fail(EDEADLK),
            _ if procfs::is_dead(owner) => fail(ESRCH),
            None => fail(EAGAIN),
            Some(timeout) => {
                memory.write_u32(address, word | FUTEX_WAITERS);
                self.futex_sleep(key, Sleeper { value: word, wants_lock: true, ..sleeper }, timeout, Restart::ALWAYS)
            }
        }
    }

    fn unlock(&mut self, key: Key, address: GuestAddr) -> Result<Outcome> {
        let memory = self.memory();
        if memory.u32(address).map(|word| word & FUTEX_TID_MASK) != Some(self.tid().as_raw() as u32) {
            return fail(EPERM);
        }
        memory.write_u32(address, 0);
        self.world.hand_over(key, 0);
        Ok(Outcome::Done(0))
    }
}

impl World<'_> {
    pub(crate) fn wake_futex(&mut self, key: Key, count: usize, bitset: u32) -> usize {
        let woken = self.futexes.take(key, count, |sleeper| sleeper.bitset & bitset != 0 && !sleeper.wants_lock);
        woken.iter().for_each(|sleeper| self.scheduler.wake(sleeper.thread));
        woken.len()
    }

    /// Wakes the sleepers among `candidates` whose word the kernel or an outsider has changed, with no wake that the
    /// tracer could see: a dead owner's robust lock, say.
    pub(crate) fn wake_changed_futexes(&mut self, candidates: impl Fn(Key, &Sleeper) -> bool) -> bool {
        let mut any = false;
        for (key, sleeper) in self.futexes.find(candidates) {
            let Some(word) = Memory(sleeper.thread).u32(sleeper.address) else { continue };
            if sleeper.wants_lock && word & FUTEX_TID_MASK == 0 {
                self.hand_over(key, word);
            } else if !sleeper.wants_lock && word != sleeper.value {
                self.futexes.remove(sleeper.thread);
                self.scheduler.wake(sleeper.thread);
                any = true;
            }
        }
        any
    }

    /// Gives a free lock, whose word is `word`, to the thread that has waited longest.
    fn hand_over(&mut self, key: Key, word: u32) {
        if let Some(next) = self.futexes.take(key, 1, |sleeper| sleeper.wants_lock).first() {
            Memory(next.thread).write_u32(next.address, self.lock_word(key, next.thread, word));
            self.scheduler.wake(next.thread);
        }
    }

    fn lock_word(&self, key: Key, owner: Tid, old: u32) -> u32 {
        owner.as_raw() as u32 | old & FUTEX_OWNER_DIED | if self.futexes.is_awaited(key) { FUTEX_WAITERS } else { 0 }
    }
}

/// Does the operation of `FUTEX_WAKE_OP`, and returns whether its comparison holds for the old value.
fn operate(memory: Memory, address: GuestAddr, encoded: u32) -> Option<bool> {
    let field = |shift: u32| (encoded as i32) << (20 - shift) >> 20;
    let (operation, comparison, limit) = ((encoded >> 28) as i32, (encoded >> 24 & 15) as i32, field(0));
    let operand = if operation & FUTEX_OP_OPARG_SHIFT != 0 { 1 << (field(12) & 31) } else { field(12) };
    let old = memory.u32(address)? as i32;
    let new = [operand, old.wrapping_add(operand), old | operand, old & !operand, old ^ operand];
    memory.write_u32(address, *new.get((operation & 7) as usize)? as u32).then_some(())?;
    [old == limit, old != limit, old < limit, old <= limit, old > limit, old >= limit].get(comparison as usize).copied()
}

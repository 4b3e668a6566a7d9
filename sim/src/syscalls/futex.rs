//! Futexes, emulated so that who wakes depends only on the schedule.

use super::clocks::read_time;
use super::pending::{Pending, Plan, Restart, Wait, fail};
use crate::caller::Caller;
use crate::error::Result;
use crate::futexes::{Futexes, Key, Sleeper};
use crate::ids::Ids;
use crate::monitor::Monitor;
use crate::os::memory::Memory;
use crate::os::procfs;
use crate::os::registers::Call;
use crate::space::Space;
use crate::timeline::{Purpose, ThreadClock};
use crate::timers::ClockId;
use events::GuestAddr;
use libc::*;
use schedule::Nanos;
use std::cell::RefCell;
use std::rc::Rc;

const ANY: u32 = u32::MAX;

/// A timeout argument: absent, relative, or a reading of a clock.
type Timeout = Option<(GuestAddr, Option<ClockId>)>;

pub(super) struct Futex<'a, 'w> {
    pub(super) caller: Caller<'a>,
    pub(super) clock: ThreadClock<'a>,
    pub(super) space: &'a Rc<RefCell<Space>>,
    pub(super) futexes: &'a mut Futexes,
    pub(super) ids: &'a Ids,
    pub(super) monitor: &'a mut Monitor<'w>,
}

impl Futex<'_, '_> {
    pub(super) fn plan(&mut self, call: Call) -> Result<Plan> {
        let (address, operation, value, third) =
            (call.address(0), call.int(1), call.args[2] as u32, call.args[5] as u32);
        if call.number == SYS_sched_yield {
            self.clock.time.scheduler.end_turn();
            return Ok(Plan::Return(0));
        } else if !address.0.is_multiple_of(4) {
            return fail(EINVAL);
        }
        let key = |address| Key::of(self.space, address, operation & FUTEX_PRIVATE_FLAG != 0);
        let (first, second) = (key(address), key(call.address(4)));
        let clock = if operation & FUTEX_CLOCK_REALTIME != 0 { ClockId::Date } else { ClockId::Uptime };
        let timeout = |clock| call.pointer(3).map(|time| (time, clock));
        let (thread, memory) = (self.caller.tid(), self.caller.memory());
        let id = self.ids.shown(thread) as u32;
        let sleeper = Sleeper { thread, id, memory: memory.clone(), address, value, bitset: ANY, wants_lock: false };
        let count = |argument: u64| (argument as i32).max(1) as usize;
        let woken = match operation & FUTEX_CMD_MASK {
            FUTEX_WAIT_BITSET | FUTEX_WAKE_BITSET if third == 0 => return fail(EINVAL),
            FUTEX_WAIT => return self.wait(first, sleeper, timeout(None)),
            FUTEX_WAIT_BITSET => return self.wait(first, Sleeper { bitset: third, ..sleeper }, timeout(Some(clock))),
            FUTEX_LOCK_PI => return self.lock(first, sleeper, Some(timeout(Some(ClockId::Date)))),
            FUTEX_LOCK_PI2 => return self.lock(first, sleeper, Some(timeout(Some(clock)))),
            FUTEX_TRYLOCK_PI => return self.lock(first, sleeper, None),
            FUTEX_UNLOCK_PI => return self.unlock(first, &sleeper),
            FUTEX_WAKE => self.wake(first, count(call.args[2]), ANY),
            FUTEX_WAKE_BITSET => self.wake(first, count(call.args[2]), third),
            FUTEX_CMP_REQUEUE if memory.u32(address) != Some(third) => return fail(EAGAIN),
            FUTEX_REQUEUE | FUTEX_CMP_REQUEUE => {
                let woken = self.wake(first, value as usize, ANY);
                let moved = self.futexes.take(first, call.args[3] as u32 as usize, |_| true);
                woken + moved.into_iter().map(|sleeper| self.futexes.add(second, sleeper)).count()
            }
            FUTEX_WAKE_OP => {
                let Some(holds) = operate(&memory, call.address(4), third) else { return fail(EFAULT) };
                let woken = self.wake(first, count(call.args[2]), ANY);
                woken + if holds { self.wake(second, count(call.args[3]), ANY) } else { 0 }
            }
            FUTEX_WAIT_REQUEUE_PI | FUTEX_CMP_REQUEUE_PI => {
                self.monitor.note_refusal("requeueing to a priority-inheritance futex");
                return fail(ENOSYS);
            }
            _ => return fail(ENOSYS),
        };
        // A process outside the tree may be waiting in the kernel.
        let asks_kernel = woken == 0 && matches!(first, Key::Shared(..)) && operation == FUTEX_WAKE;
        Ok(Plan::Return(if asks_kernel { self.caller.call(call)? } else { woken as i64 }))
    }

    fn wake(&mut self, key: Key, count: usize, bitset: u32) -> usize {
        self.futexes.wake(key, count, bitset, &mut self.clock.time.scheduler)
    }

    fn wait(&mut self, key: Key, sleeper: Sleeper, timeout: Timeout) -> Result<Plan> {
        match crate::copies::u32(self.caller.tracee, sleeper.address)? {
            None => fail(EFAULT),
            Some(value) if value != sleeper.value => fail(EAGAIN),
            _ => self.sleep(key, sleeper, timeout, if timeout.is_some() { Restart::NEVER } else { Restart::IF_ASKED }),
        }
    }

    fn sleep(&mut self, key: Key, sleeper: Sleeper, timeout: Timeout, restart: Restart) -> Result<Plan> {
        self.clock.sync()?;
        let (time, mut alarm) = (&mut *self.clock.time, None);
        if let Some((address, clock)) = timeout {
            let now = clock.map_or(Nanos::ZERO, |clock| time.reading(clock));
            match read_time(&sleeper.memory, address, Nanos(1)) {
                Ok(end) => alarm = Some(time.set_alarm(end - now, Purpose::Timeout(sleeper.thread))),
                Err(errno) => return fail(errno),
            }
        }
        self.futexes.add(key, sleeper);
        Ok(Plan::Block(Pending { wait: Wait::Futex, alarm, restart }))
    }

    /// Takes a priority-inheritance lock. Without `timeout`, only tries.
    fn lock(&mut self, key: Key, sleeper: Sleeper, timeout: Option<Timeout>) -> Result<Plan> {
        let (memory, address) = (&sleeper.memory, sleeper.address);
        let Some(word) = memory.u32(address) else { return fail(EFAULT) };
        let owner = word & FUTEX_TID_MASK;
        match timeout {
            _ if owner == 0 => {
                memory.write_u32(address, self.futexes.lock_word(key, sleeper.id, word));
                Ok(Plan::Return(0))
            }
            _ if owner == sleeper.id => fail(EDEADLK),
            _ if procfs::is_dead(self.ids.resolve(sleeper.thread, owner as i32)) => fail(ESRCH),
            None => fail(EAGAIN),
            Some(timeout) => {
                memory.write_u32(address, word | FUTEX_WAITERS);
                self.sleep(key, Sleeper { value: word, wants_lock: true, ..sleeper }, timeout, Restart::ALWAYS)
            }
        }
    }

    fn unlock(&mut self, key: Key, owner: &Sleeper) -> Result<Plan> {
        if owner.memory.u32(owner.address).map(|word| word & FUTEX_TID_MASK) != Some(owner.id) {
            return fail(EPERM);
        }
        owner.memory.write_u32(owner.address, 0);
        self.futexes.hand_over(key, 0, &mut self.clock.time.scheduler);
        Ok(Plan::Return(0))
    }
}

/// Does the operation of `FUTEX_WAKE_OP`, and returns whether its comparison holds for the old value.
fn operate(memory: &Memory, address: GuestAddr, encoded: u32) -> Option<bool> {
    let field = |shift: u32| (encoded as i32) << (20 - shift) >> 20;
    let (operation, comparison, limit) = ((encoded >> 28) as i32, (encoded >> 24 & 15) as i32, field(0));
    let operand = if operation & FUTEX_OP_OPARG_SHIFT != 0 { 1 << (field(12) & 31) } else { field(12) };
    let old = memory.u32(address)? as i32;
    let new = [operand, old.wrapping_add(operand), old | operand, old & !operand, old ^ operand];
    memory.write_u32(address, *new.get((operation & 7) as usize)? as u32).then_some(())?;
    [old == limit, old != limit, old < limit, old <= limit, old > limit, old >= limit].get(comparison as usize).copied()
}

//! Calls that ask about the processors, the memory, the limits and for random bytes.

use super::{Outcome, fail, written};
use crate::error::Result;
use crate::machine::{MEMORY_BYTES, PROCESSORS, STACK_LIMIT, UPTIME};
use crate::os::ptrace;
use crate::os::registers::Call;
use crate::world::Guest;
use events::{GuestAddr, GuestMemory};
use schedule::Nanos;

/// The most that the kernel hands out in one call.
const MOST_RANDOM_BYTES: u64 = (32 << 20) - 1;

impl Guest<'_, '_> {
    /// A thread's affinity is only remembered. One that is not the caller's reads as the caller's.
    pub(super) fn affinity(&mut self, call: Call) -> Result<Outcome> {
        let (memory, all) = (self.memory(), (1 << PROCESSORS) - 1);
        if call.number == libc::SYS_getcpu {
            let answers = [(0, self.thread.affinity.trailing_zeros()), (1, 0)];
            return written(
                answers.iter().all(|&(index, value)| call.pointer(index).is_none_or(|at| memory.write_u32(at, value))),
            );
        }
        let is_own = [0, self.tid().as_raw()].contains(&call.int(0));
        if !is_own && (call.int(0) < 0 || !crate::os::procfs::path(crate::os::Tid::from_raw(call.int(0)), "").exists())
        {
            return fail(libc::ESRCH);
        } else if call.number == libc::SYS_sched_getaffinity {
            return match call.args[1] as u32 {
                size if size == 0 || !size.is_multiple_of(8) => fail(libc::EINVAL),
                _ if memory.write_words(call.address(2), &[self.thread.affinity]) => Ok(Outcome::Done(8)),
                _ => fail(libc::EFAULT),
            };
        }
        let mut first = [0];
        if call.args[1] > 0 && memory.read(call.address(2), &mut first) == 0 {
            return fail(libc::EFAULT);
        } else if u64::from(first[0]) & all == 0 {
            return fail(libc::EINVAL);
        } else if is_own {
            self.thread.affinity = u64::from(first[0]) & all;
        }
        Ok(Outcome::Done(0))
    }

    /// The stack limit sets the size of threads' stacks, so it reads as a fixed one until the program sets its own.
    pub(super) fn limits(&mut self, call: Call) -> Result<Outcome> {
        let (is_own, resource, new, old) = match call.number {
            libc::SYS_getrlimit => (true, call.int(0), None, call.pointer(1)),
            libc::SYS_setrlimit => (true, call.int(0), call.pointer(1), None),
            _ => ([0, self.process.id.as_raw()].contains(&call.int(0)), call.int(1), call.pointer(2), call.pointer(3)),
        };
        if !is_own || resource != libc::RLIMIT_STACK as i32 || self.process.traits.own_stack_limit {
            return self.unchanged();
        }
        let result = if new.is_some() { self.inject(call)? } else { 0 };
        self.process.traits.own_stack_limit = new.is_some() && result == 0;
        match old {
            Some(old) if result == 0 => written(self.memory().write_words(old, &[STACK_LIMIT, libc::RLIM_INFINITY])),
            _ => Ok(Outcome::Done(result)),
        }
    }

    /// Gives the program as much stack as it is told that it has, if the hard limit allows.
    pub(crate) fn raise_stack_limit(&mut self) -> Result<()> {
        let limits = nix::sys::resource::getrlimit(nix::sys::resource::Resource::RLIMIT_STACK).ok();
        if let Some((_, hard)) = limits.filter(|&(soft, _)| soft < STACK_LIMIT && self.world.machine.is_fixed()) {
            let raised = self.stage(&[hard.min(STACK_LIMIT), hard]);
            self.inject(Call::new(libc::SYS_setrlimit, &[libc::RLIMIT_STACK.into(), raised.0]))?;
        }
        Ok(())
    }

    pub(super) fn sysinfo(&mut self, call: Call) -> Result<Outcome> {
        if !self.world.machine.is_fixed() {
            return self.unchanged();
        }
        let uptime = (UPTIME + self.now()?).whole(Nanos::SECOND);
        // Uptime, three loads, total and free memory, four more sizes, processes, two high sizes, and the unit.
        written(
            self.memory()
                .write_words(call.address(0), &[uptime, 0, 0, 0, MEMORY_BYTES, MEMORY_BYTES, 0, 0, 0, 0, 1, 0, 0, 1]),
        )
    }

    pub(super) fn arch_prctl(&mut self, call: Call) -> Result<Outcome> {
        const SET_GS: i32 = 0x1001;
        const GET_GS: i32 = 0x1004;
        // The sieve keeps the size of an access where a tagged address has its tag.
        const TAGGED_ADDRESSES: std::ops::RangeInclusive<i32> = 0x4001..=0x4004;
        // The rest concern features that the fixed processor lacks.
        let is_lacking = !(SET_GS..=GET_GS).contains(&call.int(0)) && self.world.machine.is_fixed();
        if is_lacking || TAGGED_ADDRESSES.contains(&call.int(0)) {
            return fail(libc::EINVAL);
        }
        let result = self.inject(call)?;
        let (now, registers) = (ptrace::registers(self.tid())?, &mut self.thread.tracee.registers);
        (registers.fs, registers.gs, registers.fs_base, registers.gs_base) = (now.fs, now.gs, now.fs_base, now.gs_base);
        Ok(Outcome::Done(result))
    }

    /// A process that is not dumpable shuts out its own tracer, so the flag is only remembered.
    pub(super) fn prctl(&mut self, call: Call) -> Result<Outcome> {
        let dumpable = &mut self.process.traits.dumpable;
        match (call.int(0), call.args[1]) {
            (libc::PR_GET_DUMPABLE, _) => Ok(Outcome::Done((*dumpable).into())),
            (libc::PR_SET_DUMPABLE, value @ (0 | 1)) => {
                *dumpable = value == 1;
                Ok(Outcome::Done(0))
            }
            _ => self.unchanged(),
        }
    }

    pub(super) fn getrandom(&mut self, call: Call) -> Result<Outcome> {
        let (length, flags) = (call.args[1], call.args[2] as u32);
        let is_valid = flags <= (libc::GRND_INSECURE | libc::GRND_NONBLOCK);
        let is_secure = flags & libc::GRND_INSECURE == 0;
        // glibc's allocator takes a word to detect double frees with, which changes no count.
        let is_allocator_key =
            (length, flags) == (8, libc::GRND_NONBLOCK) && std::mem::take(&mut self.process.starting);
        if is_valid && is_secure && length > 0 && !is_allocator_key {
            self.world.note_secrets();
        }
        if !is_valid || is_secure && !self.world.machine.seeded_secrets {
            return self.unchanged();
        }
        self.draw_seeded([(call.address(0), length)])
    }

    pub(super) fn draw_seeded(&mut self, buffers: impl IntoIterator<Item = (GuestAddr, u64)>) -> Result<Outcome> {
        let mut total = 0;
        for (address, length) in buffers {
            let bytes = self.process.random.bytes(length.min(MOST_RANDOM_BYTES - total) as usize);
            if !self.memory().write(address, &bytes) {
                return fail(libc::EFAULT);
            }
            total += bytes.len() as u64;
        }
        Ok(Outcome::Done(total as i64))
    }
}

//! Calls that ask about the processors, the memory, the limits and for random bytes.

use super::pending::{Plan, fail, written};
use super::table::SYS_map_shadow_stack;
use crate::HostHazard;
use crate::caller::Caller;
use crate::error::Result;
use crate::ids::Ids;
use crate::machine::{MEMORY_BYTES, Machine, PROCESSORS, STACK_LIMIT, UPTIME};
use crate::monitor::Monitor;
use crate::os::memory::Memory;
use crate::os::registers::Call;
use crate::os::{procfs, ptrace};
use crate::process::Traits;
use crate::timeline::ThreadClock;
use events::{GuestAddr, GuestMemory};
use schedule::{Nanos, Random};

/// The most that the kernel hands out in one call.
const MOST_RANDOM_BYTES: u64 = (32 << 20) - 1;

pub(super) struct Questions<'a, 'w> {
    pub(super) caller: Caller<'a>,
    pub(super) clock: ThreadClock<'a>,
    pub(super) affinity: &'a mut u64,
    pub(super) traits: &'a mut Traits,
    pub(super) random: &'a mut Random,
    pub(super) machine: &'a Machine,
    pub(super) ids: &'a Ids,
    pub(super) monitor: &'a mut Monitor<'w>,
}

impl Questions<'_, '_> {
    #[expect(non_upper_case_globals, reason = "the kernel's names")]
    pub(super) fn plan(&mut self, call: Call) -> Result<Plan> {
        match call.number {
            libc::SYS_getrandom => self.getrandom(call),
            libc::SYS_arch_prctl => self.arch_prctl(call),
            libc::SYS_io_uring_setup if self.machine.io_uring => {
                self.monitor.host_hazard(HostHazard::IoUring);
                Ok(Plan::Pass)
            }
            libc::SYS_io_uring_setup => {
                self.monitor.note_refusal("io_uring_setup");
                fail(libc::ENOSYS)
            }
            // Translated code does not return to where it was called from, which a shadow stack forbids.
            SYS_map_shadow_stack => fail(libc::EOPNOTSUPP),
            _ if !self.machine.is_fixed() => Ok(Plan::Pass),
            // The fixed processor has no protection keys.
            libc::SYS_pkey_alloc => fail(libc::ENOSPC),
            libc::SYS_pkey_free => fail(libc::EINVAL),
            libc::SYS_sysinfo => self.sysinfo(call),
            libc::SYS_getrlimit | libc::SYS_setrlimit | libc::SYS_prlimit64 => self.limits(call),
            _ => self.affinity(call),
        }
    }

    /// A thread's affinity is only remembered. One that is not the caller's reads as the caller's.
    fn affinity(&mut self, call: Call) -> Result<Plan> {
        let (memory, all) = (self.caller.memory(), (1 << PROCESSORS) - 1);
        if call.number == libc::SYS_getcpu {
            let answers = [(0, self.affinity.trailing_zeros()), (1, 0)];
            return written(
                answers.iter().all(|&(index, value)| call.pointer(index).is_none_or(|at| memory.write_u32(at, value))),
            );
        }
        let subject = self.ids.resolve(self.caller.tid(), call.int(0));
        let is_own = call.int(0) == 0 || subject == self.caller.tid();
        if !is_own && (call.int(0) < 0 || procfs::path(subject, "").metadata().is_err()) {
            return fail(libc::ESRCH);
        } else if call.number == libc::SYS_sched_getaffinity {
            return match call.args[1] as u32 {
                size if size == 0 || !size.is_multiple_of(8) => fail(libc::EINVAL),
                _ if memory.write_words(call.address(2), &[*self.affinity]) => Ok(Plan::Return(8)),
                _ => fail(libc::EFAULT),
            };
        }
        let mut first = [0];
        if call.args[1] > 0 && memory.read(call.address(2), &mut first) == 0 {
            return fail(libc::EFAULT);
        } else if u64::from(first[0]) & all == 0 {
            return fail(libc::EINVAL);
        } else if is_own {
            *self.affinity = u64::from(first[0]) & all;
        }
        Ok(Plan::Return(0))
    }

    /// The stack limit sets the size of threads' stacks, so it reads as a fixed one until the program sets its own.
    fn limits(&mut self, call: Call) -> Result<Plan> {
        let (is_own, resource, new, old) = match call.number {
            libc::SYS_getrlimit => (true, call.int(0), None, call.pointer(1)),
            libc::SYS_setrlimit => (true, call.int(0), call.pointer(1), None),
            _ => (
                call.int(0) == 0 || self.ids.resolve(self.caller.tid(), call.int(0)) == self.caller.process,
                call.int(1),
                call.pointer(2),
                call.pointer(3),
            ),
        };
        if !is_own || resource != libc::RLIMIT_STACK as i32 {
            return Ok(Plan::Pass);
        }
        let (memory, shown) =
            (self.caller.memory(), self.traits.stack_limit.unwrap_or([STACK_LIMIT, libc::RLIM_INFINITY]));
        if let Some(address) = new {
            let Some([soft, hard]) = memory.words(address) else { return fail(libc::EFAULT) };
            // The program has been told of no hard limit, so the host's must not make its call fail.
            let [_, real] = stack_limit(&mut self.caller)?;
            let most = if hard <= shown[1] { real } else { libc::RLIM_INFINITY };
            match if soft > hard {
                -i64::from(libc::EINVAL)
            } else {
                set_stack_limit(&mut self.caller, [soft.min(most), hard.min(most)])?
            } {
                0 => self.traits.stack_limit = Some([soft, hard]),
                error => return Ok(Plan::Return(error)),
            }
        }
        written(old.is_none_or(|old| memory.write_words(old, &shown)))
    }

    fn sysinfo(&mut self, call: Call) -> Result<Plan> {
        let uptime = (UPTIME + self.clock.now()?).whole(Nanos::SECOND);
        // Uptime, three loads, total and free memory, four more sizes, processes, two high sizes, and the unit.
        written(
            self.caller
                .memory()
                .write_words(call.address(0), &[uptime, 0, 0, 0, MEMORY_BYTES, MEMORY_BYTES, 0, 0, 0, 0, 1, 0, 0, 1]),
        )
    }

    fn arch_prctl(&mut self, call: Call) -> Result<Plan> {
        const SET_GS: i32 = 0x1001;
        const GET_GS: i32 = 0x1004;
        // The sieve keeps the size of an access where a tagged address has its tag.
        const TAGGED_ADDRESSES: std::ops::RangeInclusive<i32> = 0x4001..=0x4004;
        const ENABLE_SHADOW_STACK: i32 = 0x5001;
        // The rest concern features that the fixed processor lacks.
        let is_lacking = !(SET_GS..=GET_GS).contains(&call.int(0)) && self.machine.is_fixed();
        if call.int(0) == ENABLE_SHADOW_STACK && !is_lacking {
            return fail(libc::EOPNOTSUPP);
        } else if is_lacking || TAGGED_ADDRESSES.contains(&call.int(0)) {
            return fail(libc::EINVAL);
        }
        let result = self.caller.inject(call)?;
        let (now, registers) = (ptrace::registers(self.caller.tid())?, &mut self.caller.tracee.registers);
        (registers.fs, registers.gs, registers.fs_base, registers.gs_base) = (now.fs, now.gs, now.fs_base, now.gs_base);
        Ok(Plan::Return(result))
    }

    fn getrandom(&mut self, call: Call) -> Result<Plan> {
        let (length, flags) = (call.args[1], call.args[2] as u32);
        let is_valid = flags <= (libc::GRND_INSECURE | libc::GRND_NONBLOCK);
        let is_secure = flags & libc::GRND_INSECURE == 0;
        // glibc's allocator takes a word to detect double frees with, which changes no count.
        let is_allocator_key = (length, flags) == (8, libc::GRND_NONBLOCK) && std::mem::take(&mut self.traits.starting);
        if is_valid && is_secure && length > 0 && !is_allocator_key {
            self.monitor.note_secrets(self.machine);
        }
        if !is_valid || is_secure && !self.machine.seeded_secrets {
            return Ok(Plan::Pass);
        }
        draw_seeded(self.random, &self.caller.memory(), [(call.address(0), length)])
    }
}

pub(super) fn draw_seeded(
    random: &mut Random,
    memory: &Memory,
    buffers: impl IntoIterator<Item = (GuestAddr, u64)>,
) -> Result<Plan> {
    let mut total = 0;
    for (address, length) in buffers {
        let bytes = random.bytes(length.min(MOST_RANDOM_BYTES - total) as usize);
        if !memory.write(address, &bytes) {
            return fail(libc::EFAULT);
        }
        total += bytes.len() as u64;
    }
    Ok(Plan::Return(total as i64))
}

/// Gives the program as much stack as it is told that it has, if the hard limit allows.
pub(crate) fn raise_stack_limit(mut caller: Caller) -> Result<()> {
    match stack_limit(&mut caller)? {
        [soft, hard] if soft < STACK_LIMIT => set_stack_limit(&mut caller, [hard.min(STACK_LIMIT), hard]).map(drop),
        _ => Ok(()),
    }
}

fn stack_limit(caller: &mut Caller) -> Result<[u64; 2]> {
    let place = caller.stage(&[libc::RLIM_INFINITY; 2]);
    caller.inject(Call::new(libc::SYS_getrlimit, &[libc::RLIMIT_STACK.into(), place.0]))?;
    Ok(caller.memory().words(place).unwrap_or([libc::RLIM_INFINITY; 2]))
}

fn set_stack_limit(caller: &mut Caller, limits: [u64; 2]) -> Result<i64> {
    caller.inject(Call::new(libc::SYS_setrlimit, &[libc::RLIMIT_STACK.into(), caller.stage(&limits).0]))
}

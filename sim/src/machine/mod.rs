//! The machine that the program sees.

pub(crate) mod cpuid;
pub(crate) mod files;
pub(crate) mod process_files;
pub(crate) mod sysfs;

use crate::{Clock, Config, Cpu, Options};
use isa::Level;
use schedule::Nanos;
use std::time::SystemTime;

pub(crate) const PROCESSORS: u32 = 4;
pub(crate) const MEMORY_BYTES: u64 = 16 << 30;
pub(crate) const STACK_LIMIT: u64 = 8 << 20;
/// The unit of `times`, and of the times in `/proc`.
pub(crate) const CLOCK_TICK: Nanos = Nanos::MILLISECOND.times(10);
/// The monotonic clock at the start.
pub(crate) const UPTIME: Nanos = Nanos::SECOND.times(1000);
/// How far below the interrupted stack pointer a signal handler's frame begins. The kernel's own distance follows the
/// size of the host's vector registers; this one has room for AVX-512.
pub(crate) const SIGNAL_FRAME_DEPTH: u64 = 4096;

/// What a hermetic run says of the host, in the order of `struct utsname`.
pub(crate) const SYSTEM_NAMES: [&str; 6] = ["Linux", "localhost", "5.15.0", "#1 SMP", "x86_64", "(none)"];

pub(crate) struct Machine {
    pub(crate) cpu: Cpu,
    pub(crate) virtual_clock: bool,
    /// The date at the start, since 1970.
    pub(crate) date: Nanos,
    pub(crate) fixed_date: bool,
    pub(crate) seed: u64,
    pub(crate) seeded_secrets: bool,
    pub(crate) hermetic: bool,
    pub(crate) io_uring: bool,
}

impl Machine {
    pub(crate) fn new(config: &Config, options: Options) -> Self {
        // A program that starts natively has met the host's processor and clock, and must go on seeing them.
        let native = config.fast_forward.is_some();
        let date = config.date.unwrap_or_else(SystemTime::now);
        Self {
            cpu: if native { Cpu::Host } else { config.cpu },
            virtual_clock: config.clock == Clock::Virtual && !native,
            date: date.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().into(),
            fixed_date: config.date.is_some(),
            seed: config.seed,
            seeded_secrets: config.seed_secure_randomness,
            hermetic: options.hermetic,
            io_uring: options.io_uring,
        }
    }

    /// Whether the processor, the processor count, the memory size and the stack limit are fixed.
    pub(crate) fn is_fixed(&self) -> bool {
        self.cpu != Cpu::Host
    }

    pub(crate) fn level(&self) -> Option<Level> {
        match self.cpu {
            Cpu::V2 => Some(Level::V2),
            Cpu::V3 => Some(Level::V3),
            Cpu::Host => None,
        }
    }

    /// The entries of the auxiliary vector that describe the processor, given the kernel's.
    pub(crate) fn capabilities(&self, kernel: impl Fn(u64) -> u64) -> [[u64; 2]; 3] {
        const AT_MINSIGSTKSZ: u64 = 51;
        let features = cpuid::answer(self.cpu, 0, 1, 0)[3].into();
        let fixed = [[libc::AT_HWCAP, features], [libc::AT_HWCAP2, 0], [AT_MINSIGSTKSZ, SIGNAL_FRAME_DEPTH + 512]];
        fixed.map(|[key, value]| [key, if self.is_fixed() { value } else { kernel(key) }])
    }
}

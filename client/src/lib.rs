//! Lets a program talk to the rgrind profiler: mark regions, and read what they cost.
//!
//! Outside rgrind each function costs a few instructions and does nothing, and on other targets than x86-64 Linux it
//! costs none. Callgrind understands all but [`count`] and [`measure`].
//!
//! ```
//! let mut numbers = [3, 1, 2];
//! let ((), instructions) = rgrind_client::measure(c"Ir", || numbers.sort());
//! if let Some(instructions) = instructions {
//!     assert!(instructions < 5_000);
//! }
//! ```

#![no_std]

use core::ffi::CStr;
use core::hint::black_box;

#[derive(Clone, Copy)]
enum Request {
    IsRunning = 0x1001,
    Dump = 0x4354_0000,
    Zero = 0x4354_0001,
    ToggleCollect = 0x4354_0002,
    DumpAs = 0x4354_0003,
    Start = 0x4354_0004,
    Stop = 0x4354_0005,
    Count = 0x5247_0000,
}

/// Whether the program runs under rgrind or Valgrind.
#[inline(always)]
pub fn is_running() -> bool {
    send(Request::IsRunning, c"").is_some()
}

/// How much of an event, such as `c"Ir"` or `c"D1mr"`, this process has collected so far, in all its threads.
///
/// Dumps and zeroing do not change it. It is `None` outside rgrind, and for an event that the run does not count.
#[inline(always)]
pub fn count(event: &CStr) -> Option<u64> {
    send(Request::Count, event)
}

/// Runs `region`, and returns its result and by how much it raised [`count`]. That includes a few instructions of
/// this function's own, as many as for an empty region.
#[inline(always)]
pub fn measure<T>(event: &CStr, region: impl FnOnce() -> T) -> (T, Option<u64>) {
    let before = count(event);
    // The optimiser could otherwise move a pure computation out from between the two readings.
    let result = black_box(black_box(region)());
    let after = count(event);
    (result, after.zip(before).map(|(after, before)| after - before))
}

/// Writes the costs so far as a part of the profile, and starts again from zero.
#[inline(always)]
pub fn dump() {
    send(Request::Dump, c"");
}

/// Like [`dump`], with a label that the part records as its trigger.
#[inline(always)]
pub fn dump_as(label: &CStr) {
    send(Request::DumpAs, label);
}

/// Drops the costs since the last part.
#[inline(always)]
pub fn zero() {
    send(Request::Zero, c"");
}

/// Flips collection for this thread. The caches are simulated either way.
#[inline(always)]
pub fn toggle_collect() {
    send(Request::ToggleCollect, c"");
}

/// Starts all simulation, which `--instr-atstart=no` or [`stop`] has turned off.
#[inline(always)]
pub fn start() {
    send(Request::Start, c"");
}

/// Stops all simulation.
#[inline(always)]
pub fn stop() {
    send(Request::Stop, c"");
}

#[inline(always)]
fn send(request: Request, text: &CStr) -> Option<u64> {
    const UNANSWERED: u64 = u64::MAX;
    let answer = exchange(&[request as u64, text.as_ptr().expose_provenance() as u64, 0, 0, 0, 0], UNANSWERED);
    (answer != UNANSWERED).then_some(answer)
}

#[cfg(all(target_arch = "x86_64", target_os = "linux", not(miri)))]
#[inline(always)]
fn exchange(words: &[u64; 6], mut answer: u64) -> u64 {
    // SAFETY: the rotations add up to none, so natively only the flags change. A profiler reads `words` and the text
    // that they point to, and writes only `rdx`.
    unsafe {
        core::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") words.as_ptr(), inout("rdx") answer, options(nostack),
        );
    }
    answer
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux", not(miri))))]
#[inline(always)]
fn exchange(_words: &[u64; 6], unanswered: u64) -> u64 {
    unanswered
}

//! Why the cost of a measured function may mislead, as the last part of a run records it.

use crate::profile::Header;

/// The key of the `desc:` line that says what a pattern has matched for want of an exact match.
pub const SUFFIX_MATCH: &str = "Matched as a suffix";

/// The key of the `desc:` line that says why a part's heap events miss allocations.
pub const UNSEEN_HEAP: &str = "Heap not seen";

/// The key of the `desc:` line that says how many busy threads have shared the simulated caches.
pub const BUSY_THREADS: &str = "Busy threads";

/// The key of the `desc:` line with the version of the model behind the cycle events.
pub const CYCLE_MODEL: &str = "Cycle model";

/// A sentence, if the heap events of the part with this header miss allocations.
pub fn unseen_heap(header: &Header) -> Option<String> {
    header.description(UNSEEN_HEAP).map(|why| format!("the heap events miss allocations: {why}"))
}

/// A sentence, if several threads have shared its caches.
pub fn busy_threads(header: &Header) -> Option<String> {
    header.description(BUSY_THREADS).map(|count| {
        format!(
            "{count} busy threads shared one set of caches, so the misses leave out the lines that would move between \
             cores; --sharing estimates those"
        )
    })
}

const LEFT_OUT: &str = "Left out in other threads";
const CLOCK_READS: &str = "Clock reads while measuring";

/// Work that is left out is much from one part in this many of what was collected.
const MUCH: u64 = 20;
/// Waking or parking a thread takes some hundreds of instructions, which is no work.
const LEAST_WORK: u64 = 2000;
/// Two reads only time a function. Repeating it until a time has passed takes more.
const FEWEST_READS_TO_ADAPT: u64 = 3;

/// What happened around the functions that `--collect-in` and `--collect-during` name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Caveats {
    /// Instructions that other threads and processes executed, uncollected, while one was running.
    pub left_out: u64,
    /// Reads of the virtual clock between the first entry of one and the last exit.
    pub clock_reads: u64,
}

impl Caveats {
    /// The sum of what these headers record.
    pub fn read<'a>(headers: impl IntoIterator<Item = &'a Header>) -> Self {
        let mut sum = Self::default();
        for (key, value) in headers.into_iter().flat_map(|header| &header.descriptions) {
            let count = match key.as_str() {
                LEFT_OUT => &mut sum.left_out,
                CLOCK_READS => &mut sum.clock_reads,
                _ => continue,
            };
            *count = count.saturating_add(value.parse().unwrap_or(0));
        }
        sum
    }

    /// The `desc:` lines that [`Self::read`] reads.
    pub fn descriptions(self) -> impl Iterator<Item = (String, String)> {
        let counts = [(LEFT_OUT, self.left_out), (CLOCK_READS, self.clock_reads)];
        counts.into_iter().filter(|&(_, count)| count > 0).map(|(key, count)| (key.into(), count.to_string()))
    }

    /// The facts, if much was left out beside `collected` instructions. The remedy is the caller's to add.
    pub fn much_left_out(self, collected: u64) -> Option<String> {
        (self.left_out >= LEAST_WORK.max(collected / MUCH)).then(|| {
            format!(
                "while the measured function ran, other threads or processes executed {} instructions that are not \
                 among the {collected} collected",
                self.left_out
            )
        })
    }

    /// The warnings for a run of the profiler that collected so many instructions.
    pub fn warnings(self, collected: u64) -> Vec<String> {
        let threads = self.much_left_out(collected).map(|facts| facts + "; --collect-during=F counts them too");
        let clock = (self.clock_reads >= FEWEST_READS_TO_ADAPT).then(|| {
            format!(
                "the clock was read {} times in and between the calls of the measured function. If it decides how \
                 much work is done, as in a benchmark harness, slower code does less and the count hides that; \
                 fix the amount of work, or let `rgrind bench` measure one iteration",
                self.clock_reads
            )
        });
        threads.into_iter().chain(clock).collect()
    }
}

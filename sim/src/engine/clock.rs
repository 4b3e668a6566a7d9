//! Lets translated code read the virtual clock by itself, in a process that does so often.

use crate::port::Port;
use crate::process::Thread;
use crate::timeline::Timeline;
use crate::timers::ClockId;
use translate::Word;

/// Translated code needs a budget for it, which slows all other code a little and has to be translated in. That pays
/// once so many readings have come within so many instructions.
const READS: u32 = 1000;
const INSTRUCTIONS: u64 = 30_000_000;

/// The readings that the tracer has answered.
#[derive(Default)]
pub(crate) struct ClockReads {
    count: u32,
    /// The process's instructions when counting last began.
    since: u64,
    pub(super) are_frequent: bool,
}

impl ClockReads {
    pub(crate) fn note(&mut self, instructions: u64) {
        self.count += 1;
        if self.count == READS {
            self.are_frequent |= instructions - self.since < INSTRUCTIONS;
            (self.count, self.since) = (0, instructions);
        }
    }
}

/// Tells translated code what the clocks show while the budget is `budget`. They must be up to date.
pub(super) fn share(port: &Port, thread: &Thread, time: &Timeline, budget: u64, with_date: bool) {
    let origin = |clock| time.reading(clock).0.wrapping_sub(budget);
    let (date, uptime) = (if with_date { origin(ClockId::Date) } else { 0 }, origin(ClockId::Uptime));
    for number in 0..Word::CLOCKS {
        let origin = match number.into() {
            libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE => date,
            libc::CLOCK_PROCESS_CPUTIME_ID => origin(ClockId::Process(thread.process)),
            libc::CLOCK_THREAD_CPUTIME_ID => origin(ClockId::Thread(thread.id)),
            _ => uptime,
        };
        port.set_word(Word::ClockOrigin(number), origin);
    }
    port.set_word(Word::TimeStampOrigin, if thread.traits.time_stamp_faults { 0 } else { uptime });
}

/// Leaves all readings to the tracer again.
pub(super) fn withdraw(port: &Port) {
    (0..Word::CLOCKS).map(Word::ClockOrigin).chain([Word::TimeStampOrigin]).for_each(|word| port.set_word(word, 0));
}

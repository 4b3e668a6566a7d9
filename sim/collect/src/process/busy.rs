//! How many threads have done a good part of a process's work.

/// A thread is busy from so many instructions on, and from one part in [`SHARE`] of the busiest thread's.
const LEAST: u64 = 200_000;
const SHARE: u64 = 20;

/// The instructions of each thread, by its number, up to the last switch.
#[derive(Debug, Default)]
pub struct BusyThreads {
    executed: Vec<u64>,
    running: usize,
    switched_at: u64,
}

impl BusyThreads {
    /// `thread` runs from the moment at which the process has executed so many instructions.
    pub fn switch(&mut self, thread: u32, executed: u64) {
        self.catch_up(executed);
        self.running = thread as usize - 1;
    }

    fn catch_up(&mut self, executed: u64) {
        self.executed.resize(self.executed.len().max(self.running + 1), 0);
        self.executed[self.running] += executed - std::mem::replace(&mut self.switched_at, executed);
    }

    pub fn count(&mut self, executed: u64) -> usize {
        self.catch_up(executed);
        let least = self.executed.iter().fold(LEAST, |least, own| least.max(own / SHARE));
        self.executed.iter().filter(|&&own| own >= least).count()
    }
}

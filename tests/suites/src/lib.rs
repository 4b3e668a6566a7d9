//! Work of a known size.

use std::sync::mpsc::{Receiver, Sender, channel};

/// Executes two instructions for each round, and one or two more.
#[inline(never)]
pub fn spin(rounds: u64) {
    // SAFETY: only counts a register down.
    unsafe { std::arch::asm!("2: dec {0}", "jnz 2b", inout(reg) rounds => _, options(nomem, nostack)) }
}

/// A value that is costly to drop.
pub struct Heavy;

impl Drop for Heavy {
    fn drop(&mut self) {
        spin(700_000);
    }
}

/// A thread that exists before a benchmark does.
pub struct Worker(Sender<u64>, Receiver<()>);

impl Worker {
    pub fn start() -> Self {
        let ((jobs, inbox), (outbox, done)) = (channel(), channel());
        std::thread::spawn(move || inbox.into_iter().try_for_each(|rounds| outbox.send(spin(rounds))));
        Self(jobs, done)
    }

    pub fn spin(&self, rounds: u64) {
        self.0.send(rounds).unwrap();
        self.1.recv().unwrap();
    }
}

//! The caller's side of a run.

use events::{Failure, Observer, Pid};
use std::ffi::OsString;
use std::path::Path;

/// Decides what is observed, and hears what happens outside the event stream.
pub trait Session {
    /// The observer of the first process. Those of its descendants come from [`Observer::fork`].
    fn observe(&mut self, pid: Pid) -> Result<Box<dyn Observer>, Failure>;

    /// Whether to go on observing a process that has just executed this program.
    fn follows(&mut self, program: &Path, arguments: &[OsString]) -> bool;

    /// Called about twenty times a second, also while the program is blocked.
    fn tick(&mut self) -> Result<(), Failure>;

    /// Something could make another run differ. Called once for each kind, when it first happens.
    fn hazard(&mut self, hazard: Hazard);

    /// The tracer is about to stop itself for job control, as the program has.
    fn stopping(&mut self) {}

    /// Something that the user should know, as a sentence.
    fn warn(&mut self, pid: Pid, message: &str);
}

/// Something that the program touched and that another run may find different.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Hazard {
    /// It read the real date.
    Date,
    /// It read the real clock.
    RealClock,
    /// It drew real secure randomness.
    SecureRandomness,
    /// It drew secure randomness and got seeded bytes: repeatable, but no secret.
    SeededSecrets,
    /// It asked for a process id.
    ProcessId,
    /// It used a socket that may lead outside the process tree.
    Socket,
    /// It got a signal from outside the process tree.
    OutsideSignal,
    /// One of its threads was woken by something outside the process tree.
    OutsideWait,
    /// It ran an instruction that the fixed processor lacks.
    BeyondCpu,
    /// It ran an instruction whose result depends on the processor's vendor, such as `rcpps`.
    VendorResult,
    /// It ran natively up to the fast-forward function.
    FastForward,
}

/// How the first process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// With this exit code.
    Exited(u8),
    /// By this signal.
    Killed(i32),
}

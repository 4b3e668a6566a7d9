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

    /// The same for something of the host's.
    fn host_hazard(&mut self, _hazard: HostHazard) {}

    /// Follows a hazard that is about an instruction, with its name, its function and its file.
    fn hazardous_instruction(&mut self, _hazard: Hazard, _description: &str) {}

    /// The tracer has refused a system call that the host may have. Called once for each name.
    fn refused(&mut self, _call: &'static str) {}

    /// A system call has completed. Called only with [`crate::Options::report_answers`]. `stack` gives the open
    /// functions of the thread, innermost first.
    fn answered(&mut self, _answer: Answer, _stack: &mut dyn FnMut() -> Vec<String>) {}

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

/// Something of the host's that the program learnt, and that another run may find different.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum HostHazard {
    /// The order of the names in a folder.
    FolderOrder,
    /// The device and inode numbers of a file.
    FileNumbers,
    /// The host's name or version, free space, or a counter in `/proc`.
    HostState,
    /// Something else of the kernel's that not even a hermetic run fixes, such as a performance counter.
    KernelState,
    /// When the requests of an io_uring complete.
    IoUring,
}

/// What the program was told by one system call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// The name of the call.
    pub call: &'static str,
    /// The file or descriptor that it was about, if any.
    pub subject: String,
    /// Its result and what it wrote, each with a name.
    pub fields: Vec<(&'static str, Value)>,
    /// How many instructions the process had executed.
    pub instructions: u64,
}

/// One field of an [`Answer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value {
    /// A number.
    Number(i64),
    /// A hash of something longer.
    Hash(u64),
}

/// How the first process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// With this exit code.
    Exited(u8),
    /// By this signal.
    Killed(i32),
}

//! The receiver of one process's events.

use crate::{AccessKind, GuestAddr, Layout, Tag, Trace};
use std::any::Any;
use std::ffi::OsString;
use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

/// Why an observer cannot go on: a damaged stream, or a profile that cannot be written. Its text is for the user.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A process id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pid(pub u32);

/// A thread's number within its process: from 1, and never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadNumber(pub u32);

/// A range of the program's memory that has just been mapped, or made executable.
#[derive(Debug)]
pub struct Mapping {
    /// Where it is.
    pub range: Range<GuestAddr>,
    /// Whether code in it can run.
    pub executable: bool,
    /// What it holds.
    pub backing: Backing,
}

/// What a mapping holds.
#[derive(Debug)]
pub enum Backing {
    /// Zeroed memory.
    Anonymous,
    /// The main thread's stack.
    Stack,
    /// The memory below the program break.
    Heap,
    /// Part of a file.
    File {
        /// Its name when it was mapped.
        path: PathBuf,
        /// The file, if the mapping is executable and the file could be opened.
        file: Option<File>,
        /// The offset in the file of the mapping's first byte.
        offset: u64,
    },
}

/// A client request: a code and five arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// What is asked.
    pub code: u64,
    /// Their meaning depends on the code.
    pub arguments: [u64; 5],
}

/// Where a program spends its time, roughly. It may guide how traces are cut, on which no result depends.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The starts of the traces that have become busy since the last survey, busiest first.
    pub busy: Vec<GuestAddr>,
    /// The busy conditional branches, if there are any such traces.
    pub branches: Vec<(GuestAddr, Leaning)>,
}

/// Which way a conditional branch usually goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaning {
    /// Whether it is taken.
    pub taken: bool,
    /// Whether it seldom goes the other way.
    pub is_strong: bool,
}

/// By how many nanoseconds a reading of the clock is ahead. It tells a benchmark harness that one iteration is enough.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Skew(pub i64);

impl Skew {
    /// What a clock shows whose true reading is `nanoseconds`.
    pub fn apply(self, nanoseconds: u64) -> u64 {
        nanoseconds.saturating_add_signed(self.0)
    }
}

/// The memory of a stopped program.
pub trait GuestMemory {
    /// Fills as much of `buffer` as is readable, and returns that length.
    fn read(&self, address: GuestAddr, buffer: &mut [u8]) -> usize;
    /// Returns whether all of `bytes` could be written.
    fn write(&self, address: GuestAddr, bytes: &[u8]) -> bool;
}

/// Receives what one process does, starting in thread 1.
///
/// Records may lag behind the program. All earlier records have been consumed before any call of a method from
/// [`Self::restart`] down, except that `mapped` and `unmapped` wait only with [`Self::watches_mappings`]: a trace
/// belongs to the code that was mapped when it was defined.
pub trait Observer {
    /// The layout that the observer wants now. Engines [restart](Self::restart) soon after it changes.
    fn layout(&self) -> Layout;

    /// Whether a direct jump can never open a call.
    fn is_local_jump(&mut self, from: GuestAddr, to: GuestAddr) -> bool;

    /// Whether this is a linker stub, which is worth a trace of its own for each caller.
    fn is_stub(&mut self, address: GuestAddr) -> bool;

    /// Whether a trace may follow a call into a linker stub. It then ends after the stub's jump, as if that were the
    /// call: by [`crate::Transfer::Call`], with the stack pointer from before the push.
    fn folds_stub(&mut self, _call: GuestAddr, _stub: GuestAddr) -> bool {
        false
    }

    /// With [`Layout::arguments`]: the registers for a transfer out of the trace that begins at `start`.
    fn carried(&mut self, _start: GuestAddr, _transfer: crate::Transfer) -> crate::Carried {
        crate::Carried::Usual
    }

    /// With [`Layout::arguments`]: whether [`Self::inspect`] is to follow the return instruction at `address`.
    fn inspects(&mut self, _address: GuestAddr) -> bool {
        false
    }

    /// With [`Layout::addresses`]: the bytes of the instructions of the trace that is defined next, one after another.
    fn code_of_next_trace(&mut self, _code: &[u8]) {}

    /// Appends a tag for each exit. At most 4,000,000 exits are defined between restarts; many never run.
    fn define(&mut self, trace: Trace<'_>, tags: &mut Vec<Tag>);

    /// A tag for leaving the trace of `exit` by [`crate::Transfer::Next`] after `retired` instructions, at least 1.
    fn define_prefix(&mut self, exit: Tag, retired: u16) -> Tag;

    /// Consumes the records that begin before unit `stop`, and returns the unit after the last of them. Those that begin
    /// before `known`, which is no less, are complete too, and a glimpse of them saves time.
    ///
    /// The program can overwrite the stream, so nothing in it is trusted.
    fn consume(&mut self, units: &[u32], stop: usize, known: usize) -> Result<usize, Failure>;

    /// Says where in memory the units are that will follow those of the next [`Self::consume`]. Another core has
    /// written them, so they are slow to come unless they are prefetched. The pointer serves for nothing else.
    fn foresee(&mut self, _upcoming: *const u32) {}

    /// Takes the next [encoded](crate::Miss::encode) misses of the layout's sieve. Those of a record come before it is
    /// consumed, and are no more to be trusted.
    fn missed(&mut self, misses: &[[u32; 3]]);

    /// Looks at the records consumed so far. It takes time in proportion to the exits that have run.
    fn survey(&mut self) -> Survey;

    /// Instructions in all records consumed, whether collected or not. It drives the virtual clock, and carries on
    /// across `exec`.
    fn instructions(&self) -> u64;

    /// No tag defined so far will be used again, and later records have this layout. Precedes the first definition,
    /// and follows every `exec`.
    fn restart(&mut self, layout: Layout);

    /// After [`Self::exec`] or [`Self::finish`]: gives up the traces, if another observer of the run can use them.
    fn take_traces(&mut self) -> Option<Box<dyn Any>> {
        None
    }

    /// A copy of traces that [`Self::take_traces`] gave, if they can serve another program.
    #[doc(hidden)]
    fn copy_traces(&self, _traces: &dyn Any) -> Option<Box<dyn Any>> {
        None
    }

    /// In place of a restart: goes on with the layout and the tags of traces that [`Self::take_traces`] gave.
    fn restart_with(&mut self, _traces: Box<dyn Any>) {}

    /// Those of them that begin in `range` belong to what has just been mapped there. None of them has run yet.
    fn reuse_traces(&mut self, _range: Range<GuestAddr>) {}

    /// Whether [`Self::mapped`] and [`Self::unmapped`] must come in order with the records.
    fn watches_mappings(&self) -> bool {
        self.layout().arguments
    }

    /// Memory was mapped, replacing whatever was there.
    fn mapped(&mut self, mapping: Mapping);

    /// Memory was unmapped.
    fn unmapped(&mut self, range: Range<GuestAddr>);

    /// The entries in `range` of the functions that `pattern` names.
    fn entries(&mut self, pattern: &str, range: Range<GuestAddr>) -> Vec<GuestAddr>;

    /// The running thread has made a new one, whose stack begins at `stack`.
    fn thread_created(&mut self, thread: ThreadNumber, stack: GuestAddr);

    /// Later events belong to `thread`.
    fn thread_switched(&mut self, thread: ThreadNumber);

    /// A thread has begun or ceased to wait for anything but its turn. Sent only if the run asks for it.
    fn thread_runnable(&mut self, _thread: ThreadNumber, _is_runnable: bool) {}

    /// A thread has ended. If it was running, the next event is a switch, `exec` or `finish`.
    fn thread_ended(&mut self, thread: ThreadNumber) -> Result<(), Failure>;

    /// The running thread was about to execute `resume`, and enters a signal handler whose return address is at
    /// `stack`. The handler may leave by `longjmp`, with no [`Self::signal_returned`].
    fn signal_entered(&mut self, resume: GuestAddr, stack: GuestAddr) -> Result<(), Failure>;

    /// The running thread has returned from its newest signal handler.
    fn signal_returned(&mut self) -> Result<(), Failure>;

    /// The system call in the running thread's last record has completed. Sent only if the run times system calls.
    fn system_call(&mut self, wall: Duration, cpu: Duration);

    /// A system call has read or filled this buffer. Sent only if the run asks for it.
    fn kernel_accessed(&mut self, _buffer: Range<GuestAddr>, _kind: AccessKind) {}

    /// The running thread's last record is of an instruction that the observer [inspects](Self::inspects).
    fn inspect(&mut self, _memory: &dyn GuestMemory) {}

    /// The running thread has read the virtual clock, by a system call or `rdtsc`. Its last record ends at or just
    /// before that instruction. The answer applies to this one reading, and the clock itself goes on unchanged.
    fn clock_read(&mut self) -> Result<Skew, Failure> {
        Ok(Skew::default())
    }

    /// Whether [`Self::clock_read`] matters. If not, translated code may answer the readings unseen.
    fn watches_clock(&self) -> bool {
        true
    }

    /// The names of the function and of the executable or library that hold the code at `address`, for a message.
    fn locate(&mut self, _address: GuestAddr) -> Option<(String, String)> {
        None
    }

    /// The running thread's open functions, innermost first, each with the file and line that it has reached where
    /// those are known. It is empty if no call graph is kept.
    fn call_stack(&mut self) -> Vec<String> {
        Vec::new()
    }

    /// Answers the client request in the running thread's last record; `None` leaves the default.
    fn request(&mut self, request: Request, memory: &dyn GuestMemory) -> Result<Option<u64>, Failure>;

    /// The observer of a child of the running thread: it has the same mappings, caches and open calls, as its
    /// thread 1, but no costs, instructions or traces.
    fn fork(&mut self, child: Pid) -> Result<Box<dyn Observer>, Failure>;

    /// The running thread, now the only one, has replaced the program. Nothing is mapped any more.
    fn exec(&mut self, command: &[OsString]) -> Result<(), Failure>;

    /// The process has ended, or is no longer followed.
    fn finish(&mut self) -> Result<(), Failure>;
}

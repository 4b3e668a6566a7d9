//! What is simulated, collected and kept apart.

use cachemodel::{Caches, Tlbs};
use std::num::NonZeroU64;

/// Everything that shapes a profile. The default is Callgrind's.
#[derive(Clone, Debug)]
pub struct Options {
    /// Who pays for an instruction.
    pub attribution: Attribution,
    /// Whether positions have addresses: `--dump-instr`.
    pub dump_instr: bool,
    /// Whether positions have lines: `--dump-line`.
    pub dump_line: bool,
    /// Whether names are demangled.
    pub demangle: bool,
    /// Whether the functions below `main` keep their own names.
    pub show_below_main: bool,
    /// Whether inlined functions are shown as functions.
    pub inline_frames: bool,

    /// Patterns of functions whose entry ends a part.
    pub dump_before: Vec<String>,
    /// Patterns of functions whose exit ends a part.
    pub dump_after: Vec<String>,
    /// Patterns of functions whose entry clears the costs.
    pub zero_before: Vec<String>,
    /// Patterns of functions whose entry and exit flip collection.
    pub toggle_collect: Vec<String>,
    /// Patterns of functions outside which nothing is collected.
    pub collect_in: Vec<String>,
    /// Ends a part after this many basic blocks.
    pub dump_every_bb: Option<NonZeroU64>,

    /// Whether anything is simulated from the start.
    pub instr_atstart: bool,
    /// Whether each thread and signal handler starts out collecting. `--toggle-collect` should clear it, while
    /// [`Self::collect_in`] applies on top of it.
    pub collect_atstart: bool,
    /// Whether jumps are counted.
    pub collect_jumps: bool,
    /// Whether atomic instructions are counted.
    pub collect_bus: bool,
    /// The unit in which system calls are timed, if they are.
    pub collect_systime: Option<TimeUnit>,

    /// Whether each thread has parts of its own.
    pub separate_threads: bool,
    /// How many callers tell a function's contexts apart.
    pub separate_callers: u16,
    /// How many depths of recursion are kept apart, at least 1.
    pub separate_recs: u16,
    /// [`Self::separate_callers`] for the functions that match a pattern. The last match wins.
    pub separate_callers_of: Vec<(String, u16)>,
    /// [`Self::separate_recs`] for the functions that match a pattern. The last match wins.
    pub separate_recs_of: Vec<(String, u16)>,
    /// Whether linker stubs are folded into their call sites.
    pub skip_plt: bool,
    /// Whether a function's calls to itself are left out.
    pub skip_direct_rec: bool,
    /// Patterns of functions that are folded into their call sites.
    pub fn_skip: Vec<String>,
    /// Patterns of the paths of objects whose functions are folded into their call sites.
    pub obj_skip: Vec<String>,

    /// The caches, if they are simulated.
    pub caches: Option<CacheOptions>,
    /// Whether the engine may be asked to run D1 itself, as an [`events::Sieve`]. It changes no result.
    pub sieve: bool,
    /// Whether branch prediction is simulated.
    pub branch_sim: bool,
    /// The TLBs, if they are simulated. Needs [`Self::caches`].
    pub tlbs: Option<Tlbs>,
    /// Whether whole call stacks are recorded. Needs [`Attribution::Calls`].
    pub stacks: bool,
    /// Samples all events after this many instructions. Needs [`Attribution::Calls`].
    pub timeline: Option<NonZeroU64>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            attribution: Attribution::Calls,
            dump_instr: false,
            dump_line: true,
            demangle: true,
            show_below_main: false,
            inline_frames: false,
            dump_before: Vec::new(),
            dump_after: Vec::new(),
            zero_before: Vec::new(),
            toggle_collect: Vec::new(),
            collect_in: Vec::new(),
            dump_every_bb: None,
            instr_atstart: true,
            collect_atstart: true,
            collect_jumps: false,
            collect_bus: false,
            collect_systime: None,
            separate_threads: false,
            separate_callers: 0,
            separate_recs: 2,
            separate_callers_of: Vec::new(),
            separate_recs_of: Vec::new(),
            skip_plt: true,
            skip_direct_rec: false,
            fn_skip: Vec::new(),
            obj_skip: Vec::new(),
            caches: None,
            sieve: false,
            branch_sim: false,
            tlbs: None,
            stacks: false,
            timeline: None,
        }
    }
}

/// Further options, all off by default. [`Options`] cannot grow without breaking the programs that construct it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MoreOptions {
    /// The interpreter that the program is, or starts. Needs [`Attribution::Calls`].
    pub runtime: Option<Runtime>,
    /// Whether allocations are counted. Needs [`Attribution::Calls`].
    pub heap: bool,
    /// By whose rules they are.
    #[doc(hidden)]
    pub heap_style: HeapStyle,
    /// The program's own functions that return a new block.
    #[doc(hidden)]
    pub alloc_fns: Vec<OwnFunction>,
    /// Those that free one.
    #[doc(hidden)]
    pub free_fns: Vec<OwnFunction>,
    /// Whether first touches of data pages are counted.
    pub page_sim: bool,
    /// Whether lines that threads share are found. Needs [`Attribution::Calls`], and an engine that
    /// [tells](events::Observer::thread_runnable) which threads could run.
    pub sharing: bool,
    /// Whether the engine [asks](events::Observer::carried) which registers a record is to have. The heap needs that.
    pub picks_registers: bool,
    /// Whether cycles are estimated.
    pub cycle_sim: bool,
}

impl MoreOptions {
    pub(crate) fn needs_addresses(&self) -> bool {
        self.page_sim || self.sharing || self.cycle_sim || self.heap_style == HeapStyle::Dhat
    }
}

/// Whose rules the heap is profiled by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HeapStyle {
    /// rgrind's own.
    #[default]
    Events,
    /// A reallocated block stays with its first stack, and the accesses to blocks are counted.
    Dhat,
    /// An empty block has no bytes, and some snapshots have the bytes of each stack.
    Massif(MassifOptions),
}

/// Massif's options of these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MassifOptions {
    /// `--heap-admin`.
    pub heap_admin: u64,
    /// `--time-unit`.
    pub time_unit: MassifTime,
    /// `--detailed-freq`, at least 1.
    pub detailed_freq: usize,
    /// `--max-snapshots`, at least 10.
    pub max_snapshots: usize,
}

/// What Massif takes for time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MassifTime {
    /// Instructions executed.
    Instructions,
    /// Millions of those, as on the virtual clock.
    Milliseconds,
    /// Bytes allocated and freed.
    Bytes,
}

/// A function of the program's own allocator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnFunction {
    /// The pattern of its name.
    pub pattern: String,
    /// Which of its first four arguments is the size, or the block to free. `None` leaves that to its first call.
    pub argument: Option<usize>,
}

/// An interpreter whose work is charged to the functions of its scripts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Runtime {
    /// CPython 3.12 or later, with its support for perf turned on.
    Python,
    /// Node.js, with `--perf-basic-prof` and `--interpreted-frames-native-stack`.
    Node,
}

/// Who pays for an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribution {
    /// The newest open call, as in Callgrind. A read-modify-write is a write.
    Calls,
    /// The symbol that contains it, as in Cachegrind. A read-modify-write is a read, calls are not tracked, so
    /// patterns do nothing, and `exec` does not end a part.
    Symbols,
}

/// The unit of `sysTime`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    /// Milliseconds.
    Milli,
    /// Microseconds.
    Micro,
    /// Nanoseconds, which also adds `sysCpuTime`.
    Nano,
}

/// The cache simulation.
#[derive(Clone, Copy, Debug, Default)]
pub struct CacheOptions {
    /// The geometry of each level.
    pub geometry: Caches,
    /// `--simulate-wb`.
    pub write_back: bool,
    /// `--simulate-hwpref`.
    pub prefetch: bool,
    /// `--cacheuse`, which overrides the two above.
    pub line_use: bool,
    /// Whether data misses are told apart by cause.
    pub miss_causes: bool,
    /// Whether data misses are also charged to the data that they touched. Needs [`Attribution::Calls`].
    pub data: bool,
}

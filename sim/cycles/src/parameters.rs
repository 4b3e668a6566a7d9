//! The core: an Intel Skylake client core, as in the Core i7-6700. Times are in cycles. None is fitted to a program.
//!
//! Sources:
//! - (I) Intel 64 and IA-32 Architectures Optimization Reference Manual, "Skylake Client Microarchitecture", and
//!   "Data Prefetching" in its chapter on Sandy Bridge.
//! - (F) Agner Fog, The microarchitecture of Intel, AMD and VIA CPUs, and Instruction tables, "Skylake".
//! - (H) Yavarzadeh and others, Half&Half: Demystifying Intel's Directional Branch Predictors, IEEE S&P 2023.
//! - (L) `llvm-mca -mcpu=skylake`, with which a test compares [`TIMINGS`].
//! - (A) Assumed, where no source gives a figure, or where it depends on the rest of the machine.

use crate::timings::{Timing, Unit::*};

/// Goes up with any change that gives the same run other cycles.
pub const VERSION: &str = "1 (Skylake)";

// The pipeline.
/// Micro-operations that enter, and that retire, in a cycle. (I)
pub const WIDTH: u64 = 4;
/// Operations between entry and retirement. (I)
pub const WINDOW: usize = 224;
/// The quarter cycles of work that can wait for one kind of unit. (I: the scheduler has 97 entries)
pub const BACKLOG: i16 = 97;
/// From the moment that a mispredicted branch is decided until the right instructions enter. (F: 15 to 20)
pub const MISPREDICTION: u64 = 16;
/// Loads in a cycle. (I)
pub const LOAD_PORTS: u64 = 2;

// Stores.
/// The latest stores, from which a load takes its data as fast as from the first cache. (I; F: 4 to 5 cycles)
pub const STORE_BUFFER: u32 = 56;
/// What a load takes longer if it needs more bytes than a recent store has written. (F)
pub const FAILED_FORWARDING: u64 = 11;

// Caches, as lines and ways: 32 KiB each for code and data, 256 KiB and 8 MiB. (I)
pub const LINE: u64 = 64;
pub const L1: (usize, usize) = (512, 8);
pub const L2: (usize, usize) = (4096, 4);
pub const L3: (usize, usize) = (131_072, 16);
/// From an address to its data. (I: 4 or 5 by the form of the address, 12 and 44)
pub const L1_LATENCY: u64 = 5;
pub const L2_LATENCY: u64 = 12;
pub const L3_LATENCY: u64 = 44;
/// (A: 65 ns at 3 GHz)
pub const MEMORY_LATENCY: u64 = 195;
/// Between two lines from each level. (I: 29 and 18 bytes in a cycle, sustained. A: 16 GB/s at 3 GHz)
pub const L2_INTERVAL: u64 = 2;
pub const L3_INTERVAL: u64 = 4;
pub const MEMORY_INTERVAL: u64 = 12;
/// Misses of the first level that can be under way. (I)
pub const FILL_BUFFERS: u64 = 10;

// TLBs, as entries and ways. (I)
pub const PAGE: u64 = 4096;
pub const ITLB: (usize, usize) = (128, 8);
pub const DTLB: (usize, usize) = (64, 4);
pub const STLB: (usize, usize) = (1536, 12);
/// What a translation by the second level adds. (I)
pub const STLB_LATENCY: u64 = 7;
/// Walks of the page tables that can be under way. Each reads its last entry through the second cache. (I)
pub const PAGE_WALKERS: u64 = 2;

// Prefetchers. (I)
pub const STREAMS: usize = 32;
/// How many lines a stream's prefetches go ahead, and how many each of its misses starts.
pub const STREAM_DISTANCE: i64 = 20;
pub const STREAM_DEGREE: usize = 2;
/// The longest step, in bytes, in which a load is followed.
pub const LONGEST_STRIDE: u64 = 2048;

// Branch prediction.
/// The taken branches that each of the three tagged tables goes by. (H)
pub const HISTORIES: [u32; 3] = [11, 57, 93];
/// The entries of a tagged table. (H)
pub const TAGGED_ENTRIES: usize = 2048;
/// The counters behind those tables. (H has 8,192. With more, it matters less where code happens to lie.)
pub const BASE_COUNTERS: usize = 65_536;
/// A branch that has gone one way so often in a row needs no history, since none is that long.
pub const SETTLING_RUN: i8 = 100;
/// The targets of indirect branches in each of three tables: by address, and by the two shorter histories. (A)
pub const TARGETS: usize = 4096;

// Repeated string instructions.
/// The start of one. (I, F: 15 to 35)
pub const STRING_START: u64 = 25;
/// The bytes that one moves or stores in a cycle, and the cycles in which one compares an element. (F)
pub const STRING_BYTES: u64 = 32;
pub const STRING_COMPARISON: u64 = 2;

const fn t(micro_ops: u8, latency: u8, unit: crate::timings::Unit, interval: u8) -> Timing {
    Timing { micro_ops, latency, unit, interval }
}

/// An instruction that is not in [`TIMINGS`].
pub const SIMPLE: Timing = t(1, 1, Any, 0);
/// A conditional branch, which shares the micro-operation of its comparison. (I)
pub const CONDITIONAL: Timing = t(0, 0, Shifter, 2);
/// A move, or a way to write zero, that needs no unit. (I)
pub const RENAMED: Timing = t(1, 0, Any, 0);
/// Any with a `lock` prefix. (F)
pub const LOCKED: Timing = t(8, 18, Lock, 0);

/// Instructions on registers: micro-operations, latency, unit, and the quarter cycles for which the unit is busy. (F, L)
///
/// A name stands for its form with a leading `v` too, and `*` for any letters. The first match counts. A suffix gives
/// the bytes of the first operand, or a form that `timings.rs` tells apart.
pub const TIMINGS: &[(&str, Timing)] = &[
    // Integers.
    ("div:8", t(36, 35, Divider, 84)),
    ("idiv:8", t(57, 42, Divider, 96)),
    ("div idiv", t(10, 26, Divider, 24)),
    ("mul mulx imul:wide", t(2, 4, Multiplier, 4)),
    ("imul popcnt lzcnt tzcnt bsf bsr pdep pext crc32 shld shrd lea:three", t(1, 3, Multiplier, 4)),
    ("shl:cl shr:cl sar:cl rol:cl ror:cl rcl rcr", t(3, 1, Shifter, 6)),
    ("shl* shr* sar* rol ror* adc* adox sbb cmov* set* bt* cdq cqo", t(1, 1, Shifter, 2)),
    ("bswap:8 bextr", t(2, 2, Shifter, 2)),
    ("xchg xadd", t(3, 2, Any, 0)),
    ("cmpxchg*", t(5, 5, Any, 0)),
    ("call leave", t(2, 1, Any, 0)),
    ("nop endbr* prefetch* zeroupper", RENAMED),
    // Floating point.
    ("divps:32", t(1, 11, Divider, 20)),
    ("divpd:32", t(1, 14, Divider, 32)),
    ("divss divps", t(1, 11, Divider, 12)),
    ("divsd divpd fdiv* fidiv*", t(1, 14, Divider, 16)),
    ("sqrtps:32", t(1, 12, Divider, 24)),
    ("sqrtpd:32", t(1, 18, Divider, 48)),
    ("sqrtss sqrtps", t(1, 12, Divider, 12)),
    ("sqrtsd sqrtpd fsqrt", t(1, 18, Divider, 24)),
    ("hadd* hsub* phadd* phsub*", t(3, 6, Shuffler, 8)),
    ("dpps dppd", t(4, 13, Float, 6)),
    ("round*", t(2, 8, Float, 4)),
    ("cvtsi2* cvtss2sd cvtsd2ss cvtpd2* cvtps2pd cvtdq2pd", t(2, 5, Shuffler, 4)),
    ("cvt*2si", t(2, 6, Float, 4)),
    ("addp* adds* subp* subs* mulp* muls* fmadd* fmsub* fnm* min* max* cvt* rcp* rsqrt*", t(1, 4, Float, 2)),
    ("cmpp* cmpss cmpsd", t(1, 4, Float, 2)),
    ("comis* ucomis* movmsk* pmovmskb movd:cross movq:cross", t(1, 2, Float, 2)),
    ("fadd* fsub* fiadd fisub* fcomi* fucomi*", t(1, 3, Shuffler, 4)),
    ("fmul* fimul", t(1, 5, Multiplier, 4)),
    ("fsin* fcos fp*tan f2xm1 fyl2x* fprem* fscale", t(60, 100, Divider, 250)),
    // Vectors of integers.
    ("pmulld", t(2, 10, Float, 4)),
    ("pmul* pmadd*", t(1, 5, Float, 2)),
    ("aes*", t(1, 4, Multiplier, 4)),
    ("pclmul*", t(1, 7, Shuffler, 4)),
    ("pcmpistr*", t(3, 10, Multiplier, 12)),
    ("pcmpestr*", t(8, 16, Multiplier, 16)),
    ("sha*", t(1, 6, Shuffler, 12)),
    ("*gather*", t(4, 15, Shuffler, 4)),
    ("ptest testp* pextr* extractps", t(2, 3, Shuffler, 4)),
    ("pinsr*", t(2, 2, Shuffler, 8)),
    ("permil* pshuf* shufp* punpck* unpck* pack* palignr pslldq psrldq insertps movlhps movhlps", t(1, 1, Shuffler, 4)),
    ("perm* *broadcast*:32 pmov*x*:32 insert* extract* psadbw pcmpgtq", t(1, 3, Shuffler, 4)),
    ("*broadcast* pmov*x* mov*dup", t(1, 1, Shuffler, 4)),
    ("psll* psrl* psra* pcmp* pmin* pmax* pabs* pavg* padds* paddus* psubs* psubus* psign*", t(1, 1, Float, 2)),
    ("*blendv*", t(2, 2, Float, 4)),
    // These wait for all before them, and hold up all after them.
    ("mfence", t(4, 33, Lock, 0)),
    ("lfence", t(2, 4, Serial, 0)),
    ("rdtsc* rdpid xgetbv", t(20, 25, Serial, 0)),
    ("pause", t(4, 140, Serial, 0)),
    ("xsave* xrstor* fxsave* fxrstor* cpuid rdrand rdseed syscall", t(40, 100, Serial, 0)),
];

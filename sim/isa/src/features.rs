//! Which processors run an instruction, and whether they agree on the result.

use iced_x86::{CpuidFeature as F, Instruction, Mnemonic as M};

/// A generation of x86-64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Up to SSE 4.2.
    V2,
    /// Up to AVX2, with the extras of a Haswell.
    V3,
    /// Anything later, or one vendor's own.
    Beyond,
}

/// Whether every processor runs an instruction, with the same result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Portability {
    /// The first generation that has it.
    pub level: Level,
    /// Whether it is an approximation that each vendor makes in its own way.
    pub approximate: bool,
}

pub(crate) fn portability(instruction: &Instruction) -> Portability {
    let level = match instruction.mnemonic() {
        // Older processors run these as `bsf` or as no operation, and compilers rely on that.
        M::Tzcnt | M::Rdsspd | M::Rdsspq | M::Endbr32 | M::Endbr64 | M::Prefetchw | M::Cldemote => Level::V2,
        _ => instruction.cpuid_features().iter().map(|&feature| level(feature)).max().unwrap_or(Level::V2),
    };
    let reciprocal = [M::Rcpps, M::Rcpss, M::Rsqrtps, M::Rsqrtss, M::Vrcpps, M::Vrcpss, M::Vrsqrtps, M::Vrsqrtss];
    let transcendental = [M::Fsin, M::Fcos, M::Fsincos, M::Fptan, M::Fpatan, M::F2xm1, M::Fyl2x, M::Fyl2xp1];
    let mnemonic = instruction.mnemonic();
    Portability { level, approximate: reciprocal.contains(&mnemonic) || transcendental.contains(&mnemonic) }
}

#[rustfmt::skip]
fn level(feature: F) -> Level {
    match feature {
        F::INTEL8086 | F::INTEL186 | F::INTEL286 | F::INTEL386 | F::INTEL486 | F::X64 | F::FPU | F::FPU287 | F::FPU387
        | F::MMX | F::CMOV | F::CX8 | F::CMPXCHG16B | F::CPUID | F::TSC | F::RDTSCP | F::FXSR | F::CLFSH | F::PAUSE
        | F::SYSCALL | F::MULTIBYTENOP | F::SSE | F::SSE2 | F::SSE3 | F::SSSE3 | F::SSE4_1 | F::SSE4_2
        | F::POPCNT => Level::V2,
        F::AVX | F::AVX2 | F::FMA | F::F16C | F::BMI1 | F::BMI2 | F::LZCNT | F::MOVBE | F::XSAVE | F::AES
        | F::PCLMULQDQ | F::RDRAND | F::RDSEED => Level::V3,
        _ => Level::Beyond,
    }
}

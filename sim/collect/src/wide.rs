//! Code that is compiled twice, and uses AVX2 if the host has it.

use fearless_simd::{Level, Simd};

/// Runs an expression as a function of its own, for the instructions that `$host` has.
macro_rules! widely {
    ($host:expr, $pass:expr) => {
        $crate::wide::run_pass(
            $host,
            #[inline(always)]
            || $pass,
        )
    };
}
pub(crate) use widely;

#[inline(never)]
pub fn run_pass<T>(host: Level, pass: impl FnOnce() -> T) -> T {
    match host.as_avx2() {
        Some(avx2) => avx2.vectorize(pass),
        None => pass(),
    }
}

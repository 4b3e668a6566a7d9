//! Code that is compiled twice, and uses AVX2 if the host has it.

use fearless_simd::{Level, Simd};
use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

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

/// Has the host fetch the line at any address.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    fearless_simd::kernel!(
        #[inline]
        fn hint(sse2: Sse2, address: *const i8) {
            _mm_prefetch::<_MM_HINT_T1>(address);
        }
    );
    if let Some(sse2) = Level::baseline().as_sse2() {
        hint(sse2, address.cast());
    }
}

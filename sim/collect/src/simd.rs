//! Code that is compiled twice, and uses AVX2 if the host has it.

use fearless_simd::{Level, Simd};
use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

/// Runs an expression as a function of its own, for the vector instructions of `$level`.
macro_rules! with_simd {
    ($level:expr, $pass:expr) => {
        $crate::simd::run_pass(
            $level,
            #[inline(always)]
            || $pass,
        )
    };
}
pub(crate) use with_simd;

#[inline(never)]
pub fn run_pass<T>(level: Level, pass: impl FnOnce() -> T) -> T {
    match level.as_avx2() {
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

/// Where a table is whose entries have `SIZE` bytes. It lets a pass prefetch the entries that a later pass will need.
#[derive(Clone, Copy, Debug)]
pub struct Prefetcher<const SIZE: usize>(*const [u8; SIZE]);

impl<const SIZE: usize> Prefetcher<SIZE> {
    pub fn of<T>(table: &[T]) -> Self {
        const { assert!(size_of::<T>() == SIZE) };
        Self(table.as_ptr().cast())
    }

    /// The index need not be in the table.
    #[inline(always)]
    pub fn prefetch(self, index: usize) {
        prefetch(self.0.wrapping_add(index));
    }
}

// build: rustc -O -g
//! Known allocations through Rust's global allocator.

use std::hint::black_box;

#[repr(align(128))]
struct Wide(#[allow(dead_code)] [u8; 256]);

/// 100 + 1,000 + 500 + 256 bytes, of which the 500 stay.
#[inline(never)]
#[unsafe(no_mangle)]
fn forms() {
    let mut bytes = black_box(Vec::<u8>::with_capacity(100));
    bytes.reserve_exact(1000);
    drop(black_box(bytes));
    std::mem::forget(black_box(vec![0u8; 500]));
    drop(black_box(Box::new(Wide([1; 256]))));
}

fn main() {
    forms();
}

//! The lanes of gathers, scatters and masked moves, from the thread's vector registers.

use crate::error::Result;
use crate::os::{Tid, ptrace};
use events::{GuestAddr, Lanes};
use iced_x86::Register;
use isa::Vector;

pub(super) fn lanes(thread: Tid, vector: &Vector, base: GuestAddr) -> Result<Lanes> {
    let (state, mut words) = (ptrace::extended_state(thread)?, [0; Lanes::WORDS]);
    words[0] = base.0;
    if let Some(indices) = vector.indices {
        words[Lanes::INDICES..Lanes::MASK].copy_from_slice(&vector_register(&state, indices));
    }
    words[Lanes::MASK..].copy_from_slice(&vector_register(&state, vector.mask)[..4]);
    Ok(Lanes(words))
}

/// A vector or mask register, from an `xsave` area.
fn vector_register(state: &[u8], register: Register) -> [u64; 8] {
    const XMM: usize = 160;
    let component = |number| std::arch::x86_64::__cpuid_count(0xd, number).ebx as usize;
    let number = register.number();
    let pieces: &[(usize, usize)] = match register {
        _ if register.is_k() => &[(component(5) + number * 8, 8)],
        _ if number >= 16 => &[(component(7) + (number - 16) * 64, 64)],
        _ => &[(XMM + number * 16, 16), (component(2) + number * 16, 16), (component(6) + number * 32, 32)],
    };
    let bytes: Vec<u8> = pieces.iter().flat_map(|&(offset, length)| &state[offset..offset + length]).copied().collect();
    std::array::from_fn(|index| bytes.as_chunks().0.get(index).map_or(0, |&word| u64::from_le_bytes(word)))
}

//! The lanes of gathers, scatters and masked moves, from the thread's vector registers.

use crate::error::Result;
use crate::os::ptrace;
use crate::world::Guest;
use events::{GuestAddr, Lanes, Transfer, VectorOp};
use iced_x86::Register;
use isa::{Decoded, Kind, Vector};

impl Guest<'_, '_> {
    pub(super) fn lanes(&mut self, vector: &Vector, base: GuestAddr) -> Result<Lanes> {
        let (state, mut words) = (ptrace::extended_state(self.tid())?, [0; Lanes::WORDS]);
        words[0] = base.0;
        if let Some(indices) = vector.indices {
            words[Lanes::INDICES..Lanes::MASK].copy_from_slice(&vector_register(&state, indices));
        }
        words[Lanes::MASK..].copy_from_slice(&vector_register(&state, vector.mask)[..4]);
        Ok(Lanes(words))
    }

    /// A gather or scatter that a signal has cut short has cleared the mask of each lane that it has accessed, and
    /// will not access those again. `before` are the lanes with which it began.
    pub(super) fn report_finished_lanes(&mut self, step: &Decoded, mut before: Lanes) -> Result<()> {
        let Kind::Vector(vector) = step.kind else { return Ok(()) };
        let left = self.lanes(&vector, GuestAddr(0))?;
        before.0.iter_mut().zip(left.0).skip(Lanes::MASK).for_each(|(mask, left)| *mask &= !left);
        if before.addresses(vector.op).next().is_none() {
            return Ok(());
        }
        let (transfer, registers) =
            (Transfer::Vector(VectorOp { interrupted: true, ..vector.op }), self.thread.tracee.registers);
        self.report(step, transfer, &registers, before.0[..].into())
    }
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

//! The fetches and data accesses on the path to an exit.

use crate::code::{Path, Side};
use cachemodel::{Address, Caches, Span};

/// A data access without its address.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub instruction: u16,
    pub size: u8,
    pub side: Side,
}

/// An instruction entering a line.
#[derive(Clone, Copy, Debug)]
pub struct Fetch {
    /// A byte of the instruction in that line.
    pub address: Address,
    /// Bytes of the instruction before that one.
    pub bytes_before: u8,
    pub length: u8,
    /// Data accesses of the earlier instructions on the path.
    pub accesses_before: u8,
    pub instruction: u16,
}

impl Fetch {
    /// The whole instruction.
    #[inline(always)]
    pub fn span(self) -> Span {
        Span::new(Address(self.address.0.wrapping_sub(self.bytes_before.into())), self.length)
    }
}

/// The lines that a path enters, and its data accesses.
pub fn list_path(path: &Path, caches: &Caches) -> (Vec<Fetch>, Vec<Access>) {
    let (line_bits, widest) = (caches.i1.line_size().ilog2(), caches.widest_access());
    let (mut fetches, mut accesses, mut newest_line) = (Vec::new(), Vec::new(), None);
    for (instruction, it) in (0..).zip(path.instructions) {
        let (length, accesses_before) = (it.length, accesses.len() as u8);
        for bytes_before in [0, length - 1] {
            let address = Address((path.address(instruction.into()) + bytes_before.into()).0);
            if newest_line.replace(address.0 >> line_bits) != Some(address.0 >> line_bits) {
                fetches.push(Fetch { address, bytes_before, length, accesses_before, instruction });
            }
        }
        accesses.extend(it.accesses().map(|(side, size)| Access { instruction, size: size.min(widest), side }));
    }
    (fetches, accesses)
}

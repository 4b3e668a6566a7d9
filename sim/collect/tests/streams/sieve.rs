//! An engine's sieve, as its description reads.

use crate::program::Executed;
use cachemodel::{Address, Cache, Geometry, Span};
use events::{GuestAddr, Lanes, Miss, Rounds, Sieve, Touch, Transfer};

pub struct NaiveSieve {
    sieve: Sieve,
    cache: Cache,
    position: u32,
}

impl NaiveSieve {
    pub fn new(sieve: Sieve) -> Self {
        let geometry = Geometry::new(sieve.size(), sieve.ways() as u64, sieve.line_size()).unwrap();
        Self { sieve, cache: Cache::new(geometry), position: 0 }
    }

    pub fn restarted(self) -> Self {
        Self { position: 0, ..self }
    }

    /// What is reported of one instruction.
    pub fn misses(&mut self, executed: &Executed) -> Vec<[u32; 3]> {
        let (first, mut misses) = (self.position, Vec::new());
        let mut access = |ordinal: usize, address: GuestAddr, size, is_reported: bool| {
            let size = self.sieve.cut(size);
            if !self.cache.access(Span::new(Address(address.0), size)) && is_reported {
                misses.push(Miss { position: first + ordinal as u32, touch: Touch::new(Some(address), size) }.encode());
            }
        };
        let positions = match executed.transfer {
            Transfer::Repeat(op) => {
                let rounds = Rounds::decode(op, executed.payload[..].try_into().unwrap());
                let reported = self.sieve.head_of_long_string(op, &rounds).unwrap_or(rounds.count);
                let operands = [op.reads_source.then_some(rounds.source), op.destination.map(|_| rounds.destination)];
                for round in 0..rounds.count {
                    for (ordinal, start) in operands.into_iter().flatten().enumerate() {
                        access(ordinal, start + rounds.stride.wrapping_mul(round), op.size, round < reported);
                    }
                }
                Sieve::STRING_POSITIONS
            }
            Transfer::Vector(op) => {
                for (lane, address) in Lanes(executed.payload[..].try_into().unwrap()).each_lane(op).enumerate() {
                    address.into_iter().for_each(|address| access(lane, address, op.access.size, true));
                }
                op.lanes.into()
            }
            _ => {
                let accesses = executed.addresses.iter().zip(executed.instruction.accesses.into_iter().flatten());
                accesses.enumerate().for_each(|(at, (&address, it))| access(at, GuestAddr(address), it.size, true));
                executed.addresses.len()
            }
        };
        self.position += positions as u32;
        misses
    }
}

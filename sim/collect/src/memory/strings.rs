//! The accesses of a repeated string instruction.

use crate::columns::{Columns, Side};
use crate::traces::{Record, StreamError};
use events::{GuestAddr, Rounds, StringOp};

/// No string instruction covers more bytes than a machine has memory.
const LONGEST_STRING: u64 = 1 << 38;

/// The rounds in a record, if they are believable. Simulating a wild count could take for ever.
pub fn rounds(op: StringOp, record: &Record) -> Result<Rounds, StreamError> {
    let words = record.last_words();
    let rounds = Rounds::decode(op, words);
    let [.., moved_to, _] = words;
    let error = moved_to ^ words[Rounds::moving_pointer(op)].wrapping_add(rounds.stride.wrapping_mul(rounds.count));
    let moved_as_counted = if op.narrow { error as u32 == 0 } else { error == 0 };
    let is_possible = moved_as_counted && rounds.count <= LONGEST_STRING / u64::from(op.size.max(1));
    is_possible.then_some(rounds).ok_or(StreamError::Damaged("a string instruction ran an impossible number of rounds"))
}

/// The side and first address of each operand.
pub fn operands(
    op: StringOp,
    rounds: &Rounds,
    columns: &Columns,
) -> impl Iterator<Item = (Side, GuestAddr)> + Clone + use<> {
    let source = op.reads_source.then_some((Side::Read, rounds.source));
    source.into_iter().chain(op.destination.map(|kind| (columns.side(kind), rounds.destination)))
}

/// Makes the fetch and the accesses of every round with `touch`, which says whether there was nothing to pay. `line` is
/// [`super::Memory::repeatable_bytes`].
#[inline]
pub fn walk(
    (address, length): (GuestAddr, u8),
    (op, rounds, columns): (StringOp, &Rounds, &Columns),
    line: Option<u64>,
    mut touch: impl FnMut(Side, GuestAddr, u8) -> bool,
) {
    let (operands, size, mut round) = (operands(op, rounds, columns), op.size.max(1), 0);
    while round < rounds.instructions() {
        let mut all_hit = touch(Side::Fetch, address, length);
        let mut same_lines = if round == 0 || line.is_none() { 1 } else { u64::MAX };
        for (side, first) in operands.clone().filter(|_| round < rounds.count) {
            let address = first + rounds.stride.wrapping_mul(round);
            all_hit &= touch(side, address, size);
            same_lines = line.map_or(1, |line| same_lines.min(elements_in_line(address, size, rounds.stride, line)));
        }
        // After a round in which everything hit, more rounds in the same lines hit too and change nothing.
        round += if all_hit { same_lines.min(rounds.count.saturating_sub(round)).max(1) } else { 1 };
    }
}

/// How many elements, from the one at `address` on, lie wholly within its line; 1 if that one does not.
fn elements_in_line(address: GuestAddr, size: u8, stride: u64, line: u64) -> u64 {
    let (offset, size) = (address.0 % line, u64::from(size));
    match (offset + size <= line, stride == size) {
        (false, _) => 1,
        (true, true) => (line - offset) / size,
        (true, false) => offset / size + 1,
    }
}

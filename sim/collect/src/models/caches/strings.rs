//! The accesses of a repeated string instruction.

use super::columns::CacheColumns;
use crate::code::Side;
use crate::models::model::{Context, Located};
use callgraph::Place;
use events::{GuestAddr, Rounds, StringOp};

/// The side and first address of each operand.
fn operands(op: StringOp, rounds: &Rounds) -> impl Iterator<Item = (Side, GuestAddr)> + Clone + use<> {
    let source = op.reads_source.then_some((Side::Read, rounds.source));
    source.into_iter().chain(op.destination.map(|kind| (Side::of_operand(kind), rounds.destination)))
}

/// Charges the reads and writes of every round.
pub fn charge_accesses(place: Place, op: StringOp, rounds: &Rounds, columns: &CacheColumns, context: &mut Context<'_>) {
    for (side, _) in operands(op, rounds) {
        context.costs.charge(place, columns.accesses[side as usize], rounds.count);
    }
}

/// Makes the fetch and the accesses of every round with `access`, which says whether it caused no event. `line` is the
/// number of bytes within which such an access will cause none again, if there is such a number.
#[inline]
pub fn walk(
    instruction: Located,
    op: StringOp,
    rounds: &Rounds,
    line: Option<u64>,
    mut access: impl FnMut(Side, GuestAddr, u8) -> bool,
) {
    let (operands, size, mut round) = (operands(op, rounds), op.size.max(1), 0);
    while round < rounds.instructions() {
        let mut all_hit = access(Side::Fetch, instruction.address, instruction.length);
        let mut same_lines = if round == 0 || line.is_none() { 1 } else { u64::MAX };
        for (side, first) in operands.clone().filter(|_| round < rounds.count) {
            let address = first + rounds.stride.wrapping_mul(round);
            all_hit &= access(side, address, size);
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

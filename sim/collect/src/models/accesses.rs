//! Goes over the data accesses of records that carry their addresses.

use super::charges::{Charge, Charges};
use crate::code::{Kind, Side, StreamError, Traces, exit_of, kind_of, word, words_of};
use crate::columns::ColumnSet;
use events::{AccessKind, GuestAddr, Rounds, StringOp};
use std::ops::Range;

/// A data access in a record.
#[derive(Clone, Copy, Debug)]
pub struct DataAccess {
    pub address: GuestAddr,
    pub size: u8,
    pub kind: AccessKind,
    /// The unit at which its record begins, and the record's exit.
    pub unit: usize,
    pub exit: usize,
    /// An index in the path to that exit.
    pub instruction: u16,
}

impl DataAccess {
    /// Lists events for it, in the batch that begins at `first_unit`.
    pub fn charge(&self, events: ColumnSet, first_unit: usize, out: &mut Charges) {
        let side = Side::of(self.kind, Side::Write);
        let site = out.sites.intern(self.exit, self.instruction, side);
        out.push(Charge {
            address: self.address,
            size: self.size,
            side,
            ..Charge::new(events, site, self.unit - first_unit)
        });
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Plan {
    /// The tag that it was made for, or 0.
    tag: u32,
    first: u32,
    count: u8,
}

/// The accesses on the path to each exit, listed when it is first taken.
#[derive(Debug, Default)]
pub struct AccessPlans {
    by_exit: Vec<Plan>,
    accesses: Vec<(u16, u8, AccessKind)>,
}

impl AccessPlans {
    /// Visits the accesses of the records that begin in `range`, up to one of [`Kind::Variable`]. Returns the unit after
    /// the last that it took.
    #[inline(always)]
    pub fn walk(
        &mut self,
        traces: &Traces,
        units: &[u32],
        range: Range<usize>,
        mut visit: impl FnMut(DataAccess),
    ) -> Result<usize, StreamError> {
        let mut unit = range.start;
        while let Some(&tag) = units[..range.end].get(unit).filter(|&&tag| kind_of(tag) != Kind::Variable) {
            let (exit, end) = (exit_of(tag), unit + 2 + 2 * words_of(tag));
            let plan = self.by_exit.get(exit).filter(|plan| plan.tag == tag && tag != 0);
            let (Some(plan), Some(payload)) = (plan, units.get(unit + 2..end)) else {
                self.make(traces, traces.record(units, unit)?.tag);
                continue;
            };
            let accesses = &self.accesses[plan.first as usize..][..plan.count.into()];
            for (&(instruction, size, kind), &address) in accesses.iter().zip(payload.as_chunks().0) {
                visit(DataAccess { address: GuestAddr(word(address)), size, kind, unit, exit, instruction });
            }
            unit = end;
        }
        Ok(unit)
    }

    #[cold]
    fn make(&mut self, traces: &Traces, tag: u32) {
        let first = self.accesses.len();
        for (index, instruction) in (0..).zip(traces.path(exit_of(tag)).instructions) {
            self.accesses.extend(instruction.access_kinds().map(|(kind, size)| (index, size, kind)));
        }
        self.by_exit.resize(traces.exit_count(), Plan::default());
        self.by_exit[exit_of(tag)] = Plan { tag, first: first as u32, count: (self.accesses.len() - first) as u8 };
    }
}

/// The bytes that the rounds of a string instruction cover through each operand.
pub fn string_ranges(op: StringOp, rounds: &Rounds) -> impl Iterator<Item = (Range<GuestAddr>, AccessKind)> + use<> {
    let (size, length) = (u64::from(op.size), rounds.count * u64::from(op.size));
    let back = if rounds.stride == size { 0 } else { length.saturating_sub(size) };
    let source = op.reads_source.then_some((rounds.source, AccessKind::Read));
    let operands = source.into_iter().chain(op.destination.map(|kind| (rounds.destination, kind)));
    operands.map(move |(first, kind)| (first - back..first - back + length, kind))
}

/// The pieces of `range` that lie in one aligned block of `size` bytes each.
pub fn pieces(range: Range<GuestAddr>, size: u64) -> impl Iterator<Item = Range<GuestAddr>> {
    let blocks = if range.is_empty() { 0..0 } else { range.start.0 / size..range.end.0.div_ceil(size) };
    blocks.map(move |block| range.start.max(GuestAddr(block * size))..range.end.min(GuestAddr(block * size) + size))
}

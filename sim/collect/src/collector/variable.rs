//! Repeated string instructions, gathers and masked moves, whose costs are in their payloads.

use super::Collector;
use crate::columns::Side;
use crate::traces::{Record, StreamError, Variable};
use callgraph::Place;
use events::{Failure, GuestAddr, Lanes, Rounds, StringOp};
use smallvec::SmallVec;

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

#[derive(Clone, Copy)]
struct Instruction {
    place: Place,
    address: GuestAddr,
    length: u8,
}

impl Collector {
    pub(super) fn count_variable(&mut self, record: Record) -> Result<(), Failure> {
        let path = self.traces.path(record.exit());
        let it = Instruction { place: path.place(0), address: path.address(0), length: path.steps[0].length };
        match self.traces.variable(record.exit()) {
            Variable::Repeat(op) => self.count_repeat(it, op, rounds(op, &record)?),
            Variable::Vector(op) => {
                self.meet_deadlines()?;
                self.execute(it, u64::from(!op.interrupted));
                let side = self.shared.columns.side(op.access.kind);
                for address in Lanes(record.last_words()).addresses(op) {
                    self.charge(it.place, self.shared.columns.accesses[side as usize], 1);
                    self.touch(it, side, address, op.access.size.max(1));
                }
                Ok(())
            }
        }
    }

    /// Counts the rounds in pieces, between which something may fall due.
    fn count_repeat(&mut self, it: Instruction, op: StringOp, mut rest: Rounds) -> Result<(), Failure> {
        while rest.instructions() > 0 {
            self.meet_deadlines()?;
            let room = self.instructions_to_sample();
            if rest.instructions() <= room {
                self.count_rounds(it, op, &rest);
                break;
            }
            self.count_rounds(it, op, &Rounds { count: room, ran_out: false, stopped: false, ..rest });
            let moved = rest.stride.wrapping_mul(room);
            rest = Rounds {
                count: rest.count - room,
                source: rest.source + moved,
                destination: rest.destination + moved,
                ..rest
            };
        }
        Ok(())
    }

    fn count_rounds(&mut self, it: Instruction, op: StringOp, rounds: &Rounds) {
        self.execute(it, rounds.instructions());
        let shared = self.shared.clone();
        if self.memory.is_some() {
            let source = op.reads_source.then_some((Side::Read, rounds.source));
            let destination = op.destination.map(|kind| (shared.columns.side(kind), rounds.destination));
            let operands: SmallVec<[_; 2]> = source.into_iter().chain(destination).collect();
            operands
                .iter()
                .for_each(|&(side, _)| self.charge(it.place, shared.columns.accesses[side as usize], rounds.count));
            self.touch_strings(it, &operands, op.size.max(1), rounds);
        }
        if let Some(branches) = &mut self.branches {
            let counts = branches.repeat(it.address, op, rounds);
            shared
                .columns
                .conditional
                .into_iter()
                .zip(counts)
                .for_each(|(column, count)| self.charge(it.place, column, count));
        }
        if let Some(jumps) = self.jumps.as_mut().filter(|_| self.graph.is_collecting()) {
            jumps.add_executed(self.graph.payer(), it.place, rounds.instructions());
            jumps.add_taken(self.graph.payer(), it.place, it.place, rounds.count - u64::from(rounds.stopped));
        }
    }

    /// Counts and fetches an instruction for the first of so many rounds.
    fn execute(&mut self, it: Instruction, rounds: u64) {
        self.executed += rounds;
        self.charge(it.place, self.shared.columns.accesses[Side::Fetch as usize], rounds);
        if let Some(memory) = &mut self.memory {
            memory.set_loader(self.graph.is_collecting().then(|| (self.graph.payer(), it.place)));
            self.touch(it, Side::Fetch, it.address, it.length);
        }
    }

    /// Simulates the accesses of every round, and the fetches of all but the first.
    fn touch_strings(&mut self, it: Instruction, operands: &[(Side, GuestAddr)], size: u8, rounds: &Rounds) {
        let line = self.memory.as_ref().and_then(|memory| memory.repeatable_bytes());
        let mut round = 0;
        while round < rounds.instructions() {
            let mut all_hit = round == 0 || self.touch(it, Side::Fetch, it.address, it.length);
            let mut same_lines = if round == 0 || line.is_none() { 1 } else { u64::MAX };
            for &(side, first) in operands.iter().filter(|_| round < rounds.count) {
                let address = first + rounds.stride.wrapping_mul(round);
                all_hit &= self.touch(it, side, address, size);
                same_lines =
                    line.map_or(1, |line| same_lines.min(elements_in_line(address, size, rounds.stride, line)));
            }
            // After a round in which everything hit, more rounds in the same lines hit too and change nothing.
            round += if all_hit { same_lines.min(rounds.count.saturating_sub(round)).max(1) } else { 1 };
            self.book_evictions();
        }
    }

    /// Simulates one access and pays for it. Returns whether there was nothing to pay.
    fn touch(&mut self, it: Instruction, side: Side, address: GuestAddr, size: u8) -> bool {
        let Some(memory) = &mut self.memory else { return true };
        let events = memory.access(&self.shared.columns, side, address, size);
        if !events.is_empty() {
            self.pay(it.place, events, (side != Side::Fetch).then_some(address));
        }
        events.is_empty()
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

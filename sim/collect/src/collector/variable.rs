//! Repeated string instructions, gathers and masked moves, whose costs are in their payloads.

use super::Collector;
use crate::columns::Side;
use crate::memory::{Memory, strings};
use crate::traces::{Record, Variable};
use callgraph::Place;
use events::{Failure, GuestAddr, Lanes, Rounds, StringOp};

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
            Variable::Repeat(op) => {
                let rounds = strings::rounds(op, &record)?;
                self.serve_long_string(it.place, op, &rounds);
                self.count_repeat(it, op, rounds)
            }
            Variable::Vector(op) => {
                self.meet_deadlines()?;
                self.execute(it, u64::from(!op.interrupted));
                self.touch(it, Side::Fetch, it.address, it.length);
                let side = self.shared.columns.side(op.access.kind);
                for address in Lanes(record.last_words()).addresses(op) {
                    self.charge(it.place, self.shared.columns.accesses[side as usize], 1);
                    self.touch(it, side, address, op.access.size.max(1));
                }
                Ok(())
            }
        }
    }

    /// Pays for the misses that a sieve has left unreported.
    fn serve_long_string(&mut self, place: Place, op: StringOp, rounds: &Rounds) {
        if let Some(mut sifted) = self.sifted.take_if(|sifted| sifted.sieve.head_of_long_string(op, rounds).is_some()) {
            let shared = self.shared.clone();
            sifted.serve_rest((op, rounds), &shared.columns, |events, address| self.pay(place, events, Some(address)));
            self.sifted = Some(sifted);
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
            self.count_rounds(it, op, &rest.first(room));
            rest = rest.after(room);
        }
        Ok(())
    }

    fn count_rounds(&mut self, it: Instruction, op: StringOp, rounds: &Rounds) {
        self.execute(it, rounds.instructions());
        let shared = self.shared.clone();
        for (side, _) in strings::operands(op, rounds, &shared.columns) {
            self.charge(it.place, shared.columns.accesses[side as usize], rounds.count);
        }
        if let Some(line) = self.memory.as_ref().map(Memory::repeatable_bytes) {
            let touch = |side, address, size| self.touch(it, side, address, size);
            strings::walk((it.address, it.length), (op, rounds, &shared.columns), line, touch);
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

    /// Counts an instruction, which is about to be fetched for the first of so many rounds.
    fn execute(&mut self, it: Instruction, rounds: u64) {
        self.executed += rounds;
        self.charge(it.place, self.shared.columns.accesses[Side::Fetch as usize], rounds);
        if let Some(memory) = &mut self.memory {
            memory.set_loader(self.graph.is_collecting().then(|| (self.graph.payer(), it.place)));
        }
    }

    /// Simulates one access and pays for it, unless another thread has the caches. Returns whether there was nothing to pay.
    fn touch(&mut self, it: Instruction, side: Side, address: GuestAddr, size: u8) -> bool {
        let Some(memory) = &mut self.memory else { return true };
        let events = memory.access(&self.shared.columns, side, address, size);
        if !events.is_empty() {
            self.pay(it.place, events, (side != Side::Fetch).then_some(address));
        }
        self.book_evictions();
        events.is_empty()
    }
}

//! One core, and the memory behind it.

use crate::back_end::{Account, BackEnd};
use crate::batch::Batch;
use crate::data_side::DataSide;
use crate::decode::Instruction;
use crate::front_end::FrontEnd;
use crate::incident::CodeIncident;
use crate::ledger::{Cause, Cost, Ledger, Origin};
use crate::memory::Request;
use crate::op::{Op, TARGET};
use crate::parameters::{L1_LATENCY, LINE, LOAD_PORTS, STRING_BYTES, STRING_COMPARISON, STRING_START, WIDTH};
use crate::path::{Path, Paths};
use crate::time::{Slots, slots};
use cachemodel::Address;

/// Some rounds of a repeated string instruction.
#[derive(Clone, Copy, Debug)]
pub struct StringRounds {
    /// The first element of each operand.
    pub operands: [Option<Address>; 2],
    pub count: u64,
    /// The bytes of an element, and from one to the next.
    pub size: u8,
    pub stride: u64,
    pub compares: bool,
    /// Whether they are its last, with which its start is charged.
    pub ends: bool,
}

/// A batch is some calls of [`Self::add`], and then one each of the three passes, with nothing in between. The owner
/// calls those, so that each is compiled by itself and for the host's instructions.
#[derive(Clone, Debug, Default)]
pub struct Core {
    front_end: FrontEnd,
    data_side: DataSide,
    batch: Batch,
    back_end: BackEnd,
}

impl Core {
    /// Adds a path whose addresses begin at `first_word`. If it ends indirectly, that may be known to lead to `target`.
    #[inline(always)]
    pub fn add(&mut self, paths: &Paths, path: &Path, first_word: u16, target: Option<Address>) {
        self.batch.push(paths, path, first_word, target.unwrap_or(Address(0)));
    }

    /// Each of `words` is a low and a high half.
    #[inline(always)]
    pub fn pass_data(&mut self, paths: &Paths, words: &[[u32; 2]]) {
        self.data_side.pass(&mut self.batch, paths, words);
    }

    #[inline(always)]
    pub fn pass_code(&mut self, paths: &Paths) {
        self.front_end.pass(&mut self.batch, paths);
    }

    /// The last pass. `costs` gets one for each operation, and then at least a chunk of spare ones.
    #[inline(always)]
    pub fn run(&mut self, paths: &Paths, costs: &mut Vec<Cost>, ledger: &mut impl Ledger) {
        self.batch.run(&mut self.back_end, paths, costs, ledger);
    }

    /// The indirect branch at the end of an earlier batch has led to `target`.
    pub fn run_target(&mut self, branch: Address, target: Address, ledger: &mut impl Ledger) {
        if self.front_end.predictor.mispredicts_target(branch, target) {
            let account = &mut Account(Origin::default(), ledger);
            self.back_end.meet(CodeIncident::Mispredicted(TARGET), &Op::IDLE, &[], account);
        }
    }

    /// Runs a gather, a scatter or a masked move, which loads or stores each of `lanes`.
    pub fn run_lanes(
        &mut self,
        instruction: &Instruction,
        lanes: impl Iterator<Item = Address>,
        stores: bool,
        ledger: &mut impl Ledger,
    ) {
        let account = &mut Account(Origin::default(), ledger);
        let start = self.begin(instruction, account);
        let (request, mut arrival) = (Request { entered: self.back_end.pipeline.entered, start }, start);
        for lane in lanes {
            self.back_end.pass_slots(WIDTH / LOAD_PORTS, account);
            arrival = arrival.max(self.access(instruction, lane, request));
        }
        if !stores {
            let done = arrival + slots(L1_LATENCY + u64::from(instruction.whole.timing.latency));
            self.back_end.pipeline.finish(&instruction.whole.op, done);
            self.back_end.hold(done, if arrival > start { Cause::Memory } else { Cause::Chain }, account);
        }
    }

    pub fn run_string(&mut self, instruction: &Instruction, rounds: StringRounds, ledger: &mut impl Ledger) {
        let (account, per_line) = (&mut Account(Origin::default(), ledger), LINE / u64::from(rounds.size.max(1)));
        let start = self.begin(instruction, account);
        self.back_end.hold(start, Cause::Chain, account);
        let (mut now, mut arrival) = (start + if rounds.ends { slots(STRING_START) } else { 0 }, 0);
        for round in (0..rounds.count).step_by(per_line as usize) {
            let elements = per_line.min(rounds.count - round);
            now += slots(if rounds.compares { elements * STRING_COMPARISON } else { LINE / STRING_BYTES });
            for operand in rounds.operands.into_iter().flatten() {
                let address = Address(operand.0.wrapping_add(rounds.stride.wrapping_mul(round)));
                arrival = arrival.max(self.access(instruction, address, Request { entered: now, start: now }));
            }
        }
        self.back_end.pipeline.finish(&instruction.whole.op, now);
        self.back_end.hold_entry(now, Cause::Issue, account);
        self.back_end.hold(arrival, Cause::Memory, account);
    }

    /// Has an instruction enter outside a batch, and returns when it can start.
    fn begin(&mut self, instruction: &Instruction, account: &mut Account<'_, impl Ledger>) -> Slots {
        self.front_end.fetch(instruction.address).into_iter().for_each(|fetch| self.back_end.fetch(fetch, account));
        self.back_end.pass_slots(instruction.whole.timing.micro_ops.into(), account);
        let pipeline = &self.back_end.pipeline;
        pipeline
            .ready(&instruction.whole.op)
            .max(pipeline.has_address(instruction.pointers))
            .max(pipeline.entry(&Op::IDLE))
    }

    /// When a line is in the first cache, or 0 if it has been.
    fn access(&mut self, instruction: &Instruction, address: Address, request: Request) -> Slots {
        let (_, incident) = self.data_side.touch(address, false, instruction.address.0 as u8);
        incident.map_or(0, |incident| self.back_end.arrival(incident, request))
    }
}

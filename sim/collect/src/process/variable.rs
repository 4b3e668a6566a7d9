//! Repeated string instructions, gathers and masked moves, whose costs are in their payloads.

use super::simulation::Simulation;
use crate::code::{Record, Variable};
use crate::models::Located;
use events::{Failure, Lanes, Rounds, StringOp};

pub fn count(sim: &mut Simulation, record: Record) -> Result<(), Failure> {
    let path = sim.traces.path(record.exit());
    let instruction = Located { place: path.place(0), address: path.address(0), length: path.instructions[0].length };
    match sim.traces.variable(record.exit()) {
        Variable::Repeat(op) => count_repeat(sim, instruction, op, record.rounds(op)?),
        Variable::Vector(op) => {
            sim.meet_deadlines()?;
            sim.costs.count_rounds(instruction.place, u64::from(!op.interrupted), &mut sim.progress);
            sim.each_model(|model, context| model.vector(instruction, op, Lanes(record.last_words()), context));
            Ok(())
        }
    }
}

/// Counts the rounds in pieces, between which something may fall due.
fn count_repeat(sim: &mut Simulation, instruction: Located, op: StringOp, mut rest: Rounds) -> Result<(), Failure> {
    while rest.instructions() > 0 {
        sim.meet_deadlines()?;
        let room = sim.progress.instructions_to_sample();
        if rest.instructions() <= room {
            count_rounds(sim, instruction, op, &rest);
            break;
        }
        count_rounds(sim, instruction, op, &rest.first(room));
        rest = rest.after(room);
    }
    Ok(())
}

fn count_rounds(sim: &mut Simulation, instruction: Located, op: StringOp, rounds: &Rounds) {
    let place = instruction.place;
    sim.costs.count_rounds(place, rounds.instructions(), &mut sim.progress);
    sim.each_model(|model, context| model.repeat(instruction, op, rounds, context));
    let graph = &sim.costs.graph;
    if let Some(jumps) = sim.costs.jumps.as_mut().filter(|_| graph.is_collecting()) {
        jumps.add_executed(graph.payer(), place, rounds.instructions());
        jumps.add_taken(graph.payer(), place, place, rounds.count - u64::from(rounds.stopped));
    }
}

//! Reads records: batch by batch through the models, and then one by one through the call graph.
//!
//! The inner loop takes nearly all of them. The *general path* here takes any record, and defines the result.

use super::simulation::Simulation;
use super::threads::Threads;
use super::variable;
use crate::code::{Catalog, Flow, Kind, Record, Surveyor, Variable, exit_of, kind_of};
use crate::costs::{IndirectTransfer, InnerLoop, LOOK_AHEAD, Pause, Stream};
use crate::models::{Batch, Context, Stretch};
use callgraph::{ArcId, Code};
use events::{Failure, Survey};
use std::ops::Range;

/// Until so many instructions have run, the engine is busy translating, and a third thread would get in its way.
const WARM_AFTER: u64 = 1 << 26;

pub struct Reader {
    inner_loop: InnerLoop,
    surveyor: Surveyor,
    /// See [`events::Observer::foresee`].
    pub upcoming: Option<*const u32>,
}

impl Reader {
    pub fn new(sim: &Simulation) -> Self {
        let inner_loop = InnerLoop::new(&sim.shared.setup, &sim.shared.columns);
        Self { inner_loop, surveyor: Surveyor::default(), upcoming: None }
    }

    pub fn restart(&mut self) {
        self.surveyor = Surveyor::default();
    }

    pub fn survey(&mut self, sim: &Simulation) -> Survey {
        self.surveyor.survey(sim.costs.exits.recent(), &sim.traces)
    }

    /// See [`events::Observer::consume`].
    pub fn consume(
        &mut self,
        sim: &mut Simulation,
        threads: &mut Threads,
        units: &[u32],
        stop: usize,
        known: usize,
    ) -> Result<usize, Failure> {
        sim.traces.check()?;
        let (stop, before) = (stop.min(units.len()), sim.progress.executed);
        let result = if sim.is_active() {
            self.consume_batches(sim, threads, units, stop, known.clamp(stop, units.len()))
        } else {
            self.count_instructions(sim, units, stop)
        };
        self.upcoming = None;
        sim.shared.instructions.update(|instructions| instructions + (sim.progress.executed - before));
        if sim.progress.executed / WARM_AFTER != before / WARM_AFTER {
            sim.prefetch_lines();
        }
        result
    }

    /// Keeps the virtual clock going while instrumentation is off.
    fn count_instructions(&mut self, sim: &mut Simulation, units: &[u32], stop: usize) -> Result<usize, Failure> {
        let (traces, executed, mut at) = (&sim.traces, &mut sim.progress.executed, 0);
        while at < stop {
            let (skipped, instructions) = traces.skip_bare_records(&units[at..stop], &mut self.surveyor.uninstrumented);
            (at, *executed) = (at + skipped, *executed + instructions);
            if at < stop {
                let record = traces.record(units, at)?;
                let exit = traces.exit(record.exit());
                *executed += match (exit.flow == Flow::Repeat).then(|| traces.variable(record.exit())) {
                    Some(Variable::Repeat(op)) => record.rounds(op)?.instructions(),
                    _ => exit.retired.into(),
                };
                at = record.end;
            }
        }
        Ok(at)
    }

    fn consume_batches(
        &self,
        sim: &mut Simulation,
        threads: &mut Threads,
        units: &[u32],
        stop: usize,
        known: usize,
    ) -> Result<usize, Failure> {
        sim.costs.exits.expect(stop);
        if stop > 0 && sim.models.needs().records {
            let address = sim.traces.path(sim.traces.record(units, 0)?.exit()).start.address;
            sim.each_model(|model, context| model.resume(address, context));
        }
        let mut at = 0;
        while at < stop {
            threads.arrive_at_record(sim, units, at)?;
            let batch =
                Batch { traces: &sim.traces, units, range: at..stop, known, prefetchers: sim.costs.prefetchers() };
            let end = sim.models.simulate(batch, &mut sim.charges, &mut sim.costs, &sim.catalog)?;
            at = self.attribute(sim, threads, units, at..end, known)?;
        }
        Ok(at)
    }

    /// Takes the records that begin in `batch` through the call graph. Returns the unit after them.
    fn attribute(
        &self,
        sim: &mut Simulation,
        threads: &mut Threads,
        units: &[u32],
        batch: Range<usize>,
        known: usize,
    ) -> Result<usize, Failure> {
        let (Range { start: mut at, end: stop }, seen) = (batch.clone(), known.min(batch.end + LOOK_AHEAD));
        loop {
            threads.arrive_at_record(sim, units, at)?;
            // No record is shorter than a unit or longer than the longest trace, so these cannot pass a deadline.
            let room = usize::try_from(sim.progress.room() / sim.traces.longest()).unwrap_or(usize::MAX);
            // In code that runs for the first time, the inner loop would pause again at once.
            let is_new = || !sim.costs.exits.is_ready(sim.costs.key(exit_of(units[at])));
            let pause = match room.min(seen - at) <= LOOK_AHEAD || is_new() {
                true => Pause::Uncounted(at),
                false => self.run_inner_loop(sim, &units[..seen.min(at.saturating_add(room))], at),
            };
            let (Pause::Uncounted(start) | Pause::Unfollowed(start)) = pause;
            if start >= stop {
                pass(sim, units, at..start)?;
                let next = units[..known].get(start).and_then(|&tag| sim.traces.start_of(tag));
                threads.running.reached = next.map(|next| next.place);
                return Ok(start);
            }
            let record = sim.traces.record(units, start)?;
            pass(sim, units, at..record.end)?;
            match (pause, units[..known].get(record.end)) {
                (Pause::Uncounted(_), _) => count(sim, record)?,
                (_, Some(&next)) => learn_target(sim, record, next),
                _ => {}
            }
            threads.follow(sim, record)?;
            at = record.end;
            if at >= stop {
                threads.running.reach(&sim.traces.path(record.exit()));
                return Ok(at);
            }
        }
    }

    fn run_inner_loop(&self, sim: &mut Simulation, units: &[u32], at: usize) -> Pause {
        let stream = Stream { units, at, layout: sim.traces.layout(), upcoming: self.upcoming };
        let listeners = sim.models.listeners(&sim.catalog);
        self.inner_loop.run(stream, &mut sim.costs, &mut sim.progress, &mut sim.charges, listeners)
    }
}

/// Tells the models that want to know which records the call graph has passed.
#[inline]
fn pass(sim: &mut Simulation, units: &[u32], range: Range<usize>) -> Result<(), Failure> {
    let mut result = Ok(());
    if sim.models.needs().stretches {
        let stretch = Stretch { traces: &sim.traces, units, range };
        sim.models.with_context(&mut sim.costs, &sim.catalog, |model, context| {
            result = std::mem::replace(&mut result, Ok(())).and(model.passed(&stretch, context));
        });
    }
    Ok(result?)
}

/// Counts any record, and pays its charges.
fn count(sim: &mut Simulation, record: Record) -> Result<(), Failure> {
    if kind_of(record.tag) == Kind::Variable {
        sim.pay_before(record.end);
        variable::count(sim, record)
    } else if u64::from(sim.traces.exit(record.exit()).retired) > sim.progress.room() {
        count_by_instruction(sim, record)
    } else {
        sim.costs.count_exit(record.exit(), &sim.traces, &mut sim.progress);
        sim.pay_before(record.end);
        Ok(())
    }
}

/// Counts a record in which something falls due.
fn count_by_instruction(sim: &mut Simulation, record: Record) -> Result<(), Failure> {
    let mut charges = Vec::new();
    sim.charges.take_before(record.end, |&charge| charges.push(charge));
    let cycles = sim.charges.cycles.take_by_instruction(sim.charges.offset_of(record.end), &sim.charges.sites);
    for index in 0..sim.traces.exit(record.exit()).retired.into() {
        sim.meet_deadlines()?;
        let path = sim.traces.path(record.exit());
        sim.costs.count_instruction(&path, index, &mut sim.progress);
        for &(_, cause, cycles) in cycles.iter().filter(|charge| charge.0 == index) {
            sim.costs.pay_cycles(path.place(index), cause, cycles);
        }
        let mut context = Context { costs: &mut sim.costs, listeners: sim.models.listeners(&sim.catalog) };
        for charge in charges.iter().filter(|charge| sim.charges.sites.instruction(charge.site) == index) {
            context.charge_access(path.place(index), charge.events, charge.data());
        }
    }
    Ok(())
}

/// Notes for the inner loop where a record leads, if it is an indirect transfer that needs nothing more.
fn learn_target(sim: &mut Simulation, record: Record, next: u32) {
    let (kind, path, costs) = (kind_of(record.tag), sim.traces.path(record.exit()), &mut sim.costs);
    let (Kind::IndirectJump | Kind::IndirectCall, Some(start)) = (kind, sim.traces.start_of(next)) else { return };
    let (site, target) = (path.place(path.last()), start.place);
    let stays = |catalog: &mut Catalog| kind == Kind::IndirectJump && catalog.home(site) == catalog.home(target);
    let arc = match costs.graph.arc_for(site, target) {
        Some(ArcId::NONE) => None,
        Some(arc) => Some(arc),
        None => (costs.jumps.is_none() && stays(&mut sim.catalog)).then_some(ArcId::NONE),
    };
    if let Some(arc) = arc {
        costs.targets.add(IndirectTransfer { payer: costs.graph.payer(), tag: record.tag, next }, arc);
    }
}

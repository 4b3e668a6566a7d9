//! Consuming the stream: batches, and the records that the inner loop declines.

use super::Collector;
use super::hot::{FixedCosts, LOOK_AHEAD, Mode, Pause};
use super::pipeline::LONG_STRETCH;
use crate::Options;
use crate::columns::{INSTRUCTIONS, READS, WRITES};
use crate::ledger::Books;
use crate::memory::strings;
use crate::tallies::Key;
use crate::traces::{Flow, Kind, Record, Variable, kind_of};
use cachemodel::UseLevel;
use callgraph::Place;
use events::{Failure, GuestAddr};
use std::ops::Range;

/// The models run over at most this many units before the call graph catches up.
const BATCH_UNITS: usize = 8192;

/// Until so many instructions have run, the engine is busy translating, and a third thread would get in its way.
const WARM_AFTER: u64 = 1 << 26;

/// What is due after a number of instructions or blocks. It happens before the next instruction, whatever the traces.
#[derive(Clone, Copy, Debug)]
pub struct Deadlines {
    /// The number of executed instructions at which the timeline's interval ends.
    sample: u64,
    blocks_to_dump: u64,
}

impl Deadlines {
    pub fn new(options: &Options) -> Self {
        let or_never = |period: Option<std::num::NonZeroU64>| period.map_or(u64::MAX, u64::from);
        Self { sample: or_never(options.timeline), blocks_to_dump: or_never(options.dump_every_bb) }
    }

    #[inline(always)]
    pub fn pass_blocks(&mut self, blocks: u64) {
        self.blocks_to_dump = self.blocks_to_dump.saturating_sub(blocks);
    }
}

impl Collector {
    pub fn consume(&mut self, units: &[u32], stop: usize, known: usize) -> Result<usize, Failure> {
        self.traces.check()?;
        let (stop, before) = (stop.min(units.len()), self.executed);
        self.follow_gate();
        let result = if self.is_active() {
            self.consume_batches(units, stop, known.clamp(stop, units.len()))
        } else {
            self.count_only(units, stop)
        };
        self.upcoming = None;
        self.note_uncollected();
        self.shared.instructions.update(|instructions| instructions + (self.executed - before));
        if self.executed / WARM_AFTER != before / WARM_AFTER {
            self.prefetch_lines();
        }
        result
    }

    pub fn missed(&mut self, misses: &[[u32; 3]]) {
        if self.is_active() {
            self.sifted.iter_mut().for_each(|sifted| sifted.add_misses(misses));
        }
    }

    /// Keeps the clock going while instrumentation is off.
    fn count_only(&mut self, units: &[u32], stop: usize) -> Result<usize, Failure> {
        let mut at = 0;
        while at < stop {
            let (skipped, instructions) = self.traces.skip_bare_records(&units[at..stop], &mut self.uncollected);
            (at, self.executed) = (at + skipped, self.executed + instructions);
            if at < stop {
                let record = self.traces.record(units, at)?;
                let exit = self.traces.exit(record.exit());
                self.executed += match (exit.flow == Flow::Repeat).then(|| self.traces.variable(record.exit())) {
                    Some(Variable::Repeat(op)) => strings::rounds(op, &record)?.instructions(),
                    _ => exit.retired.into(),
                };
                at = record.end;
            }
        }
        Ok(at)
    }

    fn consume_batches(&mut self, units: &[u32], stop: usize, known: usize) -> Result<usize, Failure> {
        self.tallies.expect(stop);
        let mut at = 0;
        while at < stop {
            if stop - at >= LONG_STRETCH {
                at = self.consume_in_pipeline(units, at..stop)?;
                if at >= stop {
                    break;
                }
            }
            self.arrive_at_record(units, at)?;
            let (end, undecided) = self.simulate(units, at..stop, known)?;
            at = self.attribute(units, at..end.clamp(at + 1, stop), known)?;
            self.thread.undecided_branch = undecided;
        }
        Ok(at)
    }

    /// Runs the models over a batch. Returns its end, and any indirect branch there whose target is unknown.
    fn simulate(
        &mut self,
        units: &[u32],
        Range { start: at, end: stop }: Range<usize>,
        known: usize,
    ) -> Result<(usize, Option<(GuestAddr, Place)>), Failure> {
        self.charges.clear();
        let tables = (&*self.traces, &self.shared.columns);
        let has_models = self.memory.is_some() || self.sifted.is_some() || self.branches.is_some();
        let mut end = if has_models { stop.min(at + BATCH_UNITS) } else { stop };
        if let Some(sifted) = &mut self.sifted {
            let slots = self.tallies.ways(self.graph.is_collecting())[self.graph.payer().way()].as_ptr();
            end = sifted.simulate((&self.traces, &mut self.ledger), slots, units, at..end)?;
            if !matches!(self.mode, Mode::Caches) {
                sifted.list_charges(units, &self.shared.columns, &mut self.charges);
            }
        }
        if let Some(memory) = &mut self.memory {
            if memory.needs_payers() {
                memory.set_loader(self.graph.is_collecting().then(|| (self.graph.payer(), Place::default())));
                end = at + 1;
            }
            end = memory.simulate(tables, units, at..end, &mut self.charges)?;
        }
        let Some(branches) = &mut self.branches else { return Ok((end, None)) };
        let predicted = branches.predict(tables, units, at..end.min(stop), known, &mut self.charges)?;
        self.charges.merge();
        let undecided = predicted.undecided.map(|exit| self.traces.path(exit));
        Ok((predicted.end, undecided.map(|path| (path.address(path.last()), path.place(path.last())))))
    }

    /// Takes the records that begin in `batch` through the call graph. Returns the unit after them.
    pub(super) fn attribute(&mut self, units: &[u32], batch: Range<usize>, known: usize) -> Result<usize, Failure> {
        let (Range { start: mut at, end: stop }, seen) = (batch.clone(), known.min(batch.end + LOOK_AHEAD));
        loop {
            self.arrive_at_record(units, at)?;
            // No record is shorter than a unit or longer than the longest trace, so these cannot pass a deadline.
            let room = usize::try_from(self.room() / self.traces.longest()).unwrap_or(usize::MAX);
            let pause = match self.thread.watches_returns() || room.min(seen - at) <= LOOK_AHEAD {
                true => Pause::Uncounted(at),
                false => self.run_hot(&units[..seen.min(at.saturating_add(room))], at),
            };
            let (Pause::Uncounted(start) | Pause::Unfollowed(start)) = pause;
            if start >= stop {
                self.book_evictions();
                self.thread.reached = units[..known].get(start).and_then(|&tag| Some(self.traces.start_of(tag)?.place));
                return Ok(start);
            }
            let record = self.traces.record(units, start)?;
            match (pause, units[..known].get(record.end)) {
                (Pause::Uncounted(_), _) => self.count(units, record)?,
                (_, Some(&next)) => self.learn_route(record, next),
                _ => {}
            }
            self.follow(record)?;
            at = record.end;
            if at >= stop {
                self.book_evictions();
                self.thread.reach(&self.traces.path(record.exit()));
                return Ok(at);
            }
        }
    }

    /// How many instructions can run before something is due.
    fn room(&self) -> u64 {
        self.instructions_to_sample().min(self.deadlines.blocks_to_dump)
    }

    pub(super) fn instructions_to_sample(&self) -> u64 {
        self.deadlines.sample.saturating_sub(self.executed)
    }

    pub(super) fn meet_deadlines(&mut self) -> Result<(), Failure> {
        let Options { timeline, dump_every_bb, .. } = *self.options();
        if let Some(interval) = timeline.filter(|_| self.executed >= self.deadlines.sample) {
            self.graph.end_interval(self.deadlines.sample);
            self.deadlines.sample = (self.executed / interval + 1).saturating_mul(interval.get());
        }
        if let Some(period) = dump_every_bb.filter(|_| self.deadlines.blocks_to_dump == 0) {
            self.deadlines.blocks_to_dump = period.get();
            self.dump(&format!("--dump-every-bb={period}"), None)?;
        }
        Ok(())
    }

    pub(super) fn key(&self, exit: usize) -> Key {
        Key { payer: self.graph.payer(), exit: exit as u32, collected: self.graph.is_collecting() }
    }

    /// Counts a record, and readies its slot for the inner loop.
    fn count(&mut self, units: &[u32], record: Record) -> Result<(), Failure> {
        let exit = record.exit();
        if kind_of(record.tag) == Kind::Variable {
            self.settle(units, record.end);
            return self.count_variable(record);
        }
        if u64::from(self.traces.exit(exit).retired) > self.room() {
            return self.count_stepwise(record);
        }
        let key = self.key(exit);
        let (slot, totals) = (self.tallies.claim(key, &self.traces), self.graph.totals_mut());
        slot.count += 1;
        self.executed += u64::from(slot.retired);
        totals[INSTRUCTIONS] += u64::from(slot.retired) * u64::from(key.collected);
        totals[READS] += u64::from(slot.reads);
        totals[WRITES] += u64::from(slot.writes);
        if let Some(fixed_costs) = &mut self.fixed_costs {
            fixed_costs.resize(self.traces.exit_count(), FixedCosts::default());
            fixed_costs[exit] = FixedCosts::of(&self.traces.path(exit));
            self.deadlines.pass_blocks(fixed_costs[exit].blocks.into());
            if key.collected {
                fixed_costs[exit].add_to(totals, &self.shared.columns);
            }
        }
        self.settle(units, record.end);
        Ok(())
    }

    /// Counts a record in which something falls due, one instruction at a time.
    fn count_stepwise(&mut self, record: Record) -> Result<(), Failure> {
        let charges: Vec<_> = self.charges.take_before(record.end).copied().collect();
        for index in 0..self.traces.exit(record.exit()).retired.into() {
            self.meet_deadlines()?;
            let (path, payer) = (self.traces.path(record.exit()), self.graph.payer());
            let (place, blocks) = (path.place(index), u64::from(path.ends_block(index)));
            if self.graph.is_collecting() {
                let columns = &self.shared.columns;
                path.steps[index].add_fixed_costs(columns, self.ledger.cost_at(payer, place), 1);
                path.steps[index].add_fixed_costs(columns, self.graph.totals_mut(), 1);
                self.jumps.iter_mut().for_each(|jumps| jumps.add_step(payer, &path, index, 1));
            }
            for charge in charges.iter().filter(|charge| usize::from(charge.instruction) == index) {
                self.pay(place, charge.columns, charge.data);
            }
            self.executed += 1;
            self.parts.add_blocks(self.graph.partition(), blocks);
            self.deadlines.pass_blocks(blocks);
        }
        Ok(())
    }

    /// Charges the use of evicted lines to those who loaded them. No call includes it, since that may have ended.
    pub(super) fn book_evictions(&mut self) {
        for eviction in self.memory.iter_mut().flat_map(|memory| memory.evictions.drain(..)) {
            let first = if eviction.level == UseLevel::First { 0 } else { 2 };
            let row = self.ledger.cost_at(eviction.owner.payer, eviction.owner.place);
            let columns = &self.shared.columns.line_use[first..];
            for (column, amount) in columns.iter().zip([eviction.access_cost, eviction.spatial_loss]) {
                column.add(row, amount);
                column.add(&mut self.parts.outside_calls, amount);
            }
        }
    }
}

//! Caches that get the address of every access from the records.
//!
//! [`Levels::access`] takes one access through every level, and defines the result. Plain caches take a whole batch at
//! once, in [`flat`].

mod flat;
mod levels;
mod listed;
mod lists;
mod plans;

use super::columns::CacheColumns;
use super::description::describe;
use super::strings;
use crate::code::{Catalog, Kind, Record, Side, StreamError, Traces, kind_of, word};
use crate::models::charges::{Charge, Charges};
use crate::models::model::{Batch, Context, Located, Model, Needs};
use crate::options::CacheOptions;
use cachemodel::Tlbs;
use callgraph::profile::Profile;
use callgraph::{Partition, Payer};
use events::{GuestAddr, Lanes, Rounds, StringOp, VectorOp};
use flat::Flat;
use levels::Levels;

#[derive(Debug)]
pub struct AddressCaches {
    options: CacheOptions,
    tlbs: Option<Tlbs>,
    levels: Levels,
    /// Made when plain caches get their first batch.
    flat: Option<Flat>,
}

impl AddressCaches {
    pub fn new(options: CacheOptions, tlbs: Option<Tlbs>, columns: CacheColumns) -> Self {
        Self { options, tlbs, levels: Levels::new(&options, tlbs.as_ref(), columns), flat: None }
    }

    /// Takes a record through the levels one access at a time.
    fn simulate_record(
        &mut self,
        traces: &Traces,
        record: Record,
        offset: usize,
        payer: Option<Payer>,
        out: &mut Charges,
    ) {
        let path = traces.path(record.exit());
        let mut addresses = record.payload.iter().map(|&units| GuestAddr(word(units)));
        let line_mask = self.levels.repeatable_bytes().map(|bytes| !(bytes - 1));
        let mut fetched_line = None;
        for (index, instruction) in path.instructions.iter().enumerate() {
            let by = payer.map(|payer| (payer, path.place(index)));
            let mut access = |side, address, size| {
                let events = self.levels.access(side, address, size, by);
                if !events.is_empty() {
                    let site = out.sites.intern(record.exit(), index as u16, side);
                    out.push(Charge { address, size, side, ..Charge::new(events, site, offset) });
                }
            };
            let (address, length) = (path.address(index), instruction.length);
            let lines = line_mask.map(|mask| [address, address + u64::from(length - 1)].map(|it| it.0 & mask));
            if lines.is_none_or(|[first, last]| (first != last) | (fetched_line != Some(first))) {
                access(Side::Fetch, address, length);
                fetched_line = lines.map(|[_, last]| last);
            }
            for ((side, size), address) in instruction.accesses().zip(&mut addresses) {
                access(side, address, size);
            }
        }
    }

    /// Returns a function that simulates an access by `instruction`, charges for it at once, and says whether it hit.
    fn accessor(&mut self, instruction: Located, context: &mut Context<'_>) -> impl FnMut(Side, GuestAddr, u8) -> bool {
        let by = context.payer().map(|payer| (payer, instruction.place));
        move |side, address, size| {
            let events = self.levels.access(side, address, size, by);
            if !events.is_empty() {
                context.charge_access(instruction.place, events, (side != Side::Fetch).then_some(address));
            }
            self.levels.charge_evictions(context.costs);
            events.is_empty()
        }
    }
}

impl Model for AddressCaches {
    fn needs(&self) -> Needs {
        Needs { records: true, addresses: true, ..Needs::default() }
    }

    fn fork(&self) -> Box<dyn Model> {
        Box::new(Self { levels: self.levels.fork(), flat: None, ..*self })
    }

    fn exec(&mut self) {
        self.stop();
    }

    fn restart(&mut self) {
        self.flat = None;
    }

    fn stop(&mut self) {
        *self = Self::new(self.options, self.tlbs, self.levels.columns);
    }

    fn flush(&mut self, context: &mut Context<'_>) {
        self.levels.evict_all();
        self.levels.charge_evictions(context.costs);
    }

    fn simulate(
        &mut self,
        batch: &Batch<'_>,
        out: &mut Charges,
        context: &mut Context<'_>,
    ) -> Result<usize, StreamError> {
        if let Some(levels) = self.levels.plain() {
            return self.flat.get_or_insert_with(|| Flat::new(&self.options.geometry)).simulate(levels, batch, out);
        }
        let (start, mut at) = (batch.range.start, batch.range.start);
        // A line remembers who loaded it, and the payer is known only for the first record.
        let (end, payer) = if self.options.line_use { (start + 1, context.payer()) } else { (batch.range.end, None) };
        while at < end && kind_of(batch.units[at]) != Kind::Variable {
            let record = batch.traces.record(batch.units, at)?;
            self.simulate_record(batch.traces, record, at - start, payer, out);
            at = record.end;
        }
        self.levels.charge_evictions(context.costs);
        Ok(at)
    }

    fn repeat(&mut self, instruction: Located, op: StringOp, rounds: &Rounds, context: &mut Context<'_>) {
        strings::charge_accesses(instruction.place, op, rounds, &self.levels.columns, context);
        let line = self.levels.repeatable_bytes();
        strings::walk(instruction, op, rounds, line, self.accessor(instruction, context));
    }

    fn vector(&mut self, instruction: Located, op: VectorOp, lanes: Lanes, context: &mut Context<'_>) {
        let (side, count) = (Side::of_operand(op.access.kind), lanes.addresses(op).count() as u64);
        context.costs.charge(instruction.place, self.levels.columns.accesses[side as usize], count);
        let mut access = self.accessor(instruction, context);
        access(Side::Fetch, instruction.address, instruction.length);
        for address in lanes.addresses(op) {
            access(side, address, op.access.size.max(1));
        }
    }

    fn write(&mut self, _: Partition, _: &mut Catalog, profile: &mut Profile) {
        describe(&self.options.geometry, self.tlbs.as_ref(), &mut profile.header);
    }
}

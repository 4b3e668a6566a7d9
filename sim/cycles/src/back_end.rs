//! The last pass: what each incident does to the pipeline.

use crate::decode::Slow;
use crate::incident::{CodeIncident, DataIncident, Fetch};
use crate::ledger::{Cause, Ledger, Origin, Tally};
use crate::memory::{Memory, Request};
use crate::op::{Op, line_value};
use crate::parameters::{L1_LATENCY, MEMORY_LATENCY, MISPREDICTION};
use crate::pipeline::Pipeline;
use crate::time::{Resource, Slots, slots};
use crate::timings::Unit;

/// Who is charged, and where that is written down.
pub struct Account<'a, L>(pub Origin, pub &'a mut L);

#[derive(Clone, Debug, Default)]
pub struct BackEnd {
    pub pipeline: Pipeline,
    memory: Memory,
    divider: Resource,
    /// When every line that has been stored to is in the first cache.
    stores_done: Slots,
    tallies: [Tally; 5],
}

impl BackEnd {
    /// `next` is the operation that the incident precedes.
    #[inline(always)]
    pub fn meet(&mut self, incident: CodeIncident, next: &Op, slow: &[Slow], account: &mut Account<'_, impl Ledger>) {
        match incident {
            CodeIncident::Fetch(fetch) => self.fetch(fetch, account),
            CodeIncident::Mispredicted(value) => {
                let decided = self.pipeline.values[usize::from(value)].max(self.pipeline.entered);
                self.hold_entry(decided + slots(MISPREDICTION), Cause::Branch, account);
            }
            CodeIncident::UnitsBusy(wait) => self.pass_slots(wait.into(), account),
            CodeIncident::Slow(index) => self.run_slow(&slow[index as usize], next, account),
        }
    }

    #[inline(always)]
    pub fn fetch(&mut self, fetch: Fetch, account: &mut Account<'_, impl Ledger>) {
        let arrival = self.memory.fetch(fetch, self.pipeline.entered);
        self.hold_entry(arrival, Cause::Fetch, account);
    }

    /// `op` is the load or store.
    #[inline(always)]
    pub fn meet_data(&mut self, incident: DataIncident, op: &mut Op, account: &mut Account<'_, impl Ledger>) {
        let entered = self.pipeline.entry(op);
        let start = self.pipeline.has_address([op.first_input, op.second_input]).max(entered);
        let arrival = self.arrival(incident, Request { entered, start });
        if incident.is_store {
            // The store buffer hides a miss, until those before it hold that up for as long as another would take.
            self.stores_done = self.stores_done.max(arrival);
            self.hold(arrival.saturating_sub(slots(2 * MEMORY_LATENCY)), Cause::Memory, account);
        } else if op.third_input >= line_value(0) && arrival > start {
            op.third_input = line_value(incident.way);
            self.hold(arrival + slots(L1_LATENCY) - Slots::from(op.micro_ops), Cause::Memory, account);
        }
    }

    /// When the line of an incident is in the first cache.
    #[inline(always)]
    pub fn arrival(&mut self, incident: DataIncident, request: Request) -> Slots {
        let arrival = &mut self.pipeline.values[usize::from(line_value(incident.way))];
        if incident.is_absent {
            *arrival = self.memory.miss(incident.address, incident.label, request);
        }
        *arrival
    }

    /// `idle` stands for it in the batch.
    pub fn run_slow(&mut self, Slow { op, timing }: &Slow, idle: &Op, account: &mut Account<'_, impl Ledger>) {
        let entered = self.pipeline.entry(idle);
        let ready = self.pipeline.ready(op).max(entered);
        let (start, cause) = match timing.unit {
            Unit::Lock => (ready.max(self.pipeline.retired).max(self.stores_done), Cause::Memory),
            Unit::Serial => (ready.max(self.pipeline.retired).max(self.stores_done), Cause::Issue),
            Unit::Divider => match self.divider.book(entered, timing.interval.into()) {
                free if free > ready => (free, Cause::Issue),
                _ => (ready, Cause::Chain),
            },
            _ => (ready, Cause::Chain),
        };
        let done = start + slots(timing.latency.into());
        self.pipeline.finish(op, done);
        self.hold(done.saturating_sub(idle.micro_ops.into()), cause, account);
        if timing.unit == Unit::Serial {
            self.pipeline.entered = self.pipeline.retired;
        }
    }

    /// Spends slots as micro-operations do.
    #[inline(always)]
    pub fn pass_slots(&mut self, slots: Slots, account: &mut Account<'_, impl Ledger>) {
        self.pipeline.entered += slots;
        self.hold(self.pipeline.retired + slots, Cause::Issue, account);
    }

    /// Lets nothing enter before `until`.
    #[inline(always)]
    pub fn hold_entry(&mut self, until: Slots, cause: Cause, account: &mut Account<'_, impl Ledger>) {
        self.pipeline.entered = self.pipeline.entered.max(until);
        self.hold(until, cause, account);
    }

    /// Lets nothing retire before `until`, and charges for however much later that is.
    #[inline(always)]
    pub fn hold(&mut self, until: Slots, cause: Cause, Account(origin, ledger): &mut Account<'_, impl Ledger>) {
        if until > self.pipeline.retired {
            ledger.charge(*origin, cause, self.tallies[cause as usize].add(until - self.pipeline.retired));
            self.pipeline.retired = until;
        }
    }
}

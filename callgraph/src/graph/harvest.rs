//! Taking the costs of calls, stacks and intervals out of a graph.

use super::Graph;
use crate::arcs::Arcs;
use crate::build::{Harvest, HarvestedCall};
use crate::context::Contexts;
use crate::meter::Node;
use crate::rows::{MINUS_ONE, trimmed};
use crate::shadow::ShadowStack;
use crate::{Partition, Payer, Symbols};
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Part,
    LastPart,
    Zero,
}

impl Graph {
    /// Ends an interval of the timeline, when the process has executed `end` instructions.
    pub fn end_interval(&mut self, end: u64) {
        self.end_interval_in(end, None);
    }

    fn end_interval_in(&mut self, end: u64, only: Option<Partition>) {
        self.read_meter();
        if let Some(intervals) = self.meter.as_mut().and_then(|meter| meter.intervals.as_mut()) {
            intervals.end(end, &self.contexts, |partition| only.is_none_or(|only| only == partition));
        }
    }

    /// Takes the costs of one partition, or of all, when the process has executed `now` instructions. Open calls
    /// give their cost so far. The count of a call that has no cost yet stays for the next harvest.
    pub fn harvest(&mut self, only: Option<Partition>, now: u64) -> BTreeMap<Partition, Harvest> {
        self.take_costs(only, now, Purpose::Part)
    }

    /// Takes all costs for the last time, with the waiting counts of the calls that earlier parts have shown.
    pub fn harvest_last(&mut self, now: u64) -> BTreeMap<Partition, Harvest> {
        self.take_costs(None, now, Purpose::LastPart)
    }

    fn take_costs(&mut self, only: Option<Partition>, now: u64, purpose: Purpose) -> BTreeMap<Partition, Harvest> {
        let mut harvests = BTreeMap::<_, Harvest>::new();
        self.end_interval_in(now, only);
        self.save_totals();
        self.for_each_shadow(|arcs, _, shadow| add_open_calls(arcs, shadow, 1));
        self.harvest_calls(only, purpose, &mut harvests);
        for call in self.paths.harvest() {
            harvests.entry(self.contexts.get(call.caller).partition).or_default().calls.push(call);
        }
        self.harvest_meter(only, &mut harvests);
        self.for_each_shadow(|arcs, contexts, shadow| {
            add_open_calls(arcs, shadow, MINUS_ONE);
            if shadow.frames.first().is_some_and(|root| is_chosen(contexts, root.payer, only)) {
                shadow.levels.iter_mut().for_each(|level| level.since.clone_from(&level.totals));
            }
        });
        harvests
    }

    /// Clears the costs and call counts of one partition, or of all.
    pub fn zero(&mut self, only: Option<Partition>) {
        self.take_costs(only, 0, Purpose::Zero);
    }

    /// The name of a payer other than [`Payer::NOBODY`]: that of its function, then its depth and its callers.
    pub fn name_of(&self, symbols: &mut impl Symbols, payer: Payer) -> String {
        let mut name = String::new();
        self.write_name(symbols, payer, &mut name);
        name
    }

    /// The same in place of what `name` holds.
    pub(crate) fn write_name(&self, symbols: &mut impl Symbols, payer: Payer, name: &mut String) {
        let context = self.contexts.get(payer);
        symbols.name(context.function).clone_into(name);
        if context.level > 0 {
            *name += &format!("'{}", u32::from(context.level) + 1);
        }
        for &caller in context.callers.iter().take(symbols.callers_shown(context.function).into()) {
            name.push('\'');
            *name += symbols.name(caller);
        }
    }

    /// The payer that a profile shows in place of this one, which differs while a skipped function runs.
    #[doc(hidden)]
    #[inline]
    pub fn shown_payer(&self, payer: Payer) -> Payer {
        self.contexts.shown(payer)
    }

    pub(crate) fn contexts(&self) -> &Contexts {
        &self.contexts
    }

    pub(crate) fn events(&self) -> usize {
        self.settings.events
    }

    pub(crate) fn stack_nodes(&self) -> &[Node] {
        self.meter.as_ref().and_then(|meter| meter.stacks.as_ref()).map_or(&[], |stacks| &stacks.nodes)
    }

    fn for_each_shadow(&mut self, mut visit: impl FnMut(&mut Arcs, &Contexts, &mut ShadowStack)) {
        let threads = self.waiting.values_mut().chain([&mut self.thread]).map(|thread| &mut thread.shadow);
        threads.chain(self.suspended.iter_mut()).for_each(|shadow| visit(&mut self.arcs, &self.contexts, shadow));
    }

    fn harvest_calls(
        &mut self,
        only: Option<Partition>,
        purpose: Purpose,
        harvests: &mut BTreeMap<Partition, Harvest>,
    ) {
        let mut live = std::mem::take(&mut self.arcs.live);
        live.retain(|&id| {
            if !is_chosen(&self.contexts, self.arcs.details[id.index()].caller, only) {
                return true;
            }
            let costs = self.arcs.take_cost(id);
            let (arc, details) = (&mut self.arcs.hot[id.index()], &mut self.arcs.details[id.index()]);
            if details.hidden || purpose == Purpose::Zero {
                arc.calls = 0;
            } else if !costs.is_empty() || (purpose == Purpose::LastPart && details.reported && arc.calls > 0) {
                details.reported = true;
                let (caller, site, count) = (details.caller, details.site, std::mem::take(&mut arc.calls));
                let call = HarvestedCall { caller, site, callee: arc.callee, target: details.target, count, costs };
                harvests.entry(self.contexts.get(caller).partition).or_default().calls.push(call);
            }
            details.live = arc.calls > 0;
            details.live
        });
        self.arcs.live = live;
    }

    fn harvest_meter(&mut self, only: Option<Partition>, harvests: &mut BTreeMap<Partition, Harvest>) {
        let Some(meter) = &mut self.meter else { return };
        if let Some(stacks) = &mut meter.stacks {
            stacks.costs.drain(|node, row| {
                let payer = stacks.nodes[node].payer;
                let chosen = is_chosen(&self.contexts, payer, only);
                if chosen {
                    let harvest = harvests.entry(self.contexts.get(payer).partition).or_default();
                    harvest.stacks.push((node as u32, trimmed(row)));
                }
                chosen
            });
        }
        if let Some(intervals) = &mut meter.intervals {
            let chosen = intervals.finished.extract_if(.., |&partition, _| only.is_none_or(|only| only == partition));
            chosen.for_each(|(partition, intervals)| harvests.entry(partition).or_default().intervals = intervals);
        }
    }
}

fn is_chosen(contexts: &Contexts, payer: Payer, only: Option<Partition>) -> bool {
    only.is_none_or(|only| only == contexts.get(payer).partition)
}

/// Adds `times` the saved totals to the arc of each open call: 1 closes them, and -1 opens them again.
pub(super) fn add_open_calls(arcs: &mut Arcs, shadow: &ShadowStack, times: u64) {
    for (level, frames) in shadow.frames_by_level() {
        for frame in frames.iter().filter(|frame| frame.is_call()) {
            arcs.add_cost(frame.arc, &level.totals, times.wrapping_mul(frame.calls()));
            arcs.enliven(frame.arc);
        }
    }
}

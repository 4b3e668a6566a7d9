//! Which system calls translated code makes without the tracer, as things stand.

use super::table::{Entry, NUMBERS, Passes, Reveals};
use crate::monitor::Met;
use crate::world::Guest;
use crate::{Hazard, HostHazard};
use rustc_hash::FxHashMap;
use translate::Passage;

/// The [`Passage`] of every call, under each of the few conditions that a run has had.
#[derive(Default)]
pub(crate) struct Passages(FxHashMap<Conditions, Vec<u8>>);

impl Passages {
    pub(crate) fn under(&mut self, conditions: Conditions) -> &[u8] {
        let table = || (0..NUMBERS).map(|number| conditions.passage(Entry::of(number)) as u8).collect();
        self.0.entry(conditions).or_insert_with(table)
    }
}

/// All that decides whether a call passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Conditions {
    pub(crate) lone: bool,
    pub(crate) none_parked: bool,
    /// Whether every call has to be made under ptrace.
    pub(crate) traced: bool,
    virtual_clock: bool,
    fixed_machine: bool,
    hermetic: bool,
    met: Met,
}

impl Conditions {
    pub(crate) fn of(guest: &Guest) -> Self {
        let world = &guest.world;
        Self {
            lone: world.is_lone(),
            none_parked: world.parked.is_empty(),
            traced: world.config.time_system_calls
                || world.options.report_answers
                || world.options.report_buffers
                || !guest.thread.traits.filters.is_empty(),
            virtual_clock: world.machine.virtual_clock,
            fixed_machine: world.machine.is_fixed(),
            hermetic: world.machine.hermetic,
            met: world.monitor.met,
        }
    }

    fn passage(&self, entry: &Entry) -> Passage {
        let may_pass = match entry.passes {
            Passes::Always => true,
            Passes::NoneParked => self.none_parked,
            Passes::Lone => self.lone,
            Passes::OnRealClock => !self.virtual_clock,
            Passes::OnHostMachine => !self.fixed_machine,
            Passes::Never => false,
        };
        if !may_pass || self.traced || self.hermetic && entry.is_translated || !self.has_met(entry.reveals) {
            Passage::Never
        } else if entry.heeds_mark {
            Passage::UnlessMarked
        } else {
            Passage::Always
        }
    }

    pub(super) fn has_met(&self, reveals: Reveals) -> bool {
        match reveals {
            Reveals::Nothing => true,
            Reveals::Id => self.met.has(Hazard::ProcessId),
            Reveals::Socket => self.met.has(Hazard::Socket),
            Reveals::RealClock => self.met.has(Hazard::RealClock),
            Reveals::FolderOrder => self.met.has_host(HostHazard::FolderOrder),
            Reveals::FileNumbers => self.met.has_host(HostHazard::FileNumbers),
            Reveals::HostState => self.met.has_host(HostHazard::HostState),
            Reveals::KernelState => self.met.has_host(HostHazard::KernelState),
        }
    }
}

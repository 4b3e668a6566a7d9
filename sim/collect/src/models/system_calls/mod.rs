//! Counts and times system calls, for `--collect-systime`.

use super::model::{Context, Model, Needs};
use crate::code::Setup;
use crate::columns::{ColumnSet, Columns, described, plain};
use crate::options::TimeUnit;
use callgraph::Place;
use callgraph::profile::Event;
use std::time::Duration;

pub fn events(Setup { options, .. }: &Setup) -> Vec<Event> {
    let Some(unit) = options.collect_systime else { return Vec::new() };
    let mut events = plain(["sysCount"]).to_vec();
    match unit {
        TimeUnit::Milli => events.extend(described([("sysTime", "sysTime (elapsed ms)")])),
        TimeUnit::Micro => events.extend(described([("sysTime", "sysTime (elapsed us)")])),
        TimeUnit::Nano => events
            .extend(described([("sysTime", "sysTime (elapsed ns)"), ("sysCpuTime", "sysCpuTime (system cpu ns)")])),
    }
    events
}

pub fn create(Setup { options, .. }: &Setup, columns: &Columns) -> Option<Box<dyn Model>> {
    let (unit, columns) = (options.collect_systime?, columns.find(["sysCount", "sysTime", "sysCpuTime"]));
    Some(Box::new(SystemCalls { unit, columns, elapsed: Duration::ZERO }))
}

struct SystemCalls {
    unit: TimeUnit,
    columns: [ColumnSet; 3],
    /// The time of all collected calls. Rounding this sum lets many short calls add up to a unit.
    elapsed: Duration,
}

impl SystemCalls {
    fn in_units(&self, time: Duration) -> u64 {
        let units = match self.unit {
            TimeUnit::Milli => time.as_millis(),
            TimeUnit::Micro => time.as_micros(),
            TimeUnit::Nano => time.as_nanos(),
        };
        units as u64
    }
}

impl Model for SystemCalls {
    fn needs(&self) -> Needs {
        Needs::default()
    }

    fn fork(&self) -> Box<dyn Model> {
        Box::new(Self { elapsed: Duration::ZERO, ..*self })
    }

    fn system_call(&mut self, place: Place, wall: Duration, cpu: Duration, context: &mut Context<'_>) {
        if context.payer().is_some() {
            let before = self.in_units(self.elapsed);
            self.elapsed += wall;
            let amounts = [1, self.in_units(self.elapsed) - before, self.in_units(cpu)];
            for (column, amount) in self.columns.into_iter().zip(amounts) {
                context.costs.charge(place, column, amount);
            }
        }
    }
}

//! The list of all models, and those of them that one process has.

use super::charges::Charges;
use super::model::{Batch, Context, CostSink, Listeners, Model, Needs};
use super::{branches, caches, cycles, data, heap, pages, sharing, system_calls};
use crate::code::{Catalog, Setup, StreamError};
use crate::columns::Columns;
use callgraph::profile::Event;

struct Entry {
    /// The events that the model adds to a run with these options.
    events: fn(&Setup) -> Vec<Event>,
    /// The model, unless the options leave it out.
    create: fn(&Setup, &Columns) -> Option<Box<dyn Model>>,
}

/// Models run in this order. One that needs the events of others comes after them.
const ALL: &[Entry] = &[
    Entry { events: caches::events, create: caches::create },
    Entry { events: branches::events, create: branches::create },
    Entry { events: system_calls::events, create: system_calls::create },
    Entry { events: cycles::events, create: cycles::create },
    Entry { events: pages::events, create: pages::create },
    Entry { events: sharing::events, create: sharing::create },
    Entry { events: heap::events, create: heap::create },
    Entry { events: |_| Vec::new(), create: data::create },
];

/// The events of all models.
pub fn events(setup: &Setup) -> impl Iterator<Item = Event> {
    ALL.iter().flat_map(|entry| (entry.events)(setup))
}

/// The models of one process.
pub struct Models {
    models: Vec<Box<dyn Model>>,
    /// What any of them needs.
    needs: Needs,
}

impl Models {
    pub fn new(setup: &Setup, columns: &Columns) -> Self {
        Self::of(ALL.iter().filter_map(|entry| (entry.create)(setup, columns)).collect())
    }

    fn of(models: Vec<Box<dyn Model>>) -> Self {
        Self { needs: all_needs(&models), models }
    }

    pub fn fork(&self) -> Self {
        Self::of(self.models.iter().map(|model| model.fork()).collect())
    }

    pub fn exec(&mut self) {
        self.iter().for_each(|model| model.exec());
        self.needs = all_needs(&self.models);
    }

    pub fn stop(&mut self) {
        self.iter().for_each(|model| model.stop());
        self.needs = all_needs(&self.models);
    }

    #[inline]
    pub fn needs(&self) -> Needs {
        self.needs
    }

    /// See [`Model::outstanding`].
    pub fn outstanding(&self, column: usize) -> u64 {
        self.models.iter().map(|model| model.outstanding(column)).sum()
    }

    pub fn iter(&mut self) -> impl Iterator<Item = &mut Box<dyn Model>> {
        self.models.iter_mut()
    }

    #[inline]
    pub fn listeners<'a>(&'a mut self, catalog: &'a Catalog) -> Listeners<'a> {
        Listeners { models: if self.needs.data_events { &mut self.models } else { &mut [] }, catalog }
    }

    /// Visits each model with a context, through which the models after it hear of what it charges.
    pub fn with_context(
        &mut self,
        costs: &mut dyn CostSink,
        catalog: &Catalog,
        mut visit: impl FnMut(&mut dyn Model, &mut Context<'_>),
    ) {
        let mut rest = &mut self.models[..];
        while let Some(model) = rest.split_off_first_mut() {
            let listeners = Listeners { models: if self.needs.data_events { &mut *rest } else { &mut [] }, catalog };
            visit(&mut **model, &mut Context { costs, listeners });
        }
    }

    /// Has the models list the events of the first records of `batch`, and at least of one. Returns the unit before
    /// which those records begin.
    pub fn simulate(
        &mut self,
        mut batch: Batch<'_>,
        out: &mut Charges,
        costs: &mut dyn CostSink,
        catalog: &Catalog,
    ) -> Result<usize, StreamError> {
        let start = batch.range.start;
        out.begin_batch(start);
        if self.needs.records {
            batch.range.end = batch.range.end.min(start + Charges::BATCH_UNITS);
        }
        let (mut passes, mut result) = (0, Ok(()));
        self.with_context(costs, catalog, |model, context| {
            if model.needs().records && result.is_ok() {
                result = model.simulate(&batch, out, context).and_then(|end| {
                    let end = end.clamp(start + 1, batch.range.end);
                    // Otherwise an earlier model would see the records between the two ends a second time.
                    let agrees = passes == 0 || end == batch.range.end || batch.starts_with_variable();
                    (batch.range.end, passes) = (end, passes + 1);
                    if agrees {
                        Ok(())
                    } else {
                        Err(StreamError::Damaged("the models disagree on where a record ends"))
                    }
                });
            }
        });
        if passes > 1 {
            out.sort();
        }
        result.and(out.sites.check()).map(|()| batch.range.end)
    }
}

fn all_needs(models: &[Box<dyn Model>]) -> Needs {
    models.iter().map(|model| model.needs()).fold(Needs::default(), |all, one| Needs {
        records: all.records || one.records,
        addresses: all.addresses || one.addresses,
        sieve: all.sieve.or(one.sieve),
        data_events: all.data_events || one.data_events,
        stretches: all.stretches || one.stretches,
        mappings: all.mappings || one.mappings,
    })
}

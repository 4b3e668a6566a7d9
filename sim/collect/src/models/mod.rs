//! The models, which find the events that do not follow from the instructions alone.
//!
//! A model is a folder here with a type that implements [`Model`], and a line in `list.rs`.

mod accesses;
mod allocations;
mod branches;
mod caches;
mod charges;
mod cycle_charges;
mod cycles;
mod data;
mod heap;
mod list;
mod model;
mod owners;
mod pages;
mod sharing;
mod sites;
mod system_calls;

pub use allocations::{Allocations, AllocatorCall, HeapChange, Watcher};
pub use charges::{Charge, Charges};
pub use cycle_charges::CostedRecord;
pub use list::{Models, events};
pub use model::{Batch, Context, CostSink, Listeners, Located, Model, Prefetchers, Stretch};
pub use sites::{SiteId, Sites};

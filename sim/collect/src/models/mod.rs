//! The models, which find the events that do not follow from the instructions alone.
//!
//! A model is a folder here with a type that implements [`Model`], and a line in `list.rs`.

mod branches;
mod caches;
mod charges;
mod data;
mod list;
mod model;
mod system_calls;

pub use charges::{Charge, Charges, SiteId, Sites};
pub use list::{Models, events};
pub use model::{Batch, Context, CostSink, Listeners, Located, Model, Prefetchers, Registers, WatchedCall};

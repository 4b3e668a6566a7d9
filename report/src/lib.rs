//! Tables, annotation, comparison and export of profiles, for rgrind.
//!
//! An [`Input`] finds the files of a run and merges them into a [`Run`]. A [`CallGraph`] gives the self and inclusive
//! cost of its functions, a [`Metric`] turns costs into one figure, and a [`Comparison`] matches two runs.

pub mod annotate;
pub mod check;
pub mod diff;
mod document;
mod error;
pub mod export;
mod files;
pub mod graph;
pub mod html;
pub mod import;
mod labels;
mod load;
mod memory;
mod metric;
pub mod names;
mod paths;
mod processes;
mod reasons;
mod select;
pub mod view;

pub use diff::{Comparison, Summary};
pub use document::{Document, Format, grouped, printable};
pub use error::Error;
pub use graph::{CallGraph, Grouping};
#[doc(hidden)]
pub use labels::Labeller;
pub use load::{Input, Part, Run};
pub use metric::{Metric, Metrics, Value};
#[doc(hidden)]
pub use paths::{OwnFiles, is_library};
#[doc(hidden)]
pub use reasons::CYCLE_PARTS;

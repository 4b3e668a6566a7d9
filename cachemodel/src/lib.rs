//! Cache, TLB and branch predictor models for rgrind.
//!
//! Every model starts empty, replaces the least recently used line, and keeps whole 64-bit addresses. The tests
//! hold a naive twin of each.
//!
//! ```
//! use rgrind_cachemodel::{Address, Caches, Hierarchy, Level, Span};
//!
//! let mut caches = Hierarchy::new(&Caches::default());
//! let word = Span::new(Address(0x1000), 8);
//! assert_eq!(caches.data(word), Level::Memory);
//! assert_eq!(caches.data(word), Level::First);
//! assert_eq!(caches.fetch(word), Level::Last);
//! ```

#![forbid(unsafe_code)]

mod annotated;
mod branch;
mod cache;
mod causes;
mod geometry;
mod hierarchy;
mod last;
mod numbered;
mod prefetch;
mod presets;
mod short;
mod span;
mod stamped;
mod tags;
mod tlb;
mod usage;
mod ways;
mod writeback;

pub use branch::{BranchOutcome, ConditionalPredictor, IndirectPredictor};
pub use cache::Cache;
pub use causes::{Cause, MissClassifier};
pub use geometry::{Geometry, GeometryError, TlbGeometry};
pub use hierarchy::{Caches, Hierarchy, Level, OuterLevels};
pub use numbered::{LineNumber, NumberedCache};
pub use presets::{PRESETS, Preset};
pub use span::{Address, Line, Span};
pub use stamped::{Probe, Prober, StampedCache};
pub use tlb::{TlbHierarchy, Tlbs, Translation};
pub use usage::{Charge, UseHierarchy, UseLevel};
pub use writeback::{WriteBackHierarchy, WriteBackOutcome};

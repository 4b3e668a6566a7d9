//! Profiles in the formats of other tools.

mod dot;
mod estimate;
mod folded;
mod pprof;
mod speedscope;
mod stacks;

#[cfg(test)]
mod tests;

pub use dot::write_dot;
pub use folded::write_folded;
pub use pprof::write_pprof;
pub use speedscope::write_speedscope;
pub use stacks::Stacks;

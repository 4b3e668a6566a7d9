//! Runs guest programs under rgrind, and checks what they do and what they are said to cost.

#[path = "../support/mod.rs"]
mod support;

mod client;
mod code;
mod compat;
mod endings;
mod engines;
mod exact;
mod generated;
mod hazards;
mod hermetic;
mod hosts;
mod lifetimes;
mod loading;
mod machine;
mod memory;
mod processes;
mod readers;
mod repeat;
mod runtimes;
mod servers;
mod shortcuts;
mod sieve;
mod signals;
mod stored;
mod stream;
mod terminal;
mod threads;
mod triggers;
mod valgrind;

/// What a function defined by the guests' `SPINNER` costs.
const fn spin(rounds: u64) -> u64 {
    2 * rounds + 2
}

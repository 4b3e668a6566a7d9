//! Joins code, models and costs for each process of a run, and takes the engine's events to them.

mod busy;
mod collector;
mod coverage;
mod heap;
mod measured;
mod observer;
mod printf;
mod reader;
mod requests;
mod run;
mod shared;
mod simulation;
mod status;
mod threads;
mod variable;

pub use observer::Process;
pub use requests::READ_EVENT_REQUEST;
pub use run::Run;

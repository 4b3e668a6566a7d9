//! Runs a program under ptrace on a fixed machine and reports what it executes, for rgrind.

mod backoff;
mod config;
mod engine;
mod error;
mod futexes;
mod image;
mod machine;
mod os;
mod port;
mod process;
mod session;
mod space;
mod syscalls;
mod timers;
mod tracee;
mod tracer;
mod world;

pub use config::{Clock, Config, Cpu, Engine, Launch};
pub use error::Error;
pub use session::{Ending, Hazard, Session};
pub use tracer::run;

//! Runs a program under ptrace on a fixed machine and reports what it executes, for rgrind.

mod config;
mod error;
mod session;

pub use config::{Clock, Config, Cpu, Engine, Launch};
pub use error::Error;
pub use session::{Ending, Hazard, Session};

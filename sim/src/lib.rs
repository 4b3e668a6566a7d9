//! Runs a program under ptrace on a fixed machine and reports what it executes, for rgrind.

mod backoff;
mod caller;
mod config;
mod copies;
mod descriptors;
mod engine;
mod error;
mod files;
mod futexes;
mod gaps;
mod ids;
mod image;
mod machine;
mod monitor;
mod os;
mod parked;
mod port;
mod process;
mod remote;
mod seccomp;
mod session;
mod sleep;
mod space;
mod syscalls;
mod timeline;
mod timers;
mod tracee;
mod tracer;
mod world;

pub use config::{Clock, Config, Cpu, Engine, Launch, Options};
pub use error::Error;
pub use session::{Answer, Ending, Hazard, HostHazard, Session, Value};
pub use tracer::{run, run_with};

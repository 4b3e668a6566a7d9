//! The socket through which `rgrind control` reaches a run.
//!
//! Each run listens in a folder that only its user can enter. A client sends one request as a line of JSON, and gets
//! one reply. The folder's name holds the version of these messages.

mod client;
mod server;

pub use client::{Peer, peers};
pub use server::Server;

use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// What a client wants of a run.
#[derive(Debug, Deserialize, Serialize)]
pub struct Request {
    /// One process, or all of them if this is `None` or rgrind's own pid.
    pub pid: Option<u32>,
    pub action: Action,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Action {
    List,
    Show { status: bool, costs: bool, backtrace: bool },
    Dump { label: Option<String> },
    Zero,
    Instrument { on: bool },
}

/// The text to print for each process that the request applied to.
pub type Reply = Vec<String>;

/// Not `TMPDIR` or `XDG_RUNTIME_DIR`: harnesses clear the environment, and the client must find their runs too.
fn folder() -> PathBuf {
    let parent = std::env::var_os("RGRIND_CONTROL_DIR").filter(|parent| !parent.is_empty());
    Path::new(&parent.unwrap_or("/tmp".into())).join(format!("rgrind-control1-{}", geteuid()))
}

/// Fails unless `folder` is a real folder that no other user can touch.
fn check_private(folder: &Path) -> io::Result<()> {
    let entry = folder.symlink_metadata()?;
    if entry.is_dir() && entry.uid() == geteuid().as_raw() && entry.mode() & 0o077 == 0 {
        return Ok(());
    }
    Err(io::Error::other("it is not a private folder of this user; remove it, or set RGRIND_CONTROL_DIR"))
}

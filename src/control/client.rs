//! Finds the live runs of this user and talks to them.

use super::{Reply, Request, check_private, folder};
use std::io::{self, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

/// The socket of a run, which may have died.
pub struct Peer(PathBuf);

/// Every socket in the folder, by name.
pub fn peers() -> Result<Vec<Peer>, String> {
    let folder = folder();
    let mut paths: Vec<_> = match check_private(&folder).and_then(|()| folder.read_dir()) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(format!("cannot use {}: {error}", folder.display())),
    };
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "socket"));
    paths.sort();
    Ok(paths.into_iter().map(Peer).collect())
}

impl Peer {
    /// The pid of its rgrind.
    pub fn name(&self) -> String {
        let file = self.0.file_name().unwrap_or_default().to_string_lossy();
        file.split('.').next().unwrap_or_default().to_owned()
    }

    /// The run's reply, which is empty if it has ended. The socket of a run that was killed is removed.
    pub fn ask(&self, request: &Request, patience: Duration) -> io::Result<Reply> {
        match self.exchange(request, patience) {
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                let _ = std::fs::remove_file(&self.0);
                let _ = std::fs::remove_dir(folder());
                Ok(Reply::new())
            }
            Err(error) if has_ended(&error) => Ok(Reply::new()),
            outcome => outcome,
        }
    }

    fn exchange(&self, request: &Request, patience: Duration) -> io::Result<Reply> {
        let mut stream = UnixStream::connect(&self.0)?;
        stream.set_read_timeout(Some(patience))?;
        stream.write_all((serde_json::to_string(request)? + "\n").as_bytes())?;
        Ok(serde_json::from_reader(io::BufReader::new(stream))?)
    }
}

fn has_ended(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, NotFound, UnexpectedEof};
    matches!(error.kind(), NotFound | BrokenPipe | ConnectionReset | UnexpectedEof)
}

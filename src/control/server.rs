//! The run's end of the socket.

use super::{Action, Reply, Request, check_private, folder};
use crate::profiling::with_commas;
use collect::{Process, Run, Status};
use events::Failure;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// How long a client may keep the run waiting.
const PATIENCE: Duration = Duration::from_secs(1);
const LONGEST_REQUEST: u64 = 1 << 20;

/// A listening socket, removed when dropped.
pub struct Server {
    listener: UnixListener,
    path: PathBuf,
}

impl Server {
    pub fn start() -> Result<Self, String> {
        // A run that ends removes the folder if it is empty, perhaps just after this one has found it.
        let attempts = std::iter::repeat_with(|| Self::listen_in(&folder()));
        let is_settled =
            |outcome: &io::Result<Self>| !outcome.as_ref().is_err_and(|it| it.kind() == ErrorKind::NotFound);
        let outcome = attempts.take(3).find(is_settled).unwrap_or_else(|| Err(ErrorKind::NotFound.into()));
        outcome.map_err(|error| format!("cannot use {}: {error}", folder().display()))
    }

    fn listen_in(folder: &Path) -> io::Result<Self> {
        match DirBuilder::new().mode(0o700).create(folder) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => check_private(folder)?,
        }
        // Runs in different PID namespaces can share both the folder and the pid.
        let unique = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos();
        let early = folder.join(format!("{}.{unique:08x}.new", std::process::id()));
        let server = Self { listener: UnixListener::bind(&early)?, path: early.with_extension("socket") };
        server.listener.set_nonblocking(true)?;
        fs::set_permissions(&early, Permissions::from_mode(0o600))?;
        // Clients remove a socket that refuses them, so it gets its name only once it listens.
        fs::rename(early, &server.path)?;
        Ok(server)
    }

    /// Answers the clients that are waiting. A client's mistakes do not concern the run.
    pub fn serve(&self, run: &Run) -> Result<(), Failure> {
        while let Ok((mut stream, _)) = self.listener.accept() {
            if let Ok(request) = read_request(&stream) {
                let _ = stream.write_all(&serde_json::to_vec(&answer(&request, run)?)?);
            }
        }
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        let _ = self.path.parent().map(fs::remove_dir);
    }
}

fn read_request(mut stream: &UnixStream) -> io::Result<Request> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let mut line = String::new();
    BufReader::new(stream.take(LONGEST_REQUEST)).read_line(&mut line)?;
    // This fails if the client has given up and told its user so, in which case nothing must be done.
    stream.write_all(b" ")?;
    Ok(serde_json::from_str(&line)?)
}

fn answer(request: &Request, run: &Run) -> Result<Reply, Failure> {
    let wanted = |process: &&Process| request.pid.is_none_or(|pid| pid == process.pid().0 || pid == std::process::id());
    run.processes().iter().filter(wanted).map(|process| act(&request.action, process, run)).collect()
}

fn act(action: &Action, process: &Process, run: &Run) -> Result<String, Failure> {
    let status = process.status();
    let details = match *action {
        Action::List => String::new(),
        Action::Show { status: state, costs, backtrace } => {
            let sections = [
                state.then(|| describe(&status)),
                costs.then(|| list_costs(&status, run)),
                backtrace.then(|| list_backtraces(&status)),
            ];
            sections.into_iter().flatten().collect()
        }
        Action::Dump { ref label } => {
            process.dump(label.as_deref())?;
            format!("  Dumped part {}\n", status.part)
        }
        Action::Zero => {
            process.zero();
            "  Costs zeroed\n".into()
        }
        Action::Instrument { on } => {
            process.set_instrumenting(on)?;
            format!("  Instrumentation is {}\n", on_or_off(on))
        }
    };
    Ok(format!("PID {}: {}\n{details}", process.pid().0, status.command.replace(char::is_control, " ")))
}

fn on_or_off(on: bool) -> &'static str {
    if on { "on" } else { "off" }
}

fn describe(status: &Status) -> String {
    let collecting = status.threads.iter().filter(|thread| thread.collecting).count();
    format!(
        "  Instructions executed: {}\n  Instrumentation: {}\n  Part: {}\n  Threads: {} ({collecting} collecting)\n",
        with_commas(status.instructions),
        on_or_off(status.instrumenting),
        status.part,
        status.threads.len(),
    )
}

fn list_costs(status: &Status, run: &Run) -> String {
    let events = run.events();
    let rows =
        events.iter().zip(&status.costs).map(|(event, &n)| format!("    {:<12}{:>20}\n", event.name, with_commas(n)));
    format!("  Costs of part {} so far:\n{}", status.part, rows.collect::<String>())
}

fn list_backtraces(status: &Status) -> String {
    let mut text = String::new();
    for thread in &status.threads {
        text += &format!("  Thread {}{}:\n", thread.number, if thread.running { " (ran last)" } else { "" });
        for (depth, frame) in thread.backtrace.iter().enumerate() {
            let place = frame.source.as_ref().map_or(frame.object.clone(), |(file, line)| format!("{file}:{line}"));
            text += &format!("    #{depth:<3} {} ({place})", frame.function).replace(char::is_control, " ");
            text.push('\n');
        }
    }
    text
}

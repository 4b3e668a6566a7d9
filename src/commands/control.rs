//! `rgrind control`: looks into a running profile, or steers it.

use crate::control::{Action, Peer, Request, peers};
use crate::options::yes_or_no;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

/// A run answers within a twentieth of a second, unless it is stopped or busy writing.
const QUESTION_PATIENCE: Duration = Duration::from_secs(5);
const ORDER_PATIENCE: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
#[command(after_help = "With no option, it lists the processes that are being profiled.")]
pub struct Args {
    /// A profiled process, or an rgrind for all of its processes [default: all of this user's]
    pid: Option<u32>,
    /// Show the state of the run
    #[arg(short, long, conflicts_with = "order")]
    status: bool,
    /// Show each thread's open calls, with file and line
    #[arg(short, long, conflicts_with = "order")]
    backtrace: bool,
    /// Show the costs since the last dump
    #[arg(short = 'e', long, conflicts_with = "order")]
    costs: bool,
    /// Write a part of the profile now
    #[arg(short, long, group = "order", value_name = "LABEL", num_args = 0..=1, require_equals = true)]
    dump: Option<Option<String>>,
    /// Drop the costs since the last dump
    #[arg(short, long, group = "order")]
    zero: bool,
    /// Start or stop all simulation
    #[arg(short, long, group = "order", value_name = "on|off", value_parser = yes_or_no)]
    instr: Option<bool>,
}

impl Args {
    fn action(&self) -> Action {
        let Self { status, costs, backtrace, .. } = *self;
        match (&self.dump, self.instr) {
            (Some(label), _) => Action::Dump { label: label.clone() },
            (_, Some(on)) => Action::Instrument { on },
            _ if self.zero => Action::Zero,
            _ if status || costs || backtrace => Action::Show { status, costs, backtrace },
            _ if self.pid.is_some() => Action::Show { status: true, costs: false, backtrace: false },
            _ => Action::List,
        }
    }
}

pub fn run(args: Args) -> ExitCode {
    match control(&args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            let _ = writeln!(io::stderr(), "rgrind: {message}");
            ExitCode::FAILURE
        }
    }
}

fn control(args: &Args) -> Result<(), String> {
    let request = Request { pid: args.pid, action: args.action() };
    let (mut answered, mut silent) = (false, Vec::new());
    for peer in peers()? {
        match ask(&peer, &request) {
            Ok(reply) => {
                answered |= !reply.is_empty();
                let _ = io::stdout().write_all(reply.concat().as_bytes());
            }
            Err(_) => silent.push(peer.name()),
        }
        if answered && args.pid.is_some() {
            return Ok(());
        }
    }
    match (args.pid, request.action) {
        _ if !silent.is_empty() => {
            Err(format!("rgrind {} does not answer; if it is stopped, continue it", silent.join(", ")))
        }
        _ if answered => Ok(()),
        (Some(pid), _) => Err(format!("process {pid} is not being profiled; `rgrind control` lists those that are")),
        (None, Action::List) => {
            let _ = writeln!(io::stdout(), "Nothing is being profiled.");
            Ok(())
        }
        (None, _) => Err("nothing is being profiled; start a program with `rgrind ./prog` first".into()),
    }
}

/// Waits long for an order to be carried out, but only by a run that has just shown that it listens.
fn ask(peer: &Peer, request: &Request) -> io::Result<Vec<String>> {
    let listed = peer.ask(&Request { pid: request.pid, action: Action::List }, QUESTION_PATIENCE)?;
    if listed.is_empty() || matches!(request.action, Action::List) {
        Ok(listed)
    } else {
        peer.ask(request, ORDER_PATIENCE)
    }
}

//! Starts an interpreter so that it announces the functions of its scripts in `/tmp/perf-PID.map`.

use crate::options::{Runtime, Settings};
use events::Pid;
use sim::Launch;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::process::{Command, Stdio};

/// The options that every Node.js process needs. They are allowed in `NODE_OPTIONS`, which reaches it through npm too.
const NODE_OPTIONS: &str = "--perf-basic-prof --interpreted-frames-native-stack";

/// Without these, V8 leaves a log in the current folder, and gives the address of one function to another.
const V8_OPTIONS: [&str; 3] = ["--no-logfile-per-isolate", "--logfile=/dev/null", "--no-flush-bytecode"];

/// A function that has been inlined is no longer entered, so a trigger on it would miss its calls.
const V8_INLINING: [&str; 2] = ["turbo-inlining", "maglev-inlining"];

/// Changes `launch` for the runtime of `settings`, if they name one. Returns a warning if that cannot be done fully.
pub fn prepare(settings: &Settings, launch: &mut Launch) -> Result<Option<String>, String> {
    let Some(runtime) = settings.runtime else { return Ok(None) };
    let program = launch.program.canonicalize().unwrap_or_default();
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    if runtime == Runtime::Python {
        if name.strip_prefix("python3.").and_then(|minor| minor.parse::<u32>().ok()).is_some_and(|minor| minor < 12) {
            return Err(format!("--runtime=python needs Python 3.12 or later, and {} is older", program.display()));
        }
        add_variable(launch, "PYTHONPERFSUPPORT", |_| "1".into());
        return Ok(None);
    }
    add_variable(launch, "NODE_OPTIONS", |old| [NODE_OPTIONS.into(), old].join(OsStr::new(" ")));
    if Runtime::named(&name) != Some(Runtime::Node) {
        let warning = "node may inline the functions that options name, and their calls are then missed; run node \
                       itself under rgrind, or give it --no-turbo-inlining";
        return Ok(settings.has_triggers().then(|| warning.into()));
    }
    let mut options = V8_OPTIONS.map(OsString::from).to_vec();
    if settings.has_triggers() {
        let help = Command::new(&program).arg("--v8-options").env_clear().stdin(Stdio::null()).output();
        let help = help.map_err(|error| format!("cannot ask {} for its options: {error}", program.display()))?;
        let is_known = |option: &&&str| String::from_utf8_lossy(&help.stdout).contains(&format!("--{option} "));
        options.extend(V8_INLINING.iter().filter(is_known).map(|option| format!("--no-{option}").into()));
    }
    launch.arguments.splice(1..1, options);
    Ok(None)
}

/// Removes the maps that processes have written only because of [`prepare`].
pub fn remove_maps(processes: &[Pid]) {
    processes.iter().for_each(|pid| _ = std::fs::remove_file(format!("/tmp/perf-{}.map", pid.0)));
}

fn add_variable(launch: &mut Launch, name: &str, value: impl FnOnce(OsString) -> OsString) {
    let start = format!("{name}=");
    let old = launch.environment.extract_if(.., |it| it.as_encoded_bytes().starts_with(start.as_bytes())).last();
    let old = old.map(|variable| OsString::from_vec(variable.into_vec().split_off(start.len())));
    launch.environment.push([start.into(), value(old.unwrap_or_default())].into_iter().collect());
}

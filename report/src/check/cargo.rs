//! Has Cargo build a project's benchmarks, and say where they are.

use super::child::{Capture, Supervisor, describe};
use super::provenance;
use crate::Error;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const MANIFEST: &str = "Cargo.toml";
pub const LOCK_FILE: &str = "Cargo.lock";

/// Iterations are found, and regressions named, by the symbols.
const KEEP_SYMBOLS: [&str; 2] = ["--config", "profile.bench.strip=\"none\""];
/// Lets a report name lines and inlined functions.
const ADD_DEBUG_INFO: [&str; 2] = ["--config", "profile.bench.debug=\"limited\""];

/// A program that `cargo bench` would run.
pub struct Target {
    /// The package, unless it is the root of the workspace.
    pub package: Option<String>,
    pub name: String,
    pub executable: PathBuf,
    /// The folder and the variables that Cargo would give it.
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
}

/// What a build made.
pub struct Built {
    pub targets: Vec<Target>,
    /// About benchmarks that it left out.
    pub notes: Vec<String>,
}

#[derive(Deserialize)]
struct Metadata {
    workspace_root: PathBuf,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    manifest_path: PathBuf,
    targets: Vec<TargetName>,
}

#[derive(Default, Deserialize)]
struct TargetName {
    name: String,
    kind: Vec<String>,
    #[serde(default, rename = "required-features")]
    required_features: Vec<String>,
}

/// A line of `--message-format=json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    manifest_path: PathBuf,
    target: TargetName,
    profile: Profile,
    executable: Option<PathBuf>,
    linked_paths: Vec<String>,
}

#[derive(Default, Deserialize)]
struct Profile {
    test: bool,
}

/// Cargo, as the user would run it in one folder.
pub struct Cargo<'a> {
    pub folder: &'a Path,
    /// A folder for its output that nobody else uses, so that settings of our own cost no rebuild.
    pub private_target: Option<&'a Path>,
    pub supervisor: Supervisor,
}

impl Cargo<'_> {
    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(Path::new(".").join(self.folder));
        command.envs(self.private_target.map(|folder| ("CARGO_TARGET_DIR", folder)));
        command
    }

    fn metadata(&self) -> Result<Metadata, Error> {
        let json = self.supervisor.ask(&mut self.command("cargo", &["metadata", "--no-deps", "--format-version=1"]))?;
        serde_json::from_slice(&json).map_err(|error| Error::Refused(format!("cannot read `cargo metadata`: {error}")))
    }

    pub fn workspace_root(&self) -> Result<PathBuf, Error> {
        Ok(self.metadata()?.workspace_root)
    }

    /// Runs `cargo bench --no-run` with these further arguments.
    pub fn build(&self, arguments: &[String]) -> Result<Built, Error> {
        let metadata = self.metadata()?;
        let mut arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
        let has = |option: &str| arguments.iter().any(|word| word.starts_with(option));
        let (names_packages, names_targets) =
            (has("-p") || has("--package") || has("--workspace"), has("--bench") || has("--lib"));
        if !names_packages && self.means_whole_workspace(&metadata) {
            arguments.push("--workspace");
        }
        if self.private_target.is_some() {
            arguments.extend([KEEP_SYMBOLS, ADD_DEBUG_INFO].concat());
        }
        let mut messages = self.messages(&arguments)?;
        if programs(&messages).any(|(_, executable)| provenance::is_stripped(executable)) {
            arguments.extend(KEEP_SYMBOLS);
            messages = self.messages(&arguments)?;
        }

        let libraries = self.library_path(&messages)?;
        let target = |(message, executable): (&Message, &Path)| {
            let package = metadata.packages.iter().find(|package| package.manifest_path == message.manifest_path)?;
            let cwd = package.manifest_path.parent()?;
            let env = [
                ("CARGO_MANIFEST_DIR", cwd.to_string_lossy().into_owned()),
                ("CARGO_PKG_NAME", package.name.clone()),
                ("CARGO_PKG_VERSION", package.version.clone()),
                ("CODSPEED_CARGO_WORKSPACE_ROOT", metadata.workspace_root.to_string_lossy().into_owned()),
                ("LD_LIBRARY_PATH", format!("{}:{libraries}", executable.parent()?.display())),
            ];
            Some(Target {
                package: (cwd != metadata.workspace_root).then(|| package.name.clone()),
                name: message.target.name.clone(),
                executable: executable.into(),
                cwd: cwd.into(),
                env: env.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            })
        };
        let mut built: Vec<_> = programs(&messages).collect();
        // Cargo reports them as they finish.
        built.sort_by_key(|(message, _)| (&message.manifest_path, &message.target.name, &message.target.kind));
        let notes = if names_targets { Vec::new() } else { unbuilt(&metadata, &messages) };
        Ok(Built { targets: built.into_iter().filter_map(target).collect(), notes })
    }

    /// At the root of a workspace every member is meant, unless the manifest says which are the usual ones.
    fn means_whole_workspace(&self, metadata: &Metadata) -> bool {
        let root = &metadata.workspace_root;
        let here = Path::new(".").join(self.folder).canonicalize().unwrap_or_default();
        let manifest = std::fs::read_to_string(root.join(MANIFEST)).unwrap_or_default();
        let table: toml::Table = manifest.parse().unwrap_or_default();
        let has_usual_members = table.get("workspace").is_some_and(|it| it.get("default-members").is_some());
        let nearest = here.ancestors().find(|folder| folder.join(MANIFEST).exists());
        nearest == root.canonicalize().ok().as_deref() && !has_usual_members
    }

    fn messages(&self, arguments: &[&str]) -> Result<Vec<Message>, Error> {
        let stdout = Capture::new()?;
        let mut command = self.command("cargo", &[&["bench", "--no-run"], arguments].concat());
        let shown = describe(&command);
        if !self.supervisor.tool(command.arg("--message-format=json-render-diagnostics").stdout(stdout.stdio()?))? {
            return Err(Error::Refused(format!("`{shown}` failed; its messages are above")));
        }
        // Build scripts and procedural macros may print anything in between.
        Ok(stdout.text()?.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
    }

    /// Where Cargo lets a benchmark find shared libraries: those that build scripts made, and Rust's own.
    fn library_path(&self, messages: &[Message]) -> Result<String, Error> {
        let rustc = std::env::var("RUSTC").unwrap_or("rustc".into());
        let standard = self.supervisor.ask(&mut self.command(&rustc, &["--print=target-libdir"]))?;
        let linked = messages.iter().flat_map(|message| &message.linked_paths);
        let linked = linked.map(|path| path.split_once('=').map_or(path.as_str(), |(_, path)| path));
        let mut folders: Vec<_> = linked.filter(|path| path.contains("/build/")).map(String::from).collect();
        folders.sort();
        folders.push(String::from_utf8_lossy(&standard).trim().into());
        Ok(folders.join(":"))
    }
}

fn programs(messages: &[Message]) -> impl Iterator<Item = (&Message, &Path)> {
    messages.iter().filter(|it| it.profile.test).filter_map(|message| Some((message, message.executable.as_deref()?)))
}

/// Cargo passes over a benchmark whose features are off, without a word.
fn unbuilt(metadata: &Metadata, messages: &[Message]) -> Vec<String> {
    let mut notes = Vec::new();
    for package in &metadata.packages {
        let built: Vec<_> = programs(messages).filter(|(it, _)| it.manifest_path == package.manifest_path).collect();
        let is_chosen = !built.is_empty() || metadata.packages.len() == 1;
        for target in package.targets.iter().filter(|it| is_chosen && it.kind == ["bench"]) {
            if !target.required_features.is_empty() && built.iter().all(|(it, _)| it.target.name != target.name) {
                let features = target.required_features.join(",");
                notes.push(format!("`{}` was not built or measured; it needs --features {features}", target.name));
            }
        }
    }
    notes
}

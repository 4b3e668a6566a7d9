//! Names and writes the files of a run.

use super::destination::Destination;
use super::template::{ProcessName, Template};
use crate::options::{Settings, Tool};
use callgraph::profile::Profile;
use events::Pid;
use outfmt::{MassifStyle, Style};
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// The files of one live process.
struct Family {
    base: Destination,
    /// Whether anything has been written to `base`.
    begun: bool,
}

pub struct Files {
    template: Template,
    tool: Tool,
    style: Style,
    massif: MassifStyle,
    combine: bool,
    families: HashMap<Pid, Family>,
    taken: HashSet<PathBuf>,
    first_process: Option<Pid>,
    /// The file to name to the user: the first process's profile, or failing that, the first that was written.
    main: Option<PathBuf>,
    count: usize,
    warnings: Vec<String>,
}

impl Files {
    /// Fails now if the profile could not be written later.
    pub fn new(settings: &Settings) -> Result<Self, String> {
        let default = format!("{}.out.%p", settings.tool.format());
        let output = &settings.output;
        let template = Template::from_option(output.out_file.as_deref().unwrap_or(default.as_ref()))?;
        let trial = Destination::at(template.expand(ProcessName { pid: Pid(std::process::id()), number: 1 }));
        trial.check().map_err(|error| format!("{} (-o FILE sets the name)", trial.failure(&error)))?;
        Ok(Self {
            template,
            tool: settings.tool,
            style: Style { compress_strings: output.compress_strings, compress_positions: output.compress_pos },
            massif: settings.massif.clone(),
            combine: output.combine_dumps,
            families: HashMap::new(),
            taken: HashSet::new(),
            first_process: None,
            main: None,
            count: 0,
            warnings: Vec::new(),
        })
    }

    /// Gives a process a name that no other process of the run has.
    pub fn add_process(&mut self, process: ProcessName) {
        let mut base = Destination::at(self.template.expand(process));
        while matches!(&base, Destination::File(path) if !self.taken.insert(path.clone())) {
            base = Destination::at(with_suffix(base.path(), &format!(".pid{}", process.pid.0)));
        }
        self.first_process.get_or_insert(process.pid);
        self.families.insert(process.pid, Family { base, begun: false });
    }

    pub fn remove_process(&mut self, pid: Pid) {
        self.families.remove(&pid);
    }

    /// Writes a part of a process that has been added, and returns where.
    pub fn write(&mut self, pid: Pid, profile: &Profile, last: bool) -> Result<PathBuf, String> {
        let (tool, style, massif) = (self.tool, self.style, &self.massif);
        let whole = |file: &mut File| match tool {
            Tool::Cachegrind => outfmt::write_cachegrind(file, profile),
            Tool::Dhat => outfmt::write_dhat(file, profile),
            Tool::Massif => outfmt::write_massif(file, profile, massif),
            _ => outfmt::write_callgrind(file, profile, style),
        };
        let family = self.families.get_mut(&pid).ok_or("a part belongs to no process")?;
        let combine = self.combine || matches!(family.base, Destination::Stream(_));
        let suffix = if combine { String::new() } else { suffix(profile, last) };
        let own = Some(&suffix).filter(|suffix| !suffix.is_empty());
        let destination = own.map_or(family.base.clone(), |it| Destination::at(with_suffix(family.base.path(), it)));

        let outcome = if combine && family.begun && !tool.is_for_heap() {
            destination.append(|file| outfmt::append_callgrind(file, profile, style))
        } else {
            destination.replace(whole).map(|_| self.count += 1)
        };
        if let Err(error) = outcome {
            let rescued = rescue(whole).ok();
            let note = rescued.map(|path| format!(". The profile is in {} instead", path.display()));
            return Err(destination.failure(&error) + note.as_deref().unwrap_or(". That profile is lost"));
        }
        family.begun |= suffix.is_empty();
        if last && !family.begun {
            // KCachegrind opens the files of all threads through this one, which Callgrind also leaves empty.
            family.base.replace(|_| Ok(())).map_err(|error| family.base.failure(&error))?;
            family.begun = true;
        }
        if family.begun && self.first_process == Some(pid) {
            self.main = Some(family.base.path().to_owned());
        }
        self.main.get_or_insert_with(|| destination.path().to_owned());
        if last && let Some(warning) = stale_sibling(&family.base, profile, combine) {
            self.warnings.extend((!self.warnings.contains(&warning)).then_some(warning));
        }
        Ok(destination.path().to_owned())
    }

    /// The main profile, and how many files have been written in all.
    pub fn written(&self) -> Option<(&Path, usize)> {
        Some((self.main.as_deref()?, self.count))
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// `.PART` unless it is the last, then `-THREAD` if threads are kept apart.
fn suffix(profile: &Profile, last: bool) -> String {
    let part = profile.header.part.filter(|_| !last).map(|part| format!(".{part}"));
    let thread = profile.header.thread.map(|thread| format!("-{thread:02}"));
    part.into_iter().chain(thread).collect()
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    [path.as_os_str(), suffix.as_ref()].into_iter().collect::<std::ffi::OsString>().into()
}

/// Viewers add up all files that share a name, so a part left by a longer run would falsify this one.
fn stale_sibling(base: &Destination, last: &Profile, combined: bool) -> Option<String> {
    let next = if combined { 1 } else { last.header.part? };
    let stale = with_suffix(base.path(), &format!(".{next}"));
    stale.is_file().then(|| {
        format!("{} is left from an earlier run, and viewers may add it to this one; delete it", stale.display())
    })
}

/// Saves a profile in the temporary folder.
fn rescue(write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<PathBuf> {
    let mut file = tempfile::Builder::new().prefix("rgrind.out.").tempfile()?;
    write(file.as_file_mut())?;
    Ok(file.keep()?.1)
}

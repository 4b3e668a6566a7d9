//! Takes what the collectors produce, and passes it on to the files and the log.

use super::caveats::ModelCaveats;
use super::conditions::Conditions;
use super::files::Files;
use super::highlights::Highlights;
use super::log::Log;
use super::summary::{dhat_summary, summary};
use super::template::ProcessName;
use super::totals::Totals;
use super::verify::Digest;
use crate::options::{Settings, Tool};
use callgraph::caveat;
use callgraph::extras::Kinship;
use callgraph::profile::{Event, Profile};
use events::{Failure, Pid};
use loader::Library;
use report::annotate::Recorder;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::SystemTime;

/// A process that keeps executing new programs has its parts written after this many.
const MOST_HELD: usize = 16;

#[derive(Default)]
struct LiveProcess {
    /// The command of its parts written so far. KCachegrind wants the same in all of them.
    command: Option<String>,
    /// Parts that ended at an `exec`, kept until the command that the process went on to is known.
    held: Vec<Profile>,
}

/// One thing to do with the files.
enum Step {
    Begin(ProcessName),
    /// With whether it is the last part of its process.
    Write(Pid, Box<Profile>, bool),
    End(Pid),
}

/// When the steps are taken.
enum Writing {
    AtOnce,
    /// After the last run of `--verify`, which would otherwise find the first run's files.
    Later(Vec<Step>),
    /// The same, and the current run is not the first, so it adds none.
    Repeating(Vec<Step>),
}

pub struct Results {
    pub log: Log,
    pub conditions: Conditions,
    /// `None` if profiles are not wanted.
    pub files: Option<Files>,
    pub digest: Option<Digest>,
    pub events: Vec<Event>,
    /// Why each part that could not be written was not. The program runs on regardless.
    pub write_failures: Vec<String>,
    pub highlights: Highlights,
    pub caveats: ModelCaveats,
    recorder: Recorder,
    /// What tells this run from all others.
    run: String,
    writing: Writing,
    tool: Tool,
    silent_children: bool,
    first: Option<Pid>,
    live: HashMap<Pid, LiveProcess>,
    /// The processes of the current run.
    pub processes: Vec<Pid>,
    /// The totals of the first process alone.
    first_totals: Totals,
}

impl Results {
    pub fn new(settings: &Settings, log: Log, files: Option<Files>, library: &Library) -> Self {
        Self {
            log,
            conditions: Conditions::new(settings),
            files,
            digest: settings.verify.map(|_| Digest::default()),
            events: Vec::new(),
            write_failures: Vec::new(),
            writing: if settings.verify.is_some() { Writing::Later(Vec::new()) } else { Writing::AtOnce },
            highlights: Highlights::new(settings),
            caveats: ModelCaveats::default(),
            recorder: Recorder::new(library.clone()),
            run: format!("{}-{}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis(), std::process::id()),
            tool: settings.tool,
            silent_children: settings.children.child_silent_after_fork,
            first: None,
            live: HashMap::new(),
            processes: Vec::new(),
            first_totals: Totals::default(),
        }
    }

    /// Starts a run, or another one, whose first process is `pid`.
    pub fn begin(&mut self, pid: Pid, command: &str) -> Result<(), String> {
        (self.first, self.processes) = (Some(pid), Vec::new());
        self.meet(pid, command)
    }

    /// The first process, under whose pid the whole run is reported.
    pub fn first(&self) -> Pid {
        self.first.unwrap_or(Pid(std::process::id()))
    }

    pub fn warn(&mut self, message: &str) {
        self.log.warn(self.first(), message);
    }

    /// Passes on a warning about one process.
    pub fn warn_about(&mut self, pid: Pid, message: &str) {
        if self.log.is_separate() && !self.live.contains_key(&pid) {
            self.warn(&format!("process {}: {message}", pid.0));
        } else {
            self.log.warn(pid, message);
        }
    }

    fn meet(&mut self, pid: Pid, command: &str) -> Result<(), String> {
        if self.live.contains_key(&pid) {
            return Ok(());
        }
        self.live.insert(pid, LiveProcess::default());
        self.processes.push(pid);
        let name = ProcessName { pid, number: self.processes.len() as u32 };
        self.take_step(Step::Begin(name));
        self.log.begin(name, command)
    }

    /// Whether `pid` is a child that `--child-silent-after-fork` applies to.
    fn is_silenced(&self, pid: Pid) -> bool {
        self.silent_children && self.first != Some(pid)
    }

    fn take_part(&mut self, profile: Profile, last: bool) -> Result<(), String> {
        let pid = profile.header.pid.map_or(self.first(), Pid);
        let command = profile.header.command.clone().unwrap_or_default();
        self.meet(pid, &command)?;
        if let Some(digest) = &mut self.digest {
            digest.add(&profile);
        }
        if !matches!(self.writing, Writing::Repeating(_)) {
            self.highlights.add(&profile);
        }
        self.caveats.add(&profile.header);
        // As in Valgrind, the heap of a program goes with it.
        if self.tool.is_for_heap() && ended_at_exec(&profile) {
            return Ok(());
        } else if self.tool == Tool::Dhat
            && last
            && !self.is_silenced(pid)
            && caveat::unseen_heap(&profile.header).is_none()
        {
            self.log.info(pid, &format!("\n{}", dhat_summary(&profile.extras().heap)));
        }
        let process = self.live.entry(pid).or_default();
        if !last && ended_at_exec(&profile) && process.command.is_none() && process.held.len() < MOST_HELD {
            process.held.push(profile);
            return Ok(());
        }
        let command = process.command.get_or_insert(command).clone();
        for earlier in std::mem::take(&mut process.held) {
            self.write(pid, earlier, &command, false);
        }
        self.write(pid, profile, &command, last);
        Ok(())
    }

    /// Writes the parts still held by processes that never finished.
    pub fn flush(&mut self) {
        for (pid, process) in std::mem::take(&mut self.live) {
            let command = process.held.last().and_then(|part| part.header.command.clone()).unwrap_or_default();
            process.held.into_iter().for_each(|part| self.write(pid, part, &command, false));
        }
    }

    fn write(&mut self, pid: Pid, mut profile: Profile, command: &str, last: bool) {
        let header = &mut profile.header;
        header.creator = Some(concat!("rgrind-", env!("CARGO_PKG_VERSION")).into());
        if let Some(own) = header.command.replace(command.to_owned()).filter(|own| own != command) {
            header.descriptions.push(("Program".into(), own));
        }
        header.descriptions.extend(self.conditions.descriptions());
        let mut kinship = Kinship::default();
        kinship.run = Some(self.run.clone()).filter(|_| Kinship::read(header) != kinship);
        header.descriptions.extend(kinship.descriptions());
        if self.files.is_some() && self.tool.format() == "callgrind" {
            self.recorder.record(&mut profile);
        }
        self.take_step(Step::Write(pid, Box::new(profile), last));
    }

    fn take_step(&mut self, step: Step) {
        let Some(files) = &mut self.files else { return };
        match (&mut self.writing, step) {
            (Writing::Later(steps), step) => steps.push(step),
            (Writing::Repeating(_), _) => {}
            (_, Step::Begin(name)) => files.add_process(name),
            (_, Step::End(pid)) => files.remove_process(pid),
            (_, Step::Write(pid, profile, last)) => match files.write(pid, &profile, last) {
                Ok(path) => self.log.detail(pid, &format!("Wrote {}", path.display())),
                Err(failure) => self.write_failures.push(failure),
            },
        }
    }

    /// The runs that follow only repeat the first.
    pub fn begin_repeats(&mut self) {
        if let Writing::Later(steps) = &mut self.writing {
            self.writing = Writing::Repeating(std::mem::take(steps));
        }
    }

    /// Writes the files that have been kept back.
    pub fn write_kept(&mut self) {
        if let Writing::Later(steps) | Writing::Repeating(steps) = std::mem::replace(&mut self.writing, Writing::AtOnce)
        {
            steps.into_iter().for_each(|step| self.take_step(step));
        }
    }

    fn finish_process(&mut self, pid: Pid, counts: &[u64]) {
        self.live.remove(&pid);
        self.take_step(Step::End(pid));
        let totals = self.caveats.shown(Totals::new(&self.events, counts));
        if self.first == Some(pid) {
            self.first_totals = totals;
        } else if (self.log.is_separate() || self.log.is_verbose())
            && !self.is_silenced(pid)
            && !self.tool.is_for_heap()
        {
            self.log.info(pid, &format!("\n{}", summary(&totals, self.tool)));
        }
    }

    /// Says where the profile is, if it has been written.
    pub fn name_files(&mut self, first: Pid) {
        let Some(files) = &self.files else { return };
        if let Some((path, count)) = files.written() {
            let others = if count > 1 { format!(" ({count} files in all)") } else { String::new() };
            // A runner such as Cargo's starts rgrind in another folder than the user's.
            let path = std::path::absolute(path).ok().filter(|_| !self.tool.is_valgrinds()).unwrap_or(path.into());
            self.log.info(first, &format!("{}\nProfile: {}{others}", self.highlights.text(), path.display()));
        }
        files.warnings().iter().for_each(|warning| self.log.warn(first, warning));
    }

    /// Prints the figures of the whole tree. Logs that are kept apart each hold their own process's, and add up.
    pub fn print_summary(&mut self, tree: &Totals) {
        let (first, count) = (self.first(), self.processes.len());
        let text = match count {
            _ if self.tool.is_for_heap() => return,
            0 | 1 => summary(tree, self.tool),
            _ if self.log.is_separate() => {
                let instructions = super::with_commas(tree.sum("Ir"));
                let own = summary(&self.first_totals, self.tool);
                format!("{own}\nAll {count} processes together executed {instructions} instructions")
            }
            _ => format!("Totals of {count} processes\n{}", summary(tree, self.tool)),
        };
        self.log.info(first, &format!("\n{text}"));
    }
}

fn ended_at_exec(profile: &Profile) -> bool {
    profile.header.description("Trigger") == Some("exec")
}

/// The collectors' handle on the results.
pub struct SharedResults(pub Rc<RefCell<Results>>);

impl collect::Output for SharedResults {
    fn part(&mut self, profile: Profile, last: bool) -> Result<(), Failure> {
        Ok(self.0.borrow_mut().take_part(profile, last)?)
    }

    fn print(&mut self, pid: Pid, text: &str) {
        let mut results = self.0.borrow_mut();
        if !results.is_silenced(pid) && results.meet(pid, "").is_ok() {
            results.log.program_text(pid, text);
        }
    }

    fn finished(&mut self, pid: Pid, totals: &[u64]) -> Result<(), Failure> {
        self.0.borrow_mut().finish_process(pid, totals);
        Ok(())
    }
}

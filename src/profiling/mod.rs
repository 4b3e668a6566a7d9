//! A profiling run, from checking the program to ending with its status.

mod answers;
mod caveats;
mod children;
mod conditions;
mod destination;
mod files;
mod highlights;
mod log;
mod progress;
mod results;
mod runtime;
mod session;
mod streams;
mod summary;
mod system;
mod template;
mod totals;
mod verify;

pub use destination::Destination;
pub use totals::{Totals, with_commas};

use crate::control::Server;
use crate::options::{self, Invocation, NoRun, Settings};
use answers::Answers;
use files::Files;
use loader::{Library, Program};
use log::Log;
use progress::Progress;
use results::{Results, SharedResults};
use session::Session;
use sim::{Ending, Launch};
use std::cell::RefCell;
use std::io::{self, Write};
use std::process::ExitCode;
use std::rc::Rc;
use streams::Streams;

/// What a run is for.
#[derive(Clone, Copy)]
pub enum Product {
    /// Profiles, and the summary.
    Profiles,
    /// Only the text that this makes of the totals and the command line.
    Table(fn(&Totals, &str) -> String),
}

/// Why rgrind gives up, and with what status.
struct Fatal {
    message: String,
    status: u8,
}

impl From<String> for Fatal {
    fn from(message: String) -> Self {
        Self { message, status: 1 }
    }
}

/// Does what a command line says, and ends as the program did.
pub fn run(invocation: &Invocation, product: Product) -> ExitCode {
    let outcome = match options::parse(invocation) {
        Ok(settings) => Profiler::new(&settings, product).and_then(|profiler| profiler.run()),
        Err(NoRun::Invalid(message)) => Err(message.into()),
        Err(NoRun::Print(text)) => match io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!("cannot print: {error}").into()),
            _ => Ok(Ending::Exited(0)),
        },
    };
    match outcome {
        Ok(Ending::Exited(status)) => status.into(),
        Ok(Ending::Killed(signal)) => system::die_by(signal),
        Err(Fatal { message, status }) => {
            let _ = writeln!(io::stderr(), "rgrind: {message}");
            status.into()
        }
    }
}

struct Profiler<'a> {
    settings: &'a Settings,
    product: Product,
    launch: Launch,
    library: Library,
    results: Rc<RefCell<Results>>,
    control: Result<Server, String>,
    /// Said once the log has a pid to go by.
    notes: Vec<String>,
}

impl<'a> Profiler<'a> {
    /// Checks all that can be checked before the program starts.
    fn new(settings: &'a Settings, product: Product) -> Result<Self, Fatal> {
        let program = loader::find_program(&settings.command[0], std::env::var_os("PATH").as_deref())
            .map_err(|error| Fatal { status: error.exit_status(), message: error.to_string() })?;
        system::survive_file_size_limit();
        let files = matches!(product, Product::Profiles).then(|| Files::new(settings)).transpose()?;
        let library = Library::new(loader::Options { extra_debug_path: settings.output.extra_debuginfo_path.clone() });
        let results = Rc::new(RefCell::new(Results::new(settings, Log::open(settings)?, files, &library)));
        let (mut notes, mut launch) = (notes(settings, &program), launch(settings, program));
        notes.extend(runtime::prepare(settings, &mut launch)?);
        let control = Server::start();
        Ok(Self { settings, product, launch, library, results, control, notes })
    }

    fn run(&self) -> Result<Ending, Fatal> {
        let streams = self.settings.verify.map(|_| Streams::note());
        let mut answers = Answers::default();
        let (ending, run) = self.run_once(&mut answers).map_err(|fatal| self.keep_files(fatal))?;
        let times = self.settings.verify.filter(|_| !was_interrupted(ending));
        if times.is_none() {
            self.results.borrow_mut().write_kept();
        }
        let first = self.results.borrow().first();
        self.report(&run, ending);
        let ending =
            times.zip(streams).map_or(Ok(ending), |(times, streams)| self.verify(times, ending, streams, answers));
        let ending = ending.map_err(|fatal| self.keep_files(fatal))?;
        let results = &mut *self.results.borrow_mut();
        if times.is_some() {
            results.write_kept();
            results.name_files(first);
        }
        if results.write_failures.is_empty() {
            Ok(ending)
        } else {
            Err(results.write_failures.join("\nrgrind: ").into())
        }
    }

    /// Writes what has been measured before rgrind gives up.
    fn keep_files(&self, fatal: Fatal) -> Fatal {
        let results = &mut *self.results.borrow_mut();
        results.write_kept();
        results.write_failures.push(fatal.message);
        Fatal { message: results.write_failures.join("\nrgrind: "), ..fatal }
    }

    fn run_once(&self, answers: &mut Answers) -> Result<(Ending, collect::Run), Fatal> {
        let scratch = self.settings.scratch_folder.as_deref().map(report::check::ScratchFolder::new);
        let _scratch = scratch.transpose().map_err(|error| error.to_string())?;
        let output = Box::new(SharedResults(self.results.clone()));
        let mut scope = self.settings.scope();
        scope.totals_only = matches!(self.product, Product::Table(_)) && self.settings.verify.is_none();
        let run = collect::Run::with_more(
            self.settings.collect.clone(),
            self.settings.more.clone(),
            scope,
            self.library.clone(),
            output,
        );
        self.results.borrow_mut().events = run.events();
        let progress = if self.results.borrow().log.is_quiet() { None } else { Progress::start() };
        let (settings, results, control) = (self.settings, &*self.results, self.control.as_ref().ok());
        let mut session = Session { settings, run: &run, results, control, progress, answers };
        let outcome = sim::run_with(&self.launch, &settings.machine, settings.machine_options, &mut session);
        drop(session);
        let outcome = outcome.or_else(|error| match &error {
            sim::Error::Observer(cause) if cause.is::<crate::iteration::Measured>() => Ok(Ending::Exited(0)),
            _ => Err(error),
        });
        results.borrow_mut().flush();
        if settings.runtime.is_some() {
            runtime::remove_maps(&results.borrow().processes);
        }
        let status = |error: &sim::Error| match error {
            sim::Error::Exec(cause) if cause.kind() == io::ErrorKind::NotFound => 127,
            sim::Error::Exec(_) => 126,
            _ => 1,
        };
        Ok((outcome.map_err(|error| Fatal { status: status(&error), message: error.to_string() })?, run))
    }

    /// Prints the figures, where the profile is, what could make it vary, and all warnings.
    fn report(&self, run: &collect::Run, ending: Ending) {
        let results = &mut *self.results.borrow_mut();
        let (totals, warnings) = (results.caveats.shown(Totals::new(&run.events(), &run.totals())), run.warnings());
        let first = results.first();
        match self.product {
            Product::Profiles => results.print_summary(&totals),
            Product::Table(table) => {
                let command = self.settings.command.join(" ".as_ref() as &std::ffi::OsStr);
                results.log.unprefixed(first, &table(&totals, &command.to_string_lossy()));
            }
        }
        results.name_files(first);
        for (key, value) in results.conditions.descriptions() {
            results.log.detail(first, &format!("{key}: {value}"));
        }
        if let Err(why) = &self.control {
            results.log.detail(first, &format!("`rgrind control` could not reach this run: {why}"));
        }
        let advice = results.conditions.advice();
        if !advice.is_empty() {
            results.log.info(first, &format!("Another run may differ, because the program\n  {}", advice.join("\n  ")));
        }
        results.caveats.notes().into_iter().for_each(|note| results.log.info(first, &note));
        let refusals = Vec::from_iter(results.conditions.refusals().filter(|_| ending != Ending::Exited(0)));
        let seeded = results.conditions.has(sim::Hazard::SeededSecrets) && self.settings.verify.is_some();
        let seeded = Vec::from_iter(seeded.then(|| conditions::SEEDED_SECRETS.to_owned()));
        let scripts = Vec::from_iter(results.highlights.missing_scripts());
        for warning in [
            seeded,
            scripts,
            results.caveats.warnings(),
            self.notes.clone(),
            self.library.warnings(),
            warnings,
            refusals,
        ]
        .concat()
        {
            results.warn(&warning);
        }
    }

    /// Repeats a run that ended in `ending`. Differing profiles turn success into status 1.
    fn verify(&self, times: u32, ending: Ending, mut streams: Streams, mut answers: Answers) -> Result<Ending, Fatal> {
        let take_digest = || self.results.borrow_mut().digest.replace(Default::default()).unwrap_or_default();
        let first = self.results.borrow().first();
        self.results.borrow_mut().begin_repeats();
        answers.end_run();
        let (mut digests, mut explanation) = (vec![take_digest()], None);
        for _ in 1..times {
            let replayed = streams.replay(|| self.run_once(&mut answers));
            let (ending, _) =
                replayed.map_err(|error| format!("cannot keep the output of a repeated run: {error}"))??;
            if was_interrupted(ending) {
                return Ok(ending);
            }
            let (digest, comparison) = (take_digest(), answers.end_run());
            explanation = explanation.or_else(|| comparison.filter(|_| digest != digests[0])?.explanation());
            digests.push(digest);
        }
        let results = &mut *self.results.borrow_mut();
        let Some(table) = verify::differences(&digests) else {
            results.log.always(first, &format!("Verified: the profiles of {times} runs are identical"));
            return Ok(ending);
        };
        let explanation = explanation.unwrap_or_else(|| {
            let mut causes = results.conditions.advice();
            causes.extend(
                causes.is_empty().then(|| "may have mapped a file that changes between runs; restore it first".into()),
            );
            format!(
                "No system call gave the runs different answers. Likely cause: the program\n  {}",
                causes.join("\n  ")
            )
        });
        results.log.always(first, &format!("The profiles of {times} runs differ:\n{table}{explanation}"));
        Ok(if ending == Ending::Exited(0) { Ending::Exited(1) } else { ending })
    }
}

fn was_interrupted(ending: Ending) -> bool {
    matches!(ending, Ending::Killed(libc::SIGINT | libc::SIGTERM | libc::SIGHUP | libc::SIGQUIT | libc::SIGKILL))
}

fn launch(settings: &Settings, program: Program) -> Launch {
    let (mut arguments, environment) = (settings.command.clone(), settings.environment.clone());
    if program.needs_shell {
        arguments.splice(..1, ["/bin/sh".into(), program.path.into()]);
        return Launch { program: "/bin/sh".into(), arguments, environment };
    }
    Launch { program: program.path, arguments, environment }
}

/// Warnings that are known before the run.
fn notes(settings: &Settings, program: &Program) -> Vec<String> {
    let mut notes = Vec::new();
    if settings.cpu_was_lowered {
        notes.push(
            "this host lacks x86-64-v3, so the program saw an x86-64-v2 processor; compare its counts only with runs \
             under --cpu=v2"
                .to_owned(),
        );
    }
    if program.loses_privilege && !nix::unistd::geteuid().is_root() {
        notes.push(format!("{} is set-uid or set-gid, but ran without that privilege", program.path.display()));
    }
    if let Some(folder) = settings.output.extra_debuginfo_path.as_ref().filter(|folder| !folder.is_dir()) {
        notes.push(format!("--extra-debuginfo-path: {} is not a folder", folder.display()));
    }
    notes
}
